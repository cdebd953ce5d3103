//! Delta Lake.
//!
//! A version's files are those of the newest checkpoint before it, changed by the commits since.
//! `log` finds those files, `commit` and `checkpoint` decode them, and `snapshot` replays them.

mod actions;
mod arrow_json;
mod checkpoint;
mod commit;
mod deletion_vector;
mod files;
mod json_cursor;
mod log;
mod mirror;
mod partition;
mod protocol;
mod schema;
mod snapshot;
mod source;
mod stats;

pub use log::directory as log_directory;
pub use mirror::DeltaMirror;
pub use source::DeltaSource;

use crate::error::{Error, Result};
use crate::storage::Storage;
use crate::storage::location::Resolver;

/// The property by which XTable marks a table as its mirror.
pub const XTABLE_MARK: &str = "XTABLE_METADATA";

/// The newest `metaData` action of the table at `root`.
pub fn head_metadata(storage: &Storage, root: &str) -> Result<actions::Metadata> {
    let log = log::Listing::read(storage, root, 0)?;
    let head = log.head().ok_or_else(|| Error::Missing(log::commit_file(root, 0)))?;
    Ok(snapshot::Snapshot::load(storage, &Resolver::new(root, &Default::default()), &log, head)?
        .metadata)
}
