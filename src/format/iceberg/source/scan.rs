//! Streams a snapshot's data files, with their deleted rows.

use super::delete_index::DeleteIndex;
use super::diff::Diff;
use super::snapshot::{Batch, LiveFile, SnapshotReader};
use crate::error::Result;
use crate::format::iceberg::manifest::{Entry, Selection, StatsColumns};
use crate::format::{Deletes, ScanRequest, Sink};
use crate::model::{DataFile, DeletedRows, FileId};
use crate::parallel;
use crate::storage::Storage;

/// A single manifest below this size is not worth a second thread.
const SMALL_MANIFEST_BYTES: u64 = 64 << 10;

/// Yields every live file, or with a `diff` only those that it adds or changes.
pub fn scan(
    snapshot: &SnapshotReader<'_>,
    diff: Option<&Diff>,
    request: &ScanRequest<'_>,
    sink: &Sink<'_>,
) -> Result<()> {
    let selections: Vec<_> = match diff {
        Some(diff) => snapshot.data_manifests().filter_map(|it| diff.select(it)).collect(),
        None => snapshot.data_manifests().map(Selection::whole).collect(),
    };
    if let (None, Some(index)) = (diff, &snapshot.table.index) {
        index.begin_anew();
    }
    let width = match &selections[..] {
        [only] if only.length() < SMALL_MANIFEST_BYTES => 1,
        _ => Storage::stream_threads(snapshot.table.root()),
    };
    let scan = Scan {
        snapshot,
        diff,
        deletes: load_deletes(snapshot, diff, request.deletes)?,
        visible: StatsColumns::of(request.schema),
    };
    parallel::drain(snapshot.batches(selections), width, |batch| sink(scan.data_files(batch)?))
}

/// Loads the deletes that may apply to the added files. A delete never applies to a file that is
/// newer than it, so an append reads none.
fn load_deletes<'a>(
    snapshot: &'a SnapshotReader<'a>,
    diff: Option<&Diff>,
    deletes: Deletes,
) -> Result<DeleteIndex<'a>> {
    let oldest = diff.map_or(i64::MIN, |diff| diff.min_added_sequence_number);
    let mut manifests = Vec::new();
    if deletes == Deletes::Resolve {
        manifests.extend(snapshot.delete_manifests());
        manifests.retain(|manifest| manifest.sequence_number >= oldest);
    }
    DeleteIndex::load(snapshot, &manifests, |entry| entry.lineage.sequence_number >= oldest)
}

struct Scan<'a> {
    snapshot: &'a SnapshotReader<'a>,
    diff: Option<&'a Diff>,
    deletes: DeleteIndex<'a>,
    /// The columns whose statistics and partition values the mirror gets.
    visible: StatsColumns,
}

impl Scan<'_> {
    /// The files that the scan yields for one batch.
    fn data_files(&self, batch: Batch<'_>) -> Result<Vec<DataFile>> {
        let mut added = Vec::with_capacity(batch.iter().map(|(_, entries)| entries.len()).sum());
        let mut changed = Vec::new();
        for (manifest, entries) in batch {
            for entry in entries {
                let file = self.snapshot.live_file(manifest, entry)?;
                let Some(diff) = self.diff else {
                    added.push(file);
                    continue;
                };
                let id = FileId::of(&file.location);
                if diff.adds(manifest, id) {
                    added.push(file);
                } else if let Some(deleted) = diff.deleted_rows.get(&id) {
                    changed.push(self.to_data_file(file, deleted.clone()));
                }
            }
        }
        let deleted_rows = self.deletes.deleted_rows(&added)?;
        let added = added.into_iter().zip(deleted_rows).map(|(file, rows)| {
            self.to_data_file(file, DeletedRows { rows, is_incremental: false })
        });
        Ok(added.chain(changed).collect())
    }

    fn to_data_file(&self, file: LiveFile, deleted: DeletedRows) -> DataFile {
        let LiveFile { location, identity_values: mut partition, entry, .. } = file;
        let Entry { size, rows, mut stats, format, .. } = entry;
        stats.retain(|stats| self.visible.contains(stats.id));
        partition.retain(|(id, _)| self.visible.contains(*id));
        DataFile {
            format: format.of_rows(),
            rows,
            partition,
            stats,
            deleted,
            ..DataFile::new(location, size)
        }
    }
}
