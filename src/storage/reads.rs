//! Reading files, and asking about them.

use std::ops::Range;

use bytes::Bytes;
use object_store::{GetOptions, GetRange, ObjectStoreExt};

use super::remembered::Extent;
use super::{Part, Storage};
use crate::error::{Error, Optional, Result};
use crate::model::Location;
use crate::parallel;

/// The most that is read in one piece: a metadata file, a manifest, a footer or a deletion vector.
pub const MAX_READ: u64 = 512 << 20;

/// In an object store, ranges that are no further apart than this are fetched together.
const MAX_GAP: u64 = 256 << 10;
/// Nor does a request grow beyond this by joining ranges.
const MAX_JOINED: u64 = 8 << 20;

impl Storage {
    pub fn get(&self, location: &Location) -> Result<Bytes> {
        Ok(self.read(location, None)?.bytes)
    }

    /// The first `length` bytes of a file, or all if it has fewer. An empty file is corrupt.
    pub fn get_start(&self, location: &Location, length: u64) -> Result<Part> {
        let part = self.read(location, Some((0..length).into()));
        part.map_err(|error| self.explain_range_error(location, 0, error))
    }

    /// The last `length` bytes of a file, or all if it has fewer. An empty file is corrupt.
    pub fn get_end(&self, location: &Location, length: u64) -> Result<Part> {
        let range = match location.store_kind() {
            // Azure takes no range that is counted from the end.
            "az" => GetRange::Offset(self.size(location)?.saturating_sub(length)),
            _ => GetRange::Suffix(length),
        };
        let part = self.read(location, Some(range));
        part.map_err(|error| self.explain_range_error(location, 0, error))
    }

    /// Exactly these bytes. A file that is too short for them is corrupt.
    pub fn get_range(&self, location: &Location, range: Range<u64>) -> Result<Bytes> {
        let part = self.read(location, Some(range.clone().into()));
        Ok(self.require_range(location, range, part)?.bytes)
    }

    /// As [`Storage::get_range`], for ranges that ascend and do not overlap.
    pub fn get_ranges(&self, location: &Location, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let extent = |range: &Range<u64>| Extent::Between(range.start, range.end);
        let max_gap = if location.is_local() { 0 } else { MAX_GAP };
        let mut pieces = vec![Bytes::new(); ranges.len()];
        let mut requests: Vec<(Range<u64>, Vec<_>)> = Vec::new();
        for (range, piece) in ranges.iter().zip(&mut pieces) {
            if let Some(part) = self.recall_part(location, extent(range))
                && range.end <= part.size
            {
                *piece = part.bytes;
            } else if let Some((joined, members)) = requests.last_mut()
                && range.start <= joined.end + max_gap
                && range.end <= joined.start + MAX_JOINED
            {
                joined.end = range.end;
                members.push((range, piece));
            } else {
                requests.push((range.clone(), vec![(range, piece)]));
            }
        }
        parallel::for_each(requests, Self::round_trip_threads(location), |(joined, members)| {
            let part = self.request(location, Some(joined.clone().into()));
            let part = self.require_range(location, joined.clone(), part)?;
            for (range, piece) in members {
                let within =
                    (range.start - joined.start) as usize..(range.end - joined.start) as usize;
                // A copy does not keep the gaps in memory.
                *piece = Bytes::copy_from_slice(&part.bytes[within]);
                self.remember_part(location, extent(range), &Part { bytes: piece.clone(), ..part });
            }
            Ok(())
        })?;
        Ok(pieces)
    }

    fn require_range(
        &self,
        location: &Location,
        range: Range<u64>,
        part: Result<Part>,
    ) -> Result<Part> {
        let part = part.map_err(|error| self.explain_range_error(location, range.start, error))?;
        if part.bytes.len() as u64 != range.end - range.start {
            return Err(cut_short(location, part.size));
        }
        Ok(part)
    }

    fn read(&self, location: &Location, range: Option<GetRange>) -> Result<Part> {
        let extent = Extent::of(range.as_ref());
        if let Some(part) = self.recall_part(location, extent) {
            return Ok(part);
        }
        let part = self.request(location, range)?;
        self.remember_part(location, extent, &part);
        Ok(part)
    }

    fn request(&self, location: &Location, range: Option<GetRange>) -> Result<Part> {
        self.call(location, |store, path| async move {
            let got = store.get_opts(&path, GetOptions { range, ..Default::default() }).await?;
            if got.range.end - got.range.start > MAX_READ {
                let message = format!(
                    "over {} MiB of it would be read at once, which no table's metadata needs",
                    MAX_READ >> 20
                );
                return Err(object_store::Error::NotSupported { source: message.into() });
            }
            let size = got.meta.size;
            let modified_ms = got.meta.last_modified.timestamp_millis();
            Ok(Part { bytes: got.bytes().await?, size, modified_ms })
        })
    }

    /// `object_store` has no kind of error for a range that starts past the end of a file. So after
    /// a failed read, the file's size tells whether that was the cause.
    fn explain_range_error(&self, location: &Location, start: u64, error: Error) -> Error {
        if matches!(error, Error::Storage { .. })
            && let Ok(size) = self.size(location)
            && size <= start
        {
            return cut_short(location, size);
        }
        error
    }

    pub fn size(&self, location: &Location) -> Result<u64> {
        self.call(location, |store, path| async move { Ok(store.head(&path).await?.size) })
    }

    pub fn exists(&self, location: &Location) -> Result<bool> {
        Ok(self.size(location).optional()?.is_some())
    }

    pub fn all_exist(&self, files: Vec<Location>) -> Result<bool> {
        let found = self.call_each(files, |store, path| async move { store.head(&path).await });
        Ok(found.optional()?.is_some())
    }

    /// A text that changes when the file is replaced.
    pub fn etag(&self, location: &Location) -> Result<String> {
        let meta = self.call(location, |store, path| async move { store.head(&path).await })?;
        Ok(format!("{:?} {} {}", meta.e_tag, meta.size, meta.last_modified))
    }
}

fn cut_short(location: &Location, size: u64) -> Error {
    Error::corrupt(location, format!("it is cut short, at {size} bytes"))
}
