//! Puts a finished commit into the log.
//!
//! Put-if-absent detects a race only while the rival's commit exists. Garbage collection deletes
//! old commits after a grace period, so a sync that has stalled for half of one looks at the log.

use super::DeltaMirror;
use super::checkpoint::CheckpointWriter;
use crate::clock::now_ms;
use crate::error::{Error, Result};
use crate::format::Commit;
use crate::format::delta::log::{self, Listing};
use crate::parallel;
use crate::storage::{Spool, Uploads};

pub struct StagedCommit {
    pub file: Spool,
    /// The new deletion vector files that it refers to.
    pub vectors: Uploads,
    pub checkpoint: Option<CheckpointWriter>,
}

impl StagedCommit {
    pub fn commit(self, mirror: &mut DeltaMirror) -> Result<Commit> {
        // The mirror gets its state back only on success, so nothing builds on a failed commit.
        let state = mirror.state.take();
        let state = state.ok_or_else(|| Error::Internal("a staged commit has no state".into()))?;
        self.vectors.finish()?;
        let began_ms = now_ms();
        if state.half_grace_has_passed_since(mirror.head_seen_ms) {
            if head_has_moved(mirror)? || !self.vectors.all_still_exist()? {
                return Ok(Commit::Conflict);
            }
            mirror.head_seen_ms = began_ms;
        }

        // The checkpoint is encoded while the commit waits for the store.
        let checkpoint = self.checkpoint.as_ref();
        let created = parallel::join(
            1 + usize::from(checkpoint.is_some()),
            || self.file.put_if_absent(),
            || Ok(checkpoint.map(CheckpointWriter::flush)),
        );
        let created = created.map(|(created, _)| created);
        if matches!(created, Ok(false)) {
            return Ok(Commit::Conflict);
        }
        // After an error the commit may have happened, so its files must stay.
        self.vectors.keep();
        created?;

        let version = state.delta.version;
        if state.half_grace_has_passed_since(mirror.head_seen_ms)
            && check_slow_commit(mirror, version)? == Commit::Conflict
        {
            return Ok(Commit::Conflict);
        }
        mirror.head_seen_ms = began_ms;
        mirror.head.record_commit(version);
        mirror.state = Some(state);
        mirror.unpublished_checkpoint = self.checkpoint;
        Ok(Commit::Done)
    }
}

fn head_has_moved(mirror: &DeltaMirror) -> Result<bool> {
    let known = mirror.head.version;
    let log = Listing::read(&mirror.storage, &mirror.paths.root, known.unwrap_or(0))?;
    Ok(log.head() != known)
}

/// While the request was held up, another process may have committed the same version and expired
/// it again. Our commit then lies before the start of the log, and is deleted.
fn check_slow_commit(mirror: &DeltaMirror, version: u64) -> Result<Commit> {
    let root = &mirror.paths.root;
    let log = Listing::read(&mirror.storage, root, version)?;
    if log.head() <= Some(version) {
        return Ok(Commit::Done);
    }
    if !log.commits.contains(&(version + 1)) {
        mirror.storage.delete(&log::commit_file(root, version))?;
    }
    Ok(Commit::Conflict)
}
