//! Files that delete rows by position: Parquet in format version 2, Puffin in version 3.

use crate::model::Location;
use std::sync::Arc;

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
use crate::model::{ColumnStats, Value, deletion_vector};
use crate::parquet_file::ParquetFile;
use crate::storage::Storage;
use arrow_array::Array;
use arrow_array::cast::AsArray;

const PUFFIN_MAGIC: &[u8] = b"PFA1";
/// The id of the `_pos` metadata column, which a vector's blob names as its field.
const ROW_POSITION_ID: i32 = 2_147_483_645;

/// A delete file's manifest entry, and the location that its recorded path leads to.
pub struct DeleteFile {
    pub location: Location,
    pub entry: Entry,
}

/// A file in `directory` that deletes `rows` from one data file, and its manifest entry.
///
/// A Puffin file could hold the vectors of many, but PyIceberg applies every vector in a file that
/// it opens, including those that were since replaced.
pub fn write(
    directory: &Location,
    data_file: &str,
    rows: &RoaringTreemap,
    format_version: u8,
) -> Result<(Vec<u8>, DeleteFile)> {
    let mut entry = Entry {
        content: Content::PositionDeletes,
        rows: Some(rows.len()),
        referenced: Some(data_file.to_owned()),
        ..Default::default()
    };
    let (bytes, extension) = if format_version >= 3 {
        let frame = deletion_vector::encode_frame(rows);
        entry.format = FileFormat::Puffin;
        (entry.offset, entry.length) = (Some(PUFFIN_MAGIC.len() as u64), Some(frame.len() as u64));
        (puffin(data_file, &frame, rows.len()), "puffin")
    } else {
        // Readers that do not know `referenced_data_file` go by equal bounds.
        let path = Some(Value::Text(data_file.to_owned()));
        let (id, lower, upper) = (DELETE_PATH_ID, path.clone(), path);
        entry.stats = vec![ColumnStats { id, lower, upper, ..Default::default() }];
        let failed =
            |cause| Error::Internal(format!("cannot encode the deletes of {data_file}: {cause}"));
        (positions(data_file, rows).map_err(failed)?, "parquet")
    };
    let location = directory.join(format!("{}-deletes.{extension}", uuid::Uuid::new_v4()));
    entry.path = location.to_string();
    entry.size = bytes.len() as u64;
    Ok((bytes, DeleteFile { location, entry }))
}

/// The deleted positions of each data file that a position delete file names.
pub type Positions = foldhash::HashMap<String, RoaringTreemap>;

/// The rows that a delete file deletes from one data file.
pub fn read_one(storage: &Storage, file: &DeleteFile, data_file: &str) -> Result<RoaringTreemap> {
    let DeleteFile { location, entry } = file;
    if entry.format != FileFormat::Puffin {
        return Ok(read_positions(storage, location)?.remove(data_file).unwrap_or_default());
    }
    let range = entry.offset.zip(entry.length).filter(|(_, length)| *length > 0);
    let (start, length) =
        range.ok_or("its manifest does not say where its vector is").in_file(location)?;
    let frame = storage.get_range(location, start..start.saturating_add(length))?;
    deletion_vector::decode_frame(&frame, entry.rows.unwrap_or(0)).in_file(location)
}

pub fn read_positions(storage: &Storage, location: &Location) -> Result<Positions> {
    let file = ParquetFile::open(storage, location)?;
    let (file_schema, mistyped) =
        (file.file_schema(), || Error::corrupt(location, "it holds no paths and positions"));
    let find = |id, name| {
        let by_id = file_schema.columns.iter().find(|column| column.id == Some(id));
        by_id
            .or_else(|| file_schema.columns.iter().find(|column| column.name == name))
            .ok_or_else(mistyped)
    };
    let (path, position) = (find(DELETE_PATH_ID, "file_path")?, find(DELETE_POSITION_ID, "pos")?);
    let mut all = Positions::default();
    for batch in file.read(&[path.leaf, position.leaf], 8192) {
        let batch = batch?;
        let column = |name| batch.column_by_name(name).filter(|column| column.null_count() == 0);
        let paths =
            column(&path.name).and_then(|c| c.as_string_opt::<i32>()).ok_or_else(mistyped)?;
        let positions = column(&position.name)
            .and_then(|c| c.as_primitive_opt::<arrow_array::types::Int64Type>());
        let rows: Vec<_> =
            paths.iter().flatten().zip(positions.ok_or_else(mistyped)?.values()).collect();
        for run in rows.chunk_by(|a, b| a.0 == b.0) {
            let positions = run.iter().filter_map(|(_, position)| u64::try_from(**position).ok());
            all.entry(run[0].0.to_owned()).or_default().extend(positions);
        }
    }
    Ok(all)
}

fn puffin(data_file: &str, frame: &[u8], cardinality: u64) -> Vec<u8> {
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
    let (length, flags) = ((footer.len() as u32).to_le_bytes(), [0; 4]);
    [PUFFIN_MAGIC, frame, PUFFIN_MAGIC, footer.as_bytes(), &length, &flags, PUFFIN_MAGIC].concat()
}

fn positions(data_file: &str, rows: &RoaringTreemap) -> Result<Vec<u8>, ParquetError> {
    const BATCH: usize = 8192;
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
    let mut group = file.next_row_group()?;
    if let Some(mut column) = group.next_column()? {
        let paths = vec![ByteArray::from(data_file); BATCH.min(rows.len() as usize)];
        for start in (0..rows.len() as usize).step_by(BATCH) {
            let count = BATCH.min(rows.len() as usize - start);
            column.typed::<ByteArrayType>().write_batch(&paths[..count], None, None)?;
        }
        column.close()?;
    }
    if let Some(mut column) = group.next_column()? {
        let mut rows = rows.iter().map(|row| row as i64).peekable();
        while rows.peek().is_some() {
            let batch: Vec<_> = rows.by_ref().take(BATCH).collect();
            column.typed::<Int64Type>().write_batch(&batch, None, None)?;
        }
        column.close()?;
    }
    group.close()?;
    file.into_inner()
}
