//! The table formats. Each speaks only [`crate::model`], through [`Source`] and [`Mirror`], and
//! none imports another.

pub mod delta;
pub mod iceberg;

use crate::error::Result;
use crate::model::{
    DataFile, Encoding, Format, History, PathKey, Position, Shaping, State, Table, Touched,
};

/// A table that is being mirrored.
pub trait Source: Send {
    /// Finds the versions that a mirror at `held` lacks, and says how many there are. Refuses a
    /// table that does not continue from `held`.
    fn pending(&mut self, held: Option<&Position>, history: History) -> Result<usize>;

    /// How to tell cheaply that the source has moved on from what `pending` saw, if there is a way.
    fn sentinel(&self) -> Option<Sentinel>;

    /// Opens one of the pending versions, which are numbered from 0, oldest first.
    fn version(&self, index: usize, held: Option<&Position>) -> Result<Box<dyn Version + '_>>;

    /// Opens the version that a mirror holds, with its table.
    fn at(&self, held: &Position) -> Result<Box<dyn Version + '_>>;
}

/// A source is unchanged while its head's file is the same, and its next has not appeared.
#[derive(Clone)]
pub struct Sentinel {
    pub head: String,
    pub next: Next,
}

#[derive(Clone)]
pub enum Next {
    File(String),
    /// A file in the head's directory whose name begins so.
    Named(String),
}

/// One version of a source.
pub trait Version: Sync {
    fn header(&self) -> &Header;

    /// How it differs from the position that it was opened against, if that is known.
    fn touched(&self) -> Result<Option<&Touched>>;

    /// Yields files in batches, from several threads and in no order.
    fn scan(&self, scan: &Scan<'_>, sink: &Sink<'_>) -> Result<()>;

    fn address(&self) -> Address;

    /// Whether it deletes rows by their keys from single partitions.
    fn has_partitioned_key_deletes(&self) -> Result<bool> {
        Ok(false)
    }
}

/// How an engine is told to read one version.
pub struct Address {
    pub format: Format,
    /// A Delta table's directory, or an Iceberg metadata file.
    pub place: String,
    /// A Delta version or a snapshot's id, unless the file's current state is meant.
    pub version: Option<String>,
    /// False if engines would read that version under another schema.
    pub is_exact: bool,
}

pub type Sink<'a> = dyn Fn(Vec<DataFile>) -> Result<()> + Sync + 'a;

pub struct Header {
    pub position: Position,
    /// When the source committed it.
    pub timestamp_ms: i64,
    /// `None` if it is the held version's.
    pub table: Option<Table>,
    /// Whether versions between the held one and this one are passed over.
    pub after_gap: bool,
    /// The number of live files, if the source states it apart from its list. A mirror with another
    /// number is compared in whole; if that confirms it, the file given here is corrupt.
    pub stated_files: Option<(u64, Option<String>)>,
}

pub struct Scan<'a> {
    /// The version's table, with its ids.
    pub table: &'a Table,
    /// All live files, or only those that the version adds or changes.
    pub whole: bool,
    /// Whether deleted rows are wanted. They can be costly to find.
    pub deletes: bool,
}

/// A table that we write. Versions are staged one by one, and then committed.
pub trait Mirror: Send {
    /// The state of the last version that was staged or committed.
    fn state(&self) -> Option<&State>;

    /// The file at the mirror's head, if another writer committed it.
    fn foreign_head(&self) -> Option<String>;

    /// The columns of the mirror that this one is about to take over, whose ids it keeps.
    fn inherited(&self) -> Option<&Table> {
        None
    }

    /// Begins the next version.
    fn draft<'a>(&'a mut self, plan: Plan<'a>) -> Result<Box<dyn Draft + 'a>>;

    /// Whether it is time to commit what is staged.
    fn is_due(&self) -> bool;

    /// Commits what is staged, if anything is, and repairs whatever points at the head.
    fn commit(&mut self) -> Result<Commit>;

    /// Does what only speeds readers up, after a commit. While `more_follow`, that can mostly wait.
    fn consolidate(&mut self, _more_follow: bool) {}

    /// Deletes the files of its own that have been unused for the grace period.
    fn tidy(&self) -> Result<()>;

    /// The head as any reader finds it, without our state: a source with that one pending version.
    fn reread(&self) -> Result<Box<dyn Source>>;

    /// The files of its own that contradict the rest, each with how: "FILE ...".
    fn flaws(&self) -> Result<Vec<(String, String)>>;
}

/// What `look` finds wrong with something that follows a commit, such as a hint or a catalog. It
/// looks again after a pause, since a sync may be between its commit and that step.
pub fn lasting<T>(look: impl Fn() -> Result<Option<T>>) -> Result<Option<T>> {
    if look()?.is_none() {
        return Ok(None);
    }
    std::thread::sleep(std::time::Duration::from_secs(2));
    look()
}

#[derive(Clone, Copy)]
pub struct Plan<'a> {
    pub header: &'a Header,
    pub table: &'a Table,
    pub encoding: &'a Encoding,
    pub shaping: &'a Shaping,
    /// With `None` the draft is given every live file, and all others are gone.
    pub touched: Option<&'a Touched>,
    /// Whether what the mirror holds is to be disregarded.
    pub restart: bool,
}

/// A version of a mirror that is being written. Dropping it leaves nothing behind.
pub trait Draft: Sync {
    /// How many rows of a touched file the mirror holds to be deleted, if it holds the file.
    fn deleted_rows(&self, file: PathKey) -> Option<u64>;

    /// Adds files, or replaces what the mirror holds of them.
    fn add(&self, files: Vec<DataFile>) -> Result<()>;

    /// Removes the files that are gone, and says how many are live.
    fn finish(&mut self) -> Result<u64>;

    /// Makes it the mirror's next version, which [`Mirror::commit`] then publishes.
    fn stage(self: Box<Self>, state: State) -> Result<()>;
}

#[must_use]
#[derive(Debug, PartialEq)]
pub enum Commit {
    Done,
    /// Another process committed first. The mirror must be opened again.
    Conflict,
}
