//! Manifest lists: the manifests of one snapshot.

use crate::model::Location;
use bytes::Bytes;
use serde_json::json;

use super::avro::{self, Container, Cursor, Decoded, Encode, Type, optional, required};
use super::manifest::Status;
use super::metadata::Snapshot;
use crate::error::{InFile, Result};
use crate::model::Value;

#[derive(Debug, Clone, Default)]
pub struct ManifestFile {
    pub path: Location,
    pub length: u64,
    pub spec_id: i32,
    pub holds_deletes: bool,
    pub sequence: i64,
    pub min_sequence: i64,
    pub added_by: i64,
    /// By [`Status`]. Version 1 may leave them out.
    pub files: [Option<u64>; 3],
    pub rows: [Option<u64>; 3],
    pub partitions: Vec<FieldSummary>,
    pub first_row_id: Option<u64>,
}

/// The values that one partition field has in a manifest.
#[derive(Debug, Clone, Default)]
pub struct FieldSummary {
    pub has_null: bool,
    pub has_nan: Option<bool>,
    pub lower: Option<Vec<u8>>,
    pub upper: Option<Vec<u8>>,
}

impl ManifestFile {
    pub fn live_files(&self) -> Option<u64> {
        live(self.files)
    }

    pub fn live_rows(&self) -> Option<u64> {
        live(self.rows)
    }
}

fn live(counts: [Option<u64>; 3]) -> Option<u64> {
    counts[Status::Existing as usize]?.checked_add(counts[Status::Added as usize]?)
}

/// The order in which a manifest list has its counts.
const COUNTED: [Status; 3] = [Status::Added, Status::Existing, Status::Deleted];

const IDS: &[(&str, i32)] = &[
    ("manifest_path", 500),
    ("manifest_length", 501),
    ("partition_spec_id", 502),
    ("content", 517),
    ("sequence_number", 515),
    ("min_sequence_number", 516),
    ("added_snapshot_id", 503),
    ("added_files_count", 504),
    ("existing_files_count", 505),
    ("deleted_files_count", 506),
    ("added_rows_count", 512),
    ("existing_rows_count", 513),
    ("deleted_rows_count", 514),
];

pub struct ManifestList {
    pub manifests: Vec<ManifestFile>,
    /// For the metadata in its header.
    pub container: Container,
}

/// `locate` turns each manifest's recorded path into its location.
pub fn read(
    bytes: Bytes,
    file: &Location,
    locate: impl Fn(&str) -> Location,
) -> Result<ManifestList> {
    let mut container = Container::open(bytes).in_file(file)?;
    container.schema.identify(IDS);
    Ok(ManifestList {
        manifests: container
            .records(|cursor, schema| manifest(cursor, schema, &locate))
            .in_file(file)?,
        container,
    })
}

/// A manifest list that lakemirror wrote, whose paths are locations already.
pub fn read_own(bytes: Bytes, file: &Location) -> Result<ManifestList> {
    read(bytes, file, |path| Location::from_normal_form(path))
}

fn manifest(
    cursor: &mut Cursor<'_>,
    schema: &Type,
    locate: &impl Fn(&str) -> Location,
) -> Decoded<ManifestFile> {
    let mut m = ManifestFile::default();
    cursor.members(schema, |cursor, member| {
        let kind = &member.kind;
        match member.id.unwrap_or(0) {
            500 => {
                m.path = cursor
                    .text(kind)?
                    .filter(|path| !path.is_empty())
                    .map(locate)
                    .unwrap_or_default()
            }
            501 => m.length = cursor.count(kind)?.unwrap_or(0),
            502 => m.spec_id = cursor.int(kind)?.unwrap_or(0),
            503 => m.added_by = cursor.long(kind)?.unwrap_or(0),
            id @ 504..=506 => m.files[COUNTED[id as usize - 504] as usize] = cursor.count(kind)?,
            id @ 512..=514 => m.rows[COUNTED[id as usize - 512] as usize] = cursor.count(kind)?,
            507 => cursor.items(kind, |c, kind| summary(c, kind).map(|s| m.partitions.push(s)))?,
            515 => m.sequence = cursor.long(kind)?.unwrap_or(0),
            516 => m.min_sequence = cursor.long(kind)?.unwrap_or(0),
            517 => m.holds_deletes = cursor.long(kind)?.unwrap_or(0) != 0,
            520 => m.first_row_id = cursor.count(kind)?,
            _ => cursor.skip(kind)?,
        }
        Ok(())
    })?;
    if m.path.is_empty() { Err("a manifest has no path".into()) } else { Ok(m) }
}

