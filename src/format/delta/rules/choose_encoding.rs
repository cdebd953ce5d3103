//! Chooses a Delta mirror's column mapping, physical names and partition columns.
//!
//! DuckDB finds columns by name whatever the mapping mode, and some readers take no mapping at all.
//! So a physical name is the name in the files, and there is a mapping only if one differs from
//! its column's name.

use crate::format::delta::encoding::{ColumnMappingMode, DeltaEncoding};
use std::collections::{HashMap, HashSet};

use crate::check::ProposedMirror;
use crate::model::Location;
use crate::model::{DataType, Fact, Field, FieldId, FileColumn, Schema};

/// One name under which files hold a field.
pub(super) struct Spelling<'a> {
    pub name: &'a str,
    pub example_file: &'a Location,
    rows: u64,
}

/// What the sighted files call each struct field, and what else they have beside it.
#[derive(Default)]
pub(super) struct Usage<'a> {
    /// The one with the most rows first.
    spellings: HashMap<FieldId, Vec<Spelling<'a>>>,
    /// For each layout, the columns among which a field was sought, the one it is, and a file.
    places: HashMap<FieldId, Vec<Place<'a>>>,
}

type Place<'a> = (&'a [FileColumn], Option<&'a FileColumn>, &'a Location);

pub fn usage<'a>(proposed: &ProposedMirror<'a>) -> Usage<'a> {
    let mut usage = Usage::default();
    for footer_group in &proposed.evidence.footer_groups {
        let example_file = &footer_group.example_file;
        footer_group.file_schema.match_columns(proposed.schema, |matched| {
            if !matched.is_struct_field() {
                return;
            }
            usage.places.entry(matched.field.id).or_default().push((
                matched.siblings,
                matched.column,
                example_file,
            ));
            let Some(FileColumn { name, .. }) = matched.column else { return };
            let spellings = usage.spellings.entry(matched.field.id).or_default();
            match spellings.iter_mut().find(|spelling| spelling.name == name) {
                Some(known) => known.rows = known.rows.saturating_add(footer_group.rows),
                None => spellings.push(Spelling { name, example_file, rows: footer_group.rows }),
            }
        });
    }
    usage.spellings.values_mut().for_each(|all| all.sort_by_key(|s| std::cmp::Reverse(s.rows)));
    usage
}

impl<'a> Usage<'a> {
    pub fn spellings(&self, field: &Field) -> &[Spelling<'a>] {
        self.spellings.get(&field.id).map_or(&[], Vec::as_slice)
    }

    /// A file in which a reader that looks for `field` by `name` would find another column.
    pub fn rival(&self, field: &Field, name: &str) -> Option<&'a Location> {
        let is_same = |other: &str| match other.is_ascii() && name.is_ascii() {
            true => other.eq_ignore_ascii_case(name),
            false => other.to_lowercase() == name.to_lowercase(),
        };
        let has_rival = |(columns, own, _): &&Place<'a>| {
            columns.iter().any(|other| {
                is_same(&other.name) && !own.is_some_and(|own| std::ptr::eq(own, other))
            })
        };
        self.places.get(&field.id)?.iter().find(has_rival).map(|(_, _, file)| *file)
    }
}

pub fn encoding(proposed: &ProposedMirror<'_>) -> DeltaEncoding {
    let ProposedMirror { schema, evidence, .. } = *proposed;
    let held = &DeltaEncoding::of(proposed.encoding);
    let mut chooser =
        Chooser { proposed, held, usage: usage(proposed), encoding: DeltaEncoding::default() };
    chooser.name_fields(&schema.fields);
    chooser.partition();
    let Chooser { mut encoding, usage, .. } = chooser;
    let has_several_names = usage.spellings.values().any(|spellings| spellings.len() > 1);
    let is_misnamed = schema
        .has(|f| usage.spellings(f).first().is_some_and(|s| s.name != encoding.physical_name(f)));
    let may_still_be = held.column_mapping.is_some() && !evidence.covers_all_files;
    if !encoding.physical_names.is_empty() || has_several_names || is_misnamed || may_still_be {
        let was_by_name =
            held.column_mapping == Some(ColumnMappingMode::Name) && !evidence.covers_all_files;
        let lacks_ids =
            evidence.footer_groups.iter().any(|footer_group| !footer_group.file_schema.has_ids());
        encoding.column_mapping = Some(if was_by_name || lacks_ids {
            ColumnMappingMode::Name
        } else {
            ColumnMappingMode::Id
        });
    }
    // A protocol keeps its features, so this stays.
    encoding.has_shredded_variants = held.has_shredded_variants;
    for footer_group in &evidence.footer_groups {
        footer_group.file_schema.match_columns(schema, |matched| {
            let is_shredded =
                |column: &FileColumn| column.children.iter().any(|part| part.name == "typed_value");
            encoding.has_shredded_variants |= matched.field.data_type == DataType::Variant
                && matched.column.is_some_and(is_shredded);
        });
    }
    encoding
}

