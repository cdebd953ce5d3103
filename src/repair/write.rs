//! Writes a copy: as a new footer for the original's bytes, or as a new file.

use std::io;
use std::sync::Arc;

use arrow_schema::Schema as ArrowSchema;
use bytes::Bytes;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::Compression;
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, KeyValue, ParquetMetaData, ParquetMetaDataWriter,
    RowGroupMetaData,
};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesPtr};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, TypePtr};

use super::convert::{Converter, arrow_field};
use super::parquet_schema;
use super::recipe::{Recipe, Treatment, children};
use super::shape::Shape;
use crate::error::{Error, Result};
use crate::model::DataFile;
use crate::parquet_file::{COPY_KEY, ParquetFile, Sequential};
use crate::storage::Spool;

/// A column of distinct values gives its dictionary up at this size. At the usual 1 MiB, building
/// it takes a fifth of a copy's time.
const DICTIONARY_BYTES: usize = 128 << 10;

pub struct CopyWriter<'a> {
    recipe: &'a Recipe,
    converter: Converter<'a>,
    schema: TypePtr,
    /// Only the original's path. The pairs of its own footer describe bytes that the copy may lack.
    pairs: Vec<KeyValue>,
}

impl<'a> CopyWriter<'a> {
    pub fn new(recipe: &'a Recipe, file: &'a DataFile, parquet: &'a ParquetFile) -> Result<Self> {
        let columns =
            recipe.stored().map(|(shape, how)| parquet_schema::field(shape, *how, parquet));
        let schema = columns.collect::<ParquetResult<_>>().and_then(parquet_schema::root);
        Ok(Self {
            recipe,
            converter: Converter { parquet, file },
            schema: schema.map_err(|cause| Error::of_decoder(&parquet.location, cause))?,
            pairs: vec![KeyValue::new(COPY_KEY.into(), parquet.location.to_string())],
        })
    }

    fn failed(&self, cause: ParquetError) -> Error {
        Error::of_decoder(&self.converter.parquet.location, cause)
    }

    /// A footer that describes the original's chunks where they are.
    pub fn new_footer(&self) -> Result<Bytes> {
        self.encode_footer().map_err(|cause| self.failed(cause))
    }

    fn encode_footer(&self) -> ParquetResult<Bytes> {
        let original = &self.converter.parquet.metadata;
        let schema = Arc::new(SchemaDescriptor::new(self.schema.clone()));
        let leaves: Vec<_> =
            self.recipe.stored().flat_map(|(shape, _)| kept_leaves(shape)).collect();
        let mut row_groups = Vec::new();
        for (ordinal, group) in (0..).zip(original.row_groups()) {
            let chunks = leaves.iter().zip(schema.columns());
            let chunks = chunks.map(|(leaf, column)| relabelled(group.column(*leaf), column));
            let chunks = chunks.collect::<ParquetResult<Vec<_>>>()?;
            let size = chunks.iter().map(ColumnChunkMetaData::uncompressed_size).sum();
            let builder = RowGroupMetaData::builder(schema.clone()).set_ordinal(ordinal);
            let builder = builder.set_num_rows(group.num_rows()).set_total_byte_size(size);
            row_groups.push(builder.set_column_metadata(chunks).build()?);
        }
        let file = original.file_metadata();
        // Readers know by the writer's name which faults its pages and statistics have.
        let writer = file.created_by().map(str::to_owned);
        let pairs = Some(self.pairs.clone());
        let file = FileMetaData::new(file.version(), file.num_rows(), writer, pairs, schema, None);
        let mut footer = Vec::new();
        ParquetMetaDataWriter::new(&mut footer, &ParquetMetaData::new(file, row_groups))
            .finish()?;
        Ok(footer.into())
    }

