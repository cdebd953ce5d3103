//! The metadata file that `serve` offers under a table's name.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::OnceCell;

use crate::format::HeadFile;
use crate::storage::Storage;

/// The newest head that lakemirror wrote or, if the mirror has no such file, the source's.
#[derive(Clone)]
pub struct ServedHead {
    pub file: HeadFile,
    pub storage: Storage,
    pub is_source: bool,
    /// The answer to a request for it, which is encoded once and shared by all clients.
    pub body: Arc<OnceCell<Bytes>>,
}

impl ServedHead {
    /// Makes `slot` offer this file. If it does already, its encoded answer is kept.
    pub(super) fn offer(
        slot: &mut Option<Self>,
        file: HeadFile,
        storage: &Storage,
        is_source: bool,
    ) {
        let body = match slot {
            Some(served) if served.file.revision == file.revision => served.body.clone(),
            _ => Arc::default(),
        };
        *slot = Some(Self { file, storage: storage.clone(), is_source, body });
    }
}
