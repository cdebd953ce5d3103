//! The rules for Delta mirrors: which reader would misread what.

mod choose_encoding;
pub mod table;

use std::collections::HashSet;

use super::encoding::{ColumnMappingMode, DeltaEncoding};
use crate::check::rules::{INCOMPATIBLE_FILE_TYPE, UNSUPPORTED_TYPE, VALUE_ONLY_IN_METADATA};
use crate::check::{
    Findings, FormatRules, ProposedMirror, describe_mismatch, has_dot_in_filterable_name,
    is_readable_as,
};
use crate::model::{
    ColumnMatch, ColumnResolution, DataType, Encoding, Fact, Field, Finding, Location, ParquetType,
    Reader, Schema, SourceSchema, TimeUnit,
};
use choose_encoding::{follows_mapped_column, usage};

pub struct DeltaRules;

impl FormatRules for DeltaRules {
    fn check(&self, proposed: &ProposedMirror<'_>, found: &mut Findings) {
        check(proposed, found);
        if proposed.options.readers.names(Reader::Snowflake) {
            check_for_snowflake(proposed, found);
        }
    }

    fn choose_encoding(&self, proposed: &ProposedMirror<'_>) -> Encoding {
        choose_encoding::encoding(proposed).to_encoding()
    }

    fn depends_on_encoding(&self, finding: &Finding) -> bool {
        [table::COLUMN_NAME_DIFFERS.code, table::AMBIGUOUS_COLUMN_NAME.code]
            .contains(&finding.code.as_str())
    }

