//! A path index tells which parts of which manifests may list a data file, so that a commit reads
//! only those.
//!
//! It has a 32-bit hash of the path of each live data file. For a delete manifest, those are the
//! data files that it deletes from. An index is only a cache: a manifest that it lacks is read whole.

mod file;
#[cfg(test)]
mod tests;

pub use file::IndexFile;

use foldhash::HashMap;

use super::manifest::{Boundary, Parts, Selection};
use super::manifest_list::ManifestFile;
use crate::model::{PathHash, PathHashes};

/// Stands for a manifest's content, since a manifest never changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ManifestId(u64);

impl ManifestId {
    pub fn of(manifest: &ManifestFile) -> Self {
        let seed = manifest.length ^ manifest.added_snapshot_id.cast_unsigned().rotate_left(32);
        Self(twox_hash::XxHash3_64::oneshot_with_seed(seed, manifest.location.as_bytes()))
    }
}

/// The parts that may list a wanted path, for every manifest that an index has.
pub type Found = HashMap<ManifestId, Parts>;

/// What must be read of some manifests to meet every wanted path.
pub fn select<'m>(
    manifests: impl IntoIterator<Item = &'m ManifestFile>,
    found: &Found,
) -> Vec<Selection<'m>> {
    let selection = |manifest| match found.get(&ManifestId::of(manifest)) {
        Some(parts) if parts.spans.is_empty() => None,
        parts => Some(Selection { manifest, parts: parts.cloned() }),
    };
    manifests.into_iter().filter_map(selection).collect()
}

/// One path, and the index of the boundary at which its part begins.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Record {
    hash: PathHash,
    part: u32,
}

/// The index of one manifest.
#[derive(Debug, Clone, PartialEq)]
pub struct ManifestPaths {
    pub id: ManifestId,
    /// The end of its header, and then the end of each part.
    boundaries: Vec<Boundary>,
    records: Vec<Record>,
}

impl ManifestPaths {
    pub fn new(manifest: &ManifestFile, header_end: Boundary) -> Self {
        Self { id: ManifestId::of(manifest), boundaries: vec![header_end], records: Vec::new() }
    }

    /// Adds the part that follows the last.
    pub fn add_part(&mut self, hashes: impl Iterator<Item = PathHash>, end: Boundary) {
        let part = self.boundaries.len() as u32 - 1;
        self.records.extend(hashes.map(|hash| Record { hash, part }));
        self.boundaries.push(end);
    }

    pub fn path_count(&self) -> usize {
        self.records.len()
    }

    /// Its entry in [`Found`].
    pub fn find(&self, wanted: &PathHashes) -> (ManifestId, Parts) {
        let matches = self.records.iter().filter(|record| wanted.contains(&record.hash));
        (self.id, parts_at(&self.boundaries, matches.map(|record| record.part).collect()))
    }
}

/// The parts that begin at some of a manifest's boundaries.
fn parts_at(boundaries: &[Boundary], mut starts: Vec<u32>) -> Parts {
    starts.sort_unstable();
    starts.dedup();
    let span = |start: u32| {
        let [start, end] = boundaries.get(start as usize..)?.first_chunk()?;
        Some(*start..*end)
    };
    Parts {
        header_length: boundaries.first().map_or(0, |header_end| header_end.offset),
        spans: starts.into_iter().filter_map(span).collect(),
    }
}
