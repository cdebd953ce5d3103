//! Writes an Iceberg table with a random history.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use apache_avro::Codec;
use fastrand::Rng;
use iceberg::io::FileIO;
use iceberg::spec::{
    DataContentType, DataFile, DataFileBuilder, DataFileFormat, Datum, FormatVersion, Literal,
    MAIN_BRANCH, Manifest, ManifestContentType, ManifestFile, ManifestListWriter, ManifestWriter,
    ManifestWriterBuilder, Operation, PartitionSpec, Schema, Snapshot, SortOrder, Struct, Summary,
    TableMetadata, TableMetadataBuilder, Transform,
};
use iceberg::transform::create_transform_function;

use super::{avro, block_on, deletes, local_path, location, reader};
use crate::support::data_file::{FieldIds, Rows};
use crate::support::random::{self, one_in};

/// An entry with this sequence number inherits the one of its snapshot.
const INHERITED: i64 = -1;

/// A table whose snapshots have the ids 1, 2, 3 and so on.
pub struct IcebergTable {
    pub root: PathBuf,
    metadata: TableMetadata,
    codec: Codec,
}

impl IcebergTable {
    /// `partition_by` names each partition field's source column and transform.
    pub fn create(
        root: &Path,
        schema: Schema,
        partition_by: &[(String, Transform)],
        format_version: FormatVersion,
        codec: Codec,
    ) -> Self {
        let mut spec = PartitionSpec::builder(schema.clone());
        for (column, transform) in partition_by {
            let name = match transform {
                Transform::Identity => column.clone(),
                _ => format!("{column}_transformed"),
            };
            spec = spec.add_partition_field(column, name, *transform).unwrap();
        }
        let (spec, order) = (spec.build().unwrap(), SortOrder::unsorted_order());
        let properties = HashMap::new();
        let builder = TableMetadataBuilder::new(
            schema,
            spec,
            order,
            location(root),
            format_version,
            properties,
        );
        Self { root: root.to_owned(), metadata: builder.unwrap().build().unwrap().metadata, codec }
    }

    pub fn append(&mut self, rng: &mut Rng, file_count: usize) {
        let mut manifests = Vec::from_iter(self.manifests().into_iter().map(|(listed, _)| listed));
        manifests.push(self.write_new_files(rng, file_count));
        self.commit(manifests, Operation::Append);
    }

    /// Removes some data files and some delete files, deletes rows, and adds new data files.
    pub fn commit_random_changes(&mut self, rng: &mut Rng) {
        let current = self.manifests();
        let entries = current.iter().flat_map(|(_, manifest)| manifest.entries());
        let live: Vec<_> = entries.filter(|e| e.is_alive()).map(|e| e.data_file()).collect();
        let removed: BTreeSet<_> =
            live.iter().filter(|_| one_in(rng, 6)).map(|file| file.file_path()).collect();
        let is_removed = |file: &DataFile| {
            removed.contains(file.file_path())
                || file.referenced_data_file().is_some_and(|path| removed.contains(path.as_str()))
        };
        let mut manifests = Vec::new();
        for (listed, manifest) in &current {
            manifests.push(self.remove_files(rng, listed, manifest, is_removed));
        }
        if self.metadata.format_version() != FormatVersion::V1 {
            let kept: Vec<_> = live.into_iter().filter(|file| !is_removed(file)).collect();
            manifests.push(self.delete_rows(rng, &kept));
        }
        let file_count = rng.usize(1..=3);
        manifests.push(self.write_new_files(rng, file_count));
        self.commit(manifests, Operation::Overwrite);
    }

    fn next_snapshot_id(&self) -> i64 {
        self.metadata.current_snapshot_id().unwrap_or(0) + 1
    }

    /// The current manifests that have live entries.
    fn manifests(&self) -> Vec<(ManifestFile, Manifest)> {
        let Some(snapshot) = self.metadata.current_snapshot() else { return Vec::new() };
        let mut manifests = reader::manifests(&reader::load(&self.root), snapshot);
        manifests.retain(|(listed, _)| listed.has_added_files() || listed.has_existing_files());
        manifests
    }

