//! Streams a snapshot's data files, with their deleted rows.

use super::IcebergVersion;
use super::delete_index::{DeleteIndex, Target};
use super::diff::Diff;
use crate::error::{InFile, Result};
use crate::format::Deletes;
use crate::format::iceberg::manifest::{Entry, FileFormat, Leaves};
use crate::format::iceberg::manifest_list::ManifestFile;
use crate::format::iceberg::rules::table as rules;
use crate::format::{ScanRequest, Sink};
use crate::model::{DataFile, DataType, DeletedRows, FieldId, FileId, Value};
use crate::parallel::{self, lazy};
use crate::storage::Storage;

/// Yields every live file, or with a `diff` only those that it adds or changes.
pub fn scan(
    version: &IcebergVersion<'_>,
    diff: Option<&Diff>,
    scan: &ScanRequest<'_>,
    sink: &Sink<'_>,
) -> Result<()> {
    let IcebergVersion { source, manifests, leaves, .. } = version;
    let is_wanted =
        |m: &&ManifestFile| !m.holds_deletes && diff.is_none_or(|d| d.manifests.contains(&m.path));
    let wanted: Vec<_> = manifests.iter().filter(is_wanted).collect();
    // A delete applies to no file that is newer than it, so an append reads no deletes.
    let oldest = diff.map_or(i64::MIN, |diff| diff.oldest_added);
    let deletes = manifests
        .iter()
        .filter(|m| m.holds_deletes && (scan.deletes == Deletes::Resolve) && m.sequence >= oldest);
    let index =
        DeleteIndex::load(version, deletes.collect(), |entry| entry.lineage.sequence >= oldest)?;

    let shown = Leaves::of(scan.schema);
    let width = match &wanted[..] {
        [only] if only.length < 64 << 10 => 1,
        _ => Storage::stream_width(&source.paths.root),
    };
    let blocks = wanted.into_iter().map(|manifest| {
        lazy(move || {
            Ok(source.entries(manifest, leaves)?.map(move |entries| Ok((manifest, entries?))))
        })
    });
    parallel::drain(blocks.collect(), width, |(manifest, entries)| {
        let mut targets = Vec::with_capacity(entries.len());
        let mut changed = Vec::new();
        for entry in entries {
            let target = Target::new(version, manifest, entry)?;
            match diff.map(|diff| (diff, FileId::of(&target.location))) {
                Some((diff, key)) if !diff.adds(manifest, key) => {
                    changed.extend(diff.deletes.get(&key).map(|deleted| (target, deleted.clone())));
                }
                _ => targets.push(target),
            }
        }
        let rows = index.deleted_rows(&targets)?;
        let added = targets
            .into_iter()
            .zip(rows.into_iter().map(|rows| DeletedRows { rows, is_incremental: false }));
        let file = |(target, deleted): (Target, DeletedRows)| {
            let Target { location: path, constants: mut partition, entry, .. } = target;
            let Entry { size, rows, mut stats, .. } = entry;
            stats.retain(|stats| shown.data_type(stats.id).is_some());
            partition.retain(|(id, _)| shown.data_type(*id).is_some());
            DataFile { rows, partition, stats, deleted, ..DataFile::new(path, size) }
        };
        sink(added.chain(changed).map(file).collect())
    })
}

impl Target {
    pub fn new(
        version: &IcebergVersion<'_>,
        manifest: &ManifestFile,
        entry: Entry,
    ) -> Result<Self> {
        let location = version.source.paths.locate(&entry.path);
        require_parquet(&entry, &location)?;
        let mut constants: Vec<(FieldId, Option<Value>)> = Vec::new();
        for (field, value) in version.source.spec(manifest)?.fields.iter().zip(&entry.partition) {
            if let Some(data_type) =
                version.leaves.data_type(field.source_id).filter(|_| field.transform == "identity")
            {
                let typed = |value| {
                    typed(data_type, value)
                        .ok_or_else(|| format!("a value of {} is no {data_type}", field.name))
                };
                constants.push((
                    field.source_id,
                    value.as_ref().map(typed).transpose().in_file(&manifest.path)?,
                ));
            }
        }
        Ok(Self { location, spec_id: manifest.spec_id, constants, entry })
    }
}

pub fn require_parquet(entry: &Entry, location: &str) -> Result<()> {
    let name = match entry.format {
        FileFormat::Parquet => return Ok(()),
        FileFormat::Orc => "an ORC",
        FileFormat::Avro => "an Avro",
        FileFormat::Puffin => "a Puffin",
    };
    Err(rules::NOT_PARQUET.finding(format!("{location} is {name} file")).into())
}

/// A partition value as its column's type has it. Writers differ in the Avro types that they use.
fn typed(data_type: &DataType, value: &Value) -> Option<Value> {
    use DataType::*;
    match (data_type, value) {
        (Uuid, Value::Text(text)) => Some(Value::Bytes(uuid::Uuid::parse_str(text).ok()?.into())),
        (Binary | Fixed(_), Value::Text(text)) => Some(Value::Bytes(text.clone().into())),
        (String, Value::Bytes(bytes)) => Some(Value::Text(str::from_utf8(bytes).ok()?.into())),
        (Decimal { .. }, Value::Bytes(bytes)) => Value::decimal_from_bytes(bytes),
        (Boolean, Value::Bool(_))
        | (Int | Long | Date | Time | Timestamp | TimestampNtz, Value::Int(_))
        | (TimestampNanos | TimestampNtzNanos, Value::Int(_))
        | (Float | Double, Value::Float(_))
        | (Decimal { .. }, Value::Decimal(_))
        | (String, Value::Text(_))
        | (Binary | Fixed(_) | Uuid, Value::Bytes(_)) => Some(value.clone()),
        _ => None,
    }
}
