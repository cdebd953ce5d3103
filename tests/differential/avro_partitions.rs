//! The partition values that the `iceberg` crate cannot read are compared with `apache-avro`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use apache_avro::Codec;
use apache_avro::types::Value as Avro;
use fastrand::Rng;
use iceberg::spec::{
    FormatVersion, Manifest, NestedField, PrimitiveLiteral, PrimitiveType, Schema,
};
use tempfile::tempdir;

use crate::support::delta::{Checkpoints, DeltaTable, kernel};
use crate::support::iceberg::{IcebergTable, avro, reader};
use crate::support::live_files::Value;
use crate::support::{lakemirror, schemas};

/// The partition record of each data file.
fn partitions(manifest: &Path) -> BTreeMap<PathBuf, Avro> {
    let entries = avro::records(manifest);
    let files = entries.iter().map(|entry| avro::field(entry, "data_file"));
    files
        .map(|file| (avro::path_in(file, "file_path"), avro::field(file, "partition").clone()))
        .collect()
}

/// Replaces text with other text of the same length, which leaves an Avro header valid.
fn replace_in_file(path: &Path, old: &str, new: &str) {
    let mut bytes = std::fs::read(path).unwrap();
    let start = bytes.windows(old.len()).position(|window| window == old.as_bytes()).expect(old);
    bytes[start..start + old.len()].copy_from_slice(new.as_bytes());
    std::fs::write(path, bytes).unwrap();
}

/// Mirrors a table with one partition column, and returns the source's manifest and the mirror's.
/// `edit` is called with each of the source's files that has its schema.
fn mirror_partitioned_by(
    directory: &Path,
    primitive: PrimitiveType,
    edit: impl Fn(&Path),
) -> (PathBuf, PathBuf) {
    let (root, mirror) = (directory.join("source"), directory.join("mirror"));
    let (schema, spec) = (schemas::schema(&[primitive], &[]), schemas::identity_partitions(1));
    let mut source = IcebergTable::create(&root, schema, &spec, FormatVersion::V3, Codec::Null);
    source.append(&mut Rng::with_seed(0), 20);
    let (theirs, their_summaries) = avro::only_manifest(&root);
    edit(&theirs);
    edit(&reader::metadata_file(&root));
    // Java orders uuids otherwise, so a manifest with several has no summary.
    let is_uuid =
        std::fs::read_to_string(reader::metadata_file(&root)).unwrap().contains(r#":"uuid""#);
    lakemirror::sync(&root, &mirror, &["--to", "iceberg", "--format-version", "3"]);
    let (ours, our_summaries) = avro::only_manifest(&mirror);
    if is_uuid {
        assert_eq!(our_summaries, apache_avro::types::Value::Union(0, Box::new(().into())));
    } else {
        assert_eq!(our_summaries, their_summaries);
    }
    (theirs, ours)
}

fn read_with_iceberg(manifest: &Path) -> iceberg::Result<Manifest> {
    Manifest::parse_avro(&std::fs::read(manifest).unwrap())
}

/// The `iceberg` crate writes these partition values, but reads neither its own nor ours.
#[test]
fn known_difference_iceberg_rejects_nanosecond_timestamps() {
    for primitive in [PrimitiveType::TimestampNs, PrimitiveType::TimestamptzNs] {
        let directory = tempdir().unwrap();
        let (theirs, ours) = mirror_partitioned_by(directory.path(), primitive, |_| {});
        assert_eq!(partitions(&ours), partitions(&theirs));
        for manifest in [theirs, ours] {
            let error = read_with_iceberg(&manifest).unwrap_err().to_string();
            assert!(error.contains("Unable to convert raw literal (long)"), "{error}");
        }
    }
}

/// The specification stores a uuid as an Avro `fixed` of 16 bytes, but `apache-avro` 0.21 expects a
/// length before every uuid. So the source is written as `fixed[16]` and then declared to be
/// `uuid`, and our manifest is read with its logical type hidden.
#[test]
fn known_difference_neither_crate_reads_a_uuid_as_the_specification_stores_it() {
    let directory = tempdir().unwrap();
    let declare_uuid = |file: &Path| replace_in_file(file, r#""fixed[16]""#, r#""uuid"     "#);
    let (theirs, ours) =
        mirror_partitioned_by(directory.path(), PrimitiveType::Fixed(16), declare_uuid);
    let error = read_with_iceberg(&ours).unwrap_err().to_string();
    assert!(error.contains("Failure in conversion with avro"), "{error}");

    replace_in_file(&ours, r#""logicalType":"uuid""#, r#""logicalType":"none""#);
    assert_eq!(partitions(&ours), partitions(&theirs));
}

/// A column may have any name, but an Avro field may not, so we escape such names. The `iceberg`
/// crate matches partition fields by name, so the spec's fields have the escaped names too.
#[test]
fn iceberg_finds_the_values_of_fields_with_escaped_names() {
    let names = [("my col", "my_x20col"), ("1st", "_1st"), ("é-x", "_xE9_x2Dx")];
    let columns = (1..).zip(names.iter().map(|(name, _)| *name).chain(["data"]));
    let long = |(id, name)| NestedField::optional(id, name, PrimitiveType::Long.into()).into();
    let schema = Schema::builder().with_fields(columns.map(long)).build().unwrap();
    let directory = tempdir().unwrap();
    let (root, mirror) = (directory.path().join("source"), directory.path().join("mirror"));
    let mut source = DeltaTable::create(&root, &schema, names.len(), Checkpoints::V1);
    source.append(&mut Rng::with_seed(0), 10);
    lakemirror::sync(&root, &mirror, &[]);

    let (expected, ours) =
        (kernel::live_files(&root, 1), partitions(&avro::only_manifest(&mirror).0));
    assert_eq!(Vec::from_iter(ours.keys()), Vec::from_iter(expected.keys()));
    for (path, partition) in ours {
        for (name, escaped) in names {
            let value = apache_avro::from_value::<Option<i64>>(avro::field(&partition, escaped));
            let value = value.unwrap().map(|value| Value(PrimitiveLiteral::Long(value)));
            assert_eq!(value, expected[&path].partition[name], "{name} of {path:?}");
        }
    }
    for (path, file) in reader::current_live_files(&mirror) {
        assert_eq!(file.partition, expected[&path].partition);
    }
}
