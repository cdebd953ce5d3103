//! The version of a Delta source that a mirror is at, as the mirror stores it.

use serde::{Deserialize, Serialize};

use crate::format::delta::actions::Protocol;
use crate::model::Position;

/// A [`Position`] in parsed form.
pub struct DeltaPosition {
    pub table_id: String,
    pub version: u64,
    pub commit: DeltaCursor,
}

/// The content of [`Position::cursor`]. Released mirrors store it, so its keys must never change.
#[derive(Serialize, Deserialize)]
pub struct DeltaCursor {
    /// The fingerprint of the version's commit file, if it had one.
    pub fingerprint: Option<String>,
    /// The protocol at that version, so that the next commit can be read without a replay.
    pub protocol: Protocol,
}

impl DeltaPosition {
    /// `None` if the position is in a source of another format.
    pub fn parse(position: &Position) -> Option<Self> {
        Some(Self {
            table_id: position.table_id.clone(),
            version: position.version.parse().ok()?,
            commit: DeltaCursor::deserialize(&position.cursor).ok()?,
        })
    }
}

impl From<DeltaPosition> for Position {
    fn from(position: DeltaPosition) -> Self {
        Self {
            table_id: position.table_id,
            version: position.version.to_string(),
            cursor: serde_json::to_value(position.commit).unwrap_or_default(),
        }
    }
}
