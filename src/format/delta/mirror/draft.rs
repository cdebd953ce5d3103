//! Writes one commit.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use roaring::RoaringTreemap;
use serde_json::json;
use uuid::Uuid;

use super::checkpoint::{Checkpoint, WORTHWHILE_FILES};
use super::lines::{Lines, logged_path, signature};
use super::{DeltaMirror, DeltaState, Staged, describe};
use crate::clock::now_ms;
use crate::error::{Error, Result};
use crate::format::delta::actions::Descriptor;
use crate::format::delta::checkpoint::Detail;
use crate::format::delta::commit::PathMatching;
use crate::format::delta::deletion_vector::relative_path;
use crate::format::delta::encoding::DeltaEncoding;
use crate::format::delta::log::{self, Listing};
use crate::format::delta::snapshot::Snapshot;
use crate::format::{Draft, DraftRequest, Mirror};
use crate::model::{DataFile, FileId, FileMap, State, deletion_vector};
use crate::parallel::{self, lock, take};
use crate::storage::{Spool, Storage, Uploads};

/// Where deletion vectors go. Iceberg's orphan removal spares directories that begin with `_`.
pub const VECTOR_PREFIX: &str = "_dv";

/// A touched file as the mirror's log has it. A `remove` must repeat both exactly.
struct Held {
    path: String,
    vector: Option<Box<Descriptor>>,
    signature: u64,
    /// Whether the source says that its path now stands for another file.
    is_rewritten: bool,
    /// Whether the draft has been given the file again.
    stays: AtomicBool,
}

pub struct CommitDraft<'a> {
    mirror: &'a mut DeltaMirror,
    request: DraftRequest<'a>,
    version: u64,
    timestamp_ms: i64,
    lines: Lines<'a>,
    /// `add`s that another writer has spelled in its own way. A restart removes them all.
    foreign_adds: Vec<Held>,
    held: FileMap<Held>,
    /// How many files the mirror holds.
    held_files: u64,
    /// Whether the held `add`s no longer mean what they did, so that each is written again.
    readds_all: bool,
    added: AtomicU64,
    has_vectors: AtomicBool,
    /// A commit that adds every live file can have its checkpoint without being read again.
    checkpoint: Option<Checkpoint>,
    commit: Mutex<Spool>,
    vectors: Uploads,
}

impl<'a> CommitDraft<'a> {
    pub fn begin(mirror: &'a mut DeltaMirror, request: DraftRequest<'a>) -> Result<Self> {
        let version = mirror.head.version.map_or(0, |head| head + 1);
        let earliest = match (mirror.foreign_head(), &mirror.state) {
            // Another writer's commit has its file's time, which ours must follow.
            (Some(_), _) => now_ms() + 1,
            (None, None) if version > 0 => now_ms() + 1,
            (None, held) => {
                held.as_ref().map_or(0, |(_, delta_state)| delta_state.timestamp_ms + 1)
            }
        };
        let timestamp_ms = request.info.timestamp_ms.min(now_ms()).max(earliest);
        let mut commit = Spool::new(&mirror.storage, log::commit_file(&mirror.paths.root, version));
        let mut parameters = json!({"position": request.info.position.version});
        if let Some((held, _)) = mirror.state.as_ref().filter(|_| request.info.after_gap) {
            parameters["gapAfter"] = held.position.version.as_str().into();
        }
        let info = json!({"commitInfo": {
            "inCommitTimestamp": timestamp_ms,
            "timestamp": timestamp_ms,
            "operation": if request.restart && version > 0 { "RESTART MIRROR" } else { "MIRROR" },
            "operationParameters": parameters,
            "engineInfo": concat!("lakemirror/", env!("CARGO_PKG_VERSION")),
        }});
        commit.append(format!("{info}\n").as_bytes())?;
        let (held, foreign_adds, held_files) = held(mirror, &request)?;
        mirror.has_replayed |= !held.is_empty() || !foreign_adds.is_empty();
        let readds_all = request.restart
            || mirror.state.as_ref().is_some_and(|(held, _)| is_recoded(held, &request));
        let adds_all = request.changes.is_none() && (readds_all || held.is_empty());
        let checkpoint =
            adds_all.then(|| Checkpoint::begin(&mirror.storage, &mirror.paths.root, version));
        Ok(Self {
            version,
            timestamp_ms,
            lines: Lines::new(request.schema, &DeltaEncoding::of(request.encoding), timestamp_ms),
            foreign_adds,
            held,
            held_files,
            readds_all,
            added: 0.into(),
            has_vectors: false.into(),
            checkpoint: checkpoint.transpose()?,
            commit: commit.into(),
            vectors: Uploads::new(&mirror.storage),
            mirror,
            request,
        })
    }

    fn changes_rows(&self) -> bool {
        !self.request.changes.is_some_and(|changes| changes.only_moves_rows)
    }

