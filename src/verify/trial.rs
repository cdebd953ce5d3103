//! What a real reader is given to check, and what it answers.

use super::{Difference, FilterTrial};
use crate::catalog::TableName;
use crate::check::Finding;
use crate::format::Version;
use crate::model::{DataFile, Evidence, Format, Shaping, Table};
use crate::setting::Setting;
use crate::storage::Storage;

pub struct Trial<'a> {
    /// The source's columns that the mirror has, and its live files, at the mirror's position.
    pub table: &'a Table,
    pub files: &'a [&'a DataFile],
    pub rows: u64,
    pub position: &'a str,
    pub source: &'a dyn Version,
    pub storage: &'a Storage,
    pub mirror: &'a dyn Version,
    pub mirror_storage: &'a Storage,
    /// The mirror's format, name and options.
    pub format: Format,
    pub name: &'a TableName,
    pub shaping: &'a Shaping,
    /// What all footers show, and the findings that follow for the mirror.
    pub evidence: &'a Evidence,
    pub findings: &'a [Finding],
    /// `--reader-option`
    pub settings: &'a [Setting],
}

#[derive(Default)]
pub struct Verdict {
    pub differences: Vec<Difference>,
    pub notes: Vec<String>,
    pub filters: Vec<FilterTrial>,
}
