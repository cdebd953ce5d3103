//! Deleted keys, in 16 bytes each.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use twox_hash::XxHash3_128;

use super::keys::Key;
use crate::error::Result;
use crate::parallel::{self, lock};

/// A shard of this size is sorted and searched within the processor's cache.
const KEYS_PER_SHARD: usize = 4096;
const KEYS_PER_FILTER_WORD: usize = 2;
/// 64 MiB.
const MAX_FILTER_WORDS: usize = 1 << 23;

/// The first 96 bits of a key's hash, and then the number of a file that deletes the key. The rest
/// of the hash chooses the shard.
type Record = u128;
const FILE_BITS: Record = u32::MAX as Record;

/// A [`KeySet`] that any number of threads are filling.
pub struct KeySetBuilder {
    shards: Vec<Mutex<Vec<Record>>>,
    filter: Filter,
}

pub struct KeySet {
    /// Each is sorted, and has one record for a key: that of the highest file.
    shards: Vec<Vec<Record>>,
    len: u64,
    filter: Filter,
}

impl KeySetBuilder {
    /// More keys than expected only make it slower.
    pub fn new(expected_keys: usize) -> Self {
        let shard_count = (expected_keys / KEYS_PER_SHARD + 1).next_power_of_two();
        let per_shard = expected_keys / shard_count;
        let new_shard = |_| Mutex::new(Vec::with_capacity(per_shard + per_shard / 16 + 16));
        Self {
            shards: (0..shard_count).map(new_shard).collect(),
            filter: Filter::new(expected_keys),
        }
    }

    pub fn add(&self, key: Key, file: u32) {
        self.filter.add(key);
        let (shard, hash) = place(key, self.shards.len());
        let mut records = lock(&self.shards[shard]);
        if records.len() == records.capacity() {
            // A key that is updated again and again must not take more and more room.
            compact(&mut records);
            let room = records.len() / 4 + 1;
            records.reserve_exact(room);
        }
        records.push(hash | Record::from(file));
    }

    pub fn finish(self) -> Result<KeySet> {
        let shards = parallel::map(self.shards, parallel::cores(), |shard| {
            let mut records = parallel::into_inner(shard);
            compact(&mut records);
            Ok(records)
        })?;
        let len = shards.iter().map(|records| records.len() as u64).sum();
        Ok(KeySet { shards, len, filter: self.filter })
    }
}

impl KeySet {
    pub fn len(&self) -> u64 {
        self.len
    }

    /// The [`fingerprint`] of each key.
    pub fn fingerprints(&self) -> impl Iterator<Item = u64> {
        self.shards.iter().flatten().map(|record| (record >> u64::BITS) as u64)
    }

    /// The highest number of a file that deletes the key.
    #[inline]
    pub fn last_file_with(&self, key: Key) -> Option<u32> {
        if !self.filter.may_have(key) {
            return None;
        }
        let (shard, hash) = place(key, self.shards.len());
        let records = &self.shards[shard];
        let index = records.binary_search_by_key(&hash, |record| record & !FILE_BITS).ok()?;
        Some(records[index] as u32)
    }
}

/// The first 64 bits of a key's hash.
pub fn fingerprint(key: Key) -> u64 {
    let (_, record) = place(key, 1);
    (record >> u64::BITS) as u64
}

/// A key's shard, and its record without a file.
fn place(key: Key, shard_count: usize) -> (usize, Record) {
    let hash = XxHash3_128::oneshot(&key.to_le_bytes());
    (hash as usize & (shard_count - 1), hash & !FILE_BITS)
}

fn compact(records: &mut Vec<Record>) {
    records.sort_unstable();
    records.dedup_by(|later, kept| {
        let is_same_key = *later & !FILE_BITS == *kept & !FILE_BITS;
        if is_same_key {
            *kept = *later;
        }
        is_same_key
    });
}

/// A Bloom filter with two bits of one word set for each key. Most rows are not deleted, and it shows that
/// without a strong hash or a search.
struct Filter(Vec<AtomicU64>);

impl Filter {
    fn new(keys: usize) -> Self {
        let words = (keys / KEYS_PER_FILTER_WORD + 1).next_power_of_two().min(MAX_FILTER_WORDS);
        Self((0..words).map(|_| AtomicU64::new(0)).collect())
    }

    /// A key's word, and the mask of its bits in that word.
    #[inline]
    fn bits(&self, key: Key) -> (&AtomicU64, u64) {
        let hash = quick_hash(key);
        let word = (hash >> u32::BITS) as usize & (self.0.len() - 1);
        // The highest bits of the hash are its strongest, and six of them choose a bit.
        (&self.0[word], 1 << (hash >> 58) | 1 << (hash >> 52 & 63))
    }

    fn add(&self, key: Key) {
        let (word, mask) = self.bits(key);
        word.fetch_or(mask, Relaxed);
    }

    #[inline]
    fn may_have(&self, key: Key) -> bool {
        let (word, mask) = self.bits(key);
        word.load(Relaxed) & mask == mask
    }
}

/// Fibonacci hashing of a key's two halves.
#[inline]
pub fn quick_hash(key: Key) -> u64 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    (key as u64 ^ (key >> u64::BITS) as u64).wrapping_mul(GOLDEN_RATIO)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn it_agrees_with_a_map_however_many_keys_were_expected(
            deletes in prop::collection::vec((-300..300_i128, any::<u32>()), 0..600),
            expected in prop::sample::select(vec![0, 50, 600, 20_000]),
            scale in prop::sample::select(vec![1, 1 << 64, i128::MAX / 300]),
        ) {
            let builder = KeySetBuilder::new(expected);
            let mut last_files = BTreeMap::new();
            for (key, file) in deletes {
                builder.add(key * scale, file);
                let last = last_files.entry(key).or_insert(file);
                *last = file.max(*last);
            }
            let set = builder.finish().unwrap();
            for key in -300..300 {
                prop_assert_eq!(set.last_file_with(key * scale), last_files.get(&key).copied());
            }
        }
    }

    #[test]
    fn a_key_that_is_deleted_again_takes_no_more_room() {
        let builder = KeySetBuilder::new(0);
        (0..10_000).for_each(|file| builder.add(7, file));
        assert!(lock(&builder.shards[0]).capacity() <= 16);
    }
}
