//! Reads the values of one leaf column, or the summary of them in the footer.

use std::sync::Arc;

use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{DataType as PhysicalType, Int96};
use parquet::errors::ParquetError;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::file::statistics::{Statistics, ValueStatistics};

use super::ParquetFile;
use super::chunks::{Chunks, Fetch};
use super::run_decoder;
use crate::error::Result;
use crate::model::text::MICROS_PER_DAY;
use crate::model::{DataType, FileColumn, ParquetType, TimeUnit, Value};

/// A value as Parquet stores it.
#[derive(Clone, Copy)]
pub(super) enum Cell<'a> {
    Bool(bool),
    Int32(i32),
    Int64(i64),
    Int96(&'a Int96),
    Float(f64),
    Bytes(&'a [u8]),
}

/// What some rows hold in one column.
#[derive(Default)]
pub struct ValueSummary {
    pub nulls: u64,
    /// The least and the greatest value other than NaN. `None` if there is no such value.
    pub range: Option<(Value, Value)>,
}

impl ValueSummary {
    pub fn include(&mut self, value: Option<Value>) {
        match (value, &mut self.range) {
            (None, _) => self.nulls += 1,
            (Some(value), _) if value.is_nan() => {}
            (Some(value), None) => self.range = Some((value.clone(), value)),
            (Some(value), Some((least, _))) if value < *least => *least = value,
            (Some(value), Some((_, greatest))) if value > *greatest => *greatest = value,
            _ => {}
        }
    }
}

impl Cell<'_> {
    /// The value that readers see for it in a column of the type `data_type`.
    pub(super) fn value(self, parquet_type: &ParquetType, data_type: &DataType) -> Value {
        let (number, scale) = match (self, parquet_type) {
            (Self::Bool(value), _) => return Value::Bool(value),
            (Self::Float(value), _) => return Value::Float(value),
            (Self::Bytes(bytes), ParquetType::Decimal { .. }) => {
                return Value::decimal_from_bytes(bytes).unwrap_or(Value::Bytes(bytes.into()));
            }
            (Self::Bytes(bytes), _) => {
                let text = str::from_utf8(bytes).ok().filter(|_| *data_type == DataType::String);
                return text.map_or_else(|| Value::Bytes(bytes.into()), |t| Value::Text(t.into()));
            }
            (Self::Int32(value), ParquetType::Unsigned { .. }) => (value.cast_unsigned().into(), 1),
            (Self::Int32(days), ParquetType::Date) if *data_type != DataType::Date => {
                (days.into(), MICROS_PER_DAY)
            }
            (Self::Int32(value), ParquetType::Time(_)) => (value.into(), 1000),
            (Self::Int32(value), _) => (value.into(), 1),
            (Self::Int64(value), ParquetType::Unsigned { .. }) => (value.cast_unsigned().into(), 1),
            (Self::Int64(value), ParquetType::Timestamp { unit: TimeUnit::Millis, .. }) => {
                (value.into(), 1000)
            }
            (Self::Int64(value), _) => (i128::from(value), 1),
            (Self::Int96(value), _) => (value.to_micros().into(), 1),
        };
        let number = number * i128::from(scale);
        let wants_nanos =
            matches!(data_type, DataType::TimestampNanos | DataType::TimestampNtzNanos);
        let is_nanos = matches!(
            parquet_type,
            ParquetType::Timestamp { unit: TimeUnit::Nanos, .. }
                | ParquetType::Time(TimeUnit::Nanos)
        );
        match (data_type, is_nanos, wants_nanos) {
            (DataType::Decimal { .. }, ..) => Value::Decimal(number),
            (_, true, false) => Value::Int(number.div_euclid(1000) as i64),
            (_, false, true) => Value::Int((number * 1000) as i64),
            _ => Value::Int(number as i64),
        }
    }
}

impl ParquetFile {
    /// Calls `visit` with each value of a primitive column and its position, which outside lists
    /// and maps is its row's.
    pub fn values(
        &self,
        column: &FileColumn,
        data_type: &DataType,
        mut visit: impl FnMut(u64, Option<Value>),
    ) -> Result<()> {
        let mut position = 0;
        for group in 0..self.metadata.num_row_groups() {
            self.any_cell(group, column.leaf, |_, cell| {
                visit(position, cell.map(|cell| cell.value(&column.parquet_type, data_type)));
                position += 1;
                false
            })?;
        }
        Ok(())
    }

