//! The aggregates that Snowflake is asked for, each with the answer that the source gives.
//!
//! Every aggregate is a number, because Snowflake's documentation is inconsistent about how the API
//! writes a timestamp.

use super::totals::Totals;
use crate::model::{DataType, Value, text};

/// The most digits of a number in Snowflake, and so of a sum.
const MAX_DIGITS: u8 = 38;
const SECONDS_PER_DAY: i128 = 86_400;
/// Snowflake may write a float with fewer digits than it has. These are the relative errors
/// allowed.
const FLOAT_PRECISION: f64 = 1e-6;
const DOUBLE_PRECISION: f64 = 1e-9;

pub struct Aggregate {
    pub name: &'static str,
    pub sql: String,
    expected: Expected,
}

enum Expected {
    Exact { unscaled: Option<i128>, scale: u8 },
    Near { value: Option<f64>, tolerance: f64 },
}

impl Aggregate {
    pub fn row_count(count: u64) -> Self {
        Self::count("row count", "*", count.into())
    }

    fn count(name: &'static str, of: &str, count: i128) -> Self {
        Self::exact(name, format!("COUNT({of})"), Some(count), 0)
    }

    fn exact(name: &'static str, sql: String, unscaled: Option<i128>, scale: u8) -> Self {
        Self { name, sql, expected: Expected::Exact { unscaled, scale } }
    }

    /// How Snowflake's answer differs from the source's, if it does. `None` stands for null.
    pub fn difference(&self, answer: Option<&str>) -> Option<String> {
        if self.expected.is_met_by(answer) {
            return None;
        }
        let answer = answer.unwrap_or("null");
        let expected = self.expected.text().unwrap_or_else(|| "null".to_owned());
        Some(format!("the {} is {answer:.50} in Snowflake and {expected} in the source", self.name))
    }
}

impl Expected {
    fn is_met_by(&self, answer: Option<&str>) -> bool {
        match (self, answer) {
            (Self::Exact { unscaled: None, .. } | Self::Near { value: None, .. }, _) => {
                answer.is_none()
            }
            (_, None) => false,
            (Self::Exact { unscaled, scale }, Some(answer)) => {
                text::parse_decimal(answer, MAX_DIGITS, *scale) == *unscaled
            }
            (Self::Near { value: Some(value), tolerance }, Some(answer)) => {
                answer.parse().is_ok_and(|answer| is_near(answer, *value, *tolerance))
            }
        }
    }

    fn text(&self) -> Option<String> {
        match *self {
            Self::Exact { unscaled, scale } => Some(text::decimal(unscaled?, scale)),
            Self::Near { value, .. } => Some(format!("{:?}", value?)),
        }
    }
}

fn is_near(answer: f64, expected: f64, tolerance: f64) -> bool {
    if !expected.is_finite() {
        return answer == expected;
    }
    // Rounding to fewer digits takes the greatest double to infinity.
    (answer.clamp(f64::MIN, f64::MAX) - expected).abs() <= tolerance
}

/// Whether [`of`] has anything for a column of this type.
pub fn covers(data_type: &DataType) -> bool {
    use DataType::{Geography, Geometry, Other, Struct, Variant, Void};
    !matches!(data_type, Struct | Variant | Void | Geometry(_) | Geography(_) | Other(_))
}

/// Whether Snowflake can add these values up without overflow, in whichever order.
pub fn can_sum(totals: &Totals) -> bool {
    totals.magnitude < 10u128.pow(MAX_DIGITS.into()) && totals.float_magnitude < f64::MAX / 2.0
}

/// The aggregates of the expression `x`. The totals of a list or map are those of its sizes.
pub fn of(data_type: &DataType, x: &str, totals: &Totals) -> Vec<Aggregate> {
    let numbers = |names, x: &str, scale| min_max_sum(names, x, scale, 1, totals);
    let plain = ["minimum", "maximum", "sum"];
    let micros = ["minimum in microseconds", "maximum in microseconds", "sum in microseconds"];
    let sizes = ["least size", "greatest size", "sum of sizes"];
    let checksum = |x: &str| {
        let sql = format!("SUM(TO_NUMBER(SUBSTR(SHA2({x}), 1, 8), 'XXXXXXXX'))");
        vec![Aggregate::exact("checksum", sql, (totals.count > 0).then_some(totals.sum), 0)]
    };
    let of_values = match data_type {
        DataType::Int | DataType::Long => numbers(plain, x, 0),
        DataType::Decimal { scale, .. } => numbers(plain, x, *scale),
        DataType::Float => floats(x, FLOAT_PRECISION, totals),
        DataType::Double => floats(x, DOUBLE_PRECISION, totals),
        DataType::Boolean => {
            vec![Aggregate::count("count of true", &format!("NULLIF({x}, FALSE)"), totals.sum)]
        }
        DataType::Date => {
            let names = ["minimum in seconds", "maximum in seconds", "sum in seconds"];
            min_max_sum(
                names,
                &format!("DATE_PART('epoch_second', {x})"),
                0,
                SECONDS_PER_DAY,
                totals,
            )
        }
        DataType::Time => {
            numbers(micros, &format!("DATEDIFF('microsecond', '00:00:00'::TIME, {x})"), 0)
        }
        DataType::Timestamp | DataType::TimestampNtz => {
            numbers(micros, &format!("DATE_PART('epoch_microsecond', {x})"), 0)
        }
        DataType::TimestampNanos | DataType::TimestampNtzNanos => {
            let names = ["minimum in nanoseconds", "maximum in nanoseconds", "sum in nanoseconds"];
            numbers(names, &format!("DATE_PART('epoch_nanosecond', {x})"), 0)
        }
        DataType::String => checksum(x),
        DataType::Binary | DataType::Fixed(_) => checksum(&format!("HEX_ENCODE({x})")),
        DataType::List => numbers(sizes, &format!("ARRAY_SIZE({x})"), 0),
        DataType::Map => numbers(sizes, &format!("MAP_SIZE({x})"), 0),
        _ => Vec::new(),
    };
    [Aggregate::count("count", x, totals.count.into())].into_iter().chain(of_values).collect()
}

