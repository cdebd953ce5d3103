//! Tells in one or two requests that a source has not changed since the last sync.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::discover::{SourceRef, Table};
use crate::error::Result;
use crate::format::{ChangeProbe, NextCommit};
use crate::model::location::file_name;
use crate::parallel::lock;
use crate::storage::Storage;

/// An idle table is still synced this often, to collect garbage and repair what others broke.
const FULL_SYNC_INTERVAL: Duration = Duration::from_secs(3600);
/// In an object store, looking for the files of another kind of writer costs a further request.
const OTHER_WRITERS_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct IdleCheck {
    probe: ChangeProbe,
    /// The ETag of the probe's head, which shows if that file is replaced. A catalog needs none.
    head_etag: Option<String>,
    created: Instant,
    other_writers_checked: Arc<Mutex<Instant>>,
}

impl IdleCheck {
    /// This takes a request. `None` if that fails, so that the next turn is a full sync.
    pub fn new(table: &Table, probe: ChangeProbe) -> Option<Self> {
        let head_etag = match table.source {
            SourceRef::Catalog(_) => None,
            _ => Some(table.storage().etag(&probe.head).ok()?),
        };
        let created = Instant::now();
        Some(Self { probe, head_etag, created, other_writers_checked: Arc::new(created.into()) })
    }

    pub fn sync_can_be_skipped(&self, table: &Table) -> bool {
        self.created.elapsed() < FULL_SYNC_INTERVAL && self.is_unchanged(table).unwrap_or(false)
    }

    fn is_unchanged(&self, table: &Table) -> Result<bool> {
        let ChangeProbe { head, next, .. } = &self.probe;
        let storage = table.storage();
        if let SourceRef::Catalog(name) = &table.source {
            let entry = table.source_catalog()?.load(name, storage)?;
            return Ok(file_name(&entry.metadata_location) == head.name());
        }
        if Some(storage.etag(head)?) != self.head_etag {
            return Ok(false);
        }
        let has_next_commit = match (&table.source, next) {
            // The user has asked for this one version.
            (SourceRef::HeadFile(..), _) => return Ok(true),
            (_, NextCommit::File(file)) => storage.exists(file)?,
            (_, NextCommit::Prefix(prefix)) => {
                storage.has_file_with_prefix(&head.parent(), prefix)?
            }
        };
        Ok(!has_next_commit && !self.another_writer_has_begun(storage)?)
    }

    fn another_writer_has_begun(&self, storage: &Storage) -> Result<bool> {
        let ChangeProbe { head, other_writers_prefix, .. } = &self.probe;
        let Some(prefix) = other_writers_prefix else { return Ok(false) };
        let mut checked = lock(&self.other_writers_checked);
        if !head.is_local() && checked.elapsed() < OTHER_WRITERS_INTERVAL {
            return Ok(false);
        }
        *checked = Instant::now();
        storage.has_file_with_prefix(&head.parent(), prefix)
    }
}
