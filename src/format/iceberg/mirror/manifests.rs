//! Keeps a mirror's manifests bounded in size and number.

use crate::model::Location;
use std::sync::Mutex;

use bytes::Bytes;

use super::files::Files;
use super::index::PathIndex;
use crate::error::Result;
use crate::format::iceberg::manifest::{Encoded, Entry, Shape, Status};
use crate::format::iceberg::manifest_list::{self, ManifestFile};
use crate::format::iceberg::metadata::Snapshot;
use crate::model::FileId;
use crate::parallel::{self, lock, take};
use crate::storage::Uploads;

/// The most entries in one manifest. Removing a file rewrites its manifest.
const MAX_ENTRIES: usize = 4096;
/// Manifests of like size are merged when there are this many. An entry is thus rewritten once
/// for each factor of this that its manifest grows by.
const FAN_IN: usize = 8;
/// A manifest with this many entries or bytes is not merged.
const LARGE: (u64, u64) = (512, 1 << 20);
/// How many bytes of entries are gathered and sorted by partition before they are written.
const SORTED: usize = 16 << 20;

/// The manifests of one snapshot that have live entries.
#[derive(Clone, Default)]
pub struct Manifests {
    pub list: Vec<ManifestFile>,
    pub index: PathIndex,
}

impl Manifests {
    pub fn load(snapshot: &Snapshot, directory: &Location, files: &Files) -> Result<Self> {
        let file = &Location::from_normal_form(&snapshot.manifest_list);
        let mut read = manifest_list::read_own(files.get(file)?, file)?;
        read.manifests.retain(|manifest| manifest.live_files() != Some(0));
        Ok(Self { list: read.manifests, index: PathIndex::load(&read.container, directory, files) })
    }

    /// For each manifest, whether it is time to merge it with others.
    pub fn crowded(&self) -> Vec<bool> {
        let class = |manifest: &ManifestFile| {
            let files = manifest.live_files().filter(|n| *n < LARGE.0 && manifest.length < LARGE.1);
            Some((manifest.holds_deletes, files?.checked_ilog(FAN_IN as u64)?))
        };
        let classes: Vec<_> = self.list.iter().filter_map(class).collect();
        let is_crowded = |of| classes.iter().filter(|class| **class == of).count() >= FAN_IN;
        self.list.iter().map(|manifest| class(manifest).is_some_and(is_crowded)).collect()
    }
}

/// The data file that an entry is, or deletes from.
pub fn subject(entry: &Entry) -> FileId {
    FileId::of(entry.referenced.as_ref().unwrap_or(&entry.path))
}

/// Where the manifests of one snapshot go.
pub struct Output<'a> {
    pub directory: &'a Location,
    pub snapshot_id: i64,
    pub sequence: i64,
    pub uploads: &'a Uploads,
    pub files: &'a Files,
}

/// A manifest that was written, and the hashes of its live paths.
pub type Written = (ManifestFile, Vec<u32>);

/// What writes the manifests of one spec.
pub struct Writers {
    pub shape: Shape,
    pub data: ManifestWriter,
    pub deletes: ManifestWriter,
}

impl Writers {
    pub fn new(shape: Shape) -> Self {
        let deletes = ManifestWriter { holds_deletes: true, ..Default::default() };
        Self { shape, data: ManifestWriter::default(), deletes }
    }
}

/// Cuts entries into manifests. Sorting them by partition lets readers skip whole manifests.
#[derive(Default)]
pub struct ManifestWriter {
    /// Entries with the hashes of their paths, and their size.
    buffer: Mutex<(Vec<(Encoded, u32)>, usize)>,
    written: Mutex<Vec<Written>>,
    holds_deletes: bool,
}

impl ManifestWriter {
    pub fn add(
        &self,
        entries: Vec<(FileId, Entry)>,
        shape: &Shape,
        out: &Output<'_>,
    ) -> Result<()> {
        let mut scratch = Vec::new();
        let encode =
            |(key, entry): (FileId, Entry)| (shape.encode(entry, &mut scratch), key.short());
        let encoded: Vec<_> = entries.into_iter().map(encode).collect();
        let size = |(entry, _): &(Encoded, u32)| entry.bytes.len() + 2 * size_of::<Encoded>();
        let mut buffer = lock(&self.buffer);
        buffer.1 += encoded.iter().map(size).sum::<usize>();
        buffer.0.extend(encoded);
        if buffer.1 < SORTED {
            return Ok(());
        }
        // Writing on every core under the lock stops a second buffer from filling meanwhile.
        self.write(std::mem::take(&mut *buffer).0, shape, out)
    }

    pub fn finish(&self, shape: &Shape, out: &Output<'_>) -> Result<Vec<Written>> {
        self.write(take(&self.buffer).0, shape, out)?;
        Ok(take(&self.written))
    }

    fn write(&self, entries: Vec<(Encoded, u32)>, shape: &Shape, out: &Output<'_>) -> Result<()> {
        let mut sorted: Vec<_> = entries.iter().collect();
        sorted.sort_by(|a, b| a.0.partition.cmp(&b.0.partition));
        let count = sorted.len().div_ceil(MAX_ENTRIES).max(1);
        let chunks = sorted.chunks(sorted.len().div_ceil(count).max(1));
        let written = parallel::map(chunks, parallel::cores(), |chunk| {
            let blank = ManifestFile {
                path: out.directory.join(format!("{}-m.avro", uuid::Uuid::new_v4())),
                holds_deletes: self.holds_deletes,
                sequence: out.sequence,
                added_by: out.snapshot_id,
                ..Default::default()
            };
            let entries: Vec<_> = chunk.iter().map(|(entry, _)| entry).collect();
            let (bytes, manifest) = shape.manifest(&entries, blank);
            let bytes = Bytes::from(bytes);
            out.files.remember(&manifest.path, &bytes);
            out.uploads.put(&manifest.path, bytes)?;
            let live = chunk.iter().filter(|(entry, _)| entry.status != Status::Deleted);
            Ok((manifest, live.map(|(_, hash)| *hash).collect()))
        })?;
        lock(&self.written).extend(written);
        Ok(())
    }
}
