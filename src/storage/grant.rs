//! Short-lived credentials for the files under one prefix.

use std::fmt;
use std::sync::Arc;

use object_store::CredentialProvider;
use object_store::aws::{AwsCredential, AwsCredentialProvider};
use object_store::azure::{AzureCredential, AzureCredentialProvider, split_sas};
use object_store::gcp::{GcpCredential, GcpCredentialProvider};
use tokio::sync::Mutex;

use super::StoreOptions;
use super::location::{comparable, family, split};
use crate::error::Result;
use crate::model::text::now_ms;

/// How long credentials that state no expiry are used.
const ASSUMED_LIFE_MS: i64 = 10 * 60_000;

#[derive(Clone)]
pub struct Lease {
    /// The kind of store that it is for, as [`family`] names it.
    pub family: &'static str,
    pub key_id: String,
    /// S3's secret key, Azure's shared access signature, or Google's token.
    pub secret: String,
    pub token: Option<String>,
    pub expires_ms: Option<i64>,
}

pub struct Grant {
    pub(super) prefix: String,
    family: &'static str,
    pub(super) options: StoreOptions,
    /// With the time to renew it.
    lease: Mutex<(Lease, i64)>,
    renew: Arc<dyn Fn() -> Result<Lease> + Send + Sync>,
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
            family: lease.family,
            options,
            lease: timed(lease).into(),
            renew: Arc::new(renew),
        }
    }

    pub(super) fn for_aws(self: &Arc<Self>) -> AwsCredentialProvider {
        let credential = |Lease { key_id, secret, token, .. }| {
            Ok(AwsCredential { key_id, secret_key: secret, token })
        };
        Arc::new(Provider(self.clone(), credential))
    }

    pub(super) fn for_azure(self: &Arc<Self>) -> AzureCredentialProvider {
        Arc::new(Provider(self.clone(), |lease| {
            split_sas(&lease.secret).map(AzureCredential::SASToken)
        }))
    }

    pub(super) fn for_google(self: &Arc<Self>) -> GcpCredentialProvider {
        Arc::new(Provider(self.clone(), |lease| Ok(GcpCredential { bearer: lease.secret })))
    }

    pub(super) fn covers(&self, location: &str) -> bool {
        family(split(location).0) == self.family
            && format!("{}/", comparable(location)).starts_with(&self.prefix)
    }
}

/// A grant, as one kind of store takes it.
struct Provider<T>(Arc<Grant>, fn(Lease) -> object_store::Result<T>);

impl<T> fmt::Debug for Provider<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Provider({})", self.0.prefix)
    }
}

#[async_trait::async_trait]
impl<T: Send + Sync> CredentialProvider for Provider<T> {
    type Credential = T;

    async fn get_credential(&self) -> object_store::Result<Arc<T>> {
        let mut held = self.0.lease.lock().await;
        if now_ms() >= held.1 {
            let renew = self.0.renew.clone();
            let failed = |cause: crate::Error| object_store::Error::Generic {
                store: "catalog",
                source: cause.into(),
            };
            *held = timed(tokio::task::spawn_blocking(move || renew()).await?.map_err(failed)?);
        }
        self.1(held.0.clone()).map(Arc::new)
    }
}
