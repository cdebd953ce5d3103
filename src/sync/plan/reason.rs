//! Why the planner chose a step.

use std::fmt;

#[must_use]
#[derive(Debug, PartialEq)]
pub struct Decision<T> {
    pub step: T,
    pub reason: Reason,
}

impl<T> Decision<T> {
    /// Logs the reason, and returns the step.
    pub fn log(self) -> T {
        tracing::debug!("{}", self.reason);
        self.step
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Reason {
    // How a pass starts.
    NoMirrorOrRebuild,
    Moved,
    OptionsChanged,
    RulesChanged,
    Pending(usize),
    // After a version has failed.
    Skipped { versions: usize, cause: String },
    NoLaterVersion,
    NotSkippable,
    // The first attempt at a version.
    FirstAttempt { scope: &'static str, footers: &'static str },
    // Later attempts.
    ChangesUnknown,
    DeletedRowsDisagree,
    FileCountDisagrees { stated: u64, counted: u64 },
    EncodingChanged,
    FindingsNeedAllFiles,
    SampleSurprised,
    ReadyToWrite,
    // The end of a version.
    Refused(Vec<String>),
    RepairWouldCure,
    FilesPass,
    FileCountPasses(u64),
    SourceIsCorrupt,
}

impl Reason {
    pub(super) fn decide<T>(self, step: T) -> Decision<T> {
        Decision { step, reason: self }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const WIDEN: &str = "so all live files are compared";
        match self {
            Self::NoMirrorOrRebuild => {
                write!(f, "there is no mirror yet, or --rebuild was given, so it starts afresh")
            }
            Self::Moved => write!(f, "the mirror was written at another place, so it restarts"),
            Self::OptionsChanged => write!(f, "the options differ from the stored ones, {WIDEN}"),
            Self::RulesChanged => write!(f, "an earlier release checked the mirror, {WIDEN}"),
            Self::Pending(count) => write!(f, "versions that the mirror lacks: {count}"),
            Self::Skipped { versions, cause } => write!(
                f,
                "a version cannot be mirrored, so the sync moves on by {versions}: {cause}"
            ),
            Self::NoLaterVersion => {
                write!(f, "the newest version cannot be mirrored, so the sync stops")
            }
            Self::NotSkippable => {
                write!(f, "a later version would not cure this failure, so the sync stops")
            }
            Self::FirstAttempt { scope, footers } => write!(f, "{scope}; {footers}"),
            Self::ChangesUnknown => {
                write!(f, "the source cannot tell what this version changed, {WIDEN}")
            }
            Self::DeletedRowsDisagree => {
                write!(f, "the mirror has other deleted rows than the source had, {WIDEN}")
            }
            Self::FileCountDisagrees { stated, counted } => write!(
                f,
                "the source states {stated} files and the mirror would have {counted}, {WIDEN}"
            ),
            Self::EncodingChanged => write!(f, "the new files need another encoding, {WIDEN}"),
            Self::FindingsNeedAllFiles => {
                write!(f, "the changed files alone do not show which findings hold, {WIDEN}")
            }
            Self::SampleSurprised => {
                write!(
                    f,
                    "a sampled footer contradicted the metadata, raised a warning or needs another \
                     encoding, so all footers are read"
                )
            }
            Self::ReadyToWrite => write!(
                f,
                "all footers have been read, so the version is written with the encoding that suits them"
            ),
            Self::Refused(codes) => write!(f, "the version is refused: {}", codes.join(", ")),
            Self::RepairWouldCure => {
                write!(
                    f,
                    "--repair would cure the refusal, so its copies are counted if that is cheap"
                )
            }
            Self::FilesPass => write!(f, "no finding refuses the version"),
            Self::FileCountPasses(count) => {
                write!(f, "the version is accepted, with {count} live files")
            }
            Self::SourceIsCorrupt => {
                write!(f, "a scan of all live files contradicts the source's own count")
            }
        }
    }
}
