//! The error of the public API. Its kinds are the different next steps that a caller can take.

use crate::model::Finding;

/// Why something could not be done.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The options make no sense. Nothing was tried.
    #[error("{0}")]
    Usage(String),
    /// The file at this location does not exist.
    #[error("{}", missing(.0))]
    Missing(String),
    /// Storage or a catalog failed, or a file is corrupt.
    #[error("{0}")]
    Failed(String),
    /// The table cannot be mirrored exactly for the readers that were asked for.
    #[error("{}", messages(.0))]
    Refused(Vec<Finding>),
}

impl From<Finding> for Error {
    fn from(finding: Finding) -> Self {
        Self::Refused(vec![finding])
    }
}

pub(super) fn missing(file: &str) -> String {
    format!("{file} does not exist. Restore it or, if the table was moved, pass --relocate OLD=NEW")
}

pub(super) fn messages(findings: &[Finding]) -> String {
    let messages: Vec<_> = findings.iter().map(|finding| finding.message.as_str()).collect();
    messages.join("; ")
}
