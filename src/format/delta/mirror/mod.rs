//! A Delta table as a [`Mirror`]: one commit for each version, each created only if it is absent.
//!
//! A commit begins with its `commitInfo`, as in-commit timestamps require. The protocol and our
//! state come last, because only then is it known what the files need.

mod audit;
mod checkpoint;
mod describe;
mod draft;
mod gc;
mod head;
mod lines;
mod stats;

use crate::format::{Backlog, Inconsistency, XTABLE_PROPERTY};
use crate::model::Location;
use serde::{Deserialize, Serialize};

use super::actions::Protocol;
use super::log::Listing;
use crate::check::rules;
use crate::clock::now_ms;
use crate::error::Result;
use crate::format::{Commit, Draft, DraftRequest, Mirror, Source};
use crate::model::Resolver;
use crate::model::State;
use crate::storage::{Spool, Storage, Uploads};
use checkpoint::Checkpoint;
use head::Head;

/// The domain of the `domainMetadata` action that holds our [`State`].
const DOMAIN: &str = "lakemirror";

/// What a Delta mirror keeps in its state for itself.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct DeltaState {
    /// The `metaData.id`, which never changes.
    id: String,
    created_ms: i64,
    /// Of the commit that holds this.
    version: u64,
    timestamp_ms: i64,
    /// The version of the last commit that added every live file.
    #[serde(default)]
    last_whole: u64,
    /// Tells it from a rival's commit of the same version.
    nonce: String,
    protocol: Protocol,
    /// The version and time of our first commit, if the log was taken over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    taken_over: Option<(u64, i64)>,
}

impl DeltaState {
    fn first_version(&self) -> u64 {
        self.taken_over.map_or(0, |(version, _)| version)
    }
}

/// The next commit.
struct Staged {
    commit: Spool,
    /// The deletion vectors that it refers to.
    vectors: Uploads,
    checkpoint: Option<Checkpoint>,
}

pub struct DeltaMirror {
    storage: Storage,
    paths: Resolver,
    head: Head,
    state: Option<(State, DeltaState)>,
    staged: Option<Staged>,
    /// The head's, if it was written along with that commit and is not published yet.
    checkpoint: Option<Checkpoint>,
    /// Whether a draft has had to replay the log, which grows dearer until the next checkpoint.
    has_replayed: bool,
    /// When the head was last known to be the head.
    seen_ms: i64,
    /// The `metaData.id` of a log that is being taken over.
    inherited_id: Option<String>,
}

impl DeltaMirror {
    /// Refuses a directory that holds a table that we did not write.
    pub fn open(storage: &Storage, root: &Location) -> Result<Self> {
        let paths = Resolver::without_relocations(root);
        let seen_ms = now_ms();
        let (head, state) = Head::find(storage, &paths)?;
        Ok(Self {
            storage: storage.clone(),
            paths,
            head,
            state,
            staged: None,
            checkpoint: None,
            has_replayed: false,
            seen_ms,
            inherited_id: None,
        })
    }

    /// Whether the newest commit at `root` can be read, and is one of ours.
    pub fn newest_commit_is_ours(storage: &Storage, root: &Location) -> bool {
        let head = Listing::read(storage, root, 0).ok().and_then(|log| log.head());
        head.is_some_and(|version| matches!(head::state(storage, root, version), Ok(Some(_))))
    }

    /// A mirror whose first commit continues the log at `root`, which must be one of XTable's.
    pub fn taking_over(storage: &Storage, root: &Location) -> Result<Self> {
        let (seen_ms, paths) = (now_ms(), Resolver::without_relocations(root));
        let head = Head { version: Listing::read(storage, root, 0)?.head(), checkpoint: None };
        let metadata = super::snapshot::head_metadata(storage, root)?;
        if metadata.property(XTABLE_PROPERTY).is_none() {
            let message = format!(
                "{} is not the log of one of XTable's mirrors",
                super::log::directory(root)
            );
            return Err(rules::NO_TAKEOVER.finding(message).into());
        }
        let inherited_id = Some(metadata.id);
        Ok(Self {
            storage: storage.clone(),
            paths,
            head,
            state: None,
            staged: None,
            checkpoint: None,
            has_replayed: false,
            seen_ms,
            inherited_id,
        })
    }

