//! The Iceberg mirror and source from end to end.

mod mirror;
mod source;
pub mod support;
