//! Reads the key of each row of a file, in a form that does not depend on how the file stores it.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, RecordBatch};
use arrow_schema::{DataType as ArrowType, TimeUnit};
use twox_hash::XxHash3_128;

use super::table;
use crate::error::{Error, InFile, Result};
use crate::format::iceberg::metadata::TableMetadata;
use crate::format::iceberg::single_value;
use crate::model::text::MICROS_PER_DAY;
use crate::model::{DataType, Field, FieldId, Schema, Value};
use crate::parquet_file::ParquetFile;

/// One number, as itself (times in nanoseconds), or else a 128-bit hash of the key's values.
pub type Key = i128;

/// No value's key: even a decimal has only 38 digits.
const NULL: Key = i128::MIN;
const BATCH: usize = 8192;

/// The columns by which some equality deletes match.
pub struct KeyColumns {
    /// Each with the newest schema that has it, since a dropped column still counts.
    columns: Vec<(Field, Schema)>,
}

/// Where one file has a key column.
enum Place {
    /// A leaf, and the nanoseconds in one unit of it if it is a date under a timestamp.
    Leaf(usize, Key),
    Constant(Key),
}

pub struct KeyReader<'a> {
    file: &'a ParquetFile,
    places: Vec<Place>,
}

impl KeyColumns {
    pub fn new(metadata: &TableMetadata, ids: &[FieldId]) -> Result<Self, String> {
        let column = |id: &FieldId| {
            let older = metadata.schemas.iter().rev().map(|schema| schema.schema_id);
            for schema_id in [metadata.current_schema_id].into_iter().chain(older) {
                let (schema, mut found) = (table::fields(metadata, schema_id)?, None);
                schema.walk(|field, _| {
                    found = found.take().or((field.id == *id).then(|| field.clone()))
                });
                if let Some(field) = found.filter(|field| !field.data_type.is_nested()) {
                    return Ok((field, schema));
                }
            }
            Err(format!(
                "equality deletes match by the column {id}, which no schema has as a primitive"
            ))
        };
        Ok(Self { columns: ids.iter().map(column).collect::<Result<_, _>>()? })
    }

    /// A data file's key is its partition value if it has one, then what it holds, then the default.
    pub fn in_data<'a>(
        &self,
        file: &'a ParquetFile,
        constants: &[(FieldId, Option<Value>)],
    ) -> Result<KeyReader<'a>> {
        let place = |(field, schema): &(Field, Schema)| {
            if let Some((_, value)) = constants.iter().find(|(id, _)| *id == field.id) {
                return Ok(Place::Constant(of_value(&field.data_type, value.as_ref())));
            }
            let default = |json| {
                single_value::from_json(&field.data_type, json)
                    .ok_or("a key column's default is not of its type")
            };
            let default =
                || field.default.as_ref().map(default).transpose().in_file(&file.location);
            match leaf(file, field, schema) {
                Some(place) => Ok(place),
                None => Ok(Place::Constant(of_value(&field.data_type, default()?.as_ref()))),
            }
        };
        Ok(KeyReader { file, places: self.columns.iter().map(place).collect::<Result<_>>()? })
    }

    pub fn in_deletes<'a>(&self, file: &'a ParquetFile) -> Result<KeyReader<'a>> {
        let place = |(field, schema): &(Field, Schema)| {
            leaf(file, field, schema).ok_or_else(|| {
                Error::corrupt(&file.location, format!("it lacks its key column {}", field.name))
            })
        };
        Ok(KeyReader { file, places: self.columns.iter().map(place).collect::<Result<_>>()? })
    }
}

fn leaf(file: &ParquetFile, field: &Field, schema: &Schema) -> Option<Place> {
    let mut leaf = None;
    file.file_schema().match_columns(schema, |bound| {
        leaf = leaf.or(bound
            .column
            .filter(|c| bound.field.id == field.id && c.children.is_empty())
            .map(|c| c.leaf));
    });
    let day = if field.data_type == DataType::Date { 1 } else { Key::from(MICROS_PER_DAY) * 1000 };
    leaf.filter(|leaf| *leaf < file.leaves().len()).map(|leaf| Place::Leaf(leaf, day))
}

fn of_bytes(bytes: &[u8]) -> Key {
    XxHash3_128::oneshot(bytes).cast_signed()
}

fn of_float(value: f64) -> Key {
    if value.is_nan() { f64::NAN } else { value }.to_bits().into()
}

fn of_value(data_type: &DataType, value: Option<&Value>) -> Key {
    match value {
        None => NULL,
        Some(Value::Bool(value)) => (*value).into(),
        Some(Value::Int(micros)) if data_type.is_timestamp() || *data_type == DataType::Time => {
            Key::from(*micros) * 1000
        }
        Some(Value::Int(value)) => (*value).into(),
        Some(Value::Float(value)) => of_float(*value),
        Some(Value::Decimal(value)) => *value,
        Some(Value::Text(text)) => of_bytes(text.as_bytes()),
        Some(Value::Bytes(bytes)) => of_bytes(bytes),
    }
}

