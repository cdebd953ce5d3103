//! Reads the equality key of each row, in a form that does not depend on how a file stores it.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, RecordBatch};
use arrow_schema::{DataType as ArrowType, TimeUnit};
use twox_hash::XxHash3_128;

use super::table;
use crate::error::{Error, InFile, Result};
use crate::format::iceberg::metadata::TableMetadata;
use crate::model::text::MICROS_PER_DAY;
use crate::model::{
    ColumnStats, DataType, Field, FieldId, FileColumn, Schema, Value, parse_default,
};
use crate::parquet_file::{ParquetFile, bounds_are_contradicted};

/// The key of a single numeric column is the number itself, with times in nanoseconds. Any other
/// key is a 128-bit hash of its values.
pub type Key = i128;

/// The key of a null. No number has it, because even a decimal has only 38 digits.
const NULL: Key = i128::MIN;
const NANOS_PER_MICRO: Key = 1000;
const NANOS_PER_MILLI: Key = 1_000_000;
const NANOS_PER_DAY: Key = MICROS_PER_DAY as Key * NANOS_PER_MICRO;
const BATCH_ROWS: usize = 8192;

/// The columns by which some equality deletes match rows.
pub struct KeyColumns {
    columns: Vec<KeyColumn>,
    /// Where this is the same, a file has the same keys.
    pub identity: String,
}

struct KeyColumn {
    field: Field,
    /// The newest schema that has the field. Deletes by a column still apply after it is dropped.
    schema: Schema,
}

/// Where the values of a key column come from, for one file.
enum KeySource {
    Leaf { index: usize, scales: Scales },
    Constant(Key),
}

/// What stored numbers are multiplied by, where their own type does not say.
#[derive(Clone, Copy)]
struct Scales {
    /// More than 1 if the column has been promoted from a date to a timestamp.
    of_date: Key,
    /// More than 1 for a time of day, which ORC stores as a plain long.
    of_long: Key,
}

/// Reads the keys of one file.
pub struct KeyReader<'a> {
    file: &'a ParquetFile,
    sources: Vec<KeySource>,
}

impl KeyColumns {
    pub fn new(metadata: &TableMetadata, ids: &[FieldId]) -> Result<Self, String> {
        let columns = ids.iter().map(|id| KeyColumn::find(metadata, *id));
        let schema = table::schema_fingerprint(metadata, metadata.current_schema_id);
        let identity = format!("{} {schema} {ids:?}", metadata.table_uuid);
        Ok(Self { columns: columns.collect::<Result<_, _>>()?, identity })
    }

    pub fn data_file_reader<'a>(
        &self,
        file: &'a ParquetFile,
        identity_values: &[(FieldId, Option<Value>)],
    ) -> Result<KeyReader<'a>> {
        let sources = self.columns.iter().map(|column| column.in_data_file(file, identity_values));
        Ok(KeyReader { file, sources: sources.collect::<Result<_>>()? })
    }

    pub fn delete_file_reader<'a>(&self, file: &'a ParquetFile) -> Result<KeyReader<'a>> {
        let mut sources = Vec::new();
        for column in &self.columns {
            let missing = || format!("it lacks its equality column {}", column.field.name);
            sources.push(column.leaf(file).ok_or_else(missing).in_file(&file.location)?);
        }
        Ok(KeyReader { file, sources })
    }

    /// Whether a file's footer contradicts what its manifest entry says of the keys.
    pub fn are_contradicted(&self, stated: &[ColumnStats], file: &ParquetFile) -> bool {
        self.columns.iter().any(|column| {
            let stats = stated.iter().find(|stats| stats.id == column.field.id);
            let footer = column.stored_in(file);
            let footer = footer.and_then(|it| file.footer_summary(&it, &column.field.data_type));
            stats.zip(footer).is_some_and(|(stats, footer)| {
                stats.nulls.is_some_and(|nulls| nulls != footer.nulls)
                    || bounds_are_contradicted(stats, &footer)
            })
        })
    }
}

impl KeyColumn {
    fn find(metadata: &TableMetadata, id: FieldId) -> Result<Self, String> {
        let newest_first = metadata.schemas.iter().rev().map(|schema| schema.schema_id);
        for schema_id in std::iter::once(metadata.current_schema_id).chain(newest_first) {
            let schema = table::columns(metadata, schema_id)?;
            let mut found = None;
            schema.walk(|field, _| {
                if field.id == id && !field.data_type.is_nested() {
                    found = Some(field.clone());
                }
            });
            if let Some(field) = found {
                return Ok(Self { field, schema });
            }
        }
        Err(format!("equality deletes use the field id {id}, which no primitive column has"))
    }

