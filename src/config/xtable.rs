//! Apache XTable's dataset file, read as a config file.

use super::yaml::{Data, Entry, LineError, Node, find};
use super::{Config, TableEntry};
use crate::model::Format;
use crate::options::Options;

const FILE_KEYS: [&str; 3] = ["sourceFormat", "targetFormats", "datasets"];

/// The last two are ignored: a table's metadata says where its data is and how it is partitioned.
const DATASET_KEYS: [&str; 5] =
    ["tableBasePath", "tableName", "namespace", "tableDataPath", "partitionSpec"];

pub fn is_dataset_file(root: &Node) -> bool {
    let Data::Map(entries) = &root.data else {
        return false;
    };
    find(entries, "datasets").is_some() || find(entries, "sourceFormat").is_some()
}

pub fn read(root: &Node) -> Result<Config, LineError> {
    let entries = root.entries("XTable's dataset file", &FILE_KEYS)?;
    let source_formats = formats(entries, "sourceFormat")?;
    let mut target_formats = formats(entries, "targetFormats")?;
    target_formats.retain(|format| !source_formats.contains(format));
    let [target_format] = target_formats[..] else {
        return Err(
            root.error("sourceFormat and targetFormats must be DELTA and ICEBERG, one each")
        );
    };

    let defaults = Options { to: Some(target_format), ..Options::default() };
    let tables = items(entries, "datasets")
        .iter()
        .map(|dataset| read_dataset(dataset, &defaults))
        .collect::<Result<_, _>>()?;
    Ok(Config { defaults, tables, ..Config::default() })
}

fn read_dataset(dataset: &Node, defaults: &Options) -> Result<TableEntry, LineError> {
    let entries = dataset.entries("a dataset", &DATASET_KEYS)?;
    let source = optional_text(entries, "tableBasePath")?
        .ok_or_else(|| dataset.error("a dataset needs a tableBasePath"))?;
    let namespace = optional_text(entries, "namespace")?;
    let table = optional_text(entries, "tableName")?;

    let mut options = defaults.clone();
    if namespace.is_some() || table.is_some() {
        options.name = Some(format!("{}.{}", namespace.unwrap_or("default"), table.unwrap_or("*")));
    }
    Ok(TableEntry { source: source.to_owned(), options })
}

fn formats(entries: &[Entry], key: &str) -> Result<Vec<Format>, LineError> {
    let parse = |node: &Node| match node.text(key)?.to_uppercase().as_str() {
        "DELTA" => Ok(Format::Delta),
        "ICEBERG" => Ok(Format::Iceberg),
        other => {
            Err(node.error(format!("{key} has {other}, and only DELTA and ICEBERG are supported")))
        }
    };
    items(entries, key).iter().map(parse).collect()
}

fn items<'a>(entries: &'a [Entry], key: &str) -> &'a [Node] {
    find(entries, key).map(Node::items).unwrap_or_default()
}

fn optional_text<'a>(entries: &'a [Entry], key: &str) -> Result<Option<&'a str>, LineError> {
    match find(entries, key) {
        None | Some(Node { data: Data::Null, .. }) => Ok(None),
        Some(node) => node.text(key).map(Some),
    }
}
