//! Reads a column of an original as the Arrow arrays of its plain form.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Int64Type};
use arrow_array::{
    Array, ArrayRef, BinaryArray, BooleanArray, Decimal128Array, Float64Array, Int64Array,
    ListArray, MapArray, StringArray, StructArray, new_null_array,
};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType as ArrowType, Field, FieldRef, TimeUnit};
use chrono_tz::Tz;

use super::calendar::{rebase_day, rebase_instant};
use super::shape::{Origin, Shape};
use crate::check::{Findings, rules};
use crate::error::{Error, Result};
use crate::model::{DataFile, DataType, Value, parse_default};
use crate::parallel::Stream;
use crate::parquet_file::ParquetFile;

const BATCH_ROWS: usize = 8192;
/// Where Spark records the time zone of the session that wrote a file in its legacy calendar.
const WRITER_ZONE_KEY: &str = "org.apache.spark.timeZone";

type Converted = Result<ArrayRef, ArrowError>;

#[derive(Clone, Copy)]
pub struct Converter<'a> {
    pub parquet: &'a ParquetFile,
    /// Its entry, which has the partition values.
    pub file: &'a DataFile,
}

impl<'a> Converter<'a> {
    /// The values of a top-level column in one row group.
    pub fn read(self, shape: &'a Shape, row_group: usize) -> Stream<'a, ArrayRef> {
        let failed = move |cause: ArrowError| {
            let mut found = Findings::default();
            let predicate = format!("cannot be copied, for its column {}: {cause}", shape.name);
            found.file(&rules::CANNOT_BE_COPIED, &self.parquet.location, &predicate);
            Error::Refused(found.into_vec())
        };
        // Both formats put a partition value before whatever the file holds.
        let is_in_partition = self.file.partition.iter().any(|(id, _)| *id == shape.id);
        let Some(column) = shape.column().filter(|_| !is_in_partition) else {
            let rows = self.parquet.metadata.row_group(row_group).num_rows().max(0) as usize;
            let lengths =
                (0..rows).step_by(BATCH_ROWS).map(move |start| BATCH_ROWS.min(rows - start));
            return Box::new(lengths.map(move |length| self.absent(shape, length).map_err(failed)));
        };
        let batches = self.parquet.read_group(row_group, &column.leaves(), BATCH_ROWS);
        Box::new(batches.map(move |batch| self.convert(shape, batch?.column(0)).map_err(failed)))
    }

    fn convert(&self, shape: &Shape, array: &ArrayRef) -> Converted {
        let nulls = array.nulls().cloned();
        let unexpected =
            || ArrowError::CastError(format!("{} is no {}", array.data_type(), shape.data_type));
        Ok(match (&shape.data_type, &shape.children[..]) {
            _ if *array.data_type() == ArrowType::Null => {
                new_null_array(&arrow_type(shape), array.len())
            }
            (DataType::Variant, _) => array.clone(),
            (DataType::Struct, children) => {
                let stored = array.as_struct_opt().ok_or_else(unexpected)?;
                let (fields, members) = self.members(children, stored)?;
                Arc::new(StructArray::try_new(fields.into(), members, nulls)?)
            }
            (DataType::List, [element]) => {
                let list = array.as_list_opt::<i32>().ok_or_else(unexpected)?;
                let values = self.convert(element, list.values())?;
                let field = arrow_field(element, values.data_type().clone());
                Arc::new(ListArray::try_new(field, list.offsets().clone(), values, nulls)?)
            }
            (DataType::Map, parts) => {
                let map = array.as_map_opt().ok_or_else(unexpected)?;
                let (fields, members) = self.members(parts, map.entries())?;
                let entries = StructArray::try_new(fields.into(), members, None)?;
                let field = entries_field(entries.data_type().clone());
                Arc::new(MapArray::try_new(field, map.offsets().clone(), entries, nulls, false)?)
            }
            _ => self.primitive(shape, array)?,
        })
    }

    fn members(
        &self,
        shapes: &[Shape],
        stored: &StructArray,
    ) -> Result<(Vec<FieldRef>, Vec<ArrayRef>), ArrowError> {
        let mut members = Vec::new();
        for shape in shapes {
            let array = match stored.columns().get(shape.position()) {
                Some(array) => self.convert(shape, array)?,
                None => self.absent(shape, stored.len())?,
            };
            members.push((arrow_field(shape, array.data_type().clone()), array));
        }
        Ok(members.into_iter().unzip())
    }

    fn primitive(&self, shape: &Shape, array: &ArrayRef) -> Converted {
        let target = primitive_type(&shape.value_type);
        let is_legacy = shape
            .column()
            .is_some_and(|column| self.parquet.has_legacy_calendar(&column.parquet_type));
        let array = match (array.data_type(), &target) {
            (ArrowType::Date32, _) if is_legacy => {
                let rebase =
                    |day: i32| rebase_day(day.into()).map(|day| day as i32).ok_or_else(too_far);
                Arc::new(array.as_primitive::<Date32Type>().try_unary::<_, Date32Type, _>(rebase)?)
            }
            (ArrowType::Timestamp(from, _), ArrowType::Timestamp(to, _)) => {
                // Spark has no legacy form of a timestamp without a time zone.
                let zone = (is_legacy && shape.value_type == DataType::Timestamp)
                    .then(|| self.writer_zone());
                ticks(array, *from, *to, zone)?
            }
            (ArrowType::FixedSizeBinary(_), ArrowType::Utf8) => cast(array, &ArrowType::Binary)?,
            _ => array.clone(),
        };
        cast(&cast(&array, &target)?, &arrow_type(shape))
    }

    /// Without a zone in the file, Spark uses that of the reader's session, for which UTC stands.
    fn writer_zone(&self) -> Tz {
        self.parquet
            .footer_value(WRITER_ZONE_KEY)
            .and_then(|name| name.parse().ok())
            .unwrap_or(Tz::UTC)
    }

    /// The values of a field that the original lacks.
    fn absent(&self, shape: &Shape, length: usize) -> Converted {
        let in_partition = self.file.partition.iter().find(|(id, _)| *id == shape.id);
        let value = match (in_partition, &shape.origin) {
            (Some((_, value)), _) => value.clone(),
            // A struct's default is an empty object, and its fields have their own.
            (None, Origin::Absent { default: Some(default) })
                if shape.data_type == DataType::Struct && *default == serde_json::json!({}) =>
            {
                let none_stored = StructArray::new_empty_fields(length, None);
                let (fields, members) = self.members(&shape.children, &none_stored)?;
                return Ok(Arc::new(StructArray::try_new(fields.into(), members, None)?));
            }
            (None, Origin::Absent { default: Some(default) }) if !default.is_null() => {
                let malformed =
                    || ArrowError::ParseError(format!("cannot write its default {default}"));
                Some(parse_default(&shape.value_type, default).ok_or_else(malformed)?)
            }
            (None, _) => None,
        };
        let target = primitive_type(&shape.value_type);
        let array: ArrayRef = match value {
            None => return Ok(new_null_array(&arrow_type(shape), length)),
            Some(Value::Bool(value)) => Arc::new(BooleanArray::from(vec![value; length])),
            Some(Value::Int(value)) => Arc::new(Int64Array::from_value(value, length)),
            Some(Value::Float(value)) => Arc::new(Float64Array::from_value(value, length)),
            Some(Value::Text(text)) => Arc::new(StringArray::new_repeated(text, length)),
            Some(Value::Bytes(bytes)) => Arc::new(BinaryArray::new_repeated(bytes, length)),
            Some(Value::Decimal(digits)) if matches!(target, ArrowType::Decimal128(..)) => {
                Arc::new(Decimal128Array::from_value(digits, length).with_data_type(target.clone()))
            }
            Some(Value::Decimal(_)) => {
                return Err(ArrowError::CastError("it is no decimal".into()));
            }
        };
        let array =
            if target == ArrowType::Date32 { cast(&array, &ArrowType::Int32)? } else { array };
        cast(&cast(&array, &target)?, &arrow_type(shape))
    }
}

/// Unlike Arrow's default, this fails on a value that does not fit, and never makes it null.
fn cast(array: &ArrayRef, target: &ArrowType) -> Converted {
    cast_with_options(array, target, &CastOptions { safe: false, ..CastOptions::default() })
}

fn too_far() -> ArrowError {
    ArrowError::CastError("a date or time is too far from the present".into())
}

/// Timestamps as numbers in another unit. Like readers, this rounds down where Arrow's cast would
/// round towards 1970. `legacy_zone` is given if they are in Spark's legacy calendar.
fn ticks(array: &ArrayRef, from: TimeUnit, to: TimeUnit, legacy_zone: Option<Tz>) -> Converted {
    let nanos = |unit| match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1000,
        TimeUnit::Nanosecond => 1i64,
    };
    let numbers = cast(array, &ArrowType::Int64)?;
    if from == to && legacy_zone.is_none() {
        return Ok(numbers);
    }
    let (from, to) = (nanos(from), nanos(to));
    let convert = |value: i64| {
        let value =
            if from >= to { value.checked_mul(from / to)? } else { value.div_euclid(to / from) };
        legacy_zone.map_or(Some(value), |zone| rebase_instant(value, zone))
    };
    let converted = numbers
        .as_primitive::<Int64Type>()
        .try_unary::<_, Int64Type, _>(|value| convert(value).ok_or_else(too_far))?;
    Ok(Arc::new(converted))
}

