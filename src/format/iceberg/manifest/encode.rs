//! Writes manifests of format version 2 or 3.

use serde_json::{Value as Json, json};

use super::{Entry, FileFormat, Leaves, Status};
use crate::format::iceberg::avro::{self, Encode, optional, required};
use crate::format::iceberg::manifest_list::{FieldSummary, ManifestFile};
use crate::format::iceberg::metadata::{IcebergSchema, PartitionSpec};
use crate::format::iceberg::single_value::with_bytes;
use crate::model::{ColumnStats, DataType, Schema, Value};

/// What the manifests of one schema and one spec of identity fields have in common.
pub struct Shape {
    pub spec: PartitionSpec,
    /// The columns whose statistics a data manifest keeps.
    pub leaves: Leaves,
    pub delete_leaves: Leaves,
    format_version: u8,
    partition: Vec<DataType>,
    header: Vec<(&'static str, String)>,
}

/// An entry in Avro, with what its manifest must say of it.
pub struct Encoded {
    pub bytes: Box<[u8]>,
    pub partition: Vec<Option<Value>>,
    pub status: Status,
    rows: u64,
    sequence: i64,
}

impl Shape {
    pub fn new(
        format_version: u8,
        schema: &Schema,
        iceberg_schema: &IcebergSchema,
        spec: &PartitionSpec,
    ) -> Self {
        let leaves = Leaves::of(schema);
        let data_type =
            |id| leaves.find(id).map_or(DataType::Void, |(_, data_type)| data_type.clone());
        let partition: Vec<_> =
            spec.fields.iter().map(|field| data_type(field.source_id)).collect();
        let header = vec![
            ("avro.schema", entry_schema(format_version, spec, &partition).to_string()),
            ("schema", json!(iceberg_schema).to_string()),
            ("schema-id", iceberg_schema.schema_id.to_string()),
            ("partition-spec", json!(spec.fields).to_string()),
            ("partition-spec-id", spec.spec_id.to_string()),
            ("format-version", format_version.to_string()),
        ];
        let (spec, delete_leaves) = (spec.clone(), Leaves::of_position_deletes());
        Self { spec, leaves, delete_leaves, format_version, partition, header }
    }

    /// `out` is scratch space.
    pub fn encode(&self, entry: Entry, out: &mut Vec<u8>) -> Encoded {
        let Entry { status, lineage, .. } = entry;
        let leaves = if entry.referenced.is_some() { &self.delete_leaves } else { &self.leaves };
        let explicit = |number| (status != Status::Added).then_some(number);
        out.clear();
        out.long(status as i64);
        out.optional(Some(lineage.snapshot_id), Encode::long);
        out.optional(explicit(lineage.sequence), Encode::long);
        out.optional(explicit(lineage.file_sequence), Encode::long);
        out.long(entry.content as i64);
        out.bytes(entry.path.as_bytes());
        out.bytes(if entry.format == FileFormat::Puffin { b"PUFFIN" } else { b"PARQUET" });
        for (data_type, value) in self.partition.iter().zip(&entry.partition) {
            out.optional(value.as_ref(), |out, value| partition_value(out, data_type, value));
        }
        let rows = entry.rows.unwrap_or(0);
        out.count(rows);
        out.count(entry.size);
        by_column(out, &entry.stats, |s| leaves.find(s.id).and(s.values), Encode::count);
        by_column(out, &entry.stats, |s| leaves.find(s.id).and(s.nulls), Encode::count);
        by_column(out, &entry.stats, |stats| stats.nans, Encode::count);
        let bound = |out: &mut Vec<u8>, (value, data_type): (&Value, &DataType)| {
            with_bytes(data_type, value, |bytes| out.bytes(bytes));
        };
        by_column(out, &entry.stats, |s| Some((s.lower.as_ref()?, leaves.find(s.id)?.1)), bound);
        by_column(out, &entry.stats, |s| Some((s.upper.as_ref()?, leaves.find(s.id)?.1)), bound);
        // The sort order: 0 is unsorted, and position deletes have none.
        out.optional(entry.referenced.is_none().then_some(0), Encode::long);
        out.optional(entry.referenced.as_deref().map(str::as_bytes), Encode::bytes);
        if self.format_version >= 3 {
            for number in [lineage.first_row_id, entry.offset, entry.length] {
                out.optional(number, Encode::count);
            }
        }
        let (bytes, partition) = (out.as_slice().into(), entry.partition);
        Encoded { bytes, partition, status, rows, sequence: lineage.sequence }
    }

