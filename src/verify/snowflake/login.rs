//! The bearer token of a request: the user's own, or a JWT signed with their private key.

use std::cell::RefCell;

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{KeyPair, RSA_PKCS1_SHA256, RsaKeyPair};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use reqwest::Request;
use reqwest::header::{AUTHORIZATION, HeaderValue};
use serde_json::json;

use crate::error::{Error, Result};
use crate::options::Setting;

const TOKEN_TYPES: [&str; 3] = ["OAUTH", "PROGRAMMATIC_ACCESS_TOKEN", "KEYPAIR_JWT"];
/// Enough for a clock that runs somewhat late. Snowflake allows an hour.
const JWT_SECONDS: i64 = 600;

pub enum Login {
    Token { setting: Setting, held: RefCell<String>, kind: Option<&'static str> },
    KeyPair { key: RsaKeyPair, subject: String, fingerprint: String },
}

impl Login {
    /// Without a `kind`, Snowflake tells it from the token.
    pub fn token(setting: &Setting, kind: Option<String>) -> Result<Self> {
        let known = |kind: String| {
            let kind = kind.to_uppercase().replace('-', "_");
            TOKEN_TYPES.into_iter().find(|known| *known == kind).ok_or_else(|| {
                Error::Usage(format!("token-type must be one of {}", TOKEN_TYPES.join(", ")))
            })
        };
        let held = setting.resolved()?.1;
        bearer(&held)?;
        let held = held.into();
        Ok(Self::Token { setting: setting.clone(), held, kind: kind.map(known).transpose()? })
    }

    pub fn key_pair(account: &str, user: &str, pem: &str) -> Result<Self> {
        let key = private_key(pem)?;
        let public = key.public_key().as_der().map_err(|_| unusable_key())?;
        let fingerprint = STANDARD.encode(digest(&SHA256, public.as_ref()));
        Ok(Self::KeyPair { key, subject: subject(account, user), fingerprint })
    }

    /// Authenticates a request, and gives the secrets in it.
    pub fn sign(&self, request: &mut Request) -> Result<Vec<String>> {
        let (token, kind) = match self {
            Self::Token { held, kind, .. } => (held.borrow().clone(), *kind),
            // A new one for each request cannot expire, however long a statement runs.
            Self::KeyPair { key, subject, fingerprint } => {
                (jwt(key, subject, fingerprint)?, Some("KEYPAIR_JWT"))
            }
        };
        let headers = request.headers_mut();
        headers.insert(AUTHORIZATION, bearer(&token)?);
        if let Some(kind) = kind {
            headers.insert("X-Snowflake-Authorization-Token-Type", HeaderValue::from_static(kind));
        }
        // Snowflake's refusal of a token quotes its end.
        let end = token.get(token.len().saturating_sub(8)..).unwrap_or_default().to_owned();
        Ok(vec![token, end])
    }

    /// After a refusal: whether the next request will have another token.
    pub fn renew(&self) -> Result<bool> {
        let Self::Token { setting, held, .. } = self else { return Ok(true) };
        let token = setting.resolved()?.1;
        Ok(!token.is_empty() && held.replace(token.clone()) != token)
    }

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

fn bearer(token: &str) -> Result<HeaderValue> {
    let value = HeaderValue::from_str(&format!("Bearer {token}")).ok();
    let mut value = value
        .filter(|_| !token.is_empty())
        .ok_or_else(|| Error::Usage("Snowflake's token must be one line of text".into()))?;
    value.set_sensitive(true);
    Ok(value)
}

/// The account without its region, cloud or replication suffix, and the user.
fn subject(account: &str, user: &str) -> String {
    let end = if account.to_lowercase().contains(".global") { '-' } else { '.' };
    format!("{}.{user}", account.split(end).next().unwrap_or(account)).to_uppercase()
}

fn jwt(key: &RsaKeyPair, subject: &str, fingerprint: &str) -> Result<String> {
    let (issuer, now) = (format!("{subject}.SHA256:{fingerprint}"), chrono::Utc::now().timestamp());
    let parts = [
        json!({"alg": "RS256", "typ": "JWT"}),
        json!({"iss": issuer, "sub": subject, "iat": now, "exp": now + JWT_SECONDS}),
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
        "Snowflake's private-key is no RSA key of at least 2048 bits in PEM. \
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
