//! The manifests of a mirror's snapshot, how large they may be, and when small ones are merged.

use super::files::Files;
use super::index::MirrorIndex;
use crate::error::Result;
use crate::format::iceberg::manifest_list::{self, ManifestContent, ManifestFile, ManifestList};
use crate::format::iceberg::metadata::Snapshot;
use crate::model::Location;

/// Manifests of a similar size are merged once there are this many. So an entry is rewritten once
/// each time that its manifest grows by this factor.
const MERGE_FACTOR: usize = 8;
/// A manifest is not merged if it is a third full, or has this many live entries. A first sync
/// begins with small manifests, and its next commit must not pay for merging them.
const LARGE_ENTRY_COUNT: u64 = 512;
/// Nor is a manifest with this many bytes.
const LARGE_LENGTH: u64 = 1 << 20;
/// A large table has about this many manifests of each kind.
const MANIFEST_COUNT: u64 = 128;

/// The most entries in a new manifest, for a table with so many files of its kind.
///
/// Removing one file rewrites its whole manifest, so small ones keep a merge cheap. But every commit
/// lists all manifests, and readers open each. Every merge replaces delete files, so theirs are smaller.
pub fn max_entries(content: ManifestContent, file_count: u64) -> u64 {
    let least = match content {
        ManifestContent::Data => 768,
        ManifestContent::Deletes => 256,
    };
    (file_count / MANIFEST_COUNT).clamp(least, 16_384)
}

/// The manifests of one snapshot that have live entries.
#[derive(Clone, Default)]
pub struct Manifests {
    pub list: Vec<ManifestFile>,
    pub index: MirrorIndex,
}

impl Manifests {
    pub fn load(snapshot: &Snapshot, directory: &Location, files: &Files) -> Result<Self> {
        let file = Location::from_normal_form(&snapshot.manifest_list);
        let ManifestList { header, mut manifests } =
            manifest_list::read_own(files.get(&file)?, &file)?;
        manifests.retain(ManifestFile::may_have_live_files);
        Ok(Self { list: manifests, index: MirrorIndex::load(&header, directory, &files.storage)? })
    }

    /// How many live data files or delete files they list.
    pub fn file_count(&self, content: ManifestContent) -> u64 {
        let of_kind = self.list.iter().filter(|manifest| manifest.content == content);
        of_kind.filter_map(|manifest| manifest.files.live()).sum()
    }

    /// For each manifest in the list, whether it is time to merge it with others.
    pub fn due_for_merge(&self) -> Vec<bool> {
        let [data, deletes] = [ManifestContent::Data, ManifestContent::Deletes]
            .map(|content| max_entries(content, self.file_count(content)));
        let tier = |it: &ManifestFile| MergeTier::of(it, if it.is_data() { data } else { deletes });
        let tiers: Vec<_> = self.list.iter().map(tier).collect();
        let is_full = |tier: &MergeTier| {
            tiers.iter().flatten().filter(|other| *other == tier).count() >= MERGE_FACTOR
        };
        tiers.iter().map(|tier| tier.as_ref().is_some_and(is_full)).collect()
    }
}

/// What the manifests that count as similar have in common.
#[derive(PartialEq)]
struct MergeTier {
    content: ManifestContent,
    /// The logarithm of the number of live entries, to the base [`MERGE_FACTOR`].
    magnitude: u32,
}

impl MergeTier {
    /// `None` if the manifest is too large to be merged.
    fn of(manifest: &ManifestFile, max_entries: u64) -> Option<Self> {
        let entry_count = manifest.files.live()?;
        if entry_count >= (max_entries / 3).min(LARGE_ENTRY_COUNT)
            || manifest.length >= LARGE_LENGTH
        {
            return None;
        }
        let magnitude = entry_count.checked_ilog(MERGE_FACTOR as u64)?;
        Some(Self { content: manifest.content, magnitude })
    }
}
