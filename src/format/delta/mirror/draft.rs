//! Writes one commit.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use roaring::RoaringTreemap;
use serde_json::json;
use uuid::Uuid;

use super::checkpoint::{Checkpoint, WORTHWHILE_FILES};
use super::lines::{Lines, logged_path, signature};
use super::{DeltaMirror, Own, Staged, describe};
use crate::error::{Error, Result};
use crate::format::delta::actions::Descriptor;
use crate::format::delta::checkpoint::Detail;
use crate::format::delta::deletion_vector::relative_path;
use crate::format::delta::files::locate;
use crate::format::delta::log::{self, Listing};
use crate::format::delta::snapshot::Snapshot;
use crate::format::{Draft, Mirror, Plan};
use crate::model::text::now_ms;
use crate::model::{DataFile, PathKey, PathMap, State, vector};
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
    plan: Plan<'a>,
    version: u64,
    timestamp_ms: i64,
    lines: Lines<'a>,
    held: PathMap<Held>,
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
    pub fn begin(mirror: &'a mut DeltaMirror, plan: Plan<'a>) -> Result<Self> {
        let version = mirror.head.version.map_or(0, |head| head + 1);
        let earliest = match (mirror.foreign_head(), &mirror.state) {
            // Another writer's commit has its file's time, which ours must follow.
            (Some(_), _) => now_ms() + 1,
            (None, None) if version > 0 => now_ms() + 1,
            (None, held) => held.as_ref().map_or(0, |(_, own)| own.timestamp_ms + 1),
        };
        let timestamp_ms = plan.header.timestamp_ms.min(now_ms()).max(earliest);
        let mut commit = Spool::new(&mirror.storage, log::commit_file(&mirror.paths.root, version));
        let mut parameters = json!({"position": plan.header.position.version});
        if let Some((held, _)) = mirror.state.as_ref().filter(|_| plan.header.after_gap) {
            parameters["gapAfter"] = held.position.version.as_str().into();
        }
        let info = json!({"commitInfo": {
            "inCommitTimestamp": timestamp_ms,
            "timestamp": timestamp_ms,
            "operation": if plan.restart && version > 0 { "RESTART MIRROR" } else { "MIRROR" },
            "operationParameters": parameters,
            "engineInfo": concat!("lakemirror/", env!("CARGO_PKG_VERSION")),
        }});
        commit.append(format!("{info}\n").as_bytes())?;
        let (held, held_files) = held(mirror, &plan)?;
        mirror.has_replayed |= !held.is_empty();
        let readds_all =
            plan.restart || mirror.state.as_ref().is_some_and(|(held, _)| is_recoded(held, &plan));
        let adds_all = plan.touched.is_none() && (readds_all || held.is_empty());
        let checkpoint =
            adds_all.then(|| Checkpoint::begin(&mirror.storage, &mirror.paths.root, version));
        Ok(Self {
            version,
            timestamp_ms,
            lines: Lines::new(plan.table, plan.encoding, timestamp_ms),
            held,
            held_files,
            readds_all,
            added: 0.into(),
            has_vectors: false.into(),
            checkpoint: checkpoint.transpose()?,
            commit: commit.into(),
            vectors: Uploads::new(&mirror.storage),
            mirror,
            plan,
        })
    }

    fn changes_rows(&self) -> bool {
        !self.plan.touched.is_some_and(|touched| touched.same_rows)
    }

    /// Whether the held `add` of a file's path describes another file.
    fn is_rewritten(&self, file: &DataFile, held: &Held) -> bool {
        held.is_rewritten || held.signature != self.lines.signature(file)
    }

    /// Completes a file's deleted rows, and says whether they are the ones that the mirror holds.
    fn settle(&self, file: &mut DataFile, held: &Held) -> Result<bool> {
        let Some(vector) = &held.vector else { return Ok(file.deleted.rows.is_empty()) };
        if self.plan.restart
            || !(file.deleted.adds_to_held || file.deleted.rows.len() == vector.cardinality)
        {
            return Ok(false);
        }
        let DeltaMirror { storage, paths, .. } = &*self.mirror;
        let before =
            vector.read(storage, paths, &log::directory(&paths.root)).map_err(Error::of_mirror)?;
        if file.deleted.adds_to_held {
            file.deleted.rows |= &before;
        }
        Ok(file.deleted.rows == before)
    }
}

/// Reads the touched files from the mirror's own log, and counts all. An append touches none.
fn held(mirror: &DeltaMirror, plan: &Plan<'_>) -> Result<(PathMap<Held>, u64)> {
    let DeltaMirror { storage, paths, head, .. } = mirror;
    let needs_log = plan.touched.is_none_or(|touched| !touched.files.is_empty());
    let Some(version) = head.version.filter(|_| needs_log) else {
        return Ok((PathMap::default(), mirror.state().map_or(0, |state| state.files)));
    };
    let log = Listing::read(storage, &paths.root, head.checkpoint.unwrap_or(0))?;
    // A restart may follow another writer, who can have spelled a path otherwise, or in two ways.
    // Such an `add` gets a key that no file has, and so is removed.
    let as_logged = &paths.keeping_spelling(plan.restart);
    let key = |text: String| -> Result<PathKey> {
        if !plan.restart {
            return Ok(PathKey::of(&text));
        }
        let location = locate(paths, &text, &paths.root)?;
        let is_our_spelling = text == logged_path(&paths.root, &location);
        Ok(PathKey::of(&if is_our_spelling { location } else { format!("\0{text}") }))
    };
    let (held, count) = (Mutex::new(PathMap::default()), AtomicU64::new(0));
    Snapshot::load(storage, as_logged, &log, version)?.replay.scan(
        storage,
        as_logged,
        Detail::Keys,
        &|adds, _| {
            count.fetch_add(adds.len() as u64, Relaxed);
            let mut found = Vec::new();
            for (text, add) in adds {
                let key = key(text)?;
                let touch = plan.touched.and_then(|touched| touched.files.get(&key));
                if plan.touched.is_some() && touch.is_none() {
                    continue;
                }
                let (path, vector) = (add.path.into_owned(), add.deletion_vector.map(Box::new));
                let signature = signature(add.size, add.partition_values.into_iter().flatten());
                let is_rewritten = touch.is_some_and(|touch| touch.is_rewritten);
                found.push((
                    key,
                    Held { path, vector, signature, is_rewritten, stays: false.into() },
                ));
            }
            lock(&held).extend(found);
            Ok(())
        },
    )?;
    Ok((take(&held), count.into_inner()))
}

