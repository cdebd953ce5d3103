//! Converts an ORC or Avro file to a temporary Parquet file, with the same rows and field ids.

mod avro;
mod field_ids;
mod orc;

use std::io::Seek;
use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::{Content, ParquetFile, TAIL_LENGTH};
use crate::error::{Error, InFile, Result};
use crate::model::{DataFormat, Location};
use crate::parallel::catch_panic;
use crate::storage::{Part, Storage};
use field_ids::Node;

const BATCH_ROWS: usize = 8192;
/// A row group is held in memory until it has this size.
const ROW_GROUP_BYTES: usize = 32 << 20;

/// How much of an ORC or Avro file is converted.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// Its columns, and none of its rows.
    Schema,
    Rows,
}

/// An open file of another format.
struct Foreign {
    schema: SchemaRef,
    /// One for each column of `schema`.
    columns: Vec<Node>,
    batches: Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>>>,
}

impl ParquetFile {
    pub fn open_as(
        storage: &Storage,
        location: &Location,
        format: DataFormat,
        extent: Extent,
    ) -> Result<Self> {
        let open = match format {
            DataFormat::Parquet => return Self::open(storage, location),
            DataFormat::Orc => orc::open,
            DataFormat::Avro => avro::open,
        };
        let size = storage.size(location)?;
        // Some damaged files make the decoders panic.
        let converted = catch_panic(|| {
            Ok(open(storage, location, size).and_then(|foreign| convert(foreign, location, extent)))
        });
        let (file, converted_size) = converted.in_file(location)??;
        let content = Content::Converted(Arc::new(Mutex::new(file)));
        let tail = converted_size.saturating_sub(TAIL_LENGTH)..converted_size;
        let end = Part {
            bytes: content.get_range(location, tail)?,
            size: converted_size,
            modified_ms: 0,
        };
        Ok(Self { footer_hash: size, ..Self::from_end(content, location, end)? })
    }
}

/// Returns the temporary file, and its size.
fn convert(foreign: Foreign, location: &Location, extent: Extent) -> Result<(std::fs::File, u64)> {
    let cannot_write = |cause: &dyn std::fmt::Display| {
        Error::storage(format!("cannot convert {location} in a temporary file"), cause.to_string())
    };
    let labelled = |batch: Result<RecordBatch, ArrowError>| {
        let batch = batch.and_then(|batch| field_ids::label(&batch, &foreign.columns));
        batch.map_err(|cause| Error::of_decoder(location, cause))
    };
    let schema = labelled(Ok(RecordBatch::new_empty(foreign.schema.clone())))?.schema();
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(Default::default()))
        .set_max_row_group_bytes(Some(ROW_GROUP_BYTES));
    let options = ArrowWriterOptions::new()
        .with_properties(properties.build())
        .with_skip_arrow_metadata(true);
    let file = tempfile::tempfile().map_err(|cause| cannot_write(&cause))?;
    let mut writer = ArrowWriter::try_new_with_options(file, schema, options).in_file(location)?;
    if extent == Extent::Rows {
        for batch in foreign.batches {
            writer.write(&labelled(batch)?).map_err(|cause| cannot_write(&cause))?;
        }
    }
    let mut file = writer.into_inner().map_err(|cause| cannot_write(&cause))?;
    let size = file.stream_position().map_err(|cause| cannot_write(&cause))?;
    Ok((file, size))
}
