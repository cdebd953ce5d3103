//! Hands over to the engine that `--reader` names.

use super::trial::{Trial, Verdict};
use super::{duckdb, python, snowflake};
use crate::error::Result;
use crate::model::Format;
use crate::options::{Verifier, VerifyOptions};

/// Finds a mistake in the options before any table is read.
pub fn check_options(options: &VerifyOptions) -> Result<()> {
    match options.reader {
        Some(Verifier::Duckdb) => duckdb::check_settings(&options.reader_option),
        Some(Verifier::Snowflake) => snowflake::check_settings(&options.reader_option),
        Some(Verifier::Pyiceberg) => {
            python::check_settings(Format::Iceberg, &options.reader_option)
        }
        Some(Verifier::DeltaRs) => python::check_settings(Format::Delta, &options.reader_option),
        None => Ok(()),
    }
}

pub fn read_with_engine(options: &VerifyOptions, trial: &Trial<'_>) -> Result<Verdict> {
    match options.reader {
        Some(Verifier::Duckdb) => duckdb::read(trial),
        Some(Verifier::Snowflake) => snowflake::read(trial),
        Some(Verifier::Pyiceberg) => python::read(Format::Iceberg, trial),
        Some(Verifier::DeltaRs) => python::read(Format::Delta, trial),
        None => Ok(Verdict::default()),
    }
}
