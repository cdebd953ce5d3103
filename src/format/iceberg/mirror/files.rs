//! The mirror's own files: those that are staged, and a cache of those just read or written.

use crate::model::Location;
use std::collections::HashMap;
use std::sync::Mutex;

use bytes::Bytes;

use crate::error::{Error, Result};
use crate::parallel::lock;
use crate::storage::{Storage, Uploads};

/// Enough for the small manifests that one version writes and the next ones merge.
const CACHED: usize = 8 << 20;

pub struct Files {
    storage: Storage,
    /// The files of the snapshots that are staged.
    pub staged: Uploads,
    cache: Mutex<(HashMap<Location, Bytes>, usize)>,
}

impl Files {
    pub fn new(storage: &Storage) -> Self {
        let (staged, storage) = (Uploads::new(storage), storage.clone());
        Self { storage, staged, cache: Mutex::default() }
    }

    pub fn remember(&self, location: &Location, bytes: &Bytes) {
        let (files, size) = &mut *lock(&self.cache);
        if *size + bytes.len() > CACHED {
            files.clear();
            *size = 0;
        }
        *size += bytes.len();
        files.insert(location.to_owned(), bytes.clone());
    }

    pub fn get(&self, location: &Location) -> Result<Bytes> {
        if let Some(bytes) = lock(&self.cache).0.get(location) {
            return Ok(bytes.clone());
        }
        self.staged.finish()?;
        let bytes = self.storage.get(location).map_err(Error::for_mirror_file)?;
        self.remember(location, &bytes);
        Ok(bytes)
    }
}
