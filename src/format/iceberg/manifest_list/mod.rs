//! Manifest lists: the manifests of one snapshot.

mod read;
mod schema;
#[cfg(test)]
mod tests;
mod write;

pub use read::{ManifestList, read, read_own};
pub use write::write;

use crate::model::Location;

/// What a manifest list says about one manifest.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ManifestFile {
    pub location: Location,
    pub length: u64,
    pub spec_id: i32,
    pub content: ManifestContent,
    pub sequence_number: i64,
    pub min_sequence_number: i64,
    pub added_snapshot_id: i64,
    pub files: Counts,
    pub rows: Counts,
    /// One for each field of its partition spec. Without them, readers open the manifest.
    pub partitions: Option<Vec<FieldSummary>>,
    pub first_row_id: Option<u64>,
}

impl ManifestFile {
    pub fn is_data(&self) -> bool {
        self.content == ManifestContent::Data
    }

    pub fn is_deletes(&self) -> bool {
        self.content == ManifestContent::Deletes
    }

    pub fn may_have_live_files(&self) -> bool {
        self.files.live() != Some(0)
    }
}

/// Whether a manifest lists data files or delete files.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ManifestContent {
    #[default]
    Data = 0,
    Deletes = 1,
}

/// A manifest's files or rows, by the status of their entries. Version 1 may leave them out.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Counts {
    pub added: Option<u64>,
    pub existing: Option<u64>,
    pub deleted: Option<u64>,
}

impl Counts {
    pub fn live(&self) -> Option<u64> {
        self.existing?.checked_add(self.added?)
    }
}

/// The range of one partition field's values in a manifest.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct FieldSummary {
    pub contains_null: bool,
    pub contains_nan: Option<bool>,
    pub lower_bound: Option<Vec<u8>>,
    pub upper_bound: Option<Vec<u8>>,
}
