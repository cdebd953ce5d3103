//! Keeps what has been read of files that never change, so that the versions of a backlog share it.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use object_store::GetRange;
use quick_cache::Weighter;
use quick_cache::unsync::Cache;

use super::{Part, Storage};
use crate::clock::now_ms;
use crate::model::Location;
use crate::parallel::lock;

const MAX_BYTES: u64 = 64 << 20;
const EXPECTED_READS: usize = 1024;
/// About what the cache needs for a read beside its bytes.
const OVERHEAD_BYTES: u64 = 256;

pub struct Remembered(Mutex<Cache<Read, Part, BySize>>);

#[derive(PartialEq, Eq, Hash)]
struct Read(Location, Extent);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Extent {
    Whole,
    Between(u64, u64),
    From(u64),
    Last(u64),
}

impl Extent {
    pub fn of(range: Option<&GetRange>) -> Self {
        match range {
            None => Self::Whole,
            Some(GetRange::Bounded(range)) => Self::Between(range.start, range.end),
            Some(GetRange::Offset(start)) => Self::From(*start),
            Some(GetRange::Suffix(length)) => Self::Last(*length),
        }
    }
}

#[derive(Clone)]
struct BySize;

impl Weighter<Read, Part> for BySize {
    fn weight(&self, _: &Read, part: &Part) -> u64 {
        part.bytes.len() as u64 + OVERHEAD_BYTES
    }
}

impl Storage {
    /// The same storage, but it and its clones answer a repeated read from memory, up to 64 MiB in
    /// all. Use it only for files that do not change.
    pub fn remembering(&self) -> Self {
        let cache = Cache::with_weighter(EXPECTED_READS, MAX_BYTES, BySize);
        Self { remembered: Some(Arc::new(Remembered(cache.into()))), ..self.clone() }
    }

    /// Remembers a whole file as if it had been read.
    pub fn remember(&self, location: &Location, bytes: &Bytes) {
        let part = Part { bytes: bytes.clone(), size: bytes.len() as u64, modified_ms: now_ms() };
        self.remember_part(location, Extent::Whole, &part);
    }

    /// Makes room that a whole file has taken.
    pub fn forget(&self, location: &Location) {
        if let Some(remembered) = &self.remembered {
            lock(&remembered.0).remove(&Read(location.clone(), Extent::Whole));
        }
    }

    /// A whole file, if it is remembered.
    pub fn recall(&self, location: &Location) -> Option<Bytes> {
        Some(self.recall_part(location, Extent::Whole)?.bytes)
    }

    pub(super) fn remember_part(&self, location: &Location, extent: Extent, part: &Part) {
        if let Some(remembered) = &self.remembered {
            lock(&remembered.0).insert(Read(location.clone(), extent), part.clone());
        }
    }

    pub(super) fn recall_part(&self, location: &Location, extent: Extent) -> Option<Part> {
        let cache = lock(&self.remembered.as_ref()?.0);
        if let Some(part) = cache.get(&Read(location.clone(), extent)) {
            return Some(part.clone());
        }
        let Extent::Between(start, end) = extent else { return None };
        let whole = cache.get(&Read(location.clone(), Extent::Whole))?;
        let bytes = whole.bytes.get(start as usize..end as usize)?;
        Some(Part { bytes: whole.bytes.slice_ref(bytes), ..*whole })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::memory::{new_bucket, take_reads};

    #[test]
    fn a_repeated_read_makes_no_request() {
        let plain = Storage::new(Default::default()).unwrap();
        let (storage, file) = (plain.remembering(), new_bucket().join("f"));
        plain.put(&file, Bytes::from_static(b"0123456789")).unwrap();
        for expected_reads in [3, 0] {
            assert_eq!(storage.get_end(&file, 2).unwrap().bytes, "89");
            assert_eq!(storage.get_ranges(&file, &[1..3, 3..4]).unwrap(), ["12", "3"]);
            assert_eq!(storage.get(&file).unwrap(), "0123456789");
            assert_eq!(storage.get_range(&file, 5..7).unwrap(), "56");
            assert_eq!(take_reads(&file).len(), expected_reads);
        }
        assert!(storage.get_ranges(&file, &[0..1, 8..11]).unwrap_err().is_damage());
        assert_eq!(plain.recall(&file), None);
    }
}
