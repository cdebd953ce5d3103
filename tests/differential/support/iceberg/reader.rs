//! Reads an Iceberg table with the `iceberg` crate.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use futures::TryStreamExt;
use iceberg::TableIdent;
use iceberg::io::FileIO;
use iceberg::spec::{
    DataContentType, DataFile, Manifest, ManifestFile, ManifestMetadata, Schema, SnapshotRef,
    Transform,
};
use iceberg::table::{StaticTable, Table};

use super::{block_on, deletes, local_path, location};
use crate::support::live_files::{ColumnMetrics, LiveFile, LiveFiles, Value};

/// The metadata file that the table's version hint names.
pub fn metadata_file(root: &Path) -> PathBuf {
    let version = std::fs::read_to_string(root.join("metadata/version-hint.text")).unwrap();
    root.join(format!("metadata/v{}.metadata.json", version.trim()))
}

pub fn load(root: &Path) -> Table {
    let (file, name) = (location(&metadata_file(root)), TableIdent::from_strs(["a", "b"]).unwrap());
    let table = StaticTable::from_metadata_file(&file, name, FileIO::new_with_fs());
    block_on(table).unwrap().into_table()
}

/// A mirror's snapshots, oldest first, each with the source's version or snapshot id.
pub fn mirrored_versions(mirror: &Table) -> Vec<(u64, SnapshotRef)> {
    let mut snapshots: Vec<_> = mirror.metadata().snapshots().cloned().collect();
    snapshots.sort_by_key(|snapshot| snapshot.sequence_number());
    let position = |snapshot: &SnapshotRef| {
        snapshot.summary().additional_properties["lakemirror.position"].parse().unwrap()
    };
    snapshots.into_iter().map(|snapshot| (position(&snapshot), snapshot)).collect()
}

/// Each entry of a snapshot's manifest list, with the manifest that it names.
pub fn manifests(table: &Table, snapshot: &SnapshotRef) -> Vec<(ManifestFile, Manifest)> {
    let list = block_on(table.manifest_list_reader(snapshot).load()).unwrap();
    let read = |listed: &ManifestFile| block_on(table.manifest_reader().read(listed)).unwrap();
    list.entries().iter().map(|listed| (listed.clone(), read(listed))).collect()
}

pub fn current_live_files(root: &Path) -> LiveFiles {
    let table = load(root);
    live_files(&table, table.metadata().current_snapshot().unwrap())
}

pub fn live_files(table: &Table, snapshot: &SnapshotRef) -> LiveFiles {
    let mut files = LiveFiles::new();
    for (_, manifest) in manifests(table, snapshot) {
        for entry in manifest.entries() {
            if entry.is_alive() && entry.content_type() == DataContentType::Data {
                let file = live_file(entry.data_file(), manifest.metadata());
                let earlier = files.insert(local_path(entry.file_path()), file);
                assert!(earlier.is_none(), "{} is live twice", entry.file_path());
            }
        }
    }
    // A scan decides by partition and sequence number which delete files apply to a data file.
    let scan = table.scan().snapshot_id(snapshot.snapshot_id()).select_empty().build().unwrap();
    block_on(async {
        let tasks: Vec<_> = scan.plan_files().await.unwrap().try_collect().await.unwrap();
        assert_eq!(tasks.len(), files.len(), "a scan leaves out live files");
        for task in tasks {
            let file = files.get_mut(&local_path(task.data_file_path())).unwrap();
            for delete_file in task.deletes() {
                file.deleted_rows.extend(deletes::read(delete_file, task.data_file_path()).await);
            }
        }
    });
    files
}

fn live_file(file: &DataFile, manifest: &ManifestMetadata) -> LiveFile {
    let mut partition = BTreeMap::new();
    for (field, value) in manifest.partition_spec.fields().iter().zip(file.partition().iter()) {
        if field.transform == Transform::Identity {
            let column = manifest.schema.name_by_field_id(field.source_id).unwrap();
            let value = value.map(|value| Value(value.as_primitive_literal().unwrap()));
            partition.insert(column.to_owned(), value);
        }
    }
    LiveFile {
        size: file.file_size_in_bytes(),
        record_count: file.record_count(),
        deleted_rows: Default::default(),
        partition,
        metrics: metrics(file, &manifest.schema),
    }
}

fn metrics(file: &DataFile, schema: &Schema) -> BTreeMap<String, ColumnMetrics> {
    let columns = schema.field_id_to_name_map().iter().map(|(id, name)| {
        let count = |counts: &HashMap<i32, u64>| counts.get(id).copied();
        let metrics = ColumnMetrics {
            value_count: count(file.value_counts()),
            null_count: count(file.null_value_counts()),
            nan_count: count(file.nan_value_counts()),
            lower_bound: file.lower_bounds().get(id).map(Value::from),
            upper_bound: file.upper_bounds().get(id).map(Value::from),
        };
        (name.clone(), metrics)
    });
    columns.filter(|(_, metrics)| *metrics != ColumnMetrics::default()).collect()
}
