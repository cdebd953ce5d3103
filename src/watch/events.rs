//! Wakes a local table when a file appears in the directory of its commits.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use notify::event::{AccessKind, AccessMode, EventKind};
use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::open_files::OpenFiles;
use super::scheduler::Scheduler;
use super::watched_table::WatchedTable;
use crate::parallel::lock;

/// The tables that subscribe to each directory.
type Subscribers = HashMap<PathBuf, Vec<Weak<WatchedTable>>>;

pub struct FileEvents {
    /// `None` if the system gives no events. Tables are then only polled.
    watcher: Mutex<Option<RecommendedWatcher>>,
    subscribers: Arc<Mutex<Subscribers>>,
    pub open_files: Arc<OpenFiles>,
}

impl FileEvents {
    pub fn new(scheduler: &Arc<Scheduler>) -> Self {
        let subscribers = Arc::<Mutex<Subscribers>>::default();
        let open_files = Arc::<OpenFiles>::default();
        let on_event = {
            let open_files = open_files.clone();
            let scheduler = scheduler.clone();
            let subscribers = subscribers.clone();
            move |event: notify::Result<Event>| {
                let _alive = scheduler.note_if_thread_dies();
                let Ok(event) = event else { return };
                let tables = tables_to_wake(&event, &mut lock(&subscribers), &open_files);
                for table in tables.iter().filter_map(Weak::upgrade) {
                    scheduler.wake(&table);
                }
            }
        };
        let kinds =
            EventKindMask::CORE | EventKindMask::ACCESS_CLOSE | EventKindMask::ACCESS_CLOSE_NOWRITE;
        let config = Config::default().with_event_kinds(kinds);
        let watcher = RecommendedWatcher::new(on_event, config).inspect_err(|cause| {
            tracing::warn!("file events are not available, so tables are only polled: {cause}");
        });
        Self { watcher: Mutex::new(watcher.ok()), subscribers, open_files }
    }

    /// Has a table's commits wake it, if it is local and the system allows another watch.
    pub fn subscribe(&self, table: &Arc<WatchedTable>) {
        for directory in table.commit_directories().into_iter().filter(|path| path.is_dir()) {
            let is_first = self.add_subscriber(&directory, table);
            if is_first && !self.start_watching(&directory) {
                lock(&self.subscribers).remove(&directory);
            }
        }
    }

    pub fn is_subscribed(&self, table: &WatchedTable) -> bool {
        let directories = table.commit_directories();
        directories.iter().any(|directory| lock(&self.subscribers).contains_key(directory))
    }

    /// Returns whether the directory had no subscriber before.
    fn add_subscriber(&self, directory: &Path, table: &Arc<WatchedTable>) -> bool {
        let mut subscribers = lock(&self.subscribers);
        let tables = subscribers.entry(directory.to_owned()).or_default();
        let is_first = tables.is_empty();
        tables.retain(|other| other.strong_count() > 0 && other.as_ptr() != Arc::as_ptr(table));
        tables.push(Arc::downgrade(table));
        is_first
    }

    fn start_watching(&self, directory: &Path) -> bool {
        let mut watcher = lock(&self.watcher);
        watcher
            .as_mut()
            .is_some_and(|watcher| watcher.watch(directory, RecursiveMode::NonRecursive).is_ok())
    }
}

fn tables_to_wake(
    event: &Event,
    subscribers: &mut Subscribers,
    open_files: &OpenFiles,
) -> Vec<Weak<WatchedTable>> {
    if event.need_rescan() {
        open_files.forget_all();
        return subscribers.values().flatten().cloned().collect();
    }
    // Our own reads cause events too.
    let is_read =
        matches!(event.kind, EventKind::Access(how) if how != AccessKind::Close(AccessMode::Write));
    let mut tables = Vec::new();
    for path in &event.paths {
        if is_commit(path) {
            let may_be_whole = open_files.record(event.kind, path);
            let of_parent = path.parent().and_then(|parent| subscribers.get(parent));
            if may_be_whole && !is_read {
                tables.extend(of_parent.into_iter().flatten().cloned());
            }
        } else if !is_read && let Some(of_directory) = subscribers.remove(path) {
            // The directory itself was deleted or moved, which ends its watch.
            tables.extend(of_directory);
        }
    }
    tables
}

/// Whether a file has the name of a finished commit or a version hint, and not of a temporary file.
fn is_commit(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    !name.starts_with('.') && [".json", ".json.gz", ".text"].iter().any(|end| name.ends_with(end))
}