impl KeyReader<'_> {
    /// Calls `visit` with the keys of one row group's rows, in order, a batch at a time.
    pub fn read(&self, group: usize, mut visit: impl FnMut(&[Key])) -> Result<()> {
        let leaf =
            |place: &Place| if let Place::Leaf(leaf, _) = place { Some(*leaf) } else { None };
        let leaves: Vec<_> = self.places.iter().filter_map(leaf).collect();
        let (mut keys, mut more) = (Vec::new(), Vec::new());
        for batch in self.file.read_group(group, &leaves, BATCH) {
            let batch = batch?;
            for (at, place) in self.places.iter().enumerate() {
                let out = if at == 0 { &mut keys } else { &mut more };
                out.clear();
                match place {
                    Place::Constant(key) => out.resize(batch.num_rows(), *key),
                    Place::Leaf(leaf, day) => {
                        let path = self.file.leaves()[*leaf].path().parts();
                        let mistyped = || {
                            format!("its key column {} has a type that no key has", path.join("."))
                        };
                        column(&batch, path, *day, out)
                            .ok_or_else(mistyped)
                            .in_file(&self.file.location)?;
                    }
                }
                for (key, next) in keys.iter_mut().zip(&more).filter(|_| at > 0) {
                    *key = of_bytes([key.to_le_bytes(), next.to_le_bytes()].as_flattened());
                }
            }
            visit(&keys);
        }
        Ok(())
    }
}

/// Appends the key of each value at `path`, which is null where any struct above it is.
fn column(batch: &RecordBatch, path: &[String], day: Key, out: &mut Vec<Key>) -> Option<()> {
    let mut levels: Vec<&ArrayRef> = vec![batch.column_by_name(path.first()?)?];
    for name in &path[1..] {
        levels.push(levels.last()?.as_struct_opt()?.column_by_name(name)?);
    }
    values(levels.last()?, day, out)?;
    for nulls in levels
        .iter()
        .filter_map(|array| array.logical_nulls())
        .filter(|nulls| nulls.null_count() > 0)
    {
        out.iter_mut()
            .zip(&nulls)
            .filter(|(_, is_valid)| !is_valid)
            .for_each(|(key, _)| *key = NULL);
    }
    Some(())
}

fn values(array: &dyn Array, day: Key, out: &mut Vec<Key>) -> Option<()> {
    fn numbers<T: ArrowPrimitiveType<Native: Into<Key>>>(
        array: &dyn Array,
        unit: Key,
        out: &mut Vec<Key>,
    ) {
        let values = array.as_primitive::<T>().values().iter().map(|value| (*value).into());
        if unit == 1 { out.extend(values) } else { out.extend(values.map(|value| value * unit)) }
    }
    let rows = 0..array.len();
    match array.data_type() {
        ArrowType::Null => out.extend(rows.map(|_| NULL)),
        ArrowType::Boolean => out.extend(array.as_boolean().values().iter().map(Key::from)),
        ArrowType::Int8 => numbers::<Int8Type>(array, 1, out),
        ArrowType::Int16 => numbers::<Int16Type>(array, 1, out),
        ArrowType::Int32 => numbers::<Int32Type>(array, 1, out),
        ArrowType::Int64 => numbers::<Int64Type>(array, 1, out),
        ArrowType::UInt8 => numbers::<UInt8Type>(array, 1, out),
        ArrowType::UInt16 => numbers::<UInt16Type>(array, 1, out),
        ArrowType::UInt32 => numbers::<UInt32Type>(array, 1, out),
        ArrowType::Decimal128(..) => numbers::<Decimal128Type>(array, 1, out),
        ArrowType::Date32 => numbers::<Date32Type>(array, day, out),
        ArrowType::Time32(TimeUnit::Millisecond) => {
            numbers::<Time32MillisecondType>(array, 1_000_000, out)
        }
        ArrowType::Time64(TimeUnit::Microsecond) => {
            numbers::<Time64MicrosecondType>(array, 1000, out)
        }
        ArrowType::Timestamp(TimeUnit::Millisecond, _) => {
            numbers::<TimestampMillisecondType>(array, 1_000_000, out)
        }
        ArrowType::Timestamp(TimeUnit::Microsecond, _) => {
            numbers::<TimestampMicrosecondType>(array, 1000, out)
        }
        ArrowType::Timestamp(TimeUnit::Nanosecond, _) => {
            numbers::<TimestampNanosecondType>(array, 1, out)
        }
        ArrowType::Float32 => {
            out.extend(
                array.as_primitive::<Float32Type>().values().iter().map(|v| of_float((*v).into())),
            );
        }
        ArrowType::Float64 => {
            out.extend(array.as_primitive::<Float64Type>().values().iter().map(|v| of_float(*v)))
        }
        ArrowType::Utf8 => {
            let array = array.as_string::<i32>();
            out.extend(rows.map(|row| of_bytes(array.value(row).as_bytes())));
        }
        ArrowType::Binary => {
            let array = array.as_binary::<i32>();
            out.extend(rows.map(|row| of_bytes(array.value(row))));
        }
        ArrowType::FixedSizeBinary(_) => {
            let array = array.as_fixed_size_binary();
            out.extend(rows.map(|row| of_bytes(array.value(row))));
        }
        _ => return None,
    }
    Some(())
}
