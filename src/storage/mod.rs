//! Files on local disk and in object stores, behind blocking calls.

mod chunks;
mod footer;
mod grant;
mod listing;
pub mod location;
mod parquet;
mod spool;
mod stores;
mod uploads;
mod values;

use std::collections::{HashMap, HashSet};
use std::future::Future;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures::FutureExt;
use object_store::aws::AmazonS3ConfigKey;
use object_store::path::Path;
use object_store::{GetOptions, GetRange, ObjectStore, ObjectStoreExt, PutMode};

pub use self::parquet::ParquetFile;
pub use grant::{Grant, Lease};
pub use spool::{SPOOL_PREFIX, Spool};
pub use stores::StoreOptions;
pub use uploads::Uploads;
pub use values::Profile;

use crate::error::{Error, Optional, Result, with_causes};
use crate::parallel::{cores, lock};
use crate::runtime;

/// The most that is read in one piece: a metadata file, a manifest, a footer or a deletion vector.
const MAX_READ: u64 = 512 << 20;

type Store = Arc<dyn ObjectStore>;

/// The stores that one set of options opens. Clones share their connections.
#[derive(Clone)]
pub struct Storage {
    options: Arc<StoreOptions>,
    /// The longest prefix first.
    grants: Arc<[Arc<Grant>]>,
    stores: Arc<Mutex<HashMap<String, Store>>>,
    /// The realms of the locations that the user has named.
    trusted: Arc<Mutex<HashSet<String>>>,
}

/// Some bytes of a file.
pub struct Part {
    pub bytes: Bytes,
    /// Of the whole file.
    pub size: u64,
    pub modified_ms: i64,
}

impl Storage {
    pub fn new(options: StoreOptions) -> Result<Self> {
        stores::check(&options)?;
        Ok(Self {
            options: Arc::new(options),
            grants: Arc::default(),
            stores: Arc::default(),
            trusted: Arc::default(),
        })
    }

    /// The same storage, using `grants` where they apply, unless the user has given a key.
    pub fn with_grants(&self, mut grants: Vec<Grant>) -> Self {
        let is_key = |key: &String| {
            ["key", "token", "service_account"].iter().any(|part| key.to_lowercase().contains(part))
        };
        if grants.is_empty() || self.options.keys().any(is_key) {
            return self.clone();
        }
        grants.sort_by_key(|grant| std::cmp::Reverse(grant.prefix.len()));
        let grants = grants.into_iter().map(Arc::new).collect();
        Self { grants, stores: Arc::default(), ..self.clone() }
    }

    /// Allows access to the kind of store, and in Azure the account, that `location` is in. A path
    /// in a table's metadata reaches no other, so it cannot draw credentials to another host.
    pub fn trust(&self, location: &str) {
        lock(&self.trusted).insert(location::realm(location));
    }

    /// The S3 setting that the options or the environment give, for another program to use.
    pub fn s3_setting(&self, key: AmazonS3ConfigKey) -> Option<String> {
        stores::s3([None, Some(&self.options)]).get_config_value(&key)
    }

    /// How many threads should wait on files near `location` at once.
    pub fn width(location: &str) -> usize {
        if location::local_path(location).is_some() { cores() } else { 32 }
    }

    /// The same, for tasks that each hold much in memory, such as a manifest.
    pub fn bulk_width(location: &str) -> usize {
        Self::width(location).min(8)
    }

    /// How many threads should decode large files near `location`: one more than can compute, since
    /// one is often waiting, and a few more if that is for the network.
    pub fn stream_width(location: &str) -> usize {
        cores() + if location::local_path(location).is_some() { 1 } else { 3 }
    }

    fn open(&self, location: &str) -> Result<(Store, Path)> {
        let (scheme, authority, path) = location::split(location);
        let path = Path::parse(path).map_err(|cause| failure(location, cause.into()))?;
        let mut stores = lock(&self.stores);
        let grant = self.grants.iter().find(|grant| grant.covers(location));
        let name = format!("{scheme}://{authority} {}", grant.map_or("", |grant| &grant.prefix));
        let store = match stores.get(&name) {
            Some(store) => store.clone(),
            None if location::is_supported(scheme)
                && !lock(&self.trusted).contains(&location::realm(location)) =>
            {
                let store = format!("{scheme}://{authority}");
                return Err(Error::Failed(format!(
                    "{location} is in a store that no option names. If that is intended, pass --relocate {store}/DIR={store}/DIR"
                )));
            }
            None => stores::build(scheme, authority, &self.options, grant)?,
        };
        stores.insert(name, store.clone());
        Ok((store, path))
    }

