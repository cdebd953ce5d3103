//! Dates, times and timestamps are parsed and printed as `chrono` does it.

use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime};
use fastrand::Rng;

use super::ours;
use crate::support::random::{self, for_each_seed, pick};

const CHARACTERS: &str = "0123456789-+:.TZ é";
const MICROS_PER_MINUTE: i64 = 60_000_000;

/// The wall clock and the offset from UTC, both in microseconds.
type Timestamp = (i64, Option<i64>);

fn our_timestamp(text: &str) -> Option<Timestamp> {
    ours::parse_timestamp(text).map(|parsed| (parsed.wall, parsed.offset))
}

fn chrono_timestamp(text: &str) -> Option<Timestamp> {
    if let Ok(time) = text.parse::<DateTime<FixedOffset>>() {
        let offset = i64::from(time.offset().local_minus_utc()) * 1_000_000;
        return Some((time.timestamp_micros() + offset, Some(offset)));
    }
    let local = text.parse().or_else(|_| NaiveDateTime::parse_from_str(text, "%F %T%.f"));
    Some((local.ok()?.and_utc().timestamp_micros(), None))
}

fn chrono_date(text: &str) -> Option<i64> {
    Some(text.parse::<NaiveDate>().ok()?.to_epoch_days().into())
}

/// A date near 1970, near either end of the four-digit years, or anywhere in chrono's range.
fn random_date(rng: &mut Rng) -> NaiveDate {
    let all = NaiveDate::MIN.to_epoch_days() + 1..NaiveDate::MAX.to_epoch_days();
    let ranges = [-30_000..30_000, -719_600..-719_100, 2_932_800..2_933_000, 0..2_932_897, all];
    let days = pick(rng, &ranges);
    NaiveDate::from_epoch_days(rng.i32(days)).unwrap()
}

fn random_time(rng: &mut Rng) -> NaiveTime {
    let (any_second, any_nanos) = (rng.u32(..86_400), rng.u32(..1_000_000_000));
    let second = pick(rng, &[0, 86_399, any_second, any_second]);
    let nanos = pick(rng, &[0, 999_999_999, any_nanos, any_nanos / 1_000_000]);
    NaiveTime::from_num_seconds_from_midnight_opt(second, nanos).unwrap()
}

/// Seconds with no fraction, or with one of up to nine digits.
fn random_time_text(rng: &mut Rng) -> String {
    let text = random_time(rng).format("%T%.9f").to_string();
    text[..rng.usize(8..=text.len())].trim_end_matches('.').to_owned()
}

fn random_timestamp_text(rng: &mut Rng) -> String {
    let offset = FixedOffset::east_opt(rng.i32(-18 * 60..=18 * 60) * 60).unwrap().to_string();
    let (separator, zone) = (pick(rng, &['T', ' ']), pick(rng, &["", "Z", &offset]));
    format!("{}{separator}{}{zone}", random_date(rng), random_time_text(rng))
}

#[test]
fn every_month_and_day_of_a_year_is_parsed_or_rejected_alike() {
    for year in ["-0004", "0000", "0001", "1582", "1900", "2000", "2023", "9999", "+10000"] {
        for (month, day) in (0..=13).flat_map(|month| (0..=32).map(move |day| (month, day))) {
            for text in [format!("{year}-{month:02}-{day:02}"), format!("{year}-{month}-{day}")] {
                assert_eq!(ours::parse_date(&text), chrono_date(&text), "{text}");
            }
        }
    }
}

#[test]
fn what_chrono_prints_is_parsed_to_the_same_value() {
    for_each_seed(4, |_, rng| {
        for _ in 0..5000 {
            let date = random_date(rng);
            assert_eq!(ours::parse_date(&date.to_string()), Some(date.to_epoch_days().into()));

            let text = random_time_text(rng);
            let since_midnight = text.parse::<NaiveTime>().unwrap() - NaiveTime::MIN;
            assert_eq!(ours::parse_time(&text), since_midnight.num_microseconds(), "{text}");

            let text = random_timestamp_text(rng);
            assert_eq!(our_timestamp(&text), Some(chrono_timestamp(&text).unwrap()), "{text}");
        }
    });
}

