//! Keeps a Delta mirror registered in Unity Catalog, as an external table.
//!
//! Unity reads a table's rows from its log, and stores only the columns. Its API cannot change
//! those, so after a schema change the entry is dropped and created again, which deletes no file.

mod entry;
#[cfg(test)]
mod tests;

use std::any::Any;
use std::sync::Arc;

use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use super::client::{Client, escape};
use super::name::TableName;
use super::traits::{Catalog, OutOfStep};
use crate::error::{Error, Result};
use crate::format::delta::{Delta, DeltaMirror};
use crate::format::{Mirror, MirrorFormat, TableFormat};
use crate::http::{Reply, backoff};
use crate::model::Location;
use crate::storage::Storage;
use entry::{CreateTable, FullName, is_ours};

const API_PATH: &str = "/api/2.1/unity-catalog";
/// How often a publisher reads the entry and acts on it before giving up. A schema change takes
/// three rounds: one to drop, one to create and one to confirm.
const MAX_ROUNDS: u32 = 5;

pub struct UnityCatalog {
    client: Arc<Client>,
}

/// The entry that the catalog should have for the mirror at `root`.
struct WantedEntry<'a> {
    root: &'a Location,
    table: CreateTable,
}

impl UnityCatalog {
    pub fn new(client: Arc<Client>) -> Self {
        Self { client }
    }

    /// The user's URL may or may not include the API's path.
    fn url(&self, endpoint: &str) -> String {
        let server = self.client.url.split(API_PATH).next().unwrap_or_default();
        format!("{server}{API_PATH}/{endpoint}")
    }

    fn table_url(&self, table: &CreateTable) -> String {
        let FullName { name, catalog_name, schema_name } = &table.full_name;
        self.url(&format!("tables/{}", escape(&format!("{catalog_name}.{schema_name}.{name}"))))
    }

    /// A name of two levels takes its catalog from the `warehouse` property.
    fn full_name(&self, name: &TableName) -> Result<FullName> {
        match (&name.namespace[..], self.client.properties.get("warehouse")) {
            ([catalog, schema], _) | ([schema], Some(catalog)) => Ok(FullName {
                name: name.table.clone(),
                catalog_name: catalog.clone(),
                schema_name: schema.clone(),
            }),
            _ => Err(Error::Precondition(format!(
                "{name} is not a valid name in Unity Catalog. Give --name CATALOG.SCHEMA.TABLE"
            ))),
        }
    }

    /// `None` if the mirror has nothing to publish.
    fn wanted_entry<'a>(
        &self,
        name: &TableName,
        mirror: &'a dyn Mirror,
    ) -> Result<Option<WantedEntry<'a>>> {
        let delta_mirror = (mirror as &dyn Any).downcast_ref::<DeltaMirror>();
        let Some(metadata) = delta_mirror.and_then(DeltaMirror::committed_metadata) else {
            return Ok(None);
        };
        let Some(state) = mirror.state() else { return Ok(None) };
        let table = CreateTable::new(self.full_name(name)?, &state.mirror, &metadata);
        Ok(Some(WantedEntry { root: &state.mirror, table }))
    }

    fn register(&self, name: &TableName, mut wanted: WantedEntry<'_>) -> Result<()> {
        let url = self.table_url(&wanted.table);
        let mut last_error = Error::service(format!(
            "Unity Catalog accepted {name}, but its entry still differs from the mirror. \
             Check whether another process writes to that name"
        ));
        for round in 0..MAX_ROUNDS {
            let found = self.client.send(Method::GET, &url, None)?;
            let reply = if found.status == StatusCode::NOT_FOUND {
                self.check_is_unity(&found)?;
                self.create(&wanted.table)?
            } else {
                let stored: Value = found.json()?;
                if !is_ours(&stored, wanted.root) {
                    return Err(Error::Precondition(format!(
                        "{name} in Unity Catalog is another table, so it was left alone. \
                         Give another --name"
                    )));
                }
                if wanted.table.has_same_columns(&stored) {
                    return Ok(());
                }
                wanted.table.comment = Some(stored["comment"].clone());
                self.client.send(Method::DELETE, &url, None)?
            };
            if !reply.status.is_success() {
                last_error = reply.error();
                if !may_have_lost_race(&reply) {
                    break;
                }
                std::thread::sleep(backoff(round));
            }
        }
        Err(last_error)
    }

    /// Unity gives an error code with a 404, and a server that lacks the endpoint does not.
    fn check_is_unity(&self, not_found: &Reply) -> Result<()> {
        if !error_code(not_found).is_empty() {
            return Ok(());
        }
        Err(Error::Precondition(format!(
            "{} is not a Unity Catalog, which a Delta mirror needs. \
             Check the URL, or pass --to iceberg",
            self.client.url
        )))
    }

    fn create(&self, table: &CreateTable) -> Result<Reply> {
        let FullName { catalog_name, schema_name, .. } = &table.full_name;
        let schema = json!({"name": schema_name, "catalog_name": catalog_name});
        // If this is refused, either the schema exists or creating the table says what is wrong.
        self.client.send(Method::POST, &self.url("schemas"), Some(&schema))?;
        self.client.send(Method::POST, &self.url("tables"), Some(&json!(table)))
    }
}

fn error_code(reply: &Reply) -> String {
    reply.error_body().error_type
}

/// Whether another publisher may have created or dropped the entry first.
fn may_have_lost_race(reply: &Reply) -> bool {
    reply.status == StatusCode::NOT_FOUND || error_code(reply).ends_with("ALREADY_EXISTS")
}

impl Catalog for UnityCatalog {
    fn type_name(&self) -> &'static str {
        "unity"
    }

    fn accepts(&self, format: &dyn MirrorFormat) -> bool {
        format.name() == Delta.name()
    }

    fn publish(&self, name: &TableName, mirror: &dyn Mirror, _: &Storage) -> Result<bool> {
        let Some(wanted) = self.wanted_entry(name, mirror)? else { return Ok(false) };
        self.register(name, wanted)?;
        Ok(true)
    }

    fn difference(&self, name: &TableName, mirror: &dyn Mirror) -> Result<Option<OutOfStep>> {
        let Some(wanted) = self.wanted_entry(name, mirror)? else { return Ok(None) };
        let entry = |how: &str| format!("{name} in Unity Catalog {how}");
        let found = self.client.send(Method::GET, &self.table_url(&wanted.table), None)?;
        if found.status == StatusCode::NOT_FOUND {
            return Ok(Some(OutOfStep::Absent(entry("is missing"))));
        }
        let stored: Value = found.json()?;
        if !is_ours(&stored, wanted.root) {
            return Ok(Some(OutOfStep::Diverged(entry("is another table. Give another --name"))));
        }
        if !wanted.table.has_same_columns(&stored) {
            return Ok(Some(OutOfStep::Behind(entry("has other columns"))));
        }
        Ok(None)
    }
}
