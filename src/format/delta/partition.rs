//! Partition values, which the log holds as text.

use chrono::{DateTime, TimeZone};
use chrono_tz::Tz;

use super::rules::table as rules;
use crate::error::{Error, Result};
use crate::model::text::{self, MICROS_PER_DAY, ParsedTimestamp};
use crate::model::{DataType, Field, Location, Value};

/// Parses a file's value for the partition column `field`. `zone` is the writer's time zone.
pub fn parse(
    field: &Field,
    text: &str,
    zone: Option<Tz>,
    log_file: &Location,
) -> Result<Option<Value>> {
    let timestamp = || {
        let midnight = || {
            Some(ParsedTimestamp { wall: text::parse_date(text)? * MICROS_PER_DAY, offset: None })
        };
        text::parse_timestamp(text).or_else(midnight)
    };
    let value = match &field.data_type {
        DataType::String => Some(Value::Text(text.to_owned())),
        DataType::Binary => Some(Value::Bytes(text.into())),
        _ if text.is_empty() => return Ok(None),
        DataType::Boolean => text.to_ascii_lowercase().parse().ok().map(Value::Bool),
        DataType::Int => text.parse::<i32>().ok().map(|int| Value::Int(int.into())),
        DataType::Long => text.parse().ok().map(Value::Int),
        DataType::Float => text.parse::<f32>().ok().map(|float| Value::Float(float.into())),
        DataType::Double => text.parse().ok().map(Value::Float),
        DataType::Decimal { precision, scale } => {
            text::parse_decimal(text, *precision, *scale).map(Value::Decimal)
        }
        DataType::Date => text::parse_date(text).map(Value::Int),
        DataType::TimestampNtz => timestamp().map(|written| Value::Int(written.wall)),
        DataType::Timestamp => match timestamp() {
            Some(ParsedTimestamp { wall, offset: Some(offset) }) => Some(Value::Int(wall - offset)),
            Some(ParsedTimestamp { wall, offset: None }) => Some(instant(field, text, wall, zone)?),
            None => None,
        },
        _ => None,
    };
    let invalid = || {
        format!(
            "{text:?} is not a valid {} for the partition column {}",
            field.data_type, field.name
        )
    };
    value.map(Some).ok_or_else(|| Error::corrupt(log_file, invalid()))
}

/// A value's text, if it has one that every reader parses.
pub fn text(data_type: &DataType, value: &Value) -> Option<String> {
    Some(match (value, data_type) {
        (Value::Bool(value), _) => value.to_string(),
        (Value::Int(days), DataType::Date) => text::date(*days)?,
        (Value::Int(micros), DataType::Timestamp) => text::timestamp(*micros, 'T')? + "Z",
        (Value::Int(micros), DataType::TimestampNtz) => text::timestamp(*micros, ' ')?,
        (Value::Int(value), _) => value.to_string(),
        (Value::Float(value), _) if value.is_infinite() => {
            value.to_string().replace("inf", "Infinity")
        }
        (Value::Float(value), DataType::Float) => format!("{:?}", *value as f32),
        (Value::Float(value), _) => format!("{value:?}"),
        (Value::Decimal(value), DataType::Decimal { scale, .. }) => text::decimal(*value, *scale),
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
    let instant =
        instant.ok_or_else(|| refuse(&format!("is a time that the clocks skipped in {zone}")))?;
    Ok(Value::Int(instant.timestamp_micros()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(data_type: DataType, text: &str, zone: Option<Tz>) -> Result<Option<Value>> {
        parse(&Field::new("p", data_type), text, zone, &Location::default())
    }

    #[test]
    fn empty_text_is_null_except_for_strings() {
        assert_eq!(value(DataType::Int, "", None).unwrap(), None);
        assert_eq!(value(DataType::String, "", None).unwrap(), Some(Value::Text(String::new())));
    }

    #[test]
    fn floats_are_parsed_at_their_width() {
        assert_eq!(value(DataType::Float, "0.1", None).unwrap(), Some(Value::Float(0.1f32.into())));
        assert!(value(DataType::Double, "NaN", None).unwrap().unwrap().is_nan());
    }

    #[test]
    fn a_zoneless_instant_needs_the_writers_zone() {
        let text = "1970-01-01 09:00:00";
        assert!(matches!(value(DataType::Timestamp, text, None), Err(Error::Refused(_))));
        assert_eq!(value(DataType::Timestamp, text, Some(Tz::Japan)).unwrap(), Some(Value::Int(0)));
        let skipped = value(DataType::Timestamp, "2024-03-31 02:30:00", Some(Tz::Europe__Berlin));
        assert!(matches!(skipped, Err(Error::Refused(_))));
    }
}
