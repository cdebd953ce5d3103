//! Files written in the background ahead of a commit.

use std::collections::VecDeque;
use std::sync::Mutex;

use bytes::Bytes;
use object_store::ObjectStoreExt;
use tokio::task::JoinHandle;

use super::{Storage, failure};
use crate::error::{Error, Result};
use crate::parallel::{self, lock, take};
use crate::runtime;

/// Bounds the memory that unwritten files take.
const IN_FLIGHT: usize = 32;

type Write = JoinHandle<Result<()>>;

/// New files that nothing refers to yet. Dropping this deletes them; [`Uploads::keep`] does not.
pub struct Uploads {
    storage: Storage,
    /// The writes under way, and the first that failed.
    running: Mutex<(VecDeque<Write>, Option<Error>)>,
    files: Mutex<Vec<String>>,
}

impl Uploads {
    pub fn new(storage: &Storage) -> Self {
        Self { storage: storage.clone(), running: Mutex::default(), files: Mutex::default() }
    }

    /// Starts to write a file whose name no other writer can have chosen.
    pub fn put(&self, location: &str, bytes: Bytes) -> Result<()> {
        let (store, path) = self.storage.open(location)?;
        let location = location.to_owned();
        lock(&self.files).push(location.clone());
        let task = runtime::spawn(async move {
            store.put(&path, bytes.into()).await.map(drop).map_err(|e| failure(&location, e))
        })?;
        lock(&self.running).0.push_back(task);
        self.settle(IN_FLIGHT)
    }

    /// Waits until every file is durable. Once a write has failed, so does every call of this.
    pub fn finish(&self) -> Result<()> {
        self.settle(0)
    }

    /// Waits until at most `limit` writes are under way.
    fn settle(&self, limit: usize) -> Result<()> {
        let (running, failure) = &mut *lock(&self.running);
        while running.len() > limit {
            if let Some(Err(error)) = running.pop_front().map(|task| runtime::wait(task)?) {
                failure.get_or_insert(error);
            }
        }
        failure.clone().map_or(Ok(()), Err)
    }

    /// Takes over the files of `other`.
    pub fn adopt(&self, other: &Uploads) -> Result<()> {
        other.settle(IN_FLIGHT)?;
        lock(&self.running).0.extend(take(&other.running).0);
        lock(&self.files).extend(take(&other.files));
        self.settle(IN_FLIGHT)
    }

    /// Whether every file is still there. Housekeeping deletes those of a sync that takes too long.
    pub fn are_whole(&self) -> Result<bool> {
        let files = lock(&self.files).clone();
        let width = files.first().map_or(1, |file| Storage::width(file));
        Ok(parallel::map(files, width, |file| self.storage.exists(&file))?
            .into_iter()
            .all(|exists| exists))
    }

    /// Leaves the files in place, because a commit does or may refer to them.
    pub fn keep(&self) {
        lock(&self.files).clear();
    }
}

impl Drop for Uploads {
    fn drop(&mut self) {
        // A file that cannot be deleted is only an orphan.
        let _ = self.finish();
        let files = take(&self.files);
        let width = files.first().map_or(1, |file| Storage::width(file));
        let _ = parallel::map(files, width, |file| self.storage.delete(&file));
    }
}
