//! How a snapshot differs from the base, found from the manifests that only one of them has.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use super::delete_changes::DeleteChanges;
use super::index::SourceIndex;
use super::reader::TableReader;
use super::snapshot::{Batch, SnapshotReader};
use crate::error::Result;
use crate::format::iceberg::manifest::{Entry, Partition, Parts, Selection};
use crate::format::iceberg::manifest_list::ManifestFile;
use crate::model::{Changes, DeletedRows, FileChange, FileId, FileMap, Location};
use crate::parallel::{self, lock};
use crate::storage::Storage;

#[derive(Default)]
pub struct Diff {
    pub changes: Changes,
    /// The data manifests that may list an added file, or that list a file in `deleted_rows`.
    /// Each has the parts that are enough, if there are such.
    manifests_to_scan: HashMap<Location, Option<Parts>>,
    /// No added file has a lower sequence number. A compaction can give a new file an old one.
    pub min_added_sequence_number: i64,
    /// The files of the base whose deleted rows change.
    pub deleted_rows: FileMap<DeletedRows>,
    /// The data manifests that the base lacks.
    new_manifests: HashSet<Location>,
    /// The files in `new_manifests` that the base has too.
    carried_over: foldhash::HashSet<FileId>,
}

impl Diff {
    pub fn new(snapshot: &SnapshotReader<'_>, base: &[ManifestFile]) -> Result<Self> {
        let new = ExclusiveManifests::find(&snapshot.manifests, base);
        let dropped = ExclusiveManifests::find(base, &snapshot.manifests);
        let new_manifests: HashSet<_> =
            new.data.iter().map(|manifest| manifest.location.clone()).collect();
        let oldest = new.data.iter().map(|manifest| manifest.min_sequence_number).min();
        let mut diff = Self {
            manifests_to_scan: new_manifests.iter().map(|it| (it.clone(), None)).collect(),
            new_manifests,
            min_added_sequence_number: oldest.unwrap_or(i64::MAX),
            ..Self::default()
        };
        if let Some(index) = &snapshot.table.index {
            index.forget(&dropped.data);
        }
        // If no manifest is dropped, every file in a new manifest is an added one.
        if !dropped.data.is_empty() {
            diff.compare_data_files(snapshot.table, &dropped.data, &new.data)?;
        }
        if let Some(deletes) = DeleteChanges::find(snapshot, &dropped.deletes, &new.deletes)? {
            diff.apply_delete_changes(snapshot, &deletes)?;
        }
        Ok(diff)
    }

    /// Whether the base lacks a file that is listed in one of the snapshot's manifests.
    pub fn adds(&self, manifest: &ManifestFile, file: FileId) -> bool {
        !self.carried_over.contains(&file) && self.new_manifests.contains(&manifest.location)
    }

