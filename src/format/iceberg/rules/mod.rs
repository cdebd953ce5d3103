//! The rules for Iceberg mirrors: which reader would misread what.

pub mod table;

use std::collections::HashSet;

use super::encoding::IcebergEncoding;
use crate::check::rules::INCOMPATIBLE_FILE_TYPE;
use crate::check::{
    Findings, FormatRules, ProposedMirror, ValueChecks, describe_mismatch,
    has_dot_in_filterable_name, is_readable_as,
};
use crate::model::{
    ColumnMatch, ColumnResolution, DataType, Encoding, Fact, Field, FieldId, FileColumn, Location,
    ParquetType, Quirk, Reader, TimeUnit,
};

pub struct IcebergRules;

impl FormatRules for IcebergRules {
    fn check(&self, proposed: &ProposedMirror<'_>, found: &mut Findings) {
        check(proposed, found);
        if proposed.options.readers.names(Reader::Snowflake) {
            check_for_snowflake(proposed, found);
        }
    }

    fn choose_encoding(&self, proposed: &ProposedMirror<'_>) -> Encoding {
        let ProposedMirror { schema, options, evidence, .. } = *proposed;
        let mut choices = IcebergEncoding::default();
        // DuckDB needs the extra level in the name mapping, and Java rejects it.
        if options.readers.favours(Reader::Duckdb) && !options.readers.favours(Reader::Spark) {
            choices = IcebergEncoding::of(proposed.encoding);
            for footer_group in &evidence.footer_groups {
                footer_group.file_schema.match_columns(schema, |matched| {
                    if let Some(name) = matched.column.and_then(FileColumn::unusual_map_group) {
                        choices.map_groups.entry(matched.field.id).or_insert_with(|| name.clone());
                    }
                });
            }
        }
        Encoding::new(schema.partition_columns().map(|column| column.id).collect(), &choices)
    }

    fn value_checks(&self) -> ValueChecks {
        ValueChecks { null_structs: true, skips_partition_columns: true }
    }

    #[cfg(test)]
    fn table(&self) -> &'static [crate::check::Rule] {
        table::ALL
    }
}

/// Whether a table with this field must have format version 3.
pub fn needs_v3(field: &Field) -> bool {
    use DataType::*;
    field.default.is_some()
        || matches!(field.data_type, Variant | Void | Geometry(_) | Geography(_))
        || matches!(field.data_type, TimestampNanos | TimestampNtzNanos)
}

fn check_for_snowflake(proposed: &ProposedMirror<'_>, found: &mut Findings) {
    let mut names = HashSet::new();
    for column in proposed.schema.columns() {
        if !names.insert(column.name.to_uppercase()) {
            found.column(
                &table::SNOWFLAKE_CASE,
                &[column],
                "has the name of another, but for case",
            );
        }
    }
}