    /// The `metaData` action at the head, if there is one and nothing is staged.
    pub fn committed(&self) -> Option<serde_json::Value> {
        let head = self.state.as_ref().filter(|_| self.staged.is_none());
        head.map(|(state, delta_state)| describe::metadata(state, delta_state))
    }
}

impl Mirror for DeltaMirror {
    fn state(&self) -> Option<&State> {
        self.state.as_ref().map(|(state, _)| state)
    }

    fn foreign_head(&self) -> Option<Location> {
        let is_foreign = |head: &u64| {
            self.state.as_ref().is_some_and(|(_, delta_state)| delta_state.version < *head)
        };
        self.head
            .version
            .filter(is_foreign)
            .map(|head| super::log::commit_file(&self.paths.root, head))
    }

    fn draft<'a>(&'a mut self, request: DraftRequest<'a>) -> Result<Box<dyn Draft + 'a>> {
        Ok(Box::new(draft::CommitDraft::begin(self, request)?))
    }

    fn collect_garbage(&self) -> Result<()> {
        self.state.iter().try_for_each(|(state, delta_state)| {
            gc::collect_garbage(&self.storage, &self.paths, state, delta_state)
        })
    }

    fn reread(&self) -> Result<Box<dyn Source>> {
        let head = self.head.version.unwrap_or(0);
        Ok(Box::new(super::source::DeltaSource::of_mirror(&self.storage, &self.paths.root, head)))
    }

    fn audit(&self) -> Result<Vec<Inconsistency>> {
        audit::audit(self)
    }

    fn is_commit_due(&self) -> bool {
        self.staged.is_some()
    }

    fn commit(&mut self) -> Result<Commit> {
        if let Some(Staged { commit, vectors, checkpoint }) = self.staged.take() {
            // Whatever happens, no later commit may be built on this one unless it is there.
            let state = self.state.take();
            vectors.finish()?;
            // After so long, housekeeping may have deleted the vectors, or the version that the
            // put-if-absent must collide with.
            if state.as_ref().is_some_and(|(state, _)| {
                state.options.half_grace_has_passed(self.seen_ms, now_ms())
            }) {
                let head =
                    Listing::read(&self.storage, &self.paths.root, self.head.version.unwrap_or(0))?
                        .head();
                if head != self.head.version || !vectors.all_still_exist()? {
                    return Ok(Commit::Conflict);
                }
            }
            self.seen_ms = now_ms();
            let created = commit.put_if_absent();
            if matches!(created, Ok(false)) {
                return Ok(Commit::Conflict);
            }
            // After an error the commit may have happened, so its files must stay.
            vectors.keep();
            created?;
            // If the request itself was held up, its version may have been used and tidied away since.
            if let Some((_, delta_state)) = state
                .as_ref()
                .filter(|(state, _)| state.options.half_grace_has_passed(self.seen_ms, now_ms()))
            {
                let log = Listing::read(&self.storage, &self.paths.root, delta_state.version)?;
                if log.head() > Some(delta_state.version) {
                    if !log.commits.contains(&(delta_state.version + 1)) {
                        self.storage.delete(&super::log::commit_file(
                            &self.paths.root,
                            delta_state.version,
                        ))?;
                    }
                    return Ok(Commit::Conflict);
                }
            }
            self.head.version = state.as_ref().map(|(_, delta_state)| delta_state.version);
            (self.state, self.checkpoint) = (state, checkpoint);
        }
        Ok(Commit::Done)
    }

    /// The commit stands whatever becomes of this, and the next sync tries a checkpoint again.
    fn checkpoint(&mut self, backlog: Backlog) {
        let (ready, Self { storage, paths, head, .. }) = (self.checkpoint.take(), &*self);
        let Some((state, delta_state)) =
            self.state.as_ref().filter(|_| self.foreign_head().is_none())
        else {
            return;
        };
        let can_wait = backlog == Backlog::Remains && !self.has_replayed;
        let checkpoint = match ready {
            Some(ready) => Ok(ready),
            None if checkpoint::is_due(head.checkpoint, delta_state, state.files, can_wait) => {
                Checkpoint::replay(storage, paths, delta_state.version, head.checkpoint)
            }
            None => return,
        };
        match checkpoint.and_then(|whole| whole.publish(storage, &paths.root, state, delta_state)) {
            Ok(()) => {
                (self.head.checkpoint, self.has_replayed) = (Some(delta_state.version), false)
            }
            Err(error) => tracing::warn!("no checkpoint was written: {error}"),
        }
    }
}
