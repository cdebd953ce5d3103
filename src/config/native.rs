//! lakemirror's own config file: options under their flags' names, and a list of `tables`.

use serde::de::DeserializeOwned;
use serde::de::value::MapDeserializer;
use serde_json::Value;

use super::keys::keys_of;
use super::yaml::{Data, Entry, LineError, Node, find};
use super::{Config, TableEntry};
use crate::options::{CommandOptions, Options, ServerOptions, VerifyOptions};

const TABLES: &str = "tables";
const SOURCE: &str = "source";

pub fn read(root: &Node) -> Result<Config, LineError> {
    let known_keys = [
        keys_of::<Options>(),
        keys_of::<ServerOptions>(),
        keys_of::<VerifyOptions>(),
        keys_of::<CommandOptions>(),
        &[TABLES],
    ];
    let entries = root.entries("the config", &known_keys.concat())?;
    let mut config = Config {
        defaults: deserialize(entries)?,
        tables: Vec::new(),
        server: deserialize(entries)?,
        verify: deserialize(entries)?,
        command: deserialize(entries)?,
    };
    if let Some(tables) = find(entries, TABLES) {
        for table in tables.items() {
            config.tables.push(read_table(table, entries, &config.defaults)?);
        }
    }
    Ok(config)
}

/// Reads an item of `tables`, which is either a source or a map of a source and its options.
fn read_table(
    table: &Node,
    top_level: &[Entry],
    defaults: &Options,
) -> Result<TableEntry, LineError> {
    if let Data::Text(source) = &table.data {
        return Ok(TableEntry { source: source.clone(), options: defaults.clone() });
    }
    let entries = table.entries("a table", &[keys_of::<Options>(), &[SOURCE]].concat())?;
    for entry in entries {
        reject_process_wide_option(entry)?;
    }
    let source = find(entries, SOURCE).ok_or_else(|| table.error("a table needs a source"))?;

    // Defaults are inherited by key, so that `recursive: false` or an empty list can cancel one.
    let inherited = top_level.iter().filter(|default| find(entries, &default.key).is_none());
    let mut options: Options = deserialize(inherited.chain(entries))?;
    options.inherit_settings(defaults);
    Ok(TableEntry { source: source.text(SOURCE)?.to_owned(), options })
}

fn reject_process_wide_option(entry: &Entry) -> Result<(), LineError> {
    if deserialize::<Options>([entry])?.has_process_wide_option() {
        let message = format!(
            "{} is not a key of a table, since it applies to the whole process. Move it to the top level",
            entry.key
        );
        return Err(LineError::new(entry.line, message));
    }
    Ok(())
}

/// Deserializes `T` from those of the entries that are its keys.
fn deserialize<'a, T: DeserializeOwned>(
    entries: impl IntoIterator<Item = &'a Entry>,
) -> Result<T, LineError> {
    let keys = keys_of::<T>();
    let mut values = Vec::new();
    for entry in entries {
        if keys.contains(&entry.key.as_str()) {
            values.push((entry, to_json(entry)?));
        }
    }
    // Serde stops at the first bad value, so an error is about the entry that it took last.
    let mut last_key = "";
    let mut last_line = 1;
    let pairs = values.into_iter().map(|(entry, value)| {
        last_key = &entry.key;
        last_line = entry.value.line;
        (entry.key.as_str(), value)
    });
    let result = T::deserialize(MapDeserializer::new(pairs));
    result.map_err(|cause| LineError::new(last_line, format!("{last_key}: {cause}")))
}

/// An option's value, which is text, a list of text, or a map of text.
fn to_json(option: &Entry) -> Result<Value, LineError> {
    match &option.value.data {
        Data::Null => Ok(Value::Null),
        Data::Text(text) => Ok(text.as_str().into()),
        Data::List(items) => {
            let what = format!("each item of {}", option.key);
            items.iter().map(|item| item.text(&what)).collect()
        }
        Data::Map(entries) => {
            let what = format!("each entry of {}", option.key);
            entries.iter().map(|entry| Ok((entry.key.as_str(), entry.value.text(&what)?))).collect()
        }
    }
}
