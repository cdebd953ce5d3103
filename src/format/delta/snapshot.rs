//! Replays the log to one version, streaming its live files.
//!
//! The commits since the checkpoint are first read for their keys alone, which tells the newest
//! word on each file. After that every `add` can be judged by itself, so all are read in parallel.

use crate::model::Location;
use std::sync::atomic::AtomicUsize;

use arrow_array::RecordBatch;
use bytes::Bytes;

use super::actions::{Add, Metadata, Protocol};
use super::checkpoint::Detail;
use super::commit::{FileKey, JsonFile, PathMatching};
use super::files::locate;
use super::log::{self, Listing};
use super::{checkpoint, commit};
use crate::error::{Error, Optional, Result};
use crate::model::Resolver;
use crate::parallel::{self, Stream};
use crate::parquet_file::ParquetFile;
use crate::storage::Storage;

/// How many bytes of small commits are kept between the two readings.
const KEPT: usize = 32 << 20;

/// Receives live `add`s with their locations, and the log file that they are from.
pub type AddSink<'s> = dyn Fn(Vec<(Location, Add<'_>)>, &Location) -> Result<()> + Sync + 's;

/// Log files whose `add`s are live unless a later commit among them says otherwise.
pub struct Replay {
    parquet: Vec<ParquetFile>,
    /// Oldest first. A JSON checkpoint counts as the first commit.
    json: Vec<JsonFile>,
    matching: PathMatching,
}

pub struct Snapshot {
    pub protocol: Protocol,
    pub metadata: Metadata,
    /// The log file that holds `metadata`.
    pub metadata_file: Location,
    pub replay: Replay,
}

impl Snapshot {
    pub fn load(storage: &Storage, paths: &Resolver, log: &Listing, version: u64) -> Result<Self> {
        Self::load_matching(storage, paths, log, version, PathMatching::ByLocation)
    }

    pub fn load_matching(
        storage: &Storage,
        paths: &Resolver,
        log: &Listing,
        version: u64,
        matching: PathMatching,
    ) -> Result<Self> {
        let (segment, root) = (log.segment(version)?, &paths.root);
        let (width, room) = (Storage::width(root), AtomicUsize::new(KEPT));
        let (json, parquet): (Vec<_>, Vec<_>) =
            segment.checkpoint.iter().cloned().partition(|file| file.ends_with(".json"));
        let commits = segment.commits.iter().map(|version| log::commit_file(root, *version));
        let read = |file| JsonFile::read(storage, paths, matching, file, &room);
        let json = parallel::map(json.into_iter().chain(commits), width, read)?;
        if let Some(first) =
            json.first().filter(|first| segment.checkpoint.contains(&first.location))
        {
            check_size(storage, root, first)?;
        }
        let open = |file: Location| ParquetFile::open(storage, &file);
        let mut parquet = parallel::map(parquet, width, open)?;
        let summaries = parallel::map(&parquet, width, checkpoint::summary)?;

        let parts = parquet.iter().map(|file| &file.location).zip(&summaries);
        let all: Vec<_> = parts.chain(json.iter().map(|f| (&f.location, &f.summary))).collect();
        let lacks = |action: &str| {
            let first = all.first().map_or(root, |(file, _)| file);
            Error::corrupt(first, format!("neither it nor a later commit has a {action} action"))
        };
        let protocol = all.iter().rev().find_map(|(_, summary)| summary.protocol.clone());
        let protocol = protocol.ok_or_else(|| lacks("protocol"))?;
        let metadata = all.iter().rev().find_map(|(file, s)| Some((s.metadata.clone()?, *file)));
        let (metadata, metadata_file) = metadata.ok_or_else(|| lacks("metaData"))?;
        let metadata_file = metadata_file.clone();

        let mut sidecar_paths = paths.clone();
        sidecar_paths.root = log::directory(root).join("_sidecars");
        let sidecars = all.iter().flat_map(|(file, summary)| {
            summary.sidecars.iter().map(|path| locate(&sidecar_paths, path, file))
        });
        let sidecars = parallel::map(sidecars, width, |file| open(file?))?;
        parquet.extend(sidecars);
        Ok(Self { protocol, metadata, metadata_file, replay: Replay { parquet, json, matching } })
    }
}

