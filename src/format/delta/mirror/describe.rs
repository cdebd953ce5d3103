//! The actions that describe a mirror as a whole: its protocol, its metadata and our state.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{DOMAIN, Own};
use crate::format::delta::actions::Protocol;
use crate::format::delta::protocol::GUARD;
use crate::format::delta::schema::{ID, MAPPING_MODE, MAX_COLUMN_ID, PHYSICAL_NAME, SIMPLE_TYPES};
use crate::model::{Binding, Encoding, Field, Kind, State, Table};

/// All that a mirror may have. DuckDB knows the last only by this name.
pub const READER_FEATURES: [&str; 5] =
    ["columnMapping", "deletionVectors", "timestampNtz", "variantType", "variantShredding-preview"];

/// The lowest protocol that serves, and keeps the reader features of `held`.
///
/// `typeWidening` is never declared: every reader widens without it, and delta-rs rejects it.
pub fn protocol(
    table: &Table,
    encoding: &Encoding,
    has_vectors: bool,
    held: Option<&Protocol>,
) -> Protocol {
    let is_needed = |feature: &&str| match *feature {
        "columnMapping" => encoding.mapping.is_some(),
        "deletionVectors" => has_vectors,
        "timestampNtz" => table.has(|field| field.kind == Kind::LocalTimestamp),
        "variantType" => encoding.shredded || table.has(|field| field.kind == Kind::Variant),
        _ => encoding.shredded,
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

pub fn metadata(state: &State, own: &Own) -> Value {
    let State { table, encoding, .. } = state;
    let mut configuration = json!({"delta.enableInCommitTimestamps": "true"});
    if let Some((version, timestamp_ms)) = own.taken_over {
        configuration["delta.inCommitTimestampEnablementVersion"] = version.to_string().into();
        configuration["delta.inCommitTimestampEnablementTimestamp"] =
            timestamp_ms.to_string().into();
    }
    if let Some(binding) = encoding.mapping {
        configuration[MAPPING_MODE] = if binding == Binding::Id { "id" } else { "name" }.into();
        let mut highest = table.last_id;
        table.walk(|field, _| highest = highest.max(field.id));
        configuration[MAX_COLUMN_ID] = highest.to_string().into();
    }
    let partition_columns = encoding.partition_columns(table).map(|column| &column.name);
    let is_partition = |column: &Field| encoding.partition_by.contains(&column.id);
    let fields: Value =
        table.columns().map(|column| field(column, is_partition(column), encoding)).collect();
    json!({
        "id": own.id,
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json!({"type": "struct", "fields": fields}).to_string(),
        "partitionColumns": Vec::from_iter(partition_columns),
        "configuration": configuration,
        "createdTime": own.created_ms,
    })
}

pub fn domain(state: &State) -> Value {
    json!({"domain": DOMAIN, "configuration": json!(state).to_string(), "removed": false})
}

/// A field under a struct that `may_be_null` is nullable, or readers would fold `IS NULL` on it.
fn field(field: &Field, may_be_null: bool, encoding: &Encoding) -> Value {
    let nullable = may_be_null || !field.is_required();
    let mut metadata = json!({});
    if encoding.mapping.is_some() {
        metadata[ID] = field.id.into();
        metadata[PHYSICAL_NAME] = encoding.physical_name(field).into();
    }
    if let Some(doc) = &field.doc {
        metadata["comment"] = doc.as_str().into();
    }
    json!({"name": field.name, "type": kind(field, nullable, encoding), "nullable": nullable, "metadata": metadata})
}

fn kind(of: &Field, may_be_null: bool, encoding: &Encoding) -> Value {
    let inner = |child| kind(child, true, encoding);
    match (&of.kind, &of.children[..]) {
        (Kind::Struct, _) => {
            let fields: Value =
                of.shown_children().map(|child| field(child, may_be_null, encoding)).collect();
            json!({"type": "struct", "fields": fields})
        }
        (Kind::List, [element]) => {
            json!({"type": "array", "elementType": inner(element), "containsNull": !element.required})
        }
        (Kind::Map, [key, value]) => json!({
            "type": "map",
            "keyType": inner(key),
            "valueType": inner(value),
            "valueContainsNull": !value.required,
        }),
        (Kind::Fixed(_) | Kind::Uuid, _) => "binary".into(),
        (kind, _) => match SIMPLE_TYPES.iter().find(|(_, simple)| simple == kind) {
            Some((name, _)) => (*name).into(),
            None => kind.to_string().into(),
        },
    }
}
