//! The stored form of a mirror's schema.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{convert, is_default};
use crate::model::{ColumnResolution, DataType, Field, FieldId, Quirk, Role, Schema};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct StoredSchema {
    fields: Vec<StoredField>,
    #[serde(with = "StoredResolution")]
    binding: ColumnResolution,
    #[serde(default, skip_serializing_if = "is_default")]
    partition_by: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    doubtful: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    omitted: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    retention_ms: Option<i64>,
    last_id: FieldId,
}

impl From<Schema> for StoredSchema {
    fn from(schema: Schema) -> Self {
        Self {
            fields: convert(schema.fields),
            binding: schema.resolution,
            partition_by: schema.partition_by,
            doubtful: schema.files_may_differ,
            omitted: schema.omitted,
            retention_ms: schema.retention_ms,
            last_id: schema.last_id,
        }
    }
}

impl From<StoredSchema> for Schema {
    fn from(stored: StoredSchema) -> Self {
        Self {
            fields: convert(stored.fields),
            resolution: stored.binding,
            partition_by: stored.partition_by,
            files_may_differ: stored.doubtful,
            omitted: stored.omitted,
            retention_ms: stored.retention_ms,
            last_id: stored.last_id,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredField {
    id: FieldId,
    name: String,
    #[serde(with = "StoredType")]
    kind: DataType,
    #[serde(default, rename = "cast-from", skip_serializing_if = "Option::is_none")]
    cast_from: Option<StoredCast>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    children: Vec<StoredField>,
    #[serde(default, skip_serializing_if = "is_default")]
    required: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    stored: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    spellings: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default", with = "StoredRole")]
    role: Role,
    #[serde(default, skip_serializing_if = "is_default")]
    doc: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    default: Option<Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    quirks: Vec<StoredQuirk>,
}

impl From<Field> for StoredField {
    fn from(field: Field) -> Self {
        Self {
            id: field.id,
            name: field.name,
            kind: field.data_type,
            cast_from: field.cast_from.map(StoredCast),
            children: convert(field.children),
            required: field.required,
            stored: field.physical_names,
            spellings: field.aliases,
            role: field.role,
            doc: field.doc,
            default: field.default,
            quirks: field.quirks.into_iter().map(StoredQuirk).collect(),
        }
    }
}

impl From<StoredField> for Field {
    fn from(stored: StoredField) -> Self {
        Self {
            id: stored.id,
            name: stored.name,
            data_type: stored.kind,
            cast_from: stored.cast_from.map(|cast| cast.0),
            children: convert(stored.children),
            required: stored.required,
            physical_names: stored.stored,
            aliases: stored.spellings,
            role: stored.role,
            doc: stored.doc,
            default: stored.default,
            quirks: stored.quirks.into_iter().map(|quirk| quirk.0).collect(),
        }
    }
}

// Each of the following stops compiling when a variant of the model's enum is renamed. Give the
// renamed variant a `rename` attribute here, with the tag that it had.

#[derive(Serialize, Deserialize)]
#[serde(remote = "DataType", rename_all = "kebab-case")]
enum StoredType {
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Date,
    Time,
    #[serde(rename = "local-timestamp")]
    TimestampNtz,
    Timestamp,
    #[serde(rename = "local-timestamp-nanos")]
    TimestampNtzNanos,
    TimestampNanos,
    String,
    Binary,
    Fixed(u32),
    Uuid,
    Variant,
    Void,
    Geometry(String),
    Geography(String),
    Other(String),
    Struct,
    List,
    Map,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ColumnResolution", rename_all = "kebab-case")]
enum StoredResolution {
    Name,
    Id,
    IdThenName,
    IdThenPosition,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Role", rename_all = "kebab-case")]
enum StoredRole {
    #[serde(rename = "column")]
    Visible,
    Excluded,
    Dropped,
    #[serde(rename = "spare")]
    Unmapped,
}

#[derive(Serialize, Deserialize)]
struct StoredCast(#[serde(with = "StoredType")] DataType);

#[derive(Serialize, Deserialize)]
struct StoredQuirk(#[serde(with = "QuirkTag")] Quirk);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Quirk", rename_all = "kebab-case")]
enum QuirkTag {
    Padded,
    SparkDefault,
    #[serde(rename = "seen-absent")]
    AbsentFromFile,
}
