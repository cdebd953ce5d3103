//! Decimals are parsed and printed as Arrow does it.

use arrow_array::StringArray;
use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, DecimalType};
use arrow_schema::DataType;
use fastrand::Rng;

use super::ours;
use crate::support::random::{self, for_each_seed, pick};

/// Arrow's cast rounds half away from zero, and gives null for a value that does not fit.
fn arrow_cast(text: &str, precision: u8, scale: u8) -> Option<i128> {
    let decimal = DataType::Decimal128(precision, scale.cast_signed());
    let cast = arrow_cast::cast(&StringArray::from(vec![text]), &decimal).unwrap();
    cast.as_primitive::<Decimal128Type>().iter().next().unwrap()
}

fn random_precision_and_scale(rng: &mut Rng) -> (u8, u8) {
    let precision = rng.u8(1..=38);
    (precision, rng.u8(..=precision))
}

/// A sign, the whole digits and the fraction. There may be a few more digits than the type holds,
/// and runs of nines make rounding carry.
fn random_parts(rng: &mut Rng, precision: u8, scale: u8) -> (&'static str, String, String) {
    let digits = pick(rng, &["0123456789", "9999999945", "0000000005"]);
    let whole = random::string(rng, digits, usize::from(precision - scale) + 1);
    let fraction = random::string(rng, digits, usize::from(scale) + 4);
    (pick(rng, &["", "-", "+"]), format!("0{whole}"), fraction)
}

#[test]
fn printed_decimals_are_arrows_and_parse_back() {
    for_each_seed(4, |_, rng| {
        for _ in 0..5000 {
            let (precision, scale) = random_precision_and_scale(rng);
            let unscaled = random::unscaled_decimal(rng, precision.into());
            let text = Decimal128Type::format_decimal(unscaled, precision, scale.cast_signed());
            assert_eq!(ours::decimal(unscaled, scale), text);
            assert_eq!(ours::parse_decimal(&text, precision, scale), Some(unscaled), "{text}");
        }
    });
}

#[test]
fn decimals_round_and_overflow_as_in_arrows_cast() {
    for_each_seed(4, |_, rng| {
        let mut overflows = 0;
        for _ in 0..5000 {
            let (precision, scale) = random_precision_and_scale(rng);
            let (sign, whole, fraction) = random_parts(rng, precision, scale);
            let plain = format!("{sign}{whole}.{fraction}");
            let expected = arrow_cast(&plain, precision, scale);
            overflows += u32::from(expected.is_none());

            // The cast takes no exponent, so the same number is also spelled with its point moved.
            let digits = format!("{whole}{fraction}");
            let (before, after) = digits.split_at(rng.usize(..=digits.len()));
            let exponent = whole.len().cast_signed() - before.len().cast_signed();
            let scientific = format!("{sign}{before}.{after}{}{exponent}", pick(rng, &['e', 'E']));
            let integer = format!("{sign}{digits}E-{}", fraction.len());
            for text in [plain, scientific, integer] {
                let parsed = ours::parse_decimal(&text, precision, scale);
                assert_eq!(parsed, expected, "{text} as decimal({precision},{scale})");
            }
        }
        assert!((100..2500).contains(&overflows), "{overflows} values did not fit");
    });
}

#[test]
fn an_exponent_adds_zeros_until_the_value_no_longer_fits() {
    for (digits, zeros) in ["0", "1", "-34"].into_iter().flat_map(|d| (0..60).map(move |z| (d, z)))
    {
        let expected = arrow_cast(&format!("{digits}{}", "0".repeat(zeros)), 38, 2);
        let text = format!("{digits}E+{zeros}");
        assert_eq!(ours::parse_decimal(&text, 38, 2), expected, "{text}");
    }
}

#[test]
fn damaged_decimals_cause_no_panic_and_are_accepted_only_with_arrows_value() {
    for_each_seed(4, |_, rng| {
        let mut compared = 0;
        for _ in 0..5000 {
            let (precision, scale) = random_precision_and_scale(rng);
            let (sign, whole, fraction) = random_parts(rng, precision, scale);
            let text = random::mutate(rng, &format!("{sign}{whole}.{fraction}"), "059.-+eE é");
            if let Some(parsed) = ours::parse_decimal(&text, precision, scale)
                && !text.contains(['e', 'E'])
            {
                let expected = arrow_cast(&text, precision, scale);
                assert_eq!(Some(parsed), expected, "{text} as decimal({precision},{scale})");
                compared += 1;
            }
        }
        assert!(compared > 500, "only {compared} values were compared");
    });
}

/// Arrow trims white space and reads a text without digits as zero. A Delta log holds neither.
#[test]
fn known_difference_white_space_and_text_without_digits_are_rejected() {
    for (text, value) in [(" 1", 100), (".", 0), ("-", 0)] {
        assert_eq!(arrow_cast(text, 5, 2), Some(value), "{text}");
        assert_eq!(ours::parse_decimal(text, 5, 2), None, "{text}");
    }
}
