//! Writes `add` and `remove` actions.

use std::borrow::Cow;
use std::io::Write;

use super::stats::{StatsWriter, write_json};
use crate::format::delta::actions::{Add, DeletionVectorDescriptor};
use crate::format::delta::encoding::DeltaEncoding;
use crate::format::delta::partition;
use crate::model::{DataFile, Field, Schema};

/// An action's `dataChange`: whether it changes the table's rows, or only rearranges them.
#[derive(Clone, Copy, PartialEq)]
pub enum DataChange {
    Yes,
    No,
}

/// A hash of a file's size and partition values. It tells apart two `add`s with the same path.
pub fn signature(
    size: u64,
    values: impl Iterator<Item = (impl AsRef<str>, Option<impl AsRef<str>>)>,
) -> u64 {
    let hash = |text: &str| twox_hash::XxHash3_64::oneshot(text.as_bytes());
    values.fold(size, |sum, (name, value)| {
        sum.wrapping_add(hash(name.as_ref()) ^ value.map_or(0, |v| hash(v.as_ref()).rotate_left(1)))
    })
}

pub struct FileActionWriter<'a> {
    timestamp_ms: i64,
    /// The partition columns, with their physical names.
    partition: Vec<(String, &'a Field)>,
    stats: StatsWriter,
}

impl<'a> FileActionWriter<'a> {
    pub fn new(schema: &'a Schema, encoding: &DeltaEncoding, timestamp_ms: i64) -> Self {
        let partition = encoding
            .partition_columns(schema)
            .map(|f| (encoding.physical_name(f).to_owned(), f))
            .collect();
        Self { timestamp_ms, partition, stats: StatsWriter::new(schema, encoding) }
    }

    fn partition_values(&self, file: &DataFile) -> impl Iterator<Item = (&str, Option<String>)> {
        let text =
            |field: &Field| partition::text(&field.data_type, file.partition_value(field.id)?);
        self.partition.iter().map(move |(name, field)| (name.as_str(), text(field)))
    }

    /// The [`signature`] that a file's `add` would have.
    pub fn signature(&self, file: &DataFile) -> u64 {
        signature(file.size, self.partition_values(file))
    }

    /// The `stats` that a file's `add` would have.
    pub fn stats(&self, file: &DataFile) -> Option<String> {
        self.stats.text(file, &mut Vec::new())
    }

    /// Appends the line of a `remove`.
    pub fn remove(
        &self,
        out: &mut Vec<u8>,
        path: &str,
        vector: Option<&DeletionVectorDescriptor>,
        data_change: DataChange,
    ) {
        let changes_rows = data_change == DataChange::Yes;
        out.extend(b"{\"remove\":{\"path\":");
        write_json(out, path);
        let _ = write!(
            out,
            ",\"deletionTimestamp\":{},\"dataChange\":{changes_rows}",
            self.timestamp_ms
        );
        end_action(out, vector);
    }

    /// Appends the line of a file's `add`, and returns that action.
    pub fn add(
        &self,
        out: &mut Vec<u8>,
        path: String,
        file: &DataFile,
        vector: Option<DeletionVectorDescriptor>,
        data_change: DataChange,
    ) -> Add<'_> {
        let values = self.partition_values(file);
        let values: Vec<_> =
            values.map(|(name, text)| (name.into(), text.map(Cow::from))).collect();
        let size = file.size;
        let time = self.timestamp_ms;
        let changes_rows = data_change == DataChange::Yes;
        let stats = self.stats.text(file, out);
        out.extend(b"{\"add\":{\"path\":");
        write_json(out, &path);
        out.extend(b",\"partitionValues\":{");
        for (index, (name, value)) in values.iter().enumerate() {
            if index > 0 {
                out.push(b',');
            }
            write_json(out, name);
            out.push(b':');
            write_json(out, value);
        }
        let _ = write!(
            out,
            "}},\"size\":{size},\"modificationTime\":{time},\"dataChange\":{changes_rows}"
        );
        if let Some(stats) = &stats {
            out.extend(b",\"stats\":");
            write_as_string(out, stats);
        }
        end_action(out, vector.as_ref());
        Add {
            is_also_removed: false,
            path: path.into(),
            size,
            modification_time: Some(time),
            partition_values: Some(values),
            stats: stats.map(Cow::from),
            deletion_vector: vector,
        }
    }
}

/// How many bytes each byte of compact JSON takes inside a JSON string.
const ESCAPED_WIDTH: [u8; 256] = {
    let mut widths = [1; 256];
    widths[b'"' as usize] = 2;
    widths[b'\\' as usize] = 2;
    widths
};

/// Appends compact JSON as a JSON string. One byte in ten is a quotation mark, so a loop without
/// branches is several times faster than a general encoder.
fn write_as_string(out: &mut Vec<u8>, json: &str) {
    let mut last = out.len();
    out.push(b'"');
    // Each byte that is stepped over stays a backslash.
    out.resize(out.len() + 2 * json.len(), b'\\');
    let buffer = out.as_mut_slice();
    for byte in json.bytes() {
        last += usize::from(ESCAPED_WIDTH[usize::from(byte)]);
        buffer[last] = byte;
    }
    out.truncate(last + 1);
    out.push(b'"');
}

fn end_action(out: &mut Vec<u8>, vector: Option<&DeletionVectorDescriptor>) {
    if let Some(vector) = vector {
        out.extend(b",\"deletionVector\":");
        write_json(out, vector);
    }
    out.extend(b"}}\n");
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::{ColumnResolution, ColumnStats, DataType, FieldId, Location, Value};

    #[test]
    fn statistics_are_safe_and_survive_two_levels_of_json() {
        let types = [
            ("t", DataType::Timestamp),
            ("s\"", DataType::String),
            ("nan", DataType::Double),
            ("f", DataType::Float),
        ];
        let fields = (1..).zip(types).map(|(id, (name, data_type))| Field {
            id: FieldId(id),
            ..Field::new(name, data_type)
        });
        let schema = Schema::new(fields.collect(), ColumnResolution::Id);
        let stats = |id, lower, upper, nans| ColumnStats {
            id: FieldId(id),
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
        let file = DataFile { rows: Some(3), stats, ..DataFile::new(Location::default(), 0) };
        let mut line = Vec::new();
        FileActionWriter::new(&schema, &DeltaEncoding::default(), 0).add(
            &mut line,
            "p".into(),
            &file,
            None,
            DataChange::Yes,
        );
        let line: serde_json::Value = serde_json::from_slice(&line).unwrap();
        let stats: serde_json::Value =
            serde_json::from_str(line["add"]["stats"].as_str().unwrap()).unwrap();
        assert_eq!(
            stats["minValues"],
            json!({"t": "1969-12-31T23:59:59.999Z", "s\"": "a\\\n", "f": f64::from(0.1f32)})
        );
        assert_eq!(stats["maxValues"], json!({"t": "1970-01-01T00:00:00.001Z", "s\"": "é"}));
    }
}
