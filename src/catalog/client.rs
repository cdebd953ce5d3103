//! Requests to a REST catalog.

use std::sync::OnceLock;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde_json::Value;

use super::auth::Auth;
use super::{Properties, TableName};
use crate::error::{Error, Result};
use crate::http::{Http, Reply, plain_url};
use crate::setting::Setting;

/// Everything but what a URL never needs to escape.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub struct Client {
    /// Without a trailing slash.
    pub url: String,
    /// The user's.
    pub own: Properties,
    http: Http,
    auth: Auth,
    /// Ours, merged with the server's.
    properties: OnceLock<Properties>,
}

pub(super) fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// A name as a segment of a URL's path, in which `.` and `..` would lead elsewhere however spelled.
fn segment(name: &str) -> Result<String> {
    match name {
        "." | ".." => Err(Error::Failed(format!("{name} cannot be a name in a REST catalog"))),
        _ => Ok(escape(name)),
    }
}

impl Client {
    /// Sends nothing yet.
    pub fn new(url: &str, settings: &[Setting]) -> Result<Self> {
        let (url, own) = (plain_url(url, "a catalog's URL")?, Setting::resolve(settings)?);
        let (http, auth) = (Http::new(&own)?, Auth::new(&url, settings)?);
        let url = url.as_str().trim_end_matches('/').to_owned();
        Ok(Self { url, own, http, auth, properties: OnceLock::new() })
    }

    /// The server's overrides beat our properties, which beat its defaults.
    pub fn properties(&self) -> Result<&Properties> {
        #[derive(Deserialize)]
        #[serde(rename_all = "kebab-case")]
        struct Config {
            defaults: Option<Properties>,
            overrides: Option<Properties>,
            idempotency_key_lifetime: Option<String>,
        }
        if let Some(properties) = self.properties.get() {
            return Ok(properties);
        }
        let query = self.own.get("warehouse").map(|name| format!("?warehouse={}", escape(name)));
        let url = format!("{}/v1/config{}", self.url, query.unwrap_or_default());
        let Config { defaults, overrides, idempotency_key_lifetime } =
            self.call(Method::GET, &url, None)?.json()?;
        let lifetime =
            idempotency_key_lifetime.map(|lifetime| [(IDEMPOTENCY.to_owned(), lifetime)].into());
        let layers = [defaults, Some(self.own.clone()), overrides, lifetime];
        Ok(self.properties.get_or_init(|| layers.into_iter().flatten().flatten().collect()))
    }

    pub fn namespace_path(&self, namespace: &[String]) -> Result<String> {
        let separator = self.properties()?.get("namespace-separator").map_or("%1F", String::as_str);
        let levels = namespace.iter().map(|level| segment(level)).collect::<Result<Vec<_>>>()?;
        Ok(format!("namespaces/{}", levels.join(separator)))
    }

    pub fn table_path(&self, name: &TableName) -> Result<String> {
        Ok(format!("{}/tables/{}", self.namespace_path(&name.namespace)?, segment(&name.table)?))
    }

    /// A request to a path under the catalog's prefix.
    pub(super) fn request(&self, method: Method, path: &str) -> Result<RequestBuilder> {
        let properties = self.properties()?;
        let prefix = properties.get("prefix").map_or("", |prefix| prefix.trim_matches('/'));
        let slash = if prefix.is_empty() { "" } else { "/" };
        let has_key = method == Method::POST && properties.contains_key(IDEMPOTENCY);
        let request =
            self.http.client.request(method, format!("{}/v1/{prefix}{slash}{path}", self.url));
        Ok(if has_key {
            request.header("Idempotency-Key", uuid::Uuid::now_v7().to_string())
        } else {
            request
        })
    }

    /// An error means that no reply came, so the request may or may not have had its effect.
    pub fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Reply> {
        self.execute(body.into_iter().fold(self.request(method, path)?, RequestBuilder::json))
    }

    /// The same, for a whole URL on the catalog's host.
    pub(super) fn call(&self, method: Method, url: &str, body: Option<&Value>) -> Result<Reply> {
        self.execute(
            body.into_iter().fold(self.http.client.request(method, url), RequestBuilder::json),
        )
    }

    pub(super) fn execute(&self, request: RequestBuilder) -> Result<Reply> {
        let request =
            request.build().map_err(|cause| Error::Failed(format!("{}: {cause}", self.url)))?;
        let send = || self.http.send(&request, |copy| self.auth.apply(&self.http, copy));
        match send()? {
            // 419 is Iceberg's status for an expired token.
            reply if matches!(reply.status.as_u16(), 401 | 419) && self.auth.renew() => send(),
            reply => Ok(reply),
        }
    }
}

/// The property that a server has if it takes idempotency keys.
const IDEMPOTENCY: &str = "idempotency-key-lifetime";
