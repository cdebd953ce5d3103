//! Reads chosen columns of a Parquet file in bounded memory and few requests.

use std::io::Read;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, FieldRef, Schema, TimeUnit};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type as Physical;
use parquet::errors::ParquetError;
use parquet::file::metadata::{FooterTail, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::ColumnDescPtr;

use super::Storage;
use crate::check::rules;
use crate::error::{Error, InFile, Result};
use crate::parallel::{Stream, contain, lazy, lock};

/// Enough for the footer of most files, and all of a small one.
const TAIL: u64 = 64 << 10;
/// The most that one request fetches, unless a single page is larger.
const WINDOW: u64 = 8 << 20;

#[derive(Clone)]
pub struct ParquetFile {
    storage: Storage,
    pub location: String,
    pub size: u64,
    pub metadata: Arc<ParquetMetaData>,
    tail: Bytes,
}

impl ParquetFile {
    pub fn open(storage: &Storage, location: &str) -> Result<Self> {
        let end = storage.end(location, TAIL)?;
        let (size, tail) = (end.size, end.bytes);
        let no_footer = || Error::corrupt(location, "it does not end in a Parquet footer");
        let last = FooterTail::try_new(tail.last_chunk().ok_or_else(no_footer)?);
        let last = last.map_err(|_| no_footer())?;
        if last.is_encrypted_footer() {
            return Err(rules::ENCRYPTED.finding(format!("{location} is encrypted")).into());
        }
        let length = last.metadata_length();
        let footer = match tail.len().checked_sub(length + 8) {
            Some(start) => tail.slice(start..start + length),
            None => {
                let start = size.checked_sub(length as u64 + 8).ok_or_else(no_footer)?;
                storage.range(location, start..size - 8)?
            }
        };
        let metadata = decoding(location, || ParquetMetaDataReader::decode_metadata(&footer))?;
        let (storage, location) = (storage.clone(), location.to_owned());
        Ok(Self { storage, location, size, metadata: Arc::new(metadata), tail })
    }

    pub fn rows(&self) -> u64 {
        self.metadata.file_metadata().num_rows().max(0) as u64
    }

    pub fn leaves(&self) -> &[ColumnDescPtr] {
        self.metadata.file_metadata().schema_descr().columns()
    }

    /// Batches of some leaves, in the file's order.
    pub fn read(&self, leaves: &[usize], rows: usize) -> Stream<'static, RecordBatch> {
        let groups = 0..self.metadata.num_row_groups();
        let groups: Vec<_> = groups.map(|group| self.read_group(group, leaves, rows)).collect();
        Box::new(groups.into_iter().flatten())
    }

    /// Batches of at most `rows` rows from some leaves of one row group.
    pub fn read_group(
        &self,
        group: usize,
        leaves: &[usize],
        rows: usize,
    ) -> Stream<'static, RecordBatch> {
        let (file, leaves) = (self.clone(), leaves.to_vec());
        lazy(move || {
            let chunks = decoding(&file.location, || Ok(Chunks::new(&file, group, &leaves)))?;
            let mut reader = decoding(&file.location, || {
                let schema = file.metadata.file_metadata().schema_descr();
                ParquetRecordBatchReaderBuilder::new_with_metadata(chunks.clone(), file.arrow()?)
                    .with_row_groups(vec![group])
                    .with_projection(ProjectionMask::leaves(schema, leaves))
                    .with_batch_size(rows)
                    .build()
            })?;
            let mut left = file.metadata.row_group(group).num_rows();
            Ok(std::iter::from_fn(move || {
                let next = decoding(&file.location, || {
                    let batch = reader.next().transpose()?;
                    left -= batch.as_ref().map_or(0, |batch| batch.num_rows() as i64);
                    match batch.is_none() && std::mem::take(&mut left) != 0 {
                        true => Err(ParquetError::General("a row group lacks rows".into())),
                        false => Ok(batch),
                    }
                });
                next.map_err(|error| lock(&chunks.0.failure).take().unwrap_or(error)).transpose()
            }))
        })
    }

    /// Arrow types that follow from the Parquet schema alone. INT96 is read as microseconds:
    /// as nanoseconds it would wrap round outside the years 1677 to 2262.
    fn arrow(&self) -> Result<ArrowReaderMetadata, ParquetError> {
        fn retype(field: &FieldRef, leaves: &mut std::slice::Iter<'_, ColumnDescPtr>) -> FieldRef {
            let kind = match field.data_type() {
                DataType::Struct(all) => {
                    DataType::Struct(all.iter().map(|field| retype(field, leaves)).collect())
                }
                DataType::List(element) => DataType::List(retype(element, leaves)),
                DataType::Map(entry, sorted) => DataType::Map(retype(entry, leaves), *sorted),
                leaf => match leaves.next().map(|leaf| leaf.physical_type()) {
                    Some(Physical::INT96) => DataType::Timestamp(TimeUnit::Microsecond, None),
                    _ => leaf.clone(),
                },
            };
            Arc::new(Field::clone(field).with_data_type(kind))
        }
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let plain = ArrowReaderMetadata::try_new(self.metadata.clone(), options.clone())?;
        if self.leaves().iter().all(|leaf| leaf.physical_type() != Physical::INT96) {
            return Ok(plain);
        }
        let mut leaves = self.leaves().iter();
        let fields = plain.schema().fields().iter().map(|field| retype(field, &mut leaves));
        let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
        ArrowReaderMetadata::try_new(self.metadata.clone(), options.with_schema(schema))
    }
}

/// Runs a step of the Parquet decoder, which panics on some damaged files.
fn decoding<T>(location: &str, step: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    contain(|| Ok(step())).in_file(location)?.in_file(location)
}

/// The column chunks of one read, each with the window of it that was fetched last.
#[derive(Clone)]
struct Chunks(Arc<Windows>);

struct Windows {
    file: ParquetFile,
    windows: Vec<(Range<u64>, Mutex<(u64, Bytes)>)>,
    /// A storage error, which the decoder would otherwise pass off as its own.
    failure: Mutex<Option<Error>>,
}

impl Chunks {
    fn new(file: &ParquetFile, group: usize, leaves: &[usize]) -> Self {
        let columns = leaves.iter().map(|leaf| file.metadata.row_group(group).column(*leaf));
        let mut chunks: Vec<_> = columns.map(|column| column.byte_range()).collect();
        chunks.sort_unstable();
        let mut ranges: Vec<Range<u64>> = Vec::new();
        for (start, length) in chunks {
            let end = start.saturating_add(length).min(file.size);
            match ranges.last_mut() {
                Some(last) if end <= last.start + WINDOW && start <= last.end + TAIL => {
                    last.end = last.end.max(end);
                }
                _ => ranges.push(start..end),
            }
        }
        let windows = ranges.into_iter().map(|range| (range, Mutex::default())).collect();
        Self(Arc::new(Windows { file: file.clone(), windows, failure: Mutex::default() }))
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
            let first = if range.end - range.start <= WINDOW { range.start } else { start };
            window.1 = Bytes::new();
            match file.storage.range(&file.location, first..range.end.min(end.max(first + WINDOW)))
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

struct Cursor {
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
