//! Our manifest lists and table metadata are what `iceberg` would write for the same entries.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use fastrand::Rng;
use iceberg::io::FileIO;
use iceberg::spec::{
    DataContentType, DataFile, FormatVersion, Manifest, ManifestContentType, ManifestFile,
    ManifestStatus, ManifestWriterBuilder, PartitionSpec, Schema, SnapshotRef,
    SnapshotSummaryCollector,
};
use serde_json::Value as Json;
use tempfile::{TempDir, tempdir};

use crate::support::delta::{Checkpoints, DeltaTable};
use crate::support::iceberg::{block_on, local_path, reader};
use crate::support::random::for_each_seed;
use crate::support::{lakemirror, schemas};

/// The mirror of a Delta table's random history, in format version 2 or 3 by the seed.
struct Mirror {
    _directory: TempDir,
    root: PathBuf,
    source_schema: Schema,
}

impl Mirror {
    fn new(seed: u64, rng: &mut Rng) -> Self {
        // Any four consecutive seeds cover every partition type in both format versions.
        let types = schemas::shared_types();
        let partition_types = types.chunks(types.len().div_ceil(2)).nth(seed as usize / 2 % 2);
        let partition_types = partition_types.unwrap();
        let (directory, schema) = (tempdir().unwrap(), schemas::schema(partition_types, &[]));
        let (source_root, root) =
            (directory.path().join("source"), directory.path().join("mirror"));
        let mut source =
            DeltaTable::create(&source_root, &schema, partition_types.len(), Checkpoints::V1);
        source.append(rng, 6);
        let version = (2 + seed % 2).to_string();
        for _ in 0..2 {
            (0..2).for_each(|_| source.commit_random_changes(rng));
            let options = ["--history", "all", "--format-version", &version];
            let options = [&options[..], &["--partition-timezone", "UTC"]].concat();
            lakemirror::sync(&source_root, &root, &options);
        }
        Self { _directory: directory, root, source_schema: schema }
    }

    /// Calls `check` with each snapshot and its manifests, oldest first.
    fn for_each_snapshot(&self, mut check: impl FnMut(&SnapshotRef, &[(ManifestFile, Manifest)])) {
        let table = reader::load(&self.root);
        let snapshots = reader::mirrored_versions(&table);
        assert_eq!(snapshots.len(), 6);
        for (version, snapshot) in snapshots {
            println!("version {version}");
            check(&snapshot, &reader::manifests(&table, &snapshot));
        }
    }
}

/// Writes the manifest's entries again with `iceberg`, and returns what that would list.
fn list_again(listed: &ManifestFile, manifest: &Manifest) -> ManifestFile {
    let output = FileIO::new_with_memory().new_output(&listed.manifest_path).unwrap();
    let (schema, spec) = (manifest.metadata().schema(), manifest.metadata().partition_spec());
    let snapshot_id = Some(listed.added_snapshot_id);
    let builder = ManifestWriterBuilder::new(output, snapshot_id, schema.clone(), spec.clone());
    let mut writer = match manifest.metadata().content {
        ManifestContentType::Data => builder.build_v3_data(),
        ManifestContentType::Deletes => builder.build_v3_deletes(),
    };
    for entry in manifest.entries() {
        let (file, sequence) = (entry.data_file().clone(), entry.sequence_number.unwrap());
        let (snapshot_id, file_sequence) = (entry.snapshot_id.unwrap(), entry.file_sequence_number);
        let added = match entry.status {
            ManifestStatus::Added => writer.add_file(file, sequence),
            ManifestStatus::Deleted => writer.add_delete_file(file, sequence, file_sequence),
            ManifestStatus::Existing => {
                writer.add_existing_file(file, snapshot_id, sequence, file_sequence)
            }
        };
        added.unwrap();
    }
    block_on(writer.write_manifest_file()).unwrap()
}

#[test]
fn manifest_lists_have_the_counts_and_partition_summaries_of_their_entries() {
    for_each_seed(4, |seed, rng| {
        let mut sequence_numbers = BTreeMap::new();
        Mirror::new(seed, rng).for_each_snapshot(|snapshot, manifests| {
            sequence_numbers.insert(snapshot.snapshot_id(), snapshot.sequence_number());
            for (listed, manifest) in manifests {
                let mut expected = list_again(listed, manifest);
                // The writer of a manifest list assigns these.
                expected.sequence_number = sequence_numbers[&listed.added_snapshot_id];
                if expected.min_sequence_number < 0 {
                    expected.min_sequence_number = expected.sequence_number;
                }
                expected.first_row_id = listed.first_row_id;
                let file = local_path(&listed.manifest_path).metadata().unwrap();
                expected.manifest_length = file.len().cast_signed();
                assert_eq!(*listed, expected);
            }
        });
    });
}

