//! Writes `add` and `remove` actions. They are most of a commit, so they go straight to text.

use std::io::Write;

use serde::Serialize;

use crate::format::delta::actions::Descriptor;
use crate::format::delta::partition;
use crate::model::{ColumnStats, DataFile, Encoding, Field, FieldId, Kind, Table, Value, text};
use crate::storage::location;

/// A file's path as the log has it: a URI, relative to the mirror's `root` where it can be.
pub fn logged_path(root: &str, file: &str) -> String {
    location::relative(root, file)
        .map_or_else(|| location::uri(file), |path| location::escape(&path))
}

/// Tells an `add` from one that has the same path and another size or other partition values.
pub fn signature(
    size: u64,
    values: impl Iterator<Item = (impl AsRef<str>, Option<impl AsRef<str>>)>,
) -> u64 {
    let hash = |text: &str| twox_hash::XxHash3_64::oneshot(text.as_bytes());
    values.fold(size, |sum, (name, value)| {
        sum.wrapping_add(hash(name.as_ref()) ^ value.map_or(0, |v| hash(v.as_ref()).rotate_left(1)))
    })
}

/// A quotation mark, as it stands inside a JSON string.
const QUOTE: &[u8; 2] = b"\\\"";

/// Writing to memory cannot fail.
fn json(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    let _ = serde_json::to_writer(out, value);
}

/// A struct field that has statistics, or holds one that does.
struct Node {
    /// `,"name":`, escaped once more, since statistics are JSON inside a JSON string.
    key: Vec<u8>,
    id: FieldId,
    kind: Kind,
    children: Vec<Node>,
}

pub struct Lines<'a> {
    timestamp_ms: i64,
    partition: Vec<(&'a str, &'a Field)>,
    columns: Vec<Node>,
}

/// Appends text as it stands inside a JSON string.
fn escaped(out: &mut Vec<u8>, text: &str) {
    let start = out.len();
    json(out, text);
    out.pop();
    out.remove(start);
}

/// Appends a JSON string as it stands inside another.
fn nested_string(out: &mut Vec<u8>, text: &str) {
    // Without a branch for each byte, this is vectorized.
    if text.bytes().fold(true, |is_plain, b| is_plain & (b >= b' ') & (b != b'"') & (b != b'\\')) {
        out.extend_from_slice(QUOTE);
        out.extend_from_slice(text.as_bytes());
        out.extend_from_slice(QUOTE);
    } else {
        escaped(out, &serde_json::json!(text).to_string());
    }
}

impl<'a> Lines<'a> {
    pub fn new(table: &'a Table, encoding: &'a Encoding, timestamp_ms: i64) -> Self {
        fn nodes(fields: Vec<&Field>, encoding: &Encoding) -> Vec<Node> {
            let has_none =
                |f: &Field| f.kind.is_collection() || matches!(f.kind, Kind::Variant | Kind::Void);
            let counted = fields
                .into_iter()
                .filter(|f| !has_none(f) && !encoding.partition_by.contains(&f.id));
            let node = |field: &Field| {
                let mut key = vec![b','];
                nested_string(&mut key, encoding.physical_name(field));
                key.push(b':');
                let children = nodes(field.shown_children().collect(), encoding);
                Node { key, id: field.id, kind: field.kind.clone(), children }
            };
            counted.map(node).collect()
        }
        let partition =
            encoding.partition_columns(table).map(|f| (encoding.physical_name(f), f)).collect();
        Self { timestamp_ms, partition, columns: nodes(table.columns().collect(), encoding) }
    }

    /// The [`signature`] that a file's `add` would have.
    pub fn signature(&self, file: &DataFile) -> u64 {
        let text = |field: &Field| partition::text(&field.kind, file.partition_value(field.id)?);
        signature(file.size, self.partition.iter().map(|(name, field)| (*name, text(field))))
    }

    pub fn remove(
        &self,
        out: &mut Vec<u8>,
        path: &str,
        vector: Option<&Descriptor>,
        changes_rows: bool,
    ) {
        out.extend(b"{\"remove\":{\"path\":");
        json(out, path);
        let _ = write!(
            out,
            ",\"deletionTimestamp\":{},\"dataChange\":{changes_rows}",
            self.timestamp_ms
        );
        finish(out, vector);
    }

    pub fn add(
        &self,
        out: &mut Vec<u8>,
        path: &str,
        file: &DataFile,
        vector: Option<&Descriptor>,
        changes_rows: bool,
    ) {
        out.extend(b"{\"add\":{\"path\":");
        json(out, path);
        out.extend(b",\"partitionValues\":{");
        for (at, (name, field)) in self.partition.iter().enumerate() {
            out.extend((at > 0).then_some(b','));
            json(out, name);
            out.push(b':');
            json(
                out,
                &file
                    .partition_value(field.id)
                    .and_then(|value| partition::text(&field.kind, value)),
            );
        }
        let (size, time, rows) = (file.size, self.timestamp_ms, file.rows.unwrap_or(0));
        let _ = write!(
            out,
            "}},\"size\":{size},\"modificationTime\":{time},\"dataChange\":{changes_rows}"
        );
        let _ = write!(out, ",\"stats\":\"{{\\\"numRecords\\\":{rows}");
        let (columns, stats) = (&self.columns, &file.stats);
        out.extend(b",\\\"minValues\\\":");
        object(out, columns, stats, &mut 0, &|out, kind, stats| bound(out, kind, stats, false));
        out.extend(b",\\\"maxValues\\\":");
        object(out, columns, stats, &mut 0, &|out, kind, stats| bound(out, kind, stats, true));
        out.extend(b",\\\"nullCount\\\":");
        // Java leaves out the values under a null parent when it counts those of a float.
        let is_complete = |stats: &ColumnStats| stats.values.is_none_or(|values| values == rows);
        object(out, columns, stats, &mut 0, &|out, _, stats| {
            stats.nulls.filter(|_| is_complete(stats)).map(|n| json(out, &n))
        });
        // Bounds may be cut strings, rounded timestamps, or those of deleted rows.
        out.extend(b",\\\"tightBounds\\\":false}\"");
        finish(out, vector);
    }
}

