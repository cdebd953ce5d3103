//! Chooses a Delta mirror's column mapping, physical names and partition columns.
//!
//! DuckDB finds columns by name whatever the mapping mode, and some readers take no mapping at all.
//! So a physical name is the name in the files, and there is a mapping only if one differs from
//! its column's name.
//!
//! With `--repair`, files with other names are copied. A column whose files disagree then gets its
//! own name, so that the older files are copied once, and not every new one for ever.
//!
//! A scan of only one commit's files cannot show that an earlier choice is no longer needed, so it
//! keeps that choice.

use std::collections::HashSet;

use super::file_names::NamesInFiles;
use crate::check::ProposedMirror;
use crate::format::delta::encoding::{ColumnMappingMode, DeltaEncoding};
use crate::model::{DataType, Evidence, Fact, Field, FileColumn, Reader, Repair, Schema};

pub fn choose_encoding(proposed: &ProposedMirror<'_>) -> DeltaEncoding {
    let mut chooser = Chooser {
        schema: proposed.schema,
        evidence: proposed.evidence,
        is_for_trino: proposed.options.readers.names(Reader::Trino),
        repairs: proposed.options.repairs(),
        avoids_mapping: proposed.options.repair == Some(Repair::All)
            || (proposed.options.repairs() && proposed.options.readers.names(Reader::Polars)),
        names: NamesInFiles::collect(proposed),
        current: DeltaEncoding::of(proposed.encoding),
        chosen: DeltaEncoding::default(),
    };
    chooser.choose_physical_names(&proposed.schema.fields);
    chooser.choose_partition_columns();
    DeltaEncoding {
        column_mapping: chooser.column_mapping(),
        // A protocol never loses a feature.
        has_shredded_variants: chooser.current.has_shredded_variants
            || has_shredded_variants(proposed),
        has_alphanumeric_vectors: chooser.is_for_trino,
        ..chooser.chosen
    }
}

struct Chooser<'a> {
    schema: &'a Schema,
    evidence: &'a Evidence,
    is_for_trino: bool,
    repairs: bool,
    /// Whether to copy files rather than have column mapping, which some readers lack.
    avoids_mapping: bool,
    names: NamesInFiles<'a>,
    current: DeltaEncoding,
    chosen: DeltaEncoding,
}

