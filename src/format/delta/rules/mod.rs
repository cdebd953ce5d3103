//! The rules for Delta mirrors: which reader would misread what.

mod checks;
mod choose_encoding;
mod file_names;
pub mod table;
#[cfg(test)]
mod tests;

use super::encoding::{ColumnMappingMode, DeltaEncoding};
#[cfg(test)]
use crate::check::Rule;
use crate::check::{Findings, FormatRules, ProposedMirror, ValueChecks};
use crate::model::{
    ColumnResolution, DataType, Encoding, Field, Finding, MirrorOptions, Reader, Readers, Schema,
    SourceSchema,
};
use checks::{check, check_for_snowflake};
use choose_encoding::choose_encoding;

pub struct DeltaRules;

impl FormatRules for DeltaRules {
    fn check(&self, proposed: &ProposedMirror<'_>, found: &mut Findings) {
        check(proposed, found);
        if proposed.options.readers.names(Reader::Snowflake) {
            check_for_snowflake(proposed, found);
        }
    }

    fn choose_encoding(&self, proposed: &ProposedMirror<'_>) -> Encoding {
        choose_encoding(proposed).to_encoding()
    }

    fn depends_on_encoding(&self, finding: &Finding) -> bool {
        [table::COLUMN_NAME_DIFFERS.code, table::AMBIGUOUS_COLUMN_NAME.code]
            .contains(&finding.code.as_str())
    }

    fn value_checks(&self, readers: &Readers) -> ValueChecks {
        let microseconds = readers.looks_out_for(Reader::Trino);
        ValueChecks { microseconds, ..ValueChecks::for_any_format(readers) }
    }

    fn needs_no_footer(&self, finding: &Finding) -> bool {
        [table::VECTOR_PREFIX.code, table::VECTOR_BESIDE_ABSENT.code, table::PATH_ABOVE.code]
            .contains(&finding.code.as_str())
    }

    fn name_in_copy(&self, encoding: &Encoding, path: &[&Field]) -> String {
        let name = |field: &&Field| DeltaEncoding::of(encoding).physical_name(field).to_owned();
        path.last().map(name).unwrap_or_default()
    }

    fn declared_type(&self, data_type: &DataType) -> DataType {
        checks::in_mirror(data_type).clone()
    }

    fn lacks_type(&self, data_type: &DataType, _options: &MirrorOptions) -> bool {
        checks::is_lacking(data_type)
    }

    fn declared_encoding(
        &self,
        declared: &SourceSchema,
        numbered: &Schema,
        stored: &Encoding,
    ) -> Encoding {
        let stored = DeltaEncoding::of(stored);
        let mut encoding = DeltaEncoding {
            partition_by: numbered.partition_columns().map(|column| column.id).collect(),
            has_shredded_variants: stored.has_shredded_variants,
            has_alphanumeric_vectors: stored.has_alphanumeric_vectors,
            ..DeltaEncoding::default()
        };
        // Only column mapping gives a Delta table's fields ids.
        if declared.has(|field| field.id.is_assigned()) {
            encoding.column_mapping = Some(match numbered.resolution {
                ColumnResolution::Id => ColumnMappingMode::Id,
                _ => ColumnMappingMode::Name,
            });
            numbered.walk(|field, _| {
                if field.physical_name() != field.name {
                    encoding.physical_names.insert(field.id, field.physical_name().to_owned());
                }
            });
        }
        encoding.to_encoding()
    }

    #[cfg(test)]
    fn table(&self) -> &'static [Rule] {
        table::ALL
    }
}
