//! Files that are written in the background, ahead of the commit that will refer to them.

use std::collections::VecDeque;
use std::sync::Mutex;

use bytes::Bytes;
use object_store::ObjectStoreExt;
use tokio::task::JoinHandle;

use super::{MAX_READ, Storage, store_error};
use crate::error::{Error, Result};
use crate::model::Location;
use crate::parallel::{lock, take};
use crate::runtime;

/// Bounds the memory that unwritten files take.
const MAX_IN_FLIGHT: usize = 32;

/// New files that nothing refers to yet. Dropping this deletes them, unless [`Uploads::keep`] has
/// been called.
pub struct Uploads {
    storage: Storage,
    writes: Mutex<Writes>,
    files: Mutex<Vec<Location>>,
}

#[derive(Default)]
struct Writes {
    in_flight: VecDeque<JoinHandle<Result<()>>>,
    first_error: Option<Error>,
}

impl Uploads {
    pub fn new(storage: &Storage) -> Self {
        Self { storage: storage.clone(), writes: Mutex::default(), files: Mutex::default() }
    }

    /// Starts to write a file. Its name must be one that no other writer can have chosen.
    pub fn put(&self, location: &Location, bytes: Bytes) -> Result<()> {
        if bytes.len() as u64 > MAX_READ {
            return Err(Error::Precondition(format!(
                "{location} would be over {} MiB, which lakemirror could not read again. \
                 Compact the source's files, or shorten its schema",
                MAX_READ >> 20
            )));
        }
        let (store, path) = self.storage.open(location)?;
        let location = location.clone();
        lock(&self.files).push(location.clone());
        let write = runtime::spawn(async move {
            let written = store.put(&path, bytes.into()).await;
            written.map(drop).map_err(|cause| store_error(&location, cause))
        })?;
        lock(&self.writes).in_flight.push_back(write);
        self.wait_until_at_most(MAX_IN_FLIGHT)
    }

    /// Waits until every file is durable. Once a write has failed, every call of this fails.
    pub fn finish(&self) -> Result<()> {
        self.wait_until_at_most(0)
    }

    fn wait_until_at_most(&self, in_flight: usize) -> Result<()> {
        let mut writes = lock(&self.writes);
        while writes.in_flight.len() > in_flight
            && let Some(oldest) = writes.in_flight.pop_front()
        {
            if let Err(error) = runtime::wait(oldest).flatten() {
                writes.first_error.get_or_insert(error);
            }
        }
        writes.first_error.clone().map_or(Ok(()), Err)
    }

    /// Takes over the files of `other`.
    pub fn adopt(&self, other: &Uploads) -> Result<()> {
        other.wait_until_at_most(MAX_IN_FLIGHT)?;
        lock(&self.writes).in_flight.extend(take(&other.writes).in_flight);
        lock(&self.files).extend(take(&other.files));
        self.wait_until_at_most(MAX_IN_FLIGHT)
    }

    /// The first release's housekeeping deletes the files of a sync that outlasts the grace period.
    pub fn all_still_exist(&self) -> Result<bool> {
        let files = lock(&self.files).clone();
        self.storage.all_exist(files)
    }

    /// Leaves the files in place, because a commit refers to them or may do so.
    pub fn keep(&self) {
        lock(&self.files).clear();
    }
}

impl Drop for Uploads {
    fn drop(&mut self) {
        // A file that cannot be deleted is only an orphan, which garbage collection removes later.
        let _ = self.finish();
        let _ = self.storage.delete_all(take(&self.files));
    }
}
