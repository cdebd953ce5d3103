//! Keeps tables in sync: file events where there are any, and a poll behind them.

mod events;
mod roster;
mod schedule;

use std::sync::Arc;
use std::time::Duration;

use crate::parallel;
use crate::report::{Report, Status};
use crate::sync::Job;
use events::Events;
pub use roster::Roster;
use schedule::Schedule;
pub use schedule::Stop;

const POLL: Duration = Duration::from_secs(5);
/// On local disk the poll only catches events that were lost.
const POLL_BEHIND_EVENTS: Duration = Duration::from_secs(30);
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(60);

pub fn run(jobs: &[Arc<Job>], width: usize, stop: &Stop, progress: &(dyn Fn(&Report) + Sync)) {
    let schedule = Arc::new(Schedule::new(jobs.len()));
    stop.reaches(&schedule);
    let events = Events::new(&schedule);
    parallel::run(width.min(jobs.len()), || {
        while let Some((table, mut memory)) = schedule.next() {
            let job = &jobs[table];
            // Before the sync, so that no commit falls between its look and the first event.
            let has_events = events.follow(table, &job.commit_directories());
            let report = job.sync();
            let news = Some((report.status, report.error.clone()));
            let is_quiet = memory.last.as_ref().is_some_and(|(status, _)| {
                report.status == Status::UpToDate && *status == Status::Synced
            });
            if report.commits > 0 && report.status != Status::Planned
                || !(is_quiet || news == memory.last)
            {
                progress(&report);
            }
            let poll =
                job.poll_interval().unwrap_or(if has_events { POLL_BEHIND_EVENTS } else { POLL });
            memory.last = news;
            memory.failures = if report.status == Status::Failed { memory.failures + 1 } else { 0 };
            let pause = match memory.failures {
                0 => poll,
                failures => MAX_BACKOFF.min(FIRST_BACKOFF * (1 << failures.min(16))),
            };
            schedule.rest(
                table,
                memory,
                if report.is_only_unpublished { pause.min(poll) } else { pause },
            );
        }
    });
}
