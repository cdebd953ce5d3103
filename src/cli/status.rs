//! `lakemirror status`

use std::process::ExitCode;
use std::time::Duration;

use lakemirror::{Lake, Report};

use super::{Output, output};

pub(super) fn run(lake: &Lake, how: &Output) -> ExitCode {
    let reports = lake.status();
    for report in &reports {
        match describe(report).filter(|_| !how.json) {
            Some(text) => output::print(&text),
            None => output::report(report, how.json),
        }
    }
    output::exit_status(&reports)
}

fn describe(report: &Report) -> Option<String> {
    let lag = report.lag.as_ref().filter(|_| report.is_success())?;
    let mut text = match (&report.position, lag.versions) {
        (None, _) => format!("{}: no mirror yet", report.source),
        (Some(version), 0) => format!("{}: up to date at version {version}", report.source),
        (Some(version), behind) => {
            let (behind, time) =
                (output::count(behind, "version"), Duration::from_secs(lag.seconds));
            format!(
                "{}: at version {version}, {behind} and {} behind",
                report.source,
                humantime::format_duration(time)
            )
        }
    };
    text.extend(
        report
            .catalog_position
            .iter()
            .map(|version| format!("\n  the catalog is at version {version}")),
    );
    text.extend(report.findings.iter().map(|finding| format!("\n  {finding}")));
    Some(text)
}
