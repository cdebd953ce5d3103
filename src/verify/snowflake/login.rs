//! The bearer token of a request: the user's own, or a JWT signed with their private key.

use std::cell::RefCell;

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{KeyPair, RSA_PKCS1_SHA256, RsaKeyPair};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use chrono::Utc;
use reqwest::Request;
use reqwest::header::{AUTHORIZATION, HeaderValue};
use serde_json::json;

use crate::error::{Error, Result};
use crate::options::Setting;

const TOKEN_TYPES: [&str; 3] = ["OAUTH", "PROGRAMMATIC_ACCESS_TOKEN", "KEYPAIR_JWT"];
/// Enough for a clock that runs somewhat late. Snowflake allows an hour.
const JWT_LIFETIME_SECONDS: i64 = 600;
/// When Snowflake rejects a token, it quotes this many bytes from its end.
const QUOTED_TOKEN_END: usize = 8;

pub enum Login {
    Token { setting: Setting, current: RefCell<String>, token_type: Option<&'static str> },
    KeyPair { key: RsaKeyPair, subject: String, fingerprint: String },
}

impl Login {
    /// Without a `token_type`, Snowflake infers it from the token.
    pub fn token(setting: &Setting, token_type: Option<String>) -> Result<Self> {
        let (_, token) = setting.resolved()?;
        // A token that cannot be sent is reported now, before any table is read.
        bearer(&token)?;
        let token_type = token_type.as_deref().map(parse_token_type).transpose()?;
        Ok(Self::Token { setting: setting.clone(), current: RefCell::new(token), token_type })
    }

    pub fn key_pair(account: &str, user: &str, pem: &str) -> Result<Self> {
        let key = private_key(pem)?;
        let public = key.public_key().as_der().map_err(|_| unusable_key())?;
        let fingerprint = STANDARD.encode(digest(&SHA256, public.as_ref()));
        Ok(Self::KeyPair { key, subject: subject(account, user), fingerprint })
    }

    /// Authenticates a request, and returns the secrets in it.
    pub fn sign(&self, request: &mut Request) -> Result<Vec<String>> {
        let (token, token_type) = match self {
            Self::Token { current, token_type, .. } => (current.borrow().clone(), *token_type),
            // A new one for each request cannot expire, however long a statement runs.
            Self::KeyPair { key, subject, fingerprint } => {
                (jwt(key, subject, fingerprint)?, Some("KEYPAIR_JWT"))
            }
        };
        let headers = request.headers_mut();
        headers.insert(AUTHORIZATION, bearer(&token)?);
        if let Some(token_type) = token_type {
            headers.insert(
                "X-Snowflake-Authorization-Token-Type",
                HeaderValue::from_static(token_type),
            );
        }
        let end = token
            .get(token.len().saturating_sub(QUOTED_TOKEN_END)..)
            .unwrap_or_default()
            .to_owned();
        Ok(vec![token, end])
    }

    /// Reads the token again after Snowflake has rejected it. Returns whether there is a new one.
    pub fn renew(&self) -> Result<bool> {
        let Self::Token { setting, current, .. } = self else { return Ok(true) };
        let (_, token) = setting.resolved()?;
        Ok(!token.is_empty() && current.replace(token.clone()) != token)
    }

    /// What to tell the user if Snowflake rejects this login.
    pub fn remedy(&self) -> String {
        match self {
            Self::Token { .. } => {
                "Give a valid token. One given as token.file is read again when it expires".into()
            }
            Self::KeyPair { subject, fingerprint, .. } => format!(
                "Check the clock, and that {subject} has the RSA_PUBLIC_KEY_FP SHA256:{fingerprint}"
            ),
        }
    }
}

fn parse_token_type(text: &str) -> Result<&'static str> {
    let text = text.to_uppercase().replace('-', "_");
    TOKEN_TYPES.into_iter().find(|known| *known == text).ok_or_else(|| {
        Error::Usage(format!("token-type must be one of {}", TOKEN_TYPES.join(", ")))
    })
}

fn bearer(token: &str) -> Result<HeaderValue> {
    let value = HeaderValue::from_str(&format!("Bearer {token}")).ok();
    let mut value = value
        .filter(|_| !token.is_empty())
        .ok_or_else(|| Error::Usage("Snowflake's token must be one line of text".into()))?;
    value.set_sensitive(true);
    Ok(value)
}

/// A JWT's subject, `ACCOUNT.USER`. The account loses its region, cloud or replication suffix.
fn subject(account: &str, user: &str) -> String {
    let end = if account.to_lowercase().contains(".global") { '-' } else { '.' };
    format!("{}.{user}", account.split(end).next().unwrap_or(account)).to_uppercase()
}

fn jwt(key: &RsaKeyPair, subject: &str, fingerprint: &str) -> Result<String> {
    let issuer = format!("{subject}.SHA256:{fingerprint}");
    let now = Utc::now().timestamp();
    let parts = [
        json!({"alg": "RS256", "typ": "JWT"}),
        json!({"iss": issuer, "sub": subject, "iat": now, "exp": now + JWT_LIFETIME_SECONDS}),
    ];
    let signed = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let mut signature = vec![0; key.public_modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)
        .map_err(|_| unusable_key())?;
    Ok(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)))
}

/// Reads PKCS#8 or PKCS#1, with or without PEM's first and last lines.
fn private_key(pem: &str) -> Result<RsaKeyPair> {
    if pem.contains("BEGIN ENCRYPTED") || pem.contains("4,ENCRYPTED") {
        return Err(Error::Usage(
            "Snowflake's private-key is encrypted. Decrypt it with `openssl pkey -in FILE`".into(),
        ));
    }
    let body = pem.split("-----").nth(2).unwrap_or(pem);
    // A key in a variable often has its line ends escaped.
    let body: String = body.replace("\\n", "").split_whitespace().collect();
    let der = STANDARD.decode(body).map_err(|_| unusable_key())?;
    RsaKeyPair::from_pkcs8(&der).or_else(|_| RsaKeyPair::from_der(&der)).map_err(|_| unusable_key())
}

fn unusable_key() -> Error {
    Error::Usage(
        "Snowflake's private-key is not an RSA key of at least 2048 bits in PEM form. \
         Give a file as private-key.file=PATH"
            .into(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subject_has_the_bare_account() {
        let accounts = ["org-my_account", "xy1.eu-west-1.privatelink", "xy1-abc.global"];
        let subjects = accounts.map(|account| subject(account, "j.doe"));
        assert_eq!(subjects, ["ORG-MY_ACCOUNT.J.DOE", "XY1.J.DOE", "XY1.J.DOE"]);
    }
}
