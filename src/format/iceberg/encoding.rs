//! The choices that an Iceberg mirror makes about how to describe the data files.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::{Encoding, FieldId};

/// Mirrors store this in their state, so its keys must never change.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct IcebergEncoding {
    /// The maps that have an extra level in the name mapping, with that level's name. DuckDB needs
    /// it where a file gives a map's repeated group an unusual name.
    #[serde(rename = "map-groups", skip_serializing_if = "BTreeMap::is_empty")]
    pub map_groups: BTreeMap<FieldId, String>,
    /// The source's partition columns that are ordinary columns in the mirror.
    #[serde(rename = "unpartitioned", skip_serializing_if = "Vec::is_empty")]
    pub unpartitioned: Vec<FieldId>,
}

impl IcebergEncoding {
    /// A stored encoding is checked when its mirror is opened, so it always parses here.
    pub fn of(encoding: &Encoding) -> Self {
        encoding.parse_choices().unwrap_or_default()
    }
}
