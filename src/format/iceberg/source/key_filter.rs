//! Bloom filters of data files' keys, by which an upsert passes over the files that lack its keys.
//!
//! A filter is made while a file's keys are read. They are kept in memory, for all tables together.

use std::hash::{BuildHasher, Hash};
use std::sync::{Arc, LazyLock, Mutex};

use foldhash::quality::FixedState;
use parquet::bloom_filter::Sbbf;
use quick_cache::Weighter;
use quick_cache::unsync::Cache;

use super::key_set::{KeySet, fingerprint};
use super::keys::Key;
use crate::model::{FileId, Location};
use crate::parallel::lock;

/// A filter takes between 3.5 and 7 bytes for a row.
const MAX_BYTES: u64 = 256 << 20;
const EXPECTED_FILES: usize = 16 << 10;
/// With this, 100 keys that a file lacks have it read once in a hundred times, or less.
const BITS_PER_ROW: u64 = 28;
const BLOCK_BYTES: u64 = 32;
/// About what the cache needs for a filter beside its blocks.
const OVERHEAD_BYTES: u64 = 128;
/// Opening a file costs about as much as looking up so many keys.
const KEYS_PER_OPENING: u64 = 10_000;

static FILTERS: LazyLock<Mutex<Cache<FilterId, Arc<KeyFilter>, BySize>>> =
    LazyLock::new(|| Cache::with_weighter(EXPECTED_FILES, MAX_BYTES, BySize).into());

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FilterId(FileId, u64);

impl FilterId {
    /// `circumstances` must have all else that the file's keys depend on.
    pub fn new(file: &Location, circumstances: impl Hash) -> Self {
        Self(FileId::of(file), FixedState::default().hash_one(circumstances))
    }
}

pub struct KeyFilter {
    bits: Sbbf,
    rows: u64,
}

impl KeyFilter {
    /// `None` if it would take the room of too many others.
    pub fn new(rows: u64) -> Option<Self> {
        let bytes = rows.saturating_mul(BITS_PER_ROW) / 8;
        let bits = (bytes <= MAX_BYTES / 4).then(|| Sbbf::new_with_num_of_bytes(bytes as usize))?;
        Some(Self { bits, rows })
    }

    pub fn add(&mut self, keys: &[Key]) {
        keys.iter().for_each(|key| self.bits.insert(&fingerprint(*key)));
    }

    /// Whether the file surely has none of the keys. With so many keys that reading the file is
    /// quicker than looking them up, this is false.
    pub fn rules_out(&self, keys: &KeySet) -> bool {
        keys.len() <= self.rows + KEYS_PER_OPENING
            && !keys.fingerprints().any(|fingerprint| self.bits.check(&fingerprint))
    }

    pub fn recall(id: FilterId) -> Option<Arc<Self>> {
        lock(&FILTERS).get(&id).cloned()
    }

    pub fn remember(self, id: FilterId) {
        lock(&FILTERS).insert(id, Arc::new(self));
    }
}

#[derive(Clone)]
struct BySize;

impl Weighter<FilterId, Arc<KeyFilter>> for BySize {
    fn weight(&self, _: &FilterId, filter: &Arc<KeyFilter>) -> u64 {
        filter.bits.num_blocks() as u64 * BLOCK_BYTES + OVERHEAD_BYTES
    }
}

#[cfg(test)]
mod tests {
    use super::super::key_set::KeySetBuilder;
    use super::*;

    fn key_set(keys: impl Iterator<Item = Key>) -> KeySet {
        let builder = KeySetBuilder::new(100);
        keys.for_each(|key| builder.add(key, 0));
        builder.finish().unwrap()
    }

    #[test]
    fn the_fullest_filter_finds_its_keys_and_rules_out_most_upserts_of_others() {
        let rows = (1 << 18) / BITS_PER_ROW;
        let mut filter = KeyFilter::new(rows).unwrap();
        filter.add(&Vec::from_iter(0..Key::from(rows)));

        assert!((0..Key::from(rows)).all(|key| !filter.rules_out(&key_set([-1, key].into_iter()))));
        let upserts = (1..=2000).map(|number| key_set((0..100).map(|key| number << 20 | key)));
        assert!(upserts.filter(|keys| !filter.rules_out(keys)).count() <= 30);
    }
}
