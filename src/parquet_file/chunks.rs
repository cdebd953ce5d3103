//! Feeds the Parquet decoder from storage, in few requests and bounded memory.

use std::io::Read;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use super::ParquetFile;
use crate::error::Error;
use crate::parallel::lock;

/// The most that one request fetches, unless a single page is larger.
const MAX_REQUEST: u64 = 8 << 20;
/// On local disk a request costs almost nothing, and a small buffer stays in the processor's cache.
const LOCAL_REQUEST: u64 = 64 << 10;
/// Column chunks that are no further apart than this are fetched together.
const MAX_GAP: u64 = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Fetch {
    AsNeeded,
    /// Reads of different rows then ask for the same bytes, which a storage can remember.
    WholeChunks,
}

/// The column chunks that one read needs from one row group.
#[derive(Clone)]
pub struct Chunks(Arc<Shared>);

struct Shared {
    file: ParquetFile,
    regions: Vec<Region>,
    request_bytes: u64,
    /// The decoder would report a storage error as one of its own, so it is kept here.
    storage_error: Mutex<Option<Error>>,
}

/// One column chunk, or several that lie close together.
struct Region {
    range: Range<u64>,
    buffer: Mutex<Buffer>,
}

/// The part of a region that was fetched last.
#[derive(Default)]
struct Buffer {
    start: u64,
    bytes: Bytes,
}

impl Chunks {
    pub fn new(file: &ParquetFile, row_group: usize, leaves: &[usize], fetch: Fetch) -> Self {
        let columns = leaves.iter().map(|leaf| file.metadata.row_group(row_group).column(*leaf));
        let mut chunks: Vec<_> = columns.map(|column| column.byte_range()).collect();
        chunks.sort_unstable();
        let mut regions: Vec<Region> = Vec::new();
        for (start, length) in chunks {
            let end = start.saturating_add(length).min(file.size);
            match regions.last_mut().map(|region| &mut region.range) {
                Some(last) if end <= last.start + MAX_REQUEST && start <= last.end + MAX_GAP => {
                    last.end = last.end.max(end);
                }
                _ => regions.push(Region { range: start..end, buffer: Mutex::default() }),
            }
        }
        let is_piecemeal = file.location.is_local() && fetch == Fetch::AsNeeded;
        let request_bytes = if is_piecemeal { LOCAL_REQUEST } else { MAX_REQUEST };
        let (file, storage_error) = (file.clone(), Mutex::default());
        Self(Arc::new(Shared { file, regions, request_bytes, storage_error }))
    }

    /// The storage error that made the decoder fail, or else the decoder's own error.
    pub fn root_cause(&self, decoder_error: Error) -> Error {
        lock(&self.0.storage_error).take().unwrap_or(decoder_error)
    }

    /// At least `length` bytes from `start` on, and as many more as have been fetched.
    fn bytes_from(&self, start: u64, length: u64) -> Result<Bytes, ParquetError> {
        let Shared { file, regions, storage_error, .. } = &*self.0;
        let end = start.saturating_add(length);
        let region =
            regions.iter().find(|region| region.range.start <= start && end <= region.range.end);
        let Some(Region { range, buffer }) = region else {
            return Err(ParquetError::General("a page lies outside its column".into()));
        };
        // The end of the file was fetched with its footer.
        if let Some(offset) = start.checked_sub(file.size - file.tail.len() as u64) {
            return Ok(file.tail.slice(offset as usize..));
        }
        let mut buffer = lock(buffer);
        if start < buffer.start || end > buffer.start + buffer.bytes.len() as u64 {
            let request = self.0.request_bytes;
            let first = if range.end - range.start <= request { range.start } else { start };
            let last = range.end.min(end.max(first + request));
            // Free the old bytes before the new ones arrive.
            buffer.bytes = Bytes::new();
            match file.content.get_range(&file.location, first..last) {
                Ok(bytes) => *buffer = Buffer { start: first, bytes },
                Err(error) => {
                    *lock(storage_error) = Some(error);
                    return Err(ParquetError::General("the storage failed".into()));
                }
            }
        }
        Ok(buffer.bytes.slice((start - buffer.start) as usize..))
    }
}

impl Length for Chunks {
    fn len(&self) -> u64 {
        self.0.file.size
    }
}

impl ChunkReader for Chunks {
    type T = SequentialReader;

    fn get_read(&self, start: u64) -> Result<SequentialReader, ParquetError> {
        Ok(SequentialReader { chunks: self.clone(), position: start, unread: Bytes::new() })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        Ok(self.bytes_from(start, length as u64)?.slice(..length))
    }
}

pub struct SequentialReader {
    chunks: Chunks,
    position: u64,
    unread: Bytes,
}

impl Read for SequentialReader {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        if self.unread.is_empty() {
            self.unread = self.chunks.bytes_from(self.position, 1)?;
        }
        let length = buffer.len().min(self.unread.len());
        buffer[..length].copy_from_slice(&self.unread.split_to(length));
        self.position += length as u64;
        Ok(length)
    }
}
