//! Turns a checkpoint's values into the JSON that a commit would hold, so that one parser serves
//! both. `arrow-json` cannot do this, because Delta has its own spellings for NaN, decimals and
//! timestamps.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_schema::{DataType, TimeUnit};
use serde_json::Value;

use crate::model::text;

/// The value in one row. A null field is left out of its struct, and a decimal becomes a string.
/// A type that no action or statistic needs becomes null.
pub fn to_json(array: &dyn Array, row: usize) -> Value {
    if array.is_null(row) {
        return Value::Null;
    }
    match array.data_type() {
        DataType::Struct(fields) => {
            let values = array.as_struct().columns().iter().map(|column| to_json(column, row));
            let pairs = fields.iter().zip(values).filter(|(_, value)| !value.is_null());
            pairs.map(|(field, value)| (field.name().clone(), value)).collect()
        }
        DataType::List(_) => {
            let items = array.as_list::<i32>().value(row);
            (0..items.len()).map(|item| to_json(&items, item)).collect()
        }
        DataType::Map(..) => {
            let entries = array.as_map().value(row);
            let key =
                |index| to_json(entries.column(0), index).as_str().unwrap_or_default().to_owned();
            (0..entries.len())
                .map(|index| (key(index), to_json(entries.column(1), index)))
                .collect()
        }
        DataType::Utf8 => array.as_string::<i32>().value(row).into(),
        DataType::Boolean => array.as_boolean().value(row).into(),
        DataType::Int8 => array.as_primitive::<Int8Type>().value(row).into(),
        DataType::Int16 => array.as_primitive::<Int16Type>().value(row).into(),
        DataType::Int32 => array.as_primitive::<Int32Type>().value(row).into(),
        DataType::Int64 => array.as_primitive::<Int64Type>().value(row).into(),
        DataType::Float32 => float(array.as_primitive::<Float32Type>().value(row).into()),
        DataType::Float64 => float(array.as_primitive::<Float64Type>().value(row)),
        DataType::Decimal128(_, scale @ 0..) => {
            text::decimal(array.as_primitive::<Decimal128Type>().value(row), *scale as u8).into()
        }
        DataType::Date32 => text::date(array.as_primitive::<Date32Type>().value(row).into()).into(),
        DataType::Timestamp(unit, _) => {
            let micros = match unit {
                TimeUnit::Microsecond => {
                    Some(array.as_primitive::<TimestampMicrosecondType>().value(row))
                }
                TimeUnit::Millisecond => {
                    array.as_primitive::<TimestampMillisecondType>().value(row).checked_mul(1000)
                }
                TimeUnit::Second | TimeUnit::Nanosecond => None,
            };
            micros.and_then(|micros| text::timestamp(micros, 'T')).map(|text| text + "Z").into()
        }
        _ => Value::Null,
    }
}

/// JSON has no number for NaN or infinity, and Delta writes them as strings.
fn float(value: f64) -> Value {
    if value.is_finite() { value.into() } else { value.to_string().into() }
}