    /// Writes the whole copy, with the same row groups. One column chunk is in memory at a time.
    pub fn write_file(&self, spool: Spool) -> Result<Spool> {
        let original = &self.converter.parquet.metadata;
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(Default::default()))
            .set_key_value_metadata(Some(self.pairs.clone()))
            // The kept chunks come without page indexes, and a file has them for all or for none.
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .set_dictionary_page_size_limit(DICTIONARY_BYTES);
        if let Some(writer) = original.file_metadata().created_by() {
            properties = properties.set_created_by(writer.to_owned());
        }
        let properties = Arc::new(properties.build());
        let file = SerializedFileWriter::new(spool, self.schema.clone(), properties.clone());
        let mut file = file.map_err(|cause| self.failed(cause))?;
        let columns = SchemaDescriptor::new(self.schema.clone()).columns().to_vec();
        for row_group in 0..original.num_row_groups() {
            if original.row_group(row_group).num_rows() == 0 {
                continue;
            }
            let mut group = file.next_row_group().map_err(|cause| self.failed(cause))?;
            let mut next_leaf = 0;
            for ((shape, treatment), field) in self.recipe.stored().zip(self.schema.get_fields()) {
                next_leaf += if *treatment == Treatment::Keep {
                    let kept =
                        self.append_kept(shape, row_group, &columns[next_leaf..], &mut group);
                    kept.map_err(|cause| self.failed(cause))?
                } else {
                    self.append_rewritten(shape, field, row_group, &properties, &mut group)?
                };
            }
            group.close().map_err(|cause| self.failed(cause))?;
        }
        file.into_inner().map_err(|cause| self.failed(cause))
    }

    /// Returns how many leaves the column has. `columns` begin with the first of them.
    fn append_kept(
        &self,
        shape: &Shape,
        row_group: usize,
        columns: &[ColumnDescPtr],
        out: &mut SerializedRowGroupWriter<'_, Spool>,
    ) -> ParquetResult<usize> {
        let parquet = self.converter.parquet;
        let group = parquet.metadata.row_group(row_group);
        let leaves = kept_leaves(shape);
        for (leaf, column) in leaves.iter().zip(columns) {
            let metadata = relabelled(group.column(*leaf), column)?;
            let (start, length) = metadata.byte_range();
            let chunk = ColumnCloseResult {
                bytes_written: length,
                rows_written: group.num_rows() as u64,
                metadata,
                bloom_filter: None,
                column_index: None,
                offset_index: None,
            };
            out.append_column(&ChunkBytes { parquet, end: start.saturating_add(length) }, chunk)?;
        }
        Ok(leaves.len())
    }

    /// Returns how many leaves the column has.
    fn append_rewritten(
        &self,
        shape: &Shape,
        field: &TypePtr,
        row_group: usize,
        properties: &WriterPropertiesPtr,
        out: &mut SerializedRowGroupWriter<'_, Spool>,
    ) -> Result<usize> {
        let mut encoders: Vec<ArrowColumnWriter> = Vec::new();
        for array in self.converter.read(shape, row_group) {
            let array = array?;
            let arrow_field = arrow_field(shape, array.data_type().clone());
            let mut encode = || -> ParquetResult<()> {
                if encoders.is_empty() {
                    // Arrow makes encoders only for a whole file, so this column gets one of its own.
                    let schema = parquet_schema::root(vec![field.clone()])?;
                    let file = SerializedFileWriter::new(io::sink(), schema, properties.clone())?;
                    let arrow_schema = Arc::new(ArrowSchema::new([arrow_field.clone()]));
                    encoders = ArrowRowGroupWriterFactory::new(&file, arrow_schema)
                        .create_column_writers(0)?;
                }
                let leaves = compute_leaves(&arrow_field, &array)?;
                encoders.iter_mut().zip(leaves).try_for_each(|(encoder, leaf)| encoder.write(&leaf))
            };
            encode().map_err(|cause| self.failed(cause))?;
        }
        let count = encoders.len();
        for encoder in encoders {
            let appended = encoder.close().and_then(|chunk| chunk.append_to_row_group(out));
            appended.map_err(|cause| self.failed(cause))?;
        }
        Ok(count)
    }
}

/// The original's leaves that a kept column consists of, in the copy's order.
fn kept_leaves(shape: &Shape) -> Vec<usize> {
    match shape.column() {
        Some(column) if !shape.data_type.is_nested() => column.leaves(),
        _ => children(shape, Treatment::Keep).into_iter().flat_map(kept_leaves).collect(),
    }
}

/// The same chunk, as one of another column.
fn relabelled(
    chunk: &ColumnChunkMetaData,
    column: &ColumnDescPtr,
) -> ParquetResult<ColumnChunkMetaData> {
    // Some writers give an offset of 0 where a chunk has no dictionary.
    let dictionary = chunk.dictionary_page_offset().filter(|offset| *offset > 0);
    let mut builder = ColumnChunkMetaData::builder(column.clone())
        .set_compression_codec(chunk.compression_codec())
        .set_encodings_mask(*chunk.encodings_mask())
        .set_num_values(chunk.num_values())
        .set_total_compressed_size(chunk.compressed_size())
        .set_total_uncompressed_size(chunk.uncompressed_size())
        .set_data_page_offset(chunk.data_page_offset())
        .set_dictionary_page_offset(dictionary)
        .set_bloom_filter_offset(chunk.bloom_filter_offset())
        .set_bloom_filter_length(chunk.bloom_filter_length())
        .set_definition_level_histogram(chunk.definition_level_histogram().cloned())
        .set_repetition_level_histogram(chunk.repetition_level_histogram().cloned());
    if let Some(statistics) = chunk.statistics() {
        builder = builder.set_statistics(statistics.clone());
    }
    builder.build()
}

/// The bytes of an original, up to the end of one chunk.
struct ChunkBytes<'a> {
    parquet: &'a ParquetFile,
    end: u64,
}

impl Length for ChunkBytes<'_> {
    fn len(&self) -> u64 {
        self.end
    }
}

impl ChunkReader for ChunkBytes<'_> {
    type T = Sequential;

    fn get_read(&self, start: u64) -> ParquetResult<Sequential> {
        Ok(self.parquet.bytes(start..self.end))
    }

    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        let mut bytes = vec![0; length];
        io::Read::read_exact(&mut self.get_read(start)?, &mut bytes)?;
        Ok(bytes.into())
    }
}
