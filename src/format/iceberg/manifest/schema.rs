//! The Avro schema of a manifest, with the field ids of the Iceberg specification.

use serde_json::{Value as Json, json};

use crate::format::iceberg::avro::{optional, record, required};
use crate::format::iceberg::metadata::PartitionSpec;
use crate::model::DataType;

// The fields of `manifest_entry`.
pub const STATUS: i32 = 0;
pub const SNAPSHOT_ID: i32 = 1;
pub const DATA_FILE: i32 = 2;
pub const SEQUENCE_NUMBER: i32 = 3;
pub const FILE_SEQUENCE_NUMBER: i32 = 4;

// The fields of `data_file`.
pub const FILE_PATH: i32 = 100;
pub const FILE_FORMAT: i32 = 101;
pub const PARTITION: i32 = 102;
pub const RECORD_COUNT: i32 = 103;
pub const FILE_SIZE_IN_BYTES: i32 = 104;
pub const VALUE_COUNTS: i32 = 109;
pub const NULL_VALUE_COUNTS: i32 = 110;
pub const LOWER_BOUNDS: i32 = 125;
pub const UPPER_BOUNDS: i32 = 128;
pub const CONTENT: i32 = 134;
pub const EQUALITY_IDS: i32 = 135;
pub const NAN_VALUE_COUNTS: i32 = 137;
const SORT_ORDER_ID: i32 = 140;
pub const FIRST_ROW_ID: i32 = 142;
pub const REFERENCED_DATA_FILE: i32 = 143;
pub const CONTENT_OFFSET: i32 = 144;
pub const CONTENT_SIZE_IN_BYTES: i32 = 145;

// The keys of the maps of statistics. A value's id is one more than its key's.
const VALUE_COUNTS_KEY: i32 = 119;
const NULL_VALUE_COUNTS_KEY: i32 = 121;
const LOWER_BOUNDS_KEY: i32 = 126;
const UPPER_BOUNDS_KEY: i32 = 129;
const NAN_VALUE_COUNTS_KEY: i32 = 138;

/// The fields that decide which rows a table has. They are found by name if a writer leaves out
/// their ids.
pub const ESSENTIAL_FIELDS: &[(&str, i32)] = &[
    ("status", STATUS),
    ("snapshot_id", SNAPSHOT_ID),
    ("data_file", DATA_FILE),
    ("sequence_number", SEQUENCE_NUMBER),
    ("file_sequence_number", FILE_SEQUENCE_NUMBER),
    ("file_path", FILE_PATH),
    ("file_format", FILE_FORMAT),
    ("partition", PARTITION),
    ("record_count", RECORD_COUNT),
    ("file_size_in_bytes", FILE_SIZE_IN_BYTES),
    ("content", CONTENT),
    ("equality_ids", EQUALITY_IDS),
    ("referenced_data_file", REFERENCED_DATA_FILE),
    ("content_offset", CONTENT_OFFSET),
    ("content_size_in_bytes", CONTENT_SIZE_IN_BYTES),
];

