//! File events from the directories in which local tables commit.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use notify::event::{AccessKind, AccessMode, EventKind};
use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use super::schedule::Schedule;
use crate::parallel::lock;

pub struct Events {
    /// `None` if the system gives no events, which leaves the poll.
    watcher: Mutex<Option<RecommendedWatcher>>,
    tables: Arc<Mutex<HashMap<PathBuf, usize>>>,
}

impl Events {
    pub fn new(schedule: &Arc<Schedule>) -> Self {
        let tables = Arc::new(Mutex::new(HashMap::<PathBuf, usize>::new()));
        let (schedule, known) = (schedule.clone(), tables.clone());
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            let Ok(event) = event else { return };
            // Our own reads are events too.
            if matches!(event.kind, EventKind::Access(how) if how != AccessKind::Close(AccessMode::Write))
            {
                return;
            }
            let mut known = lock(&known);
            if event.need_rescan() {
                known.values().for_each(|table| schedule.wake(*table));
            }
            for path in &event.paths {
                // A directory that is deleted or moved takes its watch with it.
                let of_directory = known.remove(path);
                let of_file = || known.get(path.parent()?).copied().filter(|_| is_commit(path));
                of_directory.or_else(of_file).into_iter().for_each(|table| schedule.wake(table));
            }
        });
        let watcher =
            watcher.inspect_err(|cause| tracing::warn!("no file events, only polls: {cause}"));
        Self { watcher: Mutex::new(watcher.ok()), tables }
    }

    /// Has changes in these directories wake a table. False if none of them can be followed.
    pub fn follow(&self, table: usize, directories: &[PathBuf]) -> bool {
        let follow = |directory: &&PathBuf| {
            if lock(&self.tables).insert((*directory).clone(), table).is_some() {
                return true;
            }
            let watch = |w: &mut RecommendedWatcher| {
                w.watch(directory, RecursiveMode::NonRecursive).is_ok()
            };
            let is_followed = lock(&self.watcher).as_mut().is_some_and(watch);
            if !is_followed {
                lock(&self.tables).remove(*directory);
            }
            is_followed
        };
        directories.iter().filter(follow).count() > 0
    }
}

/// Whether a file's name is one that a commit has once it is complete.
fn is_commit(path: &std::path::Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    !name.starts_with('.') && [".json", ".json.gz", ".text"].iter().any(|end| name.ends_with(end))
}
