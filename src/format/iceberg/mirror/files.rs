//! The mirror's own files: those that are staged, and a cache of those just read or written.

use std::collections::HashMap;
use std::sync::Mutex;

use bytes::Bytes;

use crate::error::{Error, Result};
use crate::model::{Generation, Location};
use crate::parallel::lock;
use crate::storage::{Storage, Uploads};

/// Enough for the small manifests that one version writes and the next versions merge.
const MAX_CACHED_BYTES: usize = 8 << 20;

/// The generation of the files that the snapshot with this sequence number brings in.
pub fn generation(sequence_number: i64) -> Generation {
    Generation(sequence_number.unsigned_abs())
}

pub struct Files {
    storage: Storage,
    /// The uploads of the snapshots that are staged.
    pub staged: Uploads,
    cache: Mutex<Cache>,
}

#[derive(Default)]
struct Cache {
    files: HashMap<Location, Bytes>,
    size: usize,
}

impl Files {
    pub fn new(storage: &Storage) -> Self {
        Self { storage: storage.clone(), staged: Uploads::new(storage), cache: Mutex::default() }
    }

    /// Puts a file in the cache. A cache that is full is emptied first.
    pub fn remember(&self, location: &Location, bytes: &Bytes) {
        let mut cache = lock(&self.cache);
        if cache.size + bytes.len() > MAX_CACHED_BYTES {
            cache.files.clear();
            cache.size = 0;
        }
        cache.size += bytes.len();
        cache.files.insert(location.clone(), bytes.clone());
    }

    pub fn get(&self, location: &Location) -> Result<Bytes> {
        if let Some(bytes) = lock(&self.cache).files.get(location) {
            return Ok(bytes.clone());
        }
        // The file may still be on its way to the store.
        self.staged.finish()?;
        let bytes = self.storage.get(location).map_err(Error::for_mirror_file)?;
        self.remember(location, &bytes);
        Ok(bytes)
    }
}
