//! `lakemirror sync`

use std::process::ExitCode;

use lakemirror::{Error, Status};

use super::{Tables, output};

pub(super) fn run(tables: &Tables) -> Result<ExitCode, Error> {
    let reports = tables.lake()?.sync(|report| output::report(report, tables.json));
    if let ([only], false) = (&reports[..], tables.json) {
        output::how_to_query(only);
    }
    let any = |status| reports.iter().any(|report| report.status == status);
    Ok(ExitCode::from(match (any(Status::Failed), any(Status::Refused)) {
        (true, _) => 1,
        (false, true) => 3,
        (false, false) => 0,
    }))
}
