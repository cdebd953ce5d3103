//! Turns equality deletes into positions, by reading the key columns of the data files.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use foldhash::HashMap;
use roaring::RoaringTreemap;

use super::keys::{Key, KeyColumns};
use super::reader::TableReader;
use super::snapshot::LiveFile;
use crate::error::{Error, InFile, Result};
use crate::format::iceberg::deletes::DeleteFile;
use crate::format::iceberg::manifest::Entry;
use crate::model::{ColumnStats, FieldId, Value};
use crate::parallel::{self, lock};
use crate::parquet_file::{Extent, ParquetFile};
use crate::storage::Storage;

/// The most keys in one [`KeySet`], at about 60 bytes each. More keys than this take several passes
/// over the data files.
const MAX_KEYS_PER_SET: u64 = 1 << 20;
/// The most keys that stay loaded for later data files.
const MAX_CACHED_KEYS: usize = 2 * MAX_KEYS_PER_SET as usize;
/// A manifest's row count may be wrong, so it is believed only as far as the file's size allows.
const MAX_KEYS_PER_BYTE: u64 = 64;
const MAX_PASSES: u64 = 1024;

/// Equality delete files of one partition that have the same key columns, and are loaded together.
pub struct EqualityGroup {
    /// Identifies it in a [`KeyCache`].
    id: u64,
    columns: Arc<KeyColumns>,
    /// By ascending sequence number.
    files: Vec<DeleteFile>,
    /// Into how many sets its keys are split by their hash. Each takes one pass over the data
    /// files.
    passes: u64,
    statistics_hold: OnceLock<bool>,
}

/// The key sets that were loaded last.
#[derive(Default)]
pub struct KeyCache(Mutex<HashMap<KeySetId, Arc<KeySet>>>);

#[derive(PartialEq, Eq, Hash)]
struct KeySetId {
    group: u64,
    pass: u64,
}

impl EqualityGroup {
    /// Groups the equality delete files of one partition.
    pub fn group(table: &TableReader, files: Vec<DeleteFile>) -> Result<Vec<Self>> {
        let mut by_columns: BTreeMap<Vec<FieldId>, Vec<DeleteFile>> = BTreeMap::new();
        for mut file in files {
            if file.entry.equality_ids.is_empty() {
                let problem = "its manifest entry names no equality columns";
                return Err(Error::corrupt(&file.location, problem));
            }
            file.entry.equality_ids.sort_unstable();
            by_columns.entry(file.entry.equality_ids.clone()).or_default().push(file);
        }
        let mut groups = Vec::new();
        for (ids, files) in by_columns {
            let columns = KeyColumns::new(&table.metadata, &ids).in_file(&table.metadata_file)?;
            groups.extend(Self::pack(&Arc::new(columns), files));
        }
        Ok(groups)
    }

    /// Puts consecutive files in one group for as long as their keys fit in one set.
    fn pack(columns: &Arc<KeyColumns>, mut files: Vec<DeleteFile>) -> Vec<Self> {
        files.sort_by_key(|file| file.entry.lineage.sequence_number);
        let mut groups: Vec<Self> = Vec::new();
        let mut keys_in_last_group = 0u64;
        for file in files {
            let keys = file.entry.rows.unwrap_or(0);
            keys_in_last_group = keys_in_last_group.saturating_add(keys);
            match groups.last_mut() {
                Some(last) if keys_in_last_group <= MAX_KEYS_PER_SET => last.files.push(file),
                _ => {
                    keys_in_last_group = keys;
                    groups.push(Self::new(columns.clone(), file));
                }
            }
        }
        groups
    }

