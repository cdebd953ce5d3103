//! What one snapshot changes, found from the manifests that only it or only the held one has.

use crate::model::Location;
use std::collections::HashSet;
use std::sync::Mutex;

use super::IcebergVersion;
use super::delete_index::{DeleteIndex, Target};
use crate::error::Result;
use crate::format::iceberg::manifest::{Entry, Leaves};
use crate::format::iceberg::manifest_list::ManifestFile;
use crate::model::{Changes, DeletedRows, FileChange, FileId, FileMap};
use crate::parallel::{self, lock};
use crate::storage::Storage;

#[derive(Default)]
pub struct Diff {
    pub changes: Changes,
    /// The data manifests that hold an added file or one in `deletes`.
    pub manifests: HashSet<Location>,
    /// The data manifests that the held snapshot lacks, and the files that they only carry over.
    new_manifests: HashSet<Location>,
    carried: foldhash::HashSet<FileId>,
    /// The lowest sequence number that an added file may have. Compaction can keep an old one.
    pub oldest_added: i64,
    /// The held files whose deleted rows change.
    pub deletes: FileMap<DeletedRows>,
}

/// The delete manifests, and the data manifests, that are in `these` and not in `those`.
fn only_in<'a>(
    these: &'a [ManifestFile],
    those: &[ManifestFile],
) -> (Vec<&'a ManifestFile>, Vec<&'a ManifestFile>) {
    let those: foldhash::HashSet<_> = those.iter().map(|manifest| &manifest.path).collect();
    these.iter().filter(|m| !those.contains(&m.path)).partition(|m| m.holds_deletes)
}

impl Diff {
    pub fn new(version: &IcebergVersion<'_>, before: &[ManifestFile]) -> Result<Self> {
        let after = &version.manifests;
        let ((new_deletes, new), (gone_deletes, gone)) =
            (only_in(after, before), only_in(before, after));
        let new_manifests: HashSet<_> = new.iter().map(|manifest| manifest.path.clone()).collect();
        let mut diff = Self {
            manifests: new_manifests.clone(),
            new_manifests,
            oldest_added: new
                .iter()
                .map(|manifest| manifest.min_sequence)
                .min()
                .unwrap_or(i64::MAX),
            ..Default::default()
        };
        diff.compare_files(version, &gone, &new)?;
        diff.compare_deletes(version, gone_deletes, new_deletes)?;
        diff.changes.only_moves_rows = version.only_moves_rows && diff.deletes.is_empty();
        Ok(diff)
    }

    /// Whether a file in one of the snapshot's manifests is one that the held snapshot lacks.
    pub fn adds(&self, manifest: &ManifestFile, key: FileId) -> bool {
        !self.carried.contains(&key) && self.new_manifests.contains(&manifest.path)
    }

    fn compare_files(
        &mut self,
        version: &IcebergVersion<'_>,
        gone: &[&ManifestFile],
        new: &[&ManifestFile],
    ) -> Result<()> {
        if gone.is_empty() {
            return Ok(());
        }
        let identity = |manifest: &ManifestFile, entry: Entry| {
            (manifest.spec_id, entry.lineage.sequence, entry.size, entry.rows, entry.partition)
        };
        let mut old = FileMap::default();
        each_entry(version, gone, |manifest, location, entry| {
            old.insert(FileId::of(&location), identity(manifest, entry));
        })?;
        self.oldest_added = i64::MAX;
        each_entry(version, new, |manifest, location, entry| {
            let (key, sequence) = (FileId::of(&location), entry.lineage.sequence);
            match old.remove(&key) {
                Some(was) if was == identity(manifest, entry) => {
                    self.carried.insert(key);
                    return;
                }
                // Removed and added again, so that other deletes apply to it.
                Some(_) => drop(
                    self.changes
                        .files
                        .insert(key, FileChange { is_rewritten: true, ..FileChange::default() }),
                ),
                None => {}
            }
            self.oldest_added = self.oldest_added.min(sequence);
        })?;
        let removal = |(key, _)| (key, FileChange { is_removed: true, ..FileChange::default() });
        self.changes.files.extend(old.into_iter().map(removal));
        Ok(())
    }

