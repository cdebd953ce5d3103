//! Keeps a Delta mirror registered in Unity Catalog, as an external table.
//!
//! Unity reads a table's rows from its log, and stores only the columns. Its API cannot change
//! those, so after a schema change the entry is dropped and created again, which deletes no file.

use std::any::Any;
use std::sync::Arc;

use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use super::client::{Client, escape};
use super::name::TableName;
use super::traits::Catalog;
use crate::error::{Error, Result};
use crate::format::delta::{Delta, DeltaMirror};
use crate::format::{Mirror, MirrorFormat, TableFormat};
use crate::http::backoff;
use crate::model::Location;
use crate::storage::{Storage, is_same_place, parse_user_location};

const API: &str = "/api/2.1/unity-catalog";
const ROUNDS: u32 = 5;
/// The table property that marks an entry as ours, and holds the mirror's id.
const MARK: &str = "lakemirror.table-id";

pub struct UnityCatalog {
    client: Arc<Client>,
}

impl UnityCatalog {
    pub fn new(client: Arc<Client>) -> Self {
        Self { client }
    }
}

/// The mirror's directory and its committed `metaData` action.
fn committed(mirror: &dyn Mirror) -> Option<(&Location, Value)> {
    let metadata = (mirror as &dyn Any).downcast_ref::<DeltaMirror>()?.committed()?;
    Some((&mirror.state()?.mirror, metadata))
}

impl Catalog for UnityCatalog {
    fn type_name(&self) -> &'static str {
        "unity"
    }

    fn accepts(&self, format: &dyn MirrorFormat) -> bool {
        format.name() == Delta.name()
    }

    fn publish(&self, name: &TableName, mirror: &dyn Mirror, _: &Storage) -> Result<bool> {
        let Some((root, metadata)) = committed(mirror) else { return Ok(false) };
        register(&self.client, name, root, &metadata)?;
        Ok(true)
    }

    fn difference(&self, name: &TableName, mirror: &dyn Mirror) -> Result<Option<String>> {
        let Some((root, metadata)) = committed(mirror) else { return Ok(None) };
        difference(&self.client, name, root, &metadata)
    }
}

/// A mirror's entry as it should be, and where it is.
struct Entry {
    base: String,
    url: String,
    wanted: Value,
}

/// `metadata` is the mirror's `metaData` action, and `root` its directory.
fn entry(client: &Client, name: &TableName, root: &Location, metadata: &Value) -> Result<Entry> {
    let (catalog, schema) = match (&name.namespace[..], client.properties.get("warehouse")) {
        ([catalog, schema], _) | ([schema], Some(catalog)) => (catalog, schema),
        _ => {
            return Err(Error::Precondition(format!(
                "{name} is no name in Unity Catalog. Give --name CATALOG.SCHEMA.TABLE"
            )));
        }
    };
    let base = format!("{}{API}", client.url.split(API).next().unwrap_or_default());
    let url = format!("{base}/tables/{}", escape(&format!("{catalog}.{schema}.{}", name.table)));
    let wanted = json!({
        "name": name.table,
        "catalog_name": catalog,
        "schema_name": schema,
        "table_type": "EXTERNAL",
        "data_source_format": "DELTA",
        "storage_location": root.to_uri(),
        "columns": columns(metadata),
        "properties": {MARK: metadata["id"]},
    });
    Ok(Entry { base, url, wanted })
}

/// Whether an entry is one that we made for the mirror at `root`.
fn is_ours(entry: &Value, root: &Location) -> bool {
    let place = entry["storage_location"].as_str().and_then(|text| parse_user_location(text).ok());
    let decoded = |place: &Location| {
        Location::from_normal_form(percent_encoding::percent_decode_str(place).decode_utf8_lossy())
    };
    let mut spellings = place.iter().flat_map(|place| [place.clone(), decoded(place)]);
    spellings.any(|place| is_same_place(&place, root))
        && entry["table_type"] == "EXTERNAL"
        && !entry["properties"][MARK].is_null()
}

/// How the catalog's entry differs from the mirror, if it does.
fn difference(
    client: &Client,
    name: &TableName,
    root: &Location,
    metadata: &Value,
) -> Result<Option<String>> {
    let Entry { url, wanted, .. } = entry(client, name, root, metadata)?;
    let found = client.send(Method::GET, &url, None)?;
    let theirs = (found.status != StatusCode::NOT_FOUND).then(|| found.json()).transpose()?;
    let how = match theirs {
        None => "is missing. Run lakemirror sync",
        Some(theirs) if !is_ours(&theirs, root) => "is another table. Give another --name",
        Some(theirs) if shape(&theirs) != shape(&wanted) => {
            "has other columns. Run lakemirror sync"
        }
        Some(_) => return Ok(None),
    };
    Ok(Some(format!("{name} in Unity Catalog {how}")))
}

