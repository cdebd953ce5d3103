//! Checks what a mirror says twice. Readers take the hint for the head, and skip or count whole
//! manifests and delete files on the word of a summary or a partition.

use crate::model::Location;
use std::collections::HashMap;
use std::sync::Mutex;

use super::IcebergMirror;
use crate::error::{InFile, Optional, Result};
use crate::format::iceberg::manifest::{Entry, FileFormat, Leaves, ManifestReader};
use crate::format::iceberg::manifest_list::{self, FieldSummary, ManifestFile};
use crate::format::iceberg::metadata::{PartitionSpec, TableMetadata, hint_file, numbered_file};
use crate::format::iceberg::{single_value, source};
use crate::format::{Inconsistency, recheck_after_delay};
use crate::model::{DataType, Value};
use crate::parallel::{self, lock};
use crate::storage::Storage;

pub fn audit(mirror: &IcebergMirror) -> Result<Vec<Inconsistency>> {
    let IcebergMirror { storage, root, .. } = mirror;
    let Some(metadata) = &mirror.metadata else { return Ok(Vec::new()) };
    let mut flaws = Vec::new();
    if let Some(file) = metadata.current_snapshot().map(|snapshot| &snapshot.manifest_list) {
        let file = &Location::from_normal_form(file);
        let schema = source::fields(metadata, metadata.current_schema_id);
        let leaves = Leaves::of(&schema.in_file(&mirror.head_location())?);
        let audit = Audit { storage, metadata, leaves, deletes: Mutex::default() };
        let manifests = manifest_list::read_own(storage.get(file)?, file)?.manifests;
        for of_deletes in [true, false] {
            let some = manifests.iter().filter(|manifest| manifest.holds_deletes == of_deletes);
            let found = parallel::map(some, Storage::bulk_width(root), |manifest| {
                Ok(audit.manifest(manifest)?.map(|how| (manifest.path.clone(), how)))
            });
            flaws.extend(found?.into_iter().flatten());
        }
    }
    flaws.extend(recheck_after_delay(|| hint(mirror))?.map(|how| (hint_file(root), how)));
    Ok(flaws.into_iter().map(|(file, problem)| Inconsistency { file, problem }).collect())
}

/// A sync that runs meanwhile may have moved the hint further on.
fn hint(IcebergMirror { storage, root, head, .. }: &IcebergMirror) -> Result<Option<String>> {
    let text = storage.get(&hint_file(root)).optional()?.unwrap_or_default();
    let is_right = match str::from_utf8(&text).ok().and_then(|text| text.parse().ok()) {
        Some(number) if number >= head.number => storage.exists(&numbered_file(root, number))?,
        _ => false,
    };
    Ok((!is_right).then(|| format!("does not name the newest version, {}", head.number)))
}

/// A spec's id, and a partition tuple of it.
type Partition = (i32, Vec<Option<Value>>);

struct Audit<'a> {
    storage: &'a Storage,
    metadata: &'a TableMetadata,
    leaves: Leaves,
    /// The partition of each data file's deletes, once their manifests have been read.
    deletes: Mutex<HashMap<String, Partition>>,
}

impl Audit<'_> {
    fn manifest(&self, listed: &ManifestFile) -> Result<Option<String>> {
        let spec = self.metadata.spec(listed.spec_id);
        let spec = spec.ok_or("its spec is unknown").in_file(&listed.path)?;
        if let Some(field) = spec.fields.iter().find(|field| field.transform != "identity") {
            return Ok(Some(format!(
                "is partitioned by the {} of {}",
                field.transform, field.name
            )));
        }
        let bytes = self.storage.get(&listed.path)?;
        let length = bytes.len() as u64;
        let uncounted = ManifestFile { files: Default::default(), ..listed.clone() };
        let (mut files, mut rows) = (0, 0u64);
        for entries in ManifestReader::new(bytes, &uncounted, spec, &Leaves::default())? {
            for entry in entries? {
                (files, rows) = (files + 1, rows.saturating_add(entry.rows.unwrap_or(0)));
                if let Some(how) = self.entry(&entry, listed, spec) {
                    return Ok(Some(format!("holds {}, {how}", entry.path)));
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

    fn entry(&self, entry: &Entry, listed: &ManifestFile, spec: &PartitionSpec) -> Option<String> {
        let mut fields = spec.fields.iter().zip(&entry.partition).zip(&listed.partitions);
        let outside = fields.find(|((field, value), summary)| {
            self.leaves
                .data_type(field.source_id)
                .is_some_and(|data_type| !covers(summary, data_type, value))
        });
        let outside = outside.map(|((field, _), _)| field.name.as_str());
        let is_in_sequence =
            (listed.min_sequence..=listed.sequence).contains(&entry.lineage.sequence);
        if let Some(what) = outside.or((!is_in_sequence).then_some("sequence number")) {
            return Some(format!("whose {what} lies outside the manifest list's range"));
        }
        let (partition, mut deletes) =
            ((listed.spec_id, entry.partition.clone()), lock(&self.deletes));
        if !listed.holds_deletes {
            let is_elsewhere = deletes.get(&entry.path).is_some_and(|of| *of != partition);
            return is_elsewhere.then(|| "whose deletes are in another partition".into());
        }
        deletes.extend(entry.referenced.clone().map(|path| (path, partition)));
        let version = self.metadata.format_version;
        ((entry.format == FileFormat::Puffin) != (version >= 3))
            .then(|| format!("which is no delete file of format version {version}"))
    }
}

fn covers(summary: &FieldSummary, data_type: &DataType, value: &Option<Value>) -> bool {
    let bound = |bytes: &Option<Vec<u8>>| single_value::from_bytes(data_type, bytes.as_ref()?);
    match value {
        None => summary.has_null,
        Some(value) if value.is_nan() => summary.has_nan != Some(false),
        Some(value) => bound(&summary.lower)
            .zip(bound(&summary.upper))
            .is_some_and(|(lower, upper)| (lower..=upper).contains(value)),
    }
}
