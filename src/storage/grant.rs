//! Short-lived credentials for the files under one prefix.

use std::fmt;
use std::sync::Arc;

use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use tokio::sync::Mutex;

use super::StoreOptions;
use super::location::{family, split};
use crate::error::Result;
use crate::model::text::now_ms;

/// How long credentials that state no expiry are used.
const ASSUMED_LIFE_MS: i64 = 10 * 60_000;

#[derive(Clone)]
pub struct Lease {
    pub key_id: String,
    pub secret: String,
    pub token: Option<String>,
    pub expires_ms: Option<i64>,
}

pub struct Grant {
    pub(super) prefix: String,
    pub(super) options: StoreOptions,
    /// With the time to renew it.
    lease: Mutex<(Lease, i64)>,
    renew: Arc<dyn Fn() -> Result<Lease> + Send + Sync>,
}

/// A location with its scheme in one spelling. A catalog's prefix may be a bare scheme.
fn comparable(location: &str) -> String {
    let scheme = if location.contains("://") { split(location).0 } else { location };
    format!("{}{}", family(scheme), &location[scheme.len()..])
}

/// Renewing at half of its life leaves room for clocks that differ and requests that are slow.
fn timed(lease: Lease) -> (Lease, i64) {
    let life = lease.expires_ms.map_or(ASSUMED_LIFE_MS, |expiry| expiry.saturating_sub(now_ms()));
    (lease, now_ms() + (life / 2).max(250))
}

impl Grant {
    /// `renew` may block.
    pub fn new(
        prefix: &str,
        options: StoreOptions,
        lease: Lease,
        renew: impl Fn() -> Result<Lease> + Send + Sync + 'static,
    ) -> Self {
        Self {
            prefix: comparable(prefix),
            options,
            lease: timed(lease).into(),
            renew: Arc::new(renew),
        }
    }

    pub(super) fn covers(&self, location: &str) -> bool {
        family(split(location).0) == "s3"
            && format!("{}/", comparable(location)).starts_with(&self.prefix)
    }
}

impl fmt::Debug for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Grant({})", self.prefix)
    }
}

#[async_trait::async_trait]
impl CredentialProvider for Grant {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut held = self.lease.lock().await;
        if now_ms() >= held.1 {
            let renew = self.renew.clone();
            let renewed = tokio::task::spawn_blocking(move || renew()).await?;
            *held = timed(renewed.map_err(|cause| object_store::Error::Generic {
                store: "S3",
                source: cause.into(),
            })?);
        }
        let Lease { key_id, secret, token, .. } = held.0.clone();
        Ok(Arc::new(AwsCredential { key_id, secret_key: secret, token }))
    }
}
