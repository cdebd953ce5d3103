//! What a verb reports about one table.

mod verification;

use serde::Serialize;

use crate::error::Error;
use crate::model::{CopyTotals, Finding, Format, State};
pub use verification::{Aspect, Difference, FilterTrial, Verification};

/// How a sync of one table ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Status {
    /// The mirror has new commits, and holds the source's newest version.
    Synced,
    /// There was nothing to do.
    UpToDate,
    /// A dry run, or a look at the status, found work that a sync would do.
    Planned,
    /// A finding stopped it. The mirror is at its last good version.
    Refused,
    /// Storage, a catalog or a corrupt file stopped it. The mirror is at its last good version.
    Failed,
    /// A verification found the mirror to hold the source's newest version.
    Verified,
    /// A verification found the mirror to hold an earlier version of the source, exactly.
    Behind,
    /// A verification found a difference.
    Differs,
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(serde_json::json!(self).as_str().unwrap_or_default())
    }
}

/// How far a mirror is behind its source.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Lag {
    /// The versions that it lacks.
    pub versions: u64,
    /// The age of the oldest of them.
    pub seconds: u64,
}

/// A mirror's own copies of data files.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Copies {
    /// How many of the mirror's live files are copies, or in a dry run would be.
    pub files: u64,
    /// Their size. A dry run gives that of their originals.
    pub bytes: u64,
    /// How many copies this sync wrote.
    pub files_written: u64,
    /// Their size.
    pub bytes_written: u64,
}

/// What `--json` prints for a table.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The source, as a URI.
    pub source: String,
    /// How the sync ended.
    pub status: Status,
    /// The mirror's format, once it is known.
    pub format: Option<Format>,
    /// The directory that a reader opens.
    pub mirror: Option<String>,
    /// The source's version that the mirror holds, or in a dry run would hold.
    pub position: Option<String>,
    /// The versions that this sync mirrored.
    pub commits: u64,
    /// The mirror's live data files.
    pub files: u64,
    /// With `--repair`: those of them that are copies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copies: Option<Copies>,
    /// The Parquet footers that this sync read.
    pub footers_read: u64,
    /// What holds for the mirror, and what stopped the sync if it was refused.
    pub findings: Vec<Finding>,
    /// The mirror's name in the catalog, once the catalog is in step with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub published: Option<String>,
    /// In a status or a verification: how far the mirror is behind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lag: Option<Lag>,
    /// In a status: the source's version that an Iceberg catalog has, if it has the mirror.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub catalog_position: Option<String>,
    /// What a verification found.
    #[serde(flatten)]
    pub verification: Option<Verification>,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Report {
    pub(crate) fn new(source: String) -> Self {
        Self {
            source,
            status: Status::UpToDate,
            format: None,
            mirror: None,
            position: None,
            commits: 0,
            files: 0,
            copies: None,
            footers_read: 0,
            findings: Vec::new(),
            published: None,
            lag: None,
            catalog_position: None,
            verification: None,
            error: None,
        }
    }

    /// The report of a source that could not even be searched.
    pub(crate) fn of_error(source: String, error: Error) -> Self {
        let mut report = Self::new(source);
        report.record_error(error);
        report
    }

    /// Fills in what a mirror's state tells. `notes` are further findings, which it does not store.
    pub(crate) fn describe(&mut self, state: &State, notes: &[Finding]) {
        self.position = Some(state.position.version.clone());
        self.files = state.files;
        if state.options.repairs() {
            let copies = self.copies.get_or_insert_default();
            copies.files = state.copies.files;
            copies.bytes = state.copies.bytes;
        } else {
            self.copies = None;
        }
        self.findings = [&state.findings[..], notes].concat();
    }

    pub(crate) fn count_written(&mut self, written: CopyTotals) {
        if written.files > 0 {
            let copies = self.copies.get_or_insert_default();
            copies.files_written += written.files;
            copies.bytes_written += written.bytes;
        }
    }

    /// Marks the report as refused or failed. Only the first failure's message is kept.
    pub(crate) fn record_error(&mut self, error: Error) {
        match error {
            Error::Refused(mut findings) => {
                self.findings
                    .retain(|known| !findings.iter().any(|new| new.is_same_problem(known)));
                findings.append(&mut self.findings);
                self.findings = findings;
                self.status = Status::Refused;
            }
            other => {
                self.status = Status::Failed;
                self.error.get_or_insert(other.to_string());
            }
        }
    }

    /// Whether the work got to its end, and found no difference.
    pub fn is_success(&self) -> bool {
        !matches!(self.status, Status::Refused | Status::Failed | Status::Differs)
    }
}
