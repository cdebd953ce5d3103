//! Reads the manifest lists and the manifests that one metadata file leads to.

use std::sync::{Arc, Mutex, OnceLock};

use super::index::SourceIndex;
use super::position::NO_SNAPSHOT;
use super::table;
use crate::error::{Error, InFile, Result};
use crate::format::iceberg::avro::Header;
use crate::format::iceberg::manifest::{
    Entry, ManifestReader, SPEC_ID_KEY, Selection, StatsColumns,
};
use crate::format::iceberg::manifest_list::{self, Counts, ManifestContent, ManifestFile};
use crate::format::iceberg::metadata::{PartitionSpec, Snapshot, TableMetadata};
use crate::model::{Location, Resolver};
use crate::parallel::{self, lock};
use crate::storage::Storage;

/// How many manifest lists are kept. In a backlog, each list is compared with the next.
const CACHED_LISTS: usize = 3;

/// The manifests of one snapshot that may have live entries.
pub type Manifests = Arc<[ManifestFile]>;

/// Why a table is being read.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Source,
    /// It is one of our mirrors. Its file counts are ignored, so that a wrong count does not hide
    /// which file is missing. `Mirror::audit` checks them.
    VerifyMirror,
}

pub struct TableReader {
    pub storage: Storage,
    pub paths: Resolver,
    pub metadata_file: Location,
    pub metadata: TableMetadata,
    pub purpose: Purpose,
    pub index: Option<SourceIndex>,
    /// Whether later versions are likely to be read in this process.
    pub keeps_key_filters: bool,
    /// Newest first.
    recent_lists: Mutex<Vec<CachedList>>,
    had_other_columns: OnceLock<bool>,
}

struct CachedList {
    recorded_path: String,
    manifests: Manifests,
}

impl TableReader {
    pub fn new(
        storage: &Storage,
        paths: Resolver,
        metadata_file: Location,
        metadata: TableMetadata,
        purpose: Purpose,
    ) -> Self {
        Self {
            storage: storage.clone(),
            paths,
            metadata_file,
            metadata,
            purpose,
            index: None,
            keeps_key_filters: false,
            recent_lists: Mutex::default(),
            had_other_columns: OnceLock::new(),
        }
    }

    /// This goes through every schema, so it is worked out once for all versions of a backlog.
    pub fn had_other_columns(&self) -> bool {
        *self.had_other_columns.get_or_init(|| table::had_other_columns(&self.metadata))
    }

    pub fn root(&self) -> &Location {
        &self.paths.root
    }

    pub fn current_snapshot_id(&self) -> i64 {
        self.metadata.current_snapshot_id.unwrap_or(NO_SNAPSHOT)
    }

    pub fn spec(&self, manifest: &ManifestFile) -> Result<&PartitionSpec> {
        let ManifestFile { spec_id, location, .. } = manifest;
        let missing = || format!("it lacks the partition spec {spec_id}, which {location} uses");
        self.metadata.spec(*spec_id).ok_or_else(missing).in_file(&self.metadata_file)
    }

