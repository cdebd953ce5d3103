//! The crate's one error type. Its kinds are the different next steps that a caller can take.

use std::fmt;

use crate::check::Finding;

pub type Result<T, E = Error> = std::result::Result<T, E>;

const CORRUPT: &str = "is corrupt:";

/// Why something could not be done.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Error {
    /// The options make no sense. Nothing was tried.
    Usage(String),
    /// The file at this location does not exist.
    Missing(String),
    /// Storage or a catalog failed, or a file is corrupt.
    Failed(String),
    /// The table cannot be mirrored exactly for the readers that were asked for.
    Refused(Vec<Finding>),
}

impl Error {
    /// The error as it reads for one of a mirror's own files, which no option relocates.
    pub(crate) fn of_mirror(self) -> Self {
        match self {
            Self::Missing(file) => Self::Failed(format!(
                "{file} is missing from the mirror. Pass --rebuild to write the mirror anew"
            )),
            other => other,
        }
    }

    pub(crate) fn corrupt(file: &str, cause: impl fmt::Display) -> Self {
        Self::Failed(format!(
            "{file} {CORRUPT} {cause}. Restore it from a backup or an earlier object version"
        ))
    }

    /// Whether a file is missing or corrupt, as opposed to out of reach.
    pub(crate) fn is_damage(&self) -> bool {
        matches!(self, Self::Missing(_)) || matches!(self, Self::Failed(t) if t.contains(CORRUPT))
    }

    pub(crate) fn expired(source: &str, version: &str) -> Self {
        Self::Failed(format!(
            "{source} no longer has version {version}, which the mirror holds. Run lakemirror sync first"
        ))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Usage(message) | Self::Failed(message) => f.write_str(message),
            Self::Missing(file) => write!(
                f,
                "{file} does not exist. Restore it or, if the table was moved, pass --relocate OLD=NEW"
            ),
            Self::Refused(findings) => {
                let messages: Vec<_> = findings.iter().map(|f| f.message.as_str()).collect();
                f.write_str(&messages.join("; "))
            }
        }
    }
}

impl std::error::Error for Error {}

impl From<Finding> for Error {
    fn from(finding: Finding) -> Self {
        Self::Refused(vec![finding])
    }
}

/// Turns a missing file into `None`.
pub(crate) trait Optional<T> {
    fn optional(self) -> Result<Option<T>>;
}

impl<T> Optional<T> for Result<T> {
    fn optional(self) -> Result<Option<T>> {
        match self {
            Err(Error::Missing(_)) => Ok(None),
            other => other.map(Some),
        }
    }
}

/// Blames a decoder's error on the file that it was reading.
pub(crate) trait InFile<T> {
    fn in_file(self, file: &str) -> Result<T>;
}

impl<T, E: fmt::Display> InFile<T> for std::result::Result<T, E> {
    fn in_file(self, file: &str) -> Result<T> {
        self.map_err(|cause| Error::corrupt(file, cause))
    }
}

/// An error's message followed by those of its causes that add something.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
