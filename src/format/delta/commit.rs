//! JSON log files: commits, and the checkpoints that are written as JSON.

use crate::model::Location;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use serde::Deserialize;

use super::actions::{Action, Add, Descriptor, Metadata, Protocol};
use super::files::locate;
use crate::error::{Error, InFile, Result};
use crate::model::FileId;
use crate::model::Resolver;
use crate::parallel::{self, Stream, lock, take};
use crate::storage::Storage;

/// A large file is read and parsed in pieces of about this size.
const CHUNK: u64 = 2 << 20;
/// The most that one action may take.
const MAX_ACTION: u64 = 256 << 20;
/// A commit is recognised by its size and this many of its first bytes.
const FINGERPRINTED: u64 = 16 << 10;

/// The log's key for a file: its path and its deletion vector.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileKey {
    pub path: FileId,
    vector: u64,
}

impl FileKey {
    fn new(path: &str, vector: Option<&Descriptor>) -> Self {
        let vector = vector.map_or(0, |v| {
            let id = format!("{}{}@{:?}", v.storage_type, v.path_or_inline_dv, v.offset);
            twox_hash::XxHash3_64::oneshot(id.as_bytes())
        });
        Self { path: FileId::of(path), vector }
    }
}

/// When two paths in a log name the same file.
#[derive(Clone, Copy)]
pub enum PathMatching {
    /// If they lead to the same location.
    ByLocation,
    /// Only if their text is the same, as Delta's readers have it. A mirror's own log is checked so.
    ByText,
}

impl PathMatching {
    /// The key of an action whose path is `logged` and leads to `location`.
    pub fn key(self, logged: &str, location: &Location, vector: Option<&Descriptor>) -> FileKey {
        match self {
            Self::ByLocation => FileKey::new(location, vector),
            Self::ByText => FileKey::new(logged, vector),
        }
    }
}

/// An `add` or `remove`, in brief.
pub struct FileActionSummary {
    pub key: FileKey,
    pub deleted_rows: u64,
    /// The file's location, for a `remove`.
    pub removed: Option<Location>,
}

/// What a JSON log file says, but for the details of its `add`s.
#[derive(Default)]
pub struct Summary {
    pub protocol: Option<Protocol>,
    pub metadata: Option<Metadata>,
    pub info: Option<serde_json::Value>,
    pub sidecars: Vec<String>,
    pub file_actions: Vec<FileActionSummary>,
    pub changes_rows: bool,
}

pub struct JsonFile {
    pub location: Location,
    pub summary: Summary,
    pub fingerprint: String,
    pub modified_ms: i64,
    pub size: u64,
    /// The whole file, if it is small and there was room.
    kept: Option<Bytes>,
}

/// Tells a commit from another that has taken its name.
pub fn fingerprint(storage: &Storage, location: &Location) -> Result<String> {
    let start = storage.get_start(location, FINGERPRINTED)?;
    Ok(fingerprint_of(&start.bytes, start.size))
}

fn fingerprint_of(start: &[u8], size: u64) -> String {
    let start = &start[..start.len().min(FINGERPRINTED as usize)];
    format!("{size}-{:016x}", twox_hash::XxHash3_64::oneshot(start))
}

impl JsonFile {
    /// Reads the file's summary. `room` is how many bytes may still be kept in memory, to spare
    /// reading files again for their `add`s.
    pub fn read(
        storage: &Storage,
        paths: &Resolver,
        matching: PathMatching,
        location: Location,
        room: &AtomicUsize,
    ) -> Result<Self> {
        let start = storage.get_start(&location, CHUNK)?;
        let mut file = Self {
            location,
            summary: Summary::default(),
            fingerprint: fingerprint_of(&start.bytes, start.size),
            modified_ms: start.modified_ms,
            size: start.size,
            kept: (start.size <= CHUNK).then_some(start.bytes),
        };
        let (summary, actions) = (Mutex::default(), AtomicUsize::new(0));
        parallel::drain(vec![file.chunks(storage)], file.width(), |chunk| {
            let parsed: Vec<Action<'_>> = parse(&chunk, &file.location)?;
            actions.fetch_add(parsed.len(), Relaxed);
            parsed
                .into_iter()
                .try_for_each(|action| note(&summary, action, paths, matching, &file.location))
        })?;
        if actions.into_inner() == 0 {
            return Err(Error::corrupt(&file.location, "it holds no action"));
        }
        file.summary = take(&summary);
        let fits =
            |kept: &Bytes| room.fetch_update(Relaxed, Relaxed, |r| r.checked_sub(kept.len()));
        file.kept = file.kept.filter(|kept| fits(kept).is_ok());
        Ok(file)
    }