/// The schema that we write. `partition_types` has the type of each field of `spec`.
pub fn to_json(format_version: u8, spec: &PartitionSpec, partition_types: &[DataType]) -> Json {
    let mut partition = Vec::new();
    for (field, data_type) in spec.fields.iter().zip(partition_types) {
        let avro_type = partition_type(data_type, field.field_id);
        partition.push(optional(field.field_id, &avro_name(&field.name), avro_type));
    }
    let mut data_file = vec![
        required(CONTENT, "content", "int"),
        required(FILE_PATH, "file_path", "string"),
        required(FILE_FORMAT, "file_format", "string"),
        required(PARTITION, "partition", record("r102", partition)),
        required(RECORD_COUNT, "record_count", "long"),
        required(FILE_SIZE_IN_BYTES, "file_size_in_bytes", "long"),
        optional(VALUE_COUNTS, "value_counts", stats_map(VALUE_COUNTS_KEY, "long")),
        optional(NULL_VALUE_COUNTS, "null_value_counts", stats_map(NULL_VALUE_COUNTS_KEY, "long")),
        optional(NAN_VALUE_COUNTS, "nan_value_counts", stats_map(NAN_VALUE_COUNTS_KEY, "long")),
        optional(LOWER_BOUNDS, "lower_bounds", stats_map(LOWER_BOUNDS_KEY, "bytes")),
        optional(UPPER_BOUNDS, "upper_bounds", stats_map(UPPER_BOUNDS_KEY, "bytes")),
        optional(SORT_ORDER_ID, "sort_order_id", "int"),
        optional(REFERENCED_DATA_FILE, "referenced_data_file", "string"),
    ];
    if format_version >= 3 {
        data_file.push(optional(FIRST_ROW_ID, "first_row_id", "long"));
        data_file.push(optional(CONTENT_OFFSET, "content_offset", "long"));
        data_file.push(optional(CONTENT_SIZE_IN_BYTES, "content_size_in_bytes", "long"));
    }
    let entry = vec![
        required(STATUS, "status", "int"),
        optional(SNAPSHOT_ID, "snapshot_id", "long"),
        optional(SEQUENCE_NUMBER, "sequence_number", "long"),
        optional(FILE_SEQUENCE_NUMBER, "file_sequence_number", "long"),
        required(DATA_FILE, "data_file", record("r2", data_file)),
    ];
    record("manifest_entry", entry)
}

/// A map from column ids to one statistic. Avro's maps only have string keys, so Iceberg stores it
/// as an array of pairs.
fn stats_map(key_id: i32, value_type: &str) -> Json {
    let value_id = key_id + 1;
    let pair = vec![required(key_id, "key", "int"), required(value_id, "value", value_type)];
    let pair = record(&format!("k{key_id}_v{value_id}"), pair);
    json!({"type": "array", "items": pair, "logicalType": "map"})
}

fn partition_type(data_type: &DataType, field_id: i32) -> Json {
    let name = format!("fixed_{field_id}");
    let timestamp = |logical_type: &str| {
        let is_instant = matches!(data_type, DataType::Timestamp | DataType::TimestampNanos);
        json!({"type": "long", "logicalType": logical_type, "adjust-to-utc": is_instant})
    };
    match data_type {
        DataType::Boolean => json!("boolean"),
        DataType::Int => json!("int"),
        DataType::Long => json!("long"),
        DataType::Float => json!("float"),
        DataType::Double => json!("double"),
        DataType::String => json!("string"),
        DataType::Date => json!({"type": "int", "logicalType": "date"}),
        DataType::Time => json!({"type": "long", "logicalType": "time-micros"}),
        DataType::Timestamp | DataType::TimestampNtz => timestamp("timestamp-micros"),
        DataType::TimestampNanos | DataType::TimestampNtzNanos => timestamp("timestamp-nanos"),
        DataType::Decimal { precision, scale } => json!({
            "type": "fixed", "name": name, "size": decimal_length(*precision),
            "logicalType": "decimal", "precision": precision, "scale": scale,
        }),
        DataType::Uuid => json!({"type": "fixed", "name": name, "size": 16, "logicalType": "uuid"}),
        DataType::Fixed(length) => json!({"type": "fixed", "name": name, "size": length}),
        _ => json!("bytes"),
    }
}

/// The fewest bytes that hold every decimal of this precision.
pub fn decimal_length(precision: u8) -> usize {
    let largest = 10u128.pow(precision.into()) - 1;
    let bits_with_sign = u128::BITS - largest.leading_zeros() + 1;
    bits_with_sign.div_ceil(u8::BITS) as usize
}

/// Escapes what Avro does not allow in a name. Readers match partition fields by id.
pub fn avro_name(name: &str) -> String {
    let escape = |(index, character): (usize, char)| match character {
        '0'..='9' if index == 0 => format!("_{character}"),
        '0'..='9' | 'a'..='z' | 'A'..='Z' | '_' => character.to_string(),
        _ => format!("_x{:X}", u32::from(character)),
    };
    name.chars().enumerate().map(escape).collect()
}
