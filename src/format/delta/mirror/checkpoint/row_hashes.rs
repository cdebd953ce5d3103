//! The hash of each `add`'s path, by which a commit finds its files' rows in a checkpoint.
//!
//! The hashes follow the last row group, where no Parquet reader looks, and the footer says where
//! they are. After them comes the CRC-32 of each row group of `add`s, so that no damage is copied into
//! the next checkpoint. All this is only a cache: a checkpoint that lacks it is read whole.

use std::ops::Range;

use bytes::Bytes;
use parquet::file::metadata::KeyValue;

use crate::format::delta::checkpoint::GroupRows;
use crate::model::{Location, PathHash, PathHashes};
use crate::parquet_file::ParquetFile;

/// Its value is the offset, the length and the checksum of the hashes.
const KEY: &str = "lakemirror.path-hashes";

/// A [`PathHash`], big-endian.
pub type StoredHash = [u8; 4];

pub struct RowHashes {
    bytes: Bytes,
    /// The rows of each row group of `add`s, counted from the start of the file.
    groups: Vec<Range<usize>>,
}

pub struct GroupHashes<'a> {
    pub paths: &'a [StoredHash],
    pub checksum: u32,
}

/// The hashes are of absolute paths, so they do not hold for a table that has moved.
fn checksum(hashes: &[u8], root: &Location) -> u64 {
    let seed = twox_hash::XxHash3_64::oneshot(root.as_bytes());
    twox_hash::XxHash3_64::oneshot_with_seed(seed, hashes)
}

impl RowHashes {
    /// The footer's entry for hashes that are written at `offset`.
    pub fn footer_entry(hashes: &[u8], offset: usize, root: &Location) -> KeyValue {
        KeyValue::new(KEY.into(), format!("{offset} {} {}", hashes.len(), checksum(hashes, root)))
    }

    /// `None` if the file has none, or none that can be believed.
    pub fn read(file: &ParquetFile, root: &Location) -> Option<Self> {
        let entries = file.metadata.file_metadata().key_value_metadata()?;
        let value = entries.iter().find(|entry| entry.key == KEY)?.value.as_ref()?;
        let mut numbers = value.split(' ').map(|number| number.parse::<u64>().ok());
        let (offset, length, stated) = (numbers.next()??, numbers.next()??, numbers.next()??);
        let bytes = file.get_range(offset..offset.checked_add(length)?).ok()?;

        // The last row group has the table's other actions.
        let (_, of_adds) = file.metadata.row_groups().split_last()?;
        let mut groups = Vec::new();
        let mut start = 0_usize;
        for group in of_adds {
            let end = start.checked_add(group.num_rows().try_into().ok()?)?;
            groups.push(start..end);
            start = end;
        }
        let has_right_length =
            bytes.len() / size_of::<StoredHash>() == start.checked_add(groups.len())?;
        let is_intact = has_right_length && checksum(&bytes, root) == stated;
        is_intact.then_some(Self { bytes, groups })
    }

    /// What it has for each row group of `add`s.
    pub fn groups(&self) -> impl Iterator<Item = GroupHashes<'_>> {
        let (words, _) = self.bytes.as_chunks();
        let checksums = &words[words.len() - self.groups.len()..];
        self.groups.iter().zip(checksums).map(|(rows, checksum)| GroupHashes {
            paths: &words[rows.clone()],
            checksum: u32::from_be_bytes(*checksum),
        })
    }

    /// The rows that may hold one of the `wanted` files.
    pub fn rows_with(&self, wanted: &PathHashes) -> Vec<GroupRows> {
        let is_wanted = |hash: &StoredHash| wanted.contains(&PathHash(u32::from_be_bytes(*hash)));
        let mut found = Vec::new();
        for (group, GroupHashes { paths: hashes, .. }) in self.groups().enumerate() {
            let positions =
                Vec::from_iter((0..hashes.len()).filter(|row| is_wanted(&hashes[*row])));
            if !positions.is_empty() {
                found.push(GroupRows { group, positions: Some(positions) });
            }
        }
        found
    }
}
