//! An object store with a clock of its own, and connections to it that can stall or die.

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, ObjectStoreExt, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use tokio::sync::watch;

use crate::clock::SIMULATED;
use crate::parallel::lock;
use crate::storage::memory::REPLACEMENT;

#[derive(Debug, Default)]
pub struct Store {
    files: InMemory,
    written_ms: Mutex<HashMap<Path, i64>>,
    pub clock: Arc<AtomicI64>,
    /// The number of writes and deletes so far.
    pub changes: AtomicUsize,
    pub deleted: Mutex<Vec<Path>>,
}

impl Store {
    fn dated(&self, mut file: ObjectMeta) -> ObjectMeta {
        let written_ms = lock(&self.written_ms).get(&file.location).copied();
        let written_ms = written_ms.unwrap_or_else(|| self.clock.load(SeqCst));
        file.last_modified = chrono::DateTime::from_timestamp_millis(written_ms).unwrap();
        file
    }
}

/// What a process tells the simulation.
#[derive(Debug)]
pub enum Event {
    /// With the kind of request, and whether it has taken effect.
    Stalled(String),
    Ended,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Flow {
    /// It stalls when it has passed this many more points. Each request has one before it takes
    /// effect, and one before its reply.
    Until(usize),
    Stalled,
    Dead,
}

/// One process's view of the store.
#[derive(Debug, Clone)]
pub struct Connection {
    store: Arc<Store>,
    pub flow: watch::Sender<Flow>,
    pub events: mpsc::Sender<Event>,
}

impl Connection {
    pub fn new(store: &Arc<Store>, flow: Flow) -> (Self, mpsc::Receiver<Event>) {
        let (events, receiver) = mpsc::channel();
        (Self { store: store.clone(), flow: watch::Sender::new(flow), events }, receiver)
    }

    /// Makes this thread use the connection, and the store's clock.
    pub fn enter(&self) {
        SIMULATED.set(Some(self.store.clock.clone()));
        REPLACEMENT.set(Some(Arc::new(self.clone())));
    }

    async fn pass_point(&self, side: &str, kind: &str) -> Result<()> {
        self.flow.send_modify(|flow| match flow {
            Flow::Until(0) => {
                *flow = Flow::Stalled;
                self.events.send(Event::Stalled(format!("{side} {kind}"))).unwrap();
            }
            Flow::Until(points) => *points -= 1,
            Flow::Stalled | Flow::Dead => {}
        });
        let flow = *self.flow.subscribe().wait_for(|flow| *flow != Flow::Stalled).await.unwrap();
        if flow == Flow::Dead {
            return Err(Error::Generic { store: "simulation", source: "killed".into() });
        }
        Ok(())
    }

    async fn request<T>(&self, kind: &str, effect: impl Future<Output = Result<T>>) -> Result<T> {
        self.pass_point("before", kind).await?;
        let reply = effect.await;
        self.pass_point("after", kind).await?;
        reply
    }

    async fn delete_one(&self, path: Path) -> Result<Path> {
        let effect = async {
            self.store.files.delete(&path).await?;
            lock(&self.store.deleted).push(path.clone());
            self.store.changes.fetch_add(1, SeqCst);
            Ok(path)
        };
        self.request("delete", effect).await
    }

    async fn list_all(self, prefix: Option<Path>) -> Result<Vec<Result<ObjectMeta>>> {
        let effect = async {
            let files = self.store.files.list(prefix.as_ref());
            Ok(files.map_ok(|file| self.store.dated(file)).collect().await)
        };
        self.request("list", effect).await
    }
}

impl fmt::Display for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("simulation")
    }
}

#[async_trait::async_trait]
impl ObjectStore for Connection {
    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let effect = async {
            let got = self.store.files.get_opts(path, options).await?;
            Ok(GetResult { meta: self.store.dated(got.meta), ..got })
        };
        self.request("get", effect).await
    }

    async fn put_opts(
        &self,
        path: &Path,
        bytes: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        let effect = async {
            let reply = self.store.files.put_opts(path, bytes, options).await?;
            lock(&self.store.written_ms).insert(path.clone(), self.store.clock.load(SeqCst));
            self.store.changes.fetch_add(1, SeqCst);
            Ok(reply)
        };
        self.request("put", effect).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let connection = self.clone();
        let delete = move |path| {
            let connection = connection.clone();
            async move { connection.delete_one(path).await }
        };
        paths.and_then(delete).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let files = self.clone().list_all(prefix.cloned());
        stream::once(files).map_ok(stream::iter).try_flatten().boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.request("list", self.store.files.list_with_delimiter(prefix)).await
    }

    async fn put_multipart_opts(
        &self,
        _: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        unreachable!("the simulation's files are small")
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        unreachable!("the simulation's files are small")
    }
}