struct Chooser<'a> {
    proposed: &'a ProposedMirror<'a>,
    held: &'a DeltaEncoding,
    usage: Usage<'a>,
    encoding: DeltaEncoding,
}

impl Chooser<'_> {
    fn name_fields(&mut self, fields: &[Field]) {
        let held = self.held;
        let mut shown: Vec<_> = fields.iter().filter(|field| field.is_visible()).collect();
        // A field that has a name in the files comes before a new one that wants the same.
        shown.sort_by_key(|field| {
            !held.physical_names.contains_key(&field.id) && self.usage.spellings(field).is_empty()
        });
        let mut taken = HashSet::new();
        for field in shown {
            let spellings = self.usage.spellings(field);
            let is_free = |name: &&str| {
                !taken.contains(&name.to_lowercase()) && self.usage.rival(field, name).is_none()
            };
            // Only all the live files can show that another name would suit every reader.
            let suits_all = |name: &&str| {
                !self.proposed.evidence.covers_all_files
                    || spellings.iter().all(|s| s.name == *name)
            };
            let is_settled =
                held.column_mapping.is_some() || !self.proposed.evidence.covers_all_files;
            let held_name = is_settled.then(|| held.physical_name(field));
            let candidates = held_name.into_iter().chain(spellings.iter().map(|s| s.name));
            let mut free = candidates.chain([field.name.as_str()]).filter(is_free);
            let name = free.clone().find(suits_all).or_else(|| free.next()).map(str::to_owned);
            let name = name.unwrap_or_else(|| format!("lakemirror-column-{}", field.id));
            taken.insert(name.to_lowercase());
            if name != field.name {
                self.encoding.physical_names.insert(field.id, name);
            }
            self.name_inside(field);
        }
    }

    fn name_inside(&mut self, field: &Field) {
        match field.data_type {
            DataType::Struct => self.name_fields(&field.children),
            _ => field.children.iter().for_each(|child| self.name_inside(child)),
        }
    }

    /// An identity column that the files hold may as well be an ordinary one, which every reader
    /// gets right. It becomes one wherever a partition column would be misread.
    fn partition(&mut self) {
        let ProposedMirror { schema, evidence, .. } = *self.proposed;
        let held = self.held;
        let encoding = &mut self.encoding;
        encoding.partition_by = schema.partition_columns().map(|column| column.id).collect();
        for column in schema.columns().filter(|column| schema.partition_by.contains(&column.name)) {
            let id = column.id;
            let facts = [Fact::EmptyPartitionValue(id), Fact::UnwritablePartitionValue(id)];
            let is_awkward = facts.iter().any(|fact| evidence.facts.contains_key(fact))
                || matches!(
                    column.data_type,
                    DataType::Binary | DataType::Fixed(_) | DataType::Uuid
                )
                || follows_mapped_column(schema, encoding, column)
                || encoding.partition_by.len() == schema.columns().count();
            let is_needed = evidence
                .footer_groups
                .iter()
                .any(|footer_group| footer_group.constants.contains(&id));
            let is_ordinary = match evidence.covers_all_files {
                true => is_awkward,
                false => {
                    held.unpartitioned.contains(&id)
                        || (is_awkward && !held.partition_by.contains(&id))
                        || facts.iter().any(|fact| evidence.facts.contains_key(fact))
                }
            };
            if is_ordinary && !is_needed {
                encoding.partition_by.retain(|other| *other != id);
                encoding.unpartitioned.push(id);
            }
        }
    }
}

/// Whether the nearest ordinary column before a partition column has a physical name of its own,
/// which makes DuckDB lose the partition values.
pub fn follows_mapped_column(schema: &Schema, encoding: &DeltaEncoding, column: &Field) -> bool {
    let before = schema.columns().take_while(|other| other.id != column.id);
    let nearest = before.filter(|other| !encoding.partition_by.contains(&other.id)).last();
    nearest.is_some_and(|other| encoding.physical_names.contains_key(&other.id))
}
