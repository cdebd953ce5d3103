//! Builds the `object_store` client for a scheme and authority.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey, S3CopyIfNotExists};
use object_store::local::LocalFileSystem;
use object_store::{ObjectStore, RetryConfig};

use super::Grant;
use super::location::family;
use crate::error::{Error, Result};

pub type StoreOptions = BTreeMap<String, String>;

/// Refuses a key that no store knows, which would otherwise be ignored.
pub fn check(options: &StoreOptions) -> Result<()> {
    for (key, value) in options {
        // A mistyped separator leaves part of the value in the key.
        let name =
            key.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default();
        let has_password = url::Url::parse(value).is_ok_and(|url| url.password().is_some());
        let fault = match key.to_lowercase().parse::<AmazonS3ConfigKey>() {
            Err(_) => "is not a storage option. Use object_store's keys, such as aws_endpoint",
            Ok(_) if value.contains(char::is_control) => {
                "holds a line break or control character. Remove it"
            }
            Ok(_) if has_password && key.contains("endpoint") => {
                "holds credentials. Give them as options of their own"
            }
            Ok(_) => continue,
        };
        return Err(Error::Usage(format!("{name} {fault}")));
    }
    Ok(())
}

pub fn build(
    scheme: &str,
    authority: &str,
    options: &StoreOptions,
    grant: Option<&Arc<Grant>>,
) -> Result<Arc<dyn ObjectStore>> {
    let retry = RetryConfig {
        max_retries: 5,
        retry_timeout: Duration::from_secs(60),
        ..Default::default()
    };
    let failed = |cause| Error::Failed(format!("cannot open {scheme}://{authority}: {cause}"));
    match family(scheme) {
        "file" => Ok(Arc::new(LocalFileSystem::new().with_fsync(true))),
        "s3" if is_bucket(authority) => {
            let mut builder = AmazonS3Builder::from_env();
            if let Some(grant) = grant {
                builder = builder.with_credentials(grant.clone());
            }
            for (key, value) in grant.iter().flat_map(|grant| &grant.options).chain(options) {
                if let Ok(key) = key.to_lowercase().parse() {
                    builder = builder.with_config(key, value);
                }
            }
            let builder = builder
                .with_bucket_name(authority)
                .with_retry(retry)
                .with_copy_if_not_exists(S3CopyIfNotExists::Multipart);
            Ok(Arc::new(builder.build().map_err(failed)?))
        }
        _ => Err(Error::Failed(format!(
            "cannot reach {scheme}://{authority}: only local paths and s3:// are supported. \
             If the files are now elsewhere, pass --relocate OLD=NEW"
        ))),
    }
}

/// A bucket's name becomes part of a host name, so it must not be able to end that early.
fn is_bucket(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
}
