//! Compares the statistics in a source's metadata with those in a file's footer.

use super::ValueSummary;
use crate::model::{ColumnStats, Value};

/// No writer cuts the bounds in a footer to fewer bytes than this.
const SHORTEST_CUT_BOUND: usize = 12;

/// Whether the footer shows a value outside the stated bounds.
pub fn bounds_are_contradicted(stated: &ColumnStats, footer: &ValueSummary) -> bool {
    let Some((least, greatest)) = &footer.range else { return false };
    let is_too_high = |lower: &Value| least < lower && !may_stand_for(least, lower);
    let is_too_low = |upper: &Value| greatest > upper && !may_stand_for(greatest, upper);
    stated.lower.as_ref().is_some_and(is_too_high) || stated.upper.as_ref().is_some_and(is_too_low)
}

/// Whether a footer's bound may be a wider form of the stated one.
fn may_stand_for(in_footer: &Value, stated: &Value) -> bool {
    match (in_footer, stated) {
        // Parquet widens a zero to both of its signs.
        (Value::Float(in_footer), Value::Float(stated)) => in_footer == stated,
        // A writer may cut a long bound, and raise the last character of an upper one.
        (Value::Text(in_footer), Value::Text(stated)) => {
            let mut characters = in_footer.chars();
            characters.next_back();
            in_footer.len() >= SHORTEST_CUT_BOUND && stated.starts_with(characters.as_str())
        }
        (Value::Bytes(in_footer), Value::Bytes(stated)) => {
            in_footer.len() >= SHORTEST_CUT_BOUND
                && stated.starts_with(&in_footer[..in_footer.len() - 1])
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contradicts([least, greatest]: [Value; 2], [lower, upper]: [Value; 2]) -> bool {
        let stated = ColumnStats { lower: Some(lower), upper: Some(upper), ..Default::default() };
        bounds_are_contradicted(&stated, &ValueSummary { nulls: 0, range: Some((least, greatest)) })
    }

    #[test]
    fn only_a_value_beyond_a_bound_contradicts_it() {
        let in_footer = || [3, 12].map(Value::Int);
        assert!(contradicts(in_footer(), [10, 12].map(Value::Int)));
        assert!(contradicts(in_footer(), [3, 11].map(Value::Int)));
        assert!(!contradicts(in_footer(), [0, 20].map(Value::Int)));
    }

    #[test]
    fn a_footer_may_widen_zeros_and_cut_long_text() {
        assert!(!contradicts([-0.0, 0.0].map(Value::Float), [0.0, -0.0].map(Value::Float)));
        let texts = |bounds: [&str; 2]| bounds.map(|text| Value::Text(text.into()));
        let cut = texts(["abcdefghijklmnop", "abcdefghijklmnoq"]);
        assert!(!contradicts(cut, texts(["abcdefghijklmnop-1", "abcdefghijklmnop-9"])));
        assert!(contradicts(texts(["a", "c"]), texts(["a", "b"])));
    }
}
