//! The stored form of a path index, of which a search reads one page for each path.
//!
//! All numbers are big-endian. The file begins with the length and the CRC-32 of its directory.
//! The directory has the manifests, each with its id and its boundaries, and then the pages, each
//! with its length and its CRC-32. The pages follow. A hash's highest bits choose its page, where it
//! stands beside the number of its part, counted over the boundaries of all manifests.

use std::ops::Range;

use bytes::{Buf, BufMut, Bytes};

use super::{Found, ManifestId, ManifestPaths, Record, parts_at};
use crate::format::iceberg::manifest::Boundary;
use crate::model::{Location, PathHash, PathHashes};
use crate::storage::{MAX_READ, Storage};

const PREFIX_BYTES: u64 = 8;
const RECORD_BYTES: usize = 8;
const RECORDS_PER_PAGE: usize = 1024;
/// The directory of a million paths fits in this, and so do 30,000 paths with their directory.
const FIRST_READ_BYTES: u64 = 256 << 10;

/// Its methods give `None` if the file is missing, damaged or out of reach.
pub struct IndexFile {
    /// Each with its range in `boundaries`.
    manifests: Vec<(ManifestId, Range<usize>)>,
    boundaries: Vec<Boundary>,
    pages: Vec<Page>,
    /// The start of the file, with at least its directory.
    start: Bytes,
    /// Where the rest is.
    stored: Option<(Storage, Location)>,
}

struct Page {
    range: Range<u64>,
    checksum: u32,
}

impl IndexFile {
    /// `None` if it would be too large to be read again.
    pub fn encode(manifests: Vec<ManifestPaths>) -> Option<Bytes> {
        let path_count: usize = manifests.iter().map(ManifestPaths::path_count).sum();
        if (path_count * RECORD_BYTES) as u64 > MAX_READ / 8 * 7 {
            return None;
        }
        let mut directory = Vec::new();
        let mut records = Vec::with_capacity(path_count);
        let mut first_part = 0;
        directory.put_u32(manifests.len() as u32);
        for ManifestPaths { id, boundaries, records: own } in manifests {
            directory.put_u64(id.0);
            directory.put_u32(boundaries.len() as u32);
            for boundary in &boundaries {
                directory.put_u64(boundary.offset);
                directory.put_u64(boundary.inherited_rows);
            }
            let pack = |it: Record| u64::from(it.hash.0) << 32 | u64::from(first_part + it.part);
            records.extend(own.into_iter().map(pack));
            first_part += boundaries.len() as u32;
        }
        records.sort_unstable();
        let records: Vec<_> = records.into_iter().map(u64::to_be_bytes).collect();

        let page_count = records.len().div_ceil(RECORDS_PER_PAGE);
        let mut unpaged = &records[..];
        for page in 0..page_count {
            let is_in_page = |record: &_| page_of(unpack(record).hash, page_count) == page;
            let (own, later) = unpaged.split_at(unpaged.partition_point(is_in_page));
            directory.put_u32(own.as_flattened().len() as u32);
            directory.put_u32(crc32fast::hash(own.as_flattened()));
            unpaged = later;
        }
        let length = (directory.len() as u32).to_be_bytes();
        let checksum = crc32fast::hash(&directory).to_be_bytes();
        Some([&length, &checksum, &directory[..], records.as_flattened()].concat().into())
    }

    /// Reads the directory of a stored file.
    pub fn open(storage: &Storage, location: &Location) -> Option<Self> {
        let mut start = storage.get_start(location, FIRST_READ_BYTES).ok()?.bytes;
        let directory_end = PREFIX_BYTES + u64::from(start.clone().try_get_u32().ok()?);
        if directory_end > start.len() as u64 {
            start = storage.get_start(location, directory_end).ok()?.bytes;
        }
        Some(Self { stored: Some((storage.clone(), location.clone())), ..Self::decode(start)? })
    }