/// `factor` converts the totals to the unit of `x`, such as days to seconds.
fn min_max_sum(
    [min_name, max_name, sum_name]: [&'static str; 3],
    x: &str,
    scale: u8,
    factor: i128,
    totals: &Totals,
) -> Vec<Aggregate> {
    let unscaled = |value: &Value| match value {
        Value::Decimal(unscaled) => Some(*unscaled),
        other => other.as_int().map(i128::from),
    };
    let range = totals.extremes.range.as_ref();
    let aggregate = |name, function: &str, value: Option<i128>| {
        let value = value.map(|value| value.saturating_mul(factor));
        Aggregate::exact(name, format!("{function}({x})"), value, scale)
    };
    let mut all = vec![
        aggregate(min_name, "MIN", range.and_then(|(least, _)| unscaled(least))),
        aggregate(max_name, "MAX", range.and_then(|(_, greatest)| unscaled(greatest))),
    ];
    if can_sum(totals) {
        all.push(aggregate(sum_name, "SUM", range.map(|_| totals.sum)));
    }
    all
}

/// In Snowflake NaN equals itself, and is greater than infinity.
fn floats(x: &str, precision: f64, totals: &Totals) -> Vec<Aggregate> {
    let number = format!("NULLIF({x}, 'NaN'::DOUBLE)");
    let bound = |name, function, value: Option<&Value>| {
        let value = match value {
            Some(Value::Float(value)) => Some(*value),
            _ => None,
        };
        let tolerance = value.unwrap_or_default().abs() * precision;
        let sql = format!("{function}({number})");
        Aggregate { name, sql, expected: Expected::Near { value, tolerance } }
    };
    let range = totals.extremes.range.as_ref();
    let mut all = vec![
        Aggregate::count("count without NaN", &number, (totals.count - totals.nans).into()),
        bound("minimum", "MIN", range.map(|(least, _)| least)),
        bound("maximum", "MAX", range.map(|(_, greatest)| greatest)),
    ];
    if can_sum(totals) {
        // Each addition rounds, and Snowflake adds in another order.
        let tolerance = totals.float_magnitude * (precision + totals.count as f64 * f64::EPSILON);
        all.push(Aggregate {
            name: "sum of finite values",
            sql: format!("COALESCE(SUM(IFF(ABS({x}) < 'inf'::DOUBLE, {x}, NULL)), 0)"),
            expected: Expected::Near { value: Some(totals.float_sum), tolerance },
        });
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The names of the aggregates that differ from these answers.
    fn differing(data_type: &DataType, values: &[Value], answers: &[&str]) -> Vec<&'static str> {
        let mut totals = Totals::default();
        for value in values {
            totals.add(value, 1);
        }
        let all = of(data_type, "x", &totals);
        assert_eq!(all.len(), answers.len());
        let differ = all.iter().zip(answers).filter(|(a, text)| a.difference(Some(text)).is_some());
        differ.map(|(aggregate, _)| aggregate.name).collect()
    }

    #[test]
    fn a_sum_is_exact_past_64_bits() {
        let (values, max) = ([Value::Int(i64::MAX), Value::Int(i64::MAX)], "9223372036854775807");
        assert!(
            differing(&DataType::Long, &values, &["2", max, max, "18446744073709551614"])
                .is_empty()
        );
        assert_eq!(
            differing(&DataType::Long, &values, &["2", max, max, "18446744073709551615"]),
            ["sum"]
        );
    }

    #[test]
    fn floats_may_be_rounded_but_infinity_is_not_near_anything() {
        let values = [f64::NEG_INFINITY, std::f64::consts::PI, f64::NAN].map(Value::Float);
        let check =
            |min, max| differing(&DataType::Double, &values, &["3", "2", min, max, "3.141592654"]);
        assert!(check("-inf", "3.141592654").is_empty());
        assert_eq!(check("-1e308", "3.1415927"), ["minimum", "maximum"]);
    }
}
