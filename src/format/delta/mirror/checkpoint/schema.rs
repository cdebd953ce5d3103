//! A checkpoint's columns.

use arrow_array::StructArray;
use arrow_array::cast::AsArray;
use arrow_json::ReaderBuilder;
use arrow_schema::{ArrowError, DataType, Field, Fields};
use serde::Serialize;

/// The array of structs with these fields that holds `rows`. A row may serialize as null.
pub fn struct_array(fields: &Fields, rows: &[impl Serialize]) -> Result<StructArray, ArrowError> {
    let field = Field::new_struct("row", fields.clone(), true);
    let mut decoder =
        ReaderBuilder::new_with_field(field).with_batch_size(rows.len()).build_decoder()?;
    decoder.serialize(rows)?;
    Ok(match decoder.flush()? {
        Some(batch) => batch.column(0).as_struct().clone(),
        None => StructArray::new_null(fields.clone(), 0),
    })
}

/// One column for each kind of action.
pub fn actions() -> Fields {
    use DataType::{Boolean, Int32, Int64, Utf8};
    let nullable_fields = |members: Vec<(&str, DataType)>| -> Fields {
        members.into_iter().map(|(name, data_type)| Field::new(name, data_type, true)).collect()
    };
    let struct_of = |members| DataType::Struct(nullable_fields(members));
    let list = || DataType::List(Field::new("element", Utf8, true).into());
    let map = || {
        let (key, value) = (Field::new("key", Utf8, false), Field::new("value", Utf8, true));
        Field::new_map("", "key_value", key, value, false, true).data_type().clone()
    };
    let vector = || {
        struct_of(vec![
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
        ("format", struct_of(vec![("provider", Utf8), ("options", map())])),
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
    nullable_fields(vec![
        ("txn", struct_of(vec![("appId", Utf8), ("version", Int64), ("lastUpdated", Int64)])),
        ("add", struct_of(add)),
        ("remove", struct_of(remove)),
        ("metaData", struct_of(metadata)),
        ("protocol", struct_of(protocol)),
        (
            "domainMetadata",
            struct_of(vec![("domain", Utf8), ("configuration", Utf8), ("removed", Boolean)]),
        ),
    ])
}