    pub fn decode(start: Bytes) -> Option<Self> {
        let mut unread = &start[..];
        let (length, checksum) = (unread.try_get_u32().ok()?, unread.try_get_u32().ok()?);
        let mut directory = unread.get(..length as usize)?;
        if crc32fast::hash(directory) != checksum {
            return None;
        }
        let (mut manifests, mut boundaries, mut pages) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..directory.try_get_u32().ok()? {
            let id = ManifestId(directory.try_get_u64().ok()?);
            let first = boundaries.len();
            for _ in 0..directory.try_get_u32().ok()? {
                let offset = directory.try_get_u64().ok()?;
                boundaries.push(Boundary { offset, inherited_rows: directory.try_get_u64().ok()? });
            }
            if !boundaries[first..].is_sorted_by(|a, b| a.offset < b.offset) {
                return None;
            }
            manifests.push((id, first..boundaries.len()));
        }
        let mut offset = PREFIX_BYTES + u64::from(length);
        while !directory.is_empty() {
            let end = offset + u64::from(directory.try_get_u32().ok()?);
            pages.push(Page { range: offset..end, checksum: directory.try_get_u32().ok()? });
            offset = end;
        }
        Some(Self { manifests, boundaries, pages, start, stored: None })
    }

    pub fn manifest_ids(&self) -> impl Iterator<Item = ManifestId> {
        self.manifests.iter().map(|(id, _)| *id)
    }

    pub fn path_count(&self) -> usize {
        let bytes: u64 = self.pages.iter().map(|page| page.range.end - page.range.start).sum();
        bytes as usize / RECORD_BYTES
    }

    pub fn find(&self, wanted: &PathHashes) -> Option<Found> {
        let mut numbers = Vec::from_iter(wanted.iter().map(|it| page_of(*it, self.pages.len())));
        numbers.sort_unstable();
        numbers.dedup();
        let pages = numbers.into_iter().filter_map(|number| self.pages.get(number));
        let records = self.records_by_manifest(pages, |hash| wanted.contains(&hash))?;
        let found = self.manifests.iter().zip(records).map(|((id, range), records)| {
            let starts = records.iter().map(|record| record.part).collect();
            (*id, parts_at(&self.boundaries[range.clone()], starts))
        });
        Some(found.collect())
    }

    /// Reads all of it.
    pub fn manifests(&self) -> Option<Vec<ManifestPaths>> {
        let records = self.records_by_manifest(self.pages.iter(), |_| true)?;
        let manifests = self.manifests.iter().zip(records).map(|((id, range), records)| {
            ManifestPaths { id: *id, boundaries: self.boundaries[range.clone()].to_vec(), records }
        });
        Some(manifests.collect())
    }

    /// For each manifest, its records in some pages whose hashes pass `keep`.
    fn records_by_manifest<'p>(
        &self,
        pages: impl Iterator<Item = &'p Page>,
        keep: impl Fn(PathHash) -> bool,
    ) -> Option<Vec<Vec<Record>>> {
        let mut by_manifest = vec![Vec::new(); self.manifests.len()];
        for page in self.read_pages(pages)? {
            for record in page.as_chunks().0.iter().map(unpack).filter(|it| keep(it.hash)) {
                let part = record.part as usize;
                let manifest = self.manifests.partition_point(|(_, range)| range.end <= part);
                let part = (part - self.manifests.get(manifest)?.1.start) as u32;
                by_manifest[manifest].push(Record { part, ..record });
            }
        }
        Some(by_manifest)
    }

    /// `pages` must be in the file's order. Empty ones are left out.
    fn read_pages<'p>(&self, pages: impl Iterator<Item = &'p Page>) -> Option<Vec<Bytes>> {
        let pages = Vec::from_iter(pages.filter(|page| !page.range.is_empty()));
        let ranges = Vec::from_iter(pages.iter().map(|page| page.range.clone()));
        let (at_hand, others) =
            ranges.split_at(ranges.partition_point(|range| range.end <= self.start.len() as u64));
        let slice = |range: &Range<u64>| self.start.slice(range.start as usize..range.end as usize);
        let mut contents = Vec::from_iter(at_hand.iter().map(slice));
        if !others.is_empty() {
            let (storage, location) = self.stored.as_ref()?;
            contents.extend(storage.get_ranges(location, others).ok()?);
        }
        let is_intact = |(page, bytes): (&&Page, &Bytes)| crc32fast::hash(bytes) == page.checksum;
        pages.iter().zip(&contents).all(is_intact).then_some(contents)
    }
}

fn page_of(hash: PathHash, page_count: usize) -> usize {
    ((u64::from(hash.0) * page_count as u64) >> u32::BITS) as usize
}

fn unpack(bytes: &[u8; RECORD_BYTES]) -> Record {
    let packed = u64::from_be_bytes(*bytes);
    Record { hash: PathHash((packed >> u32::BITS) as u32), part: packed as u32 }
}
