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
use crate::model::{Encoding, FileColumn, Reader, Readers};

pub struct IcebergRules;

impl FormatRules for IcebergRules {
    fn check(&self, proposed: &ProposedMirror<'_>, found: &mut Findings) {
        schema::check(proposed, found);
        footers::check(proposed, found);
        facts::check(proposed, found);
        if proposed.options.readers.names(Reader::Snowflake) {
            schema::check_for_snowflake(proposed, found);
        }
    }

    fn choose_encoding(&self, proposed: &ProposedMirror<'_>) -> Encoding {
        let readers = &proposed.options.readers;
        // DuckDB needs the extra level in the name mapping, and Java rejects it.
        let choices = if readers.favours(Reader::Duckdb) && !readers.favours(Reader::Spark) {
            with_unusual_map_groups(proposed)
        } else {
            IcebergEncoding::default()
        };
        let partition_by = proposed.schema.partition_columns().map(|column| column.id).collect();
        Encoding::new(partition_by, &choices)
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
