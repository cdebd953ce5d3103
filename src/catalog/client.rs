//! Requests to a REST catalog.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::Duration;

use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::TableName;
use crate::error::{Error, Result, with_causes};
use crate::runtime;

const TIMEOUT: Duration = Duration::from_secs(30);
/// Everything but what a URL never needs to escape.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub type Properties = BTreeMap<String, String>;

pub struct Client {
    /// Without a trailing slash.
    url: String,
    http: reqwest::Client,
    own: Properties,
    /// Ours, merged with the server's.
    properties: OnceLock<Properties>,
}

pub struct Reply {
    pub status: StatusCode,
    body: Bytes,
    /// The method and URL, for messages.
    request: String,
}

impl Reply {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        if !self.status.is_success() {
            return Err(self.error());
        }
        serde_json::from_slice(&self.body).map_err(|cause| {
            Error::Failed(format!(
                "{} gave no reply of a REST catalog ({cause}). Check the URL",
                self.request
            ))
        })
    }

    /// The `type` and `message` of an error. A proxy's reply may have neither.
    fn details(&self) -> (String, String) {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let text =
            |key: &str| body["error"][key].as_str().unwrap_or_default().chars().take(500).collect();
        (text("type"), text("message"))
    }

    pub fn is_no_such_table(&self) -> bool {
        self.status == StatusCode::NOT_FOUND
            && ["NoSuchTableException", "NoSuchNamespaceException"].contains(&&*self.details().0)
    }

    pub fn error(&self) -> Error {
        let (kind, message) = self.details();
        let text = format!("{} answered {} {kind} {message}", self.request, self.status);
        Error::Failed(text.trim_end().to_owned())
    }
}

pub(super) fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

impl Client {
    /// Sends nothing yet.
    pub fn new(url: &str, own: Properties) -> Result<Self> {
        let parsed = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let plain = |url: &Url| {
            url.username().is_empty() && url.password().is_none() && url.query().is_none()
        };
        let url = parsed.filter(plain).ok_or_else(|| {
            Error::Usage(
                "a catalog's URL must be http(s)://HOST[/PATH]. Give credentials as options".into(),
            )
        })?;
        let http = reqwest::Client::builder()
            .user_agent(concat!("lakemirror/", env!("CARGO_PKG_VERSION")))
            .timeout(TIMEOUT)
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .map_err(|cause| {
                Error::Failed(format!("cannot set up HTTP: {}", with_causes(&cause)))
            })?;
        let url = url.as_str().trim_end_matches('/').to_owned();
        Ok(Self { url, http, own, properties: OnceLock::new() })
    }

    /// The server's overrides beat our properties, which beat its defaults.
    pub fn properties(&self) -> Result<&Properties> {
        #[derive(Deserialize)]
        struct Config {
            defaults: Option<Properties>,
            overrides: Option<Properties>,
        }
        if let Some(properties) = self.properties.get() {
            return Ok(properties);
        }
        let query = self.own.get("warehouse").map(|name| format!("?warehouse={}", escape(name)));
        let url = format!("{}/v1/config{}", self.url, query.unwrap_or_default());
        let Config { defaults, overrides } = self.exchange(Method::GET, &url, None)?.json()?;
        let layers = [defaults, Some(self.own.clone()), overrides];
        Ok(self.properties.get_or_init(|| layers.into_iter().flatten().flatten().collect()))
    }

    pub fn namespace_path(&self, namespace: &[String]) -> Result<String> {
        let separator = self.properties()?.get("namespace-separator").map_or("%1F", String::as_str);
        let levels: Vec<_> = namespace.iter().map(|level| escape(level)).collect();
        Ok(format!("namespaces/{}", levels.join(separator)))
    }

    pub fn table_path(&self, name: &TableName) -> Result<String> {
        Ok(format!("{}/tables/{}", self.namespace_path(&name.namespace)?, escape(&name.table)))
    }

    /// `path` follows the catalog's prefix. An error means that no reply came.
    pub fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Reply> {
        let prefix = self.properties()?.get("prefix").map_or("", |prefix| prefix.trim_matches('/'));
        let slash = if prefix.is_empty() { "" } else { "/" };
        self.exchange(method, &format!("{}/v1/{prefix}{slash}{path}", self.url), body)
    }

    fn exchange(&self, method: Method, url: &str, body: Option<&Value>) -> Result<Reply> {
        let label = format!("{method} {url}");
        let mut request = self.http.request(method, url);
        if let Some(token) = self.own.get("token") {
            request = request.bearer_auth(token);
        }
        if let Some(body) = body {
            request = request.json(body);
        }
        let exchange = runtime::spawn(async move {
            let response = request.send().await?;
            Ok::<_, reqwest::Error>((response.status(), response.bytes().await?))
        });
        match runtime::wait(exchange?)? {
            Ok((status, body)) => Ok(Reply { status, body, request: label }),
            Err(cause) => {
                Err(Error::Failed(format!("{label}: {}", with_causes(&cause.without_url()))))
            }
        }
    }
}
