//! Knows from file events which commit files a writer still has open.
//!
//! Most writers give a finished file its name. Some, and `cp`, create the file and then fill it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use notify::event::{AccessKind, AccessMode, EventKind, ModifyKind};

use crate::parallel::lock;

/// How long a sync waits for a writer to close a file, before it gives up its turn.
const PATIENCE: Duration = Duration::from_secs(2);
/// A file that nobody has written for this long is taken to be whole. A change of its time alone is
/// reported as a write, and no closing follows that.
const MEMORY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct OpenFiles {
    files: Mutex<HashMap<PathBuf, (State, Instant)>>,
    changed: Condvar,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// It may be a link to a finished file, or its first write may not have been reported yet.
    Created,
    Written,
}

impl OpenFiles {
    /// Returns whether the file may be whole after this event.
    pub fn record(&self, kind: EventKind, path: &Path) -> bool {
        // Only Linux reports that a file was closed.
        if !cfg!(target_os = "linux") {
            return true;
        }
        let mut files = lock(&self.files);
        let mut may_be_whole = true;
        match kind {
            EventKind::Create(_) => {
                files.retain(|_, (_, since)| since.elapsed() < MEMORY);
                files.insert(path.into(), (State::Created, Instant::now()));
                may_be_whole = path.metadata().is_ok_and(|file| file.len() > 0);
            }
            EventKind::Modify(ModifyKind::Data(_)) => {
                files.insert(path.into(), (State::Written, Instant::now()));
                may_be_whole = false;
            }
            // Events come in order, so any write that the reader saw has been reported by now.
            EventKind::Access(AccessKind::Close(AccessMode::Read)) => {
                if matches!(files.get(path), Some((State::Created, _))) {
                    files.remove(path);
                }
            }
            EventKind::Access(AccessKind::Close(AccessMode::Write))
            | EventKind::Modify(ModifyKind::Name(_))
            | EventKind::Remove(_) => {
                files.remove(path);
            }
            _ => {}
        }
        self.changed.notify_all();
        may_be_whole
    }

    /// After events were lost, nothing is known about any file.
    pub fn forget_all(&self) {
        lock(&self.files).clear();
        self.changed.notify_all();
    }

    /// The caller must have just read the file.
    pub fn is_being_written(&self, path: &Path) -> bool {
        let state = |files: &HashMap<PathBuf, (State, Instant)>| {
            files.get(path).filter(|(_, since)| since.elapsed() < MEMORY).map(|(state, _)| *state)
        };
        let files = lock(&self.files);
        let waited = self.changed.wait_timeout_while(files, PATIENCE, |it| state(it).is_some());
        state(&waited.unwrap_or_else(PoisonError::into_inner).0) == Some(State::Written)
    }
}
