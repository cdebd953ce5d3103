//! A large file in an object store, as a multipart upload.

use std::sync::Arc;

use object_store::{MultipartUpload, ObjectStoreExt};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use super::Upload;
use crate::error::Result;
use crate::runtime;
use crate::storage::{Storage, Store, failure};

pub const PART: usize = 16 << 20;
/// How many parts are sent at once.
const IN_FLIGHT: usize = 3;

pub struct Parts {
    storage: Storage,
    location: String,
    upload: Arc<Mutex<Box<dyn MultipartUpload>>>,
    running: Vec<JoinHandle<object_store::Result<()>>>,
    is_complete: bool,
}

impl Parts {
    pub fn begin(storage: &Storage, location: &str) -> Result<Self> {
        let begin = |store: Store, path| async move { store.put_multipart(&path).await };
        let upload = Arc::new(Mutex::new(storage.call(location, begin)?));
        let (storage, location) = (storage.clone(), location.to_owned());
        Ok(Self { storage, location, upload, running: Vec::new(), is_complete: false })
    }

    /// Waits until at most `limit` parts are under way.
    fn settle(&mut self, limit: usize) -> Result<()> {
        let done = self.running.len().saturating_sub(limit);
        let outcomes: Vec<_> = self.running.drain(..done).map(runtime::wait).collect();
        outcomes
            .into_iter()
            .try_for_each(|sent| sent?.map_err(|cause| failure(&self.location, cause)))
    }
}

impl Upload for Parts {
    fn send(&mut self, part: &[u8]) -> Result<()> {
        let sending =
            futures::executor::block_on(self.upload.lock()).put_part(part.to_vec().into());
        self.running.push(runtime::spawn(sending)?);
        self.settle(IN_FLIGHT - 1)
    }

    fn complete(&mut self) -> Result<()> {
        self.settle(0)?;
        let upload = self.upload.clone();
        self.storage
            .call(&self.location, |_, _| async move { upload.lock().await.complete().await })?;
        self.is_complete = true;
        Ok(())
    }
}

impl Drop for Parts {
    fn drop(&mut self) {
        if !self.is_complete {
            let (_, upload) = (self.settle(0), self.upload.clone());
            let _ = self
                .storage
                .call(&self.location, |_, _| async move { upload.lock().await.abort().await });
        }
        let _ = self.storage.delete(&self.location);
    }
}
