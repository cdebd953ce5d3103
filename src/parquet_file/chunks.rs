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
const WINDOW: u64 = 8 << 20;
/// Columns that are no further apart than this are fetched together.
const GAP: u64 = 64 << 10;

/// The column chunks of one read, each with the window of it that was fetched last.
#[derive(Clone)]
pub struct Chunks(Arc<Windows>);

/// Some bytes of the file, and where they start.
type Window = (u64, Bytes);

struct Windows {
    file: ParquetFile,
    windows: Vec<(Range<u64>, Mutex<Window>)>,
    /// A storage error, which the decoder would otherwise pass off as its own.
    failure: Mutex<Option<Error>>,
}

impl Chunks {
    pub fn new(file: &ParquetFile, group: usize, leaves: &[usize]) -> Self {
        let columns = leaves.iter().map(|leaf| file.metadata.row_group(group).column(*leaf));
        let mut chunks: Vec<_> = columns.map(|column| column.byte_range()).collect();
        chunks.sort_unstable();
        let mut ranges: Vec<Range<u64>> = Vec::new();
        for (start, length) in chunks {
            let end = start.saturating_add(length).min(file.size);
            match ranges.last_mut() {
                Some(last) if end <= last.start + WINDOW && start <= last.end + GAP => {
                    last.end = last.end.max(end);
                }
                _ => ranges.push(start..end),
            }
        }
        let windows = ranges.into_iter().map(|range| (range, Mutex::default())).collect();
        Self(Arc::new(Windows { file: file.clone(), windows, failure: Mutex::default() }))
    }

    /// The storage error behind a decoder's error, or else that error.
    pub fn cause(&self, error: Error) -> Error {
        lock(&self.0.failure).take().unwrap_or(error)
    }

    /// The bytes from `start` to the end of its window: at least `length` of them.
    fn from(&self, start: u64, length: u64) -> Result<Bytes, ParquetError> {
        let Windows { file, windows, failure } = &*self.0;
        let end = start.saturating_add(length);
        let outside = || ParquetError::General("a page lies outside its column".into());
        let within = |(range, _): &&(Range<u64>, _)| range.start <= start && end <= range.end;
        let (range, window) = windows.iter().find(within).ok_or_else(outside)?;
        if let Some(offset) = start.checked_sub(file.size - file.tail.len() as u64) {
            return Ok(file.tail.slice(offset as usize..));
        }
        let mut window = lock(window);
        if start < window.0 || end > window.0 + window.1.len() as u64 {
            // On local disk a request costs nothing, and a small window stays in the cache.
            let ahead = if file.location.is_local() { GAP } else { WINDOW };
            let first = if range.end - range.start <= ahead { range.start } else { start };
            window.1 = Bytes::new();
            match file
                .storage
                .get_range(&file.location, first..range.end.min(end.max(first + ahead)))
            {
                Ok(bytes) => *window = (first, bytes),
                Err(error) => {
                    *lock(failure) = Some(error);
                    return Err(outside());
                }
            }
        }
        Ok(window.1.slice((start - window.0) as usize..))
    }
}

impl Length for Chunks {
    fn len(&self) -> u64 {
        self.0.file.size
    }
}

impl ChunkReader for Chunks {
    type T = Cursor;

    fn get_read(&self, start: u64) -> Result<Cursor, ParquetError> {
        Ok(Cursor { chunks: self.clone(), at: start, ahead: Bytes::new() })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        Ok(self.from(start, length as u64)?.slice(..length))
    }
}

pub struct Cursor {
    chunks: Chunks,
    at: u64,
    ahead: Bytes,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        if self.ahead.is_empty() {
            self.ahead = self.chunks.from(self.at, 1)?;
        }
        let length = buffer.len().min(self.ahead.len());
        buffer[..length].copy_from_slice(&self.ahead.split_to(length));
        self.at += length as u64;
        Ok(length)
    }
}
