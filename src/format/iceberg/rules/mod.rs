//! The rules for Iceberg mirrors: which reader would misread what.
//!
//! `table` declares the rules. The other files raise them, from the schema, from footers, and from
//! facts about paths and values.

mod facts;
mod footers;
mod schema;
pub mod table;
#[cfg(test)]
mod tests;

pub use schema::needs_v3;

use super::encoding::IcebergEncoding;
use crate::check::{Findings, FormatRules, ProposedMirror, ValueChecks};
use crate::model::{
    Condition, DataType, Encoding, Fact, Field, FieldId, FileColumn, Finding, MirrorOptions,
    Reader, Readers,
};

pub struct IcebergRules;

impl FormatRules for IcebergRules {
    fn check(&self, proposed: &ProposedMirror<'_>, found: &mut Findings) {
        schema::check(proposed, found);
        footers::check(proposed, found);
        facts::check(proposed, found);
        if proposed.options.readers.names(Reader::Snowflake) {
            schema::check_for_snowflake(proposed, found);
        }
        if !proposed.schema.has(needs_v3) {
            for rule in [&table::NANOSECONDS_IN_V3, &table::SOURCE_ROW_IDS] {
                found.add_remedy(rule, "Or pass --format-version 2 --rebuild.");
            }
        }
    }

    fn choose_encoding(&self, proposed: &ProposedMirror<'_>) -> Encoding {
        let readers = &proposed.options.readers;
        // DuckDB needs the extra level in the name mapping, and Java rejects it.
        let mut choices = if readers.favours(Reader::Duckdb) && !readers.favours(Reader::Spark) {
            with_unusual_map_groups(proposed)
        } else {
            IcebergEncoding::default()
        };
        choices.unpartitioned = better_unpartitioned(proposed);
        let ids = proposed.schema.partition_columns().map(|column| column.id);
        Encoding::new(ids.filter(|id| !choices.unpartitioned.contains(id)).collect(), &choices)
    }

    fn after_later_commit(&self, stored: &Finding) -> Finding {
        let mut finding = stored.clone();
        if finding.code == table::ARROW_VIEWS.code {
            finding.condition = None;
        }
        finding
    }

    fn is_cured_by_setting(&self, finding: &Finding) -> bool {
        finding.condition == Some(Condition::TimeZone)
            || finding.code == table::NANOSECONDS_IN_V3.code
    }

    fn needs_field_ids(&self) -> bool {
        true
    }

    /// A physical name outlasts a rename. But PyIceberg needs the column's own in nested lists.
    fn name_in_copy(&self, _encoding: &Encoding, path: &[&Field]) -> String {
        let Some(field) = path.last() else { return String::new() };
        let is_nested = footers::is_in_nested_collections(path);
        if is_nested { &field.name } else { field.physical_name() }.to_owned()
    }

    fn lacks_type(&self, data_type: &DataType, options: &MirrorOptions) -> bool {
        options.format_version < Some(3) && needs_v3(&Field::new("", data_type.clone()))
    }

    fn value_checks(&self, readers: &Readers) -> ValueChecks {
        let common = ValueChecks::for_any_format(readers);
        ValueChecks { null_structs: true, skips_partition_columns: true, ..common }
    }

    #[cfg(test)]
    fn table(&self) -> &'static [crate::check::Rule] {
        table::ALL
    }
}

/// The mirror's current choices, with an extra level for each further map that needs one.
fn with_unusual_map_groups(proposed: &ProposedMirror<'_>) -> IcebergEncoding {
    let mut choices = IcebergEncoding::of(proposed.encoding);
    for footer_group in &proposed.evidence.footer_groups {
        footer_group.file_schema.match_columns(proposed.schema, |matched| {
            if let Some(name) = matched.column.and_then(FileColumn::unusual_map_group) {
                choices.map_groups.entry(matched.field.id).or_insert_with(|| name.clone());
            }
        });
    }
    choices
}

/// With `--repair`, a double by which some readers cannot prune becomes an ordinary column. The
/// files that lack it are then copied.
fn better_unpartitioned(proposed: &ProposedMirror<'_>) -> Vec<FieldId> {
    let ProposedMirror { schema, options, encoding, evidence } = *proposed;
    let is_misread =
        table::FINE_PARTITION_VALUE.readers.iter().any(|it| options.readers.favours(*it));
    if !options.repairs() || !is_misread {
        return Vec::new();
    }
    let earlier = IcebergEncoding::of(encoding).unpartitioned;
    let has_fine_value = |id: &FieldId| {
        evidence.facts.contains_key(&Fact::DoublePartitionValue(*id))
            || (!evidence.covers_all_files && earlier.contains(id))
    };
    schema.partition_columns().map(|column| column.id).filter(has_fine_value).collect()
}
