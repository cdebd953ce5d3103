//! Cuts the entries of a new snapshot into manifests of a bounded size.
//!
//! Entries are sorted by partition first, so that readers can skip whole manifests.

use std::sync::Mutex;

use bytes::Bytes;

use super::files::{Files, generation};
use super::index::{PathHash, path_hash};
use crate::error::Result;
use crate::format::iceberg::manifest::{EncodedEntry, Entry, ManifestEncoder, Status};
use crate::format::iceberg::manifest_list::{ManifestContent, ManifestFile};
use crate::model::{FileId, Location};
use crate::parallel::{self, lock, take};
use crate::storage::Uploads;

/// The most entries in one manifest. Removing one file rewrites its whole manifest.
const MAX_ENTRIES: usize = 4096;
/// How many bytes of entries are gathered and sorted before they are written.
const SORT_BUFFER_BYTES: usize = 16 << 20;
/// Roughly the memory that a buffered entry takes besides its encoded bytes.
const ENTRY_OVERHEAD: usize = 2 * size_of::<EncodedEntry>();

/// The snapshot that manifests are written for, and where they go.
pub struct Destination<'a> {
    pub directory: &'a Location,
    pub snapshot_id: i64,
    pub sequence_number: i64,
    pub uploads: &'a Uploads,
    pub files: &'a Files,
}

pub struct WrittenManifest {
    pub manifest: ManifestFile,
    /// The hashes of its live entries, for the path index.
    pub hashes: Vec<PathHash>,
}

/// Writes the data manifests and the delete manifests of one partition spec.
pub struct ManifestWriter {
    pub encoder: ManifestEncoder,
    data: Mutex<Buffer>,
    deletes: Mutex<Buffer>,
}

#[derive(Default)]
struct Buffer {
    entries: Vec<BufferedEntry>,
    size: usize,
    written: Vec<WrittenManifest>,
}

struct BufferedEntry {
    encoded: EncodedEntry,
    hash: PathHash,
}

impl ManifestWriter {
    pub fn new(encoder: ManifestEncoder) -> Self {
        Self { encoder, data: Mutex::default(), deletes: Mutex::default() }
    }

    fn buffer(&self, content: ManifestContent) -> &Mutex<Buffer> {
        match content {
            ManifestContent::Data => &self.data,
            ManifestContent::Deletes => &self.deletes,
        }
    }

    /// Each entry comes with the id of its data file, or of the data file that it deletes from.
    pub fn add(
        &self,
        content: ManifestContent,
        entries: Vec<(FileId, Entry)>,
        destination: &Destination<'_>,
    ) -> Result<()> {
        let mut scratch = Vec::new();
        let mut size = 0;
        let mut buffered = Vec::with_capacity(entries.len());
        for (data_file, entry) in entries {
            let encoded = self.encoder.encode_entry(entry, &mut scratch);
            size += encoded.bytes.len() + ENTRY_OVERHEAD;
            buffered.push(BufferedEntry { encoded, hash: path_hash(data_file) });
        }
        let mut buffer = lock(self.buffer(content));
        buffer.entries.extend(buffered);
        buffer.size += size;
        if buffer.size >= SORT_BUFFER_BYTES {
            // The lock is kept while every core writes, so that no second buffer fills meanwhile.
            self.flush(content, &mut buffer, destination)?;
        }
        Ok(())
    }

    /// Writes the remaining entries, and returns all manifests that were written.
    pub fn finish(&self, destination: &Destination<'_>) -> Result<Vec<WrittenManifest>> {
        let mut written = Vec::new();
        for content in [ManifestContent::Data, ManifestContent::Deletes] {
            let mut buffer = take(self.buffer(content));
            self.flush(content, &mut buffer, destination)?;
            written.extend(buffer.written);
        }
        Ok(written)
    }

    /// Writes the buffered entries into the fewest manifests, all of about the same size.
    fn flush(
        &self,
        content: ManifestContent,
        buffer: &mut Buffer,
        destination: &Destination<'_>,
    ) -> Result<()> {
        let entries = std::mem::take(&mut buffer.entries);
        buffer.size = 0;
        if entries.is_empty() {
            return Ok(());
        }
        let mut sorted: Vec<_> = entries.iter().collect();
        sorted.sort_by(|a, b| a.encoded.partition.cmp(&b.encoded.partition));
        let manifest_count = sorted.len().div_ceil(MAX_ENTRIES);
        let chunks = sorted.chunks(sorted.len().div_ceil(manifest_count));
        let written = parallel::map(chunks, parallel::cores(), |chunk| {
            self.write_manifest(content, chunk, destination)
        })?;
        buffer.written.extend(written);
        Ok(())
    }

    fn write_manifest(
        &self,
        content: ManifestContent,
        entries: &[&BufferedEntry],
        destination: &Destination<'_>,
    ) -> Result<WrittenManifest> {
        let id = generation(destination.sequence_number).new_file_id();
        let mut manifest = ManifestFile {
            location: destination.directory.join(format!("{id}-m.avro")),
            content,
            sequence_number: destination.sequence_number,
            added_snapshot_id: destination.snapshot_id,
            ..ManifestFile::default()
        };
        let encoded: Vec<_> = entries.iter().map(|entry| &entry.encoded).collect();
        let bytes = Bytes::from(self.encoder.encode_manifest(&encoded, &mut manifest)?);
        destination.files.remember(&manifest.location, &bytes);
        destination.uploads.put(&manifest.location, bytes)?;
        let live = entries.iter().filter(|entry| entry.encoded.status != Status::Deleted);
        Ok(WrittenManifest { manifest, hashes: live.map(|entry| entry.hash).collect() })
    }
}
