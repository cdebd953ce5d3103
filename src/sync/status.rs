//! How far a mirror is behind its source, found without writing anything.

use super::Context;
use super::route::Route;
use crate::check::rules;
use crate::error::{Error, Result};
use crate::format::Mirror;
use crate::model::text::now_ms;
use crate::report::{Lag, Report, Status};

pub fn describe(
    context: &Context,
    route: &Route<'_>,
    mirror: &dyn Mirror,
    report: &mut Report,
) -> Result<()> {
    let state = mirror.state();
    state.into_iter().for_each(|state| report.describe(state, &Vec::from_iter(route.findings())));
    if let Some(file) = mirror.foreign_head() {
        return Err(rules::FOREIGN_COMMIT
            .finding(format!("{file} was not written by lakemirror"))
            .into());
    }
    let shaping = context.wishes.apply(state.map(|state| &state.shaping), false)?;
    let (mut source, note) = route.open_source(&shaping)?;
    report.findings.extend(note);
    let held = state.map(|state| &state.position);
    let versions = source.pending(held, shaping.history)? as u64;
    let lag = report.lag.insert(Lag { versions, seconds: 0 });
    if versions > 0 {
        match source.version(0, held) {
            Ok(oldest) => {
                lag.seconds =
                    u64::try_from((now_ms() - oldest.header().timestamp_ms) / 1000).unwrap_or(0)
            }
            // A sync would pass over it.
            Err(Error::Refused(_) | Error::Missing(_)) if versions > 1 => {}
            Err(error) => return Err(error),
        }
        report.status = Status::Planned;
    }
    Ok(())
}
