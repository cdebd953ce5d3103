//! Partition values, which the log holds as text.

use std::str::FromStr;

use chrono::{DateTime, Datelike, TimeZone};
use chrono_tz::Tz;

use super::rules::table as rules;
use crate::error::{Error, Result};
use crate::model::text::{self, MICROS_PER_DAY, ParsedTimestamp};
use crate::model::{DataType, Field, Location, Value};

/// `chrono-tz` knows no change of the clocks after this year.
const LAST_YEAR_WITH_TRANSITIONS: i32 = 2099;

/// Parses a file's value for the partition column `field`. `zone` is the writer's time zone.
pub fn parse(
    field: &Field,
    text: &str,
    zone: Option<Tz>,
    log_file: &Location,
) -> Result<Option<Value>> {
    let value = match &field.data_type {
        DataType::String => Some(Value::Text(text.to_owned())),
        DataType::Binary => Some(Value::Bytes(text.into())),
        _ if text.is_empty() => return Ok(None),
        _ => parse_trimmed(field, text.trim_ascii(), zone)?,
    };
    let invalid = || {
        format!(
            "{text:?} is not a valid {} for the partition column {}",
            field.data_type, field.name
        )
    };
    value.map(Some).ok_or_else(|| Error::corrupt(log_file, invalid()))
}

/// Parses what is neither a string nor binary, in the spellings that Spark's cast accepts.
fn parse_trimmed(field: &Field, text: &str, zone: Option<Tz>) -> Result<Option<Value>> {
    Ok(match &field.data_type {
        DataType::Boolean => match text.to_ascii_lowercase().as_str() {
            "true" | "t" | "yes" | "y" | "1" => Some(Value::Bool(true)),
            "false" | "f" | "no" | "n" | "0" => Some(Value::Bool(false)),
            _ => None,
        },
        DataType::Int => text.parse::<i32>().ok().map(|int| Value::Int(int.into())),
        DataType::Long => text.parse().ok().map(Value::Int),
        DataType::Float => parse_float::<f32>(text).map(|float| Value::Float(float.into())),
        DataType::Double => parse_float(text).map(Value::Float),
        DataType::Decimal { precision, scale } => {
            text::parse_decimal(text, *precision, *scale).map(Value::Decimal)
        }
        // Whatever follows the date is ignored.
        DataType::Date => text.split([' ', 'T']).next().and_then(parse_day).map(Value::Int),
        DataType::TimestampNtz => {
            parse_clock(split_zone_name(text).0).map(|clock| Value::Int(clock.wall))
        }
        DataType::Timestamp => parse_instant(field, text, zone)?,
        _ => None,
    })
}

/// Java allows a letter for the type after the digits.
fn parse_float<T: FromStr>(text: &str) -> Option<T> {
    text.parse().ok().or_else(|| text.strip_suffix(['d', 'D', 'f', 'F'])?.parse().ok())
}

/// A year or a month alone stands for its first day.
fn parse_day(text: &str) -> Option<i64> {
    let has_whole_year = text.split('-').next().is_some_and(|year| year.len() == 4);
    let completed =
        |ending| text::parse_date(&format!("{text}{ending}")).filter(|_| has_whole_year);
    text::parse_date(text).or_else(|| completed("-01")).or_else(|| completed("-01-01"))
}

/// Splits off a zone's name, such as `UTC` or `America/New_York`, that follows the time.
fn split_zone_name(text: &str) -> (&str, Option<&str>) {
    let time_start = text.find(':').unwrap_or(text.len());
    match text[time_start..].find(|c: char| c.is_ascii_alphabetic()) {
        Some(length) if &text[time_start + length..] != "Z" => {
            let (clock, name) = text.split_at(time_start + length);
            (clock.trim_ascii_end(), Some(name))
        }
        _ => (text, None),
    }
}

