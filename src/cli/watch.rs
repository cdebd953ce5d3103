//! `lakemirror watch`

use std::process::ExitCode;

use lakemirror::Error;

use super::{Tables, output, signals};

pub(super) fn run(tables: &Tables) -> Result<ExitCode, Error> {
    let lake = tables.lake()?;
    lake.watch(&signals::stop()?, |report| output::report(report, tables.json));
    Ok(ExitCode::SUCCESS)
}
