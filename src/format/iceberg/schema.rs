//! Iceberg's JSON form of a schema.

use serde_json::{Value, json};

use crate::model::{Field, Kind, Table};

/// The types whose name is all there is to them.
const SIMPLE_TYPES: &[(&str, Kind)] = &[
    ("boolean", Kind::Boolean),
    ("int", Kind::Int),
    ("long", Kind::Long),
    ("float", Kind::Float),
    ("double", Kind::Double),
    ("date", Kind::Date),
    ("time", Kind::Time),
    ("timestamp", Kind::LocalTimestamp),
    ("timestamptz", Kind::Timestamp),
    ("timestamp_ns", Kind::LocalTimestampNanos),
    ("timestamptz_ns", Kind::TimestampNanos),
    ("string", Kind::String),
    ("binary", Kind::Binary),
    ("uuid", Kind::Uuid),
    ("variant", Kind::Variant),
    ("unknown", Kind::Void),
];

/// The `fields` of the schema that readers see.
pub fn fields(table: &Table) -> Value {
    // PyIceberg fails on a required column that a file lacks, though the manifest has its value.
    table.columns().map(|column| field(column, table.partition_by.contains(&column.name))).collect()
}

/// Readers take `a.b IS NULL` to be false if `b` is required, even where `a` is null. So a field
/// under a struct that `may_be_null` is optional.
fn field(field: &Field, may_be_null: bool) -> Value {
    let required = field.is_required() && !may_be_null && field.kind != Kind::Void;
    let mut json = json!({"id": field.id, "name": field.name, "required": required, "type": kind(field, !required)});
    if let Some(doc) = &field.doc {
        json["doc"] = doc.as_str().into();
    }
    if let Some(default) = &field.default {
        json["initial-default"] = default.clone();
    }
    json
}

fn kind(of: &Field, may_be_null: bool) -> Value {
    match (&of.kind, &of.children[..]) {
        (Kind::Struct, _) => {
            let fields: Value =
                of.shown_children().map(|child| field(child, may_be_null)).collect();
            json!({"type": "struct", "fields": fields})
        }
        (Kind::List, [element]) => json!({
            "type": "list",
            "element-id": element.id,
            "element": kind(element, false),
            "element-required": element.required,
        }),
        (Kind::Map, [key, value]) => json!({
            "type": "map",
            "key-id": key.id,
            "key": kind(key, false),
            "value-id": value.id,
            "value": kind(value, false),
            "value-required": value.required,
        }),
        (Kind::Decimal { precision, scale }, _) => format!("decimal({precision}, {scale})").into(),
        (Kind::Fixed(length), _) => format!("fixed[{length}]").into(),
        (kind, _) => match SIMPLE_TYPES.iter().find(|(_, simple)| simple == kind) {
            Some((name, _)) => (*name).into(),
            None => kind.to_string().into(),
        },
    }
}

/// Whether any part of a schema needs format version 3.
pub fn needs_v3(json: &Value) -> bool {
    match json {
        Value::String(name) => {
            ["variant", "unknown", "geo"].iter().any(|v3| name.starts_with(v3))
                || name.ends_with("_ns")
        }
        Value::Array(fields) => fields.iter().any(needs_v3),
        Value::Object(members) => {
            let inner = ["type", "fields", "element", "key", "value"];
            members.contains_key("initial-default") || inner.iter().any(|key| needs_v3(&json[key]))
        }
        _ => false,
    }
}
