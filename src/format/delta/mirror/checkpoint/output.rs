//! A checkpoint's Parquet file, which takes whole row groups and ends with their [`RowHashes`].

use std::io::{self, Write};

use bytes::Bytes;
use parquet::arrow::arrow_writer::ArrowColumnChunk;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::writer::SerializedFileWriter;

use super::row_hashes::{RowHashes, StoredHash};
use crate::model::Location;
use crate::storage::Spool;

pub struct Output {
    pub file: SerializedFileWriter<Checksummed>,
    /// Of the `add`s that the file has so far.
    hashes: Vec<StoredHash>,
    /// Of their row groups.
    checksums: Vec<[u8; 4]>,
}

/// A spool, and the CRC-32 of what it has been given since the last row group.
pub struct Checksummed(pub Spool, pub crc32fast::Hasher);

impl Write for Checksummed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.update(bytes);
        self.0.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Output {
    pub fn new(file: SerializedFileWriter<Checksummed>) -> Result<Self> {
        let mut output = Self { file, hashes: Vec::new(), checksums: Vec::new() };
        // The file's magic number belongs to no row group.
        output.take_checksum()?;
        Ok(output)
    }

    fn take_checksum(&mut self) -> Result<u32> {
        self.file.flush()?;
        Ok(std::mem::take(&mut self.file.inner_mut().1).finalize())
    }

    /// `hashes` are those of its `add`s, if it has any.
    pub fn write_group(
        &mut self,
        chunks: Vec<ArrowColumnChunk>,
        hashes: &[StoredHash],
    ) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        for chunk in chunks {
            chunk.append_to_row_group(&mut group)?;
        }
        group.close()?;
        self.end_group(hashes)
    }

    /// Adds a row group of another file with the same columns.
    pub fn copy_group(
        &mut self,
        original: &RowGroupMetaData,
        bytes: &GroupBytes,
        hashes: &[StoredHash],
    ) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        for column in original.columns() {
            let chunk = ColumnCloseResult {
                bytes_written: column.byte_range().1,
                rows_written: hashes.len() as u64,
                metadata: column.clone(),
                bloom_filter: None,
                column_index: None,
                offset_index: None,
            };
            group.append_column(bytes, chunk)?;
        }
        group.close()?;
        self.end_group(hashes)
    }

    fn end_group(&mut self, hashes: &[StoredHash]) -> Result<()> {
        let checksum = self.take_checksum()?;
        if !hashes.is_empty() {
            self.hashes.extend(hashes);
            self.checksums.push(checksum.to_be_bytes());
        }
        Ok(())
    }

    /// `root` is the table's directory.
    pub fn close(self, root: &Location) -> Result<Spool> {
        let Self { mut file, mut hashes, checksums } = self;
        hashes.extend(checksums);
        let bytes = hashes.as_flattened();
        file.append_key_value_metadata(RowHashes::footer_entry(bytes, file.bytes_written(), root));
        file.write_all(bytes)?;
        Ok(file.into_inner()?.0)
    }
}

/// One row group's bytes, which begin at `start` in their file.
pub struct GroupBytes {
    pub start: u64,
    pub bytes: Bytes,
}

impl Length for GroupBytes {
    fn len(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

impl ChunkReader for GroupBytes {
    type T = <Bytes as ChunkReader>::T;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        self.bytes.get_read(start.saturating_sub(self.start))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        self.bytes.get_bytes(start.saturating_sub(self.start), length)
    }
}