    /// Whether the held `add` of a file's path describes another file.
    fn is_rewritten(&self, file: &DataFile, held: &Held) -> bool {
        held.is_rewritten || held.signature != self.lines.signature(file)
    }

    /// Completes a file's deleted rows, and says whether they are the ones that the mirror holds.
    fn settle(&self, file: &mut DataFile, held: &Held) -> Result<bool> {
        let Some(vector) = &held.vector else { return Ok(file.deleted.rows.is_empty()) };
        if self.request.restart
            || !(file.deleted.is_incremental || file.deleted.rows.len() == vector.cardinality)
        {
            return Ok(false);
        }
        let DeltaMirror { storage, paths, .. } = &*self.mirror;
        let before = vector
            .read(storage, paths, &log::directory(&paths.root))
            .map_err(Error::for_mirror_file)?;
        if file.deleted.is_incremental {
            file.deleted.rows |= &before;
        }
        Ok(file.deleted.rows == before)
    }
}

/// Reads the touched files from the mirror's own log, and counts all. An append touches none.
fn held(
    mirror: &DeltaMirror,
    request: &DraftRequest<'_>,
) -> Result<(FileMap<Held>, Vec<Held>, u64)> {
    let DeltaMirror { storage, paths, head, .. } = mirror;
    let needs_log = request.changes.is_none_or(|changes| !changes.files.is_empty());
    let Some(version) = head.version.filter(|_| needs_log) else {
        return Ok((FileMap::default(), Vec::new(), mirror.state().map_or(0, |state| state.files)));
    };
    let log = Listing::read(storage, &paths.root, head.checkpoint.unwrap_or(0))?;
    // A restart may follow another writer, who can have spelled a path otherwise, or in two ways.
    let matching = if request.restart { PathMatching::ByText } else { PathMatching::ByLocation };
    let foreign_adds = Mutex::new(Vec::new());
    let (held, count) = (Mutex::new(FileMap::default()), AtomicU64::new(0));
    Snapshot::load_matching(storage, paths, &log, version, matching)?.replay.scan(
        storage,
        paths,
        Detail::Keys,
        &|adds, _| {
            count.fetch_add(adds.len() as u64, Relaxed);
            let mut found = Vec::new();
            for (location, add) in adds {
                let key = FileId::of(&location);
                let change = request.changes.and_then(|changes| changes.files.get(&key));
                if request.changes.is_some() && change.is_none() {
                    continue;
                }
                let (path, vector) = (add.path.into_owned(), add.deletion_vector.map(Box::new));
                let signature = signature(add.size, add.partition_values.into_iter().flatten());
                let is_rewritten = change.is_some_and(|change| change.is_rewritten);
                let entry = Held { path, vector, signature, is_rewritten, stays: false.into() };
                if request.restart && entry.path != logged_path(&paths.root, &location) {
                    lock(&foreign_adds).push(entry);
                } else {
                    found.push((key, entry));
                }
            }
            lock(&held).extend(found);
            Ok(())
        },
    )?;
    Ok((take(&held), take(&foreign_adds), count.into_inner()))
}

/// Whether partition values or statistics are keyed otherwise than in the held `add`s.
fn is_recoded(held: &State, request: &DraftRequest<'_>) -> bool {
    let (old, new) = (DeltaEncoding::of(&held.encoding), DeltaEncoding::of(request.encoding));
    let mut names = std::collections::HashMap::new();
    held.schema.walk(|field, _| names.extend([(field.id, old.physical_name(field))]));
    let mut is_renamed = false;
    request.schema.walk(|field, _| {
        is_renamed |= names.get(&field.id).is_some_and(|name| *name != new.physical_name(field));
    });
    is_renamed || held.encoding.partition_by != request.encoding.partition_by
}

/// The vectors of one batch of files, in one file.
struct VectorFile {
    id: Uuid,
    bytes: Vec<u8>,
}

impl VectorFile {
    const VERSION: u8 = 1;

    fn push(&mut self, rows: &RoaringTreemap) -> Descriptor {
        let (offset, frame) = (self.bytes.len() as u32, deletion_vector::encode_frame(rows));
        self.bytes.extend(&frame);
        Descriptor {
            storage_type: "u".into(),
            path_or_inline_dv: format!("{VECTOR_PREFIX}{}", z85::encode(self.id)),
            offset: Some(offset),
            size_in_bytes: (frame.len() as u64 - deletion_vector::FRAME_OVERHEAD) as u32,
            cardinality: rows.len(),
        }
    }
}

