//! Generates tables, runs lakemirror, and reads tables with the reference crates.

pub mod data_file;
pub mod delta;
pub mod iceberg;
pub mod lakemirror;
pub mod live_files;
pub mod random;
pub mod schemas;
pub mod values;