/// Whether partition values or statistics are keyed otherwise than in the held `add`s.
fn is_recoded(held: &State, plan: &Plan<'_>) -> bool {
    let mut names = std::collections::HashMap::new();
    held.table.walk(|field, _| names.extend([(field.id, held.encoding.physical_name(field))]));
    let mut is_renamed = false;
    plan.table.walk(|field, _| {
        is_renamed |=
            names.get(&field.id).is_some_and(|name| *name != plan.encoding.physical_name(field));
    });
    is_renamed || held.encoding.partition_by != plan.encoding.partition_by
}

/// The vectors of one batch of files, in one file.
struct VectorFile {
    id: Uuid,
    bytes: Vec<u8>,
}

impl VectorFile {
    const VERSION: u8 = 1;

    fn push(&mut self, rows: &RoaringTreemap) -> Descriptor {
        let (offset, frame) = (self.bytes.len() as u32, vector::frame(rows));
        self.bytes.extend(&frame);
        Descriptor {
            storage_type: "u".into(),
            path_or_inline_dv: format!("{VECTOR_PREFIX}{}", z85::encode(self.id)),
            offset: Some(offset),
            size_in_bytes: (frame.len() as u64 - vector::FRAME_OVERHEAD) as u32,
            cardinality: rows.len(),
        }
    }
}

impl Draft for CommitDraft<'_> {
    fn deleted_rows(&self, file: PathKey) -> Option<u64> {
        self.held.get(&file).map(|held| held.vector.as_ref().map_or(0, |vector| vector.cardinality))
    }

    fn add(&self, mut files: Vec<DataFile>) -> Result<()> {
        let root = &self.mirror.paths.root;
        let find = |file: &DataFile| {
            (!self.held.is_empty()).then(|| self.held.get(&PathKey::of(&file.path)))?
        };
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
                    let changes_rows = self.plan.restart || !self.readds_all;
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
                    let path = logged_path(root, &file.path);
                    let vector =
                        (!file.deleted.rows.is_empty()).then(|| vectors.push(&file.deleted.rows));
                    adds.push(self.lines.add(&mut out, path, file, vector, self.changes_rows()));
                }
            }
        }
        if vectors.bytes.len() > 1 {
            self.has_vectors.store(true, Relaxed);
            let location = format!("{root}/{}", relative_path(VECTOR_PREFIX, vectors.id));
            self.vectors.put(&location, vectors.bytes.into())?;
        }
        lock(&self.commit).append(&out)?;
        self.checkpoint.iter().for_each(|checkpoint| checkpoint.add(&adds));
        Ok(())
    }

    fn finish(&mut self) -> Result<u64> {
        let (mut out, mut gone) = (Vec::new(), 0);
        for held in self.held.values().filter(|held| !held.stays.load(Relaxed)) {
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
            plan,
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
        let held_protocol = held.map(|(_, own)| &own.protocol);
        let new_id = || mirror.inherited_id.clone().unwrap_or_else(|| Uuid::new_v4().to_string());
        let own = Own {
            taken_over: held
                .map_or((version > 0).then_some((version, timestamp_ms)), |(_, own)| {
                    own.taken_over
                }),
            id: held.map_or_else(new_id, |(_, own)| own.id.clone()),
            created_ms: held.map_or(timestamp_ms, |(_, own)| own.created_ms),
            version,
            timestamp_ms,
            last_whole: held
                .filter(|_| checkpoint.is_none())
                .map_or(version, |(_, own)| own.last_whole),
            protocol: describe::protocol(
                &state.table,
                &state.encoding,
                has_vectors.into_inner(),
                held_protocol,
            ),
            nonce: Uuid::new_v4().simple().to_string(),
        };
        state.own = json!(own);
        let metadata = describe::metadata(&state, &own);
        let held_metadata = held.map(|(state, own)| describe::metadata(state, own));
        let actions = [
            (plan.restart || held_protocol != Some(&own.protocol))
                .then(|| json!({"protocol": own.protocol})),
            (plan.restart || held_metadata.as_ref() != Some(&metadata))
                .then(|| json!({"metaData": metadata})),
            Some(json!({"domainMetadata": describe::domain(&state)})),
        ];
        for action in actions.into_iter().flatten() {
            commit.append(format!("{action}\n").as_bytes())?;
        }
        let checkpoint = checkpoint.filter(|_| state.files >= WORTHWHILE_FILES);
        mirror.staged = Some(Staged { commit, vectors, checkpoint });
        mirror.state = Some((state, own));
        Ok(())
    }
}
