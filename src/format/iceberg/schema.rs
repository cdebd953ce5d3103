//! Iceberg's JSON form of a schema.

use serde_json::{Value, json};

use crate::model::{DataType, Field, FieldId, Schema};

/// The types whose name is all there is to them.
const SIMPLE_TYPES: &[(&str, DataType)] = &[
    ("boolean", DataType::Boolean),
    ("int", DataType::Int),
    ("long", DataType::Long),
    ("float", DataType::Float),
    ("double", DataType::Double),
    ("date", DataType::Date),
    ("time", DataType::Time),
    ("timestamp", DataType::TimestampNtz),
    ("timestamptz", DataType::Timestamp),
    ("timestamp_ns", DataType::TimestampNtzNanos),
    ("timestamptz_ns", DataType::TimestampNanos),
    ("string", DataType::String),
    ("binary", DataType::Binary),
    ("uuid", DataType::Uuid),
    ("variant", DataType::Variant),
    ("unknown", DataType::Void),
];

/// Reads a struct's `fields`, which lie `depth` levels down.
pub fn parse(fields: &Value, depth: usize) -> Result<Vec<Field>, String> {
    let member = |json: &Value| {
        let name = json["name"].as_str().ok_or("a column in its schema has no name")?;
        Ok(Field {
            doc: json["doc"].as_str().map(str::to_owned),
            default: json.get("initial-default").filter(|default| !default.is_null()).cloned(),
            ..typed(name, [&json["id"], &json["required"], &json["type"]], depth)?
        })
    };
    fields.as_array().ok_or("a struct in its schema has no fields")?.iter().map(member).collect()
}

fn typed(name: &str, [id, required, json]: [&Value; 3], depth: usize) -> Result<Field, String> {
    let id = id.as_i64().and_then(|id| i32::try_from(id).ok()).filter(|id| *id >= 0).map(FieldId);
    let id = id.ok_or_else(|| format!("column {name} has no valid id"))?;
    let inner = |name: &str| {
        let required =
            if name == "key" { &Value::Bool(true) } else { &json[format!("{name}-required")] };
        typed(name, [&json[format!("{name}-id")], required, &json[name]], depth + 1)
    };
    let (data_type, children) = match (json.as_str(), json["type"].as_str()) {
        _ if id == FieldId(0) => (DataType::Other("with the field id 0".into()), Vec::new()),
        (Some(primitive), _) => (primitive_kind(primitive), Vec::new()),
        _ if depth >= Schema::MAX_DEPTH => (DataType::too_deep(), Vec::new()),
        (_, Some("struct")) => (DataType::Struct, parse(&json["fields"], depth + 1)?),
        (_, Some("list")) => (DataType::List, vec![inner("element")?]),
        (_, Some("map")) => (DataType::Map, vec![inner("key")?, inner("value")?]),
        _ => return Err(format!("column {name} has no type")),
    };
    Ok(Field { id, children, required: *required == true, ..Field::new(name, data_type) })
}

fn primitive_kind(text: &str) -> DataType {
    let name = text.to_ascii_lowercase();
    let simple = SIMPLE_TYPES
        .iter()
        .find(|(known, _)| *known == name)
        .map(|(_, data_type)| data_type.clone());
    let fixed = || {
        Some(DataType::Fixed(name.strip_prefix("fixed[")?.strip_suffix(']')?.trim().parse().ok()?))
    };
    let after = |prefix: &str| name.starts_with(prefix).then(|| text[prefix.len()..].to_owned());
    let spatial = || {
        after("geometry")
            .map(DataType::Geometry)
            .or_else(|| after("geography").map(DataType::Geography))
    };
    let known = simple.or_else(|| DataType::parse_decimal(&name)).or_else(fixed).or_else(spatial);
    known.unwrap_or_else(|| DataType::Other(text.to_owned()))
}

/// The `fields` of the schema that readers see.
pub fn fields(schema: &Schema) -> Value {
    // PyIceberg fails on a required column that a file lacks, though the manifest has its value.
    schema
        .columns()
        .map(|column| field(column, schema.partition_by.contains(&column.name)))
        .collect()
}

/// Readers take `a.b IS NULL` to be false if `b` is required, even where `a` is null. So a field
/// under a struct that `may_be_null` is optional.
fn field(field: &Field, may_be_null: bool) -> Value {
    let required = field.is_required() && !may_be_null && field.data_type != DataType::Void;
    let mut json = json!({"id": field.id, "name": field.name, "required": required, "type": data_type(field, !required)});
    if let Some(doc) = &field.doc {
        json["doc"] = doc.as_str().into();
    }
    if let Some(default) = &field.default {
        json["initial-default"] = default.clone();
    }
    json
}

fn data_type(of: &Field, may_be_null: bool) -> Value {
    match (&of.data_type, &of.children[..]) {
        (DataType::Struct, _) => {
            let fields: Value =
                of.visible_children().map(|child| field(child, may_be_null)).collect();
            json!({"type": "struct", "fields": fields})
        }
        (DataType::List, [element]) => json!({
            "type": "list",
            "element-id": element.id,
            "element": data_type(element, false),
            "element-required": element.required,
        }),
        (DataType::Map, [key, value]) => json!({
            "type": "map",
            "key-id": key.id,
            "key": data_type(key, false),
            "value-id": value.id,
            "value": data_type(value, false),
            "value-required": value.required,
        }),
        (DataType::Decimal { precision, scale }, _) => {
            format!("decimal({precision}, {scale})").into()
        }
        (DataType::Fixed(length), _) => format!("fixed[{length}]").into(),
        (data_type, _) => match SIMPLE_TYPES.iter().find(|(_, simple)| simple == data_type) {
            Some((name, _)) => (*name).into(),
            None => data_type.to_string().into(),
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
