//! Iceberg's JSON form of a schema.

use serde_json::{Value, json};

use crate::model::{Field, FieldId, Kind, Table};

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
    let id = id.as_i64().and_then(|id| FieldId::try_from(id).ok()).filter(|id| *id >= 0);
    let id = id.ok_or_else(|| format!("column {name} has no valid id"))?;
    let inner = |name: &str| {
        let required =
            if name == "key" { &Value::Bool(true) } else { &json[format!("{name}-required")] };
        typed(name, [&json[format!("{name}-id")], required, &json[name]], depth + 1)
    };
    let (kind, children) = match (json.as_str(), json["type"].as_str()) {
        _ if id == 0 => (Kind::Other("with the field id 0".into()), Vec::new()),
        (Some(primitive), _) => (primitive_kind(primitive), Vec::new()),
        _ if depth >= Table::MAX_DEPTH => (Kind::too_deep(), Vec::new()),
        (_, Some("struct")) => (Kind::Struct, parse(&json["fields"], depth + 1)?),
        (_, Some("list")) => (Kind::List, vec![inner("element")?]),
        (_, Some("map")) => (Kind::Map, vec![inner("key")?, inner("value")?]),
        _ => return Err(format!("column {name} has no type")),
    };
    Ok(Field { id, children, required: *required == true, ..Field::new(name, kind) })
}

fn primitive_kind(text: &str) -> Kind {
    let name = text.to_ascii_lowercase();
    let simple =
        SIMPLE_TYPES.iter().find(|(known, _)| *known == name).map(|(_, kind)| kind.clone());
    let fixed =
        || Some(Kind::Fixed(name.strip_prefix("fixed[")?.strip_suffix(']')?.trim().parse().ok()?));
    let after = |prefix: &str| name.starts_with(prefix).then(|| text[prefix.len()..].to_owned());
    let spatial = || {
        after("geometry").map(Kind::Geometry).or_else(|| after("geography").map(Kind::Geography))
    };
    let known = simple.or_else(|| Kind::parse_decimal(&name)).or_else(fixed).or_else(spatial);
    known.unwrap_or_else(|| Kind::Other(text.to_owned()))
}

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
