//! A version of a table as a reference crate reads it, in a form that suits both formats.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use iceberg::spec::{Datum, PrimitiveLiteral};

/// A value that equals another only if they print alike, which tells -0.0 from 0.0.
#[derive(Clone, Debug)]
pub struct Value(pub PrimitiveLiteral);

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        format!("{self:?}") == format!("{other:?}")
    }
}

impl From<&Datum> for Value {
    fn from(datum: &Datum) -> Self {
        Self(datum.literal().clone())
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ColumnMetrics {
    pub value_count: Option<u64>,
    pub null_count: Option<u64>,
    pub nan_count: Option<u64>,
    pub lower_bound: Option<Value>,
    pub upper_bound: Option<Value>,
}

#[derive(Clone, Debug)]
pub struct LiveFile {
    pub size: u64,
    pub record_count: u64,
    pub deleted_rows: BTreeSet<u64>,
    /// The identity partition values, by column name.
    pub partition: BTreeMap<String, Option<Value>>,
    /// By column name, with dots between the names of nested fields.
    pub metrics: BTreeMap<String, ColumnMetrics>,
}

pub type LiveFiles = BTreeMap<PathBuf, LiveFile>;

/// An Iceberg mirror counts the nulls of a column whose partition value is null.
pub fn with_null_partitions_counted(mut files: LiveFiles) -> LiveFiles {
    for file in files.values_mut() {
        for (name, _) in file.partition.iter().filter(|(_, value)| value.is_none()) {
            let metrics = file.metrics.entry(name.clone()).or_default();
            metrics.value_count = Some(file.record_count);
            metrics.null_count = Some(file.record_count);
        }
    }
    files
}

/// Compares everything but the column metrics.
pub fn assert_same_files(mirror: &LiveFiles, expected: &LiveFiles) {
    let paths = |files: &LiveFiles| files.keys().cloned().collect::<Vec<_>>();
    assert_eq!(paths(mirror), paths(expected), "the live files differ");
    for ((path, file), expected) in mirror.iter().zip(expected.values()) {
        assert_eq!(file.size, expected.size, "the size of {path:?}");
        assert_eq!(file.record_count, expected.record_count, "the record count of {path:?}");
        assert_eq!(file.deleted_rows, expected.deleted_rows, "the deleted rows of {path:?}");
        assert_eq!(file.partition, expected.partition, "the partition values of {path:?}");
    }
}

pub fn assert_same_files_and_metrics(mirror: &LiveFiles, expected: &LiveFiles) {
    assert_same_files(mirror, expected);
    for ((path, file), expected) in mirror.iter().zip(expected.values()) {
        for column in file.metrics.keys().chain(expected.metrics.keys()) {
            let metrics = |file: &LiveFile| file.metrics.get(column).cloned().unwrap_or_default();
            assert_eq!(metrics(file), metrics(expected), "the metrics of {column} in {path:?}");
        }
    }
}