    /// The live entries of a manifest, with the statistics of `columns`.
    pub fn entries<'a>(
        &self,
        manifest: &'a ManifestFile,
        columns: &'a StatsColumns,
    ) -> Result<ManifestReader<'a>> {
        let bytes = self.storage.get(&manifest.location)?;
        ManifestReader::new(bytes, manifest, self.spec(manifest)?, columns)
    }

    /// The same for as much of a manifest as is selected.
    pub fn selected_entries<'a>(
        &self,
        Selection { manifest, parts }: &Selection<'a>,
        columns: &'a StatsColumns,
    ) -> Result<ManifestReader<'a>> {
        let Some(parts) = parts else { return self.entries(manifest, columns) };
        let pieces = self.storage.get_ranges(&manifest.location, &parts.ranges())?;
        ManifestReader::of_parts(pieces, parts, manifest, self.spec(manifest)?, columns)
    }

    /// Calls `visit` with each live entry of some manifests, without its statistics.
    pub fn for_each_entry(
        &self,
        manifests: &[&ManifestFile],
        visit: impl FnMut(&ManifestFile, Entry) + Send,
    ) -> Result<()> {
        let visit = Mutex::new(visit);
        parallel::for_each(manifests, Storage::bulk_threads(self.root()), |manifest| {
            for entries in self.entries(manifest, &StatsColumns::default())? {
                let entries = entries?;
                let mut visit = lock(&visit);
                for entry in entries {
                    visit(manifest, entry);
                }
            }
            Ok(())
        })
    }

    pub fn manifests(&self, snapshot: &Snapshot) -> Result<Manifests> {
        if snapshot.manifest_list.is_empty()
            && let Some(recorded_paths) = &snapshot.manifests
        {
            return self.manifests_without_list(recorded_paths);
        }
        let manifests = self.manifest_list(&snapshot.manifest_list)?;
        if self.purpose == Purpose::Source {
            self.check_file_counts(snapshot, &manifests)?;
        }
        Ok(manifests)
    }

    pub fn manifest_list(&self, recorded_path: &str) -> Result<Manifests> {
        let is_wanted = |list: &&CachedList| list.recorded_path == recorded_path;
        if let Some(cached) = lock(&self.recent_lists).iter().find(is_wanted) {
            return Ok(cached.manifests.clone());
        }
        let locate = |path: &str| self.paths.locate(path);
        let file = locate(recorded_path);
        let mut manifests = manifest_list::read(self.storage.get(&file)?, &file, locate)?.manifests;
        manifests.retain(ManifestFile::may_have_live_files);
        if self.purpose == Purpose::VerifyMirror {
            for manifest in &mut manifests {
                manifest.files = Counts::default();
            }
        }
        let manifests = Manifests::from(manifests);
        let recorded_path = recorded_path.to_owned();
        let mut recent_lists = lock(&self.recent_lists);
        recent_lists.insert(0, CachedList { recorded_path, manifests: manifests.clone() });
        recent_lists.truncate(CACHED_LISTS);
        Ok(manifests)
    }

    /// A list that was truncated between two blocks is still valid Avro, so only the snapshot's
    /// summary shows it. But that is advice, which some writers overstate. So the list is corrupt
    /// only if it has no file at all of a kind that this snapshot has added.
    fn check_file_counts(&self, snapshot: &Snapshot, manifests: &[ManifestFile]) -> Result<()> {
        let stated = |key: &str| {
            snapshot.summary.get(key).and_then(|text| text.parse::<u64>().ok()).unwrap_or(0)
        };
        let list = || self.paths.locate(&snapshot.manifest_list);
        for (content, added_key, total_key) in [
            (ManifestContent::Data, "added-data-files", "total-data-files"),
            (ManifestContent::Deletes, "added-delete-files", "total-delete-files"),
        ] {
            let Some(listed) = live_file_count(manifests, content) else { continue };
            let problem = |key| {
                format!("it lists {listed} files, but its snapshot's {key} is {}", stated(key))
            };
            if listed == 0 && stated(added_key) > 0 {
                return Err(Error::corrupt(&list(), problem(added_key)));
            }
            if listed < stated(total_key) {
                tracing::warn!(
                    "{} is believed, as readers believe it: {}",
                    list(),
                    problem(total_key)
                );
            }
        }
        Ok(())
    }

    /// In format version 1, a snapshot may name its manifests itself.
    fn manifests_without_list(&self, recorded_paths: &[String]) -> Result<Manifests> {
        let manifests =
            parallel::map(recorded_paths, Storage::small_read_threads(self.root()), |path| {
                let location = self.paths.locate(path);
                let header = Header::read(&self.storage.get(&location)?).in_file(&location)?;
                let spec_id = header.text(SPEC_ID_KEY).and_then(|id| id.parse().ok()).unwrap_or(0);
                Ok(ManifestFile { location, spec_id, ..ManifestFile::default() })
            })?;
        Ok(manifests.into())
    }
}

/// The number of live data files or delete files. `None` unless every manifest states its count.
pub fn live_file_count(manifests: &[ManifestFile], content: ManifestContent) -> Option<u64> {
    let mut with_content = manifests.iter().filter(|manifest| manifest.content == content);
    with_content.try_fold(0u64, |sum, manifest| sum.checked_add(manifest.files.live()?))
}
