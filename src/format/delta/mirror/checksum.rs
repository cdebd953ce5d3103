//! Writes the checksum file of a large commit.
//!
//! A commit has its protocol and metadata last. Readers that find them here instead parse its
//! `add`s once and not twice, until a checkpoint comes.

use serde_json::json;

use super::{Own, describe};
use crate::error::Result;
use crate::format::delta::log;
use crate::model::State;
use crate::storage::Storage;

/// A commit of fewer files is read as quickly as this file.
pub const WORTHWHILE: u64 = 1000;

/// `bytes` is the size of all live files.
pub fn write(storage: &Storage, root: &str, state: &State, own: &Own, bytes: u64) -> Result<()> {
    let checksum = json!({
        "tableSizeBytes": bytes,
        "numFiles": state.files,
        "numMetadata": 1,
        "numProtocol": 1,
        "inCommitTimestampOpt": own.timestamp_ms,
        "metadata": describe::metadata(state, own),
        "protocol": own.protocol,
    });
    storage.put(&log::checksum_file(root, own.version), checksum.to_string().into())
}