pub fn arrow_field(shape: &Shape, arrow_type: ArrowType) -> FieldRef {
    Arc::new(Field::new(&shape.name, arrow_type, !shape.is_map_key))
}

fn entries_field(pair: ArrowType) -> FieldRef {
    Arc::new(Field::new("key_value", pair, false))
}

fn arrow_type(shape: &Shape) -> ArrowType {
    let mut fields = shape.children.iter().map(|child| arrow_field(child, arrow_type(child)));
    match shape.data_type {
        DataType::Struct => ArrowType::Struct(fields.collect()),
        DataType::Map => ArrowType::Map(entries_field(ArrowType::Struct(fields.collect())), false),
        DataType::List => fields.next().map_or(ArrowType::Null, ArrowType::List),
        _ => primitive_type(&shape.data_type),
    }
}

/// Timestamps have no zone here, so that no cast shifts them. The Parquet schema says which are UTC.
fn primitive_type(data_type: &DataType) -> ArrowType {
    match *data_type {
        DataType::Boolean => ArrowType::Boolean,
        DataType::Int => ArrowType::Int32,
        DataType::Long => ArrowType::Int64,
        DataType::Float => ArrowType::Float32,
        DataType::Double => ArrowType::Float64,
        DataType::Decimal { precision, scale } => ArrowType::Decimal128(precision, scale as i8),
        DataType::Date => ArrowType::Date32,
        DataType::Time => ArrowType::Time64(TimeUnit::Microsecond),
        DataType::Timestamp | DataType::TimestampNtz => {
            ArrowType::Timestamp(TimeUnit::Microsecond, None)
        }
        DataType::TimestampNanos | DataType::TimestampNtzNanos => {
            ArrowType::Timestamp(TimeUnit::Nanosecond, None)
        }
        DataType::String => ArrowType::Utf8,
        DataType::Binary | DataType::Geometry(_) | DataType::Geography(_) => ArrowType::Binary,
        DataType::Fixed(length) => ArrowType::FixedSizeBinary(length as i32),
        DataType::Uuid => ArrowType::FixedSizeBinary(16),
        DataType::Variant
        | DataType::Void
        | DataType::Other(_)
        | DataType::Struct
        | DataType::List
        | DataType::Map => ArrowType::Null,
    }
}
