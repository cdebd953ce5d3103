//! The mirror's own files: those that are staged, and those just read or written.

use bytes::Bytes;

use crate::error::{Error, Result};
use crate::format::iceberg::manifest::Parts;
use crate::model::{Generation, Location};
use crate::storage::{Storage, Uploads};

/// The generation of the files that the snapshot with this sequence number brings in.
pub fn generation(sequence_number: i64) -> Generation {
    Generation(sequence_number.unsigned_abs())
}

pub struct Files {
    /// It remembers what it reads.
    pub storage: Storage,
    /// The uploads of the snapshots that are staged.
    pub staged: Uploads,
}

impl Files {
    pub fn new(storage: &Storage) -> Self {
        Self { storage: storage.remembering(), staged: Uploads::new(storage) }
    }

    pub fn get(&self, location: &Location) -> Result<Bytes> {
        if let Some(bytes) = self.storage.recall(location) {
            return Ok(bytes);
        }
        // The file may still be on its way to the store.
        self.staged.finish()?;
        self.storage.get(location).map_err(Error::for_mirror_file)
    }

    pub fn get_parts(&self, manifest: &Location, parts: &Parts) -> Result<Vec<Bytes>> {
        self.staged.finish()?;
        self.storage.get_ranges(manifest, &parts.ranges()).map_err(Error::for_mirror_file)
    }
}
