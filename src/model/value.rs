//! A single value: a bound or a partition value.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

/// A non-null value. Its meaning comes from the column's [`DataType`](super::DataType).
#[derive(Debug, Clone)]
pub enum Value {
    Bool(bool),
    /// An integer, days since 1970, or the ticks of a time or timestamp.
    Int(i64),
    /// A `float` is held as the double of the same value.
    Float(f64),
    /// Unscaled.
    Decimal(i128),
    Text(String),
    Bytes(Vec<u8>),
}

impl Value {
    pub fn is_nan(&self) -> bool {
        matches!(self, Self::Float(value) if value.is_nan())
    }

    /// Whether it is a value that a 32-bit float can have.
    pub fn fits_in_f32(&self) -> bool {
        matches!(self, Self::Float(value) if value.is_nan() || f64::from(*value as f32) == *value)
    }

    pub fn as_int(&self) -> Option<i64> {
        if let Self::Int(value) = self { Some(*value) } else { None }
    }

    /// Reads a decimal's big-endian two's complement.
    pub fn decimal_from_bytes(bytes: &[u8]) -> Option<Self> {
        let sign = if *bytes.first()? >= 0x80 { -1 } else { 0 };
        let unscaled = bytes.iter().fold(sign, |sum: i128, byte| sum << 8 | i128::from(*byte));
        (bytes.len() <= 16).then_some(Self::Decimal(unscaled))
    }

    /// A key that orders values of one type. -0.0 is below 0.0, and all NaNs are equal and highest.
    fn key(&self) -> (i128, &[u8]) {
        match self {
            Self::Bool(value) => (i128::from(*value), &[]),
            Self::Int(value) => (i128::from(*value), &[]),
            Self::Decimal(value) => (*value, &[]),
            Self::Float(value) if value.is_nan() => (i128::MAX, &[]),
            Self::Float(value) => {
                let magnitude = i128::from(value.abs().to_bits());
                (if value.is_sign_negative() { -magnitude - 1 } else { magnitude }, &[])
            }
            Self::Text(text) => (0, text.as_bytes()),
            Self::Bytes(bytes) => (0, bytes),
        }
    }
}

impl Ord for Value {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a.cmp(b),
            (Self::Decimal(a), Self::Decimal(b)) => a.cmp(b),
            _ => {
                let (a, b) = (self.key(), other.key());
                a.0.cmp(&b.0).then_with(|| a.1.cmp(b.1))
            }
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_are_totally_ordered() {
        let floats = [f64::NEG_INFINITY, -1.5, -0.0, 0.0, 1e-300, f64::INFINITY, -f64::NAN];
        assert!(floats.map(Value::Float).is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn decimals_keep_their_sign() {
        assert_eq!(Value::decimal_from_bytes(&[0xff, 0x38]), Some(Value::Decimal(-200)));
        assert_eq!(Value::decimal_from_bytes(&[0x00, 0xc8]), Some(Value::Decimal(200)));
        assert_eq!(Value::decimal_from_bytes(&[]), None);
    }
}