    /// The bytes of a manifest, and its line in a manifest list. `blank` gives that line what the
    /// entries cannot tell.
    pub fn manifest(&self, entries: &[&Encoded], blank: ManifestFile) -> (Vec<u8>, ManifestFile) {
        let content = ("content", if blank.holds_deletes { "deletes" } else { "data" });
        let header = self.header.iter().map(|(key, value)| (*key, value.as_str()));
        let header: Vec<_> = header.chain([content]).collect();
        // Compression halves a manifest and is the costliest step of a sync, which pays only over a network.
        let deflate = !blank.path.is_local();
        let bytes = avro::container(&header, entries.iter().map(|entry| &*entry.bytes), deflate);
        let statuses = [Status::Existing, Status::Added, Status::Deleted];
        let with = |status| entries.iter().filter(move |entry| entry.status == status);
        let live = entries.iter().filter(|entry| entry.status != Status::Deleted);
        let summarize = |(at, data_type): (usize, &DataType)| {
            let values = entries.iter().filter_map(|entry| entry.partition.get(at)?.as_ref());
            let ordered = values.clone().filter(|value| !value.is_nan());
            let bytes = |value: &Value| with_bytes(data_type, value, <[u8]>::to_vec);
            FieldSummary {
                has_null: values.clone().count() < entries.len(),
                has_nan: Some(values.clone().any(Value::is_nan)),
                lower: ordered.clone().min().map(bytes),
                upper: ordered.max().map(bytes),
            }
        };
        let listed = ManifestFile {
            length: bytes.len() as u64,
            spec_id: self.spec.spec_id,
            min_sequence: live.map(|entry| entry.sequence).min().unwrap_or(blank.sequence),
            files: statuses.map(|status| Some(with(status).count() as u64)),
            rows: statuses
                .map(|s| Some(with(s).fold(0, |sum, entry| entry.rows.saturating_add(sum)))),
            partitions: self.partition.iter().enumerate().map(summarize).collect(),
            ..blank
        };
        (bytes, listed)
    }
}

/// Writes a map from column ids to one statistic, or null if no column has it.
#[inline]
fn by_column<'a, T>(
    out: &mut Vec<u8>,
    stats: &'a [ColumnStats],
    statistic: impl Fn(&'a ColumnStats) -> Option<T>,
    write: impl Fn(&mut Vec<u8>, T),
) {
    let (start, mut count) = (out.len(), 0);
    // Room for the union's branch and for a count, which is one byte for up to 63 columns.
    out.extend([2, 0]);
    for (id, value) in stats.iter().filter_map(|stats| Some((stats.id, statistic(stats)?))) {
        out.long(id.0.into());
        write(out, value);
        count += 1;
    }
    match count {
        0 => out.truncate(start),
        1..64 => out[start + 1] = count as u8 * 2,
        _ => {
            let mut long = Vec::new();
            long.long(count);
            out.splice(start + 1..start + 2, long);
        }
    }
    // The end of the array, or else the null branch.
    out.push(0);
}

/// The fewest bytes that hold every decimal of a precision.
fn decimal_length(precision: u8) -> usize {
    let bits = 129 - (10u128.pow(precision.into()) - 1).leading_zeros();
    bits.div_ceil(8) as usize
}

fn partition_value(out: &mut Vec<u8>, data_type: &DataType, value: &Value) {
    match (value, data_type) {
        (Value::Int(value), _) => out.long(*value),
        (Value::Decimal(value), DataType::Decimal { precision, .. }) => {
            out.extend(&value.to_be_bytes()[16 - decimal_length(*precision)..]);
        }
        (_, DataType::String | DataType::Binary) => {
            with_bytes(data_type, value, |bytes| out.bytes(bytes))
        }
        _ => with_bytes(data_type, value, |bytes| out.extend(bytes)),
    }
}

fn partition_type(data_type: &DataType, field_id: i32) -> Json {
    let name = format!("fixed_{field_id}");
    let timestamp = |unit: &str, is_instant: bool| json!({"type": "long", "logicalType": format!("timestamp-{unit}"), "adjust-to-utc": is_instant});
    match data_type {
        DataType::Date => json!({"type": "int", "logicalType": "date"}),
        DataType::Time => json!({"type": "long", "logicalType": "time-micros"}),
        DataType::Timestamp | DataType::TimestampNtz => {
            timestamp("micros", *data_type == DataType::Timestamp)
        }
        DataType::TimestampNanos => timestamp("nanos", true),
        DataType::TimestampNtzNanos => timestamp("nanos", false),
        DataType::Decimal { precision, scale } => json!({
            "type": "fixed", "name": name, "size": decimal_length(*precision),
            "logicalType": "decimal", "precision": precision, "scale": scale,
        }),
        DataType::Uuid => json!({"type": "fixed", "name": name, "size": 16, "logicalType": "uuid"}),
        DataType::Fixed(length) => json!({"type": "fixed", "name": name, "size": length}),
        DataType::Boolean
        | DataType::Int
        | DataType::Long
        | DataType::Float
        | DataType::Double
        | DataType::String => data_type.to_string().into(),
        _ => "bytes".into(),
    }
}

/// A name that Avro accepts. Readers match partition fields by id.
fn avro_name(name: &str) -> String {
    let escape = |(at, c): (usize, char)| match c {
        '0'..='9' if at == 0 => format!("_{c}"),
        '0'..='9' | 'a'..='z' | 'A'..='Z' | '_' => c.to_string(),
        _ => format!("_x{:X}", u32::from(c)),
    };
    name.chars().enumerate().map(escape).collect()
}

fn entry_schema(format_version: u8, spec: &PartitionSpec, partition: &[DataType]) -> Json {
    let record =
        |name: &str, fields: Vec<Json>| json!({"type": "record", "name": name, "fields": fields});
    let map = |id, name, key_id: i32, value: &str| {
        let pair = vec![required(key_id, "key", "int"), required(key_id + 1, "value", value)];
        let pair = record(&format!("k{key_id}_v{}", key_id + 1), pair);
        optional(id, name, json!({"type": "array", "items": pair, "logicalType": "map"}))
    };
    let tuple = spec.fields.iter().zip(partition).map(|(field, data_type)| {
        optional(field.field_id, &avro_name(&field.name), partition_type(data_type, field.field_id))
    });
    let mut file = vec![
        required(134, "content", "int"),
        required(100, "file_path", "string"),
        required(101, "file_format", "string"),
        required(102, "partition", record("r102", tuple.collect())),
        required(103, "record_count", "long"),
        required(104, "file_size_in_bytes", "long"),
        map(109, "value_counts", 119, "long"),
        map(110, "null_value_counts", 121, "long"),
        map(137, "nan_value_counts", 138, "long"),
        map(125, "lower_bounds", 126, "bytes"),
        map(128, "upper_bounds", 129, "bytes"),
        optional(140, "sort_order_id", "int"),
        optional(143, "referenced_data_file", "string"),
    ];
    if format_version >= 3 {
        file.push(optional(142, "first_row_id", "long"));
        file.push(optional(144, "content_offset", "long"));
        file.push(optional(145, "content_size_in_bytes", "long"));
    }
    let entry = vec![
        required(0, "status", "int"),
        optional(1, "snapshot_id", "long"),
        optional(3, "sequence_number", "long"),
        optional(4, "file_sequence_number", "long"),
        required(2, "data_file", record("r2", file)),
    ];
    record("manifest_entry", entry)
}