/// The newest `metaData` action of the table at `root`.
pub fn head_metadata(storage: &Storage, root: &Location) -> Result<Metadata> {
    let log = Listing::read(storage, root, 0)?;
    let head = log.head().ok_or_else(|| Error::Missing(log::commit_file(root, 0)))?;
    Ok(Snapshot::load(storage, &Resolver::without_relocations(root), &log, head)?.metadata)
}

/// A JSON checkpoint that has lost whole lines still parses, but `_last_checkpoint` may know its size.
fn check_size(storage: &Storage, root: &Location, checkpoint: &JsonFile) -> Result<()> {
    let pointer = storage.get(&log::last_checkpoint_file(root)).optional()?.unwrap_or_default();
    let pointer: serde_json::Value = serde_json::from_slice(&pointer).unwrap_or_default();
    let (about, size) = (&pointer["v2Checkpoint"], checkpoint.size);
    let is_this = about["path"].as_str().is_some_and(|path| checkpoint.location.ends_with(path));
    match about["sizeInBytes"].as_u64().filter(|stated| is_this && *stated > size) {
        Some(stated) => Err(Error::corrupt(
            &checkpoint.location,
            format!("it has {size} of its {stated} bytes"),
        )),
        None => Ok(()),
    }
}

enum Piece {
    Rows(RecordBatch),
    /// With the commit's place in [`Replay::json`].
    Text(Bytes, usize),
}

impl Replay {
    /// The files that one commit adds.
    pub fn of_commit(commit: JsonFile) -> Self {
        Self { parquet: Vec::new(), json: vec![commit], matching: PathMatching::ByLocation }
    }

    /// Oldest first.
    pub fn commits(&self) -> &[JsonFile] {
        &self.json
    }

    pub fn scan(
        &self,
        storage: &Storage,
        paths: &Resolver,
        detail: Detail,
        sink: &AddSink<'_>,
    ) -> Result<()> {
        // For each file that a commit mentions, the commit whose `add` stands, if any does. The
        // order within a commit means nothing, so there an `add` outlasts a `remove`.
        let mut standing = foldhash::HashMap::<FileKey, Option<usize>>::default();
        for (at, file) in self.json.iter().enumerate() {
            for file_action in &file.summary.file_actions {
                let word = standing.entry(file_action.key).or_default();
                if file_action.removed.is_none() || *word != Some(at) {
                    *word = file_action.removed.is_none().then_some(at);
                }
            }
        }

        let mut streams: Vec<Stream<'_, (Piece, &Location)>> = Vec::new();
        for file in &self.parquet {
            for batches in checkpoint::batches(file, detail) {
                streams.push(Box::new(batches.map(|b| Ok((Piece::Rows(b?), &file.location)))));
            }
        }
        for (at, file) in self.json.iter().enumerate().filter(|(_, file)| file.has_adds()) {
            let chunks = file.chunks(storage);
            streams.push(Box::new(chunks.map(move |c| Ok((Piece::Text(c?, at), &file.location)))));
        }
        let width = match (&self.parquet[..], &self.json[..]) {
            ([], [only]) => only.width(),
            _ => Storage::stream_width(&paths.root),
        };
        parallel::drain(streams, width, |(piece, file)| {
            let (adds, place) = match &piece {
                Piece::Rows(batch) => (checkpoint::adds(batch, file)?, None),
                Piece::Text(chunk, at) => (commit::adds(chunk, file)?, Some(*at)),
            };
            let mut live = Vec::with_capacity(adds.len());
            for add in adds {
                let location = locate(paths, &add.path, file)?;
                let key = || self.matching.key(&add.path, &location, add.deletion_vector.as_ref());
                let word = if standing.is_empty() { None } else { standing.get(&key()) };
                if word.is_none_or(|word| word.is_some() && *word == place) {
                    live.push((location, add));
                }
            }
            if place.is_some() {
                // A commit that says the same `add` twice adds one file.
                let mut seen = foldhash::HashSet::default();
                live.retain(|(at, add)| {
                    seen.insert(self.matching.key(&add.path, at, add.deletion_vector.as_ref()))
                });
            }
            sink(live, file)
        })
    }
}
