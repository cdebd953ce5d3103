//! Table metadata as a [`Schema`].

use std::collections::HashMap;

use crate::format::iceberg::metadata::{PartitionSpec, TableMetadata};
use crate::format::iceberg::{name_mapping, schema};
use crate::model::{ColumnResolution, DataType, Field, FieldId, Schema};

/// A short text that changes whenever [`fields`] would.
pub fn shape(metadata: &TableMetadata, schema_id: i32) -> String {
    let mapping = metadata.properties.get(name_mapping::PROPERTY).map_or("", String::as_str);
    format!("{schema_id}-{:x}", twox_hash::XxHash3_64::oneshot(mapping.as_bytes()))
}

/// The schema that a [`shape`] is of.
pub fn schema_id(shape: &str) -> Option<i32> {
    shape.rsplit_once('-')?.0.parse().ok()
}

pub fn mapping(metadata: &TableMetadata) -> Result<Option<Vec<name_mapping::Mapped>>, String> {
    let json = metadata.properties.get(name_mapping::PROPERTY);
    json.map(|json| serde_json::from_str(json))
        .transpose()
        .map_err(|e| format!("its name mapping: {e}"))
}

/// The columns of one schema, and nothing else about the table.
pub fn fields(metadata: &TableMetadata, schema_id: i32) -> Result<Schema, String> {
    let iceberg_schema = metadata.schema(schema_id).ok_or("a schema is missing")?;
    let mut schema =
        Schema::new(schema::parse(&iceberg_schema.fields, 1)?, ColumnResolution::IdThenPosition);
    if let Some(id) = schema.repeated_id() {
        return Err(format!("two columns have the id {id}"));
    }
    if let Some(mapping) = mapping(metadata)? {
        name_mapping::apply(&mapping, &mut schema.fields);
        schema.resolution = ColumnResolution::IdThenName;
    }
    Ok(schema)
}

/// `live_specs` are those of the manifests that hold data files.
pub fn schema<'a>(
    metadata: &'a TableMetadata,
    schema_id: i32,
    mut live_specs: Vec<&'a PartitionSpec>,
) -> Result<Schema, String> {
    let mut schema = fields(metadata, schema_id)?;
    if live_specs.is_empty() {
        live_specs.extend(metadata.spec(metadata.default_spec_id));
    }
    live_specs.sort_by_key(|spec| spec.spec_id);
    live_specs.dedup_by_key(|spec| spec.spec_id);
    let mut partition_by = Vec::new();
    for id in live_specs.first().into_iter().flat_map(|spec| spec.identity_columns()) {
        let is_in_all =
            live_specs.iter().all(|spec| spec.identity_columns().any(|other| other == id));
        let column = schema.columns().find(|column| column.id == id && is_in_all);
        partition_by
            .extend(column.map(|c| c.name.clone()).filter(|name| !partition_by.contains(name)));
    }
    let mut fields = live_specs.iter().flat_map(|spec| &spec.fields);
    if fields.any(|field| !["identity", "void"].contains(&field.transform.as_str())) {
        schema.omitted.push("partition transforms".into());
    }
    if metadata.default_sort_order_id != 0 {
        schema.omitted.push("sort order".into());
    }
    schema.partition_by = partition_by;
    let retention = metadata.properties.get("history.expire.max-snapshot-age-ms");
    schema.retention_ms = retention.and_then(|ms| ms.parse().ok()).filter(|ms| *ms >= 0);
    schema.last_id = FieldId(metadata.last_column_id);
    schema.files_may_differ = schema.resolution == ColumnResolution::IdThenName
        || schema.has(is_doubtful)
        || has_evolved(metadata);
    Ok(schema)
}

/// Whether files differ in how they hold a field: a default stands in for it in some, a variant is
/// shredded in some, and a name that Avro would reject is escaped by some writers.
fn is_doubtful(field: &Field) -> bool {
    let is_plain = field.name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !field.name.starts_with(|c: char| c.is_ascii_digit());
    field.default.is_some() || field.data_type == DataType::Variant || !is_plain
}

/// Whether any column was ever renamed, promoted or given the name of an earlier one, or any
/// struct has gained or lost a field.
fn has_evolved(metadata: &TableMetadata) -> bool {
    let mut by_id: HashMap<FieldId, (String, DataType, usize)> = HashMap::new();
    let mut by_name: HashMap<String, FieldId> = HashMap::new();
    metadata.schemas.len() > 1
        && metadata.schemas.iter().any(|old| {
            let Ok(fields) = schema::parse(&old.fields, 1) else { return true };
            let mut differs = false;
            Schema::new(fields, ColumnResolution::Id).walk(|field, path| {
                let now = (Field::dotted(path), field.data_type.clone(), field.children.len());
                differs |= *by_name.entry(now.0.to_lowercase()).or_insert(field.id) != field.id;
                differs |= *by_id.entry(field.id).or_insert_with(|| now.clone()) != now;
            });
            differs
        })
}
