//! Reads every version of a mirror that a reader may rely on, and compares it with the source.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::clock::now_ms;
use crate::error::{Error, Result};
use crate::format::memory::MemoryTable;
use crate::format::{Deletes, Mirror, MirrorFormat, ScanRequest, ScanScope, Version};
use crate::model::{CopyName, FileId, History, Location, State};
use crate::parallel::{into_inner, lock};
use crate::storage::Storage;

/// The deleted rows of each file.
type Content = BTreeMap<FileId, Vec<u64>>;

pub struct Oracle {
    storage: Storage,
    format: &'static dyn MirrorFormat,
    root: Location,
    /// Of each version of the source.
    contents: Vec<Content>,
    /// Each head that has been seen, and when it was last the head. The newest is the last.
    heads: Vec<(Box<dyn Mirror>, i64)>,
}

impl Oracle {
    pub fn new(format: &'static dyn MirrorFormat, source_root: &Location) -> Self {
        let storage = Storage::new(Default::default()).unwrap();
        let root = format.default_location(source_root);
        storage.trust(&root);
        Self { storage, format, root, contents: Vec::new(), heads: Vec::new() }
    }

    pub fn record_version(&mut self, source: &MemoryTable) {
        let files = source.newest().files.into_values();
        let entries = files.map(|file| (file.id, file.deleted.rows.iter().collect()));
        self.contents.push(entries.collect());
    }

    /// The clock must have stood still since the store changed.
    pub fn check(&mut self) -> Result<()> {
        let head = self.format.open_mirror(&self.storage, &self.root)?;
        if let Some((previous, until_ms)) = self.heads.last_mut() {
            *until_ms = now_ms();
            assert!(source_version(&*head) >= source_version(&**previous), "the head went back");
            if head.commit_files().unwrap().head == previous.commit_files().unwrap().head {
                self.heads.pop();
            }
        }
        let Some(state) = head.state().cloned() else { return Ok(()) };
        self.check_retained_versions(&*head, &state)?;

        self.heads.push((head, now_ms()));
        self.heads
            .retain(|(_, until_ms)| (0..state.options.grace_ms()).contains(&(now_ms() - until_ms)));
        for (head, _) in &self.heads {
            let content = self.read(&*head.reread()?.pending_version(0, None)?)?;
            assert_eq!(content, self.contents[source_version(&**head).unwrap()]);
        }
        Ok(())
    }

    pub fn head_time_ms(&self) -> i64 {
        self.heads.last().unwrap().0.committed_ms().unwrap()
    }

    fn check_retained_versions(&self, head: &dyn Mirror, state: &State) -> Result<()> {
        let retention = state.retention().unwrap();
        let mut table = head.reread()?;
        let count = table.find_pending(None, History::All)?;
        for index in (0..count).rev().take(retention.max_versions as usize).skip(1) {
            if table.commit_time_ms(index)? >= now_ms() - retention.max_age_ms {
                let content = self.read(&*table.pending_version(index, None)?)?;
                assert!(self.contents.contains(&content), "a version that the source never had");
            }
        }
        Ok(())
    }

    fn read(&self, version: &dyn Version) -> Result<Content> {
        let schema = version.info().schema.as_deref().unwrap();
        let request = ScanRequest { schema, scope: ScanScope::AllFiles, deletes: Deletes::Resolve };
        let files = Mutex::new(Vec::new());
        version.scan(&request, &|batch| {
            lock(&files).extend(batch);
            Ok(())
        })?;
        let mut content = Content::new();
        for file in into_inner(files) {
            if !self.storage.exists(&file.location)? {
                return Err(Error::Missing(file.location));
            }
            let id = FileId::in_mirror(&file.location, &self.root);
            assert!(content.insert(id, file.deleted.rows.iter().collect()).is_none());
        }
        Ok(content)
    }

    /// Once only the head is retained, no other copy of a finished commit may be left.
    pub fn check_old_copies_are_gone(&self) -> Result<()> {
        let head = self.format.open_mirror(&self.storage, &self.root)?;
        let newest = head.copies_in_use()?.unwrap().up_to;
        let directory = CopyName::directory(&self.root);
        let names = self.storage.list(&directory, "")?;
        let copies =
            names.iter().filter_map(|name| CopyName::of(&directory.join(name), &self.root));
        let stored = copies.filter(|copy| copy.generation <= newest).count();
        assert_eq!(stored as u64, head.state().unwrap().copies.files, "{names:?}");
        Ok(())
    }
}

fn source_version(mirror: &dyn Mirror) -> Option<usize> {
    Some(mirror.state()?.position.version.parse().unwrap())
}
