//! Rules that hold whatever the mirror's format.

use super::{Findings, ProposedMirror, rules};
use crate::model::{
    ColumnResolution, DataType, Fact, Field, FileColumn, FooterGroup, ParquetType, Quirk, Schema,
};

pub(super) fn check(proposed: &ProposedMirror<'_>, found: &mut Findings) {
    let ProposedMirror { schema, evidence, .. } = *proposed;
    schema.walk(|field, path| {
        let in_collection =
            Field::parent(path).is_some_and(|parent| parent.data_type.is_collection());
        let mut raise =
            |rule| found.column(rule, path, &format!("has the type {}", field.data_type));
        match field.data_type {
            DataType::Void if !in_collection => raise(&rules::VOID),
            DataType::Void | DataType::Other(_) => raise(&rules::UNSUPPORTED_TYPE),
            _ => {}
        }
        if field.quirks.contains(&Quirk::Padded) {
            found.column(&rules::PADDED, path, "is a char(n), and its values are not padded");
        }
    });
    if !schema.omitted.is_empty() {
        let predicate = schema.omitted.join(" and ");
        found.push(
            rules::NOT_MIRRORED.finding(format!("the mirror lacks the source's {predicate}")),
        );
    }
    for footer_group in &evidence.footer_groups {
        if !readers_agree_on_columns(schema, footer_group) {
            found.file(&rules::MISSING_FIELD_IDS, &footer_group.example_file, "has no field ids");
        }
        for id in
            footer_group.constants.iter().filter(|id| !proposed.encoding.partition_by.contains(id))
        {
            let predicate = "is missing from a file, whose partition value stands in for it, but the mirror cannot be partitioned by it";
            found.column_by_id(
                &rules::VALUE_ONLY_IN_METADATA,
                schema,
                *id,
                predicate,
                &footer_group.example_file,
            );
        }
    }
    for (fact, file) in &evidence.facts {
        match fact {
            Fact::LegacyCalendar(id) => {
                let predicate = "has values that Spark wrote in its legacy calendar";
                found.column_by_id(&rules::LEGACY_CALENDAR, schema, *id, predicate, file);
            }
            Fact::AddedAndRemoved => {
                let predicate = "is both added and removed by one commit, and the mirror keeps it";
                found.file(&rules::ADDED_AND_REMOVED, file, predicate);
            }
            Fact::PathHasQuestionMark if !file.is_local() => {
                found.file(&rules::REMOTE_QUESTION_MARK, file, "has ? in its key");
            }
            _ => {}
        }
    }
}

/// Whether the source's readers agree on which column of these files is which.
fn readers_agree_on_columns(schema: &Schema, footer_group: &FooterGroup) -> bool {
    let file_schema = &footer_group.file_schema;
    match schema.resolution {
        _ if file_schema.has_ids() => true,
        ColumnResolution::Name | ColumnResolution::IdThenName => true,
        ColumnResolution::Id => false,
        // Some readers number the top-level columns from 1, and some go by name.
        ColumnResolution::IdThenPosition => (1..).zip(&file_schema.columns).all(|(id, column)| {
            let same = schema.fields.iter().any(|f| f.id.0 == id && f.name == column.name);
            same && column.children.is_empty()
        }),
    }
}

/// Whether readers push filters on this field into the scan, and its name holds a dot. Some readers
/// split the name there.
pub fn has_dot_in_filterable_name(path: &[&Field]) -> bool {
    path.last().is_some_and(|field| !field.data_type.is_nested())
        && path.iter().all(|field| !field.data_type.is_collection())
        && path.iter().any(|field| field.name.contains('.'))
}

/// Whether readers of every format can read this column's values as `data_type`.
pub fn is_readable_as(column: &FileColumn, data_type: &DataType) -> bool {
    use ParquetType::*;
    match (&column.parquet_type, data_type) {
        (Null, _) | (_, DataType::Void | DataType::Other(_)) => true,
        (Decimal { precision: p, scale: s }, DataType::Decimal { precision, scale }) => {
            *s == i32::from(*scale) && *p <= i32::from(*precision)
        }
        (Boolean, DataType::Boolean)
        | (Int | Unsigned { .. }, DataType::Int | DataType::Long)
        | (Long, DataType::Long | DataType::Time)
        | (Int, DataType::Time)
        | (Float, DataType::Float | DataType::Double)
        | (Double, DataType::Double)
        | (Date, DataType::Date)
        | (Unsigned { bits: 64 }, DataType::Decimal { scale: 0, precision: 20.. })
        | (Timestamp(_) | Int96, DataType::Timestamp | DataType::TimestampNtz)
        | (Timestamp(_) | Int96, DataType::TimestampNanos | DataType::TimestampNtzNanos)
        | (
            Bytes | String,
            DataType::String | DataType::Binary | DataType::Fixed(_) | DataType::Uuid,
        )
        | (Bytes | String, DataType::Geometry(_) | DataType::Geography(_))
        | (Struct | Variant, DataType::Struct | DataType::Variant)
        | (List { .. }, DataType::List)
        | (Map { .. }, DataType::Map) => true,
        _ => false,
    }
}

/// The rest of the sentence "column x ...", for a column that [`is_readable_as`] rejects.
pub fn describe_mismatch(column: &FileColumn, data_type: &DataType) -> String {
    let parquet_type = match &column.parquet_type {
        ParquetType::Decimal { precision, scale } => format!("decimal({precision},{scale})"),
        ParquetType::List { .. } => "list".into(),
        ParquetType::Map { .. } => "map".into(),
        other => format!("{other:?}").to_lowercase(),
    };
    format!("has the type {data_type}, but is stored as {parquet_type}")
}