/// A date alone stands for its midnight.
fn parse_clock(text: &str) -> Option<ParsedTimestamp> {
    let midnight =
        || Some(ParsedTimestamp { wall: parse_day(text)? * MICROS_PER_DAY, offset: None });
    text::parse_timestamp(text).or_else(midnight)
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

fn parse_instant(field: &Field, text: &str, writer_zone: Option<Tz>) -> Result<Option<Value>> {
    let refuse = |why: &str| {
        let message = format!("the value {text} of the partition column {} {why}", field.name);
        Error::from(rules::PARTITION_TIMEZONE.finding(message))
    };
    let (clock, zone_name) = split_zone_name(text);
    let Some(ParsedTimestamp { wall, offset }) = parse_clock(clock) else { return Ok(None) };
    let zone = match (offset, zone_name) {
        (Some(offset), None) => return Ok(Some(Value::Int(wall - offset))),
        (Some(_), Some(_)) => return Ok(None),
        (None, Some(name)) => name.parse().map_err(|_| refuse("names an unknown time zone"))?,
        (None, None) => writer_zone.ok_or_else(|| refuse("names no time zone"))?,
    };
    let offset = offset_micros(zone, wall)
        .ok_or_else(|| refuse(&format!("is a time that the clocks skipped in {zone}")))?;
    Ok(Some(Value::Int(wall - offset)))
}

/// How far a zone's clocks are ahead of UTC when they show `wall`. `None` if they never do.
fn offset_micros(zone: Tz, wall: i64) -> Option<i64> {
    let mut local = DateTime::from_timestamp_micros(wall)?.naive_utc();
    if local.year() > LAST_YEAR_WITH_TRANSITIONS {
        // The rules go by dates and weekdays, so a year with the same calendar has the same offsets.
        let earlier_years = (1..=LAST_YEAR_WITH_TRANSITIONS).rev();
        let mut same_dates = earlier_years.filter_map(|year| local.with_year(year));
        local = same_dates.find(|earlier| earlier.weekday() == local.weekday())?;
    }
    // When the clocks go back, Spark too reads the text as the earlier of its two instants.
    let instant = zone.from_local_datetime(&local).earliest()?;
    Some(local.and_utc().timestamp_micros() - instant.timestamp_micros())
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
    fn spellings_that_spark_accepts_are_parsed() {
        let noon = 1_705_320_000 * text::MICROS_PER_SECOND;
        for (data_type, text, expected) in [
            (DataType::Timestamp, "2024-01-15 12:00:00 UTC", Value::Int(noon)),
            (DataType::Date, "1970-02", Value::Int(31)),
            (DataType::Date, "1971", Value::Int(365)),
            (DataType::Double, "1.5d", Value::Float(1.5)),
            (DataType::Timestamp, "2024-01-15T07:00:00.000000 America/New_York", Value::Int(noon)),
            (DataType::Timestamp, "2024-01-15 17:30:00+0530", Value::Int(noon)),
            (DataType::TimestampNtz, "2024-01-15 12:00:00 Japan", Value::Int(noon)),
            (DataType::Date, "1970-01-02 00:00:00", Value::Int(1)),
            (DataType::Int, " 7 ", Value::Int(7)),
            (DataType::Boolean, "Y", Value::Bool(true)),
        ] {
            assert_eq!(value(data_type, text, None).unwrap(), Some(expected), "{text}");
        }
        let unknown = value(DataType::Timestamp, "2024-01-15 12:00:00.000000 PST", Some(Tz::UTC));
        assert!(matches!(unknown, Err(Error::Refused(_))));
    }

    #[test]
    fn summer_time_goes_on_after_2099() {
        let in_berlin = |text| value(DataType::Timestamp, text, Some(Tz::Europe__Berlin)).unwrap();
        assert_eq!(in_berlin("2100-07-01 12:00:00"), in_berlin("2100-07-01T10:00:00Z"));
        assert_eq!(in_berlin("2400-02-29 12:00:00"), in_berlin("2400-02-29T11:00:00Z"));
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
