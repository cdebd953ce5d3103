//! Turns equality deletes into positions, by reading the key columns of the files that they reach.

use crate::format::iceberg::deletes::DeleteFile;
use crate::model::Location;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use roaring::RoaringTreemap;

use super::delete_index::Target;
use super::keys::{Key, KeyColumns};
use super::scan::require_parquet;
use crate::error::{Error, InFile, Result};
use crate::format::iceberg::manifest::Entry;
use crate::format::iceberg::metadata::TableMetadata;
use crate::model::{ColumnStats, FieldId, Value};
use crate::parallel::{self, cores, lock};
use crate::parquet_file::ParquetFile;
use crate::storage::Storage;

/// The most keys that one set holds, at about 60 bytes each. More take several passes over the data.
const SET_KEYS: u64 = 1 << 20;
/// The most keys that are kept loaded for later files.
const CACHED_KEYS: usize = 2 * SET_KEYS as usize;

/// Delete files of one partition that match by the same columns, and are loaded together.
pub struct KeyGroup {
    id: u64,
    columns: Arc<KeyColumns>,
    files: Vec<DeleteFile>,
    /// Into how many sets its keys are split.
    slices: u64,
}

/// The sets that were loaded last, by group and slice.
#[derive(Default)]
pub struct KeyCache(Mutex<HashMap<(u64, u64), Arc<KeySet>>>);

/// Deleted keys, each with the highest sequence number that deletes it.
struct KeySet {
    sequences: HashMap<Key, i64>,
    /// A bit for each key. Most rows are not deleted, and this says so without leaving the cache.
    bits: Vec<u64>,
}

