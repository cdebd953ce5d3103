//! What is unusual about a file's path and partition values. No footer is needed for this.

use crate::model::text::{MICROS_PER_DAY, PLAIN_DAYS};
use crate::model::{DataFile, DataFormat, DataType, Fact, FieldId, Location, Schema, Value};

/// Calls `record` with each fact that holds for `file` in a mirror at `mirror_root`.
pub fn find(
    file: &DataFile,
    schema: &Schema,
    mirror_root: &Location,
    mut record: impl FnMut(Fact),
) {
    if !file.location.is_reachable_from(mirror_root) {
        record(Fact::OutsideMirror);
        if !file.location.shares_bucket_with(mirror_root) {
            record(Fact::OtherBucket);
        }
    } else if file.location.is_local() && file.location.path_below(mirror_root).is_none() {
        record(Fact::AboveMirror);
    }
    if file.format != DataFormat::Parquet {
        record(Fact::NotParquet);
    }
    if !file.deleted.rows.is_empty() {
        record(Fact::DeletedRows);
    }
    if file.is_also_removed {
        record(Fact::AddedAndRemoved);
    }
    let path = file.location.as_bytes();
    for position in memchr::memchr2_iter(b'?', b'#', path) {
        record(if path[position] == b'#' { Fact::PathHasHash } else { Fact::PathHasQuestionMark });
    }
    for (id, value) in &file.partition {
        if let Some(fact) = value.as_ref().and_then(|value| of_partition_value(schema, *id, value))
        {
            record(fact);
        }
    }
}

fn of_partition_value(schema: &Schema, id: FieldId, value: &Value) -> Option<Fact> {
    match value {
        Value::Text(text) if text.is_empty() => Some(Fact::EmptyPartitionValue(id)),
        Value::Bytes(bytes) if bytes.is_empty() => Some(Fact::EmptyPartitionValue(id)),
        Value::Bytes(bytes) if str::from_utf8(bytes).is_err() => {
            Some(Fact::UnwritablePartitionValue(id))
        }
        Value::Float(_) if value.is_nan() => Some(Fact::NanPartitionValue(id)),
        Value::Float(_) if !value.fits_in_f32() => Some(Fact::DoublePartitionValue(id)),
        // A number in this range is a plain year, whether it counts days or microseconds.
        Value::Int(number) if !PLAIN_DAYS.contains(number) => {
            let days = match &schema.columns().find(|column| column.id == id)?.data_type {
                DataType::Date => *number,
                data_type if data_type.is_timestamp() => number.div_euclid(MICROS_PER_DAY),
                _ => return None,
            };
            (!PLAIN_DAYS.contains(&days)).then_some(Fact::UnwritablePartitionValue(id))
        }
        _ => None,
    }
}
