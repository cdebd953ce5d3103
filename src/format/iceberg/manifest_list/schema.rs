//! The Avro schema of a manifest list, with the field ids of the Iceberg specification.

use serde_json::{Value as Json, json};

use crate::format::iceberg::avro::{optional, record, required};

pub const MANIFEST_PATH: i32 = 500;
pub const MANIFEST_LENGTH: i32 = 501;
pub const PARTITION_SPEC_ID: i32 = 502;
pub const ADDED_SNAPSHOT_ID: i32 = 503;
pub const ADDED_FILES_COUNT: i32 = 504;
pub const EXISTING_FILES_COUNT: i32 = 505;
pub const DELETED_FILES_COUNT: i32 = 506;
pub const PARTITIONS: i32 = 507;
const FIELD_SUMMARY: i32 = 508;
pub const CONTAINS_NULL: i32 = 509;
pub const LOWER_BOUND: i32 = 510;
pub const UPPER_BOUND: i32 = 511;
pub const ADDED_ROWS_COUNT: i32 = 512;
pub const EXISTING_ROWS_COUNT: i32 = 513;
pub const DELETED_ROWS_COUNT: i32 = 514;
pub const SEQUENCE_NUMBER: i32 = 515;
pub const MIN_SEQUENCE_NUMBER: i32 = 516;
pub const CONTENT: i32 = 517;
pub const CONTAINS_NAN: i32 = 518;
pub const FIRST_ROW_ID: i32 = 520;

/// The fields that format version 2 requires, in the order in which we write them.
pub const REQUIRED_FIELDS: &[(&str, i32)] = &[
    ("manifest_path", MANIFEST_PATH),
    ("manifest_length", MANIFEST_LENGTH),
    ("partition_spec_id", PARTITION_SPEC_ID),
    ("content", CONTENT),
    ("sequence_number", SEQUENCE_NUMBER),
    ("min_sequence_number", MIN_SEQUENCE_NUMBER),
    ("added_snapshot_id", ADDED_SNAPSHOT_ID),
    ("added_files_count", ADDED_FILES_COUNT),
    ("existing_files_count", EXISTING_FILES_COUNT),
    ("deleted_files_count", DELETED_FILES_COUNT),
    ("added_rows_count", ADDED_ROWS_COUNT),
    ("existing_rows_count", EXISTING_ROWS_COUNT),
    ("deleted_rows_count", DELETED_ROWS_COUNT),
];

pub fn to_json(format_version: u8) -> Json {
    let mut fields = Vec::new();
    for &(name, id) in REQUIRED_FIELDS {
        let avro_type = match id {
            MANIFEST_PATH => "string",
            PARTITION_SPEC_ID | CONTENT => "int",
            ADDED_FILES_COUNT | EXISTING_FILES_COUNT | DELETED_FILES_COUNT => "int",
            _ => "long",
        };
        fields.push(required(id, name, avro_type));
    }
    let summary_fields = vec![
        required(CONTAINS_NULL, "contains_null", "boolean"),
        optional(CONTAINS_NAN, "contains_nan", "boolean"),
        optional(LOWER_BOUND, "lower_bound", "bytes"),
        optional(UPPER_BOUND, "upper_bound", "bytes"),
    ];
    let summary = record("r508", summary_fields);
    let summaries = json!({"type": "array", "items": summary, "element-id": FIELD_SUMMARY});
    fields.push(optional(PARTITIONS, "partitions", summaries));
    if format_version >= 3 {
        fields.push(optional(FIRST_ROW_ID, "first_row_id", "long"));
    }
    record("manifest_file", fields)
}
