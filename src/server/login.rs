//! Bearer tokens and OAuth2 client credentials.
//!
//! A token that we issue is its expiry, signed with the client's secret. So none is stored, and it
//! holds across restarts and on every replica, until the secret is changed.

use std::collections::HashMap;
use std::sync::Arc;

use aws_lc_rs::{constant_time, digest, hmac};
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::percent_decode_str;
use serde_json::json;

use super::errors::Problem;
use crate::clock::now_ms;
use crate::error::{Error, Result};
use crate::options::Setting;

const LIFE_SECONDS: i64 = 3600;
const TOKEN_EXCHANGE: &str = "urn:ietf:params:oauth:grant-type:token-exchange";

#[derive(Default)]
pub struct Login {
    tokens: Vec<String>,
    /// Each as `ID:SECRET`.
    credentials: Vec<String>,
}

/// Compares in a time that tells nothing of either text, not even its length.
fn is_same(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|text| digest::digest(&digest::SHA256, text.as_bytes()));
    constant_time::verify_slices_are_equal(a.as_ref(), b.as_ref()).is_ok()
}

fn token(credential: &str, expiry: i64) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, credential.as_bytes());
    let signature = hmac::sign(&key, format!("lakemirror token until {expiry}").as_bytes());
    format!("{expiry}_{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
}

/// What follows a scheme in the `Authorization` header.
fn shown<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let (given, rest) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    given.eq_ignore_ascii_case(scheme).then(|| rest.trim())
}

impl Login {
    pub fn new(settings: &[Setting]) -> Result<Self> {
        let mut login = Self::default();
        for setting in settings {
            let (key, value) = setting.resolved()?;
            match (key.as_str(), value.split_once(':')) {
                ("token", _) if !value.is_empty() => login.tokens.push(value),
                ("credential", Some((_, secret))) if !secret.is_empty() => {
                    login.credentials.push(value)
                }
                _ => return Err(Error::Usage(
                    "--login takes token=TOKEN or credential=ID:SECRET, and neither may be empty"
                        .into(),
                )),
            }
        }
        Ok(login)
    }

    pub fn is_open(&self) -> bool {
        self.tokens.is_empty() && self.credentials.is_empty()
    }

    /// The credential for which we issued a token that has not expired.
    fn issuer(&self, shown: &str) -> Option<&String> {
        let expiry =
            shown.split_once('_')?.0.parse().ok().filter(|expiry| now_ms() / 1000 < *expiry)?;
        self.credentials.iter().find(|credential| is_same(&token(credential, expiry), shown))
    }

    fn admits(&self, headers: &HeaderMap) -> bool {
        let is_valid = |shown| {
            self.tokens.iter().any(|token| is_same(token, shown)) || self.issuer(shown).is_some()
        };
        self.is_open() || shown(headers, "Bearer").is_some_and(is_valid)
    }

    /// Puts `routes` behind the login, beside the route that issues tokens.
    pub fn guard(self: Arc<Self>, routes: Router) -> Router {
        let guarded = routes.layer(middleware::from_fn_with_state(self.clone(), admit));
        Router::new().route("/v1/oauth/tokens", post(issue)).with_state(self).merge(guarded)
    }
}

async fn admit(State(login): State<Arc<Login>>, request: Request, next: Next) -> Response {
    if login.admits(request.headers()) {
        return next.run(request).await;
    }
    let problem = Problem::new(
        StatusCode::UNAUTHORIZED,
        "NotAuthorizedException",
        "A valid bearer token is required",
    );
    ([(header::WWW_AUTHENTICATE, "Bearer")], problem).into_response()
}

async fn issue(
    State(login): State<Arc<Login>>,
    headers: HeaderMap,
    body: Result<Bytes, BytesRejection>,
) -> Response {
    let refuse = |status, error: &str, why: &str| {
        (status, Json(json!({"error": error, "error_description": why}))).into_response()
    };
    let body = match body {
        Ok(body) => body,
        Err(rejection) => {
            return refuse(rejection.status(), "invalid_request", &rejection.body_text());
        }
    };
    let form: HashMap<_, _> = url::form_urlencoded::parse(&body).collect();
    let field = |name| form.get(name).map_or("", |value| value);
    let credential = match field("grant_type") {
        "client_credentials" | TOKEN_EXCHANGE => {
            let basic = shown(&headers, "Basic")
                .and_then(|text| String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok());
            // Clients differ on whether they escape what they put in the header.
            let unescaped = basic
                .as_ref()
                .map(|text| percent_decode_str(text).decode_utf8_lossy().into_owned());
            let posted = format!("{}:{}", field("client_id"), field("client_secret"));
            let offered: Vec<_> = [Some(posted), basic, unescaped].into_iter().flatten().collect();
            let known = login
                .credentials
                .iter()
                .find(|known| offered.iter().any(|text| is_same(known, text)));
            // Iceberg's Java client refreshes a token by exchanging it.
            known.or_else(|| login.issuer(field("subject_token")))
        }
        _ => {
            return refuse(
                StatusCode::BAD_REQUEST,
                "unsupported_grant_type",
                "Use client_credentials",
            );
        }
    };
    let Some(credential) = credential else {
        return refuse(
            StatusCode::UNAUTHORIZED,
            "invalid_client",
            "The client id or secret is wrong",
        );
    };
    let granted = json!({
        "access_token": token(credential, now_ms() / 1000 + LIFE_SECONDS),
        "token_type": "bearer",
        "expires_in": LIFE_SECONDS,
        "issued_token_type": "urn:ietf:params:oauth:token-type:access_token",
    });
    ([(header::CACHE_CONTROL, "no-store")], Json(granted)).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_issued_token_holds_until_it_expires_or_the_secret_changes() {
        let login = Login::new(&[Setting::new("credential", "id:secret")]).unwrap();
        let now = now_ms() / 1000;
        assert!(login.issuer(&token("id:secret", now + 60)).is_some());
        assert!(login.issuer(&token("id:secret", now - 1)).is_none());
        assert!(login.issuer(&token("id:other", now + 60)).is_none());
        let extended =
            token("id:secret", now - 1).replace(&(now - 1).to_string(), &(now + 60).to_string());
        assert!(login.issuer(&extended).is_none());
    }
}
