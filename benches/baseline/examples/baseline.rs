//! Lists a Delta table's live files with `delta_kernel` and prints how many there are.
//!
//! The kernel hands over each file's path, size, partition values and statistics in Arrow batches.
//! Nothing is copied out of them, so the time is the kernel's alone. Statistics stay JSON text,
//! which is its fastest form; with `--typed` it also parses them into typed columns.

use std::error::Error;
use std::process::ExitCode;
use std::sync::Arc;

use delta_kernel::Snapshot;
use delta_kernel::arrow::array::{Array, AsArray, StructArray};
use delta_kernel::engine::arrow_data::EngineDataArrowExt;
use delta_kernel::object_store::local::LocalFileSystem;
use delta_kernel::scan::StatsOptions;
use delta_kernel_default_engine::DefaultEngineBuilder;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let counted = match args.as_slice() {
        [table] => count_files(table, StatsOptions::json_only(), &["stats"]),
        [flag, table] if flag == "--typed" => {
            count_files(table, StatsOptions::all_struct(), &["stats_parsed", "numRecords"])
        }
        _ => {
            eprintln!("usage: baseline [--typed] TABLE_DIR");
            return ExitCode::from(2);
        }
    };
    match counted {
        Ok(files) => {
            println!("{files}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("baseline: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Counts the live files, and fails if the kernel left out any part of one.
fn count_files(table: &str, stats: StatsOptions, stats_column: &[&str]) -> Result<usize> {
    let engine = DefaultEngineBuilder::new(Arc::new(LocalFileSystem::new())).build();
    let scan = Snapshot::builder_for(table)
        .build(&engine)?
        .scan_builder()
        .with_stats(stats)
        .without_row_transforms()
        .build()?;

    let partition_values = &["fileConstantValues", "partitionValues"];
    let columns: [&[&str]; 4] = [&["path"], &["size"], partition_values, stats_column];
    let mut count = 0;
    for batch in scan.scan_metadata(&engine)? {
        let live = batch?.scan_files.apply_selection_vector()?;
        let files = StructArray::from(live.try_into_record_batch()?);
        for path in columns {
            if column(&files, path).is_none_or(|values| values.null_count() > 0) {
                return Err(format!("a file was listed without {}", path.join(".")).into());
            }
        }
        count += files.len();
    }
    Ok(count)
}

fn column<'a>(root: &'a dyn Array, path: &[&str]) -> Option<&'a dyn Array> {
    path.iter()
        .try_fold(root, |parent, name| Some(parent.as_struct_opt()?.column_by_name(name)?.as_ref()))
}
