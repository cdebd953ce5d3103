//! Checks a mirror against its source.
//!
//! Both sides are read afresh, the mirror as if it were a source. Of the stored state, only the
//! position and the user's options are trusted, so that a fault in the rest cannot hide itself.

mod column;
mod damaged_mirror;
mod data_file;
mod display;
mod duckdb;
mod engine;
mod files;
mod mapping;
mod misreads;
mod pipe;
mod python;
mod schema;
mod snowflake;
mod table;
#[cfg(test)]
mod tests;
mod trial;

pub use engine::check_options;
pub use table::verify;
