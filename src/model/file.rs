//! Data files, and which of them a version touches.

use roaring::RoaringTreemap;

use super::{FieldId, Value};

/// A live data file.
#[derive(Debug, Clone, Default)]
pub struct DataFile {
    /// A location in normal form.
    pub path: String,
    pub size: u64,
    /// Rows in the file, deleted ones included. A mirror only gets files whose count is known.
    pub rows: Option<u64>,
    /// Columns that have one value throughout the file, by the metadata's word.
    pub partition: Vec<(FieldId, Option<Value>)>,
    pub stats: Vec<ColumnStats>,
    pub deleted: Deleted,
}

impl DataFile {
    pub fn partition_value(&self, id: FieldId) -> Option<&Value> {
        self.partition.iter().find(|(field, _)| *field == id)?.1.as_ref()
    }
}

/// The deleted rows of a file, by position from 0.
#[derive(Debug, Clone, Default)]
pub struct Deleted {
    pub rows: RoaringTreemap,
    /// Whether these are in addition to those that the mirror holds, and not in their place.
    pub adds_to_held: bool,
}

/// What is known of one column in one file. Absent never means zero, and a bound holds for every
/// live value but NaN.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ColumnStats {
    pub id: FieldId,
    pub values: Option<u64>,
    pub nulls: Option<u64>,
    pub nans: Option<u64>,
    pub lower: Option<Value>,
    pub upper: Option<Value>,
}

/// A path's identity, small enough to keep for millions of files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PathKey([u64; 2]);

impl PathKey {
    pub fn of(path: &str) -> Self {
        let hash = twox_hash::XxHash3_128::oneshot(path.as_bytes());
        Self([(hash >> 64) as u64, hash as u64])
    }

    /// Its first 32 bits. Path indexes store these, so they must never change.
    pub fn short(self) -> u32 {
        (self.0[0] >> 32) as u32
    }
}

pub type PathMap<T> = foldhash::HashMap<PathKey, T>;

/// How one version differs from the one before it.
#[derive(Debug, Default)]
pub struct Touched {
    /// The files that it removes, or adds while they may be live already. Those that a scan of
    /// the version does not yield are gone.
    pub files: PathMap<Touch>,
    /// Whether it only moves rows between files.
    pub same_rows: bool,
}

#[derive(Debug, Default)]
pub struct Touch {
    /// The file's path, if it is gone.
    pub removed: Option<String>,
    /// Whether the path now stands for another file, or for the same in another partition.
    pub is_rewritten: bool,
    /// How many deleted rows the source takes it to have had, if it was live. A mirror that holds
    /// another number is out of step.
    pub was_deleted: Option<u64>,
}

impl Touch {
    /// Whether a mirror that holds the file with this many deleted rows is out of step.
    pub fn disagrees_with(&self, held: Option<u64>) -> bool {
        self.was_deleted.zip(held).is_some_and(|(source, mirror)| source != mirror)
    }
}
