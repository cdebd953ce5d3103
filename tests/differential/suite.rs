//! Compares the code that lakemirror writes itself with the reference crates.
//!
//! All but the `text` tests run the lakemirror binary, which is `target/debug/lakemirror` of the
//! repository unless `LAKEMIRROR_BIN` names another. From the repository's root:
//!
//! ```text
//! cargo build
//! cargo test --manifest-path tests/differential/Cargo.toml
//! ```
//!
//! A test whose name begins with `known_difference` asserts a disagreement and gives its reason. It
//! fails when either side changes, and should then be removed.

mod avro_partitions;
mod delta_statistics;
mod iceberg_metadata;
mod log_replay;
mod manifests;
mod support;
mod text;
