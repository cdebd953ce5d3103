//! Authenticated requests to a catalog's server.

mod auth;
mod headers;
mod oauth;
mod sigv4;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

pub use sigv4::Signer;

use super::Properties;
use crate::error::{Error, Result};
use crate::http::{Http, Reply, plain_url};
use crate::options::Setting;
use auth::Auth;

pub struct Client {
    /// Without a trailing slash.
    pub url: String,
    /// The properties that the user gave.
    pub properties: Properties,
    http: Http,
    auth: Auth,
}

/// Percent-encodes text for any part of a URL.
pub fn escape(text: &str) -> String {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

impl Client {
    /// Checks the settings. Nothing is sent yet.
    pub fn new(url: &str, settings: &[Setting]) -> Result<Self> {
        let url = plain_url(url, "a catalog's URL")?;
        let properties = Setting::resolve(settings)?;
        let http = Http::new(&properties)?;
        let auth = Auth::new(&url, settings)?;
        Ok(Self { url: url.as_str().trim_end_matches('/').to_owned(), properties, http, auth })
    }

    /// Begins a request. `url` must be on the catalog's host, since it gets the credentials.
    pub fn request(&self, method: Method, url: &str, body: Option<&Value>) -> RequestBuilder {
        let request = self.http.client.request(method, url);
        match body {
            Some(body) => request.json(body),
            None => request,
        }
    }

    /// An error means that no reply came, so the request may or may not have had its effect.
    pub fn execute(&self, request: RequestBuilder) -> Result<Reply> {
        let request =
            request.build().map_err(|cause| Error::service_caused_by(&self.url, cause))?;
        let send = || self.http.send(&request, |copy| self.auth.apply(&self.http, copy));
        let reply = send()?;
        if reply.is_unauthenticated() && self.auth.can_renew_token() {
            self.auth.discard_token();
            return send();
        }
        Ok(reply)
    }

    pub fn send(&self, method: Method, url: &str, body: Option<&Value>) -> Result<Reply> {
        self.execute(self.request(method, url, body))
    }
}
