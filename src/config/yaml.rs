//! A YAML file as a tree of text, with line numbers for error messages.

use saphyr::{MarkedYaml, ScalarStyle, YamlData, YamlLoader};
use saphyr_parser::{Event, Parser};

use super::variables;

/// The loader is recursive, so deep nesting would overflow the stack. No valid config is this deep.
const MAX_DEPTH: usize = 16;

/// A mistake in the file.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct LineError {
    line: usize,
    message: String,
}

impl LineError {
    pub fn new(line: usize, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }
}

pub struct Node {
    pub line: usize,
    pub data: Data,
}

pub enum Data {
    /// A scalar as it was typed, with variables expanded. YAML's own typing would change values
    /// such as `1.10` and `007`.
    Text(String),
    List(Vec<Node>),
    Map(Vec<Entry>),
    Null,
}

/// A key of a map, and its value.
pub struct Entry {
    /// The line of the key. The value may begin on a later one.
    pub line: usize,
    pub key: String,
    pub value: Node,
}

pub fn parse(text: &str) -> Result<Node, LineError> {
    let text = text.trim_start_matches('\u{feff}');
    check_depth(text)?;
    let mut loader = YamlLoader::<MarkedYaml<'_>>::default();
    loader.early_parse(false);
    let parsed = Parser::new_from_str(text).load(&mut loader, true);
    if let Some(error) = parsed.as_ref().err().or(loader.error()) {
        return Err(LineError::new(error.marker().line(), error.info()));
    }
    match &loader.into_documents()[..] {
        [] => Ok(Node { line: 1, data: Data::Null }),
        [document] => convert(document),
        [_, second, ..] => Err(LineError::new(
            second.span.start.line(),
            "a second YAML document begins here. Merge it into the first",
        )),
    }
}

fn check_depth(text: &str) -> Result<(), LineError> {
    let mut depth = 0;
    // A syntax error ends this loop, and the loader reports it.
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        match event {
            Event::SequenceStart(..) | Event::MappingStart(..) => depth += 1,
            Event::SequenceEnd | Event::MappingEnd => depth -= 1,
            _ => {}
        }
        if depth > MAX_DEPTH {
            let message = format!("lists and maps are nested more than {MAX_DEPTH} levels deep");
            return Err(LineError::new(span.start.line(), message));
        }
    }
    Ok(())
}

fn convert(yaml: &MarkedYaml<'_>) -> Result<Node, LineError> {
    let line = yaml.span.start.line();
    let data = match &yaml.data {
        YamlData::Representation(text, ScalarStyle::Plain, _) if is_null(text) => Data::Null,
        YamlData::Representation(text, ..) => {
            let expanded = variables::expand(text, |name| std::env::var(name).ok());
            Data::Text(expanded.map_err(|message| LineError::new(line, message))?)
        }
        YamlData::Sequence(items) => {
            Data::List(items.iter().map(convert).collect::<Result<_, _>>()?)
        }
        YamlData::Mapping(pairs) => {
            let mut entries = Vec::new();
            for (key, value) in pairs {
                let Node { line: key_line, data: Data::Text(key) } = convert(key)? else {
                    return Err(LineError::new(line, "a key must be plain text"));
                };
                // The loader takes `a` and `"a"` for different keys.
                if find(&entries, &key).is_some() {
                    return Err(LineError::new(key_line, "duplicated key in mapping"));
                }
                entries.push(Entry { line: key_line, key, value: convert(value)? });
            }
            Data::Map(entries)
        }
        _ => {
            let message = "this YAML is not supported. Use text, lists and maps";
            return Err(LineError::new(line, message));
        }
    };
    Ok(Node { line, data })
}

fn is_null(text: &str) -> bool {
    matches!(text, "" | "~" | "null")
}

impl Node {
    pub fn error(&self, message: impl Into<String>) -> LineError {
        LineError::new(self.line, message)
    }

    /// A scalar's text. `what` names the node in the error.
    pub fn text(&self, what: &str) -> Result<&str, LineError> {
        match &self.data {
            Data::Text(text) => Ok(text),
            _ => Err(self.error(format!("{what} must be one value"))),
        }
    }

    /// A list's items. A scalar or a map counts as a list of one item.
    pub fn items(&self) -> &[Node] {
        match &self.data {
            Data::List(items) => items,
            Data::Null => &[],
            Data::Text(_) | Data::Map(_) => std::slice::from_ref(self),
        }
    }

    /// A map's entries, if all of its keys are known. `what` names the node in the error.
    pub fn entries(&self, what: &str, known_keys: &[&str]) -> Result<&[Entry], LineError> {
        let entries = match &self.data {
            Data::Map(entries) => entries.as_slice(),
            Data::Null => &[],
            _ => return Err(self.error(format!("{what} must be a map of keys to values"))),
        };
        for Entry { line, key, .. } in entries {
            if !known_keys.contains(&key.as_str()) {
                let nearest = nearest_key(key, known_keys);
                let message = format!("{key} is not a key of {what}. Did you mean {nearest}?");
                return Err(LineError::new(*line, message));
            }
        }
        Ok(entries)
    }
}

/// The value of `key` in a map's entries.
pub fn find<'a>(entries: &'a [Entry], key: &str) -> Option<&'a Node> {
    entries.iter().find(|entry| entry.key == key).map(|entry| &entry.value)
}

fn nearest_key<'a>(key: &str, known_keys: &[&'a str]) -> &'a str {
    let distance = |known: &&str| strsim::damerau_levenshtein(known, key);
    known_keys.iter().copied().min_by_key(distance).unwrap_or_default()
}
