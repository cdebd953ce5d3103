//! The decisions of a sync: which version to translate next, how much of it to compare with the
//! mirror, and which footers to read.
//!
//! Every function here is pure. It returns a step together with its [`Reason`], which
//! `LAKEMIRROR_LOG=debug` prints.

mod attempts;
mod reason;
#[cfg(test)]
mod tests;
mod versions;

pub use attempts::{
    AfterCount, AfterScan, Attempt, Mode, NewVersion, Pricing, Scanned, after_count,
    after_deleted_rows_mismatch, after_scan, after_unknown_changes, first_attempt, pricing,
    refusal,
};
pub use versions::{Progress, Start, start};

use crate::model::Evolution;

/// Why a pass is made. Only a sync writes anything.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    Sync,
    /// To report the mirror as a sync would leave it.
    DryRun,
    /// Only to learn whether a sync would get through.
    Status,
}

/// How much of the source is compared with the mirror, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// The files that the version changes.
    ChangedFiles,
    /// Every live file.
    AllFiles,
    /// Every live file, disregarding what the mirror holds.
    Restart,
}

impl From<Evolution> for Scope {
    fn from(evolution: Evolution) -> Self {
        match evolution {
            Evolution::Compatible => Self::ChangedFiles,
            Evolution::Recheck => Self::AllFiles,
            Evolution::Restart => Self::Restart,
        }
    }
}

/// Which footers are read, besides those of files whose metadata leaves a doubt.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Footers {
    Sample,
    All,
}
