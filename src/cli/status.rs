//! `lakemirror status`

use std::process::ExitCode;
use std::time::Duration;

use lakemirror::{Lag, Report};

use super::Context;
use super::output::{self, OutputFormat};

pub(super) fn run(context: &Context) -> ExitCode {
    let reports = context.lake.status();
    for report in &reports {
        if context.format == OutputFormat::Text
            && report.is_success()
            && let Some(lag) = &report.lag
        {
            output::print(&describe(report, lag));
        } else {
            output::print_report(report, context.format);
        }
    }
    output::exit_code(&reports)
}

fn describe(report: &Report, lag: &Lag) -> String {
    let mut lines = vec![format!("{}: {}", report.source, headline(report, lag))];
    if let Some(version) = &report.catalog_position {
        lines.push(format!("the catalog is at version {version}"));
    }
    lines.extend(report.findings.iter().map(ToString::to_string));
    lines.join("\n  ")
}

fn headline(report: &Report, lag: &Lag) -> String {
    let Some(version) = &report.position else {
        return "no mirror yet".into();
    };
    if lag.versions == 0 {
        return format!("up to date at version {version}");
    }
    let versions = output::count(lag.versions, "version");
    let time = humantime::format_duration(Duration::from_secs(lag.seconds));
    format!("at version {version}, {versions} and {time} behind")
}
