//! The source's totals, from its Parquet files.

use std::sync::Mutex;

use arrow_array::Array;
use arrow_array::cast::AsArray;

use super::columns::Probe;
use super::totals::Totals;
use crate::error::{Error, Result};
use crate::format::iceberg::default_value;
use crate::model::{Field, FileColumn, Value};
use crate::parallel::{self, lock, take};
use crate::parquet_file::ParquetFile;
use crate::storage::Storage;
use crate::verify::Trial;

const BATCH_ROWS: usize = 4096;

/// The totals of each probe over the live rows.
pub fn totals(trial: &Trial<'_>, probes: &[Probe<'_>]) -> Result<Vec<Totals>> {
    let Trial { storage, schema, files, .. } = *trial;
    let all = Mutex::new(Vec::from_iter(probes.iter().map(|_| Totals::default())));
    let width = files.first().map_or(1, |file| Storage::stream_width(&file.location));
    parallel::map(files, width, |file| {
        let parquet = ParquetFile::open(storage, &file.location)?;
        let live = parquet.rows() - file.deleted.rows.range_cardinality(..parquet.rows());
        let file_schema = parquet.file_schema();
        let mut bound = foldhash::HashMap::default();
        file_schema.match_columns(schema, |found| bound.extend([(found.field.id, found.column)]));
        for (at, Probe { field, .. }) in probes.iter().enumerate() {
            let mut totals = Totals::default();
            let mut add = |row: u64, value: Option<Value>| {
                if let Some(value) = value.filter(|_| !file.deleted.rows.contains(row)) {
                    totals.add(&value, 1);
                }
            };
            let constant = file.partition.iter().find(|(id, _)| *id == field.id);
            match (constant, bound.get(&field.id)) {
                (Some((_, value)), _) => value.iter().for_each(|value| totals.add(value, live)),
                (_, Some(Some(column))) if field.data_type.is_collection() => {
                    sizes(&parquet, column, &mut add)?
                }
                (_, Some(Some(column))) => parquet.values(column, &field.data_type, &mut add)?,
                (_, Some(None)) => default(field)?.iter().for_each(|value| totals.add(value, live)),
                // The file lacks the struct that holds it.
                (_, None) => {}
            }
            lock(&all)[at].merge(totals);
        }
        Ok(())
    })?;
    Ok(take(&all))
}

fn default(field: &Field) -> Result<Option<Value>> {
    let read = |json| {
        default_value(&field.data_type, json).ok_or_else(|| {
            Error::Precondition(format!(
                "the default of {} cannot be added up. Verify without --reader snowflake",
                field.name
            ))
        })
    };
    field.default.as_ref().map(read).transpose()
}

/// Visits the size of a list or map in each row.
fn sizes(
    file: &ParquetFile,
    column: &FileColumn,
    visit: &mut impl FnMut(u64, Option<Value>),
) -> Result<()> {
    let mut position = 0;
    for batch in file.read(&leaves(column), BATCH_ROWS) {
        let batch = batch?;
        // The structs around it have only this one field left.
        let levels = std::iter::successors(batch.columns().first(), |array| {
            array.as_struct_opt()?.columns().first()
        });
        let levels = Vec::from_iter(levels);
        let offsets = levels.last().and_then(|array| {
            let list = array.as_list_opt::<i32>().map(|list| list.offsets());
            list.or_else(|| Some(array.as_map_opt()?.offsets()))
        });
        let offsets = offsets.ok_or_else(|| {
            Error::corrupt(&file.location, format!("{} is no list or map", column.name))
        })?;
        for (row, size) in offsets.lengths().enumerate() {
            let is_valid = levels.iter().all(|array| array.is_valid(row));
            visit(position, is_valid.then_some(Value::Int(size as i64)));
            position += 1;
        }
    }
    Ok(())
}

fn leaves(column: &FileColumn) -> Vec<usize> {
    match column.children.is_empty() {
        true => vec![column.leaf],
        false => column.children.iter().flat_map(leaves).collect(),
    }
}
