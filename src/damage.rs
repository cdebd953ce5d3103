//! Damaged copies of tables that we make must give an error or a mirror, and never a panic.
//!
//! These syncs go through the decoders of commits, statistics, vectors, metadata files and Avro.
//! `DAMAGE_CASES=N` makes a long run.

use std::fs;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::{Format, Options, Status};

#[derive(Debug, Clone)]
enum Damage {
    Cut(Index),
    Overwrite(Index, Vec<u8>),
    Insert(Index, Vec<u8>),
    Remove(Index, usize),
}

fn damage() -> impl Strategy<Value = Damage> {
    let tokens = [
        &b"\xff\xff\xff\xff\xff\xff\xff\xff\x7f"[..],
        b"99999999999999999999",
        b"-1",
        b"null",
        b"[[",
        b"\\",
        b"\0",
    ];
    let bytes = || {
        prop_oneof![
            prop::collection::vec(any::<u8>(), 1..4),
            prop::sample::select(tokens.map(<[u8]>::to_vec).to_vec())
        ]
    };
    prop_oneof![
        1 => any::<Index>().prop_map(Damage::Cut),
        6 => (any::<Index>(), bytes()).prop_map(|(at, bytes)| Damage::Overwrite(at, bytes)),
        2 => (any::<Index>(), bytes()).prop_map(|(at, bytes)| Damage::Insert(at, bytes)),
        1 => (any::<Index>(), 1..40usize).prop_map(|(at, length)| Damage::Remove(at, length)),
    ]
}

impl Damage {
    fn apply(&self, bytes: &mut Vec<u8>) {
        let (at, removed, added) = match self {
            Self::Cut(at) => (at, usize::MAX, &[][..]),
            Self::Overwrite(at, new) => (at, new.len(), &new[..]),
            Self::Insert(at, new) => (at, 0, &new[..]),
            Self::Remove(at, length) => (at, *length, &[][..]),
        };
        let at = at.index(bytes.len() + 1);
        bytes.splice(at..at.saturating_add(removed).min(bytes.len()), added.iter().copied());
    }
}

fn files(directory: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let mut all: Vec<_> =
        paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect();
    // Some names are random, so only their kinds and sizes give the same order in every run.
    all.sort_by_key(|file| {
        (file.extension().map(ToOwned::to_owned), file.metadata().unwrap().len())
    });
    all
}

fn orders(scratch: &Path) -> PathBuf {
    let (fixture, copy) = (
        Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/delta/orders"),
        scratch.join("orders"),
    );
    for file in files(&fixture).iter().filter(|file| !file.starts_with(fixture.join("_iceberg"))) {
        let to = copy.join(file.strip_prefix(&fixture).unwrap());
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        fs::copy(file, to).unwrap();
    }
    copy
}

/// Damages one of `victims` at a time, and has `source` read in whole.
fn survives(source: &Path, victims: &[PathBuf]) {
    let options = Options { dry_run: true, ..Options::default() };
    let read = || crate::sync(source.to_str().unwrap(), &options).unwrap();
    assert_eq!(read().status, Status::Planned, "{:?}", read());
    let cases = std::env::var("DAMAGE_CASES").map_or(300, |cases| cases.parse().unwrap());
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let failures = std::cell::Cell::new(0);
    let outcome = TestRunner::new(config).run(
        &(any::<Index>(), prop::collection::vec(damage(), 1..3)),
        |(victim, damages)| {
            let victim = victim.get(victims);
            let sound = fs::read(victim).unwrap();
            let mut damaged = sound.clone();
            damages.iter().for_each(|damage| damage.apply(&mut damaged));
            fs::write(victim, damaged).unwrap();
            let report = read();
            fs::write(victim, sound).unwrap();
            failures.set(failures.get() + u32::from(!report.is_success()));
            let error = report.error.unwrap_or_default();
            prop_assert!(!error.starts_with("internal error"), "{}: {error}", victim.display());
            Ok(())
        },
    );
    outcome.unwrap();
    assert!(failures.get() > cases / 10, "most damage went unread");
}

#[test]
fn a_delta_log_and_its_deletion_vectors() {
    let scratch = tempfile::tempdir().unwrap();
    let table = orders(scratch.path());
    survives(&table, &files(&table));
}

/// One of our Iceberg mirrors, without the marks that would keep it from being a source.
fn iceberg_source(scratch: &Path, format_version: u8) -> PathBuf {
    let (table, source) = (orders(scratch), scratch.join("iceberg"));
    let target = Some(source.to_str().unwrap().to_owned());
    let options = Options {
        target,
        to: Some(Format::Iceberg),
        format_version: Some(format_version),
        ..Options::default()
    };
    assert_eq!(crate::sync(table.to_str().unwrap(), &options).unwrap().status, Status::Synced);
    let head = source.join("metadata/v1.metadata.json");
    fs::write(&head, fs::read_to_string(&head).unwrap().replace("lakemirror.", "other.")).unwrap();
    source
}

#[test]
fn iceberg_metadata_and_position_deletes() {
    let scratch = tempfile::tempdir().unwrap();
    let source = iceberg_source(scratch.path(), 2);
    survives(&source, &files(&source));
}

#[test]
fn iceberg_metadata_and_deletion_vectors() {
    let scratch = tempfile::tempdir().unwrap();
    let source = iceberg_source(scratch.path(), 3);
    survives(&source, &files(&source));
}
