//! An Iceberg table as a [`Source`].
//!
//! A version is a snapshot of the main branch under a schema. Its changes come from comparing its
//! manifests with those of the held snapshot (`diff`), so it does not matter what the operation
//! was called, or whether one snapshot descends from the other.

mod delete_index;
mod diff;
mod equality;
mod head;
mod keys;
mod scan;
mod table;

use crate::model::Location;
use std::sync::{Arc, Mutex, OnceLock};

use serde::{Deserialize, Serialize};

pub use head::Head;
pub(super) use table::fields;

use super::avro::Container;
use super::manifest::{Content, Entry, Leaves, ManifestReader};
use super::manifest_list::{self, ManifestFile};
use super::metadata::{self, PartitionSpec, Snapshot, TableMetadata};
use super::rules::table::NO_VERSION_HINT;
use super::{POSITION_KEY, name_mapping};
use crate::check::rules;
use crate::error::{Error, InFile, Optional, Result};
use crate::format::{
    Address, ChangeProbe, NextCommit, ScanRequest, Sink, Source, Version, VersionInfo,
};
use crate::format::{ScanScope, StatedFiles};
use crate::model::{Changes, Format, History, MirrorOptions, Position, Schema};
use crate::model::{Finding, Resolver, SourceSchema};
use crate::parallel::{self, lock};
use crate::storage::Storage;
use delete_index::DeleteIndex;
use diff::Diff;

/// The version of a table that has no snapshot.
const NO_SNAPSHOT: i64 = -1;

pub struct IcebergSource {
    storage: Storage,
    paths: Resolver,
    /// The metadata file, and what it holds.
    file: Location,
    /// Whether `file` was taken for the head only because no file is newer.
    head_is_guess: bool,
    metadata: TableMetadata,
    /// The snapshots to mirror, oldest first. The last one is mirrored under the current schema.
    pending: Vec<i64>,
    /// Whether it is one of our mirrors, read in order to verify it.
    is_mirror: bool,
    /// The last few manifest lists that were read. In a backlog each is compared with the next.
    lists: Mutex<Vec<(String, Manifests)>>,
}

type Manifests = Arc<[ManifestFile]>;

/// What a position holds besides the snapshot's id.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Cursor {
    /// Of the schema and the name mapping.
    shape: String,
    sequence: i64,
    timestamp_ms: i64,
    /// The snapshot's, by which it can be compared even after it has left the metadata.
    manifest_list: String,
}

fn decode(position: &Position) -> Option<(i64, Cursor)> {
    Some((position.version.parse().ok()?, Cursor::deserialize(&position.cursor).ok()?))
}

/// The data or delete files in some manifests, if each states its count.
fn live_files(manifests: &[ManifestFile], deletes: bool) -> Option<u64> {
    let mut of_kind = manifests.iter().filter(|manifest| manifest.holds_deletes == deletes);
    of_kind.try_fold(0u64, |sum, manifest| sum.checked_add(manifest.live_files()?))
}

impl IcebergSource {
    pub fn new(
        storage: &Storage,
        root: &Location,
        options: &MirrorOptions,
        head: Head,
    ) -> Result<Self> {
        let Head { file, metadata, is_guess: head_is_guess } = head;
        if metadata.snapshots.iter().any(|snapshot| snapshot.summary.contains_key(POSITION_KEY)) {
            return Err(rules::SOURCE_IS_MIRROR.finding(format!("{root} is a mirror")).into());
        }
        let paths = Resolver::new(root, &options.relocations);
        let (storage, pending) = (storage.clone(), Vec::new());
        Ok(Self {
            storage,
            paths,
            file,
            head_is_guess,
            metadata,
            pending,
            is_mirror: false,
            lists: Mutex::default(),
        })
    }

    pub(super) fn of_mirror(storage: &Storage, root: &Location, head: Head) -> Self {
        let Head { file, metadata, .. } = head;
        let pending = vec![metadata.current_snapshot_id.unwrap_or(NO_SNAPSHOT)];
        let (storage, paths) = (storage.clone(), Resolver::without_relocations(root));
        Self {
            storage,
            paths,
            file,
            head_is_guess: false,
            metadata,
            pending,
            is_mirror: true,
            lists: Mutex::default(),
        }
    }