    fn write_new_files(&self, rng: &mut Rng, file_count: usize) -> ManifestFile {
        let mut writer = self.manifest_writer(rng, ManifestContentType::Data);
        for _ in 0..file_count {
            writer.add_file(self.write_data_file(rng), INHERITED).unwrap();
        }
        self.finish_manifest(writer)
    }

    fn write_data_file(&self, rng: &mut Rng) -> DataFile {
        let schema = self.metadata.current_schema();
        let mut rows = Rows::random(rng, schema);
        let partition = self.put_in_one_partition(&mut rows);
        let directory = random::string(rng, "a +%é", 3);
        let path = self.root.join(format!("data/d={directory}/{}.parquet", rng.u64(..)));
        let ids = || rows.columns.keys().copied();
        let is_float = |id: &i32| schema.field_by_id(*id).unwrap().field_type.is_floating_type();
        let bounds = || ids().filter_map(|id| Some((id, rows.bounds(id)?)));
        let mut file = DataFileBuilder::default();
        file.content(DataContentType::Data)
            .file_path(location(&path))
            .file_format(DataFileFormat::Parquet)
            .partition(partition)
            .record_count(rows.count as u64)
            .file_size_in_bytes(rows.write(&path, schema, FieldIds::Written))
            // lakemirror has no use for these two, and must step over them.
            .column_sizes(ids().map(|id| (id, rng.u64(..1000))).collect())
            .split_offsets(Some(vec![4]))
            .value_counts(ids().map(|id| (id, rows.count as u64)).collect())
            .null_value_counts(ids().map(|id| (id, rows.null_count(id))).collect())
            .nan_value_counts(ids().filter(is_float).map(|id| (id, rows.nan_count(id))).collect())
            .lower_bounds(bounds().map(|(id, (lower, _))| (id, lower)).collect())
            .upper_bounds(bounds().map(|(id, (_, upper))| (id, upper)).collect());
        file.build().unwrap()
    }

    /// Gives all rows the first row's values in the source columns, and returns their partition.
    fn put_in_one_partition(&self, rows: &mut Rows) -> Struct {
        let values = self.metadata.default_partition_spec().fields().iter().map(|field| {
            let column = rows.columns.get_mut(&field.source_id).unwrap();
            let first = column[0].clone();
            column.fill(first.clone());
            let function = create_transform_function(&field.transform).unwrap();
            let value: Datum = function.transform_literal(&first?).unwrap()?;
            Some(Literal::from(value))
        });
        values.collect()
    }

    /// Rewrites a manifest if any of its files is removed.
    fn remove_files(
        &self,
        rng: &mut Rng,
        listed: &ManifestFile,
        manifest: &Manifest,
        is_removed: impl Fn(&DataFile) -> bool,
    ) -> ManifestFile {
        let live = || manifest.entries().iter().filter(|entry| entry.is_alive());
        if !live().any(|entry| is_removed(entry.data_file())) {
            return listed.clone();
        }
        let mut writer = self.manifest_writer(rng, listed.content);
        for entry in live() {
            let (file, sequence) = (entry.data_file().clone(), entry.sequence_number.unwrap());
            let added = match is_removed(&file) {
                true => writer.add_delete_file(file, sequence, Some(sequence)),
                false => {
                    let snapshot_id = entry.snapshot_id.unwrap();
                    writer.add_existing_file(file, snapshot_id, sequence, Some(sequence))
                }
            };
            added.unwrap();
        }
        self.finish_manifest(writer)
    }