fn finish(out: &mut Vec<u8>, vector: Option<&Descriptor>) {
    if let Some(vector) = vector {
        out.extend(b",\"deletionVector\":");
        json(out, vector);
    }
    out.extend(b"}}\n");
}

/// Writes one statistic of each of `nodes` that has it, and says whether any had. `next` is where
/// in `stats` to look first, since they are usually in the schema's order.
fn object(
    out: &mut Vec<u8>,
    nodes: &[Node],
    stats: &[ColumnStats],
    next: &mut usize,
    write: &impl Fn(&mut Vec<u8>, &Kind, &ColumnStats) -> Option<()>,
) -> bool {
    out.push(b'{');
    let empty = out.len();
    for node in nodes {
        let before = out.len();
        out.extend_from_slice(&node.key[usize::from(before == empty)..]);
        let is_written = if node.kind == Kind::Struct {
            object(out, &node.children, stats, next, write)
        } else {
            let is_it = |at: &usize| stats.get(*at).is_some_and(|stats| stats.id == node.id);
            let found = Some(*next)
                .filter(is_it)
                .or_else(|| (*next..stats.len()).chain(0..*next).find(is_it));
            *next = found.map_or(*next, |at| at + 1);
            found.and_then(|at| write(out, &node.kind, &stats[at])).is_some()
        };
        out.truncate(if is_written { out.len() } else { before });
    }
    out.push(b'}');
    out.len() > empty + 1
}

/// Spark answers MIN and MAX of integers, floats and dates from bounds, so those are exact or absent.
#[inline]
fn bound(out: &mut Vec<u8>, kind: &Kind, stats: &ColumnStats, is_upper: bool) -> Option<()> {
    match (if is_upper { &stats.upper } else { &stats.lower }.as_ref()?, kind) {
        (Value::Int(value), Kind::Int | Kind::Long) => json(out, value),
        (Value::Int(days), Kind::Date) => {
            out.extend_from_slice(QUOTE);
            text::write_date(out, *days)?;
            out.extend_from_slice(QUOTE);
        }
        (Value::Int(micros), Kind::Timestamp | Kind::LocalTimestamp) => {
            let millis = micros.checked_add(if is_upper { 999 } else { 0 })?.div_euclid(1000);
            out.extend_from_slice(QUOTE);
            text::write_timestamp(out, millis.checked_mul(1000)?, b'T')?;
            out.truncate(out.len() - 3);
            out.extend((*kind == Kind::Timestamp).then_some(b'Z'));
            out.extend_from_slice(QUOTE);
        }
        // Iceberg's bounds leave NaN out, and Delta's readers rank it above every number.
        (Value::Float(value), _) if value.is_finite() && stats.nans == Some(0) => json(out, value),
        (Value::Decimal(value), Kind::Decimal { scale, .. }) => {
            text::write_decimal(out, *value, *scale)
        }
        (Value::Text(text), Kind::String) => nested_string(out, text),
        _ => return None,
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::Binding;

    #[test]
    fn statistics_are_safe_and_survive_two_levels_of_json() {
        let kinds = [
            ("t", Kind::Timestamp),
            ("s\"", Kind::String),
            ("nan", Kind::Double),
            ("f", Kind::Float),
        ];
        let fields =
            (1..).zip(kinds).map(|(id, (name, kind))| Field { id, ..Field::new(name, kind) });
        let table = Table::new(fields.collect(), Binding::Id);
        let stats = |id, lower, upper, nans| ColumnStats {
            id,
            lower: Some(lower),
            upper: Some(upper),
            nans,
            nulls: Some(0),
            values: Some(3),
        };
        let stats = vec![
            stats(4, Value::Float(0.1f32.into()), Value::Float(f64::INFINITY), Some(0)),
            stats(1, Value::Int(-1), Value::Int(1), None),
            stats(2, Value::Text("a\\\n".into()), Value::Text("é".into()), None),
            stats(3, Value::Float(1.0), Value::Float(2.0), None),
        ];
        let (file, mut line) =
            (DataFile { rows: Some(3), stats, ..Default::default() }, Vec::new());
        Lines::new(&table, &Encoding::default(), 0).add(&mut line, "p", &file, None, true);
        let line: serde_json::Value = serde_json::from_slice(&line).unwrap();
        let stats: serde_json::Value =
            serde_json::from_str(line["add"]["stats"].as_str().unwrap()).unwrap();
        assert_eq!(
            stats["minValues"],
            json!({"t": "1969-12-31T23:59:59.999Z", "s\"": "a\\\n", "f": f64::from(0.1f32)})
        );
        assert_eq!(stats["maxValues"], json!({"t": "1970-01-01T00:00:00.001Z", "s\"": "é"}));
    }

    #[test]
    fn paths_are_uris() {
        assert_eq!(
            logged_path("s3://b/t", "s3://b/t/x=a%20b c:#?+/f"),
            "x=a%2520b%20c%3A%23%3F%2B/f"
        );
        assert_eq!(logged_path("s3://b/t", "s3://b/t2/é"), "s3://b/t2/%C3%A9");
    }
}
