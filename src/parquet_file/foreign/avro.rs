//! Opens an Avro data file.

use arrow_avro::reader::ReaderBuilder;
use serde_json::Value;

use super::field_ids::Node;
use super::{BATCH_ROWS, Foreign};
use crate::error::{Error, InFile, Result};
use crate::model::Location;
use crate::parquet_file::{Content, Sequential};
use crate::storage::Storage;

pub fn open(storage: &Storage, location: &Location, size: u64) -> Result<Foreign> {
    let bytes = Sequential::new(Content::Stored(storage.clone()), location.clone(), 0..size);
    let reader = ReaderBuilder::new().with_batch_size(BATCH_ROWS).build(bytes);
    let reader = reader.map_err(|cause| Error::of_decoder(location, cause))?;
    let schema = reader.avro_header().get("avro.schema").unwrap_or_default();
    let schema: Value = serde_json::from_slice(schema).in_file(location)?;
    let columns = node(&schema, &Value::Null).children;
    Ok(Foreign { schema: reader.schema(), columns, batches: Box::new(reader) })
}

/// Iceberg puts a field's id beside its type, and the ids of a list's or map's parts inside it.
fn node(avro_type: &Value, id: &Value) -> Node {
    if let Value::Array(union) = avro_type {
        return node(union.iter().find(|branch| *branch != "null").unwrap_or(&Value::Null), id);
    }
    let fields_of = |record: &Value| {
        let fields = record["fields"].as_array().into_iter().flatten();
        fields.map(|field| node(&field["type"], &field["field-id"])).collect()
    };
    let is_map = avro_type["type"] == "map" || avro_type["logicalType"] == "map";
    let children = match avro_type["type"].as_str() {
        Some("record") => fields_of(avro_type),
        Some("array") if is_map => fields_of(&avro_type["items"]),
        Some("array") => vec![node(&avro_type["items"], &avro_type["element-id"])],
        Some("map") => vec![
            node(&Value::Null, &avro_type["key-id"]),
            node(&avro_type["values"], &avro_type["value-id"]),
        ],
        _ => Vec::new(),
    };
    Node { id: id.as_i64(), is_map, children }
}