fn register(client: &Client, name: &TableName, root: &Location, metadata: &Value) -> Result<()> {
    let Entry { base, url, mut wanted } = entry(client, name, root, metadata)?;
    let mut trouble =
        Error::Precondition(format!("Unity Catalog does not keep what is sent for {name}"));
    for round in 0..ROUNDS {
        let found = client.send(Method::GET, &url, None)?;
        let sent = if found.status == StatusCode::NOT_FOUND {
            if found.details().0.is_empty() {
                return Err(Error::Precondition(format!(
                    "{} is no Unity Catalog, which a Delta mirror needs. Check the URL, or pass --to iceberg",
                    client.url
                )));
            }
            // If this is refused, either the schema exists or creating the table says what is wrong.
            client.send(
                Method::POST,
                &format!("{base}/schemas"),
                Some(
                    &json!({"name": wanted["schema_name"], "catalog_name": wanted["catalog_name"]}),
                ),
            )?;
            client.send(Method::POST, &format!("{base}/tables"), Some(&wanted))?
        } else {
            let theirs: Value = found.json()?;
            if !is_ours(&theirs, root) {
                return Err(Error::Precondition(format!(
                    "{name} in Unity Catalog is another table, so it was left alone. Give another --name"
                )));
            }
            if shape(&theirs) == shape(&wanted) {
                return Ok(());
            }
            wanted["comment"] = theirs["comment"].clone();
            client.send(Method::DELETE, &url, None)?
        };
        if !sent.status.is_success() {
            trouble = sent.error();
            // Another publisher may have been first, which the next round finds out.
            if !sent.details().0.ends_with("ALREADY_EXISTS") && sent.status != StatusCode::NOT_FOUND
            {
                break;
            }
            std::thread::sleep(backoff(round));
        }
    }
    Err(trouble)
}

/// What must be the same for an entry to be up to date.
fn shape(table: &Value) -> Vec<Value> {
    let mut columns: Vec<_> = table["columns"].as_array().into_iter().flatten().collect();
    columns.sort_by_key(|column| column["position"].as_i64());
    let field = |column: &Value| serde_json::from_str::<Value>(column["type_json"].as_str()?).ok();
    let about = |c: &Value| {
        json!([c["name"], c["nullable"], c["partition_index"], field(c).map(|f| f["type"].clone())])
    };
    columns.into_iter().map(about).collect()
}

fn columns(metadata: &Value) -> Vec<Value> {
    let schema: Value = serde_json::from_str(metadata["schemaString"].as_str().unwrap_or_default())
        .unwrap_or_default();
    let column = |(position, field): (usize, &Value)| {
        let text = sql_type(&field["type"]);
        let kind = field["type"].as_str().or(field["type"]["type"].as_str()).unwrap_or_default();
        let type_name = match kind.split('(').next().unwrap_or_default() {
            "integer" => "INT".to_owned(),
            "void" => "NULL".to_owned(),
            other => other.to_uppercase(),
        };
        let mut column = json!({
            "name": field["name"],
            "type_text": text,
            "type_json": field.to_string(),
            "type_name": type_name,
            "position": position,
            "nullable": field["nullable"],
        });
        if let Some(crate::model::DataType::Decimal { precision, scale }) =
            crate::model::DataType::parse_decimal(kind)
        {
            (column["type_precision"], column["type_scale"]) = (precision.into(), scale.into());
        }
        let mut partitions = metadata["partitionColumns"].as_array().into_iter().flatten();
        if let Some(index) = partitions.position(|name| *name == field["name"]) {
            column["partition_index"] = index.into();
        }
        column
    };
    schema["fields"].as_array().into_iter().flatten().enumerate().map(column).collect()
}

/// A Delta type as Spark's SQL writes it.
fn sql_type(kind: &Value) -> String {
    match (kind.as_str(), kind["type"].as_str()) {
        (Some("integer"), _) => "int".into(),
        (Some("long"), _) => "bigint".into(),
        (Some(name), _) => name.into(),
        (_, Some("array")) => format!("array<{}>", sql_type(&kind["elementType"])),
        (_, Some("map")) => {
            format!("map<{},{}>", sql_type(&kind["keyType"]), sql_type(&kind["valueType"]))
        }
        _ => {
            let member = |field: &Value| {
                let name = field["name"].as_str().unwrap_or_default().replace('`', "``");
                format!("`{name}`:{}", sql_type(&field["type"]))
            };
            let members: Vec<_> =
                kind["fields"].as_array().into_iter().flatten().map(member).collect();
            format!("struct<{}>", members.join(","))
        }
    }
}
