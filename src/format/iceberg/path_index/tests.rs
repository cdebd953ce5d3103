use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::format::iceberg::tests::support::storage;
use crate::model::FileId;
use crate::storage::memory::{new_bucket, take_reads};

fn hash(number: u32) -> PathHash {
    FileId::of(&number.to_string()).path_hash()
}

/// Manifests with these numbers of parts. The parts have the paths from 0 on, `per_part` each.
fn manifests(part_counts: &[u64], per_part: usize) -> Vec<ManifestPaths> {
    let mut hashes = (0..).map(hash);
    let mut all = Vec::new();
    for (length, part_count) in (0..).zip(part_counts) {
        let boundary = |part| Boundary { offset: 100 * (part + 1) + length, inherited_rows: part };
        let mut paths =
            ManifestPaths::new(&ManifestFile { length, ..Default::default() }, boundary(0));
        for part in 1..=*part_count {
            paths.add_part(hashes.by_ref().take(per_part), boundary(part));
        }
        all.push(paths);
    }
    all
}

fn find_in(manifests: &[ManifestPaths], wanted: &PathHashes) -> Found {
    manifests.iter().map(|paths| paths.find(wanted)).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_file_finds_what_its_manifests_do(
        part_counts in prop::collection::vec(0..9u64, 0..9),
        per_part in 0..200usize,
        wanted in prop::collection::vec(0..5000u32, 0..20),
    ) {
        let manifests = manifests(&part_counts, per_part);
        let wanted = wanted.into_iter().map(hash).collect();
        let file = IndexFile::decode(IndexFile::encode(manifests.clone()).unwrap()).unwrap();
        let expected = find_in(&manifests, &wanted);
        prop_assert_eq!(&file.find(&wanted).unwrap(), &expected);
        prop_assert_eq!(find_in(&file.manifests().unwrap(), &wanted), expected);
    }

    #[test]
    fn a_damaged_file_is_right_or_unusable(at in 0..168usize, byte: u8, is_cut: bool) {
        let manifests = manifests(&[2, 1], 2);
        let mut bytes = IndexFile::encode(manifests.clone()).unwrap().to_vec();
        if is_cut { bytes.truncate(at) } else { bytes[at] = byte }
        let wanted = (0..6).map(hash).collect();
        let found = IndexFile::decode(bytes.into()).and_then(|file| file.find(&wanted));
        prop_assert!(found.is_none_or(|found| found == find_in(&manifests, &wanted)));
    }
}

#[test]
fn a_search_in_a_large_file_reads_its_directory_and_one_page() {
    let location = new_bucket().join("index");
    let manifests = manifests(&[20_000, 5], 4);
    storage().put(&location, IndexFile::encode(manifests.clone()).unwrap()).unwrap();

    let found = IndexFile::open(&storage(), &location).unwrap();
    let found = found.find(&PathHashes::from_iter([hash(80_009)])).unwrap();

    assert_eq!(found[&manifests[0].id].spans, []);
    assert_eq!(found[&manifests[1].id].ranges(), [0..101, 301..401]);
    assert_eq!(take_reads(&location).len(), 3);
}