    /// What must be read of one of the snapshot's data manifests to meet its added and changed files.
    pub fn select<'m>(&self, manifest: &'m ManifestFile) -> Option<Selection<'m>> {
        let parts = self.manifests_to_scan.get(&manifest.location)?.clone();
        Some(Selection { manifest, parts })
    }

    fn compare_data_files(
        &mut self,
        table: &TableReader,
        dropped: &[&ManifestFile],
        new: &[&ManifestFile],
    ) -> Result<()> {
        let id_of = |entry: &Entry| FileId::of(&table.paths.locate(&entry.path));
        let mut base_files = FileMap::default();
        table.for_each_entry(dropped, |manifest, entry| {
            base_files.insert(id_of(&entry), DataFileFacts::of(manifest, entry));
        })?;
        self.min_added_sequence_number = i64::MAX;
        table.for_each_entry(new, |manifest, entry| {
            let id = id_of(&entry);
            let facts = DataFileFacts::of(manifest, entry);
            if let Some(base_facts) = base_files.remove(&id) {
                if base_facts == facts {
                    self.carried_over.insert(id);
                    return;
                }
                // It was removed and added again, so other deletes may apply to it now.
                let change = FileChange { is_rewritten: true, ..FileChange::default() };
                self.changes.files.insert(id, change);
            }
            self.min_added_sequence_number =
                self.min_added_sequence_number.min(facts.sequence_number);
        })?;
        let removal = |id| (id, FileChange { is_removed: true, ..FileChange::default() });
        self.changes.files.extend(base_files.into_keys().map(removal));
        Ok(())
    }

    fn apply_delete_changes(
        &mut self,
        snapshot: &SnapshotReader<'_>,
        deletes: &DeleteChanges<'_>,
    ) -> Result<()> {
        let mut manifests = Vec::from_iter(snapshot.data_manifests());
        manifests.retain(|manifest| deletes.may_apply_within(manifest));
        let Search { selections, changed } =
            match self.search_by_index(snapshot, deletes, &manifests)? {
                Some(search) => search,
                None => {
                    let selections = manifests.into_iter().map(Selection::whole).collect();
                    self.search(snapshot, deletes, selections, |_| {})?
                }
            };
        let mut with_changes = HashSet::new();
        for (manifest, id, deleted) in changed {
            with_changes.insert(&manifest.location);
            self.changes.files.insert(id, FileChange::default());
            self.deleted_rows.insert(id, deleted);
        }
        for Selection { manifest, parts } in selections {
            if with_changes.contains(&manifest.location) {
                self.manifests_to_scan.entry(manifest.location.clone()).or_insert(parts);
            }
        }
        Ok(())
    }

    /// Reads only what the index says to. `None` unless that meets every file which the deletes name:
    /// a tool that moves a table may have rewritten its manifests, and their lists need not show it.
    fn search_by_index<'m>(
        &self,
        snapshot: &'m SnapshotReader<'_>,
        deletes: &DeleteChanges<'_>,
        manifests: &[&'m ManifestFile],
    ) -> Result<Option<Search<'m>>> {
        let TableReader { index, paths, .. } = snapshot.table;
        let index = index.as_ref().filter(|_| SourceIndex::is_worth_searching(manifests));
        let Some(index) = index else { return Ok(None) };
        let Some(mut named) = deletes.named_paths()? else { return Ok(None) };
        named.retain(|path| !self.changes.files.contains_key(&FileId::of(&paths.locate(path))));

        let wanted = named.iter().map(|path| FileId::of(path).path_hash()).collect();
        let unmet = Mutex::new(named);
        let search = self.search(snapshot, deletes, index.select(manifests, &wanted), |batch| {
            let mut unmet = lock(&unmet);
            for entry in batch.iter().flat_map(|(_, entries)| entries) {
                unmet.remove(&entry.path);
            }
        });
        match search {
            Err(error) if error.is_damage() => Ok(None),
            search => Ok(Some(search?).filter(|_| lock(&unmet).is_empty())),
        }
    }

    /// `observe` is shown every batch.
    fn search<'m>(
        &self,
        snapshot: &'m SnapshotReader<'_>,
        deletes: &DeleteChanges<'_>,
        selections: Vec<Selection<'m>>,
        observe: impl Fn(&Batch<'_>) + Sync,
    ) -> Result<Search<'m>> {
        let changed = Mutex::new(Vec::new());
        let width = Storage::stream_threads(snapshot.table.root());
        parallel::drain(snapshot.batches(selections.clone()), width, |batch| {
            observe(&batch);
            let found = self.changed_deleted_rows(snapshot, deletes, batch)?;
            lock(&changed).extend(found);
            Ok(())
        })?;
        Ok(Search { selections, changed: parallel::into_inner(changed) })
    }

    /// Finds the files of the base in one batch whose deleted rows change.
    fn changed_deleted_rows<'m>(
        &self,
        snapshot: &SnapshotReader<'_>,
        DeleteChanges { added, removed, live }: &DeleteChanges<'_>,
        batch: Batch<'m>,
    ) -> Result<Vec<(&'m ManifestFile, FileId, DeletedRows)>> {
        let mut only_gain_deletes = Vec::new();
        let mut may_lose_deletes = Vec::new();
        for (manifest, entries) in batch {
            for entry in entries {
                let file = snapshot.live_file(manifest, entry)?;
                if self.adds(manifest, FileId::of(&file.location)) {
                    continue;
                }
                // A deletion vector takes the place of all position deletes, old or new.
                let has_new_vector =
                    live.deletion_vector(&file).is_some() && added.has_position_deletes_for(&file);
                if has_new_vector || removed.may_apply_to(&file) {
                    may_lose_deletes.push((manifest, file));
                } else if added.may_apply_to(&file) {
                    only_gain_deletes.push((manifest, file));
                }
            }
        }
        let mut changed = Vec::new();
        for (found, index, is_incremental) in
            [(only_gain_deletes, added, true), (may_lose_deletes, live, false)]
        {
            let (manifests, files): (Vec<_>, Vec<_>) = found.into_iter().unzip();
            let deleted = index.deleted_rows(&files)?;
            for ((manifest, file), rows) in manifests.into_iter().zip(files).zip(deleted) {
                if !is_incremental || !rows.is_empty() {
                    let deleted = DeletedRows { rows, is_incremental };
                    changed.push((manifest, FileId::of(&file.location), deleted));
                }
            }
        }
        Ok(changed)
    }
}

/// What was read to find the files of the base whose deleted rows change, and those files.
struct Search<'m> {
    selections: Vec<Selection<'m>>,
    changed: Vec<(&'m ManifestFile, FileId, DeletedRows)>,
}

/// The manifests that one snapshot has and another lacks.
struct ExclusiveManifests<'a> {
    data: Vec<&'a ManifestFile>,
    deletes: Vec<&'a ManifestFile>,
}

impl<'a> ExclusiveManifests<'a> {
    fn find(manifests: &'a [ManifestFile], others: &[ManifestFile]) -> Self {
        let others: foldhash::HashSet<_> = others.iter().map(|other| &other.location).collect();
        let exclusive = manifests.iter().filter(|manifest| !others.contains(&manifest.location));
        let (data, deletes) = exclusive.partition(|manifest| manifest.is_data());
        Self { data, deletes }
    }
}

/// What stays the same when a data file's entry is only copied to another manifest.
#[derive(PartialEq)]
struct DataFileFacts {
    partition: Partition,
    sequence_number: i64,
    size: u64,
    rows: Option<u64>,
}

impl DataFileFacts {
    fn of(manifest: &ManifestFile, entry: Entry) -> Self {
        Self {
            partition: Partition { spec_id: manifest.spec_id, values: entry.partition },
            sequence_number: entry.lineage.sequence_number,
            size: entry.size,
            rows: entry.rows,
        }
    }
}
