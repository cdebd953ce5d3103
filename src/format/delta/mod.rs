//! Delta Lake.
//!
//! A version's files are those of the newest checkpoint before it, changed by the commits since.
//! `log` finds those files, `commit` and `checkpoint` decode them, and `snapshot` replays them.

mod actions;
mod arrow_json;
mod checkpoint;
mod commit;
mod deletion_vector;
mod encoding;
mod files;
mod json_cursor;
mod log;
mod mirror;
mod partition;
mod protocol;
mod rules;
mod schema;
mod snapshot;
mod source;
mod stats;
mod table_format;

pub use mirror::DeltaMirror;
pub use table_format::Delta;
