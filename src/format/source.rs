//! A table that is being mirrored, and its versions.

use crate::error::Result;
use crate::model::{
    Changes, DataFile, Finding, Format, History, Location, Position, Schema, SourceSchema,
};

/// A table that is being mirrored, as of the moment when it was opened. In its methods, `base` is
/// the position of the mirror, or `None` if the mirror starts afresh.
pub trait Source: Send {
    /// Finds the versions that the mirror lacks, and returns how many there are. Refuses a table
    /// that does not continue from `base`.
    fn find_pending(&mut self, base: Option<&Position>, history: History) -> Result<usize>;

    /// Opens one of the pending versions. They are numbered from 0, oldest first.
    fn pending_version(
        &self,
        index: usize,
        base: Option<&Position>,
    ) -> Result<Box<dyn Version + '_>>;

    /// When one of the pending versions was committed. This works even if it cannot be opened.
    fn commit_time_ms(&self, index: usize) -> Result<i64>;

    /// The table's directory as its metadata has it, after relocation, if the format records one.
    fn recorded_root(&self) -> Option<Location> {
        None
    }

    /// The one file that describes the table, if the format has such a file.
    fn head_file(&self) -> Option<HeadFile> {
        None
    }

    /// Opens the version at a mirror's position, with its schema.
    fn version_at(&self, position: &Position) -> Result<Box<dyn Version + '_>>;

    /// A cheap way to tell later whether the source has changed since [`Source::find_pending`].
    fn change_probe(&self) -> Option<ChangeProbe> {
        None
    }

    /// Writes what it has learned to its [`SourceCaches`](super::SourceCaches). The mirror exists.
    fn save_caches(&self) -> Result<()> {
        Ok(())
    }

    /// What the user should know about how the source's newest version was found.
    fn note(&self) -> Option<Finding> {
        None
    }
}

#[derive(Clone)]
pub struct HeadFile {
    pub location: Location,
    /// Differs for every head that a table at this place has ever had.
    pub revision: String,
}

/// A source is unchanged while its newest commit is the same file, and the next has not appeared.
#[derive(Clone)]
pub struct ChangeProbe {
    pub head: Location,
    pub next: NextCommit,
    /// The prefix of the first file that another kind of writer would put beside the head.
    pub other_writers_prefix: Option<&'static str>,
}

#[derive(Clone)]
pub enum NextCommit {
    File(Location),
    /// A file beside the head whose name has this prefix.
    Prefix(String),
}

/// One version of a source.
pub trait Version: Sync {
    fn info(&self) -> &VersionInfo;

    /// How it differs from the `base` that it was opened with. `None` if the source cannot tell, as
    /// when the commits in between have expired.
    fn changes(&self) -> Result<Option<&Changes>>;

    /// Gives files to `sink` in batches, from several threads and in no order.
    fn scan(&self, request: &ScanRequest<'_>, sink: &Sink<'_>) -> Result<()>;

    /// The file of its commit and the size at which it was read, if a part of that file could pass
    /// for the whole.
    fn commit_file(&self) -> Option<(&Location, u64)> {
        None
    }

    /// From now on, no bound in the source's metadata decides which rows are deleted.
    fn distrust_bounds(&self) {}

    /// How a query engine can read this version, if engines know the format.
    fn address(&self) -> Option<Address> {
        None
    }

    /// Whether it has equality deletes that apply to single partitions, which DuckDB misreads.
    fn has_partitioned_equality_deletes(&self) -> Result<bool> {
        Ok(false)
    }
}

pub struct VersionInfo {
    pub position: Position,
    /// When the source committed it.
    pub timestamp_ms: i64,
    /// `None` if the schema is the same as at `base`.
    pub schema: Option<SourceSchema>,
    /// Whether there are versions between `base` and this one.
    pub after_gap: bool,
    pub stated_files: Option<StatedFiles>,
}

/// The number of live files, where a source states it apart from listing them. It shows whether a
/// mirror has drifted from its source.
pub struct StatedFiles {
    pub count: u64,
    /// The file that must be corrupt if a scan of all live files finds another number. `None` if the
    /// count itself may be wrong.
    pub corrupt_if_different: Option<Location>,
}

pub struct ScanRequest<'a> {
    /// The version's schema with the mirror's field ids. Hidden columns get no statistics.
    pub schema: &'a Schema,
    pub scope: ScanScope,
    pub deletes: Deletes,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ScanScope {
    /// The files that the version adds, or whose deleted rows it changes.
    ChangedFiles,
    AllFiles,
}

/// Whether a scan finds each file's deleted rows, which can be costly.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Deletes {
    Resolve,
    Skip,
}

pub type Sink<'a> = dyn Fn(Vec<DataFile>) -> Result<()> + Sync + 'a;

/// How a query engine is told to read one version.
pub struct Address {
    pub format: Format,
    /// A Delta table's directory, or an Iceberg metadata file.
    pub location: Location,
    /// A Delta version or a snapshot id. `None` means the metadata file's current snapshot.
    pub version: Option<String>,
    /// False if engines would read that version under another schema.
    pub is_exact: bool,
}
