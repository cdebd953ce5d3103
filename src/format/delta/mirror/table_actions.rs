//! The actions that describe a mirror as a whole: its protocol, its metadata and our state.

use std::collections::{BTreeMap, BTreeSet};

use serde::ser::Error as _;
use serde::{Serialize, Serializer};

use super::schema::StructType;
use super::state::{DOMAIN, VersionState};
use crate::format::delta::actions::Protocol;
use crate::format::delta::encoding::{ColumnMappingMode, DeltaEncoding};
use crate::format::delta::protocol::READ_ONLY_FEATURE;
use crate::format::stored_state;
use crate::model::{DataType, Schema, State};

pub const COLUMN_MAPPING: &str = "columnMapping";
pub const DELETION_VECTORS: &str = "deletionVectors";
const TIMESTAMP_NTZ: &str = "timestampNtz";
pub const VARIANT_TYPE: &str = "variantType";
/// DuckDB knows this feature only by its preview name.
const VARIANT_SHREDDING: &str = "variantShredding-preview";

/// Every reader feature that a mirror may have. `typeWidening` is not among them: every reader
/// widens types without it, and delta-rs rejects it.
pub const READER_FEATURES: [&str; 5] =
    [COLUMN_MAPPING, DELETION_VECTORS, TIMESTAMP_NTZ, VARIANT_TYPE, VARIANT_SHREDDING];

/// Spark wants `invariants` wherever a column is not nullable.
pub const WRITER_FEATURES: [&str; 4] =
    [READ_ONLY_FEATURE, "domainMetadata", "inCommitTimestamp", "invariants"];

/// One line of a commit, or one row of a checkpoint.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub enum TableAction<'a> {
    Protocol(&'a Protocol),
    MetaData(&'a MirrorMetadata),
    DomainMetadata(DomainMetadata),
}

/// The reader features that a schema and its encoding need.
pub fn reader_features(schema: &Schema, encoding: &DeltaEncoding) -> BTreeSet<&'static str> {
    let mut features = BTreeSet::new();
    if encoding.column_mapping.is_some() {
        features.insert(COLUMN_MAPPING);
    }
    if schema.has(|field| field.data_type == DataType::TimestampNtz) {
        features.insert(TIMESTAMP_NTZ);
    }
    if schema.has(|field| field.data_type == DataType::Variant) {
        features.insert(VARIANT_TYPE);
    }
    if encoding.has_shredded_variants {
        features.extend([VARIANT_TYPE, VARIANT_SHREDDING]);
    }
    features
}

/// The lowest protocol that has the `needed` reader features, and keeps those of `base`.
pub fn protocol<'a>(mut needed: BTreeSet<&'a str>, base: Option<&'a Protocol>) -> Protocol {
    if let Some(base) = base {
        needed.extend(base.reader_features.iter().flatten().map(String::as_str));
    }
    let reader: Vec<_> = needed.into_iter().map(str::to_owned).collect();
    Protocol {
        min_reader_version: if reader.is_empty() { 1 } else { Protocol::FEATURES_READER_VERSION },
        min_writer_version: Protocol::FEATURES_WRITER_VERSION,
        writer_features: Some([&reader[..], &WRITER_FEATURES.map(str::to_owned)].concat()),
        reader_features: Some(reader).filter(|features| !features.is_empty()),
    }
}

/// The `metaData` action that a mirror writes.
#[derive(PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MirrorMetadata {
    pub id: String,
    format: FileFormat,
    #[serde(rename = "schemaString", serialize_with = "as_json_string")]
    pub schema: StructType,
    pub partition_columns: Vec<String>,
    configuration: Configuration,
    created_time: i64,
}

#[derive(PartialEq, Serialize)]
struct FileFormat {
    provider: &'static str,
    options: BTreeMap<String, String>,
}

/// The table properties. Delta stores every value as a string.
#[derive(PartialEq, Serialize)]
struct Configuration {
    #[serde(rename = "delta.enableInCommitTimestamps")]
    in_commit_timestamps: &'static str,
    #[serde(rename = "delta.inCommitTimestampEnablementVersion")]
    #[serde(skip_serializing_if = "Option::is_none")]
    enablement_version: Option<String>,
    #[serde(rename = "delta.inCommitTimestampEnablementTimestamp")]
    #[serde(skip_serializing_if = "Option::is_none")]
    enablement_timestamp: Option<String>,
    #[serde(rename = "delta.columnMapping.mode", skip_serializing_if = "Option::is_none")]
    column_mapping: Option<ColumnMappingMode>,
    #[serde(rename = "delta.columnMapping.maxColumnId", skip_serializing_if = "Option::is_none")]
    max_column_id: Option<String>,
    #[serde(rename = "delta.enableDeletionVectors", skip_serializing_if = "Option::is_none")]
    deletion_vectors: Option<&'static str>,
}

impl MirrorMetadata {
    pub fn of(state: &VersionState) -> Self {
        let schema = &state.common.schema;
        let encoding = DeltaEncoding::of(&state.common.encoding);
        let mut max_column_id = schema.last_id;
        schema.walk(|field, _| max_column_id = max_column_id.max(field.id));
        let first = state.delta.redated.or(state.delta.taken_over);
        Self {
            id: state.delta.table_id.clone(),
            format: FileFormat { provider: "parquet", options: BTreeMap::new() },
            schema: StructType::of(schema, &encoding),
            partition_columns: encoding
                .partition_columns(schema)
                .map(|column| column.name.clone())
                .collect(),
            configuration: Configuration {
                in_commit_timestamps: "true",
                deletion_vectors: state.delta.enables_vectors.then_some("true"),
                enablement_version: first.map(|first| first.version.to_string()),
                enablement_timestamp: first.map(|first| first.timestamp_ms.to_string()),
                column_mapping: encoding.column_mapping,
                max_column_id: encoding.column_mapping.map(|_| max_column_id.to_string()),
            },
            created_time: state.delta.created_ms,
        }
    }
}

fn as_json_string<S: Serializer>(schema: &StructType, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&serde_json::to_string(schema).map_err(S::Error::custom)?)
}

#[derive(Serialize)]
pub struct DomainMetadata {
    domain: &'static str,
    configuration: String,
    removed: bool,
}

impl DomainMetadata {
    pub fn of(state: &State) -> Self {
        Self { domain: DOMAIN, configuration: stored_state::encode(state), removed: false }
    }
}