    fn new(columns: Arc<KeyColumns>, first: DeleteFile) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let stated_keys = first.entry.rows.unwrap_or(0);
        let keys = stated_keys.min(first.entry.size.saturating_mul(MAX_KEYS_PER_BYTE));
        let passes = keys.div_ceil(MAX_KEYS_PER_SET).clamp(1, MAX_PASSES);
        let id = NEXT_ID.fetch_add(1, Relaxed);
        Self { id, columns, files: vec![first], passes, statistics_hold: OnceLock::new() }
    }

    /// Whether one of its files is newer than a data file, and may share a key with it.
    pub fn may_apply_to(&self, storage: &Storage, data: &Entry) -> bool {
        let may_share_value = |delete_stats: &ColumnStats| {
            let data_stats = data.stats.iter().find(|stats| stats.id == delete_stats.id);
            data_stats.is_none_or(|data_stats| may_overlap(data_stats, delete_stats))
        };
        let is_newer =
            |delete: &&Entry| delete.lineage.sequence_number > data.lineage.sequence_number;
        let mut newer =
            self.files.iter().rev().map(|file| &file.entry).take_while(is_newer).peekable();
        if newer.peek().is_none() {
            return false;
        }
        newer.any(|delete| delete.stats.iter().all(may_share_value))
            || !self.statistics_hold(storage)
    }

    /// Whether the footers of its files bear out their statistics. If one cannot be read, they are
    /// not believed, and loading the keys then reports the error.
    fn statistics_hold(&self, storage: &Storage) -> bool {
        *self.statistics_hold.get_or_init(|| {
            let width = Storage::small_read_threads(&self.files[0].location);
            let contradicted = parallel::map(&self.files, width, |file| {
                Ok(self.columns.are_contradicted(&file.entry.stats, &file.open(storage)?))
            });
            contradicted.is_ok_and(|contradicted| !contradicted.contains(&true))
        })
    }

    /// The rows of each data file whose keys the group deletes.
    pub fn deleted_rows(
        &self,
        storage: &Storage,
        cache: &KeyCache,
        files: &[&LiveFile],
    ) -> Result<Vec<RoaringTreemap>> {
        let Some(first) = files.first() else { return Ok(Vec::new()) };
        let files_at_once = Storage::bulk_threads(&first.location);
        let threads_per_file = parallel::cores().div_ceil(files.len());
        let mut deleted = vec![RoaringTreemap::new(); files.len()];
        for pass in 0..self.passes {
            let keys = self.key_set(storage, cache, pass)?;
            parallel::for_each(files.iter().zip(&mut deleted), files_at_once, |(file, rows)| {
                *rows |= self.find_rows(storage, &keys, file, threads_per_file)?;
                Ok(())
            })?;
        }
        Ok(deleted)
    }

    /// Reads a data file's keys, and returns the positions of those that `deleted_keys` deletes.
    fn find_rows(
        &self,
        storage: &Storage,
        deleted_keys: &KeySet,
        data: &LiveFile,
        threads: usize,
    ) -> Result<RoaringTreemap> {
        let file = ParquetFile::open_as(
            storage,
            &data.location,
            data.entry.format.of_rows(),
            Extent::Rows,
        )?;
        let reader = self.columns.data_file_reader(&file, &data.identity_values)?;
        let sequence_number = data.entry.lineage.sequence_number;
        let row_groups = first_positions(&file).into_iter().enumerate();
        let found = parallel::map(row_groups, threads, |(row_group, mut position)| {
            let mut rows = RoaringTreemap::new();
            reader.read(row_group, |keys| {
                let numbered = (position..).zip(keys);
                let deleted =
                    numbered.filter(|(_, key)| deleted_keys.deletes(**key, sequence_number));
                rows.extend(deleted.map(|(position, _)| position));
                position += keys.len() as u64;
            })?;
            Ok(rows)
        })?;
        Ok(found.into_iter().fold(RoaringTreemap::new(), |all, rows| all | rows))
    }

    fn key_set(&self, storage: &Storage, cache: &KeyCache, pass: u64) -> Result<Arc<KeySet>> {
        // Loading under the lock keeps threads from loading one set twice, or many sets at once.
        let mut cache = lock(&cache.0);
        let id = KeySetId { group: self.id, pass };
        if let Some(set) = cache.get(&id) {
            return Ok(set.clone());
        }
        let cached_keys: usize = cache.values().map(|set| set.deleted_at.len()).sum();
        if cached_keys + MAX_KEYS_PER_SET as usize > MAX_CACHED_KEYS {
            cache.clear();
        }
        let set = Arc::new(self.load_key_set(storage, pass)?);
        cache.insert(id, set.clone());
        Ok(set)
    }

    fn load_key_set(&self, storage: &Storage, pass: u64) -> Result<KeySet> {
        // The lowest bits of the hash are its weakest.
        let is_in_pass = |key: &&Key| (hash(**key) >> u8::BITS) % self.passes == pass;
        let deleted_at = Mutex::new(HashMap::default());
        let width = Storage::small_read_threads(&self.files[0].location);
        parallel::for_each(&self.files, width, |delete_file| {
            let entry = &delete_file.entry;
            let file = delete_file.open(storage)?;
            let reader = self.columns.delete_file_reader(&file)?;
            for row_group in 0..file.metadata.num_row_groups() {
                reader.read(row_group, |keys| {
                    let mut deleted_at = lock(&deleted_at);
                    for key in keys.iter().filter(is_in_pass) {
                        let highest = deleted_at.entry(*key).or_insert(i64::MIN);
                        *highest = entry.lineage.sequence_number.max(*highest);
                    }
                })?;
            }
            Ok(())
        })?;
        Ok(KeySet::new(parallel::into_inner(deleted_at)))
    }
}

