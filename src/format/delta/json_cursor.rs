//! Walks JSON text without building anything. Statistics are most of a log's bytes, and going
//! through `serde_json` takes twice as long. Every method gives `None` for text that is not JSON.

use std::borrow::Cow;

pub struct JsonCursor<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> JsonCursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// The next byte that is not white space.
    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.rest().first()? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    /// Calls `member` at each key of an object, which must read the key and its value.
    #[inline]
    pub fn object(&mut self, mut member: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.eat(b'{').then_some(())?;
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
        self.at += if found { spelled.len() } else { 0 };
        found
    }

    pub fn key(&mut self) -> Option<Cow<'a, str>> {
        let key = unquote(self.value()?)?;
        self.eat(b':').then_some(key)
    }

    /// The text of the next value, whatever it is.
    #[inline(always)]
    pub fn value(&mut self) -> Option<&'a str> {
        let (first, start) = (self.peek()?, self.at);
        match first {
            b'"' => self.skip_string()?,
            b'{' | b'[' => self.skip_nested()?,
            _ => {
                let is_end = |byte: &u8| matches!(byte, b',' | b'}' | b']' | ..=b' ');
                self.at += self.rest().iter().position(is_end).filter(|length| *length > 0)?;
            }
        }
        self.text.get(start..self.at)
    }

    #[inline]
    fn skip_string(&mut self) -> Option<()> {
        self.at += 1;
        loop {
            self.at += memchr::memchr2(b'"', b'\\', self.rest())?;
            match self.rest() {
                [b'\\', _, ..] => self.at += 2,
                [b'"', ..] => break,
                _ => return None,
            }
        }
        self.at += 1;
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
            self.at += 1;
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
    match memchr::memchr(b'\\', inner.as_bytes()).is_some() {
        true => serde_json::from_str::<String>(value).ok().map(Cow::Owned),
        false => Some(Cow::Borrowed(inner)),
    }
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
