//! Tells in one or two requests that a source has not changed since the last sync.

use std::time::{Duration, Instant};

use crate::discover::{SourceRef, Table};
use crate::error::Result;
use crate::format::{ChangeProbe, NextCommit};
use crate::model::location::file_name;

/// An idle table is still synced this often, to collect garbage and repair what others broke.
const FULL_SYNC_INTERVAL: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct IdleCheck {
    probe: ChangeProbe,
    /// The ETag of the probe's head, which shows if that file is replaced. A catalog needs none.
    head_etag: Option<String>,
    created: Instant,
}

impl IdleCheck {
    /// This takes a request. `None` if that fails, so that the next turn is a full sync.
    pub fn new(table: &Table, probe: ChangeProbe) -> Option<Self> {
        let head_etag = match table.source {
            SourceRef::Catalog(_) => None,
            _ => Some(table.storage().etag(&probe.head).ok()?),
        };
        Some(Self { probe, head_etag, created: Instant::now() })
    }

    pub fn sync_can_be_skipped(&self, table: &Table) -> bool {
        self.created.elapsed() < FULL_SYNC_INTERVAL && self.is_unchanged(table).unwrap_or(false)
    }

    fn is_unchanged(&self, table: &Table) -> Result<bool> {
        let ChangeProbe { head, next } = &self.probe;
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
            (SourceRef::HeadFile(..), _) => false,
            (_, NextCommit::File(file)) => storage.exists(file)?,
            (_, NextCommit::Prefix(prefix)) => {
                storage.has_file_with_prefix(&head.parent(), prefix)?
            }
        };
        Ok(!has_next_commit)
    }
}
