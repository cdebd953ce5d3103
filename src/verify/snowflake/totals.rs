//! What is added up of a column's values, in any order.

use aws_lc_rs::digest::{SHA256, digest};

use crate::model::Value;
use crate::parquet_file::ValueSummary;

/// Totals of the values that are not null. Which of them mean anything depends on their kind.
#[derive(Default)]
pub struct Totals {
    pub count: u64,
    pub nans: u64,
    /// Of numbers only.
    pub profile: ValueSummary,
    /// Of integers, unscaled decimals, booleans as 0 or 1, or the hashes of strings and bytes.
    pub sum: i128,
    /// The same without signs: no order of adding reaches more.
    pub magnitude: u128,
    /// The same two, of finite floats.
    pub float_sum: f64,
    pub float_magnitude: f64,
}

impl Totals {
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
            self.profile.include(Some(value.clone()));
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
        if let Some((least, greatest)) = other.profile.range {
            self.profile.include(Some(least));
            self.profile.include(Some(greatest));
        }
    }
}

/// The first 32 bits of the SHA-256, which Snowflake can compute too. Its own `HASH` is secret.
fn hash(bytes: &[u8]) -> i128 {
    digest(&SHA256, bytes).as_ref().iter().take(4).fold(0, |sum, byte| sum << 8 | i128::from(*byte))
}

/// As Snowflake's `HEX_ENCODE`, through which bytes reach its `SHA2`.
fn hex(bytes: &[u8]) -> Vec<u8> {
    let digit = |nibble: u8| b"0123456789ABCDEF"[usize::from(nibble)];
    bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect()
}
