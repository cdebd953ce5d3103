//! A Delta table as a [`Mirror`]: one commit for each version, each created only if it is absent.
//!
//! A commit begins with its `commitInfo`, as in-commit timestamps require. The protocol and our
//! state come last, because only then is it known what the files need.

mod audit;
mod checkpoint;
mod describe;
mod draft;
mod head;
mod lines;
mod stats;
mod tidy;

use serde::{Deserialize, Serialize};

use super::actions::Protocol;
use super::log::Listing;
use crate::check::rules;
use crate::error::Result;
use crate::format::{Commit, Draft, Mirror, Plan, Source};
use crate::model::State;
use crate::model::text::now_ms;
use crate::storage::location::Resolver;
use crate::storage::{Spool, Storage, Uploads};
use checkpoint::Checkpoint;
use head::Head;

/// The domain of the `domainMetadata` action that holds our [`State`].
const DOMAIN: &str = "lakemirror";

/// What a Delta mirror keeps in its state for itself.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Own {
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

impl Own {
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
    state: Option<(State, Own)>,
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
    pub fn open(storage: &Storage, root: &str) -> Result<Self> {
        let paths = Resolver::new(root, &Default::default());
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
    pub fn exists(storage: &Storage, root: &str) -> bool {
        let head = Listing::read(storage, root, 0).ok().and_then(|log| log.head());
        head.is_some_and(|version| matches!(head::state(storage, root, version), Ok(Some(_))))
    }

    /// A mirror whose first commit continues the log at `root`, which must be one of XTable's.
    pub fn taking_over(storage: &Storage, root: &str) -> Result<Self> {
        let (seen_ms, paths) = (now_ms(), Resolver::new(root, &Default::default()));
        let head = Head { version: Listing::read(storage, root, 0)?.head(), checkpoint: None };
        let metadata = super::head_metadata(storage, root)?;
        if metadata.property(super::XTABLE_MARK).is_none() {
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
        head.map(|(state, own)| describe::metadata(state, own))
    }
}

impl Mirror for DeltaMirror {
    fn state(&self) -> Option<&State> {
        self.state.as_ref().map(|(state, _)| state)
    }

    fn foreign_head(&self) -> Option<String> {
        let is_foreign =
            |head: &u64| self.state.as_ref().is_some_and(|(_, own)| own.version < *head);
        self.head
            .version
            .filter(is_foreign)
            .map(|head| super::log::commit_file(&self.paths.root, head))
    }

    fn draft<'a>(&'a mut self, plan: Plan<'a>) -> Result<Box<dyn Draft + 'a>> {
        Ok(Box::new(draft::CommitDraft::begin(self, plan)?))
    }

    fn tidy(&self) -> Result<()> {
        self.state
            .iter()
            .try_for_each(|(state, own)| tidy::tidy(&self.storage, &self.paths, state, own))
    }

    fn reread(&self) -> Result<Box<dyn Source>> {
        let head = self.head.version.unwrap_or(0);
        Ok(Box::new(super::DeltaSource::of_mirror(&self.storage, &self.paths.root, head)))
    }

    fn flaws(&self) -> Result<Vec<(String, String)>> {
        audit::flaws(self)
    }

    fn is_due(&self) -> bool {
        self.staged.is_some()
    }

    fn commit(&mut self) -> Result<Commit> {
        if let Some(Staged { commit, vectors, checkpoint }) = self.staged.take() {
            // Whatever happens, no later commit may be built on this one unless it is there.
            let state = self.state.take();
            vectors.finish()?;
            // After so long, housekeeping may have deleted the vectors, or the version that the
            // put-if-absent must collide with.
            if state.as_ref().is_some_and(|(state, _)| state.shaping.is_long_ago(self.seen_ms)) {
                let head =
                    Listing::read(&self.storage, &self.paths.root, self.head.version.unwrap_or(0))?
                        .head();
                if head != self.head.version || !vectors.are_whole()? {
                    return Ok(Commit::Conflict);
                }
            }
            self.seen_ms = now_ms();
            let created = commit.create();
            if matches!(created, Ok(false)) {
                return Ok(Commit::Conflict);
            }
            // After an error the commit may have happened, so its files must stay.
            vectors.keep();
            created?;
            // If the request itself was held up, its version may have been used and tidied away since.
            if let Some((_, own)) =
                state.as_ref().filter(|(state, _)| state.shaping.is_long_ago(self.seen_ms))
            {
                let log = Listing::read(&self.storage, &self.paths.root, own.version)?;
                if log.head() > Some(own.version) {
                    if !log.commits.contains(&(own.version + 1)) {
                        self.storage
                            .delete(&super::log::commit_file(&self.paths.root, own.version))?;
                    }
                    return Ok(Commit::Conflict);
                }
            }
            self.head.version = state.as_ref().map(|(_, own)| own.version);
            (self.state, self.checkpoint) = (state, checkpoint);
        }
        Ok(Commit::Done)
    }

    /// The commit stands whatever becomes of this, and the next sync tries a checkpoint again.
    fn consolidate(&mut self, more_follow: bool) {
        let (ready, Self { storage, paths, head, .. }) = (self.checkpoint.take(), &*self);
        let Some((state, own)) = self.state.as_ref().filter(|_| self.foreign_head().is_none())
        else {
            return;
        };
        let can_wait = more_follow && !self.has_replayed;
        let checkpoint = match ready {
            Some(ready) => Ok(ready),
            None if checkpoint::is_due(head.checkpoint, own, state.files, can_wait) => {
                Checkpoint::replay(storage, paths, own.version, head.checkpoint)
            }
            None => return,
        };
        match checkpoint.and_then(|whole| whole.publish(storage, &paths.root, state, own)) {
            Ok(()) => (self.head.checkpoint, self.has_replayed) = (Some(own.version), false),
            Err(error) => tracing::warn!("no checkpoint was written: {error}"),
        }
    }
}
