//! Sums and counts of a column's values, which do not depend on the order of its rows.

use aws_lc_rs::digest::{SHA256, digest};

use crate::model::Value;
use crate::parquet_file::ValueSummary;

/// Totals of the values that are not null. The column's type decides which of them are used.
#[derive(Default)]
pub struct Totals {
    pub count: u64,
    pub nans: u64,
    /// The least and the greatest value, if the values are numbers.
    pub extremes: ValueSummary,
    /// The sum of integers, unscaled decimals, booleans as 0 or 1, or the hashes of strings and
    /// bytes.
    pub sum: i128,
    /// The sum of their absolute values. No partial sum, in any order, is greater.
    pub magnitude: u128,
    /// The sum of the finite floats.
    pub float_sum: f64,
    /// The sum of their absolute values.
    pub float_magnitude: f64,
}

impl Totals {
    /// The totals of rows that all have one value, where `None` is null.
    pub fn of_constant(value: Option<&Value>, rows: u64) -> Self {
        let mut totals = Self::default();
        if let Some(value) = value {
            totals.add(value, rows);
        }
        totals
    }

    pub fn add(&mut self, value: &Value, times: u64) {
        if times == 0 {
            return;
        }
        self.count += times;
        let term = match value {
            Value::Float(float) if float.is_nan() => {
                self.nans += times;
                return;
            }
            Value::Float(float) if float.is_finite() => {
                self.float_sum += float * times as f64;
                self.float_magnitude += float.abs() * times as f64;
                0
            }
            Value::Float(_) => 0,
            Value::Bool(flag) => i128::from(*flag),
            Value::Int(int) => i128::from(*int),
            Value::Decimal(unscaled) => *unscaled,
            Value::Text(text) => hash(text.as_bytes()),
            Value::Bytes(bytes) => hash(&hex(bytes)),
        };
        if matches!(value, Value::Int(_) | Value::Decimal(_) | Value::Float(_)) {
            self.extremes.include(Some(value.clone()));
        }
        self.sum = self.sum.wrapping_add(term.wrapping_mul(times.into()));
        let size = term.unsigned_abs().saturating_mul(times.into());
        self.magnitude = self.magnitude.saturating_add(size);
    }

    pub fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.nans += other.nans;
        self.sum = self.sum.wrapping_add(other.sum);
        self.magnitude = self.magnitude.saturating_add(other.magnitude);
        self.float_sum += other.float_sum;
        self.float_magnitude += other.float_magnitude;
        if let Some((least, greatest)) = other.extremes.range {
            self.extremes.include(Some(least));
            self.extremes.include(Some(greatest));
        }
    }
}

/// The first 32 bits of the SHA-256, which Snowflake can compute too. Its `HASH` is not documented.
fn hash(bytes: &[u8]) -> i128 {
    digest(&SHA256, bytes).as_ref().iter().take(4).fold(0, |sum, byte| sum << 8 | i128::from(*byte))
}

/// Snowflake's `SHA2` is given bytes as the text that `HEX_ENCODE` makes of them.
fn hex(bytes: &[u8]) -> Vec<u8> {
    let digit = |nibble: u8| b"0123456789ABCDEF"[usize::from(nibble)];
    bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 0xF)]).collect()
}
