//! The choices that a Delta mirror makes about how to describe the data files.

use std::collections::BTreeMap;
use std::ops::Not;

use serde::{Deserialize, Serialize};

use crate::model::{Encoding, Field, FieldId, Schema};

/// The values of `delta.columnMapping.mode` other than `none`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ColumnMappingMode {
    Name,
    Id,
}

/// Mirrors store this in their state, so its keys must never change.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeltaEncoding {
    #[serde(skip)]
    pub partition_by: Vec<FieldId>,
    #[serde(rename = "mapping", skip_serializing_if = "Option::is_none")]
    pub column_mapping: Option<ColumnMappingMode>,
    /// The physical names that differ from their fields' names.
    #[serde(rename = "physical-names", skip_serializing_if = "BTreeMap::is_empty")]
    pub physical_names: BTreeMap<FieldId, String>,
    /// The source's partition columns that are ordinary columns in the mirror.
    #[serde(rename = "unpartitioned", skip_serializing_if = "Vec::is_empty")]
    pub unpartitioned: Vec<FieldId>,
    /// Whether any file has ever held a shredded variant.
    #[serde(rename = "shredded", skip_serializing_if = "Not::not")]
    pub has_shredded_variants: bool,
    /// Whether deletion vectors are in a directory whose name has only letters, as Trino needs.
    #[serde(rename = "alphanumeric-vectors", skip_serializing_if = "Not::not")]
    pub has_alphanumeric_vectors: bool,
}

impl DeltaEncoding {
    /// A stored encoding is checked when its mirror is opened, so it always parses here.
    pub fn of(encoding: &Encoding) -> Self {
        let choices = encoding.parse_choices().unwrap_or_default();
        Self { partition_by: encoding.partition_by.clone(), ..choices }
    }

    pub fn to_encoding(&self) -> Encoding {
        Encoding::new(self.partition_by.clone(), self)
    }

    pub fn partition_columns<'a>(&self, schema: &'a Schema) -> impl Iterator<Item = &'a Field> {
        self.partition_by.iter().filter_map(|id| schema.columns().find(|column| column.id == *id))
    }

    pub fn physical_name<'a>(&'a self, field: &'a Field) -> &'a str {
        self.physical_names.get(&field.id).unwrap_or(&field.name)
    }
}