fn check(proposed: &ProposedMirror<'_>, found: &mut Findings) {
    let mut names = std::collections::HashMap::<_, usize>::new();
    proposed.schema.walk(|_, path| *names.entry(Field::dotted(path)).or_default() += 1);
    proposed.schema.walk(|field, path| {
        declaration(proposed, field, path, found);
        if names[&Field::dotted(path)] > 1 {
            found.column(&table::DOTTED_NAME, path, "is the path of two fields");
        } else if has_dot_in_filterable_name(path) {
            found.column(&table::DOT_IN_ICEBERG, path, "has a dot in its name");
        }
    });
    for footer_group in &proposed.evidence.footer_groups {
        let (file, has_ids) = (&footer_group.example_file, footer_group.file_schema.has_ids());
        footer_group.file_schema.match_columns(proposed.schema, |matched| {
            // Readers take a partition column from the manifest, whatever the file holds.
            if proposed.encoding.partition_by.contains(&matched.field.id) {
                return;
            }
            if has_ids {
                identity(proposed, &matched, file, found);
            }
            match matched.column {
                Some(column) => storage(proposed, &matched, column, file, found),
                None if matched.field.quirks.contains(&Quirk::SparkDefault) => {
                    let predicate = "has a default for the files that lack it";
                    found.column_in_files(&table::SPARK_DEFAULT, matched.path, predicate, &[file]);
                }
                None => {}
            }
        });
    }
    for (fact, file) in &proposed.evidence.facts {
        let mut of = |rule, id: &FieldId, predicate| {
            found.column_by_id(rule, proposed.schema, *id, predicate, file)
        };
        match fact {
            Fact::Int96OutOfRange(id) => {
                of(&table::FAR_INT96, id, "has INT96 values outside 1677-2262")
            }
            Fact::LargeUnsigned(id) => of(&table::LARGE_UNSIGNED, id, "has values of 2^31 or more"),
            Fact::EmptyPartitionValue(_)
                if proposed.schema.resolution != ColumnResolution::Name => {}
            Fact::EmptyPartitionValue(id) => {
                of(&table::EMPTY_PARTITION_VALUE, id, "has an empty partition value");
            }
            Fact::PathHasHash | Fact::PathHasQuestionMark => {
                found.file(&table::PATH_CHARACTER, file, "has ? or # in its path");
                if !file.is_local() {
                    found.file(&table::REMOTE_PATH_CHARACTER, file, "has ? or # in its key");
                }
            }
            Fact::NullCollectionOfStructs(id) => {
                of(&table::NULL_STRUCTS, id, "holds structs, and is null in some row")
            }
            Fact::NullStructWithRequiredField(id) => {
                of(&table::NULL_OVER_REQUIRED, id, "is null in some row, and has a required field");
            }
            Fact::DoublePartitionValue(id) => {
                of(&table::FINE_PARTITION_VALUE, id, "has a partition value that no float equals");
            }
            Fact::ArrowViews => {
                found.file(&table::ARROW_VIEWS, file, "asks for Arrow's view types")
            }
            Fact::LegacyCalendar(_)
            | Fact::OutsideMirror
            | Fact::OtherBucket
            | Fact::UnwritablePartitionValue(_) => {}
        }
    }
}

fn declaration(
    proposed: &ProposedMirror<'_>,
    field: &Field,
    path: &[&Field],
    found: &mut Findings,
) {
    let has_type = format!("has the type {}", field.data_type);
    if needs_v3(field) && proposed.options.format_version < Some(3) {
        let predicate = if field.default.is_some() { "has a default" } else { &has_type };
        found.column(&table::NEEDS_V3, path, predicate);
    }
    match field.data_type {
        DataType::Geometry(_) => found.column(&table::GEOMETRY, path, &has_type),
        DataType::Geography(_) => found.column(&table::GEOGRAPHY, path, &has_type),
        DataType::Variant => found.column(&table::VARIANT, path, &has_type),
        _ => {}
    }
    if IcebergEncoding::of(proposed.encoding).map_groups.contains_key(&field.id) {
        found.column(&table::MAP_GROUP_MAPPED, path, "has an extra level in the name mapping");
    }
}

/// Rules for a file with field ids, which Iceberg's readers prefer to any name.
fn identity(
    proposed: &ProposedMirror<'_>,
    matched: &ColumnMatch<'_, '_>,
    file: &Location,
    found: &mut Findings,
) {
    let ColumnMatch { field, path, column, siblings } = *matched;
    let by_id = siblings.iter().find(|sibling| sibling.id == Some(field.id));
    let differs = match matched.is_struct_field() {
        true => {
            proposed.schema.resolution == ColumnResolution::Name
                && by_id.map(|c| c.leaf) != column.map(|c| c.leaf)
        }
        false => column.is_some_and(|column| column.id.is_some_and(|id| id != field.id)),
    };
    if differs {
        let predicate = format!("has the id {}, which the file does not give it", field.id);
        found.column_in_files(&table::FIELD_ID_MISMATCH, path, &predicate, &[file]);
    }
    let Some(column) = column else { return };
    if field.data_type.is_collection() && column.children.iter().any(|child| child.id.is_none()) {
        partial_ids(field, path, file, found);
    }
    let under_two = path.windows(2).any(|pair| pair.iter().all(|f| f.data_type.is_collection()));
    if matched.is_struct_field() && under_two && column.name != field.name {
        let predicate = format!("is named {} in a file", column.name);
        found.column_in_files(&table::NESTED_FIELD_RENAMED, path, &predicate, &[file]);
    }
}

