//! Finds and loads a catalog's tables, to use them as sources.

use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;

use super::api::RestApi;
use crate::catalog::client::escape;
use crate::catalog::{Properties, TableName};
use crate::error::{Error, Result};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Loaded {
    pub metadata_location: String,
    pub metadata: Value,
    pub(super) config: Option<Properties>,
    pub(super) storage_credentials: Option<Vec<StorageCredential>>,
}

#[derive(Deserialize)]
pub(super) struct StorageCredential {
    pub prefix: String,
    pub config: Properties,
}

impl RestApi {
    pub fn load_table(&self, name: &TableName) -> Result<Loaded> {
        let request = self.request(Method::GET, &self.table_path(name)?, None)?;
        let reply = self
            .client
            .execute(request.header("X-Iceberg-Access-Delegation", "vended-credentials"))?;
        match reply.is_no_such_table() {
            true => {
                Err(Error::Precondition(format!("the catalog has no table {name}. Check the name")))
            }
            false => reply.json(),
        }
    }

    pub fn list_tables(&self, namespace: &[String]) -> Result<Vec<TableName>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "kebab-case")]
        struct Page {
            identifiers: Option<Vec<Identifier>>,
            next_page_token: Option<String>,
        }
        #[derive(Deserialize)]
        struct Identifier {
            name: String,
        }
        let (mut tables, mut tokens) = (Vec::new(), std::collections::HashSet::new());
        // An empty token asks for the first page.
        let mut token = Some(String::new());
        while let Some(current) = token.filter(|token| tokens.insert(token.clone())) {
            let path = format!(
                "{}/tables?pageToken={}",
                self.namespace_path(namespace)?,
                escape(&current)
            );
            let page: Page = self.send(Method::GET, &path, None)?.json()?;
            let name =
                |Identifier { name }| TableName { namespace: namespace.to_vec(), table: name };
            tables.extend(page.identifiers.into_iter().flatten().map(name));
            token = page.next_page_token;
        }
        Ok(tables)
    }
}
