//! Writes the `stats` of an `add`. They are most of a commit, so they go straight to text.

use crate::format::delta::encoding::DeltaEncoding;
use serde::Serialize;

use crate::model::{ColumnStats, DataFile, DataType, Field, FieldId, Schema, Value, text};

/// Writing to memory cannot fail.
pub fn json(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    let _ = serde_json::to_writer(out, value);
}

/// A struct field that has statistics, or holds one that does.
struct Node {
    /// `,"name":`
    key: Vec<u8>,
    id: FieldId,
    data_type: DataType,
    children: Vec<Node>,
}

pub struct StatsWriter {
    columns: Vec<Node>,
}

impl StatsWriter {
    pub fn new(schema: &Schema, encoding: &DeltaEncoding) -> Self {
        fn nodes(fields: Vec<&Field>, encoding: &DeltaEncoding) -> Vec<Node> {
            let has_none = |f: &Field| {
                f.data_type.is_collection()
                    || matches!(f.data_type, DataType::Variant | DataType::Void)
            };
            let counted = fields
                .into_iter()
                .filter(|f| !has_none(f) && !encoding.partition_by.contains(&f.id));
            let node = |field: &Field| {
                let mut key = vec![b','];
                json(&mut key, encoding.physical_name(field));
                key.push(b':');
                let children = nodes(field.visible_children().collect(), encoding);
                Node { key, id: field.id, data_type: field.data_type.clone(), children }
            };
            counted.map(node).collect()
        }
        Self { columns: nodes(schema.columns().collect(), encoding) }
    }

    /// Uses the room at the end of `out`, and leaves it as it was.
    pub fn text(&self, file: &DataFile, out: &mut Vec<u8>) -> Option<String> {
        let (columns, stats, rows) = (&self.columns, &file.stats, file.rows.unwrap_or(0));
        let start = out.len();
        out.extend(b"{\"numRecords\":");
        json(out, &rows);
        out.extend(b",\"minValues\":");
        object(out, columns, stats, &mut 0, &|out, data_type, stats| {
            bound(out, data_type, stats, false)
        });
        out.extend(b",\"maxValues\":");
        object(out, columns, stats, &mut 0, &|out, data_type, stats| {
            bound(out, data_type, stats, true)
        });
        out.extend(b",\"nullCount\":");
        // Java leaves out the values under a null parent when it counts those of a float.
        let is_complete = |stats: &ColumnStats| stats.values.is_none_or(|values| values == rows);
        object(out, columns, stats, &mut 0, &|out, _, stats| {
            stats.nulls.filter(|_| is_complete(stats)).map(|n| json(out, &n))
        });
        // Bounds may be cut strings, rounded timestamps, or those of deleted rows.
        out.extend(b",\"tightBounds\":false}");
        String::from_utf8(out.split_off(start)).ok()
    }
}

/// Writes one statistic of each of `nodes` that has it, and says whether any had. `next` is where
/// in `stats` to look first, since they are usually in the schema's order.
fn object(
    out: &mut Vec<u8>,
    nodes: &[Node],
    stats: &[ColumnStats],
    next: &mut usize,
    write: &impl Fn(&mut Vec<u8>, &DataType, &ColumnStats) -> Option<()>,
) -> bool {
    out.push(b'{');
    let empty = out.len();
    for node in nodes {
        let before = out.len();
        out.extend_from_slice(&node.key[usize::from(before == empty)..]);
        let is_written = if matches!(node.data_type, DataType::Struct) {
            object(out, &node.children, stats, next, write)
        } else {
            let is_it = |at: &usize| stats.get(*at).is_some_and(|stats| stats.id == node.id);
            let found = Some(*next)
                .filter(is_it)
                .or_else(|| (*next..stats.len()).chain(0..*next).find(is_it));
            *next = found.map_or(*next, |at| at + 1);
            found.and_then(|at| write(out, &node.data_type, &stats[at])).is_some()
        };
        out.truncate(if is_written { out.len() } else { before });
    }
    out.push(b'}');
    out.len() > empty + 1
}

/// Spark answers MIN and MAX of integers, floats and dates from bounds, so those are exact or absent.
#[inline]
fn bound(
    out: &mut Vec<u8>,
    data_type: &DataType,
    stats: &ColumnStats,
    is_upper: bool,
) -> Option<()> {
    match (if is_upper { &stats.upper } else { &stats.lower }.as_ref()?, data_type) {
        (Value::Int(value), DataType::Int | DataType::Long) => json(out, value),
        (Value::Int(days), DataType::Date) => {
            out.push(b'"');
            text::write_date(out, *days)?;
            out.push(b'"');
        }
        (Value::Int(micros), DataType::Timestamp | DataType::TimestampNtz) => {
            let millis = micros.checked_add(if is_upper { 999 } else { 0 })?.div_euclid(1000);
            out.push(b'"');
            text::write_timestamp(out, millis.checked_mul(1000)?, b'T')?;
            out.truncate(out.len() - 3);
            out.extend(matches!(data_type, DataType::Timestamp).then_some(b'Z'));
            out.push(b'"');
        }
        // Iceberg's bounds leave NaN out, and Delta's readers rank it above every number.
        (Value::Float(value), _) if value.is_finite() && stats.nans == Some(0) => json(out, value),
        (Value::Decimal(value), DataType::Decimal { scale, .. }) => {
            text::write_decimal(out, *value, *scale)
        }
        (Value::Text(text), DataType::String) => json(out, text),
        _ => return None,
    }
    Some(())
}