    fn declared_encoding(
        &self,
        declared: &SourceSchema,
        numbered: &Schema,
        stored: &Encoding,
    ) -> Encoding {
        let mut encoding = DeltaEncoding {
            partition_by: numbered.partition_columns().map(|column| column.id).collect(),
            has_shredded_variants: DeltaEncoding::of(stored).has_shredded_variants,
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
    fn table(&self) -> &'static [crate::check::Rule] {
        table::ALL
    }
}

fn check_for_snowflake(proposed: &ProposedMirror<'_>, found: &mut Findings) {
    for group in &proposed.evidence.footer_groups {
        group.file_schema.match_columns(proposed.schema, |matched| {
            let is_int96 =
                matched.column.is_some_and(|column| column.parquet_type == ParquetType::Int96);
            if is_int96 && matched.field.data_type == DataType::TimestampNtz {
                let predicate = "has no time zone, and is stored as INT96";
                found.column_in_files(
                    &table::SNOWFLAKE_INT96,
                    matched.path,
                    predicate,
                    &[&group.example_file],
                );
            }
        });
    }
    // This is certain without looking. Naming a file as an example would have every footer read.
    let cause = "the source is an Iceberg table, whose writers put field ids in its files";
    found.push(table::SNOWFLAKE_FIELD_IDS.finding(cause));
}

fn check(proposed: &ProposedMirror<'_>, found: &mut Findings) {
    let ProposedMirror { schema, evidence, .. } = *proposed;
    let encoding = &DeltaEncoding::of(proposed.encoding);
    let (usage, mut names) = (usage(proposed), HashSet::new());
    schema.walk(|field, path| {
        declaration(field, path, found);
        let parent = Field::parent(path).map(|parent| parent.id);
        if !names.insert((parent, field.name.to_lowercase())) {
            found.column(
                &table::NAMES_DIFFER_IN_CASE,
                path,
                "has the name of another, but for case",
            );
        }
        if encoding.partition_by.contains(&field.id) {
            if follows_mapped_column(schema, encoding, field) {
                let predicate =
                    "is a partition column that follows a column with another name in the files";
                found.column(&table::PARTITION_AFTER_MAPPED, path, predicate);
            }
            return;
        }
        let (physical, spellings) = (encoding.physical_name(field), usage.spellings(field));
        if let Some(other) = spellings.iter().find(|spelling| spelling.name != physical) {
            // The finding ends when either kind of file is gone, or those that hold its name.
            let own = spellings
                .iter()
                .find(|spelling| spelling.name == physical)
                .map(|own| own.example_file);
            let files: Vec<_> = [Some(other.example_file), own.or(usage.rival(field, other.name))]
                .into_iter()
                .flatten()
                .collect();
            let rule = match encoding.column_mapping {
                Some(ColumnMappingMode::Id) => &table::COLUMN_NAME_DIFFERS,
                _ => &table::AMBIGUOUS_COLUMN_NAME,
            };
            let predicate = format!(
                "has no one name of its own in the live files: one calls it {}",
                other.name
            );
            found.column_in_files(rule, path, &predicate, &files);
        }
    });
    for footer_group in &evidence.footer_groups {
        footer_group.file_schema.match_columns(schema, |matched| {
            if !encoding.partition_by.contains(&matched.field.id) {
                storage(&matched, &footer_group.example_file, found);
            }
        });
    }
    for (fact, file) in &evidence.facts {
        match fact {
            Fact::OutsideMirror => {
                found.file(&table::ABSOLUTE_PATH, file, "lies outside the mirror's directory")
            }
            Fact::EmptyPartitionValue(id) | Fact::UnwritablePartitionValue(id)
                if encoding.partition_by.contains(id) =>
            {
                let predicate =
                    "has a partition value that Delta's log cannot hold, and files that lack it";
                found.column_by_id(&VALUE_ONLY_IN_METADATA, schema, *id, predicate, file);
            }
            _ => {}
        }
    }
    if encoding.has_shredded_variants {
        found.push(table::SHREDDED_VARIANT.finding("files have held shredded variants"));
    }
}

fn declaration(field: &Field, path: &[&Field], found: &mut Findings) {
    use DataType::*;
    if has_dot_in_filterable_name(path) {
        found.column(&table::DOT_IN_DELTA, path, "has a dot in its name");
    }
    let rule = match field.data_type {
        Time | TimestampNanos | TimestampNtzNanos | Geometry(_) | Geography(_) => &UNSUPPORTED_TYPE,
        Uuid | Fixed(_) => &table::AS_BINARY,
        _ => return,
    };
    found.column(rule, path, &format!("has the type {}, which Delta lacks", field.data_type));
}

fn storage(matched: &ColumnMatch<'_, '_>, file: &Location, found: &mut Findings) {
    let data_type = &matched.field.data_type;
    let mut raise =
        |rule, predicate: &str| found.column_in_files(rule, matched.path, predicate, &[file]);
    let Some(column) = matched.column else {
        if let Some(default) = &matched.field.default {
            raise(
                &table::DEFAULT_IN_OLD_FILES,
                &format!("takes its default {default} in files that lack it"),
            );
        }
        return;
    };
    match column.parquet_type {
        _ if !is_readable_as(column, data_type) => {
            raise(&INCOMPATIBLE_FILE_TYPE, &describe_mismatch(column, data_type))
        }
        ParquetType::Struct if *data_type == DataType::Struct => {
            let is_held = |field: &&Field| {
                column.children.iter().any(|c| {
                    c.id.map_or(
                        field.physical_names.contains(&c.name) || field.name == c.name,
                        |id| id == field.id,
                    )
                })
            };
            let (shown, held) = (matched.field.visible_children().count(), column.children.len());
            let common = matched.field.visible_children().filter(is_held).count();
            let in_map = matched.path.iter().any(|parent| parent.data_type == DataType::Map);
            let predicate = "has other fields in a file than in the schema";
            if in_map && shown == held && common < shown {
                raise(&table::MAP_STRUCT_SHIFTED, predicate);
            } else if common == 0 || (in_map && shown != held) {
                raise(&table::STRUCT_FIELDS_DIFFER, predicate);
            }
        }
        ParquetType::Float if *data_type == DataType::Double => {
            raise(&table::FLOAT_AS_DOUBLE, &describe_mismatch(column, data_type))
        }
        ParquetType::Timestamp(TimeUnit::Nanos) if data_type.is_timestamp() => {
            raise(&table::NANOSECONDS_IN_DELTA, "is stored as nanoseconds");
        }
        _ => {}
    }
}