fn summary(cursor: &mut Cursor<'_>, kind: &Type) -> Decoded<FieldSummary> {
    let mut summary = FieldSummary::default();
    cursor.members(kind, |cursor, member| {
        let kind = &member.kind;
        match member.id.unwrap_or(0) {
            509 => summary.has_null = cursor.value(kind)? != Some(Value::Bool(false)),
            518 => summary.has_nan = cursor.value(kind)?.map(|has| has != Value::Bool(false)),
            510 => summary.lower = cursor.bytes(kind)?.map(<[u8]>::to_vec),
            511 => summary.upper = cursor.bytes(kind)?.map(<[u8]>::to_vec),
            _ => cursor.skip(kind)?,
        }
        Ok(())
    })?;
    Ok(summary)
}

/// The manifest list of `snapshot`, with `extra` metadata in its header.
pub fn write(
    manifests: &[ManifestFile],
    snapshot: &Snapshot,
    format_version: u8,
    extra: &[(&str, &str)],
) -> Vec<u8> {
    let header = [
        ("avro.schema", Some(schema(format_version))),
        ("format-version", Some(format_version.to_string())),
        ("snapshot-id", Some(snapshot.snapshot_id.to_string())),
        ("parent-snapshot-id", Some(json!(snapshot.parent_snapshot_id).to_string())),
        ("sequence-number", Some(snapshot.sequence_number.to_string())),
        ("first-row-id", snapshot.first_row_id.map(|id| id.to_string())),
    ];
    let header = header.iter().filter_map(|(key, value)| Some((*key, value.as_deref()?)));
    let header: Vec<_> = header.chain(extra.iter().copied()).collect();
    let records: Vec<_> = manifests.iter().map(|m| encode(m, format_version)).collect();
    avro::container(&header, records.iter().map(Vec::as_slice), true)
}

fn schema(format_version: u8) -> String {
    let kind = |id| match id {
        500 => "string",
        502 | 504..=506 | 517 => "int",
        _ => "long",
    };
    let mut fields: Vec<_> = IDS.iter().map(|(name, id)| required(*id, name, kind(*id))).collect();
    let summary = [
        required(509, "contains_null", "boolean"),
        optional(518, "contains_nan", "boolean"),
        optional(510, "lower_bound", "bytes"),
        optional(511, "upper_bound", "bytes"),
    ];
    let summary = json!({"type": "record", "name": "r508", "fields": summary});
    let summaries = json!({"type": "array", "items": summary, "element-id": 508});
    fields.push(optional(507, "partitions", summaries));
    if format_version >= 3 {
        fields.push(optional(520, "first_row_id", "long"));
    }
    json!({"type": "record", "name": "manifest_file", "fields": fields}).to_string()
}

fn encode(m: &ManifestFile, format_version: u8) -> Vec<u8> {
    let mut out = Vec::new();
    out.bytes(m.path.as_bytes());
    out.count(m.length);
    for number in [m.spec_id.into(), m.holds_deletes.into(), m.sequence, m.min_sequence, m.added_by]
    {
        out.long(number);
    }
    for counts in [m.files, m.rows] {
        COUNTED.iter().for_each(|status| out.count(counts[*status as usize].unwrap_or(0)));
    }
    out.optional(Some(&m.partitions), |out, partitions| {
        out.array(partitions.iter(), |out, summary| {
            out.push(summary.has_null.into());
            out.optional(summary.has_nan, |out, has_nan| out.push(has_nan.into()));
            out.optional(summary.lower.as_deref(), Encode::bytes);
            out.optional(summary.upper.as_deref(), Encode::bytes);
        });
    });
    if format_version >= 3 {
        out.optional(m.first_row_id, Encode::count);
    }
    out
}
