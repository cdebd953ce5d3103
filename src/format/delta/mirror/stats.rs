//! Writes the `stats` of an `add`. They are most of a commit, so they go straight to text.

use serde::Serialize;

use crate::format::delta::encoding::DeltaEncoding;
use crate::format::delta::stats::Bound;
use crate::model::{ColumnStats, DataFile, DataType, Field, FieldId, Schema, Value, text};

/// Writing to memory cannot fail.
pub fn write_json(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    let _ = serde_json::to_writer(out, value);
}

/// A struct field that has statistics, or holds one that does.
struct StatsField {
    /// Its key with the punctuation around it: `,"name":`.
    key: Vec<u8>,
    id: FieldId,
    data_type: DataType,
    children: Vec<StatsField>,
}

pub struct StatsWriter {
    columns: Vec<StatsField>,
}

impl StatsWriter {
    pub fn new(schema: &Schema, encoding: &DeltaEncoding) -> Self {
        Self { columns: stats_fields(schema.columns().collect(), encoding) }
    }

    /// A file's statistics as JSON. The end of `out` serves as a buffer, and is left as it was.
    pub fn text(&self, file: &DataFile, out: &mut Vec<u8>) -> Option<String> {
        let rows = file.rows.unwrap_or(0);
        let start = out.len();
        out.extend(b"{\"numRecords\":");
        write_json(out, &rows);
        out.extend(b",\"minValues\":");
        write_object(out, &self.columns, &file.stats, &mut 0, &|out, data_type, stats| {
            write_bound(out, data_type, stats, Bound::Lower)
        });
        out.extend(b",\"maxValues\":");
        write_object(out, &self.columns, &file.stats, &mut 0, &|out, data_type, stats| {
            write_bound(out, data_type, stats, Bound::Upper)
        });
        out.extend(b",\"nullCount\":");
        write_object(out, &self.columns, &file.stats, &mut 0, &|out, _, stats| {
            // For a float, Iceberg's Java writer does not count the nulls under a null parent.
            let covers_all_rows = stats.values.is_none_or(|values| values == rows);
            write_json(out, &stats.nulls.filter(|_| covers_all_rows)?);
            Some(())
        });
        // Bounds may be truncated strings, rounded timestamps, or the values of deleted rows.
        out.extend(b",\"tightBounds\":false}");
        String::from_utf8(out.split_off(start)).ok()
    }
}

fn stats_fields(fields: Vec<&Field>, encoding: &DeltaEncoding) -> Vec<StatsField> {
    let mut with_stats = Vec::new();
    for field in fields {
        if field.data_type.is_collection()
            || matches!(field.data_type, DataType::Variant | DataType::Void)
            || encoding.partition_by.contains(&field.id)
        {
            continue;
        }
        let mut key = vec![b','];
        write_json(&mut key, encoding.physical_name(field));
        key.push(b':');
        let children = stats_fields(field.visible_children().collect(), encoding);
        with_stats.push(StatsField {
            key,
            id: field.id,
            data_type: field.data_type.clone(),
            children,
        });
    }
    with_stats
}

/// Writes an object with one statistic for each of `fields` that has it. Returns whether any had.
fn write_object(
    out: &mut Vec<u8>,
    fields: &[StatsField],
    stats: &[ColumnStats],
    next: &mut usize,
    write_value: &impl Fn(&mut Vec<u8>, &DataType, &ColumnStats) -> Option<()>,
) -> bool {
    out.push(b'{');
    let members_start = out.len();
    for field in fields {
        let member_start = out.len();
        let is_first = member_start == members_start;
        out.extend_from_slice(if is_first { &field.key[1..] } else { &field.key });
        let is_written = if matches!(field.data_type, DataType::Struct) {
            write_object(out, &field.children, stats, next, write_value)
        } else {
            let column = find_column(stats, field.id, next);
            column.and_then(|column| write_value(out, &field.data_type, column)).is_some()
        };
        if !is_written {
            out.truncate(member_start);
        }
    }
    let has_members = out.len() > members_start;
    out.push(b'}');
    has_members
}

/// Statistics are usually in the schema's order, so the search starts at `next`, and advances it.
#[inline]
fn find_column<'a>(
    stats: &'a [ColumnStats],
    id: FieldId,
    next: &mut usize,
) -> Option<&'a ColumnStats> {
    let has_id = |index: &usize| stats.get(*index).is_some_and(|column| column.id == id);
    let index =
        if has_id(next) { *next } else { (*next..stats.len()).chain(0..*next).find(has_id)? };
    *next = index + 1;
    stats.get(index)
}

/// Spark answers MIN and MAX of integers, floats and dates from their bounds, so those bounds are
/// exact or absent.
#[inline]
fn write_bound(
    out: &mut Vec<u8>,
    data_type: &DataType,
    stats: &ColumnStats,
    bound: Bound,
) -> Option<()> {
    let value = match bound {
        Bound::Lower => &stats.lower,
        Bound::Upper => &stats.upper,
    };
    match (value.as_ref()?, data_type) {
        (Value::Int(value), DataType::Int | DataType::Long) => write_json(out, value),
        (Value::Int(days), DataType::Date) => {
            out.push(b'"');
            text::write_date(out, *days)?;
            out.push(b'"');
        }
        (Value::Int(micros), DataType::Timestamp | DataType::TimestampNtz) => {
            // Delta's bounds are in milliseconds, so they are rounded outwards.
            let round_up = if bound == Bound::Upper { 999 } else { 0 };
            let millis = micros.checked_add(round_up)?.div_euclid(1000);
            out.push(b'"');
            text::write_timestamp(out, millis.checked_mul(1000)?, b'T')?;
            out.truncate(out.len() - "000".len());
            if matches!(data_type, DataType::Timestamp) {
                out.push(b'Z');
            }
            out.push(b'"');
        }
        // Iceberg's bounds leave NaN out, and Delta's readers rank it above every number.
        (Value::Float(value), _) if value.is_finite() && stats.nans == Some(0) => {
            write_json(out, value)
        }
        (Value::Decimal(value), DataType::Decimal { scale, .. }) if survives_as_double(*value) => {
            text::write_decimal(out, *value, *scale)
        }
        (Value::Text(text), DataType::String) => write_json(out, text),
        _ => return None,
    }
    Some(())
}

/// Trino parses a decimal bound as a double, which keeps 15 digits. With more, it prunes by another
/// number or overflows.
fn survives_as_double(unscaled: i128) -> bool {
    let mut digits = unscaled.unsigned_abs();
    while digits >= 10u128.pow(15) {
        if !digits.is_multiple_of(10) {
            return false;
        }
        digits /= 10;
    }
    true
}