    /// The footer's statistics for a primitive column, if every row group has them. Their range may
    /// be wider than that of the values.
    pub fn footer_summary(
        &self,
        column: &FileColumn,
        data_type: &DataType,
    ) -> Option<ValueSummary> {
        fn min_and_max<'a, T>(
            of: &'a ValueStatistics<T>,
            cell: fn(&'a T) -> Cell<'a>,
        ) -> Option<[Cell<'a>; 2]> {
            Some([cell(of.min_opt()?), cell(of.max_opt()?)])
        }
        let mut summary = ValueSummary::default();
        for group in self.metadata.row_groups() {
            let chunk = group.columns().get(column.leaf)?;
            let stats = chunk.statistics()?;
            let nulls = stats.null_count_opt()?;
            summary.nulls = summary.nulls.checked_add(nulls)?;
            // Old writers ordered bytes and unsigned numbers as if they were signed.
            let is_ordered = !stats.is_min_max_deprecated();
            let cells = match stats {
                _ if Ok(nulls) == u64::try_from(chunk.num_values()) => continue,
                Statistics::Boolean(of) => min_and_max(of, |value| Cell::Bool(*value)),
                Statistics::Float(of) => min_and_max(of, |value| Cell::Float((*value).into())),
                Statistics::Double(of) => min_and_max(of, |value| Cell::Float(*value)),
                _ if !is_ordered && matches!(column.parquet_type, ParquetType::Unsigned { .. }) => {
                    None
                }
                Statistics::Int32(of) => min_and_max(of, |value| Cell::Int32(*value)),
                Statistics::Int64(of) => min_and_max(of, |value| Cell::Int64(*value)),
                _ if !is_ordered => None,
                Statistics::ByteArray(of) => min_and_max(of, |value| Cell::Bytes(value.data())),
                Statistics::FixedLenByteArray(of) => {
                    min_and_max(of, |value| Cell::Bytes(value.data()))
                }
                Statistics::Int96(_) => None,
            };
            for value in cells?.map(|cell| cell.value(&column.parquet_type, data_type)) {
                if value.is_nan() {
                    return None;
                }
                summary.include(Some(value));
            }
        }
        Some(summary)
    }

    /// Whether `test` holds for any definition level of a leaf in one row group, and its value.
    pub(super) fn any_cell(
        &self,
        group: usize,
        leaf: usize,
        test: impl FnMut(i16, Option<Cell<'_>>) -> bool,
    ) -> Result<bool> {
        use ColumnReader::*;
        let chunks =
            run_decoder(&self.location, || Ok(Chunks::new(self, group, &[leaf], Fetch::AsNeeded)))?;
        let found = run_decoder(&self.location, || {
            let row_group = self.metadata.row_group(group);
            let column = self.leaves()[leaf].clone();
            let rows = row_group.num_rows() as usize;
            let max_definition_level = column.max_def_level();
            let pages = SerializedPageReader::new(
                Arc::new(chunks.clone()),
                row_group.column(leaf),
                rows,
                None,
            )?;
            match get_column_reader(column, Box::new(pages)) {
                BoolColumnReader(of) => {
                    any_cell_of(of, max_definition_level, |v| Cell::Bool(*v), test)
                }
                Int32ColumnReader(of) => {
                    any_cell_of(of, max_definition_level, |v| Cell::Int32(*v), test)
                }
                Int64ColumnReader(of) => {
                    any_cell_of(of, max_definition_level, |v| Cell::Int64(*v), test)
                }
                Int96ColumnReader(of) => {
                    any_cell_of(of, max_definition_level, |v| Cell::Int96(v), test)
                }
                FloatColumnReader(of) => {
                    any_cell_of(of, max_definition_level, |v| Cell::Float((*v).into()), test)
                }
                DoubleColumnReader(of) => {
                    any_cell_of(of, max_definition_level, |v| Cell::Float(*v), test)
                }
                ByteArrayColumnReader(of) => {
                    any_cell_of(of, max_definition_level, |v| Cell::Bytes(v.data()), test)
                }
                FixedLenByteArrayColumnReader(of) => {
                    any_cell_of(of, max_definition_level, |v| Cell::Bytes(v.data()), test)
                }
            }
        });
        found.map_err(|error| chunks.root_cause(error))
    }
}

fn any_cell_of<T: PhysicalType>(
    mut column: ColumnReaderImpl<T>,
    max_definition_level: i16,
    cell: fn(&T::T) -> Cell<'_>,
    mut test: impl FnMut(i16, Option<Cell<'_>>) -> bool,
) -> Result<bool, ParquetError> {
    loop {
        let (mut definition_levels, mut repetition_levels, mut values) =
            (Vec::new(), Vec::new(), Vec::new());
        let (.., count) = column.read_records(
            4096,
            Some(&mut definition_levels),
            Some(&mut repetition_levels),
            &mut values,
        )?;
        // A required column has no levels.
        definition_levels.resize(count, max_definition_level);
        let mut cells = values.iter().map(cell);
        if definition_levels.iter().any(|level| {
            test(*level, (*level == max_definition_level).then(|| cells.next()).flatten())
        }) {
            return Ok(true);
        }
        if count == 0 {
            return Ok(false);
        }
    }
}
