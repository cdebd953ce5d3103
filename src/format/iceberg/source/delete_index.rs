//! Which delete files apply to which data file, and the rows that they delete from it.

use crate::model::Location;
use std::sync::Mutex;

use foldhash::HashMap;
use roaring::RoaringTreemap;

use super::IcebergVersion;
use super::equality::{KeyCache, KeyGroup};
use super::scan::require_parquet;
use crate::error::{Error, Result};
use crate::format::iceberg::deletes::{self, DeleteFile, Positions};
use crate::format::iceberg::manifest::{Content, DELETE_PATH_ID, Entry, FileFormat, Leaves};
use crate::format::iceberg::manifest_list::{FieldSummary, ManifestFile};
use crate::format::iceberg::single_value;
use crate::model::{DataType, FieldId, Value};
use crate::parallel::{self, lock};
use crate::storage::Storage;

/// A data file that deletes may apply to.
pub struct Target {
    pub location: Location,
    pub spec_id: i32,
    /// Its identity partition values, by column.
    pub constants: Vec<(FieldId, Option<Value>)>,
    /// Deletes match its `path` as it is recorded, before any relocation.
    pub entry: Entry,
}

/// A spec's id and a partition tuple of it.
type Partition = (i32, Vec<Option<Value>>);

/// The deletes that are for a whole partition.
#[derive(Default)]
struct Shared {
    /// Each with its content, once it has been read.
    positions: Vec<(DeleteFile, Mutex<Option<Positions>>)>,
    keys: Vec<KeyGroup>,
}

pub struct DeleteIndex<'a> {
    version: &'a IcebergVersion<'a>,
    /// Vectors, and position deletes that are for one file, by its recorded path.
    by_path: HashMap<String, Vec<DeleteFile>>,
    by_partition: HashMap<Partition, Shared>,
    /// Equality deletes of an unpartitioned spec.
    global: Vec<KeyGroup>,
    /// The partitions of `by_path` and `by_partition`.
    partitions: foldhash::HashSet<Partition>,
    cache: KeyCache,
}

impl<'a> DeleteIndex<'a> {
    /// Indexes those live entries of some delete manifests that pass `keep`.
    pub fn load(
        version: &'a IcebergVersion<'a>,
        manifests: Vec<&ManifestFile>,
        keep: impl Fn(&Entry) -> bool + Sync,
    ) -> Result<Self> {
        let source = version.source;
        let mut leaves = Leaves::of(&version.schema);
        leaves.add(DELETE_PATH_ID, DataType::String);
        let read = parallel::map(manifests, Storage::width(&source.paths.root), |manifest| {
            let mut kept = Vec::new();
            for entries in source.entries(manifest, &leaves)? {
                kept.extend(entries?.into_iter().filter(&keep).map(|mut entry| {
                    entry
                        .stats
                        .retain(|s| s.id == DELETE_PATH_ID || entry.equality_ids.contains(&s.id));
                    entry.stats.shrink_to_fit();
                    entry
                }));
            }
            Ok((manifest, kept))
        })?;
        let (by_path, by_partition, partitions) = Default::default();
        let (global, cache) = (Vec::new(), KeyCache::default());
        let mut index = Self { version, by_path, by_partition, global, partitions, cache };
        let mut equality: HashMap<Option<Partition>, Vec<DeleteFile>> = HashMap::default();
        for (manifest, entries) in read {
            let is_global =
                source.spec(manifest)?.fields.iter().all(|field| field.transform == "void");
            for mut entry in entries {
                let partition = (manifest.spec_id, std::mem::take(&mut entry.partition));
                index.partitions.insert(partition.clone());
                let file = DeleteFile { location: source.paths.locate(&entry.path), entry };
                match (file.entry.content, only_path(&file.entry).map(str::to_owned)) {
                    (Content::EqualityDeletes, _) => {
                        equality.entry((!is_global).then_some(partition)).or_default().push(file);
                    }
                    (_, Some(path)) => index.by_path.entry(path).or_default().push(file),
                    (_, None) if file.entry.format == FileFormat::Puffin => {
                        return Err(Error::corrupt(
                            &manifest.path,
                            "a deletion vector names no data file",
                        ));
                    }
                    (_, None) => {
                        let shared = index.by_partition.entry(partition).or_default();
                        shared.positions.push((file, Mutex::default()));
                    }
                }
            }
        }
        for (partition, entries) in equality {
            let groups = KeyGroup::all(&source.metadata, &source.file, entries)?;
            match partition {
                Some(partition) => index.by_partition.entry(partition).or_default().keys = groups,
                None => index.global = groups,
            }
        }
        Ok(index)
    }

    pub fn is_empty(&self) -> bool {
        self.partitions.is_empty()
    }

    pub fn has_positions(&self) -> bool {
        !self.by_path.is_empty()
            || self.by_partition.values().any(|shared| !shared.positions.is_empty())
    }

    pub fn has_partitioned_keys(&self) -> bool {
        self.by_partition.values().any(|shared| !shared.keys.is_empty())
    }

    /// Whether any delete may apply to a file in a data manifest.
    pub fn may_reach(&self, manifest: &ManifestFile) -> bool {
        let may_hold = |(spec_id, values): &Partition| match *spec_id == manifest.spec_id {
            true => values
                .iter()
                .zip(&manifest.partitions)
                .all(|(value, range)| may_be_in(value, range)),
            // Readers match a delete that names its file by the path alone.
            false => !self.by_path.is_empty(),
        };
        !self.global.is_empty() || self.partitions.iter().any(may_hold)
    }