#[test]
fn snapshot_summaries_count_the_entries_as_iceberg_does() {
    // Our summaries have no counts for single partitions.
    let spec = Arc::new(PartitionSpec::unpartition_spec());
    for_each_seed(4, |seed, rng| {
        Mirror::new(seed, rng).for_each_snapshot(|snapshot, manifests| {
            let mut changes = SnapshotSummaryCollector::default();
            let mut live = SnapshotSummaryCollector::default();
            for (listed, manifest) in manifests {
                let is_new = listed.added_snapshot_id == snapshot.snapshot_id();
                for entry in manifest.entries() {
                    let (file, schema) = (entry.data_file(), manifest.metadata().schema());
                    if entry.is_alive() {
                        live.add_file(file, schema.clone(), spec.clone());
                    }
                    if is_new && entry.status == ManifestStatus::Added {
                        changes.add_file(file, schema.clone(), spec.clone());
                    } else if is_new && entry.status == ManifestStatus::Deleted {
                        changes.remove_file(file, schema.clone(), spec.clone());
                    }
                }
            }
            let (changes, live) = (changes.build(), live.build());
            let ours = &snapshot.summary().additional_properties;
            for counted in ["data-files", "records", "delete-files", "position-deletes"] {
                for key in ["added", "deleted", "removed"].map(|verb| format!("{verb}-{counted}")) {
                    assert_eq!(ours.get(&key), changes.get(&key), "{key}");
                }
            }
            for counted in
                ["data-files", "records", "delete-files", "position-deletes", "files-size"]
            {
                let total = live.get(&format!("added-{counted}")).map_or("0", String::as_str);
                assert_eq!(ours[&format!("total-{counted}")], total, "total-{counted}");
            }
        });
    });
}

#[test]
fn the_row_ids_that_iceberg_assigns_never_overlap() {
    for_each_seed(2, |seed, rng| {
        let mirror = Mirror::new(2 * seed + 1, rng);
        let metadata = reader::load(&mirror.root).metadata_ref();
        assert_eq!(metadata.format_version(), FormatVersion::V3);
        mirror.for_each_snapshot(|snapshot, manifests| {
            let entries = manifests.iter().flat_map(|(_, manifest)| manifest.entries());
            let live = entries.filter(|entry| entry.is_alive()).map(|entry| entry.data_file());
            let mut files: Vec<&DataFile> = live.collect();
            files.retain(|file| file.content_type() == DataContentType::Data);
            files.sort_by_key(|file| file.first_row_id());
            let mut next_free = 0;
            for file in files {
                let first = file.first_row_id().unwrap().cast_unsigned();
                assert!(first >= next_free, "{} reuses row id {first}", file.file_path());
                next_free = first + file.record_count();
            }
            let (first_row_id, added_rows) = snapshot.row_range().unwrap();
            assert!(next_free <= first_row_id + added_rows);
            assert!(first_row_id + added_rows <= metadata.next_row_id());
        });
    });
}

/// The crate keeps snapshots in a hash map, and leaves out lists that are empty.
fn normalize(mut metadata: Json) -> Json {
    let snapshots = metadata["snapshots"].as_array_mut().unwrap();
    snapshots.sort_by_key(|snapshot| snapshot["sequence-number"].as_i64());
    let is_empty_list = |value: &Json| value.as_array().is_some_and(Vec::is_empty);
    metadata.as_object_mut().unwrap().retain(|_, value| !is_empty_list(value));
    metadata
}

#[test]
fn table_metadata_has_the_sources_schema_and_is_written_back_unchanged() {
    for_each_seed(4, |seed, rng| {
        let mirror = Mirror::new(seed, rng);
        let metadata = reader::load(&mirror.root).metadata_ref();
        assert_eq!(metadata.format_version() as u64, 2 + seed % 2);

        // A Delta table without column mapping has no field ids to compare.
        let columns = |schema: &Schema| -> BTreeMap<_, _> {
            let names = schema.field_id_to_name_map().iter();
            let primitive = |id| schema.field_by_id(id).unwrap().field_type.as_primitive_type();
            names.map(|(id, name)| (name.clone(), primitive(*id).cloned())).collect()
        };
        assert_eq!(columns(metadata.current_schema()), columns(&mirror.source_schema));
        assert!(metadata.last_column_id() >= metadata.current_schema().highest_field_id());

        let ours = std::fs::read(reader::metadata_file(&mirror.root)).unwrap();
        let theirs = serde_json::to_value(&*metadata).unwrap();
        assert_eq!(normalize(serde_json::from_slice(&ours).unwrap()), normalize(theirs));
    });
}
