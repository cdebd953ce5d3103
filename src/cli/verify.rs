//! `lakemirror verify`

use std::path::PathBuf;
use std::process::ExitCode;

use lakemirror::{Error, Lake, Report, Status, Verification, VerifyOptions};

use super::output::{self, count};
use super::{Output, junit};

#[derive(clap::Args)]
#[command(next_help_heading = "Verification")]
pub struct Flags {
    #[command(flatten)]
    options: VerifyOptions,

    /// Also write the results to this file as JUnit XML, with a test case for each table
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub(super) fn run(lake: &Lake, how: &Output, flags: &Flags) -> Result<ExitCode, Error> {
    let reports = lake.verify(&flags.options, |report| match report.status {
        Status::Failed | Status::Refused => output::report(report, how.json),
        _ if how.json => output::report(report, true),
        _ => output::print(&describe(report)),
    })?;
    if let Some(file) = &flags.junit {
        let written = file.parent().map_or(Ok(()), std::fs::create_dir_all);
        written
            .and_then(|()| std::fs::write(file, junit::document(&reports, describe)))
            .map_err(|cause| Error::Failed(format!("cannot write {}: {cause}", file.display())))?;
    }
    Ok(output::exit_status(&reports))
}

fn describe(report: &Report) -> String {
    let mut lines = vec![format!("{}: {}", report.source, headline(report))];
    if let Some(found) = &report.verification {
        let Verification { differences, more_differences, notes, filters, .. } = found;
        for difference in differences {
            lines.push(difference.to_string());
            lines.extend(difference.rows.iter().map(|row| format!("  {row}")));
        }
        lines.extend((*more_differences > 0).then(|| format!("and {more_differences} more")));
        lines.extend(notes.iter().map(|note| format!("note: {note}")));
        lines.extend(filters.iter().filter(|trial| trial.files_skipped > 0).map(|trial| {
            format!(
                "WHERE {} skips {} of {}",
                trial.filter,
                trial.files_skipped,
                count(report.files, "file")
            )
        }));
    }
    lines.extend(report.findings.iter().map(ToString::to_string));
    lines.join("\n  ")
}

fn headline(report: &Report) -> String {
    let Some(found) = report.verification.as_ref().filter(|_| report.error.is_none()) else {
        return report.error.clone().unwrap_or_else(|| report.status.to_string());
    };
    let version = report.position.as_deref().unwrap_or_default();
    let mut text = match found.differences.len() as u64 + found.more_differences {
        0 => format!(
            "verified at version {version} ({}, {})",
            count(report.files, "file"),
            count(found.rows, "row")
        ),
        differences => format!("{} at version {version}", count(differences, "difference")),
    };
    let behind = report.lag.iter().filter(|lag| lag.versions > 0);
    text.extend(behind.map(|lag| format!("; {} behind", count(lag.versions, "version"))));
    text
}
