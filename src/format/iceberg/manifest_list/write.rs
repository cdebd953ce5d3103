//! Writes manifest lists of format version 2 or 3, with `apache-avro`.

use std::sync::LazyLock;

use apache_avro::{AvroResult, Schema, Writer};
use serde::Serialize;
use serde_json::json;

use super::{FieldSummary, ManifestFile, schema};
use crate::error::{Cause, Error, Result};
use crate::format::iceberg::avro::fast_deflate;
use crate::format::iceberg::metadata::Snapshot;

static SCHEMA_V2: LazyLock<AvroResult<Schema>> =
    LazyLock::new(|| Schema::parse(schema::to_json(2)));
static SCHEMA_V3: LazyLock<AvroResult<Schema>> =
    LazyLock::new(|| Schema::parse(schema::to_json(3)));

/// The manifest list of `snapshot`, with `extra_metadata` in its header.
pub fn write(
    manifests: &[ManifestFile],
    snapshot: &Snapshot,
    format_version: u8,
    extra_metadata: Vec<(&'static str, String)>,
) -> Result<Vec<u8>> {
    let mut metadata = vec![
        ("format-version", format_version.to_string()),
        ("snapshot-id", snapshot.snapshot_id.to_string()),
        ("parent-snapshot-id", json!(snapshot.parent_snapshot_id).to_string()),
        ("sequence-number", snapshot.sequence_number.to_string()),
    ];
    if let Some(first_row_id) = snapshot.first_row_id {
        metadata.push(("first-row-id", first_row_id.to_string()));
    }
    metadata.extend(extra_metadata);

    let file = if format_version >= 3 {
        write_records(&SCHEMA_V3, metadata, manifests.iter().map(RecordV3::new))
    } else {
        write_records(&SCHEMA_V2, metadata, manifests.iter().map(RecordV2::new))
    };
    file.map_err(|cause| Error::Internal(format!("cannot encode a manifest list: {cause}")))
}

fn write_records(
    schema: &AvroResult<Schema>,
    metadata: Vec<(&str, String)>,
    records: impl Iterator<Item = impl Serialize>,
) -> Result<Vec<u8>, Cause> {
    let schema = schema.as_ref().map_err(ToString::to_string)?;
    let mut writer = Writer::with_codec(schema, Vec::new(), fast_deflate())?;
    for (key, value) in metadata {
        writer.add_user_metadata(key.to_owned(), value)?;
    }
    writer.extend_ser(records)?;
    Ok(writer.into_inner()?)
}

#[derive(Serialize)]
#[serde(rename = "manifest_file")]
struct RecordV2<'a> {
    manifest_path: &'a str,
    manifest_length: i64,
    partition_spec_id: i32,
    content: i32,
    sequence_number: i64,
    min_sequence_number: i64,
    added_snapshot_id: i64,
    added_files_count: i32,
    existing_files_count: i32,
    deleted_files_count: i32,
    added_rows_count: i64,
    existing_rows_count: i64,
    deleted_rows_count: i64,
    partitions: Option<Vec<SummaryRecord<'a>>>,
}

impl<'a> RecordV2<'a> {
    fn new(manifest: &'a ManifestFile) -> Self {
        let ManifestFile { files, rows, .. } = manifest;
        let summaries = manifest.partitions.as_ref();
        let file_count = |count: Option<u64>| count.unwrap_or(0).try_into().unwrap_or(i32::MAX);
        let row_count = |count: Option<u64>| to_long(count.unwrap_or(0));
        Self {
            manifest_path: &manifest.location,
            manifest_length: to_long(manifest.length),
            partition_spec_id: manifest.spec_id,
            content: manifest.content as i32,
            sequence_number: manifest.sequence_number,
            min_sequence_number: manifest.min_sequence_number,
            added_snapshot_id: manifest.added_snapshot_id,
            added_files_count: file_count(files.added),
            existing_files_count: file_count(files.existing),
            deleted_files_count: file_count(files.deleted),
            added_rows_count: row_count(rows.added),
            existing_rows_count: row_count(rows.existing),
            deleted_rows_count: row_count(rows.deleted),
            partitions: summaries
                .map(|summaries| summaries.iter().map(SummaryRecord::new).collect()),
        }
    }
}

#[derive(Serialize)]
struct RecordV3<'a> {
    #[serde(flatten)]
    v2: RecordV2<'a>,
    first_row_id: Option<i64>,
}

impl<'a> RecordV3<'a> {
    fn new(manifest: &'a ManifestFile) -> Self {
        Self { v2: RecordV2::new(manifest), first_row_id: manifest.first_row_id.map(to_long) }
    }
}

#[derive(Serialize)]
#[serde(rename = "r508")]
struct SummaryRecord<'a> {
    contains_null: bool,
    contains_nan: Option<bool>,
    #[serde(with = "apache_avro::serde::slice_opt")]
    lower_bound: Option<&'a [u8]>,
    #[serde(with = "apache_avro::serde::slice_opt")]
    upper_bound: Option<&'a [u8]>,
}

impl<'a> SummaryRecord<'a> {
    fn new(summary: &'a FieldSummary) -> Self {
        Self {
            contains_null: summary.contains_null,
            contains_nan: summary.contains_nan,
            lower_bound: summary.lower_bound.as_deref(),
            upper_bound: summary.upper_bound.as_deref(),
        }
    }
}

fn to_long(count: u64) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}
