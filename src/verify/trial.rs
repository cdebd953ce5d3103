//! What a real reader is given to check, and what it answers.

use super::{Difference, FilterTrial};
use crate::catalog::TableName;
use crate::error::{Error, Result};
use crate::format::{Address, TableFormat, Version};
use crate::model::Finding;
use crate::model::{DataFile, Evidence, MirrorOptions, Schema};
use crate::options::Setting;
use crate::storage::Storage;

pub struct Trial<'a> {
    /// The source's columns that the mirror has, and its live files, at the mirror's position.
    pub schema: &'a Schema,
    pub files: &'a [&'a DataFile],
    pub rows: u64,
    pub position: &'a str,
    pub source: &'a dyn Version,
    pub storage: &'a Storage,
    pub mirror: &'a dyn Version,
    pub mirror_storage: &'a Storage,
    pub source_format: &'static dyn TableFormat,
    /// The mirror's name and options.
    pub name: &'a TableName,
    pub options: &'a MirrorOptions,
    /// What all footers show, and the findings that follow for the mirror.
    pub evidence: &'a Evidence,
    pub findings: &'a [Finding],
    /// `--reader-option`
    pub settings: &'a [Setting],
}

/// How an engine is told to read a version.
pub fn address(version: &dyn Version) -> Result<Address> {
    version
        .address()
        .ok_or_else(|| Error::Usage("no engine reads this format. Leave --reader out".into()))
}

#[derive(Default)]
pub struct Verdict {
    pub differences: Vec<Difference>,
    pub notes: Vec<String>,
    pub filters: Vec<FilterTrial>,
}
