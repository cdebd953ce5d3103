//! Prints values as the Delta protocol's "Partition Value Serialization" describes.

use arrow_array::types::{Decimal128Type, DecimalType};
use chrono::{DateTime, NaiveDate};
use fastrand::Rng;
use iceberg::spec::{Datum, PrimitiveLiteral as Literal, PrimitiveType};

use crate::support::random::pick;

/// One of the spellings that the value has. A timestamp without a zone is in UTC.
pub fn print(rng: &mut Rng, datum: &Datum) -> String {
    match (datum.literal(), datum.data_type()) {
        (Literal::Int(days), PrimitiveType::Date) => {
            NaiveDate::from_epoch_days(*days).unwrap().to_string()
        }
        (Literal::Long(micros), PrimitiveType::Timestamp | PrimitiveType::Timestamptz) => {
            let formats = match datum.data_type() {
                PrimitiveType::Timestamp => ["%F %T%.f", "%F %T%.6f"],
                _ => ["%F %T%.f", "%FT%T%.6fZ"],
            };
            DateTime::from_timestamp_micros(*micros)
                .unwrap()
                .format(pick(rng, &formats))
                .to_string()
        }
        (Literal::Int128(unscaled), PrimitiveType::Decimal { precision, scale }) => {
            Decimal128Type::format_decimal(*unscaled, *precision as u8, *scale as i8)
        }
        (Literal::Boolean(value), _) => value.to_string(),
        (Literal::Int(value), _) => value.to_string(),
        (Literal::Long(value), _) => value.to_string(),
        (Literal::Float(value), _) => as_java_prints_it(format!("{:?}", value.0)),
        (Literal::Double(value), _) => as_java_prints_it(format!("{:?}", value.0)),
        (Literal::String(text), _) => text.clone(),
        (Literal::Binary(bytes), _) => String::from_utf8(bytes.clone()).unwrap(),
        _ => panic!("Delta has no type for {datum:?}"),
    }
}

fn as_java_prints_it(float: String) -> String {
    float.replace('e', "E").replace("inf", "Infinity")
}
