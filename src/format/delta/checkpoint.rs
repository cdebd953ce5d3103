//! Parquet log files: checkpoints, their parts and their sidecars.

use crate::model::Location;
use std::borrow::Cow;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, RecordBatch, StringArray};
use serde::de::DeserializeOwned;

use super::actions::{Add, Sidecar};
use super::arrow_json::json;
use super::commit::Summary;
use crate::error::{Error, InFile, Result};
use crate::parallel::Stream;
use crate::parquet_file::ParquetFile;

/// Rows of `add`s that are decoded and translated at once.
const BATCH: usize = 256;

/// The leaves of a file whose path, from the action down, passes `wanted`.
fn leaves(file: &ParquetFile, wanted: impl Fn(&str, &str) -> bool) -> Vec<usize> {
    let is_wanted = |leaf: &usize| match file.leaves()[*leaf].path().parts() {
        [action, field, ..] => wanted(action, field),
        _ => false,
    };
    (0..file.leaves().len()).filter(is_wanted).collect()
}

/// Whether a row group may hold a value in a leaf.
fn may_hold(file: &ParquetFile, group: usize, leaf: usize) -> bool {
    let column = file.metadata.row_group(group).columns().get(leaf);
    column.is_none_or(|column| {
        let nulls = column.statistics().and_then(|stats| stats.null_count_opt());
        nulls != u64::try_from(column.num_values()).ok()
    })
}

/// The file's protocol, metadata and sidecars.
pub fn summary(file: &ParquetFile) -> Result<Summary> {
    let wanted = leaves(file, |action, field| match action {
        "metaData" => ["id", "schemaString", "partitionColumns", "configuration"].contains(&field),
        "sidecar" => field == "path",
        _ => action == "protocol",
    });
    let mut summary = Summary::default();
    for group in 0..file.metadata.num_row_groups() {
        if !wanted.iter().any(|leaf| may_hold(file, group, *leaf)) {
            continue;
        }
        for batch in file.read_group(group, &wanted, 8192) {
            let batch = batch?;
            summary.protocol = actions(&batch, "protocol", file)?.pop().or(summary.protocol);
            summary.metadata = actions(&batch, "metaData", file)?.pop().or(summary.metadata);
            let sidecars: Vec<Sidecar> = actions(&batch, "sidecar", file)?;
            summary.sidecars.extend(sidecars.into_iter().map(|sidecar| sidecar.path));
            // A file with no room for sidecars has nothing more to tell.
            let is_complete = summary.protocol.is_some() && summary.metadata.is_some();
            if is_complete && batch.column_by_name("sidecar").is_none() {
                return Ok(summary);
            }
        }
    }
    Ok(summary)
}

fn actions<T: DeserializeOwned>(
    batch: &RecordBatch,
    name: &str,
    of: &ParquetFile,
) -> Result<Vec<T>> {
    let Some(column) = batch.column_by_name(name).filter(|c| c.null_count() < c.len()) else {
        return Ok(Vec::new());
    };
    let rows = (0..column.len()).filter(|row| column.is_valid(*row));
    rows.map(|row| serde_json::from_value(json(column, row)).in_file(&of.location)).collect()
}

/// How much of each `add` is wanted.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// All but its statistics and time.
    Keys,
    All,
}

/// The `add` columns of each row group.
pub fn batches(file: &ParquetFile, detail: Detail) -> Vec<Stream<'static, RecordBatch>> {
    let of_add = |fields: &[&str]| leaves(file, |a, field| a == "add" && fields.contains(&field));
    let plain = match detail {
        Detail::Keys => of_add(&["path", "partitionValues", "size", "deletionVector"]),
        Detail::All => of_add(&[
            "path",
            "partitionValues",
            "size",
            "modificationTime",
            "stats",
            "deletionVector",
        ]),
    };
    let (path, stats, parsed) = (of_add(&["path"]), of_add(&["stats"]), of_add(&["stats_parsed"]));
    let groups = 0..file.metadata.num_row_groups();
    let groups = groups.filter(|group| plain.iter().any(|leaf| may_hold(file, *group, *leaf)));
    let read = |group| {
        let nulls = |leaves: &[usize]| {
            let column = file.metadata.row_group(group).columns().get(*leaves.first()?)?;
            column.statistics()?.null_count_opt()
        };
        // `stats_parsed` is much slower to read, and adds nothing if every file has `stats`.
        let has_text = nulls(&stats).is_some() && nulls(&stats) == nulls(&path);
        let leaves = if has_text || detail == Detail::Keys {
            plain.clone()
        } else {
            [&plain[..], &parsed].concat()
        };
        file.read_group(group, &leaves, BATCH)
    };
    groups.map(read).collect()
}

/// The `add`s in one of a file's batches.
pub fn adds<'a>(batch: &'a RecordBatch, file: &Location) -> Result<Vec<Add<'a>>> {
    let mistyped = |name: &str| Error::corrupt(file, format!("add.{name} is missing or mistyped"));
    let add = batch.column_by_name("add").and_then(|add| add.as_struct_opt());
    let add = add.ok_or_else(|| mistyped("path"))?;
    let column = |name: &str| add.column_by_name(name);
    let paths = column("path").and_then(|c| c.as_string_opt()).ok_or_else(|| mistyped("path"))?;
    let sizes = column("size").and_then(|c| c.as_primitive_opt::<Int64Type>());
    let sizes = sizes.ok_or_else(|| mistyped("size"))?;
    let partitions = column("partitionValues").and_then(|column| {
        let map = column.as_map_opt()?;
        Some((map.value_offsets(), map.keys().as_string_opt()?, map.values().as_string_opt()?))
    });
    let times = column("modificationTime").and_then(|c| c.as_primitive_opt::<Int64Type>());
    let stats = column("stats").and_then(|column| column.as_string_opt());
    let (parsed, vectors) = (column("stats_parsed"), column("deletionVector"));
    let text = |array: &'a StringArray, at| array.is_valid(at).then(|| Cow::from(array.value(at)));
    let read = |row: usize| {
        let pairs = partitions.into_iter().flat_map(|(offsets, keys, values)| {
            let entries = offsets[row] as usize..offsets[row + 1] as usize;
            entries.map(move |at| (text(keys, at).unwrap_or_default(), text(values, at)))
        });
        // Some writers store an absent descriptor as a struct of nulls.
        let vector = vectors.map(|vectors| json(vectors, row));
        let vector = vector.filter(|vector| vector["storageType"].as_str() > Some(""));
        let from_struct = || Some(json(parsed?, row).to_string().into());
        Ok(Add {
            path: text(paths, row).ok_or_else(|| mistyped("path"))?,
            size: u64::try_from(sizes.value(row)).map_err(|_| mistyped("size"))?,
            modification_time: times.map(|times| times.value(row)),
            partition_values: partitions.map(|_| pairs.collect()),
            stats: stats.and_then(|stats| text(stats, row)).or_else(from_struct),
            deletion_vector: vector.map(serde_json::from_value).transpose().in_file(file)?,
        })
    };
    (0..add.len()).filter(|row| add.is_valid(*row)).map(read).collect()
}
