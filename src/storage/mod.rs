//! Files on local disk and in object stores, behind blocking calls.

mod copies;
mod credentials;
mod listing;
mod locations;
#[cfg(test)]
pub mod memory;
mod reads;
mod remembered;
mod s3_clients;
mod spool;
mod staging;
mod stores;
mod uploads;
mod writes;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::future::Future;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use object_store::ObjectStore;
use object_store::aws::AmazonS3ConfigKey;
use object_store::path::Path;

pub use credentials::{Credential, Grant};
pub use locations::{is_same_place, parse_user_location};
pub use reads::MAX_READ;
pub use spool::Spool;
pub use uploads::Uploads;

/// `object_store`'s configuration keys, with their values.
pub type StoreOptions = BTreeMap<String, String>;

use crate::error::{Error, Result, with_causes};
use crate::model::Location;
use crate::parallel::{cores, lock};
use crate::runtime;

/// How many requests one step of a sync has under way in an object store.
const CONCURRENT_REQUESTS: usize = 32;

type Store = Arc<dyn ObjectStore>;

/// Some bytes of a file.
#[derive(Clone)]
pub struct Part {
    pub bytes: Bytes,
    /// The size of the whole file.
    pub size: u64,
    pub modified_ms: i64,
}

/// Access to every store that one set of options can open. Clones share their connections.
#[derive(Clone)]
pub struct Storage {
    options: Arc<StoreOptions>,
    /// Credentials that a catalog has vended, the longest prefix first.
    grants: Arc<[Arc<Grant>]>,
    /// The clients that have been built, by bucket and grant.
    stores: Arc<Mutex<HashMap<String, Store>>>,
    /// The same for S3's multipart uploads, which need more than [`ObjectStore`] has.
    s3_clients: Arc<Mutex<HashMap<String, s3_clients::S3Clients>>>,
    /// See [`Storage::remembering`].
    remembered: Option<Arc<remembered::Remembered>>,
    /// See [`Storage::trust`].
    trusted: Arc<Mutex<HashSet<String>>>,
}

impl Storage {
    pub fn new(options: StoreOptions) -> Result<Self> {
        stores::check_options(&options)?;
        Ok(Self {
            options: Arc::new(options),
            grants: Arc::default(),
            stores: Arc::default(),
            s3_clients: Arc::default(),
            remembered: None,
            trusted: Arc::default(),
        })
    }

    /// The same storage, using `grants` where they apply. The user's own key outranks them.
    pub fn with_grants(&self, mut grants: Vec<Grant>) -> Self {
        let is_credential = |key: &String| {
            ["key", "token", "service_account"].iter().any(|part| key.to_lowercase().contains(part))
        };
        if grants.is_empty() || self.options.keys().any(is_credential) {
            return self.clone();
        }
        grants.sort_by_key(|grant| std::cmp::Reverse(grant.prefix.len()));
        let grants = grants.into_iter().map(Arc::new).collect();
        Self { grants, stores: Arc::default(), s3_clients: Arc::default(), ..self.clone() }
    }

    /// Allows access to the kind of store that `location` is in, and in Azure to its account. Only
    /// locations that the user has named are trusted, so a path in a table's metadata cannot send
    /// the user's credentials to another host.
    pub fn trust(&self, location: &Location) {
        lock(&self.trusted).insert(locations::credential_scope(location));
        // A simulation replaces the store for its own thread, so no helper may be first to open it.
        #[cfg(test)]
        let _ = self.open(location);
    }

    /// The S3 setting that the options or the environment give, for another program to use.
    pub fn s3_setting(&self, key: AmazonS3ConfigKey) -> Option<String> {
        stores::s3_builder(None, &self.options).get_config_value(&key)
    }

    /// How many threads should read small files from the store of `location` at once.
    pub fn small_read_threads(location: &Location) -> usize {
        if location.is_local() { cores() } else { CONCURRENT_REQUESTS }
    }

