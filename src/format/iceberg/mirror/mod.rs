//! An Iceberg table as a [`Mirror`]: numbered metadata files, each created only if it is absent.

mod audit;
mod draft;
mod evolve;
mod files;
mod gc;
mod head;
mod index;
mod manifest_writer;
mod manifests;
mod summary;

use super::metadata::{self, MetadataLogEntry, TableMetadata};
use crate::clock::now_ms;
use crate::error::{Error, InFile, Result};
use crate::format::{Commit, Draft, DraftRequest, Mirror, Source};
use crate::format::{HeadFile, Inconsistency, Inheritance, stored_state};
use crate::model::Location;
use crate::model::{FieldId, Finding, MirrorSchema, State};
use crate::storage::Storage;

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
    root: Location,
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
    inherited: Option<Inheritance>,
}

impl IcebergMirror {
    /// Refuses a directory that holds a table that we did not write.
    pub fn open(storage: &Storage, root: &Location) -> Result<Self> {
        let seen_ms = now_ms();
        let (head, found) = Head::find(storage, root)?;
        let (metadata, state) = found.unzip();
        Ok(Self { head, metadata, state, seen_ms, ..Self::blank(storage, root) })
    }

    fn blank(storage: &Storage, root: &Location) -> Self {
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
    pub fn taking_over(
        storage: &Storage,
        root: &Location,
        old: super::source::Head,
        note: Option<Finding>,
    ) -> Result<Self> {
        let mut schema = super::source::fields(&old.metadata, old.metadata.current_schema_id)
            .in_file(&old.file)?;
        schema.last_id = FieldId(old.metadata.last_column_id);
        let inheritance = Inheritance { schema: MirrorSchema::from_stored(schema), note };
        let number = metadata::leading_number(old.file.name());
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
        Ok(Self { head, metadata, inherited: Some(inheritance), ..Self::blank(storage, root) })
    }

    /// Whether a commit may go ahead. After so long, housekeeping may have deleted its files, or
    /// the version that its put-if-absent must collide with.
    fn is_current(&self, state: &State) -> Result<bool> {
        if !state.options.half_grace_has_passed(self.seen_ms, now_ms()) {
            return Ok(true);
        }
        let highest = match head::highest(&self.storage, &self.root, Some(self.head.number)) {
            // UniForm's files, which are being taken over in place, have no such numbers.
            Err(Error::Refused(_)) => None,
            highest => highest?,
        };
        Ok(highest <= Some(self.head.number) && self.files.staged.all_still_exist()?)
    }

    fn head_location(&self) -> Location {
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

    fn foreign_head(&self) -> Option<Location> {
        self.head.is_foreign.then(|| self.head_location())
    }

    fn draft<'a>(&'a mut self, request: DraftRequest<'a>) -> Result<Box<dyn Draft + 'a>> {
        Ok(Box::new(draft::SnapshotDraft::begin(self, request)?))
    }

    fn is_commit_due(&self) -> bool {
        self.staged >= BATCH
    }

    fn head_file(&self) -> Option<HeadFile> {
        let revision = format!("{:x}", self.committed()?.current_snapshot_id?);
        Some(HeadFile { location: self.head_location(), revision })
    }

    fn inheritance(&self) -> Option<&Inheritance> {
        self.inherited.as_ref()
    }

    fn reread(&self) -> Result<Box<dyn Source>> {
        let head = super::source::Head::of_file(&self.storage, &self.head_location())?;
        Ok(Box::new(super::source::IcebergSource::of_mirror(&self.storage, &self.root, head)))
    }

    fn audit(&self) -> Result<Vec<Inconsistency>> {
        audit::audit(self)
    }

    fn collect_garbage(&self) -> Result<()> {
        let Some((metadata, state)) = self.committed().zip(self.state()) else { return Ok(()) };
        let first =
            metadata.properties.get(FIRST_KEY).and_then(|number| number.parse().ok()).unwrap_or(0);
        gc::collect_garbage(
            &self.storage,
            &self.root,
            (self.head.number, metadata),
            first,
            now_ms() - state.options.grace_ms(),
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
            metadata.properties.insert(STATE_KEY.into(), stored_state::encode(state));
            metadata.properties.insert(NUMBER_KEY.into(), number.to_string());
            if self.inherited.take().is_some() {
                metadata.properties.insert(FIRST_KEY.into(), number.to_string());
            } else if self.head.number > 0 {
                let metadata_file = metadata::numbered_file(&self.root, self.head.number).into();
                let log = &mut metadata.metadata_log;
                log.push(MetadataLogEntry { timestamp_ms: self.head.updated_ms, metadata_file });
                log.drain(..log.len().saturating_sub(METADATA_LOG));
            }
            let bytes = serde_json::to_vec(metadata).unwrap_or_default();
            self.seen_ms = now_ms();
            let created = self
                .storage
                .put_if_absent(&metadata::numbered_file(&self.root, number), bytes.into());
            if matches!(created, Ok(false)) {
                return Ok(Commit::Conflict);
            }
            // After an error the commit may have happened, so its files must stay.
            self.files.staged.keep();
            created?;
            // If the request itself was held up, its number may have been used and tidied away
            // since.
            if state.options.half_grace_has_passed(self.seen_ms, now_ms())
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
