//! Builds the `object_store` client for a scheme and authority.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use object_store::RetryConfig;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey, S3CopyIfNotExists};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::local::LocalFileSystem;

use super::location::family;
use super::{Grant, Store};
use crate::error::{Error, Result};

pub type StoreOptions = BTreeMap<String, String>;

/// Refuses a key that no store knows, which would otherwise be ignored.
pub fn check(options: &StoreOptions) -> Result<()> {
    for (key, value) in options {
        // A mistyped separator leaves part of the value in the key.
        let name =
            key.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default();
        let key = key.to_lowercase();
        let is_known = key.parse::<AmazonS3ConfigKey>().is_ok()
            || key.parse::<AzureConfigKey>().is_ok()
            || key.parse::<GoogleConfigKey>().is_ok();
        let may_span_lines = key.ends_with("service_account_key") || key.contains("certificate");
        let fault = if !is_known {
            "is not a storage option. Use object_store's keys, such as aws_endpoint"
        } else if value.contains(char::is_control) && !may_span_lines {
            "holds a line break or control character. Remove it"
        } else if key.contains("endpoint")
            && url::Url::parse(value).is_ok_and(|url| url.password().is_some())
        {
            "holds credentials. Give them as options of their own"
        } else {
            continue;
        };
        return Err(Error::Usage(format!("{name} {fault}")));
    }
    Ok(())
}

/// Gives a builder the options that it knows: a grant's, and then the user's.
fn configured<B, K: FromStr>(
    builder: B,
    options: [Option<&StoreOptions>; 2],
    set: fn(B, K, String) -> B,
) -> B {
    let known = options
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|(key, value)| Some((key.to_lowercase().parse().ok()?, value)));
    known.fold(builder, |builder, (key, value)| set(builder, key, value.clone()))
}

pub fn s3(options: [Option<&StoreOptions>; 2]) -> AmazonS3Builder {
    configured(AmazonS3Builder::from_env(), options, AmazonS3Builder::with_config)
}

pub fn build(
    scheme: &str,
    authority: &str,
    options: &StoreOptions,
    grant: Option<&Arc<Grant>>,
) -> Result<Store> {
    let retry = RetryConfig {
        max_retries: 5,
        retry_timeout: Duration::from_secs(60),
        ..Default::default()
    };
    let failed = |cause| Error::Failed(format!("cannot open {scheme}://{authority}: {cause}"));
    let options = [grant.map(|grant| &grant.options), Some(options)];
    // A bucket's name becomes part of a host name, so it must not be able to end that early.
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
    };
    Ok(match family(scheme) {
        "file" => Arc::new(LocalFileSystem::new().with_fsync(true)),
        "s3" if is_name(authority) => {
            let builder = grant
                .into_iter()
                .fold(s3(options), |builder, grant| builder.with_credentials(grant.for_aws()));
            let builder = builder
                .with_bucket_name(authority)
                .with_copy_if_not_exists(S3CopyIfNotExists::Multipart);
            Arc::new(builder.with_retry(retry).build().map_err(failed)?)
        }
        "az" if authority.splitn(2, '@').all(is_name) => {
            let builder = configured(
                MicrosoftAzureBuilder::from_env(),
                options,
                MicrosoftAzureBuilder::with_config,
            );
            let builder = grant
                .into_iter()
                .fold(builder, |builder, grant| builder.with_credentials(grant.for_azure()));
            Arc::new(
                builder
                    .with_url(format!("abfss://{authority}"))
                    .with_retry(retry)
                    .build()
                    .map_err(failed)?,
            )
        }
        "gs" if is_name(authority) => {
            let builder = configured(
                GoogleCloudStorageBuilder::from_env(),
                options,
                GoogleCloudStorageBuilder::with_config,
            );
            let builder = grant
                .into_iter()
                .fold(builder, |builder, grant| builder.with_credentials(grant.for_google()));
            Arc::new(builder.with_bucket_name(authority).with_retry(retry).build().map_err(failed)?)
        }
        _ => {
            return Err(Error::Failed(format!(
                "cannot reach {scheme}://{authority}: only local paths, s3://, abfss:// and gs:// are supported. \
                 If the files are now elsewhere, pass --relocate OLD=NEW"
            )));
        }
    })
}