    /// A partition value comes first, then the file's own column, and then the column's default.
    fn in_data_file(
        &self,
        file: &ParquetFile,
        identity_values: &[(FieldId, Option<Value>)],
    ) -> Result<KeySource> {
        let Field { id, name, data_type, default, .. } = &self.field;
        if let Some((_, value)) = identity_values.iter().find(|(column, _)| column == id) {
            let key = value.as_ref().map_or(NULL, |value| value_key(data_type, value));
            return Ok(KeySource::Constant(key));
        }
        if let Some(leaf) = self.leaf(file) {
            return Ok(leaf);
        }
        let Some(default) = default else { return Ok(KeySource::Constant(NULL)) };
        let Some(value) = parse_default(data_type, default) else {
            let problem = format!("it lacks the column {name}, whose default is not a {data_type}");
            return Err(Error::corrupt(&file.location, problem));
        };
        Ok(KeySource::Constant(value_key(data_type, &value)))
    }

    /// `None` if the file lacks the column.
    fn stored_in(&self, file: &ParquetFile) -> Option<FileColumn> {
        let mut found = None;
        file.file_schema().match_columns(&self.schema, |matched| {
            if matched.field.id == self.field.id
                && let Some(column) = matched.column
                && column.children.is_empty()
            {
                found.get_or_insert_with(|| column.clone());
            }
        });
        found.filter(|column| column.leaf < file.leaves().len())
    }

    fn leaf(&self, file: &ParquetFile) -> Option<KeySource> {
        let index = self.stored_in(file)?.leaf;
        let data_type = &self.field.data_type;
        let scales = Scales {
            of_date: if *data_type == DataType::Date { 1 } else { NANOS_PER_DAY },
            of_long: if *data_type == DataType::Time { NANOS_PER_MICRO } else { 1 },
        };
        Some(KeySource::Leaf { index, scales })
    }
}

impl KeyReader<'_> {
    /// Calls `visit` with the keys of one row group's rows, in order, a batch at a time.
    pub fn read(&self, row_group: usize, mut visit: impl FnMut(&[Key])) -> Result<()> {
        let Some((first, others)) = self.sources.split_first() else { return Ok(()) };
        let mut leaves = Vec::new();
        for source in &self.sources {
            if let KeySource::Leaf { index, .. } = source {
                leaves.push(*index);
            }
        }
        let mut keys = Vec::new();
        let mut next_keys = Vec::new();
        for batch in self.file.read_group(row_group, &leaves, BATCH_ROWS) {
            let batch = batch?;
            self.read_column(&batch, first, &mut keys)?;
            for source in others {
                self.read_column(&batch, source, &mut next_keys)?;
                for (key, next) in keys.iter_mut().zip(&next_keys) {
                    *key = bytes_key([key.to_le_bytes(), next.to_le_bytes()].as_flattened());
                }
            }
            visit(&keys);
        }
        Ok(())
    }

    /// Replaces `keys` with the keys of one column.
    fn read_column(
        &self,
        batch: &RecordBatch,
        source: &KeySource,
        keys: &mut Vec<Key>,
    ) -> Result<()> {
        keys.clear();
        match *source {
            KeySource::Constant(key) => keys.resize(batch.num_rows(), key),
            KeySource::Leaf { index, scales } => {
                let path = self.file.leaves()[index].path();
                if read_leaf(batch, path.parts(), scales, keys).is_none() {
                    let name = path.string();
                    let problem = format!("its equality column {name} has an unsupported type");
                    return Err(Error::corrupt(&self.file.location, problem));
                }
            }
        }
        Ok(())
    }
}

/// Fills the empty `keys` from the column at `path`. A value is null if any struct above it is.
fn read_leaf(
    batch: &RecordBatch,
    path: &[String],
    scales: Scales,
    keys: &mut Vec<Key>,
) -> Option<()> {
    let (top, below) = path.split_first()?;
    let mut levels: Vec<&ArrayRef> = vec![batch.column_by_name(top)?];
    for name in below {
        levels.push(levels.last()?.as_struct_opt()?.column_by_name(name)?);
    }
    append_values(levels.last()?, scales, keys)?;
    for level in levels {
        let Some(nulls) = level.logical_nulls().filter(|nulls| nulls.null_count() > 0) else {
            continue;
        };
        for (key, is_valid) in keys.iter_mut().zip(&nulls) {
            if !is_valid {
                *key = NULL;
            }
        }
    }
    Some(())
}

