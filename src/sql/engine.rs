//! Finds a table's mirror, and has one engine's statements written for it.

use super::attachment::Attachment;
use super::{duckdb, snowflake, spark};
use crate::check::remedies;
use crate::discover::{Route, Table};
use crate::error::{Error, Result};
use crate::model::{Finding, Reader};

/// An engine that [`Lake::sql`](crate::Lake::sql) writes statements for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Engine {
    /// Snowflake
    Snowflake,
    /// DuckDB
    Duckdb,
    /// Spark, and Databricks
    #[value(alias = "databricks")]
    Spark,
}

/// No query is printed that a finding says would fail, or return wrong rows. Snowflake's statements
/// only create the table, and its findings rest on its documentation alone.
fn refuse_misreading(findings: &[Finding], engine: Engine) -> Result<()> {
    let reader = match engine {
        Engine::Duckdb => Reader::Duckdb,
        Engine::Spark => Reader::Spark,
        Engine::Snowflake => return Ok(()),
    };
    match findings.iter().find(|finding| finding.spoils_whole_scan(reader)) {
        Some(finding) => Err(Error::Precondition(finding.to_string())),
        None => Ok(()),
    }
}

/// The statements for a table whose mirror exists.
pub fn statements(table: &Table, engine: Engine) -> Result<Vec<String>> {
    let (route, mirror) = Route::find_with_mirror(table)?;
    let state = route.require_state(&*mirror)?;
    let mut findings = state.findings.clone();
    remedies::name_columns(&mut findings, &state.schema, &state.options, true);
    refuse_misreading(&findings, engine)?;
    let unknown_to_engines =
        || Error::Usage(format!("no engine reads a {} mirror", route.mirror_format.name()));
    let head = mirror.head_file().filter(|_| mirror.foreign_head().is_none());
    let attachment = Attachment {
        format: route.reported_format().ok_or_else(unknown_to_engines)?,
        source_root: &route.source_root,
        mirror_root: &route.mirror_root,
        metadata_file: head.as_ref().map(|head| &head.location),
        name: &table.name,
        catalog: route.catalog()?.and_then(|catalog| catalog.engine_connection()),
        findings: &state.findings,
    };
    Ok(match engine {
        Engine::Snowflake => snowflake::statements(&attachment),
        Engine::Duckdb => duckdb::statements(&attachment),
        Engine::Spark => spark::statements(&attachment),
    })
}
