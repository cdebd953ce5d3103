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
mod schema;
mod snowflake;
mod table;
#[cfg(test)]
mod tests;
mod trial;

use crate::setting::Setting;
pub use engine::check_options;
pub use table::verify;

/// How to verify mirrors. Start from [`VerifyOptions::default`], which needs no engine.
#[derive(Debug, Clone, Default, clap::Args)]
#[non_exhaustive]
pub struct VerifyOptions {
    /// Also have this engine read the mirror's rows
    #[arg(long, value_name = "ENGINE")]
    pub reader: Option<Verifier>,

    /// A setting for --reader, such as program=PATH for DuckDB or account=NAME for Snowflake. Repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = Setting::parser())]
    pub reader_option: Vec<Setting>,
}

/// An engine that a verification can read a mirror with.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Verifier {
    /// The `duckdb` program
    Duckdb,
    /// Snowflake, in which the mirror is attached, through its SQL API
    Snowflake,
}
