//! Finds the copies that a mirror's kept snapshots have.

use std::collections::HashSet;

use super::IcebergMirror;
use super::gc::base_number;
use crate::clock::now_ms;
use crate::error::{InFile, Result};
use crate::format::iceberg::manifest::{ManifestReader, StatsColumns};
use crate::format::iceberg::manifest_list::{self, ManifestFile};
use crate::format::iceberg::metadata::{Snapshot, TableMetadata, numbered_file};
use crate::model::{CopyName, Location};
use crate::parallel;
use crate::storage::Storage;

/// An idle table makes no commit that would expire its snapshots. So a snapshot counts only while it
/// is within the retention, whether or not the head still lists it.
pub fn in_use(mirror: &IcebergMirror) -> Result<Option<HashSet<CopyName>>> {
    let IcebergMirror { storage, root, .. } = mirror;
    let (Some(head), Some(state)) = (mirror.committed(), &mirror.state) else { return Ok(None) };
    let base_number = base_number(storage, root, now_ms() - state.options.grace_ms())?;
    let Some(base_number) = base_number.filter(|number| *number <= mirror.head.number) else {
        return Ok(None);
    };
    let base_file = numbered_file(root, base_number);
    let base: TableMetadata =
        serde_json::from_slice(&storage.get(&base_file)?).in_file(&base_file)?;
    let oldest_ms = state.retention().map_or(i64::MIN, |it| now_ms() - it.max_age_ms);
    let is_kept = |snapshot: &&Snapshot| {
        snapshot.timestamp_ms >= oldest_ms || snapshot.sequence_number >= base.last_sequence_number
    };

    let mut seen = HashSet::new();
    let mut copies = HashSet::new();
    let of_head = head.snapshots.iter().filter(is_kept).map(|snapshot| (head, snapshot));
    for (table, snapshot) in of_head.chain(base.current_snapshot().map(|current| (&base, current)))
    {
        let list_file = Location::from_normal_form(&snapshot.manifest_list);
        let mut manifests =
            manifest_list::read_own(storage.get(&list_file)?, &list_file)?.manifests;
        manifests.retain(|it| {
            it.is_data() && it.may_have_live_files() && seen.insert(it.location.clone())
        });
        let found = parallel::map(&manifests, Storage::bulk_threads(root), |manifest| {
            copies_in(storage, root, table, manifest)
        })?;
        copies.extend(found.into_iter().flatten());
    }
    Ok(Some(copies))
}

fn copies_in(
    storage: &Storage,
    root: &Location,
    table: &TableMetadata,
    manifest: &ManifestFile,
) -> Result<Vec<CopyName>> {
    let spec = table.spec(manifest.spec_id);
    let spec = spec.ok_or("its partition spec is unknown").in_file(&manifest.location)?;
    let bytes = storage.get(&manifest.location)?;
    let mut copies = Vec::new();
    for entries in ManifestReader::new(bytes, manifest, spec, &StatsColumns::default())? {
        copies.extend(entries?.iter().filter_map(|entry| CopyName::of(&entry.path, root)));
    }
    Ok(copies)
}
