//! The Iceberg mirror and source from end to end.

mod costs;
mod mirror;
mod source;
pub mod support;
