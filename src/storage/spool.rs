//! A file that is created atomically, and may be too large for memory.

use std::sync::Arc;

use bytes::Bytes;
use object_store::{MultipartUpload, ObjectStoreExt};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;

use super::{Storage, failure, location};
use crate::error::Result;
use crate::runtime;

/// A file of up to this size is created in one request.
const PART: usize = 16 << 20;
/// How many parts are sent at once.
const IN_FLIGHT: usize = 3;
/// How much of its end tells our file from another writer's.
const SIGNATURE: usize = 4096;

/// No store makes an upload in parts conditional, so a large file is uploaded under a hidden name
/// and then copied if its own is free. Dropping a spool leaves nothing behind.
pub struct Spool {
    storage: Storage,
    location: String,
    buffer: Vec<u8>,
    upload: Option<Upload>,
}

struct Upload {
    location: String,
    parts: Arc<Mutex<Box<dyn MultipartUpload>>>,
    running: Vec<JoinHandle<object_store::Result<()>>>,
}

impl Spool {
    pub fn new(storage: &Storage, location: String) -> Self {
        Self { storage: storage.clone(), location, buffer: Vec::new(), upload: None }
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.buffer.extend_from_slice(bytes);
        // Some stores want all parts but the last to be of one size.
        while self.buffer.len() >= PART + SIGNATURE {
            let rest = self.buffer.split_off(PART);
            let part = std::mem::replace(&mut self.buffer, rest);
            self.send(part.into(), IN_FLIGHT - 1)?;
            self.buffer.reserve(PART + PART / 8);
        }
        Ok(())
    }

    /// Starts to send a part, and waits until at most `limit` are under way.
    fn send(&mut self, part: Bytes, limit: usize) -> Result<()> {
        let upload = match &mut self.upload {
            Some(upload) => upload,
            None => {
                let directory = location::parent_and_name(&self.location).0;
                let location = format!("{directory}/.lakemirror-{}.tmp", uuid::Uuid::new_v4());
                let begin =
                    |store: super::Store, path| async move { store.put_multipart(&path).await };
                let parts = Arc::new(Mutex::new(self.storage.call(&location, begin)?));
                self.upload.insert(Upload { location, parts, running: Vec::new() })
            }
        };
        let sending = futures::executor::block_on(upload.parts.lock()).put_part(part.into());
        upload.running.push(runtime::spawn(sending)?);
        let done = upload.running.len().saturating_sub(limit);
        let outcomes: Vec<_> = upload.running.drain(..done).map(runtime::wait).collect();
        outcomes
            .into_iter()
            .try_for_each(|sent| sent?.map_err(|cause| failure(&self.location, cause)))
    }

    /// As [`Storage::create`]. The file's end must differ from what any other writer would put.
    pub fn create(mut self) -> Result<bool> {
        let last = Bytes::from(std::mem::take(&mut self.buffer));
        if self.upload.is_none() {
            return self.storage.create(&self.location, last);
        }
        let signature = last.slice(last.len().saturating_sub(SIGNATURE)..);
        self.send(last, 0)?;
        let Some(Upload { location, parts, .. }) = &self.upload else { return Ok(false) };
        let (parts, to) = (parts.clone(), self.storage.open(&self.location)?.1);
        let copied = self.storage.call(location, |store, from| async move {
            parts.lock().await.complete().await?;
            store.copy_if_not_exists(&from, &to).await
        });
        copied.map(|()| true).or_else(|error| {
            let stored = self.storage.end(&self.location, signature.len() as u64);
            stored.map(|end| end.bytes == signature).map_err(|_| error)
        })
    }
}

impl std::io::Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.append(bytes).map(|()| bytes.len()).map_err(std::io::Error::other)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        // What cannot be cleared away is only an orphan.
        if let Some(Upload { location, parts, running }) = self.upload.take() {
            running.into_iter().for_each(|part| drop(runtime::wait(part)));
            let _ = self
                .storage
                .call(&location, |_, _| async move { parts.lock().await.abort().await });
            let _ = self.storage.delete(&location);
        }
    }
}
