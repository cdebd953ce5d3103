//! What a job remembers of its syncs.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::model::text::now_ms;
use crate::report::{Report, Status};

#[derive(Clone, Default)]
pub struct Record {
    pub last: Option<Report>,
    pub syncs: BTreeMap<Status, u64>,
    pub commits: u64,
    pub busy: Duration,
    pub failures_in_a_row: u32,
    /// When the mirror was last known to be up to date.
    pub level_ms: Option<i64>,
    /// When the first sync began of those that have not made it so since.
    pub behind_since_ms: Option<i64>,
}

impl Record {
    pub(super) fn begin(&mut self) {
        self.behind_since_ms.get_or_insert_with(now_ms);
    }

    pub(super) fn end(&mut self, report: &Report, took: Duration) {
        *self.syncs.entry(report.status).or_default() += 1;
        self.commits += if report.status == Status::Planned { 0 } else { report.commits };
        self.busy += took;
        self.failures_in_a_row = if report.status == Status::Failed {
            self.failures_in_a_row.saturating_add(1)
        } else {
            0
        };
        self.last = Some(report.clone());
        self.confirm();
    }

    /// Notes that the source is as the last sync left it.
    pub(super) fn confirm(&mut self) {
        if self.last.as_ref().is_some_and(Report::is_success) {
            (self.level_ms, self.behind_since_ms) = (Some(now_ms()), None);
        }
    }
}