    /// How many threads its size can keep busy.
    pub fn width(&self) -> usize {
        if self.size <= CHUNK { 1 } else { parallel::cores() }
    }

    pub fn has_adds(&self) -> bool {
        self.summary.file_actions.iter().any(|file_action| file_action.removed.is_none())
    }

    /// The file's text, in pieces that each hold whole actions.
    pub fn chunks<'a>(&'a self, storage: &'a Storage) -> Stream<'a, Bytes> {
        if let Some(kept) = &self.kept {
            return Box::new(std::iter::once(Ok(kept.clone())));
        }
        let mut at = 0;
        Box::new(std::iter::from_fn(move || {
            let chunk = (at < self.size).then(|| self.chunk(storage, at))?;
            at = chunk.as_ref().map_or(self.size, |chunk| at + chunk.len() as u64);
            Some(chunk)
        }))
    }

    fn chunk(&self, storage: &Storage, at: u64) -> Result<Bytes> {
        let mut length = CHUNK;
        while length <= MAX_ACTION {
            let end = self.size.min(at + length);
            let bytes = storage.get_range(&self.location, at..end)?;
            if end == self.size {
                return Ok(bytes);
            }
            if let Some(cut) = memchr::memmem::rfind(&bytes, b"\n{") {
                return Ok(bytes.slice(..=cut));
            }
            length *= 2;
        }
        let limit = MAX_ACTION >> 20;
        Err(Error::corrupt(&self.location, format!("it holds an action of over {limit} MiB")))
    }
}

/// The `add`s in one of a file's chunks.
pub fn adds<'a>(chunk: &'a [u8], file: &Location) -> Result<Vec<Add<'a>>> {
    #[derive(Deserialize)]
    struct Line<'a> {
        #[serde(borrow)]
        add: Option<Add<'a>>,
    }
    Ok(parse::<Line<'a>>(chunk, file)?.into_iter().filter_map(|line| line.add).collect())
}

fn parse<'a, T: Deserialize<'a>>(chunk: &'a [u8], file: &Location) -> Result<Vec<T>> {
    let text = std::str::from_utf8(chunk).in_file(file)?;
    serde_json::Deserializer::from_str(text).into_iter().collect::<Result<_, _>>().in_file(file)
}

fn note(
    summary: &Mutex<Summary>,
    action: Action<'_>,
    paths: &Resolver,
    matching: PathMatching,
    file: &Location,
) -> Result<()> {
    for (action, is_remove) in [(action.add, false), (action.remove, true)] {
        let Some(action) = action else { continue };
        let (location, vector) = (locate(paths, &action.path, file)?, action.deletion_vector);
        let file_action = FileActionSummary {
            key: matching.key(&action.path, &location, vector.as_ref()),
            deleted_rows: vector.map_or(0, |vector| vector.cardinality),
            removed: is_remove.then_some(location),
        };
        let mut summary = lock(summary);
        summary.file_actions.push(file_action);
        summary.changes_rows |= action.data_change != Some(false);
    }
    let mut summary = lock(summary);
    summary.protocol = action.protocol.or(summary.protocol.take());
    summary.metadata = action.meta_data.or(summary.metadata.take());
    summary.info = summary.info.take().or(action.commit_info);
    summary.sidecars.extend(action.sidecar.map(|sidecar| sidecar.path));
    Ok(())
}
