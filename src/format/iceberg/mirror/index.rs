//! Where a mirror keeps its [path index](crate::format::iceberg::path_index).
//!
//! The paths of recent manifests are in the manifest list's header. When they grow too many, they
//! move to an index file, which the header names. Each file is several times as large as the next,
//! so a commit opens few, and a path is seldom written again.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use foldhash::HashSet;

use crate::error::Result;
use crate::format::iceberg::avro::Header;
use crate::format::iceberg::manifest_list::ManifestFile;
use crate::format::iceberg::path_index::{Found, IndexFile, ManifestId, ManifestPaths};
use crate::model::{Generation, Location, PathHashes};
use crate::parallel;
use crate::storage::{Storage, Uploads};

/// The key, in a manifest list's header, of the index files' names.
const FILES_KEY: &str = "lakemirror.path-files";
/// The key, in a manifest list's header, of the paths that are in no index file.
const PATHS_KEY: &str = "lakemirror.paths";

const MAX_PATHS_IN_HEADER: usize = 512;
/// A new file takes in the one before it, unless that is so many times as large.
const SIZE_RATIO: usize = 8;

#[derive(Clone, Default)]
pub struct MirrorIndex {
    /// With their names in the metadata directory. The largest is first.
    files: Vec<(String, Arc<IndexFile>)>,
    recent: Vec<ManifestPaths>,
}

impl MirrorIndex {
    /// Opens the index of the manifest list that has this header. What cannot be read is left out.
    pub fn load(header: &Header, directory: &Location, storage: &Storage) -> Result<Self> {
        let width = Storage::round_trip_threads(directory);
        let files = parallel::map(Self::file_names(header), width, |name| {
            let file = IndexFile::open(storage, &directory.join(name));
            Ok(file.map(|file| (name.to_owned(), Arc::new(file))))
        })?;
        let recent = header.text(PATHS_KEY).and_then(|text| {
            IndexFile::decode(BASE64_STANDARD.decode(text).ok()?.into())?.manifests()
        });
        Ok(Self {
            files: files.into_iter().flatten().collect(),
            recent: recent.unwrap_or_default(),
        })
    }

    /// The names of the index files that a manifest list's header refers to.
    pub fn file_names(header: &Header) -> impl Iterator<Item = &str> {
        header.text(FILES_KEY).unwrap_or_default().split_whitespace()
    }

    /// This forgets any file that turns out to be damaged.
    pub fn find(&mut self, wanted: &PathHashes) -> Found {
        let mut found = Found::from_iter(self.recent.iter().map(|paths| paths.find(wanted)));
        self.files.retain(|(_, file)| file.find(wanted).map(|more| found.extend(more)).is_some());
        found
    }

    pub fn add(&mut self, paths: ManifestPaths) {
        self.recent.push(paths);
    }

    /// Forgets all but these manifests, and uploads an index file if one is due. Returns the
    /// metadata for the header of the manifests' list.
    pub fn save(
        &mut self,
        manifests: &[ManifestFile],
        directory: &Location,
        generation: Generation,
        uploads: &Uploads,
    ) -> Result<Vec<(&'static str, String)>> {
        let with_files = manifests.iter().filter(|manifest| manifest.may_have_live_files());
        let live: HashSet<_> = with_files.map(ManifestId::of).collect();
        self.recent.retain(|paths| live.contains(&paths.id));
        self.files.retain(|(_, file)| file.manifest_ids().any(|id| live.contains(&id)));
        if path_count(&self.recent) > MAX_PATHS_IN_HEADER
            && let Some(bytes) = IndexFile::encode(self.take_paths_for_file(&live))
        {
            let name = format!("{}-paths.index", generation.new_file_id());
            uploads.put(&directory.join(&name), bytes.clone())?;
            self.files.extend(IndexFile::decode(bytes).map(|file| (name, Arc::new(file))));
        }
        let names = Vec::from_iter(self.files.iter().map(|(name, _)| name.as_str()));
        let recent = IndexFile::encode(self.recent.clone()).unwrap_or_default();
        Ok(vec![(FILES_KEY, names.join(" ")), (PATHS_KEY, BASE64_STANDARD.encode(recent))])
    }

    /// Takes the recent paths, and the live ones of each file that is not much larger than they are.
    fn take_paths_for_file(&mut self, live: &HashSet<ManifestId>) -> Vec<ManifestPaths> {
        let mut merged = std::mem::take(&mut self.recent);
        while let Some((_, file)) =
            self.files.pop_if(|(_, file)| file.path_count() < SIZE_RATIO * path_count(&merged))
        {
            let stored = file.manifests().unwrap_or_default();
            merged.extend(stored.into_iter().filter(|paths| live.contains(&paths.id)));
        }
        merged
    }
}

fn path_count(manifests: &[ManifestPaths]) -> usize {
    manifests.iter().map(ManifestPaths::path_count).sum()
}
