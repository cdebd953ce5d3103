//! The actions that describe a mirror as a whole: its protocol, its metadata and our state.

use crate::format::delta::encoding::{ColumnMappingMode, DeltaEncoding};
use crate::format::stored_state;
use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{DOMAIN, DeltaState};
use crate::format::delta::actions::Protocol;
use crate::format::delta::protocol::GUARD;
use crate::format::delta::schema::{ID, MAPPING_MODE, MAX_COLUMN_ID, PHYSICAL_NAME, SIMPLE_TYPES};
use crate::model::{DataType, Field, Schema, State};

/// All that a mirror may have. DuckDB knows the last only by this name.
pub const READER_FEATURES: [&str; 5] =
    ["columnMapping", "deletionVectors", "timestampNtz", "variantType", "variantShredding-preview"];

/// The lowest protocol that serves, and keeps the reader features of `held`.
///
/// `typeWidening` is never declared: every reader widens without it, and delta-rs rejects it.
pub fn protocol(
    schema: &Schema,
    encoding: &DeltaEncoding,
    has_vectors: bool,
    held: Option<&Protocol>,
) -> Protocol {
    let is_needed = |feature: &&str| match *feature {
        "columnMapping" => encoding.column_mapping.is_some(),
        "deletionVectors" => has_vectors,
        "timestampNtz" => schema.has(|field| field.data_type == DataType::TimestampNtz),
        "variantType" => {
            encoding.has_shredded_variants
                || schema.has(|field| field.data_type == DataType::Variant)
        }
        _ => encoding.has_shredded_variants,
    };
    let needed = READER_FEATURES.into_iter().filter(is_needed).map(str::to_owned);
    let held = held.into_iter().flat_map(|held| held.reader_features.iter().flatten().cloned());
    let reader: Vec<_> = BTreeSet::from_iter(needed.chain(held)).into_iter().collect();
    // Spark wants `invariants` wherever a column is not nullable.
    let writer = [GUARD, "domainMetadata", "inCommitTimestamp", "invariants"].map(str::to_owned);
    Protocol {
        min_reader_version: if reader.is_empty() { 1 } else { 3 },
        min_writer_version: 7,
        writer_features: Some([&reader[..], &writer].concat()),
        reader_features: Some(reader).filter(|features| !features.is_empty()),
    }
}

pub fn metadata(state: &State, delta_state: &DeltaState) -> Value {
    let schema = &state.schema;
    let encoding = &DeltaEncoding::of(&state.encoding);
    let mut configuration = json!({"delta.enableInCommitTimestamps": "true"});
    if let Some((version, timestamp_ms)) = delta_state.taken_over {
        configuration["delta.inCommitTimestampEnablementVersion"] = version.to_string().into();
        configuration["delta.inCommitTimestampEnablementTimestamp"] =
            timestamp_ms.to_string().into();
    }
    if let Some(resolution) = encoding.column_mapping {
        configuration[MAPPING_MODE] =
            if resolution == ColumnMappingMode::Id { "id" } else { "name" }.into();
        let mut highest = schema.last_id;
        schema.walk(|field, _| highest = highest.max(field.id));
        configuration[MAX_COLUMN_ID] = highest.to_string().into();
    }
    let partition_columns = encoding.partition_columns(schema).map(|column| &column.name);
    let is_partition = |column: &Field| encoding.partition_by.contains(&column.id);
    let fields: Value =
        schema.columns().map(|column| field(column, is_partition(column), encoding)).collect();
    json!({
        "id": delta_state.id,
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json!({"type": "struct", "fields": fields}).to_string(),
        "partitionColumns": Vec::from_iter(partition_columns),
        "configuration": configuration,
        "createdTime": delta_state.created_ms,
    })
}

pub fn domain(state: &State) -> Value {
    json!({"domain": DOMAIN, "configuration": stored_state::encode(state), "removed": false})
}

/// A field under a struct that `may_be_null` is nullable, or readers would fold `IS NULL` on it.
fn field(field: &Field, may_be_null: bool, encoding: &DeltaEncoding) -> Value {
    let nullable = may_be_null || !field.is_required();
    let mut metadata = json!({});
    if encoding.column_mapping.is_some() {
        metadata[ID] = field.id.0.into();
        metadata[PHYSICAL_NAME] = encoding.physical_name(field).into();
    }
    if let Some(doc) = &field.doc {
        metadata["comment"] = doc.as_str().into();
    }
    json!({"name": field.name, "type": data_type(field, nullable, encoding), "nullable": nullable, "metadata": metadata})
}

fn data_type(of: &Field, may_be_null: bool, encoding: &DeltaEncoding) -> Value {
    let inner = |child| data_type(child, true, encoding);
    match (&of.data_type, &of.children[..]) {
        (DataType::Struct, _) => {
            let fields: Value =
                of.visible_children().map(|child| field(child, may_be_null, encoding)).collect();
            json!({"type": "struct", "fields": fields})
        }
        (DataType::List, [element]) => {
            json!({"type": "array", "elementType": inner(element), "containsNull": !element.required})
        }
        (DataType::Map, [key, value]) => json!({
            "type": "map",
            "keyType": inner(key),
            "valueType": inner(value),
            "valueContainsNull": !value.required,
        }),
        (DataType::Fixed(_) | DataType::Uuid, _) => "binary".into(),
        (data_type, _) => match SIMPLE_TYPES.iter().find(|(_, simple)| simple == data_type) {
            Some((name, _)) => (*name).into(),
            None => data_type.to_string().into(),
        },
    }
}