    fn compare_deletes(
        &mut self,
        version: &IcebergVersion<'_>,
        gone: Vec<&ManifestFile>,
        new: Vec<&ManifestFile>,
    ) -> Result<()> {
        let identity = |entry: &Entry| (entry.path.clone(), entry.offset, entry.lineage.sequence);
        let identities = |manifests: &[&ManifestFile]| -> Result<HashSet<_>> {
            let mut all = HashSet::new();
            each_entry(version, manifests, |_, _, entry| all.extend([identity(&entry)]))?;
            Ok(all)
        };
        let (was, is) =
            (identities(&gone)?, if gone.is_empty() { HashSet::new() } else { identities(&new)? });
        let removed = DeleteIndex::load(version, gone, |entry| !is.contains(&identity(entry)))?;
        let added = DeleteIndex::load(version, new, |entry| !was.contains(&identity(entry)))?;
        if removed.is_empty() && added.is_empty() {
            return Ok(());
        }
        // Equality deletes only add to what the mirror holds, whatever other deletes there are.
        let needs_all = !removed.is_empty() || added.has_positions();
        let live = version.manifests.iter().filter(|manifest| manifest.holds_deletes && needs_all);
        let all = DeleteIndex::load(version, live.collect(), |_| true)?;

        let data = version.manifests.iter().filter(|manifest| !manifest.holds_deletes);
        let reached =
            data.filter(|manifest| added.may_reach(manifest) || removed.may_reach(manifest));
        let found = parallel::map(reached, parallel::cores(), |manifest| {
            let mut found = Vec::new();
            for entries in version.source.entries(manifest, &version.leaves)? {
                let (mut growing, mut changing) = (Vec::new(), Vec::new());
                for entry in entries? {
                    let target = Target::new(version, manifest, entry)?;
                    if self.adds(manifest, FileId::of(&target.location)) {
                        continue;
                    }
                    // A vector takes the place of all position deletes, old or new.
                    let is_replaced =
                        added.has_positions_for(&target) && all.vector(&target).is_some();
                    if is_replaced || removed.may_apply(&target) {
                        changing.push(target);
                    } else if added.may_apply(&target) {
                        growing.push(target);
                    }
                }
                for (index, targets, is_incremental) in
                    [(&added, growing, true), (&all, changing, false)]
                {
                    let rows = index.deleted_rows(&targets)?;
                    let changed = targets
                        .iter()
                        .zip(rows)
                        .filter(|(_, rows)| !is_incremental || !rows.is_empty());
                    found.extend(changed.map(|(t, rows)| {
                        (FileId::of(&t.location), DeletedRows { rows, is_incremental })
                    }));
                }
            }
            Ok((manifest, found))
        })?;
        for (manifest, found) in found.into_iter().filter(|(_, found)| !found.is_empty()) {
            self.manifests.insert(manifest.path.clone());
            self.changes.files.extend(found.iter().map(|(key, _)| (*key, FileChange::default())));
            self.deletes.extend(found);
        }
        Ok(())
    }
}

/// Calls `visit` with each live entry of some manifests, without statistics, and its location.
fn each_entry(
    version: &IcebergVersion<'_>,
    manifests: &[&ManifestFile],
    visit: impl FnMut(&ManifestFile, Location, Entry) + Send,
) -> Result<()> {
    let (source, visit) = (version.source, Mutex::new(visit));
    let visited = parallel::map(manifests, Storage::bulk_width(&source.paths.root), |manifest| {
        for entries in source.entries(manifest, &Leaves::default())? {
            let (entries, visit) = (entries?, &mut *lock(&visit));
            entries
                .into_iter()
                .for_each(|entry| visit(manifest, source.paths.locate(&entry.path), entry));
        }
        Ok(())
    });
    visited.map(drop)
}
