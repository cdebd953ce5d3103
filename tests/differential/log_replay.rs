//! Our replay of a Delta log finds the files that `delta_kernel` finds. What we found is read from
//! the Iceberg mirror.

use std::path::{Path, PathBuf};

use fastrand::Rng;
use serde_json::json;
use tempfile::{TempDir, tempdir};

use crate::support::delta::{Checkpoints, DeltaTable, kernel};
use crate::support::iceberg::{local_path, reader};
use crate::support::live_files::assert_same_files;
use crate::support::random::for_each_seed;
use crate::support::{lakemirror, schemas};

/// Eight seeds give each kind of checkpoint with each format version.
const SEEDS: u64 = 8;

struct Case {
    directory: TempDir,
    table: DeltaTable,
    format_version: &'static str,
}

impl Case {
    /// A table with up to three partition columns, and a few files in version 1.
    fn new(seed: u64, rng: &mut Rng) -> Self {
        let count = rng.usize(..=3);
        let partition_types = rng.choose_multiple(schemas::shared_types(), count);
        let (directory, schema) = (tempdir().unwrap(), schemas::schema(&partition_types, &[]));
        let checkpoints = Checkpoints::ALL[seed as usize % 4];
        let root = directory.path().join("source");
        let mut table = DeltaTable::create(&root, &schema, count, checkpoints);
        table.append(rng, 4);
        Self { directory, table, format_version: ["2", "3"][seed as usize / 4 % 2] }
    }

    fn commit(&mut self, rng: &mut Rng) {
        self.table.commit_random_changes(rng);
        if self.table.version.is_multiple_of(3) {
            self.table.write_checkpoint();
        }
    }

    /// Syncs the mirror of this name, and returns its directory.
    fn sync(&self, name: &str, history: &str) -> PathBuf {
        let mirror = self.directory.path().join(name);
        let options = ["--format-version", self.format_version, "--history", history];
        let options = [&options[..], &["--partition-timezone", "UTC"]].concat();
        lakemirror::sync(&self.table.root, &mirror, &options);
        mirror
    }

    /// Asserts that the mirror has a snapshot for each of `versions`, with the kernel's files.
    fn assert_mirrors(&self, mirror: &Path, versions: impl IntoIterator<Item = u64>) {
        let mirror = reader::load(mirror);
        let snapshots = reader::mirrored_versions(&mirror);
        let mirrored = Vec::from_iter(snapshots.iter().map(|(version, _)| *version));
        assert_eq!(mirrored, Vec::from_iter(versions));
        for (version, snapshot) in snapshots {
            println!("version {version}");
            let expected = kernel::live_files(&self.table.root, version);
            assert_same_files(&reader::live_files(&mirror, &snapshot), &expected);
        }
    }
}

#[test]
fn a_first_sync_at_each_version() {
    for_each_seed(SEEDS, |seed, rng| {
        let mut case = Case::new(seed, rng);
        for _ in 0..6 {
            case.commit(rng);
            let version = case.table.version;
            case.assert_mirrors(&case.sync(&format!("mirror-{version}"), "latest"), [version]);
        }
    });
}

#[test]
fn a_first_sync_of_the_whole_history() {
    for_each_seed(SEEDS, |seed, rng| {
        let mut case = Case::new(seed, rng);
        (0..5).for_each(|_| case.commit(rng));
        case.assert_mirrors(&case.sync("mirror", "all"), 0..=case.table.version);
    });
}

#[test]
fn later_syncs_of_one_or_more_commits() {
    for_each_seed(SEEDS, |seed, rng| {
        let mut case = Case::new(seed, rng);
        let mirror = case.sync("mirror", "latest");
        for commit_count in [1, 3, 1, 2] {
            (0..commit_count).for_each(|_| case.commit(rng));
            case.sync("mirror", "latest");
        }
        case.assert_mirrors(&mirror, 1..=case.table.version);
    });
}

#[test]
fn first_and_later_syncs_after_the_log_has_expired() {
    for_each_seed(SEEDS, |seed, rng| {
        let mut case = Case::new(seed, rng);
        case.sync("old", "latest");
        (0..4).for_each(|_| case.table.commit_random_changes(rng));
        case.table.expire_log();
        (0..2).for_each(|_| case.table.commit_random_changes(rng));
        let expected = kernel::live_files(&case.table.root, case.table.version);
        for name in ["old", "new"] {
            assert_same_files(&reader::current_live_files(&case.sync(name, "latest")), &expected);
        }
    });
}

/// Readers match a `remove` to an `add` by the text of their paths.
#[test]
fn a_remove_that_spells_the_path_differently_removes_nothing() {
    let rng = &mut Rng::with_seed(0);
    let mut case = Case::new(0, rng);
    let action = case.table.add_new_file(rng);
    let path = action["add"]["path"].as_str().unwrap().replace(".parquet", "%2Eparquet");
    case.table.commit(&[action]);
    case.table.commit(&[json!({"remove": {"path": path, "dataChange": true}})]);

    let [before, added, removed] = [1, 2, 3].map(|v| kernel::live_files(&case.table.root, v));
    assert_eq!(added.len(), before.len() + 1);
    assert_same_files(&removed, &added);
    assert_same_files(&reader::current_live_files(&case.sync("mirror", "latest")), &removed);
}

#[test]
#[should_panic(expected = "the live files differ")]
fn the_comparison_notices_a_mirror_that_was_tampered_with() {
    let rng = &mut Rng::with_seed(0);
    let mut case = Case::new(0, rng);
    case.table.append(rng, 1);
    let mirror = case.sync("mirror", "all");
    let snapshots = reader::mirrored_versions(&reader::load(&mirror));
    let list = |version: usize| local_path(snapshots[version].1.manifest_list());
    std::fs::copy(list(1), list(2)).unwrap();
    case.assert_mirrors(&mirror, 0..=2);
}
