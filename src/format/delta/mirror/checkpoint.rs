//! Writes a mirror's checkpoints, so that readers replay only a short log.
//!
//! They hold no `remove`s: only VACUUM needs those, and the guard stops it.

use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_schema::{DataType, Field, Fields, Schema};
use parquet::arrow::arrow_writer::{ArrowWriter, ArrowWriterOptions};
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use serde_json::{Value, json};

use super::{Own, describe, json_arrow};
use crate::error::{Error, Result};
use crate::format::delta::checkpoint::Detail;
use crate::format::delta::log::{self, Listing};
use crate::format::delta::snapshot::Snapshot;
use crate::model::State;
use crate::parallel::{self, lock};
use crate::storage::location::Resolver;
use crate::storage::{Spool, Storage};

/// Small row groups let a reader work in little memory.
const GROUP_ROWS: usize = 20_000;

/// A checkpoint costs what the table holds, so larger tables get one less often, as does a backlog
/// that `can_wait`.
pub fn is_due(last: Option<u64>, version: u64, files: u64, can_wait: bool) -> bool {
    let interval = if can_wait { 100 } else { (files / 1000).clamp(10, 100) };
    version.saturating_sub(last.unwrap_or(0)) >= interval
}

fn schema() -> Fields {
    use DataType::{Boolean, Int32, Int64, Utf8};
    let record = |members: Vec<(&str, DataType)>| -> Fields {
        members.into_iter().map(|(name, kind)| Field::new(name, kind, true)).collect()
    };
    let action = |members| DataType::Struct(record(members));
    let list = || DataType::List(Field::new("element", Utf8, true).into());
    let map = || {
        let (key, value) = (Field::new("key", Utf8, false), Field::new("value", Utf8, true));
        Field::new_map("", "key_value", key, value, false, true).data_type().clone()
    };
    let vector = || {
        action(vec![
            ("storageType", Utf8),
            ("pathOrInlineDv", Utf8),
            ("offset", Int32),
            ("sizeInBytes", Int32),
            ("cardinality", Int64),
        ])
    };
    let add = vec![
        ("path", Utf8),
        ("partitionValues", map()),
        ("size", Int64),
        ("modificationTime", Int64),
        ("dataChange", Boolean),
        ("stats", Utf8),
        ("tags", map()),
        ("deletionVector", vector()),
    ];
    let remove = vec![
        ("path", Utf8),
        ("deletionTimestamp", Int64),
        ("dataChange", Boolean),
        ("deletionVector", vector()),
    ];
    let metadata = vec![
        ("id", Utf8),
        ("name", Utf8),
        ("description", Utf8),
        ("format", action(vec![("provider", Utf8), ("options", map())])),
        ("schemaString", Utf8),
        ("partitionColumns", list()),
        ("configuration", map()),
        ("createdTime", Int64),
    ];
    let protocol = vec![
        ("minReaderVersion", Int32),
        ("minWriterVersion", Int32),
        ("readerFeatures", list()),
        ("writerFeatures", list()),
    ];
    record(vec![
        ("txn", action(vec![("appId", Utf8), ("version", Int64), ("lastUpdated", Int64)])),
        ("add", action(add)),
        ("remove", action(remove)),
        ("metaData", action(metadata)),
        ("protocol", action(protocol)),
        (
            "domainMetadata",
            action(vec![("domain", Utf8), ("configuration", Utf8), ("removed", Boolean)]),
        ),
    ])
}

/// Writes the checkpoint of the commit that holds `state`, and then points at it. `last` is the
/// version of the one before.
pub fn write(
    storage: &Storage,
    paths: &Resolver,
    state: &State,
    own: &Own,
    last: Option<u64>,
) -> Result<()> {
    let (root, version) = (&paths.root, own.version);
    let file = log::checkpoint_file(root, version);
    let failed =
        |cause: &dyn std::fmt::Display| Error::Failed(format!("cannot write {file}: {cause}"));
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_max_row_group_row_count(Some(GROUP_ROWS));
    let options = ArrowWriterOptions::new()
        .with_properties(properties.build())
        .with_skip_arrow_metadata(true);
    let (spool, schema) = (Spool::new(storage, file.clone()), schema());
    let writer =
        ArrowWriter::try_new_with_options(spool, Arc::new(Schema::new(schema.clone())), options);
    let (writer, kind) = (Mutex::new(writer.map_err(|e| failed(&e))?), DataType::Struct(schema));
    let append = |actions: Vec<Value>| {
        let rows = json_arrow::array(&kind, &Vec::from_iter(&actions)).map_err(|e| failed(&e))?;
        lock(&writer).write(&RecordBatch::from(rows.as_struct())).map_err(|e| failed(&e))
    };
    let about = vec![
        json!({"protocol": own.protocol}),
        json!({"metaData": describe::metadata(state, own)}),
        json!({"domainMetadata": describe::domain(state)}),
    ];
    let size = about.len() as u64 + state.files;
    append(about)?;
    let log = Listing::read(storage, root, last.unwrap_or(0))?;
    Snapshot::load(storage, paths, &log, version)?.replay.scan(
        storage,
        paths,
        Detail::All,
        &|adds, _| {
            let rows = adds.into_iter().map(|(_, add)| {
                json!({"add": {
                    "path": add.path,
                    "partitionValues": Value::from_iter(add.partition_values.unwrap_or_default()),
                    "size": add.size,
                    "modificationTime": add.modification_time,
                    "dataChange": false,
                    "stats": add.stats,
                    "deletionVector": add.deletion_vector,
                }})
            });
            append(rows.collect())
        },
    )?;
    let writer = parallel::into_inner(writer);
    // If another process has written it first, that one is as good.
    writer.into_inner().map_err(|e| failed(&e))?.create()?;
    let pointer = json!({"version": version, "size": size, "numOfAddFiles": state.files});
    storage.put(&log::last_checkpoint_file(root), pointer.to_string().into())
}
