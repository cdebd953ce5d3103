//! Writes a mirror's checkpoints, so that readers replay only a short log.
//!
//! They hold no `remove`s. Only VACUUM needs those, and it cannot run on a read-only table.

mod adds;
mod from_log;
mod output;
mod row_hashes;
mod schema;
mod writer;

pub use row_hashes::RowHashes;
pub use writer::CheckpointWriter;

use super::state::VersionState;

/// A commit that adds fewer files than this is read about as quickly as a checkpoint.
pub const LARGE_COMMIT_FILES: u64 = 1000;

/// The limits on the number of commits between two checkpoints.
const MIN_INTERVAL: u64 = 10;
const MAX_INTERVAL: u64 = 100;
/// A checkpoint's cost grows with the table, so the interval grows by one for this many files.
const FILES_PER_INTERVAL_STEP: u64 = 1000;

#[derive(Clone, Copy)]
pub enum Urgency {
    Normal,
    /// More commits are about to follow, and nothing is replaying the log.
    Low,
}

/// Whether the version with this state needs a checkpoint. `previous` is the version of the last.
pub fn is_due(previous: Option<u64>, state: &VersionState, urgency: Urgency) -> bool {
    let files = state.common.files;
    let interval = match urgency {
        Urgency::Normal => (files / FILES_PER_INTERVAL_STEP).clamp(MIN_INTERVAL, MAX_INTERVAL),
        Urgency::Low => MAX_INTERVAL,
    };
    let follows_large_commit =
        previous < Some(state.delta.last_full_commit) && files >= LARGE_COMMIT_FILES;
    follows_large_commit || state.delta.version.saturating_sub(previous.unwrap_or(0)) >= interval
}
