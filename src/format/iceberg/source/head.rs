//! Finds and reads the current metadata file of a table that someone else writes.

use crate::model::Location;
use std::collections::HashSet;
use std::io::Read;

use serde_json::{Value, json};

use crate::check::rules;
use crate::error::{Error, InFile, Optional, Result};
use crate::format::iceberg::metadata::{
    self, TableMetadata, hint_file, is_metadata_file, leading_number,
};
use crate::model::location::file_name;
use crate::parallel;
use crate::storage::Storage;

/// The most that a metadata file may decompress to.
const MAX_METADATA: u64 = 512 << 20;
/// How a Hadoop table's metadata files end, by their compression.
const ENDINGS: [&str; 3] = [".metadata.json", ".gz.metadata.json", ".metadata.json.gz"];

pub struct Head {
    pub file: Location,
    pub metadata: TableMetadata,
    /// Whether it was taken for the head only because no file is newer.
    pub is_guess: bool,
}

impl Head {
    /// Whether the directory `root` has any Iceberg metadata file.
    pub fn exists(storage: &Storage, root: &Location) -> Result<bool> {
        const PAGE: usize = 256;
        let directory = metadata::directory(root);
        if !storage.has_files(&directory)? {
            return Ok(false);
        }
        // The first page of a large directory may hold only manifests, and `v1` sorts after them.
        for (after, limit) in [("", PAGE), ("v", PAGE), ("", usize::MAX)] {
            if storage
                .list_up_to(&directory, after, limit)?
                .iter()
                .any(|name| is_metadata_file(name))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn of_file(storage: &Storage, file: &Location) -> Result<Self> {
        let bytes = storage.get(file)?;
        let mut plain = Vec::new();
        if bytes.starts_with(b"\x1f\x8b") {
            let decoder = flate2::bufread::MultiGzDecoder::new(&bytes[..]);
            if decoder.take(MAX_METADATA + 1).read_to_end(&mut plain).in_file(file)? as u64
                > MAX_METADATA
            {
                let limit = MAX_METADATA >> 20;
                return Err(Error::corrupt(file, format!("it decompresses to over {limit} MiB")));
            }
        }
        let json = serde_json::from_slice(if plain.is_empty() { &bytes } else { &plain });
        Self::of_json(file, json.in_file(file)?)
    }

    /// `json` is the content of `file`, of any format version.
    pub fn of_json(file: &Location, mut json: Value) -> Result<Self> {
        let version =
            json["format-version"].as_u64().ok_or("it has no format-version").in_file(file)?;
        if !(1..=3).contains(&version) {
            let message = format!("the table has Iceberg format version {version}");
            return Err(rules::UNSUPPORTED_FEATURE.finding(message).into());
        }
        if json["properties"]["encryption.key-id"].is_string()
            || json["encryption-keys"][0].is_object()
        {
            return Err(rules::ENCRYPTED.finding(format!("{file} has encryption keys")).into());
        }
        modernise(&mut json);
        let metadata: TableMetadata = serde_json::from_value(json).in_file(file)?;
        if metadata.schema(metadata.current_schema_id).is_none() {
            return Err(Error::corrupt(file, "its current schema is not among its schemas"));
        }
        if metadata.current_snapshot_id.is_some() && metadata.current_snapshot().is_none() {
            return Err(Error::corrupt(file, "its current snapshot is not among its snapshots"));
        }
        Ok(Self { file: file.to_owned(), metadata, is_guess: false })
    }

    /// By the version hint, or else the newest file if they all form one chain.
    pub fn of_directory(storage: &Storage, root: &Location) -> Result<Self> {
        let hint = storage.get(&hint_file(root)).optional()?.unwrap_or_default();
        let hint = String::from_utf8_lossy(&hint);
        let hint = hint.trim_start_matches('\u{feff}').trim();
        let find = |stem: &str, endings: &[&str]| -> Result<Option<Location>> {
            for ending in endings {
                let file = metadata::directory(root).join(format!("{stem}{ending}"));
                if storage.exists(&file)? {
                    return Ok(Some(file));
                }
            }
            Ok(None)
        };
        let mut found = None;
        if let Ok(number) = hint.parse::<u32>() {
            // A writer updates the hint after its commit, so the hint may be behind.
            for number in u64::from(number).. {
                let Some(next) = find(&format!("v{number}"), &ENDINGS)? else { break };
                found = Some(next);
            }
        } else if !hint.is_empty() && !hint.contains('/') {
            found = find(hint, &[ENDINGS[0], ENDINGS[1], ""])?;
        }
        match found {
            Some(file) => Self::of_file(storage, &file),
            None => Self::newest(storage, root),
        }
    }

    fn newest(storage: &Storage, root: &Location) -> Result<Self> {
        let directory = metadata::directory(root);
        let unclear = |why: String| {
            Error::Precondition(format!(
                "{directory} has no version hint, and {why}. Give the current metadata file as the \
                 source, or the table's catalog with --source-catalog"
            ))
        };
        let mut files = Vec::new();
        for name in storage.list(&directory, "")? {
            if is_metadata_file(&name) && !name.starts_with('.') {
                let number = leading_number(&name).parse::<u64>().ok();
                files.push((number.ok_or_else(|| unclear(format!("{name} has no number")))?, name));
            }
        }
        files.sort_unstable();
        let Some((last, newest)) = files.last() else {
            return Err(Error::Precondition(format!(
                "{root} is no table: it has neither a _delta_log nor Iceberg metadata files. Give a \
                 table's directory"
            )));
        };
        let read = |name: &str| Self::of_file(storage, &directory.join(name));
        let head = read(newest)?;
        let log = head.metadata.metadata_log.iter();
        let mut chain: HashSet<_> = log.map(|entry| file_name(&entry.metadata_file)).collect();
        chain.insert(newest);
        // The log is of limited length, so a file from before its start is in doubt only if
        // another has its number.
        let start = files
            .iter()
            .find(|(_, name)| chain.contains(name.as_str()))
            .map_or(*last, |file| file.0);
        let rivals =
            files.chunk_by(|a, b| a.0 == b.0).filter(|same| same.len() > 1 || same[0].0 >= start);
        let strays = rivals.flatten().filter(|(_, name)| !chain.contains(name.as_str()));
        parallel::map(strays, Storage::width(root), |(number, name)| {
            // Trying to create a table that exists leaves such a file behind.
            match *number == 0 && *last > 0 && read(name)?.metadata.snapshots.is_empty() {
                true => Ok(()),
                false => Err(unclear(format!("{newest} does not descend from {name}"))),
            }
        })?;
        Ok(Self { is_guess: true, ..head })
    }
}

/// Rewrites what only version 1, or only some writers, have into the one form that we parse.
fn modernise(json: &mut Value) {
    let Some(table) = json.as_object_mut() else { return };
    table.retain(|key, value| !value.is_null() && (key != "current-snapshot-id" || *value != -1));
    if let (None, Some(schema)) = (table.get("schemas"), table.get("schema").cloned()) {
        table.insert("current-schema-id".into(), json!(schema["schema-id"].as_i64().unwrap_or(0)));
        table.insert("schemas".into(), json!([schema]));
    }
    if !table.contains_key("partition-specs") {
        let fields = table.get("partition-spec").cloned().unwrap_or(json!([]));
        table.insert("partition-specs".into(), json!([{"spec-id": 0, "fields": fields}]));
    }
    if let (None, Some(location)) = (table.get("table-uuid"), table.get("location").cloned()) {
        table.insert("table-uuid".into(), location);
    }
    if let Some(main) = json["refs"]["main"].get("snapshot-id").cloned() {
        json["current-snapshot-id"] = main;
    }
    wrap_ids(json);
    for spec in json["partition-specs"].as_array_mut().into_iter().flatten() {
        let fields = spec.get_mut("fields").and_then(Value::as_array_mut).into_iter().flatten();
        for (id, field) in (1000..).zip(fields.filter_map(Value::as_object_mut)) {
            field.entry("field-id").or_insert(json!(id));
            if let Some([only]) =
                field.get("source-ids").and_then(Value::as_array).map(|ids| &ids[..])
            {
                field.insert("source-id".into(), only.clone());
            }
        }
    }
}

/// Some writers make snapshot ids unsigned. They are only ever compared, so any mapping will do.
fn wrap_ids(json: &mut Value) {
    let wrap = |record: &mut Value| {
        for (key, value) in record.as_object_mut().into_iter().flatten() {
            if let Some(id) = value.as_u64().filter(|_| key.ends_with("snapshot-id")) {
                *value = id.cast_signed().into();
            }
        }
    };
    wrap(json);
    for list in ["snapshots", "snapshot-log"] {
        json.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten().for_each(wrap);
    }
}
