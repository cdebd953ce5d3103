//! The path index tells which manifests may list a data file, so that a commit reads only those.
//!
//! For each manifest it has the sorted 32-bit hashes of the paths of its live data files. For a
//! delete manifest, those are the data files that it deletes from. The hashes of recent manifests
//! are stored in the manifest list's header. When they grow too large, all hashes move to an index
//! file, which the header names.
//!
//! The index is only a cache. A manifest that it lacks is read, and then added to it.

use std::collections::{HashMap, HashSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::{Buf, Bytes};

use super::files::Files;
use crate::error::Result;
use crate::format::iceberg::avro::Header;
use crate::format::iceberg::manifest_list::ManifestFile;
use crate::model::{FileId, Generation, Location};
use crate::storage::Uploads;

/// The key, in a manifest list's header, of the index file's name.
const FILE_KEY: &str = "lakemirror.index-file";
/// The key, in a manifest list's header, of the hashes that are not in the index file.
const HASHES_KEY: &str = "lakemirror.index";

/// Every commit writes the header, and a full header has the whole index file written again. The sum
/// of both is least if the header holds about the square root of the file.
fn max_bytes_in_header(bytes_in_file: usize) -> usize {
    (16 * bytes_in_file.isqrt()).clamp(2 << 10, 32 << 10)
}

/// The hash of a path. It is big-endian, so that its bytes sort as the number does.
pub type PathHash = [u8; 4];

/// The sorted hashes of each manifest, by the manifest's file name.
type HashesByManifest = HashMap<String, Bytes>;

pub fn path_hash(file: FileId) -> PathHash {
    file.short().to_be_bytes()
}

#[derive(Clone, Default)]
pub struct PathIndex {
    /// The name of the index file, which is in the metadata directory.
    file_name: Option<String>,
    in_file: HashesByManifest,
    in_header: HashesByManifest,
}

impl PathIndex {
    /// Loads the index of the manifest list that has this header. A part that cannot be read is
    /// left out.
    pub fn load(header: &Header, directory: &Location, files: &Files) -> Self {
        let mut index = Self::default();
        if let Some(name) = Self::file_name(header)
            && let Ok(bytes) = files.get(&directory.join(name))
            && let Some(hashes) = decode(bytes)
        {
            index.file_name = Some(name.to_owned());
            index.in_file = hashes;
        }
        if let Some(text) = header.text(HASHES_KEY)
            && let Ok(bytes) = BASE64_STANDARD.decode(text)
        {
            index.in_header = decode(bytes.into()).unwrap_or_default();
        }
        index
    }

    /// The name of the index file that a manifest list's header refers to.
    pub fn file_name(header: &Header) -> Option<&str> {
        header.text(FILE_KEY)
    }

    fn hashes(&self, manifest: &ManifestFile) -> Option<&[PathHash]> {
        let name = manifest.location.name();
        let bytes = self.in_header.get(name).or_else(|| self.in_file.get(name))?;
        Some(bytes.as_chunks().0)
    }

    /// Whether a manifest may list a path with one of the `wanted` hashes, which must be sorted.
    pub fn may_list_any(&self, manifest: &ManifestFile, wanted: &[PathHash]) -> bool {
        let Some(listed) = self.hashes(manifest) else { return true };
        let (few, many) =
            if wanted.len() < listed.len() { (wanted, listed) } else { (listed, wanted) };
        few.iter().any(|hash| many.binary_search(hash).is_ok())
    }

    /// Does nothing if the index has the manifest already.
    pub fn add(&mut self, manifest: &ManifestFile, mut hashes: Vec<PathHash>) {
        if self.hashes(manifest).is_none() {
            hashes.sort_unstable_by_key(|hash| u32::from_be_bytes(*hash));
            let name = manifest.location.name().to_owned();
            self.in_header.insert(name, Bytes::copy_from_slice(hashes.as_flattened()));
        }
    }

    /// Forgets all but these manifests, and uploads an index file if one is due. Returns the
    /// metadata for the header of the manifests' list.
    pub fn save(
        &mut self,
        manifests: &[ManifestFile],
        directory: &Location,
        generation: Generation,
        uploads: &Uploads,
    ) -> Result<Vec<(&'static str, String)>> {
        let names: HashSet<_> = manifests.iter().map(|manifest| manifest.location.name()).collect();
        self.in_header.retain(|name, _| names.contains(name.as_str()));
        self.in_file.retain(|name, _| names.contains(name.as_str()));
        if self.in_file.is_empty() {
            self.file_name = None;
        }
        let bytes = |hashes: &HashesByManifest| hashes.values().map(Bytes::len).sum();
        if bytes(&self.in_header) > max_bytes_in_header(bytes(&self.in_file)) {
            self.in_file.extend(self.in_header.drain());
            let name = self.file_name.insert(format!("{}-paths.index", generation.new_file_id()));
            uploads.put(&directory.join(name), encode(&self.in_file).into())?;
        }
        let mut metadata = vec![(HASHES_KEY, BASE64_STANDARD.encode(encode(&self.in_header)))];
        if let Some(name) = &self.file_name {
            metadata.push((FILE_KEY, name.clone()));
        }
        Ok(metadata)
    }
}

/// Writes each manifest's name and its hashes, both after their lengths, and ends with a CRC-32.
fn encode(manifests: &HashesByManifest) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (name, hashes) in manifests {
        for part in [name.as_bytes(), hashes] {
            bytes.extend((part.len() as u32).to_be_bytes());
            bytes.extend_from_slice(part);
        }
    }
    bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
    bytes
}

fn decode(mut bytes: Bytes) -> Option<HashesByManifest> {
    let checksum = bytes.split_off(bytes.len().checked_sub(size_of::<u32>())?).get_u32();
    if checksum != crc32fast::hash(&bytes) {
        return None;
    }
    let mut manifests = HashesByManifest::new();
    while !bytes.is_empty() {
        let name = String::from_utf8(take_part(&mut bytes)?.into()).ok()?;
        manifests.insert(name, take_part(&mut bytes)?);
    }
    Some(manifests)
}

fn take_part(bytes: &mut Bytes) -> Option<Bytes> {
    let length = bytes.try_get_u32().ok()? as usize;
    (length <= bytes.len()).then(|| bytes.split_to(length))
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
            let two_hashes = Bytes::from_static(&[0, 0, 0, 1, 0, 0, 0, 2]);
            let hashes = HashesByManifest::from([("m.avr".to_owned(), two_hashes)]);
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
