//! We read the manifest entries that `iceberg` writes, and it reads the entries that we write.
//!
//! An Iceberg mirror of an Iceberg table keeps every type and metric, so it shows both directions
//! at once. A mistake that our reader and writer share would cancel out there. The tests in
//! `delta_statistics` rule that out, by taking each direction alone.

use apache_avro::Codec;
use iceberg::spec::{FormatVersion, PrimitiveType, Transform};
use tempfile::tempdir;

use crate::support::iceberg::{IcebergTable, avro, reader};
use crate::support::live_files::{assert_same_files_and_metrics, with_null_partitions_counted};
use crate::support::random::for_each_seed;
use crate::support::{lakemirror, schemas};

const FORMAT_VERSIONS: [FormatVersion; 3] =
    [FormatVersion::V1, FormatVersion::V2, FormatVersion::V3];

/// Mirrors every snapshot of `source` as Iceberg, and compares each with its original.
fn assert_round_trip(source: &IcebergTable, format_version: FormatVersion) {
    let (root, version) = (source.root.with_file_name("mirror"), format_version as u8);
    let options = ["--to", "iceberg", "--history", "all", "--format-version", &version.to_string()];
    lakemirror::sync(&source.root, &root, &options);
    let (source, mirror) = (reader::load(&source.root), reader::load(&root));
    assert_eq!(mirror.metadata().format_version(), format_version);
    assert_eq!(mirror.current_schema_ref().as_struct(), source.current_schema_ref().as_struct());
    let snapshots = reader::mirrored_versions(&mirror);
    assert_eq!(snapshots.len(), source.metadata().snapshots().len());
    for (id, snapshot) in snapshots {
        println!("snapshot {id}");
        let original = source.metadata().snapshot_by_id(id.cast_signed()).unwrap();
        let mut expected = with_null_partitions_counted(reader::live_files(&source, original));
        // Java orders uuids otherwise than other writers, so a mirror has no bounds for them.
        let schema = source.current_schema_ref();
        for (name, metrics) in expected.values_mut().flat_map(|file| &mut file.metrics) {
            if *schema.field_by_name(name).unwrap().field_type == PrimitiveType::Uuid.into() {
                (metrics.lower_bound, metrics.upper_bound) = (None, None);
            }
        }
        assert_same_files_and_metrics(&reader::live_files(&mirror, &snapshot), &expected);
    }
}

#[test]
fn histories_in_every_format_version_and_codec() {
    for_each_seed(12, |seed, rng| {
        let (version, codec) =
            (FORMAT_VERSIONS[seed as usize % 3], avro::codecs()[seed as usize / 3]);
        let [partition_types, data_types] =
            [2, 3].map(|count| rng.choose_multiple(schemas::shared_types(), count));
        let (directory, schema) =
            (tempdir().unwrap(), schemas::schema(&partition_types, &data_types));
        let root = directory.path().join("source");
        let mut source =
            IcebergTable::create(&root, schema, &schemas::identity_partitions(2), version, codec);
        source.append(rng, 5);
        (0..3).for_each(|_| source.commit_random_changes(rng));
        assert_round_trip(&source, FORMAT_VERSIONS[1 + seed as usize % 2]);
    });
}

#[test]
fn every_type_as_a_bound_and_as_a_partition_value() {
    for_each_seed(2, |seed, rng| {
        let version = FORMAT_VERSIONS[1 + seed as usize];
        let mut partition_types = schemas::shared_types();
        partition_types.extend([PrimitiveType::Time, PrimitiveType::Fixed(3)]);
        // The `iceberg` crate cannot read these as partition values. See `avro_partitions`.
        let mut data_types = [&partition_types[..], &[PrimitiveType::Uuid]].concat();
        if version == FormatVersion::V3 {
            data_types.extend([PrimitiveType::TimestampNs, PrimitiveType::TimestamptzNs]);
        }
        let (directory, schema) =
            (tempdir().unwrap(), schemas::schema(&partition_types, &data_types));
        let (root, spec) =
            (directory.path().join("source"), schemas::identity_partitions(partition_types.len()));
        let mut source = IcebergTable::create(&root, schema, &spec, version, Codec::Null);
        source.append(rng, 20);
        source.commit_random_changes(rng);
        assert_round_trip(&source, version);
    });
}

/// A mirror keeps only the identity fields, which must not be confused with the fields around them.
#[test]
fn identity_fields_between_other_transforms() {
    use PrimitiveType::{Date, Long, String, Timestamp, Timestamptz};
    let fields = [
        (Long, Transform::Bucket(7)),
        (String, Transform::Identity),
        (String, Transform::Truncate(2)),
        (Date, Transform::Year),
        (Timestamp, Transform::Month),
        (Long, Transform::Identity),
        (Timestamptz, Transform::Day),
        (Timestamptz, Transform::Hour),
        (Long, Transform::Void),
        (Date, Transform::Identity),
    ];
    let (types, transforms): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
    let spec: Vec<_> = (0..).map(schemas::partition_column).zip(transforms).collect();
    for_each_seed(3, |seed, rng| {
        let (directory, version) = (tempdir().unwrap(), FORMAT_VERSIONS[seed as usize]);
        let (root, schema) = (directory.path().join("source"), schemas::schema(&types, &[]));
        let mut source = IcebergTable::create(&root, schema, &spec, version, Codec::Null);
        source.append(rng, 6);
        source.commit_random_changes(rng);
        assert_round_trip(&source, version.max(FormatVersion::V2));
    });
}

/// The length of a map of metrics takes one byte for up to 63 columns, and two from 64 on.
#[test]
fn tables_of_around_64_columns_and_more() {
    for_each_seed(4, |seed, rng| {
        let (directory, version) = (tempdir().unwrap(), FORMAT_VERSIONS[1 + seed as usize % 2]);
        let schema = schemas::wide_schema([63, 64, 65, 130][seed as usize]);
        let root = directory.path().join("source");
        let mut source = IcebergTable::create(&root, schema, &[], version, Codec::Null);
        source.append(rng, 3);
        assert_round_trip(&source, version);
    });
}
