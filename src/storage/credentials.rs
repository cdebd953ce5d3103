//! Short-lived credentials that a catalog vends for the files under one prefix.

use std::fmt;
use std::sync::Arc;

use object_store::CredentialProvider;
use object_store::aws::{AwsCredential, AwsCredentialProvider};
use object_store::azure::{AzureCredential, AzureCredentialProvider, split_sas};
use object_store::gcp::{GcpCredential, GcpCredentialProvider};
use tokio::sync::Mutex;

use super::StoreOptions;
use crate::clock::now_ms;
use crate::error::{Error, Result};
use crate::model::Location;
use crate::model::location::with_canonical_scheme;

/// The lifetime that is assumed for credentials that state no expiry.
const ASSUMED_LIFETIME_MS: i64 = 10 * 60_000;

#[derive(Clone)]
pub struct Credential {
    /// The [`Location::store_kind`] that it is for.
    pub store_kind: &'static str,
    pub key_id: String,
    /// S3's secret key, Azure's shared access signature, or Google's token.
    pub secret: String,
    pub token: Option<String>,
    pub expires_ms: Option<i64>,
}

/// Access to the files under one prefix, with a credential that renews itself.
pub struct Grant {
    pub(super) prefix: String,
    store_kind: &'static str,
    pub(super) options: StoreOptions,
    current: Mutex<Lease>,
    renew: Arc<dyn Fn() -> Result<Credential> + Send + Sync>,
}

struct Lease {
    credential: Credential,
    renew_at_ms: i64,
}

impl Lease {
    /// Renewing after half the lifetime leaves room for clock skew and slow requests.
    fn new(credential: Credential) -> Self {
        let remaining = credential.expires_ms.map(|expiry| expiry.saturating_sub(now_ms()));
        let lifetime_ms = remaining.unwrap_or(ASSUMED_LIFETIME_MS);
        Self { credential, renew_at_ms: now_ms() + (lifetime_ms / 2).max(250) }
    }
}

impl Grant {
    /// `renew` may block.
    pub fn new(
        prefix: &str,
        options: StoreOptions,
        credential: Credential,
        renew: impl Fn() -> Result<Credential> + Send + Sync + 'static,
    ) -> Self {
        Self {
            prefix: with_canonical_scheme(prefix),
            store_kind: credential.store_kind,
            options,
            current: Mutex::new(Lease::new(credential)),
            renew: Arc::new(renew),
        }
    }

    pub(super) fn for_aws(self: &Arc<Self>) -> AwsCredentialProvider {
        self.provider(|Credential { key_id, secret, token, .. }| {
            Ok(AwsCredential { key_id, secret_key: secret, token })
        })
    }

    pub(super) fn for_azure(self: &Arc<Self>) -> AzureCredentialProvider {
        self.provider(|credential| split_sas(&credential.secret).map(AzureCredential::SASToken))
    }

    pub(super) fn for_google(self: &Arc<Self>) -> GcpCredentialProvider {
        self.provider(|credential| Ok(GcpCredential { bearer: credential.secret }))
    }

    fn provider<T>(self: &Arc<Self>, convert: Convert<T>) -> Arc<Provider<T>> {
        Arc::new(Provider { grant: self.clone(), convert })
    }

    pub(super) fn covers(&self, location: &Location) -> bool {
        location.store_kind() == self.store_kind
            && format!("{}/", with_canonical_scheme(location)).starts_with(&self.prefix)
    }
}

/// Turns a credential into the type that one kind of store takes.
type Convert<T> = fn(Credential) -> object_store::Result<T>;

struct Provider<T> {
    grant: Arc<Grant>,
    convert: Convert<T>,
}

impl<T> fmt::Debug for Provider<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Provider({})", self.grant.prefix)
    }
}

#[async_trait::async_trait]
impl<T: Send + Sync> CredentialProvider for Provider<T> {
    type Credential = T;

    async fn get_credential(&self) -> object_store::Result<Arc<T>> {
        let mut lease = self.grant.current.lock().await;
        if now_ms() >= lease.renew_at_ms {
            let renew = self.grant.renew.clone();
            let renewed = tokio::task::spawn_blocking(move || renew()).await?;
            let failed = |cause: Error| object_store::Error::Generic {
                store: "catalog",
                source: cause.into(),
            };
            *lease = Lease::new(renewed.map_err(failed)?);
        }
        (self.convert)(lease.credential.clone()).map(Arc::new)
    }
}
