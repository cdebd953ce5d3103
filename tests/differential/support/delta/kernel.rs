//! Reads a Delta table, and writes its checkpoints, with `delta_kernel`.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::DataType;
use delta_kernel::checkpoint::CheckpointSpec;
use delta_kernel::engine::arrow_data::EngineDataArrowExt;
use delta_kernel::object_store::local::LocalFileSystem;
use delta_kernel::scan::state::ScanFile;
use delta_kernel::scan::{PartitionValuesOptions, StatsOptions};
use delta_kernel::{Snapshot, SnapshotRef};
use delta_kernel_default_engine::executor::tokio::TokioMultiThreadExecutor;
use delta_kernel_default_engine::{DefaultEngine, DefaultEngineBuilder};
use iceberg::spec::PrimitiveLiteral as Literal;
use url::Url;

use super::statistics;
use crate::support::live_files::{LiveFile, LiveFiles, Value};

/// Writing a checkpoint deadlocks on the default executor, which has one thread.
static ENGINE: LazyLock<DefaultEngine<TokioMultiThreadExecutor>> = LazyLock::new(|| {
    let executor = TokioMultiThreadExecutor::new_owned_runtime(None, None).unwrap();
    let builder = DefaultEngineBuilder::new(Arc::new(LocalFileSystem::new()));
    builder.with_task_executor(Arc::new(executor)).build()
});

fn snapshot(root: &Path, version: u64) -> SnapshotRef {
    let root = Url::from_directory_path(root).unwrap();
    Snapshot::builder_for(root).at_version(version).build(&*ENGINE).unwrap()
}

pub fn write_checkpoint(root: &Path, version: u64, spec: &CheckpointSpec) {
    snapshot(root, version).checkpoint(&*ENGINE, Some(spec)).unwrap();
}

pub fn live_files(root: &Path, version: u64) -> LiveFiles {
    let snapshot = snapshot(root, version);
    let (root, schema) = (snapshot.table_root().clone(), snapshot.schema());
    let scan = snapshot.scan_builder().with_partition_values(PartitionValuesOptions::with_struct());
    // Only with all statistics does the kernel turn a checkpoint's `stats_parsed` into JSON.
    let scan = scan.with_stats(StatsOptions::all());
    let mut files = LiveFiles::new();
    for metadata in scan.build().unwrap().scan_metadata(&*ENGINE).unwrap() {
        let metadata = metadata.unwrap();
        let collect = |found: &mut Vec<ScanFile>, file| found.push(file);
        let scan_files = metadata.visit_scan_files(Vec::new(), collect).unwrap();
        // The same files as rows, which also have the statistics and the typed partition values.
        let batch = metadata.scan_files.apply_selection_vector().unwrap();
        let batch = batch.try_into_record_batch().unwrap();
        assert_eq!(batch.num_rows(), scan_files.len());
        for (row, file) in scan_files.into_iter().enumerate() {
            let stats = batch["stats"].as_string::<i32>().value(row);
            let (record_count, metrics) = statistics::parse(stats, &schema);
            let deleted_rows = file.dv_info.get_row_indexes(&*ENGINE, &root).unwrap();
            let live_file = LiveFile {
                size: file.size.cast_unsigned(),
                record_count,
                deleted_rows: deleted_rows.into_iter().flatten().collect(),
                partition: partition_values(&batch, row).into_iter().collect(),
                metrics,
            };
            let path = root.join(&file.path).unwrap().to_file_path().unwrap();
            assert!(files.insert(path, live_file).is_none(), "{} is live twice", file.path);
        }
    }
    files
}

fn partition_values(batch: &RecordBatch, row: usize) -> Vec<(String, Option<Value>)> {
    let Some(values) = batch.column_by_name("partitionValues_parsed") else { return Vec::new() };
    let values = values.as_struct();
    let columns = values.fields().iter().zip(values.columns());
    columns.map(|(field, column)| (field.name().clone(), value(column, row))).collect()
}

fn value(column: &ArrayRef, row: usize) -> Option<Value> {
    let cast = |data_type| arrow_cast::cast(column, &data_type).unwrap();
    let literal = match column.data_type() {
        _ if column.is_null(row) => return None,
        DataType::Boolean => Literal::Boolean(column.as_boolean().value(row)),
        DataType::Int32 | DataType::Date32 => {
            Literal::Int(cast(DataType::Int32).as_primitive::<Int32Type>().value(row))
        }
        DataType::Int64 | DataType::Timestamp(..) => {
            Literal::Long(cast(DataType::Int64).as_primitive::<Int64Type>().value(row))
        }
        DataType::Float32 => Literal::Float(column.as_primitive::<Float32Type>().value(row).into()),
        DataType::Float64 => {
            Literal::Double(column.as_primitive::<Float64Type>().value(row).into())
        }
        DataType::Decimal128(..) => {
            Literal::Int128(column.as_primitive::<Decimal128Type>().value(row))
        }
        DataType::Utf8 => Literal::String(column.as_string::<i32>().value(row).into()),
        DataType::Binary => Literal::Binary(column.as_binary::<i32>().value(row).into()),
        other => panic!("the kernel gave a partition value of type {other}"),
    };
    Some(Value(literal))
}
