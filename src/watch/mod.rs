//! Keeps tables in sync: file events and notifications where there are any, and a poll behind them.

mod events;
mod roster;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use crate::parallel;
use crate::report::{Report, Status};
use crate::sync::{Job, Search};
use events::Events;
pub use roster::{Roster, Stop};

const POLL: Duration = Duration::from_secs(5);
/// On local disk the poll only catches events that were lost.
const POLL_BEHIND_EVENTS: Duration = Duration::from_secs(30);
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(60);

pub struct Watcher<'a> {
    search: &'a Search,
    roster: &'a Arc<Roster>,
    serves: bool,
    progress: &'a (dyn Fn(&Report) + Sync),
    events: Events,
}

impl<'a> Watcher<'a> {
    pub fn new(
        search: &'a Search,
        roster: &'a Arc<Roster>,
        serves: bool,
        progress: &'a (dyn Fn(&Report) + Sync),
    ) -> Self {
        Self { search, roster, serves, progress, events: Events::new(roster) }
    }

    pub fn run(&self, stop: &Stop) {
        let mut told = HashSet::new();
        self.find_tables(&mut told);
        stop.reaches(self.roster);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while self.search.interval().is_some_and(|interval| self.roster.pause(interval)) {
                    self.find_tables(&mut told);
                }
            });
            parallel::run(self.search.width(), || {
                while let Some((job, is_woken)) = self.roster.next() {
                    self.roster.rest(&job, self.turn(&job, is_woken));
                }
            });
        });
    }

    /// `told` holds the failures of the last search, which are not reported again.
    fn find_tables(&self, told: &mut HashSet<(String, Option<String>)>) {
        let found = self.search.run(&self.roster.jobs(), self.serves);
        let identity = |report: &Report| (report.source.clone(), report.error.clone());
        found
            .failures
            .iter()
            .filter(|report| !told.contains(&identity(report)))
            .for_each(self.progress);
        *told = found.failures.iter().map(identity).collect();
        if self.serves && self.roster.jobs().is_empty() {
            // A client that saw a listing without the mirrors that exist might drop its tables.
            let _ = parallel::map(&found.jobs, self.search.width(), |job| Ok(job.look().is_ok()));
        }
        self.roster.update(&found.jobs, found.is_complete);
    }

    /// Syncs a table if it may have changed, and says how long until its next turn.
    fn turn(&self, job: &Arc<Job>, is_woken: bool) -> Duration {
        if is_woken || job.may_have_changed() {
            // Before the sync, so that no commit falls between its look and the first event.
            self.events.follow(job);
            let (before, report) = (job.last_report(), job.sync());
            if is_news(before.as_ref(), &report) {
                (self.progress)(&report);
            }
            job.arm();
        }
        let usual = if self.events.follows(job) { POLL_BEHIND_EVENTS } else { POLL };
        let (poll, record) = (job.poll_interval().unwrap_or(usual), job.record());
        let backoff = MAX_BACKOFF.min(FIRST_BACKOFF * (1 << record.failures_in_a_row.min(16)));
        match record.last.filter(|report| report.status == Status::Failed) {
            None => poll,
            // A catalog that is down must not slow the mirror.
            Some(report) if report.is_only_unpublished => poll.min(backoff),
            Some(_) => backoff,
        }
    }
}

fn is_news(before: Option<&Report>, now: &Report) -> bool {
    let Some(before) = before else { return true };
    let has_committed = now.commits > 0 && now.status != Status::Planned;
    let has_settled = before.status == Status::Synced && now.status == Status::UpToDate;
    has_committed || (!has_settled && (before.status, &before.error) != (now.status, &now.error))
}
