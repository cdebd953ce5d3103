//! Data files, and how one version of a table changes them.

use roaring::RoaringTreemap;

use super::{FieldId, Location, Value};

/// The format of a data file, or of a file of deleted positions or keys.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum DataFormat {
    Parquet,
    Orc,
    Avro,
}

/// A live data file.
#[derive(Debug, Clone)]
pub struct DataFile {
    /// Which of the source's files this is. [`Changes`] and mirrors match files by it.
    pub id: FileId,
    /// Where readers find its bytes. That is a copy, once the file has been repaired.
    pub location: Location,
    pub format: DataFormat,
    pub size: u64,
    /// Rows in the file, deleted ones included. A mirror only gets files whose count is known.
    pub rows: Option<u64>,
    /// The identity partition values that the metadata gives it, by column.
    pub partition: Vec<(FieldId, Option<Value>)>,
    pub stats: Vec<ColumnStats>,
    pub deleted: DeletedRows,
    /// Whether the commit that adds it removes it too, so that the source's readers disagree.
    pub is_also_removed: bool,
}

impl DataFile {
    /// A file of the source, about which nothing else is known yet.
    pub fn new(location: Location, size: u64) -> Self {
        Self {
            id: FileId::of(&location),
            location,
            format: DataFormat::Parquet,
            size,
            rows: None,
            partition: Vec::new(),
            stats: Vec::new(),
            deleted: DeletedRows::default(),
            is_also_removed: false,
        }
    }

    pub fn partition_value(&self, id: FieldId) -> Option<&Value> {
        self.partition.iter().find(|(field, _)| *field == id)?.1.as_ref()
    }

    pub fn column_stats(&self, id: FieldId) -> Option<&ColumnStats> {
        self.stats.iter().find(|stats| stats.id == id)
    }
}

/// The deleted rows of a file, by position from 0.
#[derive(Debug, Clone, Default)]
pub struct DeletedRows {
    pub rows: RoaringTreemap,
    /// Whether these add to the deletes that the mirror already has. Otherwise they replace them.
    pub is_incremental: bool,
}

/// The statistics of one column in one file. An absent count does not mean zero. A bound holds for
/// every live value except NaN.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ColumnStats {
    pub id: FieldId,
    pub values: Option<u64>,
    pub nulls: Option<u64>,
    pub nans: Option<u64>,
    pub lower: Option<Value>,
    pub upper: Option<Value>,
}

/// The identity of a data file: a 128-bit hash of its path in the source, which is small enough to
/// keep for millions of files. Files with the same id are taken to be the same file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId([u64; 2]);

impl FileId {
    pub fn of(source_path: &str) -> Self {
        Self::from_bits(twox_hash::XxHash3_128::oneshot(source_path.as_bytes()))
    }

    pub(super) fn from_bits(hash: u128) -> Self {
        Self([(hash >> 64) as u64, hash as u64])
    }

    pub(super) fn to_bits(self) -> u128 {
        u128::from(self.0[0]) << 64 | u128::from(self.0[1])
    }

    pub fn path_hash(self) -> PathHash {
        PathHash((self.0[0] >> 32) as u32)
    }
}

/// The first 32 bits of a [`FileId`]. Indexes store these, so the hash must never change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct PathHash(pub u32);

pub type PathHashes = foldhash::HashSet<PathHash>;

pub type FileMap<T> = foldhash::HashMap<FileId, T>;

/// How a version of the source differs from the one that the mirror is at.
#[derive(Debug, Default)]
pub struct Changes {
    /// The files that the version removes, and those that it adds and that may be live already.
    /// Any of them that a scan of the version does not yield has been removed.
    pub files: FileMap<FileChange>,
    /// Whether it only moves rows between files, as a compaction does.
    pub only_moves_rows: bool,
}

impl Changes {
    pub fn path_hashes(&self) -> PathHashes {
        self.files.keys().map(|file| file.path_hash()).collect()
    }

    pub fn removes(&self, file: FileId) -> bool {
        self.files.get(&file).is_some_and(|change| change.is_removed)
    }
}

#[derive(Debug, Default)]
pub struct FileChange {
    pub is_removed: bool,
    /// Whether the path now stands for another file, or for the same file in another partition.
    pub is_rewritten: bool,
    /// How many deleted rows the file had before this version, if the source says.
    pub previous_deleted_rows: Option<u64>,
}

impl FileChange {
    /// Whether a mirror that has this many deleted rows for the file is out of step with the source.
    pub fn disagrees_with(&self, mirrored_deleted_rows: Option<u64>) -> bool {
        match (self.previous_deleted_rows, mirrored_deleted_rows) {
            (Some(source), Some(mirror)) => source != mirror,
            _ => false,
        }
    }
}
