//! An in-memory table as a [`Source`].

use std::sync::Arc;

use super::table::{MemoryTable, Snapshot};
use crate::clock::now_ms;
use crate::error::{Error, Result};
use crate::format::{ScanRequest, ScanScope, Sink, Source, StatedFiles, Version, VersionInfo};
use crate::model::{Changes, DataFile, FileChange, History, Location, Position, SourceSchema};
use crate::parallel::lock;

pub struct MemorySource {
    table: Arc<MemoryTable>,
    snapshots: Vec<Snapshot>,
    pending: Vec<usize>,
}

fn version_of(position: &Position) -> usize {
    position.version.parse().unwrap()
}

impl MemorySource {
    /// Until [`Source::find_pending`] is called, the newest version is the pending one.
    pub fn open(root: &Location) -> Result<Self> {
        let table = MemoryTable::find(root).ok_or_else(|| Error::Missing(root.clone()))?;
        let snapshots = lock(&table.snapshots).clone();
        let pending = vec![snapshots.len() - 1];
        Ok(Self { table, snapshots, pending })
    }

    fn version(&self, number: usize, base: Option<usize>) -> Box<dyn Version + '_> {
        let snapshot = &self.snapshots[number];
        let info = VersionInfo {
            position: Position {
                table_id: self.table.root.to_string(),
                version: number.to_string(),
                cursor: serde_json::Value::Null,
            },
            timestamp_ms: now_ms(),
            schema: Some(SourceSchema(snapshot.schema.clone())),
            after_gap: base.is_some_and(|base| base + 1 < number),
            stated_files: Some(StatedFiles {
                count: snapshot.files.len() as u64,
                corrupt_if_different: None,
            }),
        };
        let base = base.map(|base| &self.snapshots[base]).filter(|base| !base.is_expired);
        let changes = base.map(|base| changes_between(base, snapshot));
        Box::new(MemoryVersion { table: &self.table, snapshot, info, changes })
    }
}

fn changes_between(base: &Snapshot, next: &Snapshot) -> Changes {
    let mut changes = Changes::default();
    for (location, file) in base.files.iter().chain(&next.files) {
        let deleted_rows =
            |snapshot: &Snapshot| snapshot.files.get(location).map(|file| file.deleted.rows.len());
        if deleted_rows(base) != deleted_rows(next) {
            let change = FileChange {
                is_removed: deleted_rows(next).is_none(),
                is_rewritten: false,
                previous_deleted_rows: deleted_rows(base),
            };
            changes.files.insert(file.id, change);
        }
    }
    changes
}

impl Source for MemorySource {
    fn find_pending(&mut self, base: Option<&Position>, history: History) -> Result<usize> {
        let first = match (base, history) {
            (Some(base), _) => version_of(base) + 1,
            (None, History::All) => 0,
            (None, History::Latest) => self.snapshots.len() - 1,
        };
        let later = first..self.snapshots.len();
        self.pending = later.filter(|number| !self.snapshots[*number].is_expired).collect();
        Ok(self.pending.len())
    }

    fn pending_version(
        &self,
        index: usize,
        base: Option<&Position>,
    ) -> Result<Box<dyn Version + '_>> {
        Ok(self.version(self.pending[index], base.map(version_of)))
    }

    fn commit_time_ms(&self, _index: usize) -> Result<i64> {
        Ok(now_ms())
    }

    fn version_at(&self, position: &Position) -> Result<Box<dyn Version + '_>> {
        Ok(self.version(version_of(position), None))
    }
}

struct MemoryVersion<'a> {
    table: &'a MemoryTable,
    snapshot: &'a Snapshot,
    info: VersionInfo,
    changes: Option<Changes>,
}

impl Version for MemoryVersion<'_> {
    fn info(&self) -> &VersionInfo {
        &self.info
    }

    fn changes(&self) -> Result<Option<&Changes>> {
        Ok(self.changes.as_ref())
    }

    fn scan(&self, request: &ScanRequest<'_>, sink: &Sink<'_>) -> Result<()> {
        lock(&self.table.scans).push(request.scope);
        let is_wanted = |file: &&DataFile| match (request.scope, &self.changes) {
            (ScanScope::ChangedFiles, Some(changes)) => changes.files.contains_key(&file.id),
            _ => true,
        };
        sink(self.snapshot.files.values().filter(is_wanted).cloned().collect())
    }
}
