//! Reads the footer and chosen columns of a Parquet file in storage.

mod chunks;
mod footer;
mod values;

use std::sync::Arc;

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
use parquet::schema::types::ColumnDescPtr;

use crate::check::rules;
use crate::error::{Error, InFile, Result};
use crate::model::Location;
use crate::parallel::{Stream, catch_panic, lazy};
use crate::storage::Storage;
use chunks::Chunks;
pub use values::ValueSummary;

/// Enough for the footer of most files, and all of a small one.
const TAIL: u64 = 64 << 10;

#[derive(Clone)]
pub struct ParquetFile {
    storage: Storage,
    pub location: Location,
    pub size: u64,
    pub metadata: Arc<ParquetMetaData>,
    tail: Bytes,
}

impl ParquetFile {
    pub fn open(storage: &Storage, location: &Location) -> Result<Self> {
        let end = storage.get_end(location, TAIL)?;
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
                storage.get_range(location, start..size - 8)?
            }
        };
        let metadata = decoding(location, || ParquetMetaDataReader::decode_metadata(&footer))?;
        let (storage, location) = (storage.clone(), location.clone());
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
                next.map_err(|error| chunks.cause(error)).transpose()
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
fn decoding<T>(location: &Location, step: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    catch_panic(|| Ok(step())).in_file(location)?.in_file(location)
}
