//! Tells in a request or two that a source is as the last sync saw it.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::{Context, Origin};
use crate::error::Result;
use crate::format::{Next, Sentinel};
use crate::parallel::lock;
use crate::storage::location::parent_and_name;

/// How often an idle table is synced all the same, for housekeeping and to repair what others broke.
const FULL_LOOK: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct Idle {
    /// From the last sync.
    seen: Mutex<Option<Sentinel>>,
    /// The same, with the tag of its head and the time.
    armed: Mutex<Option<(Sentinel, String, Instant)>>,
}

impl Idle {
    pub fn saw(&self, sentinel: Option<Sentinel>) {
        *lock(&self.seen) = sentinel;
    }

    /// This takes a request, so only a watcher calls it.
    pub fn arm(&self, context: &Context, origin: &Origin, has_failed: bool) {
        let sentinel = lock(&self.seen).take().filter(|_| !has_failed);
        let tag = sentinel.as_ref().and_then(|sentinel| match origin {
            Origin::Catalog(_) => Some(String::new()),
            _ => context.storage.tag(&sentinel.head).ok(),
        });
        *lock(&self.armed) =
            sentinel.zip(tag).map(|(sentinel, tag)| (sentinel, tag, Instant::now()));
    }

    pub fn holds(&self, context: &Context, origin: &Origin) -> bool {
        let armed = lock(&self.armed).clone();
        armed.is_some_and(|(sentinel, tag, since)| {
            since.elapsed() < FULL_LOOK
                && is_same(context, origin, &sentinel, &tag).unwrap_or(false)
        })
    }
}

fn is_same(context: &Context, origin: &Origin, sentinel: &Sentinel, tag: &str) -> Result<bool> {
    let (Context { storage, source_catalog, .. }, Sentinel { head, next }) = (context, sentinel);
    let (directory, name) = parent_and_name(head);
    Ok(match (origin, source_catalog, next) {
        (Origin::Catalog(table), Some(catalog), _) => {
            parent_and_name(&catalog.load(table)?.metadata_location).1 == name
        }
        _ if storage.tag(head)? != tag => false,
        (Origin::MetadataFile(_), ..) => true,
        (.., Next::File(file)) => !storage.exists(file)?,
        (.., Next::Named(start)) => !storage.holds_name(directory, start)?,
    })
}