    /// The main branch, from its head back as far as it is kept.
    fn ancestors(&self) -> impl Iterator<Item = &Snapshot> {
        let all = &self.metadata.snapshots;
        let by_id: foldhash::HashMap<_, _> = all.iter().map(|s| (s.snapshot_id, s)).collect();
        let parent = move |child: &&Snapshot| by_id.get(&child.parent_snapshot_id?).copied();
        std::iter::successors(self.metadata.current_snapshot(), parent).take(all.len())
    }

    fn spec(&self, manifest: &ManifestFile) -> Result<&PartitionSpec> {
        let missing =
            || format!("it lacks the partition spec {} of {}", manifest.spec_id, manifest.path);
        self.metadata.spec(manifest.spec_id).ok_or_else(missing).in_file(&self.file)
    }

    fn entries<'a>(
        &self,
        manifest: &'a ManifestFile,
        leaves: &'a Leaves,
    ) -> Result<ManifestReader<'a>> {
        ManifestReader::new(
            self.storage.get(&manifest.path)?,
            manifest,
            self.spec(manifest)?,
            leaves,
        )
    }

    /// The manifests in a manifest list that may have live entries, with their locations.
    fn manifest_list(&self, recorded: &str) -> Result<Manifests> {
        let mut lists = lock(&self.lists);
        if let Some((_, known)) = lists.iter().find(|(file, _)| file == recorded) {
            return Ok(known.clone());
        }
        let file = self.paths.locate(recorded);
        let mut manifests =
            manifest_list::read(self.storage.get(&file)?, &file, |path| self.paths.locate(path))?
                .manifests;
        manifests.retain(|manifest| manifest.live_files() != Some(0));
        for manifest in &mut manifests {
            if self.is_mirror {
                // A wrong count must not hide which file is missing. `Mirror::flaws` checks them.
                manifest.files = Default::default();
            }
        }
        let manifests = Manifests::from(manifests);
        lists.insert(0, (recorded.to_owned(), manifests.clone()));
        lists.truncate(3);
        Ok(manifests)
    }

    fn manifests(&self, snapshot: &Snapshot) -> Result<Manifests> {
        let Some(inline) =
            snapshot.manifests.as_ref().filter(|_| snapshot.manifest_list.is_empty())
        else {
            let manifests = self.manifest_list(&snapshot.manifest_list)?;
            // A list that is cut between two blocks is still valid Avro.
            for (key, deletes) in [("total-data-files", false), ("total-delete-files", true)] {
                let stated = snapshot.summary.get(key).filter(|_| !self.is_mirror);
                let stated = stated.and_then(|files| files.parse::<u64>().ok());
                if let Some((listed, stated)) =
                    live_files(&manifests, deletes).zip(stated).filter(|(l, s)| l < s)
                {
                    let cause =
                        format!("it lists {listed} files, and its snapshot's {key} is {stated}");
                    return Err(Error::corrupt(&self.paths.locate(&snapshot.manifest_list), cause));
                }
            }
            return Ok(manifests);
        };
        // Version 1 may name its manifests without a list.
        parallel::map(inline, Storage::width(&self.paths.root), |recorded| {
            let path = self.paths.locate(recorded);
            let info = Container::open(self.storage.get(&path)?).in_file(&path)?;
            let spec_id = info.metadata("partition-spec-id");
            let spec_id = spec_id.and_then(|id| str::from_utf8(id).ok()?.parse().ok()).unwrap_or(0);
            Ok(ManifestFile { path, spec_id, ..Default::default() })
        })
        .map(Manifests::from)
    }
}

