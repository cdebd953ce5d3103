//! Bearer tokens and OAuth2 client credentials.
//!
//! A token that we issue is its expiry, signed with the client's secret. Tokens therefore need no
//! storage, and stay valid across restarts and on every replica until the secret is changed.

use std::borrow::Cow;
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
use url::form_urlencoded;

use super::errors::ErrorResponse;
use crate::clock::now_ms;
use crate::error::{Error, Result};
use crate::options::Setting;

const TOKEN_LIFETIME_SECONDS: i64 = 3600;
const TOKEN_EXCHANGE: &str = "urn:ietf:params:oauth:grant-type:token-exchange";

type Form<'a> = HashMap<Cow<'a, str>, Cow<'a, str>>;

/// Who may use the server, from `--login`.
#[derive(Default)]
pub struct Login {
    tokens: Vec<String>,
    /// Each as `ID:SECRET`.
    credentials: Vec<String>,
}

/// Compares digests in constant time, so that timing reveals neither a secret nor its length.
fn is_same(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|text| digest::digest(&digest::SHA256, text.as_bytes()));
    constant_time::verify_slices_are_equal(a.as_ref(), b.as_ref()).is_ok()
}

fn now_seconds() -> i64 {
    now_ms() / 1000
}

fn signed_token(credential: &str, expiry: i64) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, credential.as_bytes());
    let signature = hmac::sign(&key, format!("lakemirror token until {expiry}").as_bytes());
    format!("{expiry}_{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
}

/// What follows a scheme in the `Authorization` header.
fn authorization<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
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

    /// Whether anyone may use the server, because no login was configured.
    pub fn is_open(&self) -> bool {
        self.tokens.is_empty() && self.credentials.is_empty()
    }

    fn find_credential(&self, offered: &[String]) -> Option<&String> {
        self.credentials.iter().find(|known| offered.iter().any(|text| is_same(known, text)))
    }

    /// The credential for which we issued a token. `None` if the token has expired or is not ours.
    fn credential_of(&self, token: &str) -> Option<&String> {
        let (expiry, _signature) = token.split_once('_')?;
        let expiry: i64 = expiry.parse().ok()?;
        if expiry <= now_seconds() {
            return None;
        }
        self.credentials.iter().find(|credential| is_same(&signed_token(credential, expiry), token))
    }

    fn admits(&self, headers: &HeaderMap) -> bool {
        if self.is_open() {
            return true;
        }
        let Some(token) = authorization(headers, "Bearer") else { return false };
        self.tokens.iter().any(|known| is_same(known, token)) || self.credential_of(token).is_some()
    }

    /// A browser can only send a name and a password. Those are a credential's id and secret, or any
    /// name and a token.
    fn admits_browser(&self, headers: &HeaderMap) -> bool {
        let Some(credential) = basic_credential(headers) else { return self.admits(headers) };
        let password = credential.split_once(':').map_or("", |(_, password)| password);
        self.is_open()
            || self.tokens.iter().any(|known| is_same(known, password))
            || self.credentials.iter().any(|known| is_same(known, &credential))
    }

    /// Puts pages behind the login. A browser repeats its password unasked, so routes that change
    /// something must not be among them.
    pub fn guard_for_browsers(self: Arc<Self>, pages: Router) -> Router {
        pages.route_layer(middleware::from_fn_with_state(self, require_password))
    }

    /// Puts `routes` behind the login, and adds the route that issues tokens.
    pub fn guard(self: Arc<Self>, routes: Router) -> Router {
        let guarded = routes.layer(middleware::from_fn_with_state(self.clone(), require_login));
        Router::new().route("/v1/oauth/tokens", post(issue_token)).with_state(self).merge(guarded)
    }
}

async fn require_login(State(login): State<Arc<Login>>, request: Request, next: Next) -> Response {
    if login.admits(request.headers()) {
        return next.run(request).await;
    }
    let error = ErrorResponse::new(
        StatusCode::UNAUTHORIZED,
        "NotAuthorizedException",
        "A valid bearer token is required",
    );
    ([(header::WWW_AUTHENTICATE, "Bearer")], error).into_response()
}

