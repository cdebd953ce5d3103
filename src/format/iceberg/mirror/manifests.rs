//! The manifests of a mirror's snapshot, and when small ones are merged.

use super::files::Files;
use super::index::PathIndex;
use crate::error::Result;
use crate::format::iceberg::manifest_list::{self, ManifestContent, ManifestFile, ManifestList};
use crate::format::iceberg::metadata::Snapshot;
use crate::model::Location;

/// Manifests of a similar size are merged once there are this many. So an entry is rewritten once
/// each time that its manifest grows by this factor.
const MERGE_FACTOR: usize = 8;
/// A manifest with this many live entries is not merged.
const LARGE_ENTRY_COUNT: u64 = 512;
/// Nor is a manifest with this many bytes.
const LARGE_LENGTH: u64 = 1 << 20;

/// The manifests of one snapshot that have live entries.
#[derive(Clone, Default)]
pub struct Manifests {
    pub list: Vec<ManifestFile>,
    pub index: PathIndex,
}

impl Manifests {
    pub fn load(snapshot: &Snapshot, directory: &Location, files: &Files) -> Result<Self> {
        let file = Location::from_normal_form(&snapshot.manifest_list);
        let ManifestList { header, mut manifests } =
            manifest_list::read_own(files.get(&file)?, &file)?;
        manifests.retain(ManifestFile::may_have_live_files);
        Ok(Self { list: manifests, index: PathIndex::load(&header, directory, files) })
    }

    /// For each manifest in the list, whether it is time to merge it with others.
    pub fn due_for_merge(&self) -> Vec<bool> {
        let tiers: Vec<_> = self.list.iter().map(MergeTier::of).collect();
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
    fn of(manifest: &ManifestFile) -> Option<Self> {
        let entry_count = manifest.files.live()?;
        if entry_count >= LARGE_ENTRY_COUNT || manifest.length >= LARGE_LENGTH {
            return None;
        }
        let magnitude = entry_count.checked_ilog(MERGE_FACTOR as u64)?;
        Some(Self { content: manifest.content, magnitude })
    }
}