impl Chooser<'_> {
    /// Names the fields of one struct, and everything inside them.
    fn choose_physical_names(&mut self, fields: &[Field]) {
        let mut visible: Vec<_> = fields.iter().filter(|field| field.is_visible()).collect();
        // New fields choose last, so that they cannot take a name that files use for another.
        let is_new = |field: &&Field| {
            !self.current.physical_names.contains_key(&field.id) && self.names.of(field).is_empty()
        };
        visible.sort_by_key(is_new);
        let mut taken = HashSet::new();
        for field in visible {
            let name = self.physical_name(field, &taken);
            taken.insert(name.to_lowercase());
            if name != field.name {
                self.chosen.physical_names.insert(field.id, name);
            }
            self.choose_names_inside(field);
        }
    }

    fn choose_names_inside(&mut self, field: &Field) {
        if field.data_type == DataType::Struct {
            self.choose_physical_names(&field.children);
            return;
        }
        for child in &field.children {
            self.choose_names_inside(child);
        }
    }

    /// `taken` has the names of its siblings so far, in lower case.
    fn physical_name(&self, field: &Field, taken: &HashSet<String>) -> String {
        let covers_all_files = self.evidence.covers_all_files;
        let in_files = self.names.of(field);
        if self.repairs && !taken.contains(&field.name.to_lowercase()) {
            let is_current = self.current.physical_name(field) == field.name;
            let has_own_name_in_a_file = in_files.iter().any(|used| used.name == field.name);
            if self.avoids_mapping
                || in_files.len() > 1
                || has_own_name_in_a_file
                || (is_current && !covers_all_files)
            {
                return field.name.clone();
            }
        }
        let mut candidates = Vec::new();
        if self.current.column_mapping.is_some() || !covers_all_files {
            candidates.push(self.current.physical_name(field));
        }
        candidates.extend(in_files.iter().map(|used| used.name));
        candidates.push(&field.name);
        candidates.retain(|name| {
            !taken.contains(&name.to_lowercase())
                && self.names.file_with_clash(field, name).is_none()
        });

        let suits_every_file =
            |name: &&&str| covers_all_files && in_files.iter().all(|used| used.name == **name);
        match candidates.iter().find(suits_every_file).or(candidates.first()) {
            Some(name) => (*name).to_owned(),
            None => format!("lakemirror-column-{}", field.id),
        }
    }

    fn column_mapping(&self) -> Option<ColumnMappingMode> {
        let kept = self.current.column_mapping.filter(|_| !self.evidence.covers_all_files);
        let has_other_name_in_files = |field: &Field| {
            let commonest = self.names.of(field).first();
            commonest.is_some_and(|used| used.name != self.chosen.physical_name(field))
        };
        let files_have_other_names =
            self.names.any_field_has_several() || self.schema.has(has_other_name_in_files);
        let is_needed = (kept.is_some() && !self.avoids_mapping)
            || !self.chosen.physical_names.is_empty()
            || (files_have_other_names && !self.repairs);
        if !is_needed {
            return None;
        }
        let all_have_ids =
            self.evidence.footer_groups.iter().all(|group| group.file_schema.has_ids());
        if all_have_ids && kept != Some(ColumnMappingMode::Name) {
            Some(ColumnMappingMode::Id)
        } else {
            Some(ColumnMappingMode::Name)
        }
    }

    /// A partition column whose values the files hold can be an ordinary column instead, which
    /// every reader gets right. It becomes one wherever a partition column would be misread.
    fn choose_partition_columns(&mut self) {
        let schema = self.schema;
        self.chosen.partition_by = schema.partition_columns().map(|column| column.id).collect();
        for column in schema.columns().filter(|column| schema.partition_by.contains(&column.name)) {
            let groups = &self.evidence.footer_groups;
            let is_absent_from_files =
                groups.iter().any(|group| group.constants.contains(&column.id));
            if (!is_absent_from_files || self.is_worth_adding(column))
                && self.is_better_unpartitioned(column)
            {
                self.chosen.partition_by.retain(|id| *id != column.id);
                self.chosen.unpartitioned.push(column.id);
            }
        }
    }

    /// Whether to copy the files that lack a partition column, so that it can be an ordinary one.
    fn is_worth_adding(&self, column: &Field) -> bool {
        self.repairs
            && (self.has_unwritable_value(column)
                || self.is_for_trino
                || self.current.unpartitioned.contains(&column.id)
                || follows_mapped_column(self.schema, &self.chosen, column))
    }

    fn has_unwritable_value(&self, column: &Field) -> bool {
        let facts = &self.evidence.facts;
        facts.contains_key(&Fact::EmptyPartitionValue(column.id))
            || facts.contains_key(&Fact::UnwritablePartitionValue(column.id))
    }

    fn is_better_unpartitioned(&self, column: &Field) -> bool {
        let id = column.id;
        if self.has_unwritable_value(column) {
            return true;
        }
        let is_binary =
            matches!(column.data_type, DataType::Binary | DataType::Fixed(_) | DataType::Uuid);
        let leaves_no_ordinary_column =
            self.chosen.partition_by.len() == self.schema.columns().count();
        let would_be_misread = is_binary
            || (self.is_for_trino && column.data_type == DataType::Timestamp)
            || leaves_no_ordinary_column
            || follows_mapped_column(self.schema, &self.chosen, column);
        if self.evidence.covers_all_files {
            return would_be_misread;
        }
        self.current.unpartitioned.contains(&id)
            || (would_be_misread && !self.current.partition_by.contains(&id))
    }
}

fn has_shredded_variants(proposed: &ProposedMirror<'_>) -> bool {
    let mut found = false;
    for group in &proposed.evidence.footer_groups {
        group.file_schema.match_columns(proposed.schema, |matched| {
            found |= matched.field.data_type == DataType::Variant
                && matched.column.is_some_and(FileColumn::is_shredded);
        });
    }
    found
}

/// Whether the nearest ordinary column before a partition column has a physical name of its own,
/// which makes DuckDB lose the partition values.
pub fn follows_mapped_column(schema: &Schema, encoding: &DeltaEncoding, column: &Field) -> bool {
    let before = schema.columns().take_while(|other| other.id != column.id);
    let nearest = before.filter(|other| !encoding.partition_by.contains(&other.id)).last();
    nearest.is_some_and(|other| encoding.physical_names.contains_key(&other.id))
}
