//! A YAML file as a tree of text that remembers its lines.

use saphyr::{MarkedYaml, YamlData, YamlLoader};
use saphyr_parser::{Event, Parser};

/// The loader recurses. No valid config comes near this.
const MAX_DEPTH: usize = 16;

/// A cause, and the line that it is on.
pub type Fault = (usize, String);

#[derive(Clone)]
pub struct Node {
    pub line: usize,
    pub data: Data,
}

#[derive(Clone)]
pub enum Data {
    /// As it was typed, with variables filled in: YAML must not turn `1.10` or `no` into something else.
    Text(String),
    List(Vec<Node>),
    /// Each key with its line.
    Map(Vec<((usize, String), Node)>),
    Nothing,
}

pub fn parse(text: &str) -> Result<Node, Fault> {
    let text = text.trim_start_matches('\u{feff}');
    let mut depth = 0;
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        match event {
            Event::SequenceStart(..) | Event::MappingStart(..) if depth == MAX_DEPTH => {
                return Err((span.start.line(), format!("it nests over {MAX_DEPTH} levels deep")));
            }
            Event::SequenceStart(..) | Event::MappingStart(..) => depth += 1,
            Event::SequenceEnd | Event::MappingEnd => depth -= 1,
            _ => {}
        }
    }
    let mut loader = YamlLoader::<MarkedYaml<'_>>::default();
    loader.early_parse(false);
    let parsed = Parser::new_from_str(text).load(&mut loader, true);
    if let Some(error) = parsed.as_ref().err().or(loader.error()) {
        return Err((error.marker().line(), error.info().to_owned()));
    }
    match &loader.into_documents()[..] {
        [] => Ok(Node { line: 1, data: Data::Nothing }),
        [only] => convert(only),
        [_, second, ..] => {
            Err((second.span.start.line(), "a second YAML document begins. Keep one".into()))
        }
    }
}

fn convert(yaml: &MarkedYaml<'_>) -> Result<Node, Fault> {
    let line = yaml.span.start.line();
    let data = match &yaml.data {
        YamlData::Representation(text, saphyr::ScalarStyle::Plain, _)
            if ["", "~", "null"].contains(&&**text) =>
        {
            Data::Nothing
        }
        YamlData::Representation(text, ..) => {
            Data::Text(expand(text).map_err(|cause| (line, cause))?)
        }
        YamlData::Sequence(items) => {
            Data::List(items.iter().map(convert).collect::<Result<_, _>>()?)
        }
        YamlData::Mapping(pairs) => {
            let mut members: Vec<((usize, String), Node)> = Vec::new();
            for (key, value) in pairs {
                let Node { line, data: Data::Text(key) } = convert(key)? else {
                    return Err((line, "a key must be plain text".into()));
                };
                members.push(((line, key), convert(value)?));
            }
            Data::Map(members)
        }
        _ => return Err((line, "this YAML is not supported. Use text, lists and maps".into())),
    };
    Ok(Node { line, data })
}

/// Fills in `${NAME}` and `${NAME:-default}`. `$${` stands for a plain `${`.
fn expand(mut text: &str) -> Result<String, String> {
    let mut expanded = String::new();
    while let Some((before, rest)) = text.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            expanded.extend([before, "${"]);
            text = rest;
            continue;
        }
        let (inside, after) =
            rest.split_once('}').ok_or("a ${ is not closed. Write $${ for a plain one")?;
        let (name, default) =
            inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        let value = std::env::var(name).ok().filter(|value| !value.is_empty() || default.is_none());
        let value = value.or(default.map(str::to_owned));
        expanded.extend([
            before,
            &value.ok_or_else(|| format!("the environment variable {name} is not set"))?,
        ]);
        text = after;
    }
    Ok(expanded + text)
}

impl Node {
    pub fn text(&self, what: &str) -> Result<&str, Fault> {
        match &self.data {
            Data::Text(text) => Ok(text),
            _ => Err((self.line, format!("{what} must be one value"))),
        }
    }

    /// A list's items. Anything else is a list of itself.
    pub fn items(&self) -> &[Node] {
        match &self.data {
            Data::List(items) => items,
            Data::Nothing => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// A map's members, after checking that each key is one of `known`.
    pub fn members(&self, what: &str, known: &[&str]) -> Result<Vec<(&str, &Node)>, Fault> {
        let members = match &self.data {
            Data::Map(members) => &members[..],
            Data::Nothing => &[],
            _ => return Err((self.line, format!("{what} must be a map of keys to values"))),
        };
        if let Some(((line, key), _)) =
            members.iter().find(|((_, key), _)| !known.contains(&key.as_str()))
        {
            let nearest = known.iter().min_by_key(|known| strsim::damerau_levenshtein(known, key));
            return Err((
                *line,
                format!("{key} is not a key of {what}. Did you mean {}?", nearest.unwrap_or(&"")),
            ));
        }
        Ok(members.iter().map(|((_, key), value)| (key.as_str(), value)).collect())
    }
}
