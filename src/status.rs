//! Reports on a mirror as it is, without writing anything.

use crate::check::rules;
use crate::clock::now_ms;
use crate::discover::{Route, Table};
use crate::error::{Error, Result};
use crate::format::{Mirror, Source};
use crate::model::Position;
use crate::parallel::catch_panic;
use crate::report::{Lag, Report, Status};

/// A mirror's position, lag and findings, and its catalog's position.
pub fn status(table: &Table) -> Report {
    report_on(table, |route, mirror, report| {
        if let Err(error) = describe_mirror(route, mirror, report) {
            report.record_error(error);
        }
        if let Some(catalog) = route.catalog()? {
            report.catalog_position = catalog.position(&table.name)?;
        }
        Ok(())
    })
}

/// Opens a table's mirror, and has `describe` fill in a report about it.
pub fn report_on(
    table: &Table,
    describe: impl FnOnce(&Route<'_>, &dyn Mirror, &mut Report) -> Result<()>,
) -> Report {
    let mut report = Report::new(table.source.to_string());
    let outcome = catch_panic(|| {
        let (route, mirror) = Route::find_with_mirror(table)?;
        report.format = route.reported_format();
        report.mirror = Some(route.mirror_root.to_string());
        describe(&route, &*mirror, &mut report)
    });
    if let Err(error) = outcome {
        report.record_error(error);
    }
    report
}

fn describe_mirror(route: &Route<'_>, mirror: &dyn Mirror, report: &mut Report) -> Result<()> {
    let state = mirror.state();
    if let Some(state) = state {
        report.describe(state, route.placement_note().as_slice());
    }
    if let Some(file) = mirror.foreign_head() {
        let message = format!("{file} was not written by lakemirror");
        return Err(rules::FOREIGN_COMMIT.finding(message).into());
    }
    let options = route.table.options_to_continue(state)?;
    let mut source = route.open_source(&options)?;
    report.findings.extend(source.note());
    let position = state.map(|state| &state.position);
    let versions = source.find_pending(position, options.history)? as u64;
    let lag = report.lag.insert(Lag { versions, seconds: 0 });
    if versions == 0 {
        return Ok(());
    }
    match seconds_behind(&*source, position) {
        Ok(seconds) => lag.seconds = seconds,
        // A sync would skip that version, and go on to a later one.
        Err(Error::Refused(_) | Error::Missing(_)) if versions > 1 => {}
        Err(error) => return Err(error),
    }
    report.status = Status::Planned;
    Ok(())
}

/// The age of the oldest pending version. There must be one.
pub fn seconds_behind(source: &dyn Source, position: Option<&Position>) -> Result<u64> {
    let age_ms = now_ms() - source.pending_version(0, position)?.info().timestamp_ms;
    Ok(u64::try_from(age_ms / 1000).unwrap_or(0))
}
