//! Deletes the mirror's own files that nothing has referred to for a grace period.
//!
//! A file is kept if it is younger than the grace period, if the head refers to it, or if the
//! *base* does. The base is the version that was the head one grace period ago. Every version
//! between the base and the head consists of such files.

use std::collections::HashSet;

use bytes::Bytes;
use uuid::Uuid;

use super::index::PathIndex;
use crate::error::{InFile, Optional, Result};
use crate::format::iceberg::deletes;
use crate::format::iceberg::manifest::{ManifestReader, StatsColumns};
use crate::format::iceberg::manifest_list::{self, ManifestFile, ManifestList};
use crate::format::iceberg::metadata::{self, Snapshot, TableMetadata, file_number, numbered_file};
use crate::model::Location;
use crate::model::location::file_name;
use crate::parallel;
use crate::storage::Storage;

/// How many manifest lists are in memory at once.
const LISTS_AT_ONCE: usize = 64;

/// `first_number` is the number of the first metadata file that we wrote. `cutoff_ms` is the time
/// one grace period ago.
pub fn collect_garbage(
    storage: &Storage,
    root: &Location,
    head_number: u64,
    head: &TableMetadata,
    first_number: u64,
    cutoff_ms: i64,
) -> Result<()> {
    let mut old_files = list_older_than(storage, root, cutoff_ms)?;
    let mut old_versions: Vec<_> =
        old_files.iter().filter_map(|file| file_number(file.name())).collect();
    old_versions.retain(|number| *number >= first_number);
    old_versions.sort_unstable();
    let base_number = old_versions.pop();
    // Another process has committed a later head, which refers to files that we do not know of.
    if base_number > Some(head_number) {
        return Ok(());
    }
    old_files.retain(|file| is_written_by_us(file.name()));
    if old_files.is_empty() {
        return Ok(());
    }

    let head = References { storage, metadata: head, if_missing: IfMissing::Fail };
    let mut in_use = head.file_names()?;
    if let Some(base_number) = base_number
        && base_number != head_number
    {
        let file = numbered_file(root, base_number);
        let metadata = &serde_json::from_slice(&storage.get(&file)?).in_file(&file)?;
        in_use.extend(References { storage, metadata, if_missing: IfMissing::Skip }.file_names()?);
    }
    old_files.retain(|file| !in_use.contains(file.name()));

    // Metadata files are deleted first, and the oldest first. So after a crash, each one that is
    // left still has its files and its successor.
    for number in old_versions {
        storage.delete(&numbered_file(root, number))?;
    }
    storage.delete_all(old_files)
}

/// The number of the metadata file that was the head at `cutoff_ms`, if there was a mirror then.
pub fn base_number(storage: &Storage, root: &Location, cutoff_ms: i64) -> Result<Option<u64>> {
    let mut files = storage.list_with_times(&metadata::directory(root))?;
    files.retain(|file| file.modified_ms < cutoff_ms);
    Ok(files.iter().filter_map(|file| file_number(&file.name)).max())
}

fn list_older_than(storage: &Storage, root: &Location, cutoff_ms: i64) -> Result<Vec<Location>> {
    let mut old_files = Vec::new();
    for directory in [metadata::directory(root), deletes::directory(root)] {
        for file in storage.list_with_times(&directory)? {
            if file.modified_ms < cutoff_ms {
                old_files.push(directory.join(file.name));
            }
        }
    }
    Ok(old_files)
}

/// Whether a name has a form that only lakemirror uses. The manifests of other writers end in a
/// number, and their manifest lists in a UUID.
fn is_written_by_us(name: &str) -> bool {
    for ending in ["-m.avro", "-paths.index", "-deletes.parquet", "-deletes.puffin"] {
        if name.strip_suffix(ending).is_some_and(|id| Uuid::try_parse(id).is_ok()) {
            return true;
        }
    }
    let list_stem = name.strip_prefix("snap-").and_then(|rest| rest.strip_suffix(".avro"));
    let Some((snapshot_id, sequence_number)) = list_stem.and_then(|stem| stem.split_once('-'))
    else {
        return false;
    };
    snapshot_id.parse::<u64>().is_ok() && sequence_number.parse::<u64>().is_ok()
}

enum IfMissing {
    Fail,
    /// For a past version, some of whose files may have been deleted already.
    Skip,
}

/// Finds the files that the snapshots of one metadata file refer to.
struct References<'a> {
    storage: &'a Storage,
    metadata: &'a TableMetadata,
    if_missing: IfMissing,
}

impl References<'_> {
    fn file_names(&self) -> Result<HashSet<String>> {
        let width =
            Storage::small_read_threads(&Location::from_normal_form(&self.metadata.location));
        let mut names = HashSet::new();
        let mut delete_manifests = Vec::new();
        for snapshots in self.metadata.snapshots.chunks(LISTS_AT_ONCE) {
            for snapshot in snapshots {
                names.insert(file_name(&snapshot.manifest_list).to_owned());
            }
            let lists = parallel::map(snapshots, width, |snapshot| self.read_list(snapshot))?;
            for list in lists.into_iter().flatten() {
                if let Some(index_file) = PathIndex::file_name(&list.header) {
                    names.insert(file_name(index_file).to_owned());
                }
                for manifest in list.manifests {
                    let is_new = names.insert(manifest.location.name().to_owned());
                    if is_new && manifest.is_deletes() {
                        delete_manifests.push(manifest);
                    }
                }
            }
        }
        let delete_files =
            parallel::map(&delete_manifests, width, |manifest| self.live_file_names(manifest))?;
        names.extend(delete_files.into_iter().flatten());
        Ok(names)
    }

    fn get(&self, file: &Location) -> Result<Option<Bytes>> {
        match self.if_missing {
            IfMissing::Fail => self.storage.get(file).map(Some),
            IfMissing::Skip => self.storage.get(file).optional(),
        }
    }

    fn read_list(&self, snapshot: &Snapshot) -> Result<Option<ManifestList>> {
        let file = Location::from_normal_form(&snapshot.manifest_list);
        let Some(bytes) = self.get(&file)? else { return Ok(None) };
        manifest_list::read_own(bytes, &file).map(Some)
    }

    fn live_file_names(&self, manifest: &ManifestFile) -> Result<Vec<String>> {
        let mut names = Vec::new();
        if let Some(bytes) = self.get(&manifest.location)?
            && manifest.may_have_live_files()
        {
            let spec = self.metadata.spec(manifest.spec_id);
            let spec = spec.ok_or("its partition spec is unknown").in_file(&manifest.location)?;
            for entries in ManifestReader::new(bytes, manifest, spec, &StatsColumns::default())? {
                names.extend(entries?.iter().map(|entry| file_name(&entry.path).to_owned()));
            }
        }
        Ok(names)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_files_of_other_writers_are_told_from_ours() {
        let id = Uuid::new_v4();
        for name in
            [format!("{id}-m.avro"), "snap-12-3.avro".into(), format!("{id}-deletes.puffin")]
        {
            assert!(is_written_by_us(&name), "{name}");
        }
        for name in [
            format!("{id}-m0.avro"),
            format!("snap-12-1-{id}.avro"),
            format!("00000-0-{id}-00001-deletes.parquet"),
            format!("00001-{id}.metadata.json"),
        ] {
            assert!(!is_written_by_us(&name), "{name}");
        }
    }
}
