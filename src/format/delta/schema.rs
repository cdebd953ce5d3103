//! A `metaData` action as a [`Schema`].

use serde_json::Value;

use super::actions::{Metadata, Protocol};
use crate::model::{ColumnResolution, DataType, Field, FieldId, Quirk, Schema};

pub const ID: &str = "delta.columnMapping.id";
pub const PHYSICAL_NAME: &str = "delta.columnMapping.physicalName";
pub const MAPPING_MODE: &str = "delta.columnMapping.mode";
pub const MAX_COLUMN_ID: &str = "delta.columnMapping.maxColumnId";

/// The types whose name is all there is to them.
pub const SIMPLE_TYPES: &[(&str, DataType)] = &[
    ("boolean", DataType::Boolean),
    ("integer", DataType::Int),
    ("short", DataType::Int),
    ("byte", DataType::Int),
    ("long", DataType::Long),
    ("float", DataType::Float),
    ("double", DataType::Double),
    ("date", DataType::Date),
    ("timestamp", DataType::Timestamp),
    ("timestamp_ntz", DataType::TimestampNtz),
    ("string", DataType::String),
    ("binary", DataType::Binary),
    ("variant", DataType::Variant),
    ("void", DataType::Void),
];

pub fn parse(metadata: &Metadata, protocol: &Protocol) -> Result<Schema, String> {
    let mode = metadata.property(MAPPING_MODE).filter(|_| protocol.allows_column_mapping());
    let (mapped, resolution) = match mode.map(str::to_lowercase).as_deref() {
        None | Some("none") => (false, ColumnResolution::Name),
        Some("name") => (true, ColumnResolution::Name),
        Some("id") => (true, ColumnResolution::Id),
        Some(other) => return Err(format!("{MAPPING_MODE} is {other:?}")),
    };
    let schema_json = metadata.schema_string.as_deref().unwrap_or(r#"{"fields": []}"#);
    let schema_json =
        serde_json::from_str(schema_json).map_err(|e| format!("its schemaString: {e}"))?;
    let mut parser = Parser { mapped, files_may_differ: false };
    let mut schema = Schema::new(parser.fields(&schema_json, 1)?, resolution);
    if let Some(id) = schema.repeated_id() {
        return Err(format!("two columns have the id {id}"));
    }
    for name in metadata.partition_columns.iter().flatten() {
        let column = schema.columns().find(|f| f.name.to_lowercase() == name.to_lowercase());
        let column = column.filter(|column| !column.data_type.is_nested());
        let column = column.ok_or_else(|| format!("{name} cannot be a partition column"))?;
        schema.partition_by.push(column.name.clone());
    }
    schema.files_may_differ = parser.files_may_differ;
    if mapped {
        schema.last_id =
            FieldId(metadata.property(MAX_COLUMN_ID).and_then(|id| id.parse().ok()).unwrap_or(0));
        schema.files_may_differ |= may_hold_dropped_columns(&schema);
    }
    if protocol.has("clustering") {
        schema.omitted.push("clustering".into());
    }
    schema.retention_ms =
        metadata.property("delta.deletedFileRetentionDuration").and_then(|text| {
            let time = humantime::parse_duration(
                text.to_lowercase().trim().trim_start_matches("interval").trim(),
            );
            time.ok()?.as_millis().try_into().ok()
        });
    add_helper_columns(&mut schema, metadata);
    Ok(schema)
}

/// Whether a column was dropped that some reader would have to find in the name mapping: one in
/// a file from before column mapping, or in a file whose lists and maps lack ids.
fn may_hold_dropped_columns(schema: &Schema) -> bool {
    let mut ids = 0;
    schema.walk(|field, _| ids += i32::from(field.id.is_assigned()));
    let by_name = |field: &Field| match field.id {
        FieldId::UNASSIGNED => true,
        _ => field.physical_names.first().is_some_and(|name| !name.starts_with("col-")),
    };
    ids < schema.last_id.0 && schema.has(by_name)
}

/// Adds the columns that Spark leaves in data files for its own use.
fn add_helper_columns(schema: &mut Schema, metadata: &Metadata) {
    let has_feed = metadata.property("delta.enableChangeDataFeed") == Some("true");
    let feed = ["_change_type", "__is_cdc"].into_iter().filter(|_| has_feed);
    let tracking = ["RowId", "RowCommitVersion"].into_iter().filter_map(|what| {
        metadata.property(&format!("delta.rowTracking.materialized{what}ColumnName"))
    });
    for name in feed.chain(tracking) {
        if schema.fields.iter().all(|field| !field.physical_name().eq_ignore_ascii_case(name)) {
            schema.fields.push(Field::unmapped(name, DataType::Void));
        }
    }
}

struct Parser {
    mapped: bool,
    files_may_differ: bool,
}

impl Parser {
    fn fields(&mut self, of: &Value, depth: usize) -> Result<Vec<Field>, String> {
        let fields = of["fields"].as_array().ok_or("a struct in its schema has no fields")?;
        let fields: Vec<_> =
            fields.iter().map(|f| self.field(f, depth)).collect::<Result<_, _>>()?;
        let mut names = std::collections::HashSet::new();
        match fields.iter().find(|field| !names.insert(field.physical_name())) {
            Some(twice) => Err(format!("two columns are named {}", twice.physical_name())),
            None => Ok(fields),
        }
    }

    fn field(&mut self, json: &Value, depth: usize) -> Result<Field, String> {
        let name = json["name"].as_str().ok_or("a column in its schema has no name")?;
        let notes = &json["metadata"];
        let (id, stored) = match (id(&notes[ID]), notes[PHYSICAL_NAME].as_str()) {
            _ if !self.mapped => (FieldId::UNASSIGNED, name),
            (Some(id), Some(physical)) => (id, physical),
            _ => return Err(format!("column {name} lacks its column mapping id or physical name")),
        };
        let mut field = self.typed(name, &json["type"], (notes, stored), depth)?;
        field.id = id;
        field.physical_names = vec![stored.to_owned()];
        field.required = json["nullable"] == false;
        field.doc = notes["comment"].as_str().map(str::to_owned);
        if notes["__CHAR_VARCHAR_TYPE_STRING"].as_str().is_some_and(|t| t.starts_with("char(")) {
            field.quirks.push(Quirk::Padded);
        }
        if notes["EXISTS_DEFAULT"].as_str().is_some_and(|sql| !sql.eq_ignore_ascii_case("null")) {
            field.quirks.push(Quirk::SparkDefault);
            self.files_may_differ = true;
        }
        self.files_may_differ |= !notes["delta.typeChanges"].is_null();
        let mut collations = notes["__COLLATIONS"].as_object().into_iter().flat_map(|c| c.values());
        if let Some(collation) = collations.find(|name| *name != "spark.UTF8_BINARY") {
            field.data_type = DataType::Other(format!("string collated by {collation}"));
            field.children.clear();
        }
        Ok(field)
    }

    /// `place` is the metadata of the nearest struct field, and the dotted path from its physical
    /// name down to this type, by which that metadata gives the ids of elements, keys and values.
    fn typed(
        &mut self,
        name: &str,
        json: &Value,
        place: (&Value, &str),
        depth: usize,
    ) -> Result<Field, String> {
        if depth > Schema::MAX_DEPTH {
            return Ok(Field::new(name, DataType::too_deep()));
        }
        let mut inner = |name: &str, key: &str, nullable: &Value| {
            let path = format!("{}.{name}", place.1);
            let mut child = self.typed(name, &json[key], (place.0, &path), depth + 1)?;
            let given = id(&place.0["delta.columnMapping.nested.ids"][&path]);
            child.id = given.filter(|_| self.mapped).unwrap_or(FieldId::UNASSIGNED);
            child.required = *nullable == false;
            Ok::<_, String>(child)
        };
        let (data_type, children) = match (json.as_str(), json["type"].as_str()) {
            (Some(primitive), _) => (data_type(primitive), Vec::new()),
            (_, Some("struct")) => (DataType::Struct, self.fields(json, depth + 1)?),
            (_, Some("array")) => {
                (DataType::List, vec![inner("element", "elementType", &json["containsNull"])?])
            }
            (_, Some("map")) => {
                let key = inner("key", "keyType", &Value::Bool(false))?;
                (DataType::Map, vec![key, inner("value", "valueType", &json["valueContainsNull"])?])
            }
            (_, Some("udt")) => return self.typed(name, &json["sqlType"], place, depth + 1),
            _ => return Err(format!("column {name} has no type")),
        };
        Ok(Field { children, ..Field::new(name, data_type) })
    }
}

fn id(json: &Value) -> Option<FieldId> {
    i32::try_from(json.as_i64()?).ok().filter(|id| *id > 0).map(FieldId)
}

fn data_type(name: &str) -> DataType {
    let simple = SIMPLE_TYPES
        .iter()
        .find(|(known, _)| *known == name)
        .map(|(_, data_type)| data_type.clone());
    simple.or_else(|| DataType::parse_decimal(name)).unwrap_or_else(|| match name {
        "decimal" => DataType::Decimal { precision: 10, scale: 0 },
        _ if name.starts_with("varchar(") || name.starts_with("char(") => DataType::String,
        _ => DataType::Other(name.to_owned()),
    })
}