impl Draft for CommitDraft<'_> {
    fn deleted_rows(&self, file: FileId) -> Option<u64> {
        self.held.get(&file).map(|held| held.vector.as_ref().map_or(0, |vector| vector.cardinality))
    }

    fn add(&self, mut files: Vec<DataFile>) -> Result<()> {
        let root = &self.mirror.paths.root;
        let find = |file: &DataFile| (!self.held.is_empty()).then(|| self.held.get(&file.id))?;
        let width = if self.held.is_empty() { 1 } else { Storage::width(root) };
        let settled = parallel::map(&mut files, width, |file| {
            find(file).map(|held| Ok((held, self.settle(file, held)?))).transpose()
        })?;
        let mut vectors = VectorFile { id: Uuid::new_v4(), bytes: vec![VectorFile::VERSION] };
        let mut out = Vec::with_capacity(files.len() * 2048);
        let mut adds = Vec::with_capacity(files.len());
        for (file, settled) in files.iter().zip(settled) {
            match settled {
                Some((held, _)) => held.stays.store(true, Relaxed),
                None => drop(self.added.fetch_add(1, Relaxed)),
            }
            match settled {
                Some((held, true)) if self.readds_all || self.is_rewritten(file, held) => {
                    let changes_rows = self.request.restart || !self.readds_all;
                    let (path, vector) = (held.path.clone(), held.vector.as_deref().cloned());
                    adds.push(self.lines.add(&mut out, path, file, vector, changes_rows));
                }
                Some((_, true)) => {}
                _ => {
                    if let Some((held, _)) = settled {
                        self.lines.remove(
                            &mut out,
                            &held.path,
                            held.vector.as_deref(),
                            self.changes_rows(),
                        );
                    }
                    let path = logged_path(root, &file.location);
                    let vector =
                        (!file.deleted.rows.is_empty()).then(|| vectors.push(&file.deleted.rows));
                    adds.push(self.lines.add(&mut out, path, file, vector, self.changes_rows()));
                }
            }
        }
        if vectors.bytes.len() > 1 {
            self.has_vectors.store(true, Relaxed);
            let location = root.join(relative_path(VECTOR_PREFIX, vectors.id));
            self.vectors.put(&location, vectors.bytes.into())?;
        }
        lock(&self.commit).append(&out)?;
        self.checkpoint.iter().for_each(|checkpoint| checkpoint.add(&adds));
        Ok(())
    }

    fn finish(&mut self) -> Result<u64> {
        let (mut out, mut gone) = (Vec::new(), 0);
        for held in
            self.held.values().filter(|held| !held.stays.load(Relaxed)).chain(&self.foreign_adds)
        {
            out.clear();
            self.lines.remove(&mut out, &held.path, held.vector.as_deref(), self.changes_rows());
            lock(&self.commit).append(&out)?;
            gone += 1;
        }
        Ok((self.held_files + self.added.load(Relaxed)).saturating_sub(gone))
    }

    fn stage(self: Box<Self>, mut state: State) -> Result<()> {
        let Self {
            mirror,
            request,
            version,
            timestamp_ms,
            commit,
            vectors,
            has_vectors,
            checkpoint,
            ..
        } = *self;
        let mut commit = parallel::into_inner(commit);
        let held = mirror.state.as_ref();
        let held_protocol = held.map(|(_, delta_state)| &delta_state.protocol);
        let new_id = || mirror.inherited_id.clone().unwrap_or_else(|| Uuid::new_v4().to_string());
        let delta_state = DeltaState {
            taken_over: held
                .map_or((version > 0).then_some((version, timestamp_ms)), |(_, delta_state)| {
                    delta_state.taken_over
                }),
            id: held.map_or_else(new_id, |(_, delta_state)| delta_state.id.clone()),
            created_ms: held.map_or(timestamp_ms, |(_, delta_state)| delta_state.created_ms),
            version,
            timestamp_ms,
            last_whole: held
                .filter(|_| checkpoint.is_none())
                .map_or(version, |(_, delta_state)| delta_state.last_whole),
            protocol: describe::protocol(
                &state.schema,
                &DeltaEncoding::of(&state.encoding),
                has_vectors.into_inner(),
                held_protocol,
            ),
            nonce: Uuid::new_v4().simple().to_string(),
        };
        state.format_state = json!(delta_state);
        let metadata = describe::metadata(&state, &delta_state);
        let held_metadata = held.map(|(state, delta_state)| describe::metadata(state, delta_state));
        let actions = [
            (request.restart || held_protocol != Some(&delta_state.protocol))
                .then(|| json!({"protocol": delta_state.protocol})),
            (request.restart || held_metadata.as_ref() != Some(&metadata))
                .then(|| json!({"metaData": metadata})),
            Some(json!({"domainMetadata": describe::domain(&state)})),
        ];
        for action in actions.into_iter().flatten() {
            commit.append(format!("{action}\n").as_bytes())?;
        }
        let checkpoint = checkpoint.filter(|_| state.files >= WORTHWHILE_FILES);
        mirror.staged = Some(Staged { commit, vectors, checkpoint });
        mirror.state = Some((state, delta_state));
        Ok(())
    }
}
