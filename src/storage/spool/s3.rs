//! A multipart upload to S3 that completes only if no object has its name.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use object_store::{MultipartId, MultipartUpload, PutPayload, PutResult, Result, UploadPart};

use crate::parallel::{lock, take};
use crate::storage::s3_clients::S3Clients;

pub struct UploadIfAbsent {
    clients: S3Clients,
    path: Path,
    id: MultipartId,
    begun_parts: usize,
    finished_parts: Arc<Mutex<BTreeMap<usize, PartId>>>,
}

impl UploadIfAbsent {
    pub async fn begin(clients: S3Clients, path: Path) -> Result<Box<dyn MultipartUpload>> {
        let id = clients.store.create_multipart(&path).await?;
        Ok(Box::new(Self { clients, path, id, begun_parts: 0, finished_parts: Arc::default() }))
    }
}

impl fmt::Debug for UploadIfAbsent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "an upload to {}", self.path)
    }
}

#[async_trait::async_trait]
impl MultipartUpload for UploadIfAbsent {
    fn put_part(&mut self, bytes: PutPayload) -> UploadPart {
        let number = self.begun_parts;
        self.begun_parts += 1;
        let (store, path, id) = (self.clients.store.clone(), self.path.clone(), self.id.clone());
        let finished_parts = self.finished_parts.clone();
        Box::pin(async move {
            let part = store.put_part(&path, &id, number, bytes).await?;
            lock(&finished_parts).insert(number, part);
            Ok(())
        })
    }

    async fn complete(&mut self) -> Result<PutResult> {
        let parts = take(&self.finished_parts).into_values().collect();
        self.clients.if_absent.complete_multipart(&self.path, &self.id, parts).await
    }

    async fn abort(&mut self) -> Result<()> {
        self.clients.store.abort_multipart(&self.path, &self.id).await
    }
}
