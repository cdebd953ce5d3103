//! Says which manifests may hold a path, so that a commit reads only those.
//!
//! For each manifest the index has the sorted 32-bit hashes of its live data files (for a delete
//! manifest, of the data files that it deletes from). Those of recent manifests ride in the
//! manifest list's header; when they grow large, all go into a file that the header names. It is a
//! cache: a manifest that it does not know is read, and then known.

use crate::model::Location;
use std::collections::{HashMap, HashSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::{Buf, Bytes};

use super::files::Files;
use crate::error::Result;
use crate::format::iceberg::avro::Container;
use crate::format::iceberg::manifest_list::ManifestFile;
use crate::storage::Uploads;

const FILE_KEY: &str = "lakemirror.index-file";
const RECENT_KEY: &str = "lakemirror.index";
/// The most bytes of hashes that a header carries.
const MAX_RECENT: usize = 32 << 10;

/// Sorted big-endian hashes, by the manifest's file name.
type Hashes = HashMap<String, Bytes>;

#[derive(Clone, Default)]
pub struct PathIndex {
    /// The name of the index file, in the metadata directory.
    file: Option<String>,
    filed: Hashes,
    recent: Hashes,
}

fn name(manifest: &ManifestFile) -> &str {
    manifest.path.name()
}

impl PathIndex {
    /// The index of the manifest list whose header this is. What cannot be read is unknown.
    pub fn load(header: &Container, directory: &Location, files: &Files) -> Self {
        let recent = header.metadata(RECENT_KEY).and_then(|text| BASE64_STANDARD.decode(text).ok());
        let file = Self::file(header);
        let filed = file.and_then(|name| decode(files.get(&directory.join(name)).ok()?));
        Self {
            file: file.filter(|_| filed.is_some()).map(str::to_owned),
            filed: filed.unwrap_or_default(),
            recent: recent.and_then(|bytes| decode(bytes.into())).unwrap_or_default(),
        }
    }

    /// The name of the index file that a manifest list's header refers to.
    pub fn file(header: &Container) -> Option<&str> {
        str::from_utf8(header.metadata(FILE_KEY)?).ok()
    }

    fn hashes(&self, manifest: &ManifestFile) -> Option<&[[u8; 4]]> {
        let hashes = self.recent.get(name(manifest)).or_else(|| self.filed.get(name(manifest)));
        Some(hashes?.as_chunks().0)
    }

    /// Whether a manifest may hold a path with one of these sorted hashes.
    pub fn may_hold(&self, manifest: &ManifestFile, wanted: &[[u8; 4]]) -> bool {
        self.hashes(manifest).is_none_or(|held| {
            let (few, many) =
                if wanted.len() < held.len() { (wanted, held) } else { (held, wanted) };
            few.iter().any(|hash| many.binary_search(hash).is_ok())
        })
    }

    pub fn learn(&mut self, manifest: &ManifestFile, mut hashes: Vec<u32>) {
        if self.hashes(manifest).is_none() {
            hashes.sort_unstable();
            let bytes = hashes.into_iter().flat_map(u32::to_be_bytes).collect();
            self.recent.insert(name(manifest).to_owned(), bytes);
        }
    }

    /// Forgets all but the `live` manifests, and gives the metadata for their list's header.
    pub fn save(
        &mut self,
        live: &[ManifestFile],
        directory: &Location,
        uploads: &Uploads,
    ) -> Result<Vec<(&'static str, String)>> {
        let live: HashSet<_> = live.iter().map(name).collect();
        self.recent.retain(|name, _| live.contains(name.as_str()));
        self.filed.retain(|name, _| live.contains(name.as_str()));
        self.file.take_if(|_| self.filed.is_empty());
        if self.recent.values().map(Bytes::len).sum::<usize>() > MAX_RECENT {
            self.filed.extend(self.recent.drain());
            let name = self.file.insert(format!("{}-paths.index", uuid::Uuid::new_v4()));
            uploads.put(&directory.join(name), encode(&self.filed).into())?;
        }
        let recent = (RECENT_KEY, BASE64_STANDARD.encode(encode(&self.recent)));
        Ok(self.file.clone().map(|name| (FILE_KEY, name)).into_iter().chain([recent]).collect())
    }
}

/// Each name and its hashes, both after their lengths, and at the end a CRC-32.
fn encode(hashes: &Hashes) -> Vec<u8> {
    let mut bytes = Vec::new();
    for part in hashes.iter().flat_map(|(name, hashes)| [name.as_bytes(), hashes]) {
        bytes.extend((part.len() as u32).to_be_bytes());
        bytes.extend_from_slice(part);
    }
    bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
    bytes
}

fn decode(mut bytes: Bytes) -> Option<Hashes> {
    let checksum = bytes.split_off(bytes.len().checked_sub(4)?).get_u32();
    if checksum != crc32fast::hash(&bytes) {
        return None;
    }
    let part = |bytes: &mut Bytes| {
        let length = bytes.try_get_u32().ok()? as usize;
        (length <= bytes.len()).then(|| bytes.split_to(length))
    };
    let mut hashes = Hashes::new();
    while !bytes.is_empty() {
        hashes.insert(String::from_utf8(part(&mut bytes)?.into()).ok()?, part(&mut bytes)?);
    }
    Some(hashes)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_damaged_index_is_unknown_or_well_formed(at in 0..21usize, byte: u8) {
            let hashes = Hashes::from([("m.avr".to_owned(), Bytes::from_static(&[0, 0, 0, 1, 0, 0, 0, 2]))]);
            let mut bytes = encode(&hashes);
            let is_same = std::mem::replace(&mut bytes[at], byte) == byte;
            prop_assert_eq!(decode(bytes.clone().into()), is_same.then_some(hashes));
            // With a checksum that fits, whatever decodes must encode to as many bytes.
            bytes.truncate(21);
            bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
            prop_assert!(decode(bytes.into()).is_none_or(|decoded| encode(&decoded).len() == 25));
        }
    }
}
