//! Writes manifests of format version 2 or 3.

use apache_avro::Codec;
use serde_json::json;

use super::columns::StatsColumns;
use super::{Entry, SPEC_ID_KEY, Status, schema};
use crate::error::{Error, Result};
use crate::format::iceberg::avro::{self, Encode};
use crate::format::iceberg::manifest_list::{Counts, FieldSummary, ManifestContent, ManifestFile};
use crate::format::iceberg::metadata::{IcebergSchema, PartitionSpec};
use crate::format::iceberg::single_value::with_bytes;
use crate::model::{ColumnStats, DataType, Schema, Value};

/// The id of the sort order that every table has for unsorted files.
const UNSORTED: i64 = 0;

/// Encodes the manifests of one schema and one partition spec. The spec has only identity fields.
pub struct ManifestEncoder {
    pub spec: PartitionSpec,
    format_version: u8,
    data_columns: StatsColumns,
    delete_columns: StatsColumns,
    partition_types: Vec<DataType>,
    avro_schema: String,
    metadata: Vec<(&'static str, String)>,
}

/// An entry in Avro, with what is needed to summarize it in a manifest list.
pub struct EncodedEntry {
    pub bytes: Box<[u8]>,
    pub partition: Vec<Option<Value>>,
    pub status: Status,
    /// How many of its manifest's row ids it inherits.
    pub inherited_rows: u64,
    rows: u64,
    sequence_number: i64,
}

impl ManifestEncoder {
    pub fn new(
        format_version: u8,
        schema: &Schema,
        iceberg_schema: &IcebergSchema,
        spec: &PartitionSpec,
    ) -> Self {
        let data_columns = StatsColumns::of(schema);
        let type_of = |id| data_columns.data_type(id).cloned().unwrap_or(DataType::Void);
        let partition_types: Vec<_> =
            spec.fields.iter().map(|field| type_of(field.source_id)).collect();
        Self {
            spec: spec.clone(),
            format_version,
            data_columns,
            delete_columns: StatsColumns::default().with_delete_path(),
            avro_schema: schema::to_json(format_version, spec, &partition_types).to_string(),
            partition_types,
            metadata: vec![
                ("schema", json!(iceberg_schema).to_string()),
                ("schema-id", iceberg_schema.schema_id.to_string()),
                ("partition-spec", json!(spec.fields).to_string()),
                (SPEC_ID_KEY, spec.spec_id.to_string()),
                ("format-version", format_version.to_string()),
            ],
        }
    }

    /// The columns whose statistics a manifest of this kind keeps.
    pub fn columns(&self, content: ManifestContent) -> &StatsColumns {
        match content {
            ManifestContent::Data => &self.data_columns,
            ManifestContent::Deletes => &self.delete_columns,
        }
    }

    /// Writes the fields in the order of [`schema::to_json`]. `out` is only scratch space.
    pub fn encode_entry(&self, entry: Entry, out: &mut Vec<u8>) -> EncodedEntry {
        let Entry { status, lineage, .. } = entry;
        let rows = entry.rows.unwrap_or(0);
        let is_data = entry.referenced_data_file.is_none();
        // An added entry inherits its sequence numbers from the manifest list.
        let unless_inherited = |number| (status != Status::Added).then_some(number);

        out.clear();
        out.long(status as i64);
        out.optional(Some(lineage.snapshot_id), Encode::long);
        out.optional(unless_inherited(lineage.sequence_number), Encode::long);
        out.optional(unless_inherited(lineage.file_sequence_number), Encode::long);
        out.long(entry.content as i64);
        out.bytes(entry.path.as_bytes());
        out.bytes(entry.format.name().as_bytes());
        for (data_type, value) in self.partition_types.iter().zip(&entry.partition) {
            out.optional(value.as_ref(), |out, value| write_partition_value(out, data_type, value));
        }
        out.count(rows);
        out.count(entry.size);
        let columns = if is_data { &self.data_columns } else { &self.delete_columns };
        write_stats(out, &entry.stats, columns);
        // Position deletes have no sort order.
        out.optional(is_data.then_some(UNSORTED), Encode::long);
        out.optional(entry.referenced_data_file.as_deref().map(str::as_bytes), Encode::bytes);
        if self.format_version >= 3 {
            out.optional(lineage.first_row_id, Encode::count);
            out.optional(entry.content_offset, Encode::count);
            out.optional(entry.content_size, Encode::count);
        }
        let inherits = is_data && status != Status::Deleted && lineage.first_row_id.is_none();
        EncodedEntry {
            inherited_rows: if inherits { rows } else { 0 },
            bytes: out.as_slice().into(),
            partition: entry.partition,
            status,
            rows,
            sequence_number: lineage.sequence_number,
        }
    }

    /// Returns the bytes of a manifest. `manifest` comes with its location, content, sequence
    /// number and snapshot id, and this fills in the rest.
    pub fn encode_manifest(
        &self,
        entries: &[&EncodedEntry],
        manifest: &mut ManifestFile,
    ) -> Result<Vec<u8>> {
        let mut metadata: Vec<_> =
            self.metadata.iter().map(|(key, value)| (*key, value.as_str())).collect();
        metadata.push(("content", if manifest.is_data() { "data" } else { "deletes" }));
        // Compression is the slowest step of a sync, and it only halves a data manifest. That pays
        // over a network. A delete entry has one path three times, so it shrinks far more.
        let is_compressed = manifest.is_deletes() || !manifest.location.is_local();
        let codec = if is_compressed { avro::fast_deflate() } else { Codec::Null };
        let records: Vec<_> = entries.iter().map(|entry| &*entry.bytes).collect();
        let bytes = avro::write_container(&self.avro_schema, &metadata, &records, codec)
            .map_err(|cause| Error::Internal(format!("cannot encode a manifest: {cause}")))?;

        let live = entries.iter().filter(|entry| entry.status != Status::Deleted);
        let oldest_live = live.map(|entry| entry.sequence_number).min();
        manifest.min_sequence_number = oldest_live.unwrap_or(manifest.sequence_number);
        manifest.length = bytes.len() as u64;
        manifest.spec_id = self.spec.spec_id;
        manifest.files = sum_by_status(entries, |_| 1);
        manifest.rows = sum_by_status(entries, |entry| entry.rows);
        manifest.partitions = self.summarize_partitions(entries);
        Ok(bytes)
    }

