//! Checks what a mirror says twice. Readers take the hint for the head, and skip or count whole
//! manifests on the word of the manifest list.

use super::IcebergMirror;
use crate::error::{InFile, Optional, Result};
use crate::format::iceberg::manifest::{Leaves, ManifestReader};
use crate::format::iceberg::manifest_list::{self, FieldSummary, ManifestFile};
use crate::format::iceberg::metadata::{TableMetadata, hint_file};
use crate::format::iceberg::{single_value, source};
use crate::model::{Kind, Value};
use crate::parallel;
use crate::storage::Storage;

pub fn flaws(mirror: &IcebergMirror) -> Result<Vec<(String, String)>> {
    let IcebergMirror { storage, root, head, .. } = mirror;
    let Some(metadata) = &mirror.metadata else { return Ok(Vec::new()) };
    let mut flaws = Vec::new();
    if let Some(file) = metadata.current_snapshot().map(|snapshot| &snapshot.manifest_list) {
        let table = source::fields(metadata, metadata.current_schema_id);
        let leaves = Leaves::of(&table.in_file(&mirror.head_file())?);
        let manifests = manifest_list::read(storage.get(file)?, file)?.manifests;
        let found = parallel::map(&manifests, Storage::bulk_width(root), |manifest| {
            Ok(flaw(storage, metadata, &leaves, manifest)?.map(|how| (manifest.path.clone(), how)))
        });
        flaws.extend(found?.into_iter().flatten());
    }
    // A sync that runs meanwhile may have moved the hint further on.
    let hint = storage.get(&hint_file(root)).optional()?.unwrap_or_default();
    if str::from_utf8(&hint).ok().and_then(|text| text.parse().ok()) < Some(head.number) {
        flaws.push((hint_file(root), format!("does not name the newest version, {}", head.number)));
    }
    Ok(flaws)
}

fn flaw(
    storage: &Storage,
    metadata: &TableMetadata,
    leaves: &Leaves,
    listed: &ManifestFile,
) -> Result<Option<String>> {
    let spec = metadata.spec(listed.spec_id).ok_or("its spec is unknown").in_file(&listed.path)?;
    let bytes = storage.get(&listed.path)?;
    let length = bytes.len() as u64;
    let uncounted = ManifestFile { files: Default::default(), ..listed.clone() };
    let (mut files, mut rows) = (0, 0u64);
    for entries in ManifestReader::new(bytes, &uncounted, spec, &Leaves::default())? {
        for entry in entries? {
            (files, rows) = (files + 1, rows.saturating_add(entry.rows.unwrap_or(0)));
            let mut fields = spec.fields.iter().zip(&entry.partition).zip(&listed.partitions);
            let outside = fields.find(|((field, value), summary)| {
                leaves.kind(field.source_id).is_some_and(|kind| !covers(summary, kind, value))
            });
            if let Some(((field, _), _)) = outside {
                return Ok(Some(format!(
                    "holds {}, whose {} lies outside the manifest list's range",
                    entry.path, field.name
                )));
            }
        }
    }
    let stated = (listed.length, listed.live_files(), listed.live_rows());
    Ok((stated != (length, Some(files), Some(rows))).then(|| {
        format!(
            "has {length} bytes, {files} files and {rows} rows, not what its manifest list says"
        )
    }))
}

fn covers(summary: &FieldSummary, kind: &Kind, value: &Option<Value>) -> bool {
    let bound = |bytes: &Option<Vec<u8>>| single_value::from_bytes(kind, bytes.as_ref()?);
    match value {
        None => summary.has_null,
        Some(value) if value.is_nan() => summary.has_nan != Some(false),
        Some(value) => bound(&summary.lower)
            .zip(bound(&summary.upper))
            .is_some_and(|(lower, upper)| (lower..=upper).contains(value)),
    }
}
