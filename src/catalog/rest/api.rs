//! The configuration and the paths of a REST catalog.

use std::sync::{Arc, OnceLock};

use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde_json::Value;

use crate::catalog::client::{Client, escape};
use crate::catalog::{Properties, TableName};
use crate::error::{Error, Result};
use crate::http::Reply;

/// A server that takes idempotency keys says so with this property.
const IDEMPOTENCY_KEY_LIFETIME: &str = "idempotency-key-lifetime";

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

/// A name as a segment of a URL's path. `.` and `..` would lead elsewhere, however they are escaped.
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

    /// The user's properties, laid over the server's defaults and under its overrides.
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
        let separator = self.config()?.get("namespace-separator").map_or("%1F", String::as_str);
        let levels: Vec<_> =
            namespace.iter().map(|level| path_segment(level)).collect::<Result<_>>()?;
        Ok(format!("namespaces/{}", levels.join(separator)))
    }

    pub fn table_path(&self, name: &TableName) -> Result<String> {
        let namespace = self.namespace_path(&name.namespace)?;
        Ok(format!("{namespace}/tables/{}", path_segment(&name.table)?))
    }

    /// Begins a request to a path under the catalog's prefix.
    pub fn request(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<RequestBuilder> {
        let config = self.config()?;
        let url = match config.get("prefix").map_or("", |prefix| prefix.trim_matches('/')) {
            "" => format!("{}/v1/{path}", self.client.url),
            prefix => format!("{}/v1/{prefix}/{path}", self.client.url),
        };
        let takes_key = method == Method::POST && config.contains_key(IDEMPOTENCY_KEY_LIFETIME);
        let mut request = self.client.request(method, &url, body);
        if takes_key {
            request = request.header("Idempotency-Key", uuid::Uuid::now_v7().to_string());
        }
        Ok(request)
    }

    /// An error means that no reply came, so the request may or may not have had its effect.
    pub fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Reply> {
        self.client.execute(self.request(method, path, body)?)
    }
}
