//! Cuts the entries of a new snapshot into manifests of a bounded size.
//!
//! Entries are sorted by partition first, so that readers can skip whole manifests.

use std::sync::Mutex;

use bytes::Bytes;

use super::files::generation;
use super::manifests::{Manifests, max_entries};
use crate::error::{InFile, Result};
use crate::format::iceberg::avro::Layout;
use crate::format::iceberg::manifest::{Boundary, EncodedEntry, Entry, ManifestEncoder, Status};
use crate::format::iceberg::manifest_list::{ManifestContent, ManifestFile};
use crate::format::iceberg::path_index::ManifestPaths;
use crate::model::{FileId, Location, PathHash};
use crate::parallel::{self, lock, take};
use crate::storage::{Storage, Uploads};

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
    /// Remembers the manifests, if later snapshots of this sync may read them.
    pub memory: Option<&'a Storage>,
}

pub struct WrittenManifest {
    pub manifest: ManifestFile,
    pub paths: ManifestPaths,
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
    /// How many files of its kind the table is known to have beforehand.
    expected_count: u64,
    flushed_count: u64,
}

struct BufferedEntry {
    encoded: EncodedEntry,
    hash: PathHash,
}

impl ManifestWriter {
    /// `parent` has the manifests of the snapshot before.
    pub fn new(encoder: ManifestEncoder, parent: &Manifests) -> Self {
        let [data, deletes] = [ManifestContent::Data, ManifestContent::Deletes].map(|content| {
            Mutex::new(Buffer { expected_count: parent.file_count(content), ..Buffer::default() })
        });
        Self { encoder, data, deletes }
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
            buffered.push(BufferedEntry { encoded, hash: data_file.path_hash() });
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
        buffer.flushed_count += sorted.len() as u64;
        let max_entries = max_entries(content, buffer.expected_count.max(buffer.flushed_count));
        let manifest_count = sorted.len().div_ceil(max_entries as usize);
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
        let layout = Layout::of(&bytes).in_file(&manifest.location)?;
        if let Some(memory) = destination.memory {
            memory.remember(&manifest.location, &bytes);
        }
        destination.uploads.put(&manifest.location, bytes)?;
        Ok(WrittenManifest { paths: index_paths(&manifest, entries, layout), manifest })
    }
}

/// Each block of the manifest becomes a part.
fn index_paths(
    manifest: &ManifestFile,
    entries: &[&BufferedEntry],
    layout: Layout,
) -> ManifestPaths {
    let mut boundary = Boundary { offset: layout.header_end as u64, inherited_rows: 0 };
    let mut paths = ManifestPaths::new(manifest, boundary);
    let mut entries = entries.iter();
    for (entry_count, end) in layout.blocks {
        let mut hashes = Vec::with_capacity(entry_count);
        for BufferedEntry { encoded, hash } in entries.by_ref().take(entry_count) {
            boundary.inherited_rows =
                boundary.inherited_rows.saturating_add(encoded.inherited_rows);
            if encoded.status != Status::Deleted {
                hashes.push(*hash);
            }
        }
        boundary.offset = end as u64;
        paths.add_part(hashes.into_iter(), boundary);
    }
    paths
}
