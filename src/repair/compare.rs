//! Compares a copy's values with its original's, for `verify`.

use arrow_array::{Array, ArrayRef};

use super::convert::Converter;
use super::shape::{Shape, Shaper};
use crate::check::FormatRules;
use crate::error::Result;
use crate::model::{DataFile, Encoding, Schema};
use crate::parquet_file::ParquetFile;

/// The first column in which the two differ, and the first row in which it does.
pub fn column_that_differs(
    rules: &dyn FormatRules,
    schema: &Schema,
    file: &DataFile,
    [original, copy]: [&ParquetFile; 2],
) -> Result<Option<(String, usize)>> {
    // Any encoding will do, since it only names the fields, and does so alike on both sides.
    let encoding = Encoding::default();
    let [in_original, in_copy] =
        [original, copy].map(|it| Shaper::columns(rules, &encoding, schema, &it.file_schema()));
    for expected in in_original.iter().filter(|shape| shape.can_be_rewritten()) {
        let found = in_copy.iter().find(|shape| shape.id == expected.id);
        let row = match found {
            Some(found) if found.column().or(expected.column()).is_none() => None,
            Some(found) => {
                first_difference([values(original, file, expected), values(copy, file, found)])?
            }
            None => Some(0),
        };
        if let Some(row) = row {
            let column = schema.columns().find(|column| column.id == expected.id);
            return Ok(column.map(|column| (column.name.clone(), row)));
        }
    }
    Ok(None)
}

fn values<'a>(
    parquet: &'a ParquetFile,
    file: &'a DataFile,
    shape: &'a Shape,
) -> impl Iterator<Item = Result<ArrayRef>> + 'a {
    let converter = Converter { parquet, file };
    (0..parquet.metadata.num_row_groups()).flat_map(move |group| converter.read(shape, group))
}

/// The two sides may cut their batches at different rows.
fn first_difference(
    mut sides: [impl Iterator<Item = Result<ArrayRef>>; 2],
) -> Result<Option<usize>> {
    let mut unread: [Option<ArrayRef>; 2] = [None, None];
    let mut row = 0;
    loop {
        for (side, rest) in sides.iter_mut().zip(&mut unread) {
            if rest.as_ref().is_none_or(|array| array.is_empty()) {
                *rest = side.next().transpose()?;
            }
        }
        let [Some(a), Some(b)] = &mut unread else {
            return Ok(unread.iter().any(Option::is_some).then_some(row));
        };
        let length = a.len().min(b.len());
        let differ = |start, length| *a.slice(start, length) != *b.slice(start, length);
        if differ(0, length) {
            return Ok(Some(row + (0..length).find(|offset| differ(*offset, 1)).unwrap_or(0)));
        }
        row += length;
        for array in [a, b] {
            *array = array.slice(length, array.len() - length);
        }
    }
}
