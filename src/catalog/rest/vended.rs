//! The storage credentials that a catalog hands out with a table.

use std::sync::Arc;

use super::api::RestApi;
use super::tables::{self, LoadTableResult};
use crate::catalog::{Properties, TableName};
use crate::error::{Error, Result};
use crate::model::Location;
use crate::storage::{Credential, Grant, Storage, StoreOptions};

/// Iceberg's properties, each with its name in `object_store`. A later one overrides an earlier.
const STORE_OPTIONS: [(&str, &str); 3] =
    [("client.region", "aws_region"), ("s3.region", "aws_region"), ("s3.endpoint", "aws_endpoint")];

/// What a catalog vends for the files under one prefix.
struct VendedAccess {
    prefix: String,
    options: StoreOptions,
    credential: Credential,
}

impl VendedAccess {
    /// `None` if `config` has no credential. Its endpoint is then ignored too, so that a catalog
    /// cannot have the user's own credentials sent elsewhere.
    fn new(prefix: String, config: &Properties) -> Option<Self> {
        Some(Self { prefix, options: store_options(config), credential: credential(config)? })
    }
}

/// Returns `storage` with the credentials that came with `loaded`. They renew themselves by loading
/// the table again.
pub fn with_vended_credentials(
    storage: &Storage,
    api: &Arc<RestApi>,
    name: &TableName,
    loaded: &LoadTableResult,
) -> Storage {
    // The user has named the catalog, so the table's locations are trusted like the user's own.
    for path in [&loaded.metadata_location, loaded.table_location()] {
        if let Some(location) = Location::parse(path) {
            storage.trust(&location);
        }
    }
    let mut grants = Vec::new();
    for access in vended_access(loaded) {
        let api = api.clone();
        let name = name.clone();
        let prefix = access.prefix.clone();
        let renew = move || renew(&api, &name, &prefix);
        grants.push(Grant::new(&access.prefix, access.options, access.credential, renew));
    }
    storage.with_grants(grants)
}

fn renew(api: &RestApi, name: &TableName, prefix: &str) -> Result<Credential> {
    let loaded = tables::load(api, name)?;
    match vended_access(&loaded).into_iter().find(|access| access.prefix == prefix) {
        Some(access) => Ok(access.credential),
        None => Err(Error::service(format!("the catalog no longer gives credentials for {name}"))),
    }
}

/// Credentials in the table's `config` have no prefix, and apply to the table's whole bucket.
fn vended_access(loaded: &LoadTableResult) -> Vec<VendedAccess> {
    let table_config = loaded.config.clone().unwrap_or_default();
    let mut all = Vec::new();
    for credential in loaded.storage_credentials.iter().flatten() {
        let mut config = table_config.clone();
        config.extend(credential.config.clone());
        all.extend(VendedAccess::new(credential.prefix.clone(), &config));
    }
    let location = Location::from_normal_form(loaded.table_location());
    let (scheme, bucket, _) = location.parts();
    all.extend(VendedAccess::new(format!("{scheme}://{bucket}/"), &table_config));
    all
}

/// Azure's keys end in the name of an account, so they are found by how they begin.
fn find_by_prefix<'a>(config: &'a Properties, prefix: &str) -> Option<&'a String> {
    config.iter().find(|(key, _)| key.starts_with(prefix)).map(|(_, value)| value)
}

fn credential(config: &Properties) -> Option<Credential> {
    let expiry = |key| find_by_prefix(config, key).and_then(|ms| ms.parse().ok());
    let credential = |store_kind, secret: &String, expiry_key| Credential {
        store_kind,
        key_id: config.get("s3.access-key-id").cloned().unwrap_or_default(),
        secret: secret.clone(),
        token: config.get("s3.session-token").cloned(),
        expires_ms: expiry(expiry_key).or_else(|| expiry("expiration-time")),
    };
    if let Some(secret) = config.get("s3.secret-access-key") {
        return Some(credential("s3", secret, "s3.session-token-expires-at-ms"));
    }
    if let Some(token) = config.get("gcs.oauth2.token") {
        return Some(credential("gs", token, "gcs.oauth2.token-expires-at"));
    }
    let signature = find_by_prefix(config, "adls.sas-token.")?;
    Some(credential("az", signature, "adls.sas-token-expires-at-ms"))
}

fn store_options(config: &Properties) -> StoreOptions {
    let mut options = StoreOptions::new();
    for (property, option) in STORE_OPTIONS {
        if let Some(value) = config.get(property) {
            options.insert(option.to_owned(), value.clone());
        }
    }
    if config.get("s3.endpoint").is_some_and(|endpoint| endpoint.starts_with("http://")) {
        options.insert("aws_allow_http".into(), "true".into());
    }
    options
}
