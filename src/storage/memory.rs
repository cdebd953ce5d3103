//! For tests: the store behind `memory://` locations, which counts the reads of each file.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use futures::stream::BoxStream;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

use crate::model::Location;
use crate::parallel::{lock, take};

static BUCKETS: Mutex<BTreeMap<String, Arc<CountingStore>>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// A store that stands for every bucket that this thread opens.
    pub static REPLACEMENT: RefCell<Option<Arc<dyn ObjectStore>>> = const { RefCell::new(None) };
}

/// The root of a bucket that no other test uses.
pub fn new_bucket() -> Location {
    Location::from_normal_form(format!("memory://{}", uuid::Uuid::new_v4()))
}

/// The path of each read from the bucket of `location` since the last call. Asking whether a file
/// exists is not a read.
pub fn take_reads(location: &Location) -> Vec<String> {
    take(&counting_store(location.parts().1).reads)
}

pub(super) fn store(bucket: &str) -> Arc<dyn ObjectStore> {
    REPLACEMENT.with_borrow(Clone::clone).unwrap_or_else(|| counting_store(bucket))
}

fn counting_store(bucket: &str) -> Arc<CountingStore> {
    lock(&BUCKETS).entry(bucket.to_owned()).or_default().clone()
}

#[derive(Debug, Default)]
struct CountingStore {
    files: InMemory,
    reads: Mutex<Vec<String>>,
}

impl fmt::Display for CountingStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.files.fmt(f)
    }
}

#[async_trait::async_trait]
impl ObjectStore for CountingStore {
    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        if !options.head {
            lock(&self.reads).push(path.to_string());
        }
        self.files.get_opts(path, options).await
    }

    async fn put_opts(
        &self,
        path: &Path,
        bytes: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        self.files.put_opts(path, bytes, options).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.files.put_multipart_opts(path, options).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.files.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.files.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.files.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.files.copy_opts(from, to, options).await
    }
}
