//! File events from the directories in which local tables commit.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use notify::event::{AccessKind, AccessMode, EventKind};
use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};

use super::Roster;
use crate::parallel::lock;
use crate::sync::Job;

/// The tables that each followed directory belongs to.
type Directories = HashMap<PathBuf, Vec<Weak<Job>>>;

pub struct Events {
    /// `None` if the system gives no events, which leaves the poll.
    watcher: Mutex<Option<RecommendedWatcher>>,
    directories: Arc<Mutex<Directories>>,
}

impl Events {
    pub fn new(roster: &Arc<Roster>) -> Self {
        let directories = Arc::<Mutex<Directories>>::default();
        let (roster, known) = (roster.clone(), directories.clone());
        let watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
            let concerned =
                event.map(|event| concerned(&event, &mut lock(&known))).unwrap_or_default();
            concerned.iter().filter_map(Weak::upgrade).for_each(|job| roster.wake(&job));
        });
        let watcher =
            watcher.inspect_err(|cause| tracing::warn!("no file events, only polls: {cause}"));
        Self { watcher: Mutex::new(watcher.ok()), directories }
    }

    /// Has a table's commits wake it, as far as the system allows.
    pub fn follow(&self, job: &Arc<Job>) {
        for directory in job.commit_directories().into_iter().filter(|directory| directory.is_dir())
        {
            let is_new = {
                let mut directories = lock(&self.directories);
                let jobs = directories.entry(directory.clone()).or_default();
                let is_new = jobs.is_empty();
                jobs.retain(|other| other.strong_count() > 0 && other.as_ptr() != Arc::as_ptr(job));
                jobs.push(Arc::downgrade(job));
                is_new
            };
            let watch = |watcher: &mut RecommendedWatcher| {
                watcher.watch(&directory, RecursiveMode::NonRecursive).is_ok()
            };
            if is_new && !lock(&self.watcher).as_mut().is_some_and(watch) {
                lock(&self.directories).remove(&directory);
            }
        }
    }

    pub fn follows(&self, job: &Job) -> bool {
        job.commit_directories()
            .iter()
            .any(|directory| lock(&self.directories).contains_key(directory))
    }
}

fn concerned(event: &Event, directories: &mut Directories) -> Vec<Weak<Job>> {
    if event.need_rescan() {
        return directories.values().flatten().cloned().collect();
    }
    // Our own reads are events too.
    if matches!(event.kind, EventKind::Access(how) if how != AccessKind::Close(AccessMode::Write)) {
        return Vec::new();
    }
    let of_path = |path: &PathBuf| {
        // A directory that is deleted or moved takes its watch with it.
        let of_directory = directories.remove(path);
        of_directory
            .or_else(|| directories.get(path.parent()?).filter(|_| is_commit(path)).cloned())
    };
    event.paths.iter().filter_map(of_path).flatten().collect()
}

/// Whether a file's name is one that a commit has once it is complete.
fn is_commit(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    !name.starts_with('.') && [".json", ".json.gz", ".text"].iter().any(|end| name.ends_with(end))
}
