//! Reads and rewrites Avro files with `apache-avro`.

use std::path::{Path, PathBuf};

use apache_avro::types::Value;
use apache_avro::{Codec, DeflateSettings, Reader, Writer, ZstandardSettings};

use super::{local_path, reader};

/// The codecs that Iceberg's `write.avro.compression-codec` can name.
pub fn codecs() -> [Codec; 4] {
    let (deflate, zstandard) = (DeflateSettings::default(), ZstandardSettings::default());
    [Codec::Null, Codec::Deflate(deflate), Codec::Snappy, Codec::Zstandard(zstandard)]
}

pub fn records(path: &Path) -> Vec<Value> {
    let bytes = std::fs::read(path).unwrap();
    Reader::new(bytes.as_slice()).unwrap().map(Result::unwrap).collect()
}

/// Writes a file again with `codec` and two records in each block, and returns its new length.
/// The `iceberg` crate itself never compresses.
pub fn recompress(path: &Path, codec: Codec) -> u64 {
    let bytes = std::fs::read(path).unwrap();
    let reader = Reader::new(bytes.as_slice()).unwrap();
    let schema = reader.writer_schema().clone();
    let mut writer = Writer::with_codec(&schema, Vec::new(), codec);
    for (key, value) in reader.user_metadata() {
        writer.add_user_metadata(key.clone(), value).unwrap();
    }
    for (index, record) in reader.enumerate() {
        writer.append(record.unwrap()).unwrap();
        if index % 2 == 1 {
            writer.flush().unwrap();
        }
    }
    let bytes = writer.into_inner().unwrap();
    std::fs::write(path, &bytes).unwrap();
    bytes.len() as u64
}

pub fn field<'a>(record: &'a Value, name: &str) -> &'a Value {
    let Value::Record(fields) = record else { panic!("{record:?} is not a record") };
    &fields.iter().find(|(field, _)| field == name).expect(name).1
}

pub fn path_in(record: &Value, name: &str) -> PathBuf {
    local_path(&apache_avro::from_value::<String>(field(record, name)).unwrap())
}

/// The path and the partition summaries of the current snapshot's only manifest.
pub fn only_manifest(root: &Path) -> (PathBuf, Value) {
    let table = reader::load(root);
    let list = local_path(table.metadata().current_snapshot().unwrap().manifest_list());
    let [listed] = records(&list).try_into().unwrap();
    (path_in(&listed, "manifest_path"), field(&listed, "partitions").clone())
}