impl Source for IcebergSource {
    fn find_pending(&mut self, held: Option<&Position>, history: History) -> Result<usize> {
        let (uuid, root) = (&self.metadata.table_uuid, &self.paths.root);
        let head = self.metadata.current_snapshot_id.unwrap_or(NO_SNAPSHOT);
        let ids =
            |snapshots: Vec<&Snapshot>| snapshots.iter().rev().map(|s| s.snapshot_id).collect();
        let mut pending: Vec<i64> = match held.map(|held| (held, decode(held))) {
            None if history == History::All => ids(self.ancestors().collect()),
            None => Vec::new(),
            Some((held, Some((id, cursor)))) if held.table_id == *uuid => {
                if id == head
                    && cursor.shape == table::shape(&self.metadata, self.metadata.current_schema_id)
                {
                    self.pending.clear();
                    return Ok(0);
                }
                // After a rollback the held snapshot is no ancestor, and only newer ones are news.
                let is_ancestor = self.ancestors().any(|snapshot| snapshot.snapshot_id == id);
                let is_new = |s: &&Snapshot| match is_ancestor {
                    true => s.snapshot_id != id,
                    false => {
                        (s.sequence_number, s.timestamp_ms) > (cursor.sequence, cursor.timestamp_ms)
                    }
                };
                ids(self.ancestors().take_while(is_new).collect())
            }
            Some((held, _)) => {
                let message = format!("{root} has the uuid {uuid}, not {}", held.table_id);
                return Err(rules::SOURCE_REPLACED.finding(message).into());
            }
        };
        if pending.is_empty() {
            pending.push(head);
        }
        self.pending = pending;
        Ok(self.pending.len())
    }

    fn note(&self) -> Option<Finding> {
        let message = format!("{} is the newest metadata file", self.file);
        self.head_is_guess.then(|| NO_VERSION_HINT.finding(message))
    }

    fn change_probe(&self) -> Option<ChangeProbe> {
        let (directory, name) = (self.file.parent(), self.file.name());
        let digits = metadata::leading_number(name);
        let next = format!(
            "{:0width$}",
            digits.parse::<u64>().ok()?.checked_add(1)?,
            width = digits.len()
        );
        let next = match name.strip_prefix('v').and_then(|rest| rest.strip_prefix(digits)) {
            Some(ending) if ending.starts_with('.') => {
                NextCommit::File(directory.join(format!("v{next}{ending}")))
            }
            Some(_) => NextCommit::Prefix(format!("v{next}-")),
            None => NextCommit::Prefix(format!("{next}-")),
        };
        Some(ChangeProbe { head: self.file.clone(), next })
    }

    fn pending_version(
        &self,
        index: usize,
        held: Option<&Position>,
    ) -> Result<Box<dyn Version + '_>> {
        let (id, is_head) = (self.pending[index], index + 1 == self.pending.len());
        let snapshot = self.metadata.snapshot(id);
        let own_schema = snapshot
            .and_then(|s| s.schema_id)
            .filter(|id| !is_head && self.metadata.schema(*id).is_some());
        let schema_id = own_schema.unwrap_or(self.metadata.current_schema_id);
        Ok(Box::new(self.open(id, schema_id, held.and_then(decode))?))
    }

    fn version_at(&self, held: &Position) -> Result<Box<dyn Version + '_>> {
        let kept = decode(held).and_then(|(id, cursor)| {
            let schema = self.metadata.schema(table::schema_id(&cursor.shape)?)?;
            let is_kept = id == NO_SNAPSHOT || self.metadata.snapshot(id).is_some();
            is_kept.then_some((id, schema.schema_id))
        });
        let (id, schema_id) =
            kept.ok_or_else(|| Error::version_expired(&self.paths.root, &held.version))?;
        Ok(Box::new(self.open(id, schema_id, None)?))
    }
}

impl IcebergSource {
    /// The snapshot `id` under one schema.
    fn open(
        &self,
        id: i64,
        schema_id: i32,
        held: Option<(i64, Cursor)>,
    ) -> Result<IcebergVersion<'_>> {
        let (metadata, snapshot) = (&self.metadata, self.metadata.snapshot(id));
        let manifests =
            snapshot.map(|snapshot| self.manifests(snapshot)).transpose()?.unwrap_or_default();
        let data = manifests.iter().filter(|manifest| !manifest.holds_deletes);
        let specs = data.map(|manifest| self.spec(manifest)).collect::<Result<Vec<_>>>()?;
        let mut schema = table::schema(metadata, schema_id, specs).in_file(&self.file)?;
        if self.is_mirror {
            let mapping = table::mapping(metadata).in_file(&self.file)?.unwrap_or_default();
            name_mapping::add_unmapped(&mapping, &mut schema.fields);
        }

