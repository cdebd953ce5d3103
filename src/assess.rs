//! A dry run that also finds, for each refused table, the flags that cure it. A cure is claimed
//! only after a dry run with those flags has passed.

use crate::discover::Table;
use crate::model::{Finding, Repair};
use crate::options::Options;
use crate::report::{Cure, Report, Status};
use crate::sync::{Unobserved, sync_table};

/// The result of [`Lake::assess`](crate::Lake::assess).
#[non_exhaustive]
pub struct Assessment {
    /// What a dry run reports about each table, with a [`Cure`] where there is one.
    pub reports: Vec<Report>,
    /// A config file that syncs the same sources, with those cures. It holds no secret.
    pub config_file: String,
}

pub struct Assessed {
    pub report: Report,
    /// The table's options with its cure, if it has one.
    pub cured: Option<Options>,
}

pub fn assess(table: &Table) -> Assessed {
    let mut options = Options { dry_run: true, ..table.options().clone() };
    let mut report = dry_run(table, &options);
    let mut flags = Vec::new();
    let mut trial = report.clone();
    while trial.status == Status::Refused
        && let Some(flag) = add_flag(&mut options, &trial.findings[0], report.position.is_some())
    {
        flags.push(flag);
        trial = dry_run(table, &Options { max_lag: None, ..options.clone() });
    }
    let is_cured = !flags.is_empty() && trial.is_success();
    if is_cured {
        report.cure = Some(Cure { flags: flags.join(" "), copies: trial.copies });
    }
    Assessed { report, cured: is_cured.then_some(options) }
}

fn dry_run(table: &Table, options: &Options) -> Report {
    match table.with_options(options.clone()) {
        Ok(table) => sync_table(&table, &Unobserved).report,
        Err(error) => Report::of_error(table.source.to_string(), error),
    }
}

/// Adds the option that the refusal's own remedy leads with, if it loses nothing and is not set yet.
fn add_flag(options: &mut Options, refusal: &Finding, has_mirror: bool) -> Option<&'static str> {
    let advises = |flag: &str| refusal.remedy.contains(flag);
    if advises("--format-version 3") && options.format_version != Some(3) {
        options.format_version = Some(3);
        options.rebuild |= has_mirror;
        Some(if has_mirror { "--format-version 3 --rebuild" } else { "--format-version 3" })
    } else if advises("--cast") && !options.cast {
        options.cast = true;
        Some("--cast")
    } else if advises("--repair") && matches!(options.repair, None | Some(Repair::Off)) {
        options.repair = Some(Repair::Needed);
        Some("--repair")
    } else {
        None
    }
}
