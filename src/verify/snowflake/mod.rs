//! Has Snowflake read the attached table, and compares its columns and aggregates with the
//! source's.
//!
//! Snowflake cannot read the source, so lakemirror computes the source's aggregates itself.

mod aggregates;
mod api;
mod columns;
mod compare;
mod login;
mod settings;
mod source;
mod totals;

pub use compare::{check_settings, read};