        let is_held = held.as_ref().is_some_and(|(held, _)| *held == id);
        let logged = metadata.snapshot_log.iter().rev().find(|entry| entry.snapshot_id == id);
        let became_current = logged.map(|e| e.timestamp_ms).or(snapshot.map(|s| s.timestamp_ms));
        let cursor = Cursor {
            shape: table::shape(metadata, schema_id),
            sequence: snapshot.map_or(0, |snapshot| snapshot.sequence_number),
            timestamp_ms: snapshot.map_or(0, |snapshot| snapshot.timestamp_ms),
            manifest_list: snapshot.map(|s| s.manifest_list.clone()).unwrap_or_default(),
        };
        let parent = snapshot.and_then(|s| s.parent_snapshot_id).unwrap_or(NO_SNAPSHOT);
        let follows = held.as_ref().is_some_and(|(held, _)| *held == parent);
        let (table_id, cursor) = (metadata.table_uuid.clone(), serde_json::json!(cursor));
        let info = VersionInfo {
            position: Position { table_id, version: id.to_string(), cursor },
            timestamp_ms: became_current.filter(|_| !is_held).unwrap_or(metadata.last_updated_ms),
            schema: Some(SourceSchema(schema.clone())),
            after_gap: held.is_some() && !follows && !is_held,
            stated_files: live_files(&manifests, false)
                .map(|count| StatedFiles { count, vouches_for: None }),
        };
        let operation = snapshot.and_then(|snapshot| snapshot.summary.get("operation"));
        let only_moves_rows = follows && operation.is_some_and(|operation| operation == "replace");
        let leaves = Leaves::of(&schema);
        let diff = OnceLock::new();
        Ok(IcebergVersion {
            source: self,
            snapshot: (id, schema_id),
            info,
            schema,
            leaves,
            manifests,
            held,
            only_moves_rows,
            diff,
        })
    }
}

struct IcebergVersion<'a> {
    source: &'a IcebergSource,
    /// Its snapshot's id, and its schema's.
    snapshot: (i64, i32),
    info: VersionInfo,
    /// With the columns that the mirror leaves out, which deletes may still depend on.
    schema: Schema,
    leaves: Leaves,
    manifests: Manifests,
    held: Option<(i64, Cursor)>,
    /// Whether the writer says that it only moved rows.
    only_moves_rows: bool,
    diff: OnceLock<Option<Diff>>,
}

impl IcebergVersion<'_> {
    /// `None` if the held snapshot's manifests have been expired.
    fn diff(&self) -> Result<Option<&Diff>> {
        if self.diff.get().is_none() {
            let before = match &self.held {
                Some((NO_SNAPSHOT, _)) => Some(Manifests::default()),
                Some((_, Cursor { manifest_list, .. })) if !manifest_list.is_empty() => {
                    self.source.manifest_list(manifest_list).optional()?
                }
                _ => None,
            };
            let diff =
                before.map(|before| Diff::new(self, &before).optional()).transpose()?.flatten();
            self.diff.get_or_init(|| diff);
        }
        Ok(self.diff.get().and_then(Option::as_ref))
    }
}

impl Version for IcebergVersion<'_> {
    fn info(&self) -> &VersionInfo {
        &self.info
    }

    fn changes(&self) -> Result<Option<&Changes>> {
        Ok(self.diff()?.map(|diff| &diff.changes))
    }

    fn scan(&self, scan: &ScanRequest<'_>, sink: &Sink<'_>) -> Result<()> {
        scan::scan(
            self,
            if scan.scope == ScanScope::AllFiles { None } else { self.diff()? },
            scan,
            sink,
        )
    }

    fn address(&self) -> Option<Address> {
        let IcebergSource { file, metadata, .. } = self.source;
        let (id, schema_id) = self.snapshot;
        let is_current = (id, schema_id)
            == (metadata.current_snapshot_id.unwrap_or(NO_SNAPSHOT), metadata.current_schema_id);
        // Time travel goes by the schema that a snapshot was written under.
        let is_exact =
            is_current || metadata.snapshot(id).is_some_and(|s| s.schema_id == Some(schema_id));
        let version = (!is_current).then(|| id.to_string());
        Some(Address { format: Format::Iceberg, location: file.clone(), version, is_exact })
    }

    fn has_partitioned_equality_deletes(&self) -> Result<bool> {
        let deletes = self.manifests.iter().filter(|manifest| manifest.holds_deletes);
        let is_by_key = |entry: &Entry| entry.content == Content::EqualityDeletes;
        Ok(DeleteIndex::load(self, deletes.collect(), is_by_key)?.has_partitioned_keys())
    }
}
