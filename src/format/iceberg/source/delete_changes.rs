//! The delete files that a snapshot adds and removes.

use std::collections::HashSet;

use super::delete_index::DeleteIndex;
use super::reader::TableReader;
use super::snapshot::SnapshotReader;
use crate::error::Result;
use crate::format::iceberg::manifest::Entry;
use crate::format::iceberg::manifest_list::ManifestFile;

/// Identifies a delete file, or one deletion vector in a Puffin file.
#[derive(PartialEq, Eq, Hash)]
struct DeleteId {
    path: String,
    content_offset: Option<u64>,
    sequence_number: i64,
}

impl DeleteId {
    fn of(entry: &Entry) -> Self {
        Self {
            path: entry.path.clone(),
            content_offset: entry.content_offset,
            sequence_number: entry.lineage.sequence_number,
        }
    }

    fn all_in(table: &TableReader, manifests: &[&ManifestFile]) -> Result<HashSet<Self>> {
        let mut ids = HashSet::new();
        table.for_each_entry(manifests, |_, entry| {
            ids.insert(Self::of(&entry));
        })?;
        Ok(ids)
    }
}

/// How the delete files of a snapshot differ from those of the base.
pub struct DeleteChanges<'a> {
    pub added: DeleteIndex<'a>,
    pub removed: DeleteIndex<'a>,
    /// All of the snapshot's deletes. It is left empty if the new deletes can only add to a file's
    /// deleted rows, whatever other deletes it has.
    pub live: DeleteIndex<'a>,
}

impl<'a> DeleteChanges<'a> {
    /// `None` if both have the same delete files.
    pub fn find(
        snapshot: &'a SnapshotReader<'a>,
        dropped: &[&ManifestFile],
        new: &[&ManifestFile],
    ) -> Result<Option<Self>> {
        let in_dropped = DeleteId::all_in(snapshot.table, dropped)?;
        let in_new = if dropped.is_empty() {
            HashSet::new()
        } else {
            DeleteId::all_in(snapshot.table, new)?
        };
        let removed =
            DeleteIndex::load(snapshot, dropped, |entry| !in_new.contains(&DeleteId::of(entry)))?;
        let added =
            DeleteIndex::load(snapshot, new, |entry| !in_dropped.contains(&DeleteId::of(entry)))?;
        if removed.is_empty() && added.is_empty() {
            return Ok(None);
        }
        let mut live_manifests = Vec::new();
        let may_have_vectors =
            snapshot.table.metadata.format_version >= 3 || added.has_deletion_vectors();
        if !removed.is_empty() || (may_have_vectors && added.has_position_deletes()) {
            live_manifests.extend(snapshot.delete_manifests());
        }
        let live = DeleteIndex::load(snapshot, &live_manifests, |_| true)?;
        Ok(Some(Self { added, removed, live }))
    }

    /// Whether any file in a data manifest may gain or lose a delete.
    pub fn may_apply_within(&self, manifest: &ManifestFile) -> bool {
        self.added.may_apply_within(manifest) || self.removed.may_apply_within(manifest)
    }

    /// The recorded paths of the files that gain or lose a delete. `None` if the deletes do not say.
    pub fn named_paths(&self) -> Result<Option<HashSet<String>>> {
        let Self { added, removed, .. } = self;
        // A removed delete file may be gone, so only its manifest entry can say what it named.
        if added.has_equality_deletes()
            || removed.has_equality_deletes()
            || removed.has_shared_positions()
        {
            return Ok(None);
        }
        Ok(Some(added.named_paths()?.into_iter().chain(removed.named_paths()?).collect()))
    }
}
