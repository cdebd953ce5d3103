//! The limits that Snowflake documents. No account has confirmed them, and no page says that one
//! of them gives wrong rows, so all are warnings.

use super::{Findings, ProposedMirror, rules};
use crate::model::{ColumnMatch, DataType, Fact, Field, FileColumn, Location, ParquetType};

const MAX_SUB_COLUMNS: usize = 1000;
const MAX_SCALE: u8 = 37;

pub(super) fn check(proposed: &ProposedMirror<'_>, found: &mut Findings) {
    let ProposedMirror { schema, evidence, .. } = *proposed;
    schema.walk(|field, path| check_declaration(field, path, found));
    for group in &evidence.footer_groups {
        group.file_schema.match_columns(schema, |matched| {
            check_stored_column(&matched, &group.example_file, found)
        });
    }
    if let Some(file) = evidence.facts.get(&Fact::OtherBucket) {
        found.file(&rules::SNOWFLAKE_BUCKETS, file, "is not in the mirror's bucket");
    }
}

fn check_declaration(field: &Field, path: &[&Field], found: &mut Findings) {
    if let [top] = path
        && let count = count_leaves(top)
        && count > MAX_SUB_COLUMNS
    {
        found.column(&rules::SNOWFLAKE_SUB_COLUMNS, path, &format!("has {count} sub-columns"));
    }
    match (&field.data_type, field.children.first()) {
        (DataType::Map, Some(key)) if !is_map_key(&key.data_type) => {
            let predicate = format!("has keys of the type {}", key.data_type);
            found.column(&rules::SNOWFLAKE_MAP_KEY, path, &predicate);
        }
        (DataType::Decimal { scale, .. }, _) if *scale > MAX_SCALE => {
            found.column(
                &rules::SNOWFLAKE_SCALE,
                path,
                &format!("has the type {}", field.data_type),
            );
        }
        _ => {}
    }
}

fn count_leaves(field: &Field) -> usize {
    if field.data_type.is_nested() { field.visible_children().map(count_leaves).sum() } else { 1 }
}

fn is_map_key(data_type: &DataType) -> bool {
    matches!(
        data_type,
        DataType::String | DataType::Int | DataType::Long | DataType::Decimal { scale: 0, .. }
    )
}

fn check_stored_column(matched: &ColumnMatch<'_, '_>, file: &Location, found: &mut Findings) {
    let Some(FileColumn { parquet_type, children, .. }) = matched.column else { return };
    let mut raise =
        |rule, predicate: &str| found.column_in_files(rule, matched.path, predicate, &[file]);
    match (parquet_type, &children[..]) {
        (ParquetType::Unsigned { .. }, _) => {
            raise(&rules::SNOWFLAKE_UNSIGNED, "is stored unsigned")
        }
        (ParquetType::List { group }, [element])
            if group != "list" || element.name != "element" =>
        {
            let predicate = if *group == element.name {
                "is stored as a two-level list".to_owned()
            } else {
                format!("is stored with the levels {group}.{}", element.name)
            };
            raise(&rules::SNOWFLAKE_LIST, &predicate);
        }

        _ => {}
    }
}
