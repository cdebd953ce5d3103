//! Verifies real mirrors of tables in memory, without an engine.

use std::sync::Arc;

use arrow_array::Int64Array;

use super::column::ColumnComparison;
use super::schema::PairedSchemas;
use crate::format::Capabilities;
use crate::format::memory::MemoryTable;
use crate::model::{
    ColumnResolution, ColumnStats, DataFile, DataType, Field, Format, Schema, Value,
};
use crate::options::VerifyOptions;
use crate::parquet_file::ParquetFile;
use crate::report::{Aspect, Report, Status, Verification};
use crate::storage::Storage;
use crate::storage::memory::new_bucket;
use crate::{Lake, Options};

struct Mirrored {
    source: Arc<MemoryTable>,
    lake: Lake,
}

impl Mirrored {
    /// Mirrors a table whose one file, `a`, holds 1, 2 and 3.
    fn new(format: Format) -> Self {
        let source = MemoryTable::create(&new_bucket().join("t"), &[("n", DataType::Long)]);
        source.append([write(&source, "a", vec![1, 2, 3])]);
        let options = Options { to: Some(format), ..Options::default() };
        let lake = Lake::new([source.root.as_str()], &options).unwrap();
        let synced = lake.sync(|_| {}).remove(0);
        assert_eq!(synced.status, Status::Synced, "{synced:?}");
        Self { source, lake }
    }

    fn verify(&self) -> Report {
        self.lake.verify(&VerifyOptions::default(), |_| {}).unwrap().remove(0)
    }
}

fn write(table: &MemoryTable, name: &str, values: Vec<i64>) -> DataFile {
    table.write_file(name, "n", Arc::new(Int64Array::from(values)))
}

#[test]
fn a_faithful_mirror_is_verified_and_then_falls_behind() {
    for format in [Format::Iceberg, Format::Delta] {
        let mirrored = Mirrored::new(format);
        let report = mirrored.verify();
        assert_eq!(report.status, Status::Verified, "{report:?}");
        assert_eq!(report.verification.unwrap().rows, 3);

        mirrored.source.append([write(&mirrored.source, "b", vec![4])]);
        assert_eq!(mirrored.verify().status, Status::Behind);
    }
}

#[test]
fn a_file_that_was_overwritten_is_a_difference() {
    let mirrored = Mirrored::new(Format::Iceberg);
    write(&mirrored.source, "a", vec![1, 2]);
    let report = mirrored.verify();
    assert_eq!(report.status, Status::Differs);
    let difference = &report.verification.unwrap().differences[0];
    assert_eq!(difference.aspect, Aspect::RowCount);
    assert!(difference.message.contains("has 2 rows"), "{difference}");
}

#[test]
fn each_column_that_differs_is_reported_and_then_hidden() {
    let schema = |columns: &[(&str, DataType)]| {
        let fields = columns.iter().map(|(name, data_type)| Field::new(name, data_type.clone()));
        Schema::new(fields.collect(), ColumnResolution::Name)
    };
    let source = schema(&[("a", DataType::Uuid), ("b", DataType::Int), ("c", DataType::Int)]);
    let mirror = schema(&[("b", DataType::Long), ("a", DataType::Binary), ("d", DataType::Int)]);
    let mut found = Verification::default();
    let schemas = PairedSchemas::new(source, mirror, Capabilities::default(), &mut found);
    assert_eq!(
        Vec::from_iter(found.differences.iter().map(|difference| &difference.message)),
        [
            "column b is out of order in the mirror",
            "column b has the type long in the mirror, and int in the source",
            "column c is missing from the mirror",
            "column d is not in the source",
        ]
    );
    for schema in [&*schemas.source, &schemas.mirror] {
        assert_eq!(Vec::from_iter(schema.columns().map(|column| &column.name)), ["a"]);
    }
}

/// The problem that `check` finds with a file that holds 1, 2 and 3, if the mirror's entry for it
/// is the source's as `edit` leaves it.
fn column_problem(
    deleted_rows: &[u64],
    edit: impl FnOnce(&mut DataFile),
    check: impl FnOnce(&ColumnComparison<'_>) -> Option<String>,
) -> Option<String> {
    let table = MemoryTable::create(&new_bucket().join("t"), &[]);
    let mut source = write(&table, "a", vec![1, 2, 3]);
    source.deleted.rows.extend(deleted_rows);
    let mut mirror = source.clone();
    edit(&mut mirror);
    let storage = Storage::new(Default::default()).unwrap();
    let parquet = ParquetFile::open(&storage, &source.location).unwrap();
    check(&ColumnComparison {
        field: &Field::new("n", DataType::Long),
        column: parquet.file_schema().columns.first(),
        source: &source,
        mirror: &mirror,
        parquet: &parquet,
    })
}

fn statistics_problem(deleted_rows: &[u64], stats: ColumnStats) -> Option<String> {
    column_problem(
        deleted_rows,
        |mirror| mirror.stats.push(stats),
        |column| column.statistics_problem().unwrap(),
    )
}

#[test]
fn a_bound_must_hold_for_live_rows_only() {
    let stats = ColumnStats { upper: Some(Value::Int(2)), ..ColumnStats::default() };
    assert_eq!(
        statistics_problem(&[], stats.clone()).unwrap(),
        "holds 3, beyond the mirror's upper bound 2"
    );
    assert_eq!(statistics_problem(&[2], stats), None);
}

#[test]
fn a_null_count_must_be_right() {
    let nulls = |count| ColumnStats { nulls: Some(count), ..ColumnStats::default() };
    assert_eq!(statistics_problem(&[], nulls(0)), None);
    assert_eq!(
        statistics_problem(&[], nulls(1)).unwrap(),
        "has 0 nulls in 3 rows, and the mirror says 1 in 3"
    );
}

#[test]
fn a_partition_value_on_one_side_must_be_that_of_every_live_row() {
    let problem = |deleted_rows: &[u64]| {
        column_problem(
            deleted_rows,
            |mirror| mirror.partition.push((Default::default(), Some(Value::Int(1)))),
            |column| column.partition_problem().unwrap(),
        )
    };
    assert!(problem(&[]).unwrap().starts_with("has the partition value 1 only in the mirror"));
    assert_eq!(problem(&[1, 2]), None);
}