    /// Runs one operation. The local store needs no runtime, and is quicker without the hop.
    fn call<T: Send + 'static, F>(
        &self,
        location: &str,
        operation: impl FnOnce(Store, Path) -> F,
    ) -> Result<T>
    where
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        let (store, path) = self.open(location)?;
        let outcome = match location::local_path(location) {
            Some(_) => futures::executor::block_on(operation(store, path)),
            None => runtime::wait(runtime::spawn(operation(store, path))?)?,
        };
        outcome.map_err(|cause| failure(location, cause))
    }

    fn read(&self, location: &str, range: Option<GetRange>) -> Result<Part> {
        self.call(location, |store, path| async move {
            let got = store.get_opts(&path, GetOptions { range, ..Default::default() }).await?;
            let (size, modified_ms) = (got.meta.size, got.meta.last_modified.timestamp_millis());
            if got.range.end - got.range.start > MAX_READ {
                let source = format!(
                    "over {} MiB of it would be read at once, which no table's metadata needs",
                    MAX_READ >> 20
                )
                .into();
                return Err(object_store::Error::NotSupported { source });
            }
            Ok(Part { bytes: got.bytes().await?, size, modified_ms })
        })
    }

    pub fn get(&self, location: &str) -> Result<Bytes> {
        Ok(self.read(location, None)?.bytes)
    }

    /// The first `length` bytes of a file that must not be empty, or all if it has fewer.
    pub fn start(&self, location: &str, length: u64) -> Result<Part> {
        self.read(location, Some((0..length).into())).map_err(|e| self.blame(location, 0, e))
    }

    /// The last `length` bytes of a file that must not be empty, or all if it has fewer.
    pub fn end(&self, location: &str, length: u64) -> Result<Part> {
        let range = match location::family(location::split(location).0) {
            // Azure takes no range from the end.
            "az" => GetRange::Offset(self.size(location)?.saturating_sub(length)),
            _ => GetRange::Suffix(length),
        };
        self.read(location, Some(range)).map_err(|e| self.blame(location, 0, e))
    }

    /// Exactly these bytes.
    pub fn range(&self, location: &str, range: Range<u64>) -> Result<Bytes> {
        let part = self.read(location, Some(range.clone().into()));
        let part = part.map_err(|error| self.blame(location, range.start, error))?;
        match part.bytes.len() as u64 == range.end - range.start {
            true => Ok(part.bytes),
            false => Err(cut_short(location, part.size)),
        }
    }

    /// Stores have no one way to say that a range begins past the end, so ask for the size.
    fn blame(&self, location: &str, start: u64, error: Error) -> Error {
        match (&error, || self.size(location)) {
            (Error::Failed(text), size) if text.to_lowercase().contains("range") => match size() {
                Ok(size) if size <= start => cut_short(location, size),
                _ => error,
            },
            _ => error,
        }
    }

    pub fn size(&self, location: &str) -> Result<u64> {
        self.call(location, |store, path| async move { Ok(store.head(&path).await?.size) })
    }

    pub fn exists(&self, location: &str) -> Result<bool> {
        Ok(self.size(location).optional()?.is_some())
    }

    /// A text that changes when a file is replaced.
    pub fn tag(&self, location: &str) -> Result<String> {
        let about = self.call(location, |store, path| async move { store.head(&path).await })?;
        Ok(format!("{:?} {} {}", about.e_tag, about.size, about.last_modified))
    }

    /// Writes a file whole, replacing any that is there.
    pub fn put(&self, location: &str, bytes: Bytes) -> Result<()> {
        self.call(location, |store, path| async move { store.put(&path, bytes.into()).await })
            .map(drop)
    }

    /// Writes a file whole unless it exists. False if another writer was first. `bytes` must differ
    /// from what any other writer would put.
    pub fn create(&self, location: &str, bytes: Bytes) -> Result<bool> {
        let payload = bytes.clone().into();
        let put = |store: Store, path| async move {
            store.put_opts(&path, payload, PutMode::Create.into()).await.map(drop)
        };
        self.claim(location, put, || Ok(self.get(location)? == bytes))
    }

    /// Runs an operation that creates a file only if it is absent, and says whether the file is ours.
    ///
    /// A request can succeed and lose its reply, and its retry then meets our own file. So after
    /// any failure `is_ours` reads it back, except on local disk, where ours would not be durable.
    fn claim<F>(
        &self,
        location: &str,
        operation: impl FnOnce(Store, Path) -> F,
        is_ours: impl FnOnce() -> Result<bool>,
    ) -> Result<bool>
    where
        F: Future<Output = object_store::Result<()>> + Send + 'static,
    {
        let is_local = location::local_path(location).is_some();
        match self.call(location, |store, path| operation(store, path).map(Ok))? {
            Ok(()) => Ok(true),
            Err(object_store::Error::AlreadyExists { .. }) if is_local => Ok(false),
            Err(cause) if is_local => Err(failure(location, cause)),
            Err(cause) => is_ours().map_err(|_| failure(location, cause)),
        }
    }

    pub fn delete(&self, location: &str) -> Result<()> {
        let deleted = self.call(location, |store, path| async move { store.delete(&path).await });
        deleted.optional().map(drop)
    }
}

fn cut_short(location: &str, size: u64) -> Error {
    Error::corrupt(location, format!("it is cut short, at {size} bytes"))
}

fn failure(location: &str, cause: object_store::Error) -> Error {
    match cause {
        object_store::Error::NotFound { .. } => Error::Missing(location.to_owned()),
        cause => {
            // A URL in the message may hold Azure's shared access signature.
            let text = with_causes(&cause);
            let mut parts = text.split("sig=");
            let (first, rest) = (
                parts.next().unwrap_or_default(),
                parts.map(|part| part.trim_start_matches(|c: char| !" &)".contains(c))),
            );
            Error::Failed(format!(
                "{location}: {}",
                rest.fold(first.to_owned(), |all, part| all + "sig=***" + part)
            ))
        }
    }
}
