//! Turns equality deletes into positions, by reading the key columns of the data files.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use foldhash::HashMap;
use roaring::RoaringTreemap;

use super::key_filter::{FilterId, KeyFilter};
use super::key_set::{KeySet, KeySetBuilder, quick_hash};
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

/// The most keys that are loaded at once, which take 1 GiB. With more, the keys are read again for
/// each batch of data files.
const MAX_KEYS: u64 = 52_000_000;
/// A data file below this size is read as widely as any small file.
const SMALL_FILE_BYTES: u64 = 1 << 20;
/// A manifest's row count may be wrong, so it is believed only as far as the file's size allows.
const MAX_KEYS_PER_BYTE: u64 = 64;
const MAX_PASSES: u64 = 1024;

/// Equality delete files of one partition that have the same key columns, and are loaded together.
pub struct EqualityGroup {
    /// Identifies it in a [`KeyCache`].
    id: u64,
    columns: Arc<KeyColumns>,
    /// Whether a [`KeyFilter`] is kept of each data file that is read.
    keeps_filters: bool,
    /// By ascending sequence number.
    files: Vec<DeleteFile>,
    /// Into how many sets its keys are split by their hash. Each takes one pass over the data
    /// files.
    passes: u64,
    /// How many keys its files say that they have.
    keys: u64,
    statistics_hold: OnceLock<bool>,
}

/// The key sets that were loaded last.
#[derive(Default)]
pub struct KeyCache(Mutex<HashMap<KeySetId, LoadedSet>>);

