//! Walks JSON text without building anything. Statistics are most of a log's bytes, and going
//! through `serde_json` takes twice as long.
//!
//! It reads valid JSON correctly, but it is not a validator. It gives `None` for an object that is
//! cut short or lacks its punctuation. It does not check the values that it steps over, so it takes
//! `tru` and `[}`, and it never looks at the text after the object.

use std::borrow::Cow;

pub struct JsonCursor<'a> {
    text: &'a str,
    position: usize,
}

impl<'a> JsonCursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, position: 0 }
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.position..]
    }

    /// The next byte that is not white space.
    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.rest().first()? {
                b' ' | b'\n' | b'\r' | b'\t' => self.position += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.position += usize::from(found);
        found
    }

    /// Calls `member` at each key of an object. It must read the key and its value.
    #[inline]
    pub fn object(&mut self, mut member: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        if !self.eat(b'{') {
            return None;
        }
        if self.eat(b'}') {
            return Some(());
        }
        loop {
            member(self)?;
            if !self.eat(b',') {
                return self.eat(b'}').then_some(());
            }
        }
    }

    /// Reads a key and its colon if the text goes on with exactly `"key":`.
    #[inline]
    pub fn eat_key(&mut self, spelled: &str) -> bool {
        let found = self.rest().starts_with(spelled.as_bytes());
        if found {
            self.position += spelled.len();
        }
        found
    }

    pub fn key(&mut self) -> Option<Cow<'a, str>> {
        let key = unquote(self.value()?)?;
        self.eat(b':').then_some(key)
    }

    /// The text of the next value, whatever it is.
    #[inline(always)]
    pub fn value(&mut self) -> Option<&'a str> {
        let first = self.peek()?;
        let start = self.position;
        match first {
            b'"' => self.skip_string()?,
            b'{' | b'[' => self.skip_nested()?,
            _ => {
                let is_end = |byte: &u8| matches!(byte, b',' | b'}' | b']' | ..=b' ');
                self.position +=
                    self.rest().iter().position(is_end).filter(|length| *length > 0)?;
            }
        }
        self.text.get(start..self.position)
    }

    #[inline]
    fn skip_string(&mut self) -> Option<()> {
        self.position += 1;
        loop {
            self.position += memchr::memchr2(b'"', b'\\', self.rest())?;
            match self.rest() {
                [b'\\', _, ..] => self.position += 2,
                [b'"', ..] => break,
                _ => return None,
            }
        }
        self.position += 1;
        Some(())
    }

    fn skip_nested(&mut self) -> Option<()> {
        let mut depth = 0usize;
        loop {
            match self.peek()? {
                b'"' => {
                    self.skip_string()?;
                    continue;
                }
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                _ => {}
            }
            self.position += 1;
            if depth == 0 {
                return Some(());
            }
        }
    }
}

/// The string that a value's text stands for, if it is one.
#[inline]
pub fn unquote(value: &str) -> Option<Cow<'_, str>> {
    let inner = value.strip_prefix('"')?.strip_suffix('"')?;
    if memchr::memchr(b'\\', inner.as_bytes()).is_none() {
        return Some(Cow::Borrowed(inner));
    }
    serde_json::from_str::<String>(value).ok().map(Cow::Owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn members(text: &str) -> Option<Vec<(String, &str)>> {
        let mut found = Vec::new();
        JsonCursor::new(text).object(|json| {
            found.push((json.key()?.into_owned(), json.value()?));
            Some(())
        })?;
        Some(found)
    }

    #[test]
    fn values_are_cut_out_whole_and_a_cut_text_is_rejected() {
        let text = r#" { "a\"é" : -1e5 ,"b":{"}":["\\", "\"]"]}, "c":"é\\"}"#;
        let wanted = [("a\"é", "-1e5"), ("b", r#"{"}":["\\", "\"]"]}"#), ("c", r#""é\\""#)];
        assert_eq!(members(text), Some(wanted.map(|(key, value)| (key.into(), value)).into()));
        for (end, _) in text.char_indices() {
            assert_eq!(members(&text[..end]), None, "{end}");
        }
    }
}
