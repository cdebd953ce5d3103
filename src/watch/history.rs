//! What a watcher remembers about the syncs of one table.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::clock::now_ms;
use crate::report::{Report, Status};
use crate::sync::Outcome;

#[derive(Clone, Default)]
pub struct SyncHistory {
    pub last_report: Option<Report>,
    /// Whether the last sync failed only to publish, with the mirror itself committed.
    pub only_catalog_failed: bool,
    /// How many syncs have ended with each status.
    pub syncs: BTreeMap<Status, u64>,
    pub commits: u64,
    pub time_syncing: Duration,
    pub failures_in_a_row: u32,
    /// When the mirror was last known to be up to date.
    pub up_to_date_ms: Option<i64>,
    /// When the mirror fell behind. `None` while it is up to date.
    pub behind_since_ms: Option<i64>,
}

impl SyncHistory {
    pub(super) fn sync_began(&mut self) {
        self.behind_since_ms.get_or_insert_with(now_ms);
    }

    pub(super) fn sync_ended(&mut self, outcome: &Outcome, took: Duration) {
        let report = &outcome.report;
        *self.syncs.entry(report.status).or_default() += 1;
        if report.status != Status::Planned {
            self.commits += report.commits;
        }
        self.time_syncing += took;
        let has_failed = report.status == Status::Failed;
        self.failures_in_a_row =
            if has_failed { self.failures_in_a_row.saturating_add(1) } else { 0 };
        self.only_catalog_failed = has_failed && outcome.pass_succeeded;
        self.last_report = Some(report.clone());
        self.source_is_unchanged();
    }

    /// Notes that the source is still as the last sync saw it.
    pub(super) fn source_is_unchanged(&mut self) {
        if self.last_report.as_ref().is_some_and(Report::is_success) {
            self.up_to_date_ms = Some(now_ms());
            self.behind_since_ms = None;
        }
    }
}
