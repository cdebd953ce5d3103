//! An Iceberg table as a [`Mirror`]: numbered metadata files, each created only if it is absent.

mod draft;
mod evolve;
mod files;
mod head;
mod index;
mod manifests;
mod summary;

use serde_json::json;

use super::metadata::{self, MetadataLogEntry, TableMetadata};
use crate::error::Result;
use crate::format::{Commit, Draft, Mirror, Plan};
use crate::model::State;
use crate::storage::Storage;
use files::Files;
use head::Head;
use manifests::Manifests;

/// The table property that holds our [`State`].
const STATE_KEY: &str = "lakemirror.state";
/// The key of the source's version in each snapshot's summary.
pub const POSITION_KEY: &str = "lakemirror.position";
/// The table property that holds the number of the metadata file that we wrote it in. Another
/// writer copies it into a file with another number.
const NUMBER_KEY: &str = "lakemirror.metadata-version";

/// A commit rewrites the whole metadata file, so a backlog goes in batches of snapshots. They are
/// fewer than a mirror keeps, so that a catalog that follows each commit sees every parent.
const BATCH: usize = 50;
/// How many earlier metadata files a metadata file names.
const METADATA_LOG: usize = 10;

pub struct IcebergMirror {
    root: String,
    storage: Storage,
    head: Head,
    /// The head's metadata with the staged snapshots.
    metadata: Option<TableMetadata>,
    state: Option<State>,
    staged: usize,
    /// The manifests of the last snapshot, once they have been needed.
    manifests: Option<Manifests>,
    files: Files,
}

impl IcebergMirror {
    /// Refuses a directory that holds a table that we did not write.
    pub fn open(storage: &Storage, root: &str) -> Result<Self> {
        let (head, found) = Head::find(storage, root)?;
        let (metadata, state) = found.unzip();
        let (root, files, storage) = (root.to_owned(), Files::new(storage), storage.clone());
        Ok(Self { root, storage, head, metadata, state, staged: 0, manifests: None, files })
    }

    pub fn head_file(&self) -> String {
        metadata::numbered_file(&self.root, self.head.number)
    }

    /// The metadata at the head, if there is one and nothing is staged.
    pub fn committed(&self) -> Option<&TableMetadata> {
        self.metadata.as_ref().filter(|_| self.staged == 0)
    }
}

impl Mirror for IcebergMirror {
    fn state(&self) -> Option<&State> {
        self.state.as_ref()
    }

    fn foreign_head(&self) -> Option<String> {
        self.head.is_foreign.then(|| self.head_file())
    }

    fn draft<'a>(&'a mut self, plan: Plan<'a>) -> Result<Box<dyn Draft + 'a>> {
        Ok(Box::new(draft::SnapshotDraft::begin(self, plan)?))
    }

    fn is_due(&self) -> bool {
        self.staged >= BATCH
    }

    fn commit(&mut self) -> Result<Commit> {
        if let (Some(metadata), Some(state), 1..) = (&mut self.metadata, &self.state, self.staged) {
            let number = self.head.number + 1;
            metadata.properties.insert(STATE_KEY.into(), json!(state).to_string());
            metadata.properties.insert(NUMBER_KEY.into(), number.to_string());
            if self.head.number > 0 {
                let metadata_file = metadata::numbered_file(&self.root, self.head.number);
                let log = &mut metadata.metadata_log;
                log.push(MetadataLogEntry { timestamp_ms: self.head.updated_ms, metadata_file });
                log.drain(..log.len().saturating_sub(METADATA_LOG));
            }
            let bytes = serde_json::to_vec(metadata).unwrap_or_default();
            self.files.staged.finish()?;
            let created =
                self.storage.create(&metadata::numbered_file(&self.root, number), bytes.into());
            if matches!(created, Ok(false)) {
                return Ok(Commit::Conflict);
            }
            // After an error the commit may have happened, so its files must stay.
            self.files.staged.keep();
            created?;
            self.head.advance(number, metadata.last_updated_ms);
            self.staged = 0;
        }
        self.head.repair_hint(&self.storage, &self.root)?;
        Ok(Commit::Done)
    }
}
