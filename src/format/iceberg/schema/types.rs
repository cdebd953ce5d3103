//! Fields and types as a metadata file has them.
//!
//! Any JSON deserializes as [`Fields`]. A malformed part is kept as it is, and is reported only if
//! its schema is translated.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::primitive;
use crate::format::iceberg::lenient::{Lenient, or_default};
use crate::model::FieldId;

/// The fields of a schema or of a struct. A table's schemas share those that they have in common.
pub type Fields = Lenient<Vec<Arc<NestedField>>>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct NestedField {
    pub id: FieldId,
    pub name: String,
    #[serde(default, deserialize_with = "or_default")]
    pub required: bool,
    #[serde(default, rename = "type")]
    pub field_type: Type,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Option::is_none")]
    pub doc: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub initial_default: Option<Value>,
    /// The members that a mirror never sets, such as `write-default`. A takeover keeps them.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Type {
    /// Its name as it was written, whether or not we know the type.
    Primitive(String),
    Nested(Box<NestedType>),
    Malformed(Value),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "kebab-case")]
pub enum NestedType {
    Struct {
        fields: Fields,
    },
    List {
        element_id: FieldId,
        element: Type,
        #[serde(default, deserialize_with = "or_default")]
        element_required: bool,
    },
    Map {
        key_id: FieldId,
        key: Type,
        value_id: FieldId,
        value: Type,
        #[serde(default, deserialize_with = "or_default")]
        value_required: bool,
    },
}

impl Default for Type {
    fn default() -> Self {
        Self::Malformed(Value::Null)
    }
}

impl Type {
    pub fn is_primitive(&self) -> bool {
        matches!(self, Self::Primitive(_))
    }

    fn needs_v3(&self) -> bool {
        match self {
            Self::Primitive(name) => primitive::needs_v3(name),
            Self::Nested(nested) => match &**nested {
                NestedType::Struct { fields } => needs_v3(fields),
                NestedType::List { element, .. } => element.needs_v3(),
                NestedType::Map { key, value, .. } => key.needs_v3() || value.needs_v3(),
            },
            Self::Malformed(_) => false,
        }
    }
}

/// Whether any of these fields, or anything inside one, needs format version 3.
pub fn needs_v3(fields: &Fields) -> bool {
    let Some(fields) = fields.valid() else { return false };
    fields.iter().any(|field| field.initial_default.is_some() || field.field_type.needs_v3())
}
