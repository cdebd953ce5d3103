//! Values as messages show them.

use crate::model::{DataType, Value, text};

const MAX_CHARS: usize = 80;
const MAX_BYTES: usize = 40;

pub fn display_nullable(value: Option<&Value>, data_type: &DataType) -> String {
    value.map_or_else(|| "null".to_owned(), |value| display(value, data_type))
}

pub fn display(value: &Value, data_type: &DataType) -> String {
    match (value, data_type) {
        (Value::Int(days), DataType::Date) => {
            text::date(*days).unwrap_or_else(|| format!("day {days}"))
        }
        (Value::Int(time), _) if data_type.is_timestamp() => {
            text::timestamp(*time, ' ').unwrap_or_else(|| time.to_string())
        }
        (Value::Int(number), _) => number.to_string(),
        (Value::Decimal(unscaled), DataType::Decimal { scale, .. }) => {
            text::decimal(*unscaled, *scale)
        }
        (Value::Decimal(unscaled), _) => unscaled.to_string(),
        (Value::Bool(flag), _) => flag.to_string(),
        (Value::Float(number), _) => format!("{number:?}"),
        (Value::Text(text), _) => format!("{:?}", String::from_iter(text.chars().take(MAX_CHARS))),
        (Value::Bytes(bytes), _) => {
            format!("b\"{}\"", bytes[..bytes.len().min(MAX_BYTES)].escape_ascii())
        }
    }
}