async fn require_password(
    State(login): State<Arc<Login>>,
    request: Request,
    next: Next,
) -> Response {
    if login.admits_browser(request.headers()) {
        return next.run(request).await;
    }
    let challenge = [(header::WWW_AUTHENTICATE, "Basic realm=\"lakemirror\", charset=\"UTF-8\"")];
    let remedy = "Log in with a credential's id and secret, or with any name and a token\n";
    (StatusCode::UNAUTHORIZED, challenge, remedy).into_response()
}

fn basic_credential(headers: &HeaderMap) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(authorization(headers, "Basic")?).ok()?).ok()
}

/// An error in the form of the OAuth2 specification, which differs from Iceberg's.
fn oauth_error(status: StatusCode, error: &str, description: &str) -> Response {
    (status, Json(json!({"error": error, "error_description": description}))).into_response()
}

/// Each `ID:SECRET` that a token request may mean, from its form and from its `Basic` header.
fn offered_credentials(form: &Form<'_>, headers: &HeaderMap) -> Vec<String> {
    let mut offered =
        vec![format!("{}:{}", field(form, "client_id"), field(form, "client_secret"))];
    if let Some(credential) = basic_credential(headers) {
        // Some clients percent-encode what they put in the header, and some do not.
        let unescaped = percent_decode_str(&credential).decode_utf8_lossy().into_owned();
        offered.extend([credential, unescaped]);
    }
    offered
}

fn field<'a>(form: &'a Form<'_>, name: &str) -> &'a str {
    form.get(name).map_or("", |value| value)
}

async fn issue_token(
    State(login): State<Arc<Login>>,
    headers: HeaderMap,
    body: Result<Bytes, BytesRejection>,
) -> Response {
    let body = match body {
        Ok(body) => body,
        Err(rejection) => {
            return oauth_error(rejection.status(), "invalid_request", &rejection.body_text());
        }
    };
    let form: Form<'_> = form_urlencoded::parse(&body).collect();
    if !matches!(field(&form, "grant_type"), "client_credentials" | TOKEN_EXCHANGE) {
        let remedy = "Use client_credentials";
        return oauth_error(StatusCode::BAD_REQUEST, "unsupported_grant_type", remedy);
    }
    let credential = login
        .find_credential(&offered_credentials(&form, &headers))
        // Iceberg's Java client refreshes a token by exchanging it.
        .or_else(|| login.credential_of(field(&form, "subject_token")));
    let Some(credential) = credential else {
        let cause = "The client id or secret is wrong";
        return oauth_error(StatusCode::UNAUTHORIZED, "invalid_client", cause);
    };
    let granted = json!({
        "access_token": signed_token(credential, now_seconds() + TOKEN_LIFETIME_SECONDS),
        "token_type": "bearer",
        "expires_in": TOKEN_LIFETIME_SECONDS,
        "issued_token_type": "urn:ietf:params:oauth:token-type:access_token",
    });
    ([(header::CACHE_CONTROL, "no-store")], Json(granted)).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_issued_token_is_valid_until_it_expires_or_the_secret_changes() {
        let login = Login::new(&[Setting::new("credential", "id:secret")]).unwrap();
        let now = now_seconds();
        assert!(login.credential_of(&signed_token("id:secret", now + 60)).is_some());
        assert!(login.credential_of(&signed_token("id:secret", now - 1)).is_none());
        assert!(login.credential_of(&signed_token("id:other", now + 60)).is_none());
        let extended = signed_token("id:secret", now - 1)
            .replace(&(now - 1).to_string(), &(now + 60).to_string());
        assert!(login.credential_of(&extended).is_none());
    }

    #[test]
    fn only_a_known_bearer_token_is_admitted() {
        let login = Login::new(&[Setting::new("token", "dummy")]).unwrap();
        let admits = |value: &str| {
            login.admits(&HeaderMap::from_iter([(header::AUTHORIZATION, value.parse().unwrap())]))
        };
        assert!(admits("bearer dummy"));
        assert!(!admits("Bearer other") && !admits("Basic dummy"));
        assert!(!login.admits(&HeaderMap::new()));
    }
}
