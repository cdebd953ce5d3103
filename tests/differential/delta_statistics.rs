//! Statistics and partition values cross between the formats with the values that the reference
//! crates read on the other side, apart from the changes that docs/mirrors.md describes.

use std::collections::BTreeMap;

use fastrand::Rng;
use iceberg::spec::{FormatVersion, PrimitiveLiteral as Literal, PrimitiveType, Schema};
use serde_json::json;
use tempfile::tempdir;

use crate::support::delta::{Checkpoints, DeltaTable, kernel};
use crate::support::iceberg::{IcebergTable, avro, reader};
use crate::support::live_files::{
    ColumnMetrics, LiveFile, LiveFiles, Value, assert_same_files_and_metrics,
    with_null_partitions_counted,
};
use crate::support::random::for_each_seed;
use crate::support::{lakemirror, schemas};

/// Replaces the metrics of each column with those that a mirror should have.
fn translate(
    mut files: LiveFiles,
    schema: &Schema,
    rule: fn(&LiveFile, &PrimitiveType, &ColumnMetrics) -> ColumnMetrics,
) -> LiveFiles {
    for file in files.values_mut() {
        let mut translated = BTreeMap::new();
        for (name, metrics) in &file.metrics {
            let field_type = &schema.field_by_name(name).unwrap().field_type;
            if !file.partition.contains_key(name) {
                let metrics = rule(file, field_type.as_primitive_type().unwrap(), metrics);
                translated.insert(name.clone(), metrics);
            }
        }
        file.metrics = translated;
    }
    files
}

fn as_float(bound: &Option<Value>) -> Option<f64> {
    match bound {
        Some(Value(Literal::Float(value))) => Some(value.0.into()),
        Some(Value(Literal::Double(value))) => Some(value.0),
        _ => None,
    }
}

/// The metrics of an Iceberg mirror, given the statistics in the Delta log.
fn from_delta(file: &LiveFile, primitive: &PrimitiveType, stats: &ColumnMetrics) -> ColumnMetrics {
    // With deleted rows, a null count is certain only if no row or every row is null.
    let null_count = stats
        .null_count
        .filter(|nulls| file.deleted_rows.is_empty() || *nulls == 0 || *nulls == file.record_count);
    let value_count = null_count.map(|_| file.record_count);
    let counts = ColumnMetrics { value_count, null_count, ..Default::default() };
    if as_float(&stats.upper_bound).is_some_and(f64::is_nan)
        || matches!(primitive, PrimitiveType::Decimal { precision: 16.., .. })
    {
        return counts;
    }
    let is_timestamp = matches!(primitive, PrimitiveType::Timestamp | PrimitiveType::Timestamptz);
    let lower_bound = stats.lower_bound.clone().map(|Value(bound)| match bound {
        Literal::Float(value) if value == 0.0 => Literal::Float((-0.0).into()),
        Literal::Double(value) if value == 0.0 => Literal::Double((-0.0).into()),
        other => other,
    });
    let upper_bound = stats.upper_bound.clone().map(|Value(bound)| match bound {
        Literal::Float(value) if value == 0.0 => Literal::Float(0.0.into()),
        Literal::Double(value) if value == 0.0 => Literal::Double(0.0.into()),
        Literal::Long(micros) if is_timestamp => Literal::Long(micros + 999),
        Literal::String(text) => Literal::String(format!("{text}{}", char::MAX)),
        other => other,
    });
    ColumnMetrics {
        lower_bound: lower_bound.map(Value),
        upper_bound: upper_bound.map(Value),
        ..counts
    }
}

/// The statistics of a Delta mirror, given the metrics in the Iceberg manifest.
fn from_iceberg(_: &LiveFile, primitive: &PrimitiveType, metrics: &ColumnMetrics) -> ColumnMetrics {
    let bound = |bound: &Option<Value>, round_up_by: i64| match (primitive, bound) {
        (PrimitiveType::Boolean | PrimitiveType::Binary, _) => None,
        (PrimitiveType::Float | PrimitiveType::Double, _) => {
            let is_finite = as_float(bound).is_some_and(f64::is_finite);
            bound.clone().filter(|_| is_finite && metrics.nan_count == Some(0))
        }
        (
            PrimitiveType::Timestamp | PrimitiveType::Timestamptz,
            Some(Value(Literal::Long(micros))),
        ) => Some(Value(Literal::Long((micros + round_up_by).div_euclid(1000) * 1000))),
        (PrimitiveType::Decimal { .. }, Some(Value(Literal::Int128(unscaled)))) => {
            let digits = unscaled.unsigned_abs().to_string().trim_end_matches('0').len();
            bound.clone().filter(|_| digits <= 15)
        }
        _ => bound.clone(),
    };
    ColumnMetrics {
        null_count: metrics.null_count,
        lower_bound: bound(&metrics.lower_bound, 0),
        upper_bound: bound(&metrics.upper_bound, 999),
        ..Default::default()
    }
}

/// Syncs a table after an append and again after other changes. From seed 2 on, the first sync
/// reads a checkpoint.
fn assert_delta_to_iceberg(seed: u64, rng: &mut Rng, schema: &Schema, partition_count: usize) {
    let directory = tempdir().unwrap();
    let (root, mirror) = (directory.path().join("source"), directory.path().join("mirror"));
    let version = (2 + seed % 2).to_string();
    let assert_synced = |source: &DeltaTable| {
        let options = ["--format-version", &version, "--partition-timezone", "UTC"];
        lakemirror::sync(&root, &mirror, &options);
        let expected = translate(kernel::live_files(&root, source.version), schema, from_delta);
        let expected = with_null_partitions_counted(expected);
        assert_same_files_and_metrics(&reader::current_live_files(&mirror), &expected);
    };
    let mut source = DeltaTable::create(&root, schema, partition_count, Checkpoints::V1);
    source.append(rng, 8);
    if seed >= 2 {
        source.expire_log();
    }
    assert_synced(&source);
    source.commit_random_changes(rng);
    assert_synced(&source);
}

