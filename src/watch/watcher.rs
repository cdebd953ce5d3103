//! The watcher's threads: one searches for tables, and `--jobs` others sync them in turn.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::events::FileEvents;
use super::history::SyncHistory;
use super::scheduler::{Scheduler, Stop, Turn};
use super::watched_table::WatchedTable;
use crate::discover::{Naming, Search, SearchFailure};
use crate::error::Result;
use crate::parallel::{self, catch_panic};
use crate::report::{Report, Status};

const POLL_INTERVAL: Duration = Duration::from_secs(5);
/// Where there are file events, the poll only catches those that were lost.
const POLL_INTERVAL_WITH_EVENTS: Duration = Duration::from_secs(30);
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(60);

/// The source and the message of each failure that the last search reported.
type ReportedFailures = HashSet<(String, String)>;

pub struct Watcher<'a> {
    search: &'a Search,
    scheduler: &'a Arc<Scheduler>,
    naming: Naming,
    progress: &'a (dyn Fn(&Report) + Sync),
    events: FileEvents,
}

impl<'a> Watcher<'a> {
    /// `naming` is [`Naming::All`] if the tables are being served.
    pub fn new(
        search: &'a Search,
        scheduler: &'a Arc<Scheduler>,
        naming: Naming,
        progress: &'a (dyn Fn(&Report) + Sync),
    ) -> Self {
        Self { search, scheduler, naming, progress, events: FileEvents::new(scheduler) }
    }

    pub fn run(&self, stop: &Stop) {
        let mut reported = ReportedFailures::new();
        self.find_tables(&mut reported);
        stop.connect(self.scheduler);
        std::thread::scope(|scope| {
            if let Some(interval) = self.search.interval() {
                scope.spawn(move || self.keep_searching(interval, reported));
            }
            parallel::on_own_threads(self.search.jobs(), &|| {
                while let Some(turn) = self.scheduler.next_turn() {
                    let pause = self.take_turn(&turn);
                    self.scheduler.end_turn(&turn.table, pause);
                }
            });
        });
    }

    fn keep_searching(&self, interval: Duration, mut reported: ReportedFailures) {
        while self.scheduler.sleep_unless_stopped(interval) {
            let searched: Result<()> = catch_panic(|| {
                self.find_tables(&mut reported);
                Ok(())
            });
            if let Err(error) = searched {
                tracing::error!("the search for tables failed, and will be repeated: {error}");
            }
        }
    }

    /// Hands the tables that there are now to the scheduler. A failure is reported only once.
    fn find_tables(&self, reported: &mut ReportedFailures) {
        let watched = self.scheduler.tables();
        let known: Vec<_> = watched.iter().map(|table| table.as_known()).collect();
        let found = self.search.run(&known, self.naming);
        let previously_reported = std::mem::take(reported);
        for SearchFailure { source, error } in found.failures {
            let failure = (source.clone(), error.to_string());
            if !previously_reported.contains(&failure) {
                (self.progress)(&Report::of_error(source, error));
            }
            reported.insert(failure);
        }
        let tables: Vec<_> =
            found.tables.into_iter().map(WatchedTable::new).map(Arc::new).collect();
        if self.naming == Naming::All && watched.is_empty() {
            // A client that saw a listing without the mirrors that exist might drop its tables.
            parallel::map_tables(&tables, self.search.jobs(), |table| table.find_served_head());
        }
        if found.is_complete {
            self.scheduler.replace_tables(tables);
        } else {
            self.scheduler.add_tables(tables);
        }
    }

    /// Syncs a table if it may have changed, and returns the time until its next turn.
    fn take_turn(&self, Turn { table, was_woken }: &Turn) -> Duration {
        if *was_woken || table.may_have_changed() {
            // Subscribe before the sync, so that no commit falls between its listing and the events.
            self.events.subscribe(table);
            let previous = table.last_report();
            let outcome = table.sync();
            if is_news(previous.as_ref(), &outcome.report) {
                (self.progress)(&outcome.report);
            }
            table.prepare_idle_check(outcome.change_probe);
        }
        let default = if self.events.is_subscribed(table) {
            POLL_INTERVAL_WITH_EVENTS
        } else {
            POLL_INTERVAL
        };
        pause_after(&table.history(), table.table.options().poll_interval.unwrap_or(default))
    }
}

fn pause_after(history: &SyncHistory, poll_interval: Duration) -> Duration {
    if history.failures_in_a_row == 0 {
        return poll_interval;
    }
    let backoff = MAX_BACKOFF.min(FIRST_BACKOFF * 2u32.pow(history.failures_in_a_row.min(16)));
    // A catalog that is down must not slow the mirror.
    if history.only_catalog_failed { backoff.min(poll_interval) } else { backoff }
}

/// Whether a report tells something that the table's previous one did not.
fn is_news(previous: Option<&Report>, report: &Report) -> bool {
    let Some(previous) = previous else { return true };
    if report.commits > 0 && report.status != Status::Planned {
        return true;
    }
    let has_only_caught_up = previous.status == Status::Synced && report.status == Status::UpToDate;
    !has_only_caught_up && (previous.status != report.status || previous.error != report.error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_back_off_unless_only_the_catalog_is_down() {
        let poll = Duration::from_secs(5);
        let after = |failures_in_a_row, only_catalog_failed| {
            pause_after(
                &SyncHistory { failures_in_a_row, only_catalog_failed, ..Default::default() },
                poll,
            )
        };
        assert_eq!(after(0, false), poll);
        assert_eq!(after(1, false), Duration::from_millis(500));
        assert_eq!(after(40, false), MAX_BACKOFF);
        assert_eq!(after(40, true), poll);
    }
}
