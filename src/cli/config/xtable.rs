//! Apache XTable's dataset file, read as a config file.

use super::yaml::{Data, Fault, Node};
use super::{File, Flags};

pub fn is_dataset_file(root: &Node) -> bool {
    matches!(&root.data, Data::Map(members) if members.iter().any(|((_, key), _)| ["datasets", "sourceFormat"].contains(&key.as_str())))
}

fn format(node: &Node, key: &str) -> Result<String, Fault> {
    match node.text(key)?.to_lowercase() {
        format if ["delta", "iceberg"].contains(&format.as_str()) => Ok(format),
        other => Err((
            node.line,
            format!("{key} has {}, and only DELTA and ICEBERG are supported", other.to_uppercase()),
        )),
    }
}

pub fn read(root: &Node) -> Result<File, Fault> {
    let members =
        root.members("XTable's dataset file", &["sourceFormat", "targetFormats", "datasets"])?;
    let items = |wanted: &'static str| {
        members.iter().filter(move |(key, _)| *key == wanted).flat_map(|(_, node)| node.items())
    };
    let sources = items("sourceFormat")
        .map(|node| format(node, "sourceFormat"))
        .collect::<Result<Vec<_>, _>>()?;
    let mut targets = items("targetFormats")
        .map(|node| format(node, "targetFormats"))
        .collect::<Result<Vec<_>, _>>()?;
    targets.retain(|target| !sources.contains(target));
    let [to] = &targets[..] else {
        return Err((
            root.line,
            "sourceFormat and targetFormats must be DELTA and ICEBERG, one each".into(),
        ));
    };
    let mut file =
        File { defaults: [("to".to_owned(), vec![to.clone()])].into(), tables: Vec::new() };
    for dataset in items("datasets") {
        // The metadata says where the data is and how it is partitioned, so those keys go unused.
        let known = ["tableBasePath", "tableName", "namespace", "tableDataPath", "partitionSpec"];
        let members = dataset.members("a dataset", &known)?;
        let get = |wanted| {
            members
                .iter()
                .find(|(key, _)| *key == wanted)
                .and_then(|(key, node)| node.text(key).ok())
        };
        let source = get("tableBasePath")
            .ok_or((dataset.line, "a dataset needs a tableBasePath".to_owned()))?;
        let name = format!(
            "{}.{}",
            get("namespace").unwrap_or("default"),
            get("tableName").unwrap_or("*")
        );
        let flags = get("namespace").or(get("tableName")).map(|_| ("name".to_owned(), vec![name]));
        file.tables.push((source.to_owned(), Flags::from_iter(flags)));
    }
    Ok(file)
}