/// The position of the first row of each row group.
fn first_positions(file: &ParquetFile) -> Vec<u64> {
    let mut positions = Vec::new();
    let mut next = 0u64;
    for row_group in file.metadata.row_groups() {
        positions.push(next);
        next = next.saturating_add(row_group.num_rows().max(0) as u64);
    }
    positions
}

/// Whether two files may have a value of a column in common. Null equals null here.
fn may_overlap(a: &ColumnStats, b: &ColumnStats) -> bool {
    let is_below = |low: &ColumnStats, high: &ColumnStats| match (&low.upper, &high.lower) {
        // The bounds of floats say nothing about NaN.
        (Some(Value::Float(_)), _) => false,
        (Some(upper), Some(lower)) => upper < lower,
        _ => false,
    };
    let both_may_have_null = a.nulls != Some(0) && b.nulls != Some(0);
    both_may_have_null || !(is_below(a, b) || is_below(b, a))
}

/// Deleted keys.
struct KeySet {
    /// For each key, the highest sequence number of a file that deletes it.
    deleted_at: HashMap<Key, i64>,
    /// A Bloom filter with one bit set for each key. Most rows are not deleted, and the filter
    /// shows that without a lookup in the map, which is too large for the processor's cache.
    filter: Vec<u64>,
}

impl KeySet {
    const KEYS_PER_WORD: usize = 2;

    fn new(deleted_at: HashMap<Key, i64>) -> Self {
        let words = (deleted_at.len() / Self::KEYS_PER_WORD + 1).next_power_of_two();
        let mut set = Self { deleted_at, filter: vec![0; words] };
        for key in set.deleted_at.keys() {
            let (word, mask) = set.filter_bit(*key);
            set.filter[word] |= mask;
        }
        set
    }

    /// The index of a key's word in the filter, and the mask of its bit in that word.
    #[inline]
    fn filter_bit(&self, key: Key) -> (usize, u64) {
        let hash = hash(key);
        let word = (hash >> u32::BITS) as usize & (self.filter.len() - 1);
        let bit = hash >> (u64::BITS - u64::BITS.ilog2());
        (word, 1 << bit)
    }

    /// Whether it deletes a row with this key from a data file with this sequence number.
    #[inline]
    fn deletes(&self, key: Key, sequence_number: i64) -> bool {
        let (word, mask) = self.filter_bit(key);
        self.filter[word] & mask != 0
            && self.deleted_at.get(&key).is_some_and(|deleted_at| *deleted_at > sequence_number)
    }
}

/// Fibonacci hashing of a key's two halves.
#[inline]
fn hash(key: Key) -> u64 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    (key as u64 ^ (key >> u64::BITS) as u64).wrapping_mul(GOLDEN_RATIO)
}
