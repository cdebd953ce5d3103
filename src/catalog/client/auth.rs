//! Proves to a catalog who we are.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use reqwest::Request;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use serde::Deserialize;
use url::Url;

use super::sigv4::Signer;
use crate::catalog::Properties;
use crate::error::{Error, Result};
use crate::http::{Http, plain_url};
use crate::options::Setting;
use crate::parallel::lock;

/// Only the user's own properties count here: a server's could send the secrets elsewhere.
pub struct Auth {
    settings: Vec<Setting>,
    /// Where a credential or a password is exchanged for a token.
    token_url: Option<Url>,
    signer: Option<Signer>,
    /// The bearer token, and when to get another.
    token: Mutex<Option<(String, Option<Instant>)>>,
}

fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue)> {
    let pair = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
    let (name, mut value) = pair.ok_or_else(|| {
        Error::Usage(format!("the {name} header has characters that HTTP forbids"))
    })?;
    value.set_sensitive(true);
    Ok((name, value))
}

fn headers(properties: &Properties) -> Result<Vec<(HeaderName, HeaderValue)>> {
    properties
        .iter()
        .filter_map(|(key, value)| Some(header(key.strip_prefix("header.")?, value)))
        .collect()
}

impl Auth {
    pub fn new(catalog: &Url, settings: &[Setting]) -> Result<Self> {
        let properties = Setting::resolve(settings)?;
        headers(&properties)?;
        let get = |key: &str| properties.get(key).map(String::as_str);
        header("Authorization", get("token").unwrap_or_default())?;
        let token_url = match (get("credential"), get("password"), get("oauth2-server-uri")) {
            (None, None, _) => None,
            (_, _, Some(url)) => Some(url.to_owned()),
            (_, Some(_), None) => {
                Some(format!("{}/oauth/token", catalog.origin().ascii_serialization()))
            }
            (_, None, None) => {
                Some(format!("{}/v1/oauth/tokens", catalog.as_str().trim_end_matches('/')))
            }
        };
        let signs = Signer::is_wanted(&properties);
        Ok(Self {
            settings: settings.to_vec(),
            token_url: token_url.map(|url| plain_url(&url, "oauth2-server-uri")).transpose()?,
            signer: signs.then(|| Signer::new(&properties)).transpose()?,
            token: Mutex::default(),
        })
    }

    /// Adds the headers that authenticate a request, and gives the secrets in them.
    pub fn apply(&self, http: &Http, request: &mut Request) -> Result<Vec<String>> {
        // A file may have been given a new secret since the last request.
        let properties = Setting::resolve(&self.settings)?;
        request.headers_mut().extend(headers(&properties)?);
        let mut secrets = secrets(&properties);
        let token = match &self.token_url {
            Some(url) => Some(self.exchanged(http, url, &properties)?),
            None => properties.get("token").cloned(),
        };
        if let Some(token) = token {
            // A signature takes the usual header, and Iceberg's servers then look in this one.
            let name = if self.signer.is_some() {
                "Original-Authorization"
            } else {
                AUTHORIZATION.as_str()
            };
            request.headers_mut().extend([header(name, &format!("Bearer {token}"))?]);
            secrets.push(token);
        }
        if let Some(signer) = &self.signer {
            secrets.extend(signer.sign(request)?);
        }
        Ok(secrets)
    }

    /// Drops a token that the catalog has rejected. False if there is no way to get another.
    pub fn renew(&self) -> bool {
        lock(&self.token).take();
        self.token_url.is_some()
    }

    fn exchanged(&self, http: &Http, url: &Url, properties: &Properties) -> Result<String> {
        #[derive(Deserialize)]
        struct Granted {
            access_token: String,
            expires_in: Option<u32>,
        }
        let mut held = lock(&self.token);
        if let Some((token, _)) =
            held.as_ref().filter(|(_, due)| due.is_none_or(|due| Instant::now() < due))
        {
            return Ok(token.clone());
        }
        let get = |key: &str| properties.get(key).map(String::as_str);
        let (id, secret) = match get("credential").map(|both| both.split_once(':').ok_or(both)) {
            Some(Ok((id, secret))) => (Some(id).filter(|id| !id.is_empty()), Some(secret)),
            Some(Err(secret)) => (None, Some(secret)),
            None => (None, None),
        };
        let is_password = get("password").is_some();
        let form = [
            ("grant_type", Some(if is_password { "password" } else { "client_credentials" })),
            ("client_id", id),
            ("client_secret", secret),
            ("scope", get("scope").or(Some("catalog").filter(|_| !is_password))),
        ];
        let given = ["username", "password", "audience", "resource"].map(|key| (key, get(key)));
        let form: Vec<_> =
            form.into_iter().chain(given).filter_map(|(key, value)| Some((key, value?))).collect();
        let request = http.client.post(url.clone()).form(&form).build();
        let mut request =
            request.map_err(|_| Error::service(format!("cannot make a request to {url}")))?;
        // Extra headers are for the catalog, which another token server need not be told.
        if !properties.contains_key("oauth2-server-uri") {
            request.headers_mut().extend(headers(properties)?);
        }
        let reply = http.send(&request, |_| Ok(secrets(properties)))?;
        // Snowflake answers some exchanges with the bare token.
        let bare = str::from_utf8(reply.body.trim_ascii()).ok().filter(|text| {
            reply.status.is_success()
                && !text.is_empty()
                && text.bytes().all(|b| b.is_ascii_graphic() && !b"{<\"".contains(&b))
        });
        let Granted { access_token, expires_in } = match bare {
            Some(token) => Granted { access_token: token.to_owned(), expires_in: None },
            None => reply.json()?,
        };
        let due = expires_in
            .map(|seconds| Instant::now() + Duration::from_secs(seconds.into()).mul_f32(0.8));
        Ok(held.insert((access_token, due)).0.clone())
    }
}

fn secrets(properties: &Properties) -> Vec<String> {
    let is_secret = |key: &str| {
        ["token", "credential", "password", "secret", "header."]
            .iter()
            .any(|part| key.contains(part))
    };
    let values =
        properties.iter().filter(|(key, _)| is_secret(key)).map(|(_, value)| value.as_str());
    values
        .flat_map(|value| [value, value.split_once(':').map_or(value, |(_, secret)| secret)])
        .map(str::to_owned)
        .collect()
}
