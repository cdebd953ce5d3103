//! Random values of every primitive type.

use fastrand::Rng;
use iceberg::spec::{Datum, PrimitiveType};

use super::random::{self, one_in, pick};

const MICROS_PER_DAY: i64 = 86_400_000_000;
/// From 0001-01-02 to 9999-12-30, so that a year has four digits in every time zone.
const DAYS: std::ops::Range<i32> = -719_161..2_932_896;

pub fn random_value(rng: &mut Rng, primitive: &PrimitiveType) -> Datum {
    match primitive {
        PrimitiveType::Boolean => Datum::bool(rng.bool()),
        // Shifting makes every length of Avro's variable-length integers likely.
        PrimitiveType::Int => Datum::int(rng.i32(..) >> rng.u32(..32)),
        PrimitiveType::Long => Datum::long(rng.i64(..) >> rng.u32(..64)),
        PrimitiveType::Float => Datum::float(random_float(rng, 38) as f32),
        PrimitiveType::Double => Datum::double(random_float(rng, 308)),
        PrimitiveType::Decimal { precision, .. } => {
            let unscaled = random::unscaled_decimal(rng, *precision);
            Datum::try_from_bytes(&unscaled.to_be_bytes(), primitive.clone()).unwrap()
        }
        PrimitiveType::Date => Datum::date(random_day(rng)),
        PrimitiveType::Time => Datum::time_micros(rng.i64(0..MICROS_PER_DAY)).unwrap(),
        PrimitiveType::Timestamp => Datum::timestamp_micros(random_micros(rng)),
        PrimitiveType::Timestamptz => Datum::timestamptz_micros(random_micros(rng)),
        PrimitiveType::TimestampNs => Datum::timestamp_nanos(rng.i64(..)),
        PrimitiveType::TimestamptzNs => Datum::timestamptz_nanos(rng.i64(..)),
        PrimitiveType::String => Datum::string(random_text(rng)),
        PrimitiveType::Uuid => Datum::uuid(uuid::Uuid::from_u128(rng.u128(..))),
        PrimitiveType::Fixed(length) => Datum::fixed((0..*length).map(|_| rng.u8(..))),
        // A Delta log can hold a binary partition value only if it is text.
        PrimitiveType::Binary => Datum::binary(random_text(rng).into_bytes()),
    }
}

/// A value, or null one time in six.
pub fn random_nullable(rng: &mut Rng, primitive: &PrimitiveType) -> Option<Datum> {
    (!one_in(rng, 6)).then(|| random_value(rng, primitive))
}

fn random_float(rng: &mut Rng, max_exponent: i32) -> f64 {
    if one_in(rng, 8) {
        return pick(rng, &[0.0, -0.0, 0.1, f64::NAN, f64::INFINITY, f64::NEG_INFINITY]);
    }
    (rng.f64() - 0.5) * 10f64.powi(rng.i32(-max_exponent..=max_exponent))
}

fn random_day(rng: &mut Rng) -> i32 {
    if one_in(rng, 4) { rng.i32(DAYS) } else { rng.i32(-1000..30_000) }
}

fn random_micros(rng: &mut Rng) -> i64 {
    let unit = pick(rng, &[1, 1000, 1_000_000]);
    i64::from(random_day(rng)) * MICROS_PER_DAY + rng.i64(0..MICROS_PER_DAY) / unit * unit
}

/// Text of under 32 bytes, which no Delta writer would truncate in its statistics.
fn random_text(rng: &mut Rng) -> String {
    let first = rng.alphanumeric();
    format!("{first}{}", random::string(rng, "az09 %/=\"\\\n}é€😀", 6))
}
