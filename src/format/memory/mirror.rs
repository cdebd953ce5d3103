//! An in-memory table as a [`Mirror`].

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::source::MemorySource;
use super::table::{MemoryTable, Snapshot};
use crate::error::Result;
use crate::format::{Commit, Draft, DraftRequest, Inconsistency, Mirror, Source, stored_state};
use crate::model::{DataFile, FileId, Generation, Location, Schema, State};
use crate::parallel::{self, lock};

pub struct MemoryMirror {
    root: Location,
    /// The versions as of opening, followed by the staged one, if there is one.
    snapshots: Vec<Snapshot>,
    has_staged: bool,
    state: Option<State>,
}

impl MemoryMirror {
    pub fn open(root: &Location) -> Result<Self> {
        let table = MemoryTable::find(root);
        let snapshots = table.map(|table| lock(&table.snapshots).clone()).unwrap_or_default();
        let json = snapshots.last().and_then(|head| head.state.as_ref());
        let state = json.map(|json| stored_state::decode(json, root)).transpose()?;
        Ok(Self { root: root.clone(), snapshots, has_staged: false, state })
    }
}

impl Mirror for MemoryMirror {
    fn state(&self) -> Option<&State> {
        self.state.as_ref()
    }

    fn foreign_head(&self) -> Option<Location> {
        None
    }

    fn draft<'a>(&'a mut self, request: DraftRequest<'a>) -> Result<Box<dyn Draft + 'a>> {
        let previous = self.snapshots.last().map(|head| head.files.clone()).unwrap_or_default();
        let mut kept = previous.clone();
        kept.retain(|_, file| {
            request.changes.is_some_and(|changes| !changes.files.contains_key(&file.id))
        });
        Ok(Box::new(MemoryDraft { mirror: self, previous, files: Mutex::new(kept) }))
    }

    fn is_commit_due(&self) -> bool {
        self.has_staged
    }

    fn commit(&mut self) -> Result<Commit> {
        if std::mem::take(&mut self.has_staged) {
            let table = MemoryTable::find_or_create(&self.root);
            let mut committed = lock(&table.snapshots);
            if committed.len() + 1 != self.snapshots.len() {
                return Ok(Commit::Conflict);
            }
            committed.extend(self.snapshots.last().cloned());
        }
        Ok(Commit::Done)
    }

    fn collect_garbage(&self) -> Result<()> {
        Ok(())
    }

    fn reread(&self) -> Result<Box<dyn Source>> {
        Ok(Box::new(MemorySource::open(&self.root)?))
    }

    fn audit(&self) -> Result<Vec<Inconsistency>> {
        Ok(Vec::new())
    }
}

struct MemoryDraft<'a> {
    mirror: &'a mut MemoryMirror,
    previous: BTreeMap<Location, DataFile>,
    files: Mutex<BTreeMap<Location, DataFile>>,
}

impl Draft for MemoryDraft<'_> {
    fn deleted_rows(&self, id: FileId) -> Option<u64> {
        self.previous.values().find(|file| file.id == id).map(|file| file.deleted.rows.len())
    }

    fn generation(&self) -> Generation {
        Generation(self.mirror.snapshots.len() as u64)
    }

    fn add(&self, files: Vec<DataFile>) -> Result<()> {
        lock(&self.files).extend(files.into_iter().map(|file| (file.location.clone(), file)));
        Ok(())
    }

    fn finish(&mut self) -> Result<u64> {
        Ok(lock(&self.files).len() as u64)
    }

    fn stage(self: Box<Self>, state: State) -> Result<()> {
        self.mirror.snapshots.push(Snapshot {
            schema: Schema::clone(&state.schema),
            files: parallel::into_inner(self.files),
            state: Some(stored_state::encode(&state)),
            is_expired: false,
        });
        self.mirror.state = Some(state);
        self.mirror.has_staged = true;
        Ok(())
    }
}
