//! What a mirror stores about the Iceberg snapshot that it is at.

use serde::{Deserialize, Serialize};

use crate::format::iceberg::metadata::Snapshot;
use crate::model::Position;

/// Stands for the snapshot id of a table that has no snapshot.
pub const NO_SNAPSHOT: i64 = -1;

/// A [`Position`] in an Iceberg table.
pub struct SnapshotPosition {
    pub snapshot_id: i64,
    pub cursor: IcebergCursor,
}

/// The content of [`Position::cursor`]. Mirrors store it, so its keys must never change.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct IcebergCursor {
    /// Identifies the schema and the name mapping that the snapshot was read under.
    #[serde(rename = "shape")]
    pub schema_fingerprint: String,
    #[serde(rename = "sequence")]
    pub sequence_number: i64,
    pub timestamp_ms: i64,
    /// Lets a later snapshot be compared with this one, even after it has left the metadata file.
    pub manifest_list: String,
}

impl SnapshotPosition {
    pub fn new(snapshot: Option<&Snapshot>, schema_fingerprint: String) -> Self {
        let cursor = IcebergCursor {
            schema_fingerprint,
            sequence_number: snapshot.map_or(0, |snapshot| snapshot.sequence_number),
            timestamp_ms: snapshot.map_or(0, |snapshot| snapshot.timestamp_ms),
            manifest_list: snapshot.map_or("", |snapshot| &snapshot.manifest_list).to_owned(),
        };
        Self { snapshot_id: snapshot.map_or(NO_SNAPSHOT, |snapshot| snapshot.snapshot_id), cursor }
    }

    /// `None` if the position is not one of an Iceberg table.
    pub fn decode(position: &Position) -> Option<Self> {
        Some(Self {
            snapshot_id: position.version.parse().ok()?,
            cursor: IcebergCursor::deserialize(&position.cursor).ok()?,
        })
    }

    pub fn encode(&self, table_uuid: &str) -> Position {
        Position {
            table_id: table_uuid.to_owned(),
            version: self.snapshot_id.to_string(),
            cursor: serde_json::json!(self.cursor),
        }
    }

    /// Format version 1 has no sequence numbers, so there the timestamps decide.
    pub fn is_older_than(&self, snapshot: &Snapshot) -> bool {
        (self.cursor.sequence_number, self.cursor.timestamp_ms)
            < (snapshot.sequence_number, snapshot.timestamp_ms)
    }
}