    /// The same for requests that take no time on local disk, where a second thread would only add some.
    pub fn round_trip_threads(location: &Location) -> usize {
        if location.is_local() { 1 } else { CONCURRENT_REQUESTS }
    }

    /// How many threads should run tasks that each hold much in memory, such as a manifest.
    pub fn bulk_threads(location: &Location) -> usize {
        Self::small_read_threads(location).min(8)
    }

    /// How many threads should decode large files from the store of `location`. There are more than
    /// cores, because some are always waiting for bytes.
    pub fn stream_threads(location: &Location) -> usize {
        cores() + if location.is_local() { 1 } else { 3 }
    }

    /// The client for a location, and its path there.
    fn open(&self, location: &Location) -> Result<(Store, Path)> {
        let (scheme, authority, path) = location.parts();
        let path = Path::parse(path).map_err(|cause| store_error(location, cause.into()))?;
        let grant = self.grants.iter().find(|grant| grant.covers(location));
        let key = format!("{scheme}://{authority} {}", grant.map_or("", |grant| &grant.prefix));
        let mut stores = lock(&self.stores);
        if let Some(store) = stores.get(&key) {
            return Ok((store.clone(), path));
        }
        let is_trusted = lock(&self.trusted).contains(&locations::credential_scope(location));
        if stores::is_supported(location) && !is_trusted {
            let bucket = format!("{scheme}://{authority}");
            return Err(Error::Precondition(format!(
                "the table's metadata points to {location}, which is in a store that no option \
                 names, so no credentials were sent there. To allow it, pass \
                 --relocate {bucket}/DIR={bucket}/DIR with the directory that holds those files"
            )));
        }
        let store = stores::build(location, &self.options, grant)?;
        stores.insert(key, store.clone());
        Ok((store, path))
    }

    /// Runs one request. The local store needs no runtime, and is quicker on the calling thread.
    fn call<T: Send + 'static, F>(
        &self,
        location: &Location,
        request: impl FnOnce(Store, Path) -> F,
    ) -> Result<T>
    where
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        let (store, path) = self.open(location)?;
        let outcome = if location.is_local() {
            futures::executor::block_on(request(store, path))
        } else {
            runtime::block_on(request(store, path))?
        };
        outcome.map_err(|cause| store_error(location, cause))
    }

    /// Runs a request for each location, a bounded number at a time. The results keep their order.
    fn call_each<T: Send + 'static, F>(
        &self,
        locations: Vec<Location>,
        request: fn(Store, Path) -> F,
    ) -> Result<Vec<T>>
    where
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        let Some(first) = locations.first() else { return Ok(Vec::new()) };
        let limit = Self::small_read_threads(first);
        let storage = self.clone();
        let requests = futures::stream::iter(locations).map(move |location| {
            let opened = storage.open(&location);
            async move {
                let (store, path) = opened?;
                request(store, path).map_err(|cause| store_error(&location, cause)).await
            }
        });
        runtime::block_on(requests.buffered(limit).try_collect())?
    }
}

fn store_error(location: &Location, cause: object_store::Error) -> Error {
    if matches!(cause, object_store::Error::NotFound { .. }) {
        return Error::Missing(location.clone());
    }
    // The cause is kept as redacted text, since the original may hold a secret.
    Error::storage(location, without_signatures(&with_causes(&cause)))
}

/// Hides Azure's shared access signature, which a URL in an error's message may hold.
fn without_signatures(message: &str) -> String {
    let mut parts = message.split("sig=");
    let mut redacted = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        redacted += "sig=***";
        redacted += part.trim_start_matches(|c: char| !" &)".contains(c));
    }
    redacted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_access_signature_is_hidden() {
        let message = "GET https://a/b?sv=1&sig=s%2Fecret&se=2 failed (https://a/b?sig=other)";
        let redacted = "GET https://a/b?sv=1&sig=***&se=2 failed (https://a/b?sig=***)";
        assert_eq!(without_signatures(message), redacted);
    }
}