/// A list or map with an id, whose element, key or value has none. Readers then ignore the name
/// mapping, and what follows depends on the shape of the whole column.
fn partial_ids(field: &Field, path: &[&Field], file: &Location, found: &mut Findings) {
    let (top, predicate) = (&path[..1], "has a field id, but not on its elements, keys or values");
    let rule = match top[0].data_type {
        DataType::List => &table::LIST_WITHOUT_IDS,
        _ => &table::COLLECTION_WITHOUT_IDS,
    };
    found.column_in_files(rule, top, predicate, &[file]);
    let of_primitives = field.children.iter().all(|child| !child.data_type.is_nested());
    let structs = path.iter().filter(|parent| parent.data_type == DataType::Struct).count();
    if of_primitives && structs < 2 {
        found.column_in_files(&table::PRIMITIVES_WITHOUT_IDS, top, predicate, &[file]);
    }
}

fn storage(
    proposed: &ProposedMirror<'_>,
    matched: &ColumnMatch<'_, '_>,
    column: &FileColumn,
    file: &Location,
    found: &mut Findings,
) {
    let data_type = &matched.field.data_type;
    let mut raise =
        |rule, predicate: &str| found.column_in_files(rule, matched.path, predicate, &[file]);
    let is_nanos =
        matches!(column.parquet_type, ParquetType::Int96 | ParquetType::Timestamp(TimeUnit::Nanos));
    if is_nanos && data_type.is_timestamp() && proposed.options.format_version >= Some(3) {
        raise(&table::NANOSECONDS_IN_V3, "is stored as INT96 or nanoseconds");
    }
    let has_map = || column.has(&|inner| matches!(inner.parquet_type, ParquetType::Map { .. }));
    if matched.path.len() == 1
        && column.id.is_none()
        && column.has(&FileColumn::is_legacy_list)
        && has_map()
    {
        raise(&table::LEGACY_LIST_WITH_MAP, "holds a map and a list in the legacy layout");
    }
    match &column.parquet_type {
        ParquetType::Struct if *data_type == DataType::Variant => {
            raise(&table::UNMARKED_VARIANT, "is stored as a plain struct");
        }
        ParquetType::List { .. }
            if *data_type == DataType::List && column.children.iter().any(is_two_level_list) =>
        {
            raise(&table::NESTED_TWO_LEVEL_LIST, "holds lists in the two-level layout");
        }
        ParquetType::Date if *data_type == DataType::TimestampNtz => match proposed
            .options
            .format_version
        {
            Some(3..) => raise(&table::DATE_AS_TIMESTAMP, &describe_mismatch(column, data_type)),
            _ => raise(&table::NEEDS_V3, &describe_mismatch(column, data_type)),
        },
        _ if !is_readable_as(column, data_type) => {
            raise(&INCOMPATIBLE_FILE_TYPE, &describe_mismatch(column, data_type));
        }
        ParquetType::Timestamp(TimeUnit::Millis) => {
            raise(&table::MILLISECONDS, "is stored as milliseconds");
        }
        ParquetType::Timestamp(TimeUnit::Nanos) if data_type.is_timestamp() => {
            raise(&table::NANOSECONDS, "is stored as nanoseconds");
        }
        ParquetType::Decimal { precision: parquet_type, .. }
            if matches!(data_type, DataType::Decimal { precision, .. } if i32::from(*precision) > *parquet_type)
                && matched.path.iter().all(|field| !field.data_type.is_collection()) =>
        {
            raise(&table::NARROW_DECIMAL, &describe_mismatch(column, data_type));
        }
        ParquetType::Unsigned { .. } => raise(&table::UNSIGNED, "is stored unsigned"),
        ParquetType::Map { group }
            if column.unusual_map_group().is_some()
                && IcebergEncoding::of(proposed.encoding).map_groups.get(&matched.field.id)
                    != Some(group) =>
        {
            raise(&table::MAP_GROUP_NAME, &format!("has a repeated group named {group}"));
        }
        _ => {}
    }
}

fn is_two_level_list(column: &FileColumn) -> bool {
    matches!((&column.parquet_type, &column.children[..]), (ParquetType::List { group }, [element]) if *group == element.name)
}
