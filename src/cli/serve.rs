//! `lakemirror serve`

use std::process::ExitCode;

use lakemirror::{Error, ServerOptions};

use super::{Tables, output, signals};

pub(super) fn run(tables: &Tables, server: &ServerOptions) -> Result<ExitCode, Error> {
    let lake = tables.lake()?;
    lake.serve(server, &signals::stop()?, |report| output::report(report, tables.json))?;
    Ok(ExitCode::SUCCESS)
}
