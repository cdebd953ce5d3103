//! A column's default, which the model holds in Iceberg's JSON form.

use super::{DataType, Value, text};

/// `None` if `json` is no value of that type, or the type is nested or in nanoseconds.
pub fn parse_default(data_type: &DataType, json: &serde_json::Value) -> Option<Value> {
    Some(match data_type {
        DataType::Boolean => Value::Bool(json.as_bool()?),
        DataType::Int | DataType::Long => Value::Int(json.as_i64()?),
        DataType::Float => Value::Float((json.as_f64()? as f32).into()),
        DataType::Double => Value::Float(json.as_f64()?),
        DataType::Decimal { precision, scale } => {
            Value::Decimal(text::parse_decimal(json.as_str()?, *precision, *scale)?)
        }
        DataType::Date => Value::Int(text::parse_date(json.as_str()?)?),
        DataType::Time => Value::Int(text::parse_time(json.as_str()?)?),
        DataType::Timestamp | DataType::TimestampNtz => {
            let written = text::parse_timestamp(json.as_str()?)?;
            Value::Int(written.wall - written.offset.unwrap_or(0))
        }
        DataType::String => Value::Text(json.as_str()?.to_owned()),
        DataType::Uuid | DataType::Binary | DataType::Fixed(_) => {
            Value::Bytes(parse_hex(&json.as_str()?.replace('-', ""))?)
        }
        _ => return None,
    })
}

fn parse_hex(text: &str) -> Option<Vec<u8>> {
    let byte_at = |start: usize| u8::from_str_radix(text.get(start..start + 2)?, 16).ok();
    (0..text.len()).step_by(2).map(byte_at).collect()
}
