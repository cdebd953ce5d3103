//! The JSON cursor agrees with `serde_json` on valid JSON, and never panics on other text.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::value::RawValue;

use super::json_cursor::{JsonCursor, unquote};
use crate::support::random::{self, for_each_seed, one_in, pick};

const CHARACTERS: &str = "ab \"\\/{}[],:\n\t\u{0}\u{7f}é€😀";

fn white_space(rng: &mut Rng) -> String {
    if one_in(rng, 3) { random::string(rng, " \t\r\n", 2) } else { String::new() }
}

/// A string literal, with either the fewest escapes or nothing but `\u` escapes.
fn random_string(rng: &mut Rng) -> String {
    let text = random::string(rng, CHARACTERS, 6);
    if one_in(rng, 4) {
        let escapes: String = text.encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect();
        return format!("\"{escapes}\"");
    }
    serde_json::to_string(&text).unwrap()
}

fn random_value(rng: &mut Rng, depth: u32) -> String {
    let value = match rng.u8(..if depth == 0 { 4 } else { 6 }) {
        0 => pick(rng, &["null", "true", "false", "-0", "1E+2", r#""\/""#]).to_owned(),
        1 => rng.i64(..).to_string(),
        2 => format!("{:e}", rng.f64() - 0.5),
        3 => random_string(rng),
        4 => random_object(rng, depth - 1),
        _ => {
            let items: Vec<_> = (0..rng.u8(..4)).map(|_| random_value(rng, depth - 1)).collect();
            format!("[{}{}]", items.join(","), white_space(rng))
        }
    };
    format!("{}{value}{}", white_space(rng), white_space(rng))
}

fn random_object(rng: &mut Rng, depth: u32) -> String {
    let mut members = Vec::new();
    for _ in 0..rng.u8(..5) {
        let key = format!("{}{}{}", white_space(rng), random_string(rng), white_space(rng));
        members.push(format!("{key}:{}", random_value(rng, depth)));
    }
    format!("{{{}{}}}", members.join(","), white_space(rng))
}

/// The text of each member's value, by key.
type Members<'a> = BTreeMap<String, &'a str>;

/// Reads an object as the statistics reader does: it tries `expected_key` before it reads a key.
fn cursor_members<'a>(text: &'a str, expected_key: &str) -> Option<Members<'a>> {
    let spelled = format!("{}:", serde_json::to_string(expected_key).unwrap());
    let mut members = Members::new();
    JsonCursor::new(text).object(|cursor| {
        let key = if cursor.eat_key(&spelled) { expected_key.into() } else { cursor.key()? };
        members.insert(key.into_owned(), cursor.value()?);
        Some(())
    })?;
    Some(members)
}

fn serde_members(text: &str) -> Option<Members<'_>> {
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
    Some(members.into_iter().map(|(key, value)| (key, value.get())).collect())
}

/// Compares an object that `serde_json` reads, and then every object and string in it.
fn assert_same_members(rng: &mut Rng, text: &str, expected: &Members<'_>) {
    let expected_key = rng.choice(expected.keys()).map_or("", String::as_str);
    assert_eq!(cursor_members(text, expected_key).as_ref(), Some(expected), "{text}");
    for value in expected.values() {
        let string = serde_json::from_str::<String>(value).ok();
        assert_eq!(unquote(value).as_deref(), string.as_deref(), "{value}");
        match serde_members(value) {
            Some(members) => assert_same_members(rng, value, &members),
            // An object can fail here too, if one of its keys is half of a surrogate pair.
            None => assert_eq!(cursor_members(value, ""), None, "{value}"),
        }
    }
}

#[test]
fn valid_objects_have_the_members_that_serde_json_finds() {
    for_each_seed(4, |_, rng| {
        for _ in 0..1000 {
            let text = random_object(rng, 3);
            assert_same_members(rng, &text, &serde_members(&text).unwrap());
        }
    });
}

#[test]
fn damaged_objects_cause_no_panic_and_agree_if_they_are_still_valid() {
    for_each_seed(4, |_, rng| {
        let (mut valid, mut rejected) = (0, 0);
        for _ in 0..5000 {
            let text = random_object(rng, 2);
            let text = random::mutate(rng, &text, CHARACTERS);
            if let Some(expected) = serde_members(&text) {
                assert_same_members(rng, &text, &expected);
                valid += 1;
            } else if let Some(members) = cursor_members(&text, "a") {
                for value in members.values() {
                    assert!(unquote(value).is_none() || value.starts_with('"'), "{value}");
                }
            } else {
                rejected += 1;
            }
        }
        assert!(valid > 500 && rejected > 500, "{valid} were valid and {rejected} rejected");
    });
}

#[test]
fn an_object_that_is_cut_short_is_rejected() {
    for_each_seed(100, |_, rng| {
        let text = random_object(rng, 2);
        for (end, _) in text.char_indices() {
            assert_eq!(cursor_members(&text[..end], "a"), None, "{}", &text[..end]);
        }
    });
}

/// The cursor only finds where values end. It is the caller that parses the ones it needs.
#[test]
fn known_difference_some_invalid_text_is_accepted() {
    for (text, value) in [
        (r#"{"a":tru}"#, "tru"),
        (r#"{"a":[}}"#, "[}"),
        (r#"{"a":1} garbage"#, "1"),
        ("{\"a\":\"\n\"}", "\"\n\""),
    ] {
        assert_eq!(serde_members(text), None, "{text}");
        assert_eq!(cursor_members(text, ""), Some([("a".to_owned(), value)].into()), "{text}");
    }
}

/// A number or a literal ends at a delimiter, so one that ends the text is taken to be cut short.
/// Statistics are always an object, in which a delimiter follows every value.
#[test]
fn known_difference_a_scalar_at_the_end_of_the_text_is_rejected() {
    for text in ["1", "true", "null"] {
        assert!(serde_json::from_str::<&RawValue>(text).is_ok());
        assert_eq!(JsonCursor::new(text).value(), None);
        assert_eq!(JsonCursor::new(&format!("{text} ")).value(), Some(text));
    }
}