#[test]
fn every_type_from_delta_to_iceberg() {
    let types = schemas::shared_types();
    let schema = schemas::schema(&types, &types);
    for_each_seed(4, |seed, rng| assert_delta_to_iceberg(seed, rng, &schema, types.len()));
}

#[test]
fn wide_tables_from_delta_to_iceberg() {
    for_each_seed(2, |seed, rng| {
        assert_delta_to_iceberg(seed, rng, &schemas::wide_schema([64, 90][seed as usize]), 0);
    });
}

/// We end a block of an Avro file after 256 KiB of entries.
#[test]
fn a_manifest_of_more_than_one_block() {
    let (directory, schema) = (tempdir().unwrap(), schemas::wide_schema(130));
    let (root, mirror) = (directory.path().join("source"), directory.path().join("mirror"));
    DeltaTable::create(&root, &schema, 0, Checkpoints::V1).append(&mut Rng::with_seed(0), 120);
    lakemirror::sync(&root, &mirror, &[]);
    let expected = translate(kernel::live_files(&root, 1), &schema, from_delta);
    assert_same_files_and_metrics(&reader::current_live_files(&mirror), &expected);

    // A sync marker follows the header and each block.
    let bytes = std::fs::read(avro::only_manifest(&mirror).0).unwrap();
    let marker = &bytes[bytes.len() - 16..];
    assert!(bytes.windows(16).filter(|window| *window == marker).count() > 2);
}

#[test]
fn struct_statistics_in_a_checkpoint_give_the_bounds_that_the_commit_had() {
    // The kernel leaves the bounds of booleans out of `stats_parsed`.
    let mut types = schemas::shared_types();
    types.retain(|primitive| *primitive != PrimitiveType::Boolean);
    let schema = schemas::schema(&[], &types);
    for_each_seed(2, |_, rng| {
        let directory = tempdir().unwrap();
        let (root, mirror) = (directory.path().join("source"), directory.path().join("mirror"));
        let mut source = DeltaTable::create(&root, &schema, 0, Checkpoints::V1WithStructStats);
        source.append(rng, 15);
        let expected = translate(kernel::live_files(&root, 1), &schema, from_delta);
        source.expire_log();
        lakemirror::sync(&root, &mirror, &[]);
        assert_same_files_and_metrics(&reader::current_live_files(&mirror), &expected);
    });
}

#[test]
fn every_type_from_iceberg_to_delta() {
    let data_types = schemas::shared_types();
    // A binary column is never a partition column of a Delta mirror.
    let mut partition_types = data_types.clone();
    partition_types.retain(|primitive| *primitive != PrimitiveType::Binary);
    let schema = schemas::schema(&partition_types, &data_types);
    let spec = schemas::identity_partitions(partition_types.len());
    for_each_seed(4, |seed, rng| {
        let directory = tempdir().unwrap();
        let (root, mirror) = (directory.path().join("source"), directory.path().join("mirror"));
        let version = [FormatVersion::V1, FormatVersion::V2, FormatVersion::V3][seed as usize % 3];
        let codec = avro::codecs()[seed as usize];
        let mut source = IcebergTable::create(&root, schema.clone(), &spec, version, codec);
        let assert_synced = |delta_version| {
            lakemirror::sync(&root, &mirror, &[]);
            let expected = translate(reader::current_live_files(&root), &schema, from_iceberg);
            assert_same_files_and_metrics(&kernel::live_files(&mirror, delta_version), &expected);
        };
        source.append(rng, 8);
        assert_synced(0);
        source.commit_random_changes(rng);
        assert_synced(1);
    });
}

/// Until 1972 some zones were off UTC by a number of seconds, which an offset in the statistics
/// leaves out. We widen such a bound by a minute, so that it holds in any case.
#[test]
fn known_difference_an_early_timestamp_with_an_offset_is_widened() {
    let (directory, schema) =
        (tempdir().unwrap(), schemas::schema(&[], &[PrimitiveType::Timestamptz]));
    let (root, mirror) = (directory.path().join("source"), directory.path().join("mirror"));
    let mut source = DeltaTable::create(&root, &schema, 0, Checkpoints::V1);
    let mut action = source.add_new_file(&mut Rng::with_seed(0));
    let mut stats: serde_json::Value = action["add"]["stats"].as_str().unwrap().parse().unwrap();
    stats["minValues"]["c0"] = json!("1970-01-01T01:00:00.000+01:00");
    stats["maxValues"]["c0"] = json!("9999-12-31T00:00:00.000Z");
    action["add"]["stats"] = stats.to_string().into();
    source.commit(&[action]);
    lakemirror::sync(&root, &mirror, &[]);

    let lower_bound = |mut files: LiveFiles| files.pop_first()?.1.metrics.remove("c0")?.lower_bound;
    assert_eq!(lower_bound(kernel::live_files(&root, 1)), Some(Value(Literal::Long(0))));
    let widened = Some(Value(Literal::Long(-60_000_000)));
    assert_eq!(lower_bound(reader::current_live_files(&mirror)), widened);
}