    /// Deletes rows from some data files among `live`, and returns the manifest of those deletes.
    fn delete_rows(&self, rng: &mut Rng, live: &[&DataFile]) -> ManifestFile {
        let uses_vectors = self.metadata.format_version() == FormatVersion::V3;
        let mut writer = self.manifest_writer(rng, ManifestContentType::Deletes);
        for file in live.iter().filter(|file| file.content_type() == DataContentType::Data) {
            let mut referenced = live.iter().filter_map(|other| other.referenced_data_file());
            let has_vector = uses_vectors && referenced.any(|path| path == file.file_path());
            if has_vector || !one_in(rng, 3) {
                continue;
            }
            let mut rows = rng.choose_multiple(0..file.record_count(), 2);
            rows.sort();
            let path = self.root.join(format!("data/{}-deletes", rng.u64(..)));
            let delete_file = match uses_vectors {
                true => block_on(deletes::write_deletion_vector(&path, file, &rows)),
                false => deletes::write_position_deletes(&path, file, &rows),
            };
            writer.add_file(delete_file, INHERITED).unwrap();
        }
        self.finish_manifest(writer)
    }

    fn manifest_writer(&self, rng: &mut Rng, content: ManifestContentType) -> ManifestWriter {
        let path = self.root.join(format!("metadata/{}-m0.avro", rng.u64(..)));
        let builder = ManifestWriterBuilder::new(
            FileIO::new_with_fs().new_output(location(&path)).unwrap(),
            Some(self.next_snapshot_id()),
            self.metadata.current_schema().clone(),
            self.metadata.default_partition_spec().as_ref().clone(),
        );
        match (self.metadata.format_version(), content) {
            (FormatVersion::V1, _) => builder.build_v1(),
            (FormatVersion::V2, ManifestContentType::Data) => builder.build_v2_data(),
            (FormatVersion::V2, ManifestContentType::Deletes) => builder.build_v2_deletes(),
            (FormatVersion::V3, ManifestContentType::Data) => builder.build_v3_data(),
            (FormatVersion::V3, ManifestContentType::Deletes) => builder.build_v3_deletes(),
        }
    }

    fn finish_manifest(&self, writer: ManifestWriter) -> ManifestFile {
        let listed = block_on(writer.write_manifest_file()).unwrap();
        let length = avro::recompress(&local_path(&listed.manifest_path), self.codec);
        ManifestFile { manifest_length: length.cast_signed(), ..listed }
    }

    fn commit(&mut self, manifests: Vec<ManifestFile>, operation: Operation) {
        let (id, parent) = (self.next_snapshot_id(), self.metadata.current_snapshot_id());
        let (sequence, first_row_id) =
            (self.metadata.next_sequence_number(), self.metadata.next_row_id());
        let list = self.root.join(format!("metadata/snap-{id}.avro"));
        let output = FileIO::new_with_fs().new_output(location(&list)).unwrap();
        let output = block_on(output.writer()).unwrap();
        let mut writer = match self.metadata.format_version() {
            FormatVersion::V1 => ManifestListWriter::v1(output, id, parent),
            FormatVersion::V2 => ManifestListWriter::v2(output, id, parent, sequence),
            FormatVersion::V3 => {
                ManifestListWriter::v3(output, id, parent, sequence, Some(first_row_id))
            }
        };
        writer.add_manifests(manifests.into_iter()).unwrap();
        let next_row_id = writer.next_row_id();
        block_on(writer.close()).unwrap();
        avro::recompress(&list, self.codec);

        let snapshot = Snapshot::builder()
            .with_snapshot_id(id)
            .with_parent_snapshot_id(parent)
            .with_sequence_number(sequence)
            .with_timestamp_ms(chrono::Utc::now().timestamp_millis())
            .with_manifest_list(location(&list))
            .with_summary(Summary { operation, additional_properties: HashMap::new() })
            .with_schema_id(self.metadata.current_schema_id());
        let snapshot = match next_row_id {
            Some(next) => snapshot.with_row_range(first_row_id, next - first_row_id).build(),
            None => snapshot.build(),
        };
        let builder = self.metadata.clone().into_builder(None);
        let builder = builder.set_branch_snapshot(snapshot, MAIN_BRANCH).unwrap();
        self.metadata = builder.build().unwrap().metadata;
        std::fs::write(self.root.join("metadata/version-hint.text"), id.to_string()).unwrap();
        let json = serde_json::to_vec(&self.metadata).unwrap();
        std::fs::write(reader::metadata_file(&self.root), json).unwrap();
    }
}
