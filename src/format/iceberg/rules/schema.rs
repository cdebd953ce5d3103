//! The findings that the schema alone shows.

use std::collections::{HashMap, HashSet};

use super::table;
use crate::check::{Findings, ProposedMirror, has_dot_in_filterable_name};
use crate::format::iceberg::encoding::IcebergEncoding;
use crate::model::{DataType, Field};

/// The names of Iceberg's metadata columns.
const RESERVED_NAMES: &[&str] = &[
    "_deleted",
    "_file",
    "_last_updated_sequence_number",
    "_partition",
    "_pos",
    "_row_id",
    "_spec_id",
];

/// Whether a table with this field must have format version 3.
pub fn needs_v3(field: &Field) -> bool {
    use DataType::*;
    field.default.is_some()
        || matches!(field.data_type, Variant | Void | Geometry(_) | Geography(_))
        || matches!(field.data_type, TimestampNanos | TimestampNtzNanos)
}

pub fn check(proposed: &ProposedMirror<'_>, found: &mut Findings) {
    check_column_names(proposed, found);
    let encoding = IcebergEncoding::of(proposed.encoding);
    let mut path_counts = HashMap::<String, usize>::new();
    proposed.schema.walk(|_, path| *path_counts.entry(Field::dotted(path)).or_default() += 1);

    proposed.schema.walk(|field, path| {
        check_type(proposed, field, path, found);
        if encoding.map_groups.contains_key(&field.id) {
            found.column(&table::MAP_GROUP_MAPPED, path, "has an extra level in the name mapping");
        }
        if path_counts[&Field::dotted(path)] > 1 {
            found.column(&table::DOTTED_NAME, path, "is the path of two fields");
        } else if has_dot_in_filterable_name(path) {
            found.column(&table::DOT_IN_ICEBERG, path, "has a dot in its name");
        }
    });
}

fn check_column_names(proposed: &ProposedMirror<'_>, found: &mut Findings) {
    let mut names = HashSet::new();
    for column in proposed.schema.columns() {
        if RESERVED_NAMES.contains(&column.name.as_str()) {
            found.column(&table::RESERVED_NAME, &[column], "has the name of a metadata column");
        }
        if !names.insert(column.name.to_lowercase()) {
            let predicate = "has a name that differs from another column's only in case";
            found.column(&table::CASE_IN_SCHEMA, &[column], predicate);
        }
    }
}

fn check_type(proposed: &ProposedMirror<'_>, field: &Field, path: &[&Field], found: &mut Findings) {
    let has_type = format!("has the type {}", field.data_type);
    if needs_v3(field) && proposed.options.format_version < Some(3) {
        let predicate = if field.default.is_some() { "has a default" } else { &has_type };
        found.column(&table::NEEDS_V3, path, predicate);
    }
    match field.data_type {
        DataType::Geometry(_) => found.column(&table::GEOMETRY, path, &has_type),
        DataType::Geography(_) => found.column(&table::GEOGRAPHY, path, &has_type),
        DataType::Variant => found.column(&table::VARIANT, path, &has_type),
        DataType::Time => found.column(&table::TIME, path, &has_type),
        DataType::Uuid => found.column(&table::UUID_FILTER, path, &has_type),
        DataType::Fixed(_) => found.column(&table::FIXED_FILTER, path, &has_type),
        _ => {}
    }
}

pub fn check_for_snowflake(proposed: &ProposedMirror<'_>, found: &mut Findings) {
    let mut names = HashSet::new();
    for column in proposed.schema.columns() {
        if !names.insert(column.name.to_uppercase()) {
            let predicate = "has a name that differs from another column's only in case";
            found.column(&table::SNOWFLAKE_CASE, &[column], predicate);
        }
    }
}
