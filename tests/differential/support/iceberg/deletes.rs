//! Writes and reads position delete files and deletion vectors.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use delta_kernel::actions::deletion_vector_writer::{
    KernelDeletionVector, StreamingDeletionVectorWriter,
};
use iceberg::io::FileIO;
use iceberg::metadata_columns::{
    RESERVED_FIELD_ID_DELETE_FILE_PATH, RESERVED_FIELD_ID_DELETE_FILE_POS, RESERVED_FIELD_ID_POS,
};
use iceberg::puffin::{Blob, CompressionCodec, DELETION_VECTOR_V1, PuffinReader, PuffinWriter};
use iceberg::scan::FileScanTaskDeleteFile;
use iceberg::spec::{
    DataContentType, DataFile, DataFileBuilder, DataFileFormat, Datum, NestedField, PrimitiveType,
    Schema,
};
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use roaring::RoaringTreemap;

use super::{local_path, location};
use crate::support::data_file::{FieldIds, Rows};

const PUFFIN_MAGIC_LENGTH: i64 = 4;

pub fn write_position_deletes(path: &Path, data_file: &DataFile, rows: &[u64]) -> DataFile {
    let (path_id, pos_id) = (RESERVED_FIELD_ID_DELETE_FILE_PATH, RESERVED_FIELD_ID_DELETE_FILE_POS);
    let fields = [
        NestedField::required(path_id, "file_path", PrimitiveType::String.into()).into(),
        NestedField::required(pos_id, "pos", PrimitiveType::Long.into()).into(),
    ];
    let schema = Schema::builder().with_fields(fields).build().unwrap();
    let paths = vec![Some(Datum::string(data_file.file_path())); rows.len()];
    let positions = rows.iter().map(|row| Some(Datum::long(row.cast_signed()))).collect();
    let deletes =
        Rows { count: rows.len(), columns: [(path_id, paths), (pos_id, positions)].into() };
    deletes.write(path, &schema, FieldIds::Written);
    delete_file(path, data_file, rows).file_format(DataFileFormat::Parquet).build().unwrap()
}

pub async fn write_deletion_vector(path: &Path, data_file: &DataFile, rows: &[u64]) -> DataFile {
    // The blob is what follows the version byte in one of Delta's deletion vector files.
    let (mut bytes, mut vector) = (Vec::new(), KernelDeletionVector::new());
    vector.add_deleted_row_indexes(rows);
    StreamingDeletionVectorWriter::new(&mut bytes).write_deletion_vector(vector).unwrap();
    let blob = Blob::builder()
        .r#type(DELETION_VECTOR_V1.to_owned())
        .fields(vec![RESERVED_FIELD_ID_POS])
        .snapshot_id(-1)
        .sequence_number(-1)
        .data(bytes.split_off(1))
        .properties(blob_properties(data_file.file_path(), rows.len()))
        .build();
    let length = blob.data().len() as i64;
    let output = FileIO::new_with_fs().new_output(location(path)).unwrap();
    let mut writer = PuffinWriter::new(&output, HashMap::new(), false).await.unwrap();
    writer.add(blob, CompressionCodec::None).await.unwrap();
    writer.close().await.unwrap();
    let mut file = delete_file(path, data_file, rows);
    file.content_offset(Some(PUFFIN_MAGIC_LENGTH)).content_size_in_bytes(Some(length));
    file.file_format(DataFileFormat::Puffin).build().unwrap()
}

fn blob_properties(data_file: &str, cardinality: usize) -> HashMap<String, String> {
    HashMap::from([
        ("referenced-data-file".to_owned(), data_file.to_owned()),
        ("cardinality".to_owned(), cardinality.to_string()),
    ])
}

fn delete_file(path: &Path, data_file: &DataFile, rows: &[u64]) -> DataFileBuilder {
    let mut file = DataFileBuilder::default();
    file.content(DataContentType::PositionDeletes)
        .file_path(location(path))
        .partition(data_file.partition().clone())
        .record_count(rows.len() as u64)
        .file_size_in_bytes(path.metadata().unwrap().len())
        .referenced_data_file(Some(data_file.file_path().to_owned()));
    file
}

/// The rows that a delete file deletes from `data_file`. The delete file must be what its manifest
/// entry says it is.
pub async fn read(file: &FileScanTaskDeleteFile, data_file: &str) -> BTreeSet<u64> {
    let path = local_path(&file.file_path);
    assert_eq!(file.file_type, DataContentType::PositionDeletes);
    assert_eq!(file.file_size_in_bytes, path.metadata().unwrap().len(), "the size of {path:?}");
    let rows = match file.file_format {
        DataFileFormat::Puffin => read_deletion_vector(file, data_file).await,
        _ => read_position_deletes(&path, data_file),
    };
    assert_eq!(file.record_count, Some(rows.len() as u64), "the record count of {path:?}");
    rows
}

fn read_position_deletes(path: &Path, data_file: &str) -> BTreeSet<u64> {
    let mut rows = BTreeSet::new();
    for batch in ParquetRecordBatchReader::try_new(File::open(path).unwrap(), 1024).unwrap() {
        let batch = batch.unwrap();
        let positions = batch["pos"].as_primitive::<Int64Type>().values();
        let deletes = batch["file_path"].as_string::<i32>().iter().zip(positions);
        let of_file = deletes.filter(|(path, _)| *path == Some(data_file));
        rows.extend(of_file.map(|(_, position)| position.cast_unsigned()));
    }
    rows
}

async fn read_deletion_vector(file: &FileScanTaskDeleteFile, data_file: &str) -> BTreeSet<u64> {
    let input = FileIO::new_with_fs().new_input(&file.file_path).unwrap();
    let reader = PuffinReader::new(input).await.unwrap();
    let blobs = reader.file_metadata().await.unwrap().blobs();
    let metadata = blobs.iter().find(|blob| {
        file.content_offset == Some(blob.offset().cast_signed())
            && file.content_size_in_bytes == Some(blob.length().cast_signed())
    });
    let blob = reader.blob(metadata.expect("no blob is where the manifest says")).await.unwrap();
    // The bitmap follows a length and a magic number.
    let rows = BTreeSet::from_iter(RoaringTreemap::deserialize_from(&blob.data()[8..]).unwrap());
    assert_eq!(blob.blob_type(), DELETION_VECTOR_V1);
    assert_eq!(*blob.properties(), blob_properties(data_file, rows.len()));
    rows
}
