//! Deletes the mirror's own files that nothing has referred to for a grace period.
//!
//! What stays is whatever the head refers to, and whatever the version that was the head a grace
//! period ago did. Every version between is made of their files and of younger ones.

use crate::model::Location;
use crate::model::location::file_name;
use std::collections::HashSet;

use uuid::Uuid;

use super::index::PathIndex;
use crate::error::{InFile, Optional, Result};
use crate::format::iceberg::manifest::{Leaves, ManifestReader};
use crate::format::iceberg::manifest_list;
use crate::format::iceberg::metadata::{self, TableMetadata, file_number, numbered_file};
use crate::parallel;
use crate::storage::Storage;

/// Whether a name is one that only we give. Other writers' manifests end in a number, and their
/// manifest lists in a UUID.
fn is_ours(name: &str) -> bool {
    let endings = ["-m.avro", "-paths.index", "-deletes.parquet", "-deletes.puffin"];
    let is_random = endings
        .iter()
        .filter_map(|end| name.strip_suffix(end))
        .any(|id| Uuid::try_parse(id).is_ok());
    let numbers =
        name.strip_prefix("snap-").and_then(|rest| rest.strip_suffix(".avro")?.split_once('-'));
    is_random
        || numbers.is_some_and(|(id, sequence)| {
            id.parse::<u64>().is_ok() && sequence.parse::<u64>().is_ok()
        })
}

/// `first` is the number of the first metadata file that we wrote. `before_ms` is a grace period ago.
pub fn collect_garbage(
    storage: &Storage,
    root: &Location,
    (number, head): (u64, &TableMetadata),
    first: u64,
    before_ms: i64,
) -> Result<()> {
    let mut old = Vec::new();
    for directory in [metadata::directory(root), root.join("deletes")] {
        let files = storage
            .list_with_times(&directory)?
            .into_iter()
            .filter(|file| file.modified_ms < before_ms);
        old.extend(files.map(|file| directory.join(file.name)));
    }
    let name = |file: &Location| file.name().to_owned();
    let mut numbers: Vec<_> =
        old.iter().filter_map(|file| file_number(&name(file))).filter(|n| *n >= first).collect();
    numbers.sort_unstable();
    let base = numbers.pop();
    // A later head, which another process has committed, refers to files that we do not know of.
    if base > Some(number) {
        return Ok(());
    }
    old.retain(|file| is_ours(&name(file)));
    if old.is_empty() {
        return Ok(());
    }
    let mut kept = referenced(storage, head, false)?;
    if let Some(file) = base.filter(|base| *base != number).map(|base| numbered_file(root, base)) {
        kept.extend(referenced(
            storage,
            &serde_json::from_slice(&storage.get(&file)?).in_file(&file)?,
            true,
        )?);
    }
    old.retain(|file| !kept.contains(&name(file)));
    // The versions go first, and oldest first, so that none is left without its files or a successor.
    numbers.iter().try_for_each(|number| storage.delete(&numbered_file(root, *number)))?;
    storage.delete_all(old)
}

/// The names of the files that a version's snapshots are made of. Those of a version that
/// `is_past` may be gone in part.
fn referenced(
    storage: &Storage,
    metadata: &TableMetadata,
    is_past: bool,
) -> Result<HashSet<String>> {
    let width = Storage::width(&Location::from_normal_form(&metadata.location));
    let get = |file: &Location| {
        if is_past { storage.get(file).optional() } else { storage.get(file).map(Some) }
    };
    let (mut names, mut of_deletes) = (HashSet::new(), Vec::new());
    let mut keep = |file: &str| names.insert(file_name(file).to_owned());
    for snapshots in metadata.snapshots.chunks(64) {
        let lists = parallel::map(snapshots, width, |snapshot| {
            let file = Location::from_normal_form(&snapshot.manifest_list);
            let list =
                get(&file)?.map(|bytes| manifest_list::read_own(bytes, &file)).transpose()?;
            Ok((file, list))
        })?;
        for (file, list) in lists {
            keep(&file);
            let Some(list) = list else { continue };
            PathIndex::file(&list.container).map(&mut keep);
            of_deletes.extend(
                list.manifests
                    .into_iter()
                    .filter(|manifest| keep(&manifest.path) && manifest.holds_deletes),
            );
        }
    }
    let delete_files = parallel::map(&of_deletes, width, |manifest| {
        let Some(bytes) = get(&manifest.path)?.filter(|_| manifest.live_files() != Some(0)) else {
            return Ok(Vec::new());
        };
        let spec = metadata
            .spec(manifest.spec_id)
            .ok_or("its partition spec is unknown")
            .in_file(&manifest.path)?;
        let blocks = ManifestReader::new(bytes, manifest, spec, &Leaves::default())?
            .collect::<Result<Vec<_>>>()?;
        Ok(blocks.into_iter().flatten().map(|entry| file_name(&entry.path).to_owned()).collect())
    })?;
    names.extend(delete_files.into_iter().flatten());
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_writers_files_are_not_ours() {
        let id = Uuid::new_v4();
        assert!(
            [format!("{id}-m.avro"), "snap-12-3.avro".into(), format!("{id}-deletes.puffin")]
                .iter()
                .all(|n| is_ours(n))
        );
        let theirs = [
            format!("{id}-m0.avro"),
            format!("snap-12-1-{id}.avro"),
            format!("00000-0-{id}-00001-deletes.parquet"),
            format!("00001-{id}.metadata.json"),
        ];
        assert!(!theirs.iter().any(|name| is_ours(name)));
    }
}
