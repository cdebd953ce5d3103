//! An Iceberg table as a [`Mirror`]: numbered metadata files, each created only if it is absent.

mod audit;
mod draft;
mod evolve;
mod files;
mod head;
mod index;
mod manifests;
mod summary;
mod tidy;

use serde_json::json;

use super::metadata::{self, MetadataLogEntry, TableMetadata};
use crate::error::{Error, InFile, Result};
use crate::format::{Commit, Draft, Mirror, Plan, Source};
use crate::model::text::now_ms;
use crate::model::{State, Table};
use crate::storage::Storage;
use crate::storage::location::parent_and_name;
use files::Files;
use head::Head;
use manifests::Manifests;

/// The table property that holds our [`State`].
const STATE_KEY: &str = "lakemirror.state";
/// The key of the source's version in each snapshot's summary.
pub const POSITION_KEY: &str = "lakemirror.position";
/// The key, in each snapshot's summary, of [`TableMetadata::shape`]. It shows if another writer has
/// changed the schema or the spec since.
pub const SHAPE_KEY: &str = "lakemirror.shape";
/// The table property that holds the number of the metadata file that we wrote it in. Another
/// writer copies it into a file with another number.
const NUMBER_KEY: &str = "lakemirror.metadata-version";

/// The table property that holds the number of our first metadata file, after a takeover.
const FIRST_KEY: &str = "lakemirror.first-metadata-version";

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
    /// When the head was last known to be the head.
    seen_ms: i64,
    /// The columns of a mirror that is being taken over.
    inherited: Option<Table>,
}

impl IcebergMirror {
    /// Refuses a directory that holds a table that we did not write.
    pub fn open(storage: &Storage, root: &str) -> Result<Self> {
        let seen_ms = now_ms();
        let (head, found) = Head::find(storage, root)?;
        let (metadata, state) = found.unzip();
        Ok(Self { head, metadata, state, seen_ms, ..Self::blank(storage, root) })
    }

    fn blank(storage: &Storage, root: &str) -> Self {
        Self {
            root: root.to_owned(),
            storage: storage.clone(),
            head: Head::default(),
            metadata: None,
            state: None,
            staged: 0,
            manifests: None,
            files: Files::new(storage),
            seen_ms: now_ms(),
            inherited: None,
        }
    }

    /// A mirror at `root` whose first commit continues `old`: its uuid, field ids and numbering.
    pub fn taking_over(storage: &Storage, root: &str, old: super::Head) -> Result<Self> {
        let mut table = super::source::fields(&old.metadata, old.metadata.current_schema_id)
            .in_file(&old.file)?;
        table.last_id = old.metadata.last_column_id;
        let number = metadata::leading_number(parent_and_name(&old.file).1);
        let head = Head::after(number.parse().unwrap_or(0));
        let TableMetadata { sort_orders, properties, default_sort_order_id, metadata_log, .. } =
            TableMetadata::blank();
        let metadata = Some(TableMetadata {
            sort_orders,
            properties,
            default_sort_order_id,
            metadata_log,
            ..old.metadata
        });
        Ok(Self { head, metadata, inherited: Some(table), ..Self::blank(storage, root) })
    }

    /// Whether a commit may go ahead. After so long, housekeeping may have deleted its files, or
    /// the version that its put-if-absent must collide with.
    fn is_current(&self, state: &State) -> Result<bool> {
        if !state.shaping.is_long_ago(self.seen_ms) {
            return Ok(true);
        }
        let highest = match head::highest(&self.storage, &self.root, Some(self.head.number)) {
            // UniForm's files, which are being taken over in place, have no such numbers.
            Err(Error::Refused(_)) => None,
            highest => highest?,
        };
        Ok(highest <= Some(self.head.number) && self.files.staged.are_whole()?)
    }

    pub fn head_file(&self) -> String {
        metadata::numbered_file(&self.root, self.head.number)
    }

    /// The metadata at the head, if there is one and nothing is staged.
    pub fn committed(&self) -> Option<&TableMetadata> {
        self.metadata.as_ref().filter(|_| self.staged == 0 && self.state.is_some())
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

    fn inherited(&self) -> Option<&Table> {
        self.inherited.as_ref()
    }

    fn reread(&self) -> Result<Box<dyn Source>> {
        let head = super::Head::of_file(&self.storage, &self.head_file())?;
        Ok(Box::new(super::IcebergSource::of_mirror(&self.storage, &self.root, head)))
    }

    fn flaws(&self) -> Result<Vec<(String, String)>> {
        audit::flaws(self)
    }

    fn tidy(&self) -> Result<()> {
        let Some((metadata, state)) = self.committed().zip(self.state()) else { return Ok(()) };
        let first =
            metadata.properties.get(FIRST_KEY).and_then(|number| number.parse().ok()).unwrap_or(0);
        tidy::tidy(
            &self.storage,
            &self.root,
            (self.head.number, metadata),
            first,
            now_ms() - state.shaping.grace_ms(),
        )
    }

    fn commit(&mut self) -> Result<Commit> {
        self.files.staged.finish()?;
        if let (Some(state), 1..) = (&self.state, self.staged)
            && !self.is_current(state)?
        {
            return Ok(Commit::Conflict);
        }
        if let (Some(metadata), Some(state), 1..) = (&mut self.metadata, &self.state, self.staged) {
            let number = self.head.number + 1;
            metadata.properties.insert(STATE_KEY.into(), json!(state).to_string());
            metadata.properties.insert(NUMBER_KEY.into(), number.to_string());
            if self.inherited.take().is_some() {
                metadata.properties.insert(FIRST_KEY.into(), number.to_string());
            } else if self.head.number > 0 {
                let metadata_file = metadata::numbered_file(&self.root, self.head.number);
                let log = &mut metadata.metadata_log;
                log.push(MetadataLogEntry { timestamp_ms: self.head.updated_ms, metadata_file });
                log.drain(..log.len().saturating_sub(METADATA_LOG));
            }
            let bytes = serde_json::to_vec(metadata).unwrap_or_default();
            self.seen_ms = now_ms();
            let created =
                self.storage.create(&metadata::numbered_file(&self.root, number), bytes.into());
            if matches!(created, Ok(false)) {
                return Ok(Commit::Conflict);
            }
            // After an error the commit may have happened, so its files must stay.
            self.files.staged.keep();
            created?;
            // If the request itself was held up, its number may have been used and tidied away since.
            if state.shaping.is_long_ago(self.seen_ms)
                && head::highest(&self.storage, &self.root, None)? > Some(number)
            {
                if !self.storage.exists(&metadata::numbered_file(&self.root, number + 1))? {
                    self.storage.delete(&metadata::numbered_file(&self.root, number))?;
                }
                return Ok(Commit::Conflict);
            }
            self.head.advance(number, metadata.last_updated_ms);
            self.staged = 0;
        }
        self.head.repair_hint(&self.storage, &self.root)?;
        Ok(Commit::Done)
    }
}
