//! Files that delete rows by position: Parquet in format version 2, Puffin in version 3.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, Int64Array};
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::data_type::{ByteArray, ByteArrayType, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use roaring::RoaringTreemap;
use serde_json::json;

use super::manifest::{Content, DELETE_PATH_ID, DELETE_POSITION_ID, Entry, FileFormat};
use crate::error::{Error, InFile, Result};
use crate::model::{ColumnStats, DataFormat, Generation, Location, Value, deletion_vector};
use crate::parquet_file::{Extent, ParquetFile};
use crate::storage::Storage;

const PUFFIN_MAGIC: &[u8] = b"PFA1";
/// The id of the `_pos` metadata column, which a deletion vector's blob names as its field.
const ROW_POSITION_ID: i32 = 2_147_483_645;
const BATCH_ROWS: usize = 8192;

/// A delete file's manifest entry, and the location that its recorded path leads to.
pub struct DeleteFile {
    pub location: Location,
    pub entry: Entry,
}

impl DeleteFile {
    pub fn open(&self, storage: &Storage) -> Result<ParquetFile> {
        let format = self.entry.format.of_rows();
        let file = ParquetFile::open_as(storage, &self.location, format, Extent::Rows)?;
        // Avro has no footer, so only the count shows that the end is lost.
        if format == DataFormat::Avro && self.entry.rows.is_some_and(|rows| rows > file.rows()) {
            let problem = format!("it has {} rows, fewer than its manifest says", file.rows());
            return Err(Error::corrupt(&self.location, problem));
        }
        Ok(file)
    }
}

/// The deleted rows of each data file that a position delete file names, by its recorded path.
pub type PositionsByPath = foldhash::HashMap<String, RoaringTreemap>;

/// The directory of the delete files of the mirror at `root`.
pub fn directory(root: &Location) -> Location {
    root.join("deletes")
}

/// Encodes a file that deletes `rows` from one data file, and names it in `directory`.
///
/// One Puffin file could hold the vectors of many data files. But PyIceberg applies every vector in
/// a file that it opens, including those that have been replaced since.
pub fn encode(
    directory: &Location,
    generation: Generation,
    data_file: &str,
    rows: &RoaringTreemap,
    format_version: u8,
) -> Result<(DeleteFile, Vec<u8>)> {
    // Readers that do not know `referenced_data_file` find the data file by these equal bounds.
    // Without them PyIceberg goes by the partition, and never finds one whose value is NaN.
    let path = Some(Value::Text(data_file.to_owned()));
    let stats = ColumnStats { id: DELETE_PATH_ID, ..ColumnStats::default() };
    let mut entry = Entry {
        stats: vec![ColumnStats { lower: path.clone(), upper: path, ..stats }],
        content: Content::PositionDeletes,
        rows: Some(rows.len()),
        referenced_data_file: Some(data_file.to_owned()),
        ..Entry::default()
    };
    let (bytes, extension) = if format_version >= 3 {
        let frame = deletion_vector::encode_frame(rows);
        entry.format = FileFormat::Puffin;
        entry.content_offset = Some(PUFFIN_MAGIC.len() as u64);
        entry.content_size = Some(frame.len() as u64);
        (encode_puffin(data_file, &frame, rows.len()), "puffin")
    } else {
        let bytes = encode_parquet(data_file, rows).map_err(|cause| {
            Error::Internal(format!("cannot encode the deletes of {data_file}: {cause}"))
        })?;
        (bytes, "parquet")
    };
    let location = directory.join(format!("{}-deletes.{extension}", generation.new_file_id()));
    entry.path = location.to_string();
    entry.size = bytes.len() as u64;
    Ok((DeleteFile { location, entry }, bytes))
}

/// Reads the rows that a delete file of either format deletes from one data file.
pub fn read_for_data_file(
    storage: &Storage,
    file: &DeleteFile,
    data_file: &str,
) -> Result<RoaringTreemap> {
    let DeleteFile { location, entry } = file;
    if entry.format != FileFormat::Puffin {
        return Ok(read_positions(storage, file)?.remove(data_file).unwrap_or_default());
    }
    let (Some(offset), Some(size @ 1..)) = (entry.content_offset, entry.content_size) else {
        let problem = "its manifest entry lacks the offset or the size of its deletion vector";
        return Err(Error::corrupt(location, problem));
    };
    let frame = storage.get_range(location, offset..offset.saturating_add(size))?;
    deletion_vector::decode_frame(&frame, entry.rows.unwrap_or(0)).in_file(location)
}

/// Reads a whole position delete file.
pub fn read_positions(storage: &Storage, file: &DeleteFile) -> Result<PositionsByPath> {
    let location = &file.location;
    let malformed =
        || Error::corrupt(location, "it lacks a valid file_path or pos column of position deletes");
    let file = file.open(storage)?;
    let columns = file.file_schema().columns;
    let find_column = |id, name| {
        let by_id = columns.iter().find(|column| column.id == Some(id));
        by_id.or_else(|| columns.iter().find(|column| column.name == name)).ok_or_else(malformed)
    };
    let path_column = find_column(DELETE_PATH_ID, "file_path")?;
    let position_column = find_column(DELETE_POSITION_ID, "pos")?;

    let mut deleted = PositionsByPath::default();
    for batch in file.read(&[path_column.leaf, position_column.leaf], BATCH_ROWS) {
        let batch = batch?;
        let without_nulls = |name| {
            batch.column_by_name(name).filter(|array| array.null_count() == 0).ok_or_else(malformed)
        };
        let paths =
            without_nulls(&path_column.name)?.as_string_opt::<i32>().ok_or_else(malformed)?;
        let positions: &Int64Array =
            without_nulls(&position_column.name)?.as_primitive_opt().ok_or_else(malformed)?;
        let rows: Vec<_> = paths.iter().flatten().zip(positions.values()).collect();
        for run in rows.chunk_by(|(path, _), (next_path, _)| path == next_path) {
            let (path, _) = run[0];
            let positions = run.iter().filter_map(|(_, position)| u64::try_from(**position).ok());
            deleted.entry(path.to_owned()).or_default().extend(positions);
        }
    }
    Ok(deleted)
}

fn encode_puffin(data_file: &str, frame: &[u8], cardinality: u64) -> Vec<u8> {
    let blob = json!({
        "type": "deletion-vector-v1",
        "fields": [ROW_POSITION_ID],
        "snapshot-id": -1,
        "sequence-number": -1,
        "offset": PUFFIN_MAGIC.len(),
        "length": frame.len(),
        "properties": {"referenced-data-file": data_file, "cardinality": cardinality.to_string()},
    });
    let footer = json!({"blobs": [blob], "properties": {"created-by": "lakemirror"}}).to_string();
    let length = (footer.len() as u32).to_le_bytes();
    let flags = [0; 4];
    [PUFFIN_MAGIC, frame, PUFFIN_MAGIC, footer.as_bytes(), &length, &flags, PUFFIN_MAGIC].concat()
}

fn encode_parquet(data_file: &str, rows: &RoaringTreemap) -> Result<Vec<u8>, ParquetError> {
    let schema = parse_message_type(&format!(
        "message table {{
            required binary file_path (STRING) = {DELETE_PATH_ID};
            required int64 pos = {DELETE_POSITION_ID};
        }}"
    ))?;
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_statistics_truncate_length(None)
        .set_column_dictionary_enabled("pos".into(), false)
        .set_column_encoding("pos".into(), Encoding::PLAIN);
    let mut file =
        SerializedFileWriter::new(Vec::new(), Arc::new(schema), properties.build().into())?;
    let mut row_group = file.next_row_group()?;
    if let Some(mut column) = row_group.next_column()? {
        let row_count = rows.len() as usize;
        let paths = vec![ByteArray::from(data_file); BATCH_ROWS.min(row_count)];
        for start in (0..row_count).step_by(BATCH_ROWS) {
            let count = BATCH_ROWS.min(row_count - start);
            column.typed::<ByteArrayType>().write_batch(&paths[..count], None, None)?;
        }
        column.close()?;
    }
    if let Some(mut column) = row_group.next_column()? {
        let mut positions = rows.iter().map(|row| row as i64).peekable();
        while positions.peek().is_some() {
            let batch: Vec<_> = positions.by_ref().take(BATCH_ROWS).collect();
            column.typed::<Int64Type>().write_batch(&batch, None, None)?;
        }
        column.close()?;
    }
    row_group.close()?;
    file.into_inner()
}