fn bytes_key(bytes: &[u8]) -> Key {
    XxHash3_128::oneshot(bytes).cast_signed()
}

/// All NaNs have one key.
fn float_key(value: f64) -> Key {
    let canonical = if value.is_nan() { f64::NAN } else { value };
    canonical.to_bits().into()
}

fn value_key(data_type: &DataType, value: &Value) -> Key {
    match value {
        Value::Bool(value) => (*value).into(),
        Value::Int(micros) if data_type.is_timestamp() || *data_type == DataType::Time => {
            Key::from(*micros) * NANOS_PER_MICRO
        }
        Value::Int(value) => (*value).into(),
        Value::Float(value) => float_key(*value),
        Value::Decimal(value) => *value,
        Value::Text(text) => bytes_key(text.as_bytes()),
        Value::Bytes(bytes) => bytes_key(bytes),
    }
}

/// Appends the key of each value, disregarding nulls. `None` if no key can have the array's type.
fn append_values(array: &dyn Array, scales: Scales, out: &mut Vec<Key>) -> Option<()> {
    let rows = 0..array.len();
    match array.data_type() {
        ArrowType::Null => out.extend(rows.map(|_| NULL)),
        ArrowType::Boolean => out.extend(array.as_boolean().values().iter().map(Key::from)),
        ArrowType::Int8 => append_numbers::<Int8Type>(array, 1, out),
        ArrowType::Int16 => append_numbers::<Int16Type>(array, 1, out),
        ArrowType::Int32 => append_numbers::<Int32Type>(array, 1, out),
        ArrowType::Int64 => append_numbers::<Int64Type>(array, scales.of_long, out),
        ArrowType::UInt8 => append_numbers::<UInt8Type>(array, 1, out),
        ArrowType::UInt16 => append_numbers::<UInt16Type>(array, 1, out),
        ArrowType::UInt32 => append_numbers::<UInt32Type>(array, 1, out),
        ArrowType::Decimal128(..) => append_numbers::<Decimal128Type>(array, 1, out),
        ArrowType::Date32 => append_numbers::<Date32Type>(array, scales.of_date, out),
        ArrowType::Time32(TimeUnit::Millisecond) => {
            append_numbers::<Time32MillisecondType>(array, NANOS_PER_MILLI, out)
        }
        ArrowType::Time64(TimeUnit::Microsecond) => {
            append_numbers::<Time64MicrosecondType>(array, NANOS_PER_MICRO, out)
        }
        ArrowType::Timestamp(TimeUnit::Millisecond, _) => {
            append_numbers::<TimestampMillisecondType>(array, NANOS_PER_MILLI, out)
        }
        ArrowType::Timestamp(TimeUnit::Microsecond, _) => {
            append_numbers::<TimestampMicrosecondType>(array, NANOS_PER_MICRO, out)
        }
        ArrowType::Timestamp(TimeUnit::Nanosecond, _) => {
            append_numbers::<TimestampNanosecondType>(array, 1, out)
        }
        ArrowType::Float32 => {
            let values = array.as_primitive::<Float32Type>().values();
            out.extend(values.iter().map(|value| float_key((*value).into())));
        }
        ArrowType::Float64 => {
            let values = array.as_primitive::<Float64Type>().values();
            out.extend(values.iter().map(|value| float_key(*value)));
        }
        ArrowType::Utf8 => {
            let array = array.as_string::<i32>();
            out.extend(rows.map(|row| bytes_key(array.value(row).as_bytes())));
        }
        ArrowType::Binary => {
            let array = array.as_binary::<i32>();
            out.extend(rows.map(|row| bytes_key(array.value(row))));
        }
        ArrowType::FixedSizeBinary(_) => {
            let array = array.as_fixed_size_binary();
            out.extend(rows.map(|row| bytes_key(array.value(row))));
        }
        _ => return None,
    }
    Some(())
}

fn append_numbers<T: ArrowPrimitiveType<Native: Into<Key>>>(
    array: &dyn Array,
    scale: Key,
    out: &mut Vec<Key>,
) {
    let values = array.as_primitive::<T>().values().iter().map(|value| (*value).into());
    if scale == 1 { out.extend(values) } else { out.extend(values.map(|value| value * scale)) }
}
