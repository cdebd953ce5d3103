//! A REST catalog's configuration and paths, and requests to them.

use std::sync::{Arc, OnceLock};

use reqwest::{Method, RequestBuilder};
use serde::{Deserialize, Serialize};

use crate::catalog::client::{Client, escape};
use crate::catalog::{Properties, TableName};
use crate::error::{Error, Result};
use crate::format::iceberg::metadata::TableMetadata;
use crate::http::Reply;

/// A server that takes idempotency keys says so with this property.
const IDEMPOTENCY_KEY_LIFETIME: &str = "idempotency-key-lifetime";
/// What joins the levels of a namespace in a path, unless the server names something else.
const DEFAULT_NAMESPACE_SEPARATOR: &str = "%1F";

pub struct RestApi {
    pub client: Arc<Client>,
    config: OnceLock<Properties>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct CatalogConfig {
    defaults: Option<Properties>,
    overrides: Option<Properties>,
    idempotency_key_lifetime: Option<String>,
}

/// Escapes a name for a URL's path. `.` and `..` would lead elsewhere, however they are escaped.
fn path_segment(name: &str) -> Result<String> {
    if name == "." || name == ".." {
        return Err(Error::Precondition(format!("{name} cannot be a name in a REST catalog")));
    }
    Ok(escape(name))
}

impl RestApi {
    pub fn new(client: Arc<Client>) -> Self {
        Self { client, config: OnceLock::new() }
    }

    /// The user's properties. The server's defaults fill in the rest, and its overrides prevail.
    pub fn config(&self) -> Result<&Properties> {
        if let Some(config) = self.config.get() {
            return Ok(config);
        }
        let mut url = format!("{}/v1/config", self.client.url);
        if let Some(warehouse) = self.client.properties.get("warehouse") {
            url += &format!("?warehouse={}", escape(warehouse));
        }
        let server: CatalogConfig = self.client.send(Method::GET, &url, None)?.json()?;
        let mut config = server.defaults.unwrap_or_default();
        config.extend(self.client.properties.clone());
        config.extend(server.overrides.unwrap_or_default());
        if let Some(lifetime) = server.idempotency_key_lifetime {
            config.insert(IDEMPOTENCY_KEY_LIFETIME.to_owned(), lifetime);
        }
        Ok(self.config.get_or_init(|| config))
    }

    pub fn namespace_path(&self, namespace: &[String]) -> Result<String> {
        let separator = self.config()?.get("namespace-separator");
        let separator = separator.map_or(DEFAULT_NAMESPACE_SEPARATOR, String::as_str);
        let levels: Vec<_> =
            namespace.iter().map(|level| path_segment(level)).collect::<Result<_>>()?;
        Ok(format!("namespaces/{}", levels.join(separator)))
    }

    pub fn table_path(&self, name: &TableName) -> Result<String> {
        let namespace = self.namespace_path(&name.namespace)?;
        Ok(format!("{namespace}/tables/{}", path_segment(&name.table)?))
    }

    /// Begins a request to a path under the catalog's prefix.
    pub fn request(&self, method: Method, path: &str) -> Result<RequestBuilder> {
        let config = self.config()?;
        let url = match config.get("prefix").map_or("", |prefix| prefix.trim_matches('/')) {
            "" => format!("{}/v1/{path}", self.client.url),
            prefix => format!("{}/v1/{prefix}/{path}", self.client.url),
        };
        let takes_key = method == Method::POST && config.contains_key(IDEMPOTENCY_KEY_LIFETIME);
        let mut request = self.client.request(method, &url, None);
        if takes_key {
            request = request.header("Idempotency-Key", uuid::Uuid::now_v7().to_string());
        }
        Ok(request)
    }

    pub fn get(&self, path: &str) -> Result<Reply> {
        self.client.execute(self.request(Method::GET, path)?)
    }

    /// An error means that no reply came, so the request may or may not have had its effect.
    pub fn post(&self, path: &str, body: &impl Serialize) -> Result<Reply> {
        self.client.execute(self.request(Method::POST, path)?.json(body))
    }

    /// The metadata of the entry `name`. `None` if the catalog has no such table.
    pub fn load_metadata(&self, name: &TableName) -> Result<Option<TableMetadata>> {
        #[derive(Deserialize)]
        struct Loaded {
            metadata: TableMetadata,
        }
        let reply = self.get(&self.table_path(name)?)?;
        if reply.is_no_such_table() {
            return Ok(None);
        }
        Ok(Some(reply.json::<Loaded>()?.metadata))
    }
}
