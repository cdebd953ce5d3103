//! One sync from start to end.

use super::pass::{Pass, PassResult};
use crate::discover::{Route, Table};
use crate::error::{Error, Result};
use crate::format::{ChangeProbe, Commit, Mirror};
use crate::parallel::catch_panic;
use crate::repair;
use crate::report::{Report, Status};

/// How many races may be lost in a row while the mirror's position stays where it is.
const MAX_FRUITLESS_RACES: usize = 20;

pub struct Outcome {
    pub report: Report,
    /// How a watcher can tell cheaply whether the source has changed since this sync.
    pub change_probe: Option<ChangeProbe>,
    /// Whether the pass ended without an error. A failure in the report is then the catalog's.
    pub pass_succeeded: bool,
}

/// Is called with the mirror when it has been opened, and after each commit.
pub type HeadObserver<'a> = dyn Fn(&Route<'_>, &dyn Mirror) + 'a;

pub fn sync_table(table: &Table, observe_head: &HeadObserver<'_>) -> Outcome {
    let _span = tracing::debug_span!("sync", table = %table.source).entered();
    let report = Report::new(table.source.to_string());
    let mut outcome = Outcome { report, change_probe: None, pass_succeeded: false };
    if let Err(error) = catch_panic(|| sync_until_committed(table, observe_head, &mut outcome)) {
        outcome.report.record_error(error);
    }
    outcome
}

/// Runs passes until one of them is not overtaken by another process's commit.
fn sync_until_committed(
    table: &Table,
    observe_head: &HeadObserver<'_>,
    outcome: &mut Outcome,
) -> Result<()> {
    let mut route = Route::find(table)?;
    outcome.report.format = route.reported_format();
    let mut last_position = None;
    let mut fruitless_races = 0;
    while fruitless_races < MAX_FRUITLESS_RACES {
        outcome.report.mirror = Some(route.mirror_root.to_string());
        route.refuse_occupied_target()?;
        let mut mirror = route.open_mirror()?;
        observe_head(&route, &*mirror);

        let position = mirror.state().map(|state| state.position.clone());
        fruitless_races = if position == last_position { fruitless_races + 1 } else { 0 };
        last_position = position;
        if route.adopt_stored_spellings(mirror.state()) {
            // The mirror was opened under another spelling of its path, so open it again.
            continue;
        }
        if run_pass_and_publish(&route, &mut *mirror, observe_head, outcome)? == Commit::Done {
            return Ok(());
        }
        tracing::debug!("another process committed first, so the mirror is opened again");
    }
    Err(Error::Contention(format!(
        "other processes committed to {} first, {MAX_FRUITLESS_RACES} times. Try again",
        route.mirror_root
    )))
}

/// Runs one pass. Unless it loses a race, publishes the mirror and collects its garbage.
fn run_pass_and_publish(
    route: &Route<'_>,
    mirror: &mut dyn Mirror,
    observe_head: &HeadObserver<'_>,
    outcome: &mut Outcome,
) -> Result<Commit> {
    let report = &mut outcome.report;
    // In a backlog the catalog follows each commit, until it fails once. It then catches up at the
    // end, where a failure is reported.
    let mut catalog_is_up = true;
    let mut after_commit = |mirror: &dyn Mirror| {
        observe_head(route, mirror);
        if catalog_is_up && let Err(error) = publish(route, mirror) {
            tracing::debug!("publishing is left until the backlog is cleared: {error}");
            catalog_is_up = false;
        }
    };
    let PassResult { commit, change_probe, gc_is_due } =
        Pass::new(route, report).run(mirror, &mut after_commit);
    outcome.change_probe = change_probe;
    if report.commits > 0 && !route.table.options().dry_run {
        report.status = Status::Synced;
        route.table.mark_rebuilt();
    }
    match commit {
        Ok(Commit::Conflict) => return Ok(Commit::Conflict),
        Ok(Commit::Done) => {}
        Err(error) => report.record_error(error),
    }
    outcome.pass_succeeded = report.error.is_none();

    observe_head(route, mirror);
    if publish(route, mirror)? {
        report.published = Some(route.table.name.to_string());
    }
    // This must follow publishing. Until then, the catalog's copy names files that have expired.
    if gc_is_due
        && outcome.pass_succeeded
        && let Err(error) = collect_garbage(route, mirror)
    {
        let mirror = &route.mirror_root;
        tracing::warn!("housekeeping of {mirror} failed, and is left for later: {error}");
    }
    Ok(Commit::Done)
}

fn collect_garbage(route: &Route<'_>, mirror: &dyn Mirror) -> Result<()> {
    mirror.collect_garbage()?;
    repair::collect_garbage(route.mirror_storage(), &route.mirror_root, mirror)
}

/// Brings the catalog into step with the mirror. Returns false if there is nothing to publish.
fn publish(route: &Route<'_>, mirror: &dyn Mirror) -> Result<bool> {
    if route.table.options().dry_run || mirror.foreign_head().is_some() {
        return Ok(false);
    }
    match route.catalog()? {
        Some(catalog) => catalog.publish(&route.table.name, mirror, route.mirror_storage()),
        None => Ok(false),
    }
}
