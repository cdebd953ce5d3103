//! Lists and loads a catalog's tables, to use them as sources.

use std::collections::HashSet;

use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;

use super::api::RestApi;
use crate::catalog::client::escape;
use crate::catalog::{Properties, TableName};
use crate::error::{Error, Result};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct LoadTableResult {
    pub metadata_location: String,
    /// This stays JSON until the source has normalized it.
    pub metadata: Value,
    pub config: Option<Properties>,
    pub storage_credentials: Option<Vec<StorageCredential>>,
}

#[derive(Deserialize)]
pub struct StorageCredential {
    pub prefix: String,
    pub config: Properties,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct ListTablesResponse {
    identifiers: Option<Vec<TableIdentifier>>,
    next_page_token: Option<String>,
}

#[derive(Deserialize)]
struct TableIdentifier {
    name: String,
}

impl LoadTableResult {
    /// The table's directory, as its metadata records it.
    pub fn table_location(&self) -> &str {
        self.metadata["location"].as_str().unwrap_or_default()
    }
}

/// Loads a table, and asks for credentials to read its files.
pub fn load(api: &RestApi, name: &TableName) -> Result<LoadTableResult> {
    let request = api.request(Method::GET, &api.table_path(name)?)?;
    let request = request.header("X-Iceberg-Access-Delegation", "vended-credentials");
    let reply = api.client.execute(request)?;
    if reply.is_no_such_table() {
        let message = format!("the catalog has no table {name}. Check the name");
        return Err(Error::Precondition(message));
    }
    reply.json()
}

pub fn list(api: &RestApi, namespace: &[String]) -> Result<Vec<TableName>> {
    let namespace_path = api.namespace_path(namespace)?;
    let mut tables = Vec::new();
    let mut used_tokens = HashSet::new();
    // An empty token asks for the first page. A token that comes again would make an endless loop.
    let mut token = String::new();
    while used_tokens.insert(token.clone()) {
        let path = format!("{namespace_path}/tables?pageToken={}", escape(&token));
        let page: ListTablesResponse = api.get(&path)?.json()?;
        for identifier in page.identifiers.unwrap_or_default() {
            tables.push(TableName { namespace: namespace.to_vec(), table: identifier.name });
        }
        let Some(next_token) = page.next_page_token else { break };
        token = next_token;
    }
    Ok(tables)
}
