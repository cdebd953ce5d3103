//! A checkpoint's columns.

use arrow_schema::{DataType, Field, Fields};

pub fn actions() -> Fields {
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
