//! Decides where a pass starts, and which version it translates next.

use super::reason::{Decision, Reason};
use super::{Footers, Scope};
use crate::error::Error;
use crate::model::{Location, MirrorOptions, State};

/// After a version that cannot be mirrored, this many later ones are tried in turn. Each try reads
/// the whole table, so after that the steps between them double.
const TRIED_IN_TURN: usize = 16;

/// How a pass starts.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Start {
    Afresh,
    /// The table has been copied or moved, so every path in the mirror is stale.
    RestartAfterMove,
    Continue,
    /// The options or the rules have changed, so the table may be refused or need another encoding.
    RecheckNextVersion,
    /// The same, with no new version. The current one is written again, to store that change.
    RecheckCurrentVersion,
}

impl Start {
    pub fn scope(self) -> Scope {
        match self {
            Self::Afresh | Self::RestartAfterMove => Scope::Restart,
            Self::RecheckNextVersion | Self::RecheckCurrentVersion => Scope::AllFiles,
            Self::Continue => Scope::ChangedFiles,
        }
    }
}

/// `state` is `None` if there is no mirror, or if it is to be rebuilt.
pub fn start(
    state: Option<&State>,
    source_root: &Location,
    mirror_root: &Location,
    options: &MirrorOptions,
    pending: usize,
) -> Decision<Start> {
    let Some(state) = state else { return Reason::NoMirrorOrRebuild.decide(Start::Afresh) };
    if state.source != *source_root || state.mirror != *mirror_root {
        return Reason::Moved.decide(Start::RestartAfterMove);
    }
    let recheck =
        if pending == 0 { Start::RecheckCurrentVersion } else { Start::RecheckNextVersion };
    if state.options != *options {
        Reason::OptionsChanged.decide(recheck)
    } else if state.has_outdated_rules() {
        Reason::RulesChanged.decide(recheck)
    } else {
        Reason::Pending(pending).decide(Start::Continue)
    }
}

/// Where a pass is among its pending versions, and the minimum scope and footers for the next one.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Progress {
    /// How many versions were pending at the start.
    pub pending: usize,
    /// The version to translate next, counting from 0.
    pub index: usize,
    pub scope: Scope,
    pub footers: Footers,
    /// What `--footers` asks for.
    requested_footers: Footers,
    /// How many versions have been skipped since the last one that was staged.
    skipped: usize,
}

impl Progress {
    pub fn new(pending: usize, scope: Scope, footers: Footers) -> Self {
        Self { pending, index: 0, scope, footers, requested_footers: footers, skipped: 0 }
    }

    pub fn with_all_files(self) -> Self {
        Self { scope: self.scope.max(Scope::AllFiles), ..self }
    }

    /// Moves on by this many versions, which are known to be refused like the current one.
    pub fn past_refused(self, versions: usize) -> Self {
        Self { index: self.index + versions, ..self }
    }

    pub fn is_at_newest(&self) -> bool {
        self.index + 1 == self.pending
    }

    pub fn is_done(&self) -> bool {
        self.index >= self.pending
    }

    pub fn after_staging(self) -> Self {
        Self {
            index: self.index + 1,
            ..Self::new(self.pending, Scope::ChangedFiles, self.requested_footers)
        }
    }

    /// A version that is refused, or whose files have been vacuumed, must not block the mirror for
    /// ever: a later one may pass. The step is `None` if the pass must stop.
    pub fn after_error(self, error: &Error) -> Decision<Option<Self>> {
        let concerns_files = match error {
            Error::Refused(findings) => findings.iter().any(|finding| !finding.files.is_empty()),
            Error::Missing(_) => true,
            _ => return Reason::NotSkippable.decide(None),
        };
        let newest = self.pending - 1;
        if self.index == newest {
            return Reason::NoLaterVersion.decide(None);
        }
        let index = newest.min(self.index + self.step_to_next_try());
        let versions = index - self.index;
        // The file at fault may still be live in a later version, and a sample could miss it.
        let footers = if concerns_files { Footers::All } else { self.footers };
        let later = Self { index, footers, skipped: self.skipped + versions, ..self };
        Reason::Skipped { versions, cause: error.to_string() }.decide(Some(later))
    }

    /// 1 for the first [`TRIED_IN_TURN`] tries, and then 2, 4, 8 and so on.
    fn step_to_next_try(&self) -> usize {
        match self.skipped.checked_sub(TRIED_IN_TURN) {
            None => 1,
            // `skipped` includes the earlier steps, so this doubles each time.
            Some(beyond) => beyond + 2,
        }
    }
}