    /// `None` if a reader could skip the manifest wrongly by any summary: Java orders uuids as
    /// signed numbers, and its range filters overlook a NaN, which Spark takes for the greatest.
    fn summarize_partitions(&self, entries: &[&EncodedEntry]) -> Option<Vec<FieldSummary>> {
        let mut summaries = Vec::new();
        for (index, data_type) in self.partition_types.iter().enumerate() {
            let summary = summarize_field(entries, index, data_type);
            let has_range_of_uuids =
                *data_type == DataType::Uuid && summary.lower_bound != summary.upper_bound;
            if has_range_of_uuids || summary.contains_nan == Some(true) {
                return None;
            }
            summaries.push(summary);
        }
        Some(summaries)
    }
}

fn sum_by_status(entries: &[&EncodedEntry], amount: impl Fn(&EncodedEntry) -> u64) -> Counts {
    let sum = |status| {
        let with_status = entries.iter().filter(|entry| entry.status == status);
        Some(with_status.map(|entry| amount(entry)).fold(0, u64::saturating_add))
    };
    Counts {
        added: sum(Status::Added),
        existing: sum(Status::Existing),
        deleted: sum(Status::Deleted),
    }
}

/// The range of the partition field at `index`.
fn summarize_field(entries: &[&EncodedEntry], index: usize, data_type: &DataType) -> FieldSummary {
    let values = entries.iter().filter_map(|entry| entry.partition.get(index)?.as_ref());
    let comparable = values.clone().filter(|value| !value.is_nan());
    let to_bound = |value: &Value| with_bytes(data_type, value, <[u8]>::to_vec);
    FieldSummary {
        contains_null: values.clone().count() < entries.len(),
        contains_nan: Some(values.clone().any(Value::is_nan)),
        lower_bound: comparable.clone().min().map(to_bound),
        upper_bound: comparable.max().map(to_bound),
    }
}

/// Writes the five maps of statistics.
#[inline]
fn write_stats(out: &mut Vec<u8>, stats: &[ColumnStats], columns: &StatsColumns) {
    let write_bound = |out: &mut Vec<u8>, (value, data_type): (&Value, &DataType)| {
        with_bytes(data_type, value, |bytes| out.bytes(bytes));
    };
    let type_of = |column: &ColumnStats| columns.data_type(column.id);
    write_map(out, stats, |column| type_of(column).and(column.values), Encode::count);
    write_map(out, stats, |column| type_of(column).and(column.nulls), Encode::count);
    write_map(out, stats, |column| column.nans, Encode::count);
    write_map(out, stats, |column| Some((column.lower.as_ref()?, type_of(column)?)), write_bound);
    write_map(out, stats, |column| Some((column.upper.as_ref()?, type_of(column)?)), write_bound);
}

/// Writes a map from column ids to one statistic, or null if no column has that statistic.
///
/// Avro puts the number of pairs before them. To go over the columns only once, this reserves one
/// byte for that number and fills it in afterwards.
#[inline]
fn write_map<'a, T>(
    out: &mut Vec<u8>,
    stats: &'a [ColumnStats],
    statistic: impl Fn(&'a ColumnStats) -> Option<T>,
    write_value: impl Fn(&mut Vec<u8>, T),
) {
    const NULL_BRANCH: i64 = 0;
    const ARRAY_BRANCH: i64 = 1;
    const MAX_IN_ONE_BYTE: i64 = 63;

    let start = out.len();
    out.long(ARRAY_BRANCH);
    let count_at = out.len();
    out.push(0);
    let mut count = 0;
    for column in stats {
        if let Some(value) = statistic(column) {
            out.long(column.id.0.into());
            write_value(out, value);
            count += 1;
        }
    }
    if count == 0 {
        out.truncate(start);
        out.long(NULL_BRANCH);
        return;
    }
    if count <= MAX_IN_ONE_BYTE {
        // The zigzag encoding of a positive number is its double.
        out[count_at] = count as u8 * 2;
    } else {
        let mut encoded_count = Vec::new();
        encoded_count.long(count);
        out.splice(count_at..=count_at, encoded_count);
    }
    out.end_items();
}

fn write_partition_value(out: &mut Vec<u8>, data_type: &DataType, value: &Value) {
    match (value, data_type) {
        (Value::Int(value), _) => out.long(*value),
        (Value::Decimal(value), DataType::Decimal { precision, .. }) => {
            let bytes = value.to_be_bytes();
            out.extend(&bytes[bytes.len() - schema::decimal_length(*precision)..]);
        }
        (_, DataType::String | DataType::Binary) => {
            with_bytes(data_type, value, |bytes| out.bytes(bytes));
        }
        // For the types of a fixed width, Avro's encoding is Iceberg's binary form.
        _ => with_bytes(data_type, value, |bytes| out.extend(bytes)),
    }
}
