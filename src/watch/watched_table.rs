//! A table, with everything that a watcher knows about it.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::history::SyncHistory;
use super::idle::IdleCheck;
use crate::check::rules;
use crate::discover::{KnownTable, Route, Table};
use crate::format::{ChangeProbe, FORMATS, HeadFile, Mirror};
use crate::parallel::lock;
use crate::report::{Report, Status};
use crate::storage::Storage;
use crate::sync::{Outcome, sync_table};

pub struct WatchedTable {
    pub table: Arc<Table>,
    history: Mutex<SyncHistory>,
    idle_check: Mutex<Option<IdleCheck>>,
    served_head: Mutex<Option<ServedHead>>,
}

/// The newest head that lakemirror wrote, as `serve` offers it.
#[derive(Clone)]
pub struct ServedHead {
    pub file: HeadFile,
    pub storage: Storage,
}

impl WatchedTable {
    pub fn new(table: Arc<Table>) -> Self {
        Self {
            table,
            history: Mutex::default(),
            idle_check: Mutex::default(),
            served_head: Mutex::default(),
        }
    }

    pub fn history(&self) -> SyncHistory {
        lock(&self.history).clone()
    }

    pub fn last_report(&self) -> Option<Report> {
        lock(&self.history).last_report.clone()
    }

    pub fn served_head(&self) -> Option<ServedHead> {
        lock(&self.served_head).clone()
    }

    /// The table as the next search should see it.
    pub(super) fn as_known(&self) -> KnownTable {
        let is_healthy = self.last_report().is_none_or(|report| {
            let is_mirror = report.findings.iter().any(|f| f.code == rules::SOURCE_IS_MIRROR.code);
            report.status != Status::Failed && !is_mirror
        });
        KnownTable { table: self.table.clone(), is_healthy }
    }

    /// Finds the head of a mirror that exists already, so that it is served before its first sync.
    /// If that fails, the sync reports why.
    pub(super) fn find_served_head(&self) {
        if let Ok((route, mirror)) = Route::find_with_mirror(&self.table) {
            self.observe_head(&route, &*mirror);
        }
    }

    fn observe_head(&self, route: &Route<'_>, mirror: &dyn Mirror) {
        if mirror.foreign_head().is_none()
            && let Some(file) = mirror.head_file()
        {
            let storage = route.mirror_storage().clone();
            *lock(&self.served_head) = Some(ServedHead { file, storage });
        }
    }

    pub(super) fn sync(&self) -> Outcome {
        let began = Instant::now();
        lock(&self.history).sync_began();
        let outcome = sync_table(&self.table, &|route, mirror| self.observe_head(route, mirror));
        lock(&self.history).sync_ended(&outcome, began.elapsed());
        outcome
    }

    /// Prepares [`WatchedTable::may_have_changed`] after a sync. A failed table is always synced again.
    pub(super) fn prepare_idle_check(&self, probe: Option<ChangeProbe>) {
        let has_failed = lock(&self.history).failures_in_a_row > 0;
        let check =
            probe.filter(|_| !has_failed).and_then(|probe| IdleCheck::new(&self.table, probe));
        *lock(&self.idle_check) = check;
    }

    pub(super) fn may_have_changed(&self) -> bool {
        let check = lock(&self.idle_check).clone();
        let is_idle = check.is_some_and(|check| check.sync_can_be_skipped(&self.table));
        if is_idle {
            lock(&self.history).source_is_unchanged();
        }
        !is_idle
    }

    /// The local directories in which the source's commits may appear, whatever its format is.
    pub(super) fn commit_directories(&self) -> Vec<PathBuf> {
        let Some(root) = self.table.source.directory() else { return Vec::new() };
        let directories = FORMATS.iter().map(|format| format.commit_directory(&root));
        directories.filter_map(|directory| directory.local_path().map(PathBuf::from)).collect()
    }
}
