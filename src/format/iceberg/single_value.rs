//! Iceberg's binary form of a single value, in which bounds are stored.

use crate::model::{DataType, Value};

/// Calls `use_bytes` with the binary form of `value`.
#[inline]
pub fn with_bytes<T>(data_type: &DataType, value: &Value, use_bytes: impl FnOnce(&[u8]) -> T) -> T {
    match (value, data_type) {
        (Value::Bool(value), _) => use_bytes(&[u8::from(*value)]),
        (Value::Int(value), DataType::Int | DataType::Date) => {
            use_bytes(&(*value as i32).to_le_bytes())
        }
        (Value::Int(value), _) => use_bytes(&value.to_le_bytes()),
        (Value::Float(value), DataType::Float) => use_bytes(&(*value as f32).to_le_bytes()),
        (Value::Float(value), _) => use_bytes(&value.to_le_bytes()),
        (Value::Decimal(value), _) => {
            // Two's complement in the fewest bytes that keep one sign bit.
            let sign_bits = if *value < 0 { value.leading_ones() } else { value.leading_zeros() };
            use_bytes(&value.to_be_bytes()[(sign_bits as usize - 1) / 8..])
        }
        (Value::Text(text), _) => use_bytes(text.as_bytes()),
        (Value::Bytes(bytes), _) => use_bytes(bytes),
    }
}

/// Reads a bound. Its length tells whether it was written before the column was promoted.
#[inline]
pub fn from_bytes(data_type: &DataType, bytes: &[u8]) -> Option<Value> {
    let int = || Some(i64::from(i32::from_le_bytes(bytes.try_into().ok()?)));
    let long = || Some(i64::from_le_bytes(bytes.try_into().ok()?));
    let float = || Some(f64::from(f32::from_le_bytes(bytes.try_into().ok()?)));
    let double = || Some(f64::from_le_bytes(bytes.try_into().ok()?));
    match data_type {
        DataType::Boolean => Some(Value::Bool(*bytes.first()? != 0)),
        DataType::Int | DataType::Date => int().map(Value::Int),
        DataType::Long => long().or_else(int).map(Value::Int),
        DataType::Time | DataType::Timestamp | DataType::TimestampNtz => long().map(Value::Int),
        DataType::TimestampNanos | DataType::TimestampNtzNanos => long().map(Value::Int),
        DataType::Float => float().map(Value::Float),
        DataType::Double => double().or_else(float).map(Value::Float),
        DataType::Decimal { .. } => Value::decimal_from_bytes(bytes),
        DataType::String => str::from_utf8(bytes).ok().map(|text| Value::Text(text.to_owned())),
        DataType::Binary | DataType::Fixed(_) | DataType::Uuid => {
            Some(Value::Bytes(bytes.to_vec()))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decimal_takes_the_fewest_bytes() {
        let data_type = DataType::Decimal { precision: 9, scale: 0 };
        let cases: [(i128, &[u8]); 5] =
            [(0, &[0]), (-1, &[0xff]), (127, &[0x7f]), (128, &[0, 0x80]), (-129, &[0xff, 0x7f])];
        for (value, bytes) in cases {
            assert_eq!(with_bytes(&data_type, &Value::Decimal(value), <[u8]>::to_vec), bytes);
            assert_eq!(from_bytes(&data_type, bytes), Some(Value::Decimal(value)));
        }
    }

    #[test]
    fn a_bound_from_before_a_promotion_is_widened() {
        assert_eq!(from_bytes(&DataType::Long, &(-2i32).to_le_bytes()), Some(Value::Int(-2)));
        let tenth = from_bytes(&DataType::Double, &0.1f32.to_le_bytes());
        assert_eq!(tenth, Some(Value::Float(0.1f32.into())));
        assert_eq!(from_bytes(&DataType::TimestampNtz, &1i32.to_le_bytes()), None);
    }
}
