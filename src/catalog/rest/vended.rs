//! The storage credentials that a catalog hands out with a table.

use std::sync::Arc;

use super::api::RestApi;
use super::tables::Loaded;
use crate::catalog::{Properties, TableName};
use crate::error::Error;
use crate::model::Location;
use crate::storage::{Credential, Grant, Storage, StoreOptions};

impl Loaded {
    /// What the catalog grants, for each prefix. Credentials without one are for the table's bucket.
    fn grants(&self) -> Vec<(String, StoreOptions, Credential)> {
        let location =
            Location::from_normal_form(self.metadata["location"].as_str().unwrap_or_default());
        let (scheme, bucket, _) = location.parts();
        let general = self.config.clone().unwrap_or_default();
        let specific = self.storage_credentials.iter().flatten().map(|credential| {
            let config = general.clone().into_iter().chain(credential.config.clone());
            (credential.prefix.clone(), config.collect())
        });
        let all = specific.chain([(format!("{scheme}://{bucket}/"), general.clone())]);
        all.filter_map(|(prefix, config)| Some((prefix, options(&config), lease(&config)?)))
            .collect()
    }
}

/// The value of a key that Azure's credentials follow with an account's name.
fn starting<'a>(config: &'a Properties, start: &str) -> Option<&'a String> {
    config.iter().find(|(key, _)| key.starts_with(start)).map(|(_, value)| value)
}

fn lease(config: &Properties) -> Option<Credential> {
    let expiry = |key| starting(config, key).and_then(|ms| ms.parse().ok());
    let get = |key: &str| config.get(key).cloned();
    let (store_kind, secret, expires_ms) = if let Some(secret) = get("s3.secret-access-key") {
        ("s3", secret, expiry("s3.session-token-expires-at-ms"))
    } else if let Some(token) = get("gcs.oauth2.token") {
        ("gs", token, expiry("gcs.oauth2.token-expires-at"))
    } else {
        ("az", starting(config, "adls.sas-token.")?.clone(), expiry("adls.sas-token-expires-at-ms"))
    };
    let (key_id, token) = (get("s3.access-key-id").unwrap_or_default(), get("s3.session-token"));
    Some(Credential {
        store_kind,
        key_id,
        secret,
        token,
        expires_ms: expires_ms.or_else(|| expiry("expiration-time")),
    })
}

/// A catalog's endpoint counts only together with its own credentials, never with the user's.
fn options(config: &Properties) -> StoreOptions {
    let renamed = [
        ("client.region", "aws_region"),
        ("s3.region", "aws_region"),
        ("s3.endpoint", "aws_endpoint"),
    ];
    let renamed = renamed
        .into_iter()
        .filter_map(|(theirs, ours)| Some((ours.to_owned(), config.get(theirs)?.clone())));
    let is_plain =
        config.get("s3.endpoint").is_some_and(|endpoint| endpoint.starts_with("http://"));
    renamed.chain(is_plain.then(|| ("aws_allow_http".into(), "true".into()))).collect()
}

/// `storage`, using the credentials that came with `loaded`. Loading the table again renews them.
pub fn with_vended(
    storage: &Storage,
    api: &Arc<RestApi>,
    name: &TableName,
    loaded: &Loaded,
) -> Storage {
    // The user has named the catalog, so its word on where the table is counts as theirs.
    let places = [
        loaded.metadata_location.as_str(),
        loaded.metadata["location"].as_str().unwrap_or_default(),
    ];
    places.into_iter().filter_map(Location::parse).for_each(|place| storage.trust(&place));
    let grant = |(prefix, options, lease): (String, StoreOptions, Credential)| {
        let (api, name, wanted) = (api.clone(), name.clone(), prefix.clone());
        let renew = move || {
            let renewed =
                api.load_table(&name)?.grants().into_iter().find(|(prefix, ..)| *prefix == wanted);
            let withdrawn =
                || Error::service(format!("the catalog no longer gives credentials for {name}"));
            Ok(renewed.ok_or_else(withdrawn)?.2)
        };
        Grant::new(&prefix, options, lease, renew)
    };
    storage.with_grants(loaded.grants().into_iter().map(grant).collect())
}