    fn shared(&self, target: &Target) -> Option<&Shared> {
        let partition = || (target.spec_id, target.entry.partition.clone());
        (!self.by_partition.is_empty()).then(|| self.by_partition.get(&partition()))?
    }

    fn own(&self, target: &Target) -> impl Iterator<Item = &DeleteFile> {
        let (entries, sequence) =
            (self.by_path.get(&target.entry.path), target.entry.lineage.sequence);
        entries.into_iter().flatten().filter(move |file| file.entry.lineage.sequence >= sequence)
    }

    pub fn vector(&self, target: &Target) -> Option<&DeleteFile> {
        let vectors = self.own(target).filter(|file| file.entry.format == FileFormat::Puffin);
        vectors.max_by_key(|file| file.entry.lineage.sequence)
    }

    fn shared_positions<'s>(
        &'s self,
        target: &'s Target,
    ) -> impl Iterator<Item = &'s (DeleteFile, Mutex<Option<Positions>>)> {
        let Entry { path, lineage, .. } = &target.entry;
        let applies = move |(DeleteFile { entry, .. }, _): &&(DeleteFile, _)| {
            let (lower, upper) = path_bounds(entry);
            entry.lineage.sequence >= lineage.sequence
                && lower.is_none_or(|lower| lower <= path.as_str())
                && upper.is_none_or(|upper| path.as_str() <= upper)
        };
        self.shared(target).into_iter().flat_map(|shared| &shared.positions).filter(applies)
    }

    fn key_groups<'s>(&'s self, target: &'s Target) -> impl Iterator<Item = &'s KeyGroup> {
        let own = self.shared(target).into_iter().flat_map(|shared| &shared.keys);
        self.global.iter().chain(own).filter(|group| group.may_match(&target.entry))
    }

    pub fn has_positions_for(&self, target: &Target) -> bool {
        self.own(target).next().is_some() || self.shared_positions(target).next().is_some()
    }

    pub fn may_apply(&self, target: &Target) -> bool {
        !self.is_empty()
            && (self.has_positions_for(target) || self.key_groups(target).next().is_some())
    }

    /// The rows that the indexed files delete from each target.
    pub fn deleted_rows(&self, targets: &[Target]) -> Result<Vec<RoaringTreemap>> {
        let storage = &self.version.source.storage;
        let mut rows = vec![RoaringTreemap::new(); targets.len()];
        let reached: Vec<_> =
            targets.iter().zip(&mut rows).filter(|(t, _)| self.may_apply(t)).collect();
        let width = Storage::width(&self.version.source.paths.root);
        let mut reached = parallel::map(reached, width, |(target, rows)| {
            *rows = self.positions(target)?;
            Ok((target, rows))
        })?;
        // One group of keys at a time, so that it is loaded once for all the files that it meets.
        let mut groups: Vec<(&KeyGroup, Vec<usize>)> = Vec::new();
        for (at, (target, _)) in reached.iter().enumerate() {
            for group in self.key_groups(target) {
                match groups.iter_mut().find(|(known, _)| std::ptr::eq(*known, group)) {
                    Some((_, members)) => members.push(at),
                    None => groups.push((group, vec![at])),
                }
            }
        }
        for (group, members) in groups {
            let targets: Vec<_> = members.iter().map(|at| reached[*at].0).collect();
            for (at, matches) in
                members.iter().zip(group.matches(storage, &self.cache, &targets)?)
            {
                *reached[*at].1 |= matches;
            }
        }
        Ok(rows)
    }

    fn positions(&self, target: &Target) -> Result<RoaringTreemap> {
        let (storage, path) = (&self.version.source.storage, &target.entry.path);
        if let Some(vector) = self.vector(target) {
            return deletes::read_one(storage, vector, path);
        }
        let mut rows = RoaringTreemap::new();
        for file in self.own(target) {
            require_parquet(&file.entry, &file.location)?;
            rows |= deletes::read_one(storage, file, path)?;
        }
        for (file, content) in self.shared_positions(target) {
            require_parquet(&file.entry, &file.location)?;
            let mut content = lock(content);
            if content.is_none() {
                *content = Some(deletes::read_positions(storage, &file.location)?);
            }
            if let Some(positions) = content.as_ref().and_then(|all| all.get(path)) {
                rows |= positions;
            }
        }
        Ok(rows)
    }
}

fn path_bounds(entry: &Entry) -> (Option<&str>, Option<&str>) {
    fn text(bound: &Option<Value>) -> Option<&str> {
        if let Some(Value::Text(text)) = bound { Some(text) } else { None }
    }
    let stats = entry.stats.iter().find(|stats| stats.id == DELETE_PATH_ID);
    stats.map(|stats| (text(&stats.lower), text(&stats.upper))).unwrap_or_default()
}

/// The one data file that a position delete file is for, if there is only one.
fn only_path(entry: &Entry) -> Option<&str> {
    let (lower, upper) = path_bounds(entry);
    entry.referenced.as_deref().or(lower.filter(|_| lower == upper))
}

/// Whether a manifest with this summary of a partition field may hold the value.
fn may_be_in(value: &Option<Value>, summary: &FieldSummary) -> bool {
    let data_type = match value {
        Some(Value::Int(_)) => DataType::Long,
        Some(Value::Text(_)) => DataType::String,
        _ => return true,
    };
    let bound = |bytes: &Option<Vec<u8>>| single_value::from_bytes(&data_type, bytes.as_ref()?);
    bound(&summary.lower).is_none_or(|lower| Some(&lower) <= value.as_ref())
        && bound(&summary.upper).is_none_or(|upper| value.as_ref() <= Some(&upper))
}