struct LoadedSet {
    set: Arc<KeySet>,
    /// It lacks the keys of the group's files before this one.
    first_file: usize,
    keys: u64,
}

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
            groups.extend(Self::pack(&Arc::new(columns), table.keeps_key_filters, files));
        }
        Ok(groups)
    }

    /// Puts consecutive files in one group for as long as their keys fit in one set.
    fn pack(
        columns: &Arc<KeyColumns>,
        keeps_filters: bool,
        mut files: Vec<DeleteFile>,
    ) -> Vec<Self> {
        files.sort_by_key(|file| file.entry.lineage.sequence_number);
        let mut groups: Vec<Self> = Vec::new();
        for file in files {
            let keys = stated_keys(&file);
            match groups.last_mut() {
                Some(last) if last.keys.saturating_add(keys) <= MAX_KEYS => {
                    last.keys += keys;
                    last.files.push(file);
                }
                _ => groups.push(Self::new(columns.clone(), keeps_filters, file, keys)),
            }
        }
        groups
    }

    fn new(columns: Arc<KeyColumns>, keeps_filters: bool, first: DeleteFile, keys: u64) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let passes = keys.div_ceil(MAX_KEYS).clamp(1, MAX_PASSES);
        let id = NEXT_ID.fetch_add(1, Relaxed);
        let statistics_hold = OnceLock::new();
        Self { id, columns, keeps_filters, files: vec![first], passes, keys, statistics_hold }
    }

    /// The index of the first of its files that is newer than a data file.
    fn first_newer_than(&self, data: &Entry) -> usize {
        let sequence_number = data.lineage.sequence_number;
        self.files.partition_point(|file| file.entry.lineage.sequence_number <= sequence_number)
    }

    /// Whether one of its files is newer than a data file, and may share a key with it.
    pub fn may_apply_to(&self, storage: &Storage, data: &Entry) -> bool {
        let may_share_value = |delete_stats: &ColumnStats| {
            let data_stats = data.stats.iter().find(|stats| stats.id == delete_stats.id);
            data_stats.is_none_or(|data_stats| may_overlap(data_stats, delete_stats))
        };
        let newer = &self.files[self.first_newer_than(data)..];
        if newer.is_empty() {
            return false;
        }
        newer.iter().rev().any(|delete| delete.entry.stats.iter().all(may_share_value))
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
        let files_at_once = if files.iter().all(|file| file.entry.size < SMALL_FILE_BYTES) {
            Storage::small_read_threads(&first.location)
        } else {
            Storage::bulk_threads(&first.location)
        };
        let threads_per_file = parallel::cores().div_ceil(files.len());
        let mut deleted = vec![RoaringTreemap::new(); files.len()];
        let first_file =
            files.iter().map(|file| self.first_newer_than(&file.entry)).min().unwrap_or(0);
        for pass in 0..self.passes {
            let keys = self.key_set(storage, cache, pass, first_file)?;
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
        let Entry { size, lineage, .. } = &data.entry;
        let circumstances =
            (&self.columns.identity, size, lineage.snapshot_id, &data.identity_values);
        let filter_id = FilterId::new(&data.location, circumstances);
        let known = if self.keeps_filters { KeyFilter::recall(filter_id) } else { None };
        if known.as_ref().is_some_and(|filter| filter.rules_out(deleted_keys)) {
            return Ok(RoaringTreemap::new());
        }
        let file = ParquetFile::open_as(
            storage,
            &data.location,
            data.entry.format.of_rows(),
            Extent::Rows,
        )?;
        let reader = self.columns.data_file_reader(&file, &data.identity_values)?;
        let first_newer = self.first_newer_than(&data.entry);
        let is_deleted = |key: Key| {
            deleted_keys.last_file_with(key).is_some_and(|file| file as usize >= first_newer)
        };
        let needs_filter = self.keeps_filters && known.is_none();
        let filter = needs_filter.then(|| KeyFilter::new(file.rows())).flatten().map(Mutex::new);
        let row_groups = first_positions(&file).into_iter().enumerate();
        let found = parallel::map(row_groups, threads, |(row_group, mut position)| {
            let mut rows = RoaringTreemap::new();
            reader.read(row_group, |keys| {
                let numbered = (position..).zip(keys);
                let deleted = numbered.filter(|(_, key)| is_deleted(**key));
                rows.extend(deleted.map(|(position, _)| position));
                position += keys.len() as u64;
                if let Some(filter) = &filter {
                    lock(filter).add(keys);
                }
            })?;
            Ok(rows)
        })?;
        if let Some(filter) = filter {
            parallel::into_inner(filter).remember(filter_id);
        }
        Ok(found.into_iter().fold(RoaringTreemap::new(), |all, rows| all | rows))
    }

    /// The keys of one pass, from at least the files from `first_file` on.
    fn key_set(
        &self,
        storage: &Storage,
        cache: &KeyCache,
        pass: u64,
        mut first_file: usize,
    ) -> Result<Arc<KeySet>> {
        // Loading under the lock keeps threads from loading one set twice, or many sets at once.
        let mut cache = lock(&cache.0);
        let id = KeySetId { group: self.id, pass };
        if let Some(loaded) = cache.get(&id).filter(|loaded| loaded.first_file <= first_file) {
            return Ok(loaded.set.clone());
        }
        if cache.remove(&id).is_some() {
            // Still older data files may follow, so the second load takes all keys.
            first_file = 0;
        }
        let keys: u64 = self.files[first_file..].iter().map(stated_keys).sum();
        let keys = (keys / self.passes).min(MAX_KEYS);
        if cache.values().map(|loaded| loaded.keys).sum::<u64>() + keys > MAX_KEYS {
            cache.clear();
        }
        let set = KeySetBuilder::new(keys as usize);
        self.read_keys(storage, pass, first_file, &set)?;
        let set = Arc::new(set.finish()?);
        cache.insert(id, LoadedSet { set: set.clone(), first_file, keys });
        Ok(set)
    }

    fn read_keys(
        &self,
        storage: &Storage,
        pass: u64,
        first_file: usize,
        set: &KeySetBuilder,
    ) -> Result<()> {
        // The lowest bits of the hash are its weakest.
        let is_in_pass = |key: &&Key| (quick_hash(**key) >> u8::BITS) % self.passes == pass;
        let width = Storage::small_read_threads(&self.files[0].location);
        parallel::for_each(
            (0..).zip(&self.files).skip(first_file),
            width,
            |(number, delete_file)| {
                let file = delete_file.open(storage)?;
                let reader = self.columns.delete_file_reader(&file)?;
                for row_group in 0..file.metadata.num_row_groups() {
                    reader.read(row_group, |keys| {
                        keys.iter().filter(is_in_pass).for_each(|key| set.add(*key, number));
                    })?;
                }
                Ok(())
            },
        )
    }
}

fn stated_keys(file: &DeleteFile) -> u64 {
    file.entry.rows.unwrap_or(0).min(file.entry.size.saturating_mul(MAX_KEYS_PER_BYTE))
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