#[inline]
fn mix(key: Key) -> u64 {
    (key as u64 ^ (key >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl KeySet {
    fn new(sequences: HashMap<Key, i64>) -> Self {
        let mut set =
            Self { bits: vec![0; (sequences.len() / 2 + 1).next_power_of_two()], sequences };
        for key in set.sequences.keys() {
            let (word, bit) = set.place(*key);
            set.bits[word] |= bit;
        }
        set
    }

    #[inline]
    fn place(&self, key: Key) -> (usize, u64) {
        let hash = mix(key);
        ((hash >> 32) as usize & (self.bits.len() - 1), 1 << (hash >> 58))
    }

    #[inline]
    fn deletes(&self, key: Key, sequence: i64) -> bool {
        let (word, bit) = self.place(key);
        self.bits[word] & bit != 0 && self.sequences.get(&key).is_some_and(|by| *by > sequence)
    }
}

impl KeyGroup {
    /// Groups the equality delete files of one partition. `file` holds `metadata`.
    pub fn all(
        metadata: &TableMetadata,
        file: &Location,
        entries: Vec<DeleteFile>,
    ) -> Result<Vec<Self>> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let mut by_columns: BTreeMap<Vec<FieldId>, Vec<DeleteFile>> = BTreeMap::new();
        for DeleteFile { location, mut entry } in entries {
            if entry.equality_ids.is_empty() {
                return Err(Error::corrupt(&location, "its manifest names no key column for it"));
            }
            entry.equality_ids.sort_unstable();
            by_columns
                .entry(entry.equality_ids.clone())
                .or_default()
                .push(DeleteFile { location, entry });
        }
        let mut groups: Vec<Self> = Vec::new();
        for (ids, mut entries) in by_columns {
            let columns = Arc::new(KeyColumns::new(metadata, &ids).in_file(file)?);
            entries.sort_by_key(|file| file.entry.lineage.sequence);
            let mut room = None;
            for file in entries {
                let keys = file.entry.rows.unwrap_or(0);
                room = room.and_then(|room: u64| room.checked_sub(keys));
                match groups.last_mut().filter(|_| room.is_some()) {
                    Some(group) => group.files.push(file),
                    None => {
                        room = SET_KEYS.checked_sub(keys);
                        // The count is only the manifest's word, and a byte holds few keys.
                        let slices = keys
                            .min(file.entry.size.saturating_mul(64))
                            .div_ceil(SET_KEYS)
                            .clamp(1, 1024);
                        let id = NEXT_ID.fetch_add(1, Relaxed);
                        groups.push(Self {
                            id,
                            columns: columns.clone(),
                            files: vec![file],
                            slices,
                        });
                    }
                }
            }
        }
        Ok(groups)
    }

    /// Whether one of its files is newer than a data file, and may share a key with it.
    pub fn may_match(&self, data: &Entry) -> bool {
        let may_share = |delete: &ColumnStats| {
            data.stats
                .iter()
                .find(|stats| stats.id == delete.id)
                .is_none_or(|data| overlap(data, delete))
        };
        let mut newer = self
            .files
            .iter()
            .rev()
            .take_while(|f| f.entry.lineage.sequence > data.lineage.sequence);
        newer.any(|file| file.entry.stats.iter().all(may_share))
    }

    /// The rows of each target whose keys are deleted.
    pub fn matches(
        &self,
        storage: &Storage,
        cache: &KeyCache,
        targets: &[&Target],
    ) -> Result<Vec<RoaringTreemap>> {
        let mut all = vec![RoaringTreemap::new(); targets.len()];
        let width = targets.first().map_or(1, |target| Storage::bulk_width(&target.location));
        for slice in 0..self.slices {
            let set = self.set(storage, cache, slice)?;
            parallel::map(targets.iter().zip(&mut all), width, |(target, rows)| {
                *rows |= self.search(storage, &set, target, cores().div_ceil(targets.len()))?;
                Ok(())
            })?;
        }
        Ok(all)
    }

    fn search(
        &self,
        storage: &Storage,
        set: &KeySet,
        target: &Target,
        width: usize,
    ) -> Result<RoaringTreemap> {
        let file = ParquetFile::open(storage, &target.location)?;
        let (reader, sequence) =
            (self.columns.in_data(&file, &target.constants)?, target.entry.lineage.sequence);
        let starts = file.metadata.row_groups().iter().scan(0u64, |next, group| {
            Some(std::mem::replace(next, next.saturating_add(group.num_rows().max(0) as u64)))
        });
        let found = parallel::map(starts.enumerate(), width, |(group, mut position)| {
            let mut rows = RoaringTreemap::new();
            reader.read(group, |keys| {
                let matches =
                    (position..).zip(keys).filter(|(_, key)| set.deletes(**key, sequence));
                rows.extend(matches.map(|(position, _)| position));
                position += keys.len() as u64;
            })?;
            Ok(rows)
        })?;
        Ok(found.into_iter().fold(RoaringTreemap::new(), |all, rows| all | rows))
    }

    fn set(&self, storage: &Storage, cache: &KeyCache, slice: u64) -> Result<Arc<KeySet>> {
        // Loading under the lock keeps threads from loading one set twice, or many at once.
        let mut cache = lock(&cache.0);
        if let Some(set) = cache.get(&(self.id, slice)) {
            return Ok(set.clone());
        }
        if cache.values().map(|set| set.sequences.len()).sum::<usize>() + SET_KEYS as usize
            > CACHED_KEYS
        {
            cache.clear();
        }
        let sequences = Mutex::new(HashMap::default());
        parallel::map(
            &self.files,
            Storage::width(&self.files[0].location),
            |DeleteFile { location, entry }| {
                require_parquet(entry, location)?;
                let file = ParquetFile::open(storage, location)?;
                let reader = self.columns.in_deletes(&file)?;
                (0..file.metadata.num_row_groups()).try_for_each(|group| {
                    reader.read(group, |keys| {
                        let mut sequences = lock(&sequences);
                        for key in
                            keys.iter().filter(|key| (mix(**key) >> 8) % self.slices == slice)
                        {
                            let highest = sequences.entry(*key).or_insert(i64::MIN);
                            *highest = entry.lineage.sequence.max(*highest);
                        }
                    })
                })
            },
        )?;
        let set = Arc::new(KeySet::new(parallel::take(&sequences)));
        cache.insert((self.id, slice), set.clone());
        Ok(set)
    }
}

/// Whether two files may have a value of a column in common. Null equals null here.
fn overlap(a: &ColumnStats, b: &ColumnStats) -> bool {
    let is_below =
        |low: &ColumnStats, high: &ColumnStats| match low.upper.as_ref().zip(high.lower.as_ref()) {
            Some((Value::Float(_), _)) | None => false,
            Some((upper, lower)) => upper < lower,
        };
    (a.nulls != Some(0) && b.nulls != Some(0)) || !(is_below(a, b) || is_below(b, a))
}