#[test]
fn the_years_1_to_9999_are_printed_as_chrono_prints_them_and_others_not_at_all() {
    for_each_seed(4, |_, rng| {
        for _ in 0..5000 {
            let time = random_date(rng).and_time(random_time(rng));
            let is_printed = (1..=9999).contains(&time.year());
            let expected = is_printed.then(|| time.date().to_string());
            assert_eq!(ours::date(time.date().to_epoch_days().into()), expected);

            let separator = pick(rng, &['T', ' ']);
            let expected = time.format(&format!("%F{separator}%T%.6f")).to_string();
            let printed = ours::timestamp(time.and_utc().timestamp_micros(), separator);
            assert_eq!(printed, is_printed.then_some(expected));
        }
    });
    for extreme in [i64::MIN, i64::MAX] {
        assert_eq!((ours::date(extreme), ours::timestamp(extreme, 'T')), (None, None));
    }
}

/// Whether the text ends in an offset such as `+0010`, which is a known difference.
fn ends_in_offset_without_colon(text: &str) -> bool {
    let is_four_digits = |end: &str| end.len() == 4 && end.bytes().all(|b| b.is_ascii_digit());
    text.rsplit(['+', '-']).next().is_some_and(is_four_digits)
}

/// Each parser accepts some spellings that the other rejects, as the known differences show.
#[test]
fn damaged_text_causes_no_panic_and_has_one_value_if_both_accept_it() {
    for_each_seed(4, |_, rng| {
        let mut compared = [0, 0];
        for _ in 0..10_000 {
            let text = random_date(rng).to_string();
            let text = random::mutate(rng, &text, CHARACTERS);
            if let (Some(ours), Some(theirs)) = (ours::parse_date(&text), chrono_date(&text)) {
                assert_eq!(ours, theirs, "{text}");
                compared[0] += 1;
            }

            let text = random_timestamp_text(rng);
            let text = random::mutate(rng, &text, CHARACTERS);
            if let (Some(ours), Some(theirs)) = (our_timestamp(&text), chrono_timestamp(&text))
                && !ends_in_offset_without_colon(&text)
            {
                assert_eq!(ours, theirs, "{text}");
                compared[1] += 1;
            }
        }
        assert!(compared.iter().all(|count| *count > 1000), "{compared:?}");
    });
}

#[test]
fn an_offset_needs_no_colon() {
    let text = "1970-01-01T00:00:00+0001";
    assert_eq!(chrono_timestamp(text), Some((0, Some(MICROS_PER_MINUTE))));
    assert_eq!(our_timestamp(text), Some((0, Some(MICROS_PER_MINUTE))));
}

/// Neither specification uses these spellings. A bound in one of them is left out.
#[test]
fn known_difference_some_spellings_that_chrono_accepts_are_rejected() {
    for text in ["1970-01-01t00:00:00z", "1970-01-01 00:00:00 UTC", "1972-06-30T23:59:60Z"] {
        assert!(chrono_timestamp(text).is_some(), "{text}");
        assert_eq!(our_timestamp(text), None, "{text}");
    }
    for text in ["1-1-1", " 1970-01-01"] {
        assert!(chrono_date(text).is_some(), "{text}");
        assert_eq!(ours::parse_date(text), None, "{text}");
    }
}

/// Minutes and seconds may be left out, and a long year needs no sign.
#[test]
fn known_difference_some_spellings_that_chrono_rejects_are_accepted() {
    for (text, same_as) in [
        ("1970-01-01T01", "1970-01-01T01:00:00"),
        ("1970-01-01T01:02Z", "1970-01-01T01:02:00Z"),
        ("10000-01-01 00:00:00", "+10000-01-01 00:00:00"),
    ] {
        assert_eq!(chrono_timestamp(text), None, "{text}");
        assert_eq!(our_timestamp(text), Some(chrono_timestamp(same_as).unwrap()), "{text}");
    }
}
