//! Partition values, which the log holds as text.

use chrono::{DateTime, TimeZone};
use chrono_tz::Tz;

use crate::check::rules;
use crate::error::{Error, Result};
use crate::model::text::{self, MICROS_PER_DAY, Written};
use crate::model::{Field, Kind, Value};

/// Parses the value that `log` gives a file for `field`. `zone` is the writer's.
pub fn parse(field: &Field, text: &str, zone: Option<Tz>, log: &str) -> Result<Option<Value>> {
    let timestamp = || {
        let midnight =
            || Some(Written { wall: text::parse_date(text)? * MICROS_PER_DAY, offset: None });
        text::parse_timestamp(text).or_else(midnight)
    };
    let value = match &field.kind {
        Kind::String => Some(Value::Text(text.to_owned())),
        Kind::Binary => Some(Value::Bytes(text.into())),
        _ if text.is_empty() => return Ok(None),
        Kind::Boolean => text.to_ascii_lowercase().parse().ok().map(Value::Bool),
        Kind::Int => text.parse::<i32>().ok().map(|int| Value::Int(int.into())),
        Kind::Long => text.parse().ok().map(Value::Int),
        Kind::Float => text.parse::<f32>().ok().map(|float| Value::Float(float.into())),
        Kind::Double => text.parse().ok().map(Value::Float),
        Kind::Decimal { precision, scale } => {
            text::parse_decimal(text, *precision, *scale).map(Value::Decimal)
        }
        Kind::Date => text::parse_date(text).map(Value::Int),
        Kind::LocalTimestamp => timestamp().map(|written| Value::Int(written.wall)),
        Kind::Timestamp => match timestamp() {
            Some(Written { wall, offset: Some(offset) }) => Some(Value::Int(wall - offset)),
            Some(Written { wall, offset: None }) => Some(instant(field, text, wall, zone)?),
            None => None,
        },
        _ => None,
    };
    let invalid =
        || format!("{text:?} is no {} for the partition column {}", field.kind, field.name);
    value.map(Some).ok_or_else(|| Error::corrupt(log, invalid()))
}

/// A value's text, if it has one that every reader parses.
pub fn text(kind: &Kind, value: &Value) -> Option<String> {
    Some(match (value, kind) {
        (Value::Bool(value), _) => value.to_string(),
        (Value::Int(days), Kind::Date) => text::date(*days)?,
        (Value::Int(micros), Kind::Timestamp) => text::timestamp(*micros, 'T')? + "Z",
        (Value::Int(micros), Kind::LocalTimestamp) => text::timestamp(*micros, ' ')?,
        (Value::Int(value), _) => value.to_string(),
        (Value::Float(value), _) if value.is_infinite() => {
            value.to_string().replace("inf", "Infinity")
        }
        (Value::Float(value), Kind::Float) => format!("{:?}", *value as f32),
        (Value::Float(value), _) => format!("{value:?}"),
        (Value::Decimal(value), Kind::Decimal { scale, .. }) => text::decimal(*value, *scale),
        (Value::Text(text), _) => text.clone(),
        (Value::Bytes(bytes), _) => str::from_utf8(bytes).ok()?.to_owned(),
        (Value::Decimal(_), _) => return None,
    })
}

fn instant(field: &Field, text: &str, wall: i64, zone: Option<Tz>) -> Result<Value> {
    let refuse = |why: &str| {
        let message = format!("the value {text} of the partition column {} {why}", field.name);
        Error::from(rules::PARTITION_TIMEZONE.finding(message))
    };
    let zone = zone.ok_or_else(|| refuse("names no time zone"))?;
    let local = DateTime::from_timestamp_micros(wall).map(|time| time.naive_utc());
    // When the clocks go back, Spark too reads the text as the earlier of its two instants.
    let instant = local.and_then(|local| zone.from_local_datetime(&local).earliest());
    let instant = instant.ok_or_else(|| refuse(&format!("never happened in {zone}")))?;
    Ok(Value::Int(instant.timestamp_micros()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(kind: Kind, text: &str, zone: Option<Tz>) -> Result<Option<Value>> {
        parse(&Field::new("p", kind), text, zone, "log")
    }

    #[test]
    fn empty_text_is_null_except_for_strings() {
        assert_eq!(value(Kind::Int, "", None).unwrap(), None);
        assert_eq!(value(Kind::String, "", None).unwrap(), Some(Value::Text(String::new())));
    }

    #[test]
    fn floats_are_parsed_at_their_width() {
        assert_eq!(value(Kind::Float, "0.1", None).unwrap(), Some(Value::Float(0.1f32.into())));
        assert!(value(Kind::Double, "NaN", None).unwrap().unwrap().is_nan());
    }

    #[test]
    fn a_zoneless_instant_needs_the_writers_zone() {
        let text = "1970-01-01 09:00:00";
        assert!(matches!(value(Kind::Timestamp, text, None), Err(Error::Refused(_))));
        assert_eq!(value(Kind::Timestamp, text, Some(Tz::Japan)).unwrap(), Some(Value::Int(0)));
        let skipped = value(Kind::Timestamp, "2024-03-31 02:30:00", Some(Tz::Europe__Berlin));
        assert!(matches!(skipped, Err(Error::Refused(_))));
    }
}
