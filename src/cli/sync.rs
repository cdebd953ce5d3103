//! `lakemirror sync`

use std::io::IsTerminal;
use std::process::ExitCode;
use std::time::Duration;

use indicatif::ProgressBar;
use lakemirror::{Format, Lake, Report, Status};

use super::Context;
use super::output::{self, OutputFormat};

const SPINNER_INTERVAL: Duration = Duration::from_millis(100);

pub(super) fn run(context: &Context) -> ExitCode {
    let Context { lake, format, .. } = context;
    let is_terminal = std::io::stdout().is_terminal() && std::io::stderr().is_terminal();
    let reports = if is_terminal && *format == OutputFormat::Text {
        let reports = sync_with_progress(lake);
        print_summary(&reports);
        reports
    } else {
        lake.sync(|report| output::print_report(report, *format))
    };
    if *format == OutputFormat::Text
        && let [report] = &reports[..]
        && let Some(query) = example_query(report)
    {
        output::print(&format!("\nTo query it in DuckDB:\n  {query}"));
    }
    output::exit_code(&reports)
}

fn sync_with_progress(lake: &Lake) -> Vec<Report> {
    let message = |done| format!("Syncing... {} done", output::count(done, "table"));
    let progress = ProgressBar::new_spinner().with_message(message(0));
    progress.enable_steady_tick(SPINNER_INTERVAL);
    let reports = lake.sync(|_| {
        progress.inc(1);
        progress.set_message(message(progress.position()));
    });
    progress.finish_and_clear();
    reports
}

/// Prints a single report in full. Of several, prints those that need attention, and then a table.
fn print_summary(reports: &[Report]) {
    if let [report] = reports {
        output::print_report(report, OutputFormat::Text);
        return;
    }
    for report in reports {
        if !report.is_success() || !report.findings.is_empty() {
            output::print_report(report, OutputFormat::Text);
        }
    }
    print_table(reports);
}

fn print_table(reports: &[Report]) {
    let header = ["STATUS", "VERSION", "COMMITS", "FILES", "FINDINGS", "SOURCE"];
    let mut rows = vec![header.map(str::to_owned)];
    for report in reports {
        rows.push([
            report.status.to_string(),
            report.position.clone().unwrap_or_default(),
            report.commits.to_string(),
            report.files.to_string(),
            report.findings.len().to_string(),
            report.source.clone(),
        ]);
    }
    let column_width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let widths: Vec<_> = (0..header.len()).map(column_width).collect();
    for row in &rows {
        let cells: Vec<_> =
            row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
        output::print(cells.join("  ").trim_end());
    }
}

/// A DuckDB query of the mirror, if the sync left one that DuckDB can read.
fn example_query(report: &Report) -> Option<String> {
    if !matches!(report.status, Status::Synced | Status::UpToDate) {
        return None;
    }
    let function = match report.format? {
        Format::Delta => "delta_scan",
        Format::Iceberg => "iceberg_scan",
        _ => return None,
    };
    let mirror = report.mirror.as_deref()?;
    let path = mirror.strip_prefix("file://").unwrap_or(mirror).replace('\'', "''");
    Some(format!("SELECT * FROM {function}('{path}');"))
}
