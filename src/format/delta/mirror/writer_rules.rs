//! What Delta's protocol demands of a writer, checked on a mirror's newest version.
//!
//! Each problem is the rest of the sentence "LOG FILE ...".

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::table_actions::{
    COLUMN_MAPPING, DELETION_VECTORS, READER_FEATURES, WRITER_FEATURES, reader_features,
};
use crate::format::delta::actions::{Add, Metadata, Protocol};
use crate::format::delta::encoding::DeltaEncoding;
use crate::model::{Field, Schema};

pub struct Table<'a> {
    pub protocol: &'a Protocol,
    pub metadata: &'a Metadata,
    pub schema: &'a Schema,
    /// Whether a live file has a deletion vector.
    pub has_vectors: bool,
}

impl Table<'_> {
    pub fn protocol_problem(&self) -> Option<String> {
        let protocol = self.protocol;
        let declared: Vec<_> =
            protocol.reader_features.iter().flatten().map(String::as_str).collect();
        if let Some(name) = self.needed_features().iter().find(|name| !declared.contains(name)) {
            return Some(format!("lacks the feature {name}"));
        }
        if let Some(name) = declared.iter().find(|name| !READER_FEATURES.contains(name)) {
            return Some(format!("has the feature {name}, which no mirror needs"));
        }
        let is_for_writers =
            |name: &str| protocol.writer_features.iter().flatten().any(|known| known == name);
        let mut for_writers = WRITER_FEATURES.iter().chain(&declared);
        if let Some(name) = for_writers.find(|name| !is_for_writers(name)) {
            return Some(format!("lacks the feature {name}"));
        }
        let has_features = protocol.reader_features.is_some();
        let expected = if has_features { Protocol::FEATURES_READER_VERSION } else { 1 };
        let actual = protocol.min_reader_version;
        (actual != expected).then(|| format!("has the reader version {actual}, not {expected}"))
    }

    fn needed_features(&self) -> BTreeSet<&'static str> {
        let mut needed = reader_features(self.schema, &DeltaEncoding::default());
        if self.has_vectors {
            needed.insert(DELETION_VECTORS);
        }
        if self.has_column_mapping() {
            needed.insert(COLUMN_MAPPING);
        }
        needed
    }

    fn has_column_mapping(&self) -> bool {
        self.metadata.property("delta.columnMapping.mode").is_some_and(|mode| mode != "none")
    }

    pub fn metadata_problems(&self) -> Vec<String> {
        let mut found = Vec::new();
        let mut switches = vec!["delta.enableInCommitTimestamps"];
        if self.has_vectors {
            switches.push("delta.enableDeletionVectors");
        }
        for key in switches.into_iter().filter(|key| self.metadata.property(key) != Some("true")) {
            found.push(format!("does not set {key}. Run lakemirror sync"));
        }
        let max_id = self.metadata.property("delta.columnMapping.maxColumnId");
        let max_id = max_id.and_then(|id| id.parse().ok()).unwrap_or(-1);
        if self.has_column_mapping() && self.schema.has(|field| field.id.0 > max_id) {
            found.push("has a delta.columnMapping.maxColumnId below a column's id".into());
        }
        let mut names = HashSet::new();
        self.schema.walk(|field, path| {
            let parent = Field::parent(path).map(std::ptr::from_ref);
            let is_new = names.insert((parent, "logical", field.name.to_lowercase()))
                && names.insert((parent, "physical", field.physical_name().to_lowercase()));
            if !is_new {
                found.push(format!("has two columns with a name of {}", Field::dotted(path)));
            }
        });
        found
    }
}

/// Readers need a file's row count to apply its deletion vector.
pub fn lacks_row_count(add: &Add<'_>) -> bool {
    let Some(vector) = &add.deletion_vector else { return false };
    let stats: Value =
        serde_json::from_str(add.stats.as_deref().unwrap_or_default()).unwrap_or_default();
    stats["numRecords"].as_u64() < Some(vector.cardinality)
}
