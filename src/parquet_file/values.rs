//! One leaf of a Parquet file as [`Value`]s: each row's, or the range that its footer gives.

use std::sync::Arc;

use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{DataType as PhysicalType, Int96};
use parquet::errors::ParquetError;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::file::statistics::{Statistics, ValueStatistics};

use super::ParquetFile;
use super::chunks::Chunks;
use super::decoding;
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
    /// The least and the greatest value but NaN, unless there is none.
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
    /// What readers make of it in a column of type `kind`.
    fn value(self, parquet_type: &ParquetType, data_type: &DataType) -> Value {
        let (number, micros_each) = match (self, parquet_type) {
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
            (Self::Int32(value), _) => {
                (value.into(), if *data_type == DataType::Time { 1000 } else { 1 })
            }
            (Self::Int64(value), ParquetType::Unsigned { .. }) => (value.cast_unsigned().into(), 1),
            (Self::Int64(value), ParquetType::Timestamp(TimeUnit::Millis)) => (value.into(), 1000),
            (Self::Int64(value), _) => (i128::from(value), 1),
            (Self::Int96(value), _) => (value.to_micros().into(), 1),
        };
        let number = number * i128::from(micros_each);
        let wants_nanos =
            matches!(data_type, DataType::TimestampNanos | DataType::TimestampNtzNanos);
        match (data_type, *parquet_type == ParquetType::Timestamp(TimeUnit::Nanos), wants_nanos) {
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

    /// What the footer says of such a column, if it says all. Its range may be wider than the values'.
    pub fn footer_summary(
        &self,
        column: &FileColumn,
        data_type: &DataType,
    ) -> Option<ValueSummary> {
        fn ends<'a, T>(
            of: &'a ValueStatistics<T>,
            cell: fn(&'a T) -> Cell<'a>,
        ) -> Option<[Cell<'a>; 2]> {
            Some([cell(of.min_opt()?), cell(of.max_opt()?)])
        }
        let mut profile = ValueSummary::default();
        for group in self.metadata.row_groups() {
            let chunk = group.columns().get(column.leaf)?;
            let stats = chunk.statistics()?;
            let nulls = stats.null_count_opt()?;
            profile.nulls = profile.nulls.checked_add(nulls)?;
            // Old writers ordered bytes and unsigned numbers as if they were signed.
            let is_ordered = !stats.is_min_max_deprecated();
            let cells = match stats {
                _ if Ok(nulls) == u64::try_from(chunk.num_values()) => continue,
                Statistics::Boolean(of) => ends(of, |value| Cell::Bool(*value)),
                Statistics::Float(of) => ends(of, |value| Cell::Float((*value).into())),
                Statistics::Double(of) => ends(of, |value| Cell::Float(*value)),
                _ if !is_ordered && matches!(column.parquet_type, ParquetType::Unsigned { .. }) => {
                    None
                }
                Statistics::Int32(of) => ends(of, |value| Cell::Int32(*value)),
                Statistics::Int64(of) => ends(of, |value| Cell::Int64(*value)),
                _ if !is_ordered => None,
                Statistics::ByteArray(of) => ends(of, |value| Cell::Bytes(value.data())),
                Statistics::FixedLenByteArray(of) => ends(of, |value| Cell::Bytes(value.data())),
                Statistics::Int96(_) => None,
            };
            for value in cells?.map(|cell| cell.value(&column.parquet_type, data_type)) {
                profile.include(Some(Some(value).filter(|value| !value.is_nan())?));
            }
        }
        Some(profile)
    }

    /// Whether `test` holds for any definition level of a leaf in one row group, and its value.
    pub(super) fn any_cell(
        &self,
        group: usize,
        leaf: usize,
        test: impl FnMut(i16, Option<Cell<'_>>) -> bool,
    ) -> Result<bool> {
        use ColumnReader::*;
        let chunks = decoding(&self.location, || Ok(Chunks::new(self, group, &[leaf])))?;
        let found = decoding(&self.location, || {
            let (about, column) = (self.metadata.row_group(group), self.leaves()[leaf].clone());
            let (rows, full) = (about.num_rows() as usize, column.max_def_level());
            let pages = SerializedPageReader::new(
                Arc::new(chunks.clone()),
                about.column(leaf),
                rows,
                None,
            )?;
            match get_column_reader(column, Box::new(pages)) {
                BoolColumnReader(of) => search(of, full, |v| Cell::Bool(*v), test),
                Int32ColumnReader(of) => search(of, full, |v| Cell::Int32(*v), test),
                Int64ColumnReader(of) => search(of, full, |v| Cell::Int64(*v), test),
                Int96ColumnReader(of) => search(of, full, |v| Cell::Int96(v), test),
                FloatColumnReader(of) => search(of, full, |v| Cell::Float((*v).into()), test),
                DoubleColumnReader(of) => search(of, full, |v| Cell::Float(*v), test),
                ByteArrayColumnReader(of) => search(of, full, |v| Cell::Bytes(v.data()), test),
                FixedLenByteArrayColumnReader(of) => {
                    search(of, full, |v| Cell::Bytes(v.data()), test)
                }
            }
        });
        found.map_err(|error| chunks.cause(error))
    }
}

/// `full` is the definition level of a value that is not null.
fn search<T: PhysicalType>(
    mut column: ColumnReaderImpl<T>,
    full: i16,
    cell: fn(&T::T) -> Cell<'_>,
    mut test: impl FnMut(i16, Option<Cell<'_>>) -> bool,
) -> Result<bool, ParquetError> {
    loop {
        let (mut defined, mut repeated, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let (.., count) =
            column.read_records(4096, Some(&mut defined), Some(&mut repeated), &mut values)?;
        // A required column has no levels.
        defined.resize(count, full);
        let mut cells = values.iter().map(cell);
        if defined
            .iter()
            .any(|level| test(*level, (*level == full).then(|| cells.next()).flatten()))
        {
            return Ok(true);
        }
        if count == 0 {
            return Ok(false);
        }
    }
}
