//! How far a mirror is behind its source, found without writing anything.

use super::route::Route;
use crate::check::rules;
use crate::error::{Error, Result};
use crate::format::{Mirror, Source};
use crate::model::Position;
use crate::model::text::now_ms;
use crate::report::{Lag, Report, Status};

pub fn describe(route: &Route<'_>, mirror: &dyn Mirror, report: &mut Report) -> Result<()> {
    let state = mirror.state();
    state.into_iter().for_each(|state| report.describe(state, &Vec::from_iter(route.findings())));
    if let Some(file) = mirror.foreign_head() {
        return Err(rules::FOREIGN_COMMIT
            .finding(format!("{file} was not written by lakemirror"))
            .into());
    }
    let shaping = route.shaping(state)?;
    let (mut source, note) = route.open_source(&shaping)?;
    report.findings.extend(note);
    let held = state.map(|state| &state.position);
    let versions = source.pending(held, shaping.history)? as u64;
    let lag = report.lag.insert(Lag { versions, seconds: 0 });
    if versions > 0 {
        match seconds_behind(&*source, held) {
            Ok(seconds) => lag.seconds = seconds,
            // A sync would pass over it.
            Err(Error::Refused(_) | Error::Missing(_)) if versions > 1 => {}
            Err(error) => return Err(error),
        }
        report.status = Status::Planned;
    }
    Ok(())
}

/// The age of the oldest pending version, of which there must be one.
pub fn seconds_behind(source: &dyn Source, held: Option<&Position>) -> Result<u64> {
    let age_ms = now_ms() - source.version(0, held)?.header().timestamp_ms;
    Ok(u64::try_from(age_ms / 1000).unwrap_or(0))
}
