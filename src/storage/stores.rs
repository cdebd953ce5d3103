//! Builds the `object_store` client for a bucket.

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::local::LocalFileSystem;
use object_store::{ClientOptions, RetryConfig};
use reqwest::header::{HeaderMap, HeaderValue, IF_NONE_MATCH};

use super::{Grant, Store, StoreOptions};
use crate::error::{Error, Result};
use crate::model::Location;

pub fn is_supported(location: &Location) -> bool {
    ["file", "s3", "az", "gs"].contains(&location.store_kind())
}

/// Rejects options that a store would ignore or misread.
pub fn check_options(options: &StoreOptions) -> Result<()> {
    for (key, value) in options {
        if let Some(fault) = option_fault(&key.to_lowercase(), value) {
            // A mistyped separator leaves part of the value in the key, and that may be a secret.
            let is_separator = |c: char| !c.is_ascii_alphanumeric() && c != '_';
            let name = key.split(is_separator).next().unwrap_or_default();
            return Err(Error::Usage(format!("{name} {fault}")));
        }
    }
    Ok(())
}

fn option_fault(key: &str, value: &str) -> Option<&'static str> {
    let is_known = key.parse::<AmazonS3ConfigKey>().is_ok()
        || key.parse::<AzureConfigKey>().is_ok()
        || key.parse::<GoogleConfigKey>().is_ok();
    if !is_known {
        return Some("is not a storage option. Use object_store's keys, such as aws_endpoint");
    }
    let may_span_lines = key.ends_with("service_account_key") || key.contains("certificate");
    if value.contains(char::is_control) && !may_span_lines {
        return Some("holds a line break or control character. Remove it");
    }
    let has_password = url::Url::parse(value).is_ok_and(|url| url.password().is_some());
    if key.contains("endpoint") && has_password {
        return Some("holds credentials. Give them as options of their own");
    }
    None
}

/// Gives a builder those options that it knows. The user's come last, and so outrank the grant's.
fn configure<B, K: FromStr>(
    mut builder: B,
    grant: Option<&Arc<Grant>>,
    options: &StoreOptions,
    set: fn(B, K, String) -> B,
) -> B {
    let granted = grant.into_iter().flat_map(|grant| &grant.options);
    for (key, value) in granted.chain(options) {
        if let Ok(key) = key.to_lowercase().parse() {
            builder = set(builder, key, value.clone());
        }
    }
    builder
}

pub fn s3_builder(grant: Option<&Arc<Grant>>, options: &StoreOptions) -> AmazonS3Builder {
    configure(AmazonS3Builder::from_env(), grant, options, AmazonS3Builder::with_config)
}

/// A bucket's name becomes part of a host name, so it must not be able to end that name early.
fn is_safe_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
}

fn retry_config() -> RetryConfig {
    RetryConfig { max_retries: 5, retry_timeout: Duration::from_secs(60), ..Default::default() }
}

pub fn build_s3(
    bucket: &str,
    options: &StoreOptions,
    grant: Option<&Arc<Grant>>,
) -> object_store::Result<AmazonS3> {
    let mut builder =
        s3_builder(grant, options).with_bucket_name(bucket).with_retry(retry_config());
    if let Some(grant) = grant {
        builder = builder.with_credentials(grant.for_aws());
    }
    builder.build()
}

/// A client like `plain` that makes every request conditional on the object's absence.
pub fn build_s3_if_absent(
    plain: &AmazonS3,
    bucket: &str,
    options: &StoreOptions,
    grant: Option<&Arc<Grant>>,
) -> object_store::Result<AmazonS3> {
    let header = HeaderMap::from_iter([(IF_NONE_MATCH, HeaderValue::from_static("*"))]);
    // Client options replace those that a builder has, so the environment is applied after them.
    let builder = AmazonS3Builder::new()
        .with_client_options(ClientOptions::new().with_default_headers(header));
    let environment = std::env::vars_os()
        .filter_map(|(key, value)| Some((key.into_string().ok()?, value.into_string().ok()?)))
        .filter(|(key, _)| key.starts_with("AWS_"));
    let builder = configure(builder, None, &environment.collect(), AmazonS3Builder::with_config);
    configure(builder, grant, options, AmazonS3Builder::with_config)
        .with_bucket_name(bucket)
        .with_retry(retry_config())
        .with_credentials(plain.credentials().clone())
        .build()
}

pub fn build(
    location: &Location,
    options: &StoreOptions,
    grant: Option<&Arc<Grant>>,
) -> Result<Store> {
    let (scheme, authority, _) = location.parts();
    let failed = |cause| Error::storage(format!("cannot open {scheme}://{authority}"), cause);
    let retry = retry_config();
    match location.store_kind() {
        "file" => Ok(Arc::new(LocalFileSystem::new().with_fsync(true))),
        "s3" if is_safe_name(authority) => {
            Ok(Arc::new(build_s3(authority, options, grant).map_err(failed)?))
        }
        "az" if authority.splitn(2, '@').all(is_safe_name) => {
            let builder = MicrosoftAzureBuilder::from_env();
            let mut builder =
                configure(builder, grant, options, MicrosoftAzureBuilder::with_config)
                    .with_url(format!("abfss://{authority}"))
                    .with_retry(retry);
            if let Some(grant) = grant {
                builder = builder.with_credentials(grant.for_azure());
            }
            Ok(Arc::new(builder.build().map_err(failed)?))
        }
        "gs" if is_safe_name(authority) => {
            let builder = GoogleCloudStorageBuilder::from_env();
            let mut builder =
                configure(builder, grant, options, GoogleCloudStorageBuilder::with_config)
                    .with_bucket_name(authority)
                    .with_retry(retry);
            if let Some(grant) = grant {
                builder = builder.with_credentials(grant.for_google());
            }
            Ok(Arc::new(builder.build().map_err(failed)?))
        }
        #[cfg(test)]
        "memory" => Ok(super::memory::store(authority)),
        _ => Err(Error::Precondition(format!(
            "cannot reach {scheme}://{authority}: only local paths, s3://, abfss:// and gs:// are \
             supported. If the files are now elsewhere, pass --relocate OLD=NEW"
        ))),
    }
}
