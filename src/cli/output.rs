//! Results: what is printed on stdout, and the exit code.

use std::io::Write;
use std::process::ExitCode;

use indicatif::BinaryBytes;
use lakemirror::{Report, Status};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OutputFormat {
    Text,
    Json,
}

/// Prints a line. A write error is ignored, so that a closed pipe (`| head`) does not stop a sync.
pub fn print(text: &str) {
    let _ = writeln!(std::io::stdout().lock(), "{text}");
}

/// A number with its noun, such as "1 file" or "2 files".
pub fn count(number: u64, noun: &str) -> String {
    if number == 1 { format!("1 {noun}") } else { format!("{number} {noun}s") }
}

/// Prints a report, and logs its error if it has one.
pub fn print_report(report: &Report, format: OutputFormat) {
    if let Some(error) = &report.error {
        tracing::error!(table = report.source, "{error}");
    }
    match format {
        OutputFormat::Text => print(&describe(report)),
        OutputFormat::Json => print(&serde_json::json!(report).to_string()),
    }
}

fn describe(report: &Report) -> String {
    let mut lines = vec![format!("{}: {}", report.source, headline(report))];
    if let Some(copies) = &report.copies {
        let mut line =
            format!("copies: {} ({})", count(copies.files, "file"), BinaryBytes(copies.bytes));
        if copies.files_written > 0 {
            line += &format!(
                "; wrote {} ({})",
                copies.files_written,
                BinaryBytes(copies.bytes_written)
            );
        }
        lines.push(line);
    }
    if let Some(name) = &report.published {
        lines.push(format!("in the catalog as {name}"));
    }
    lines.extend(report.findings.iter().map(ToString::to_string));
    lines.join("\n  ")
}

fn headline(report: &Report) -> String {
    let mirror = report.mirror.as_deref().unwrap_or_default();
    let version = report.position.as_deref().unwrap_or_default();
    let commits = count(report.commits, "commit");
    let files = count(report.files, "file");
    let last_good_version = match &report.position {
        Some(version) => format!("; the mirror is at version {version}"),
        None => String::new(),
    };
    match report.status {
        Status::Synced => format!("synced {commits} to {mirror} (version {version}, {files})"),
        Status::Planned => format!("would sync {commits} to {mirror} (version {version}, {files})"),
        Status::UpToDate => format!("up to date (version {version}, {files})"),
        Status::Refused => format!("refused{last_good_version}"),
        _ => format!("failed{last_good_version}"),
    }
}

/// The exit code for the most serious status among the reports.
pub fn exit_code(reports: &[Report]) -> ExitCode {
    let any = |status| reports.iter().any(|report| report.status == status);
    if any(Status::Failed) {
        ExitCode::from(1)
    } else if any(Status::Differs) {
        ExitCode::from(4)
    } else if any(Status::Refused) {
        ExitCode::from(3)
    } else {
        ExitCode::SUCCESS
    }
}
