//! The error that the library uses inside. Code branches on its kind, and never on its text.
//! Callers of the library get the coarser [`public::Error`].

pub mod public;

use std::sync::Arc;

use crate::model::{Finding, Location};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The error of another library, or a plain message, that lies behind one of ours.
pub type Cause = Box<dyn std::error::Error + Send + Sync>;
type SharedCause = Arc<dyn std::error::Error + Send + Sync>;

/// Each message gives the cause, and a remedy where there is one.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The options make no sense. Nothing was tried.
    #[error("{0}")]
    Usage(String),

    /// The table cannot be mirrored exactly for the readers that were asked for.
    #[error("{}", public::messages(.0))]
    Refused(Vec<Finding>),

    #[error("{}", public::missing(.0))]
    Missing(Location),

    #[error("{file} is corrupt: {source}. Restore it from a backup or an earlier object version")]
    Corrupt { file: Location, source: SharedCause },

    /// A disk or an object store failed. Trying again may help.
    #[error("{message}")]
    Storage { message: String, source: SharedCause },

    /// A catalog, a token server or an engine failed or rejected a request. There is no `source` if
    /// the server's reply is the cause, because a reply may hold secrets.
    #[error("{message}")]
    Service { message: String, source: Option<SharedCause> },

    /// A table, a mirror or a catalog's entry is not in the state that the command needs. Trying
    /// again does not help until the user acts.
    #[error("{0}")]
    Precondition(String),

    /// Other processes kept changing the source or the mirror. Trying again may help.
    #[error("{0}")]
    Contention(String),

    /// A panic, or a failure that should not be possible.
    #[error("internal error: {0}")]
    Internal(String),
}

impl Error {
    pub fn corrupt(file: &Location, cause: impl Into<Cause>) -> Self {
        Self::Corrupt { file: file.clone(), source: cause.into().into() }
    }

    /// `action` says what failed, such as "cannot list DIRECTORY".
    pub fn storage(action: impl std::fmt::Display, cause: impl Into<Cause>) -> Self {
        let cause = cause.into();
        Self::Storage { message: format!("{action}: {cause}"), source: cause.into() }
    }

    pub fn service(message: impl Into<String>) -> Self {
        Self::Service { message: message.into(), source: None }
    }

    /// `action` says what failed, such as "GET URL".
    pub fn service_caused_by(action: impl std::fmt::Display, cause: impl Into<Cause>) -> Self {
        let cause = cause.into();
        let message = format!("{action}: {}", with_causes(&*cause));
        Self::Service { message, source: Some(cause.into()) }
    }

    pub fn version_expired(source: &Location, version: &str) -> Self {
        Self::Precondition(format!(
            "{source} no longer has version {version}, which the mirror holds. \
             Run lakemirror sync first"
        ))
    }

    /// Gives a missing file the remedy that suits one of the mirror's own files. `--relocate` does
    /// not apply to those.
    pub fn for_mirror_file(self) -> Self {
        match self {
            Self::Missing(file) => Self::Precondition(format!(
                "{file} is missing from the mirror. Pass --rebuild to write the mirror anew"
            )),
            other => other,
        }
    }

    /// A library's failure to decode `file`. If that came from our own reading or writing, which the
    /// library has only passed on, this is the original error.
    pub fn of_decoder(
        file: &Location,
        failure: impl std::error::Error + Send + Sync + 'static,
    ) -> Self {
        let mut cause: Option<&(dyn std::error::Error + 'static)> = Some(&failure);
        while let Some(current) = cause {
            let passed_on = current.downcast_ref::<std::io::Error>().and_then(|io| io.get_ref());
            if let Some(own) = passed_on.and_then(|inner| inner.downcast_ref::<Self>()) {
                return own.clone();
            }
            cause = current.source();
        }
        Self::corrupt(file, failure)
    }

    /// Whether a file is missing or corrupt, as opposed to unreachable.
    pub fn is_damage(&self) -> bool {
        matches!(self, Self::Missing(_) | Self::Corrupt { .. })
    }
}

impl From<Finding> for Error {
    fn from(finding: Finding) -> Self {
        Self::Refused(vec![finding])
    }
}

impl From<Error> for public::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Usage(message) => Self::Usage(message),
            Error::Refused(findings) => Self::Refused(findings),
            Error::Missing(file) => Self::Missing(file.into()),
            other => Self::Failed(other.to_string()),
        }
    }
}

pub trait Optional<T> {
    /// Turns a missing file into `None`.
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

pub trait InFile<T> {
    /// Turns a decoder's error into [`Error::Corrupt`], naming the file that it was reading.
    fn in_file(self, file: &Location) -> Result<T>;
}

impl<T, E: Into<Cause>> InFile<T> for Result<T, E> {
    fn in_file(self, file: &Location) -> Result<T> {
        self.map_err(|cause| Error::corrupt(file, cause))
    }
}

/// An error's message, followed by those of its causes that it does not already include.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;

    use super::*;

    #[test]
    fn a_message_does_not_decide_the_kind() {
        let file = Location::from_normal_form("file:///t/is corrupt: range");
        assert!(Error::corrupt(&file, "it is empty").is_damage());
        assert!(!Error::storage(&file, std::io::Error::other("timed out")).is_damage());
    }

    #[test]
    fn the_cause_stays_reachable() {
        let error = Error::storage("cannot list", std::io::Error::other("timed out"));
        assert_eq!(error.source().unwrap().to_string(), "timed out");
        assert_eq!(public::Error::from(error).to_string(), "cannot list: timed out");
    }
}
