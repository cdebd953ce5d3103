//! Expires a mirror's old commits, and deletes the deletion vectors that only they referred to.

use crate::model::Location;
use std::collections::{BTreeMap, HashSet};
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;

use super::DeltaState;
use super::draft::VECTOR_PREFIX;
use crate::clock::now_ms;
use crate::error::Result;
use crate::format::delta::checkpoint::Detail;
use crate::format::delta::commit::JsonFile;
use crate::format::delta::commit::PathMatching;
use crate::format::delta::log::{self, Listing};
use crate::format::delta::snapshot::{Replay, Snapshot};
use crate::model::State;
use crate::model::{Resolver, Retention};
use crate::parallel::{self, lock, take};
use crate::storage::{SPOOL_PREFIX, Storage};

fn is_ours(name: &str, start: &str, end: &str) -> bool {
    let id = name.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    id.is_some_and(|id| uuid::Uuid::try_parse(id).is_ok())
}

pub fn collect_garbage(
    storage: &Storage,
    paths: &Resolver,
    state: &State,
    delta_state: &DeltaState,
) -> Result<()> {
    let (root, before_ms) = (&paths.root, now_ms() - state.options.grace_ms());
    let (directory, vectors) = (log::directory(root), root.join(VECTOR_PREFIX));
    let dated: BTreeMap<_, _> = storage
        .list_with_times(&directory)?
        .into_iter()
        .map(|file| (file.name, file.modified_ms))
        .collect();
    let is_older =
        |file: &Location, time| dated.get(file.name()).is_some_and(|modified| *modified < time);
    // Vectors are listed before the log, so that the log has every commit that refers to an old one.
    let mut old_vectors = storage.list_with_times(&vectors)?;
    old_vectors.retain(|file| {
        file.modified_ms < before_ms && is_ours(&file.name, "deletion_vector_", ".bin")
    });
    let log = Listing::read(storage, root, 0)?;
    let Some(head) = log.head() else { return Ok(()) };

    // The log is cut at a checkpoint. The versions before it are beyond the count or the age, and
    // were superseded over a grace period ago.
    let is_expired = |version: u64| {
        let commit = log::commit_file(root, version);
        let is_beyond = |Retention { max_versions: count, max_age_ms: age_ms }| {
            head - version + 1 >= count || is_older(&commit, now_ms() - age_ms)
        };
        state.retention().is_some_and(is_beyond) && is_older(&commit, before_ms)
    };
    let is_usable = |(version, files): &(&u64, &Vec<Location>)| {
        is_expired(**version) && files.iter().all(|f| is_older(f, before_ms))
    };
    let oldest = match log.checkpoints.iter().rev().find(is_usable) {
        Some((version, _)) => *version,
        None => log.oldest_readable(delta_state.first_version(), head)?,
    };

    let kept = Mutex::new(HashSet::new());
    let keep = |replay: Replay| {
        replay.scan(storage, paths, Detail::Keys, &|adds, file| {
            for vector in adds.iter().filter_map(|(_, add)| add.deletion_vector.as_ref()) {
                let location = vector.location(paths, file)?;
                lock(&kept).extend(location.map(|location| location.name().to_owned()));
            }
            Ok(())
        })
    };
    if !old_vectors.is_empty() {
        keep(Snapshot::load(storage, paths, &log, oldest)?.replay)?;
        parallel::map(oldest + 1..=head, Storage::width(root), |version| {
            let commit = JsonFile::read(
                storage,
                paths,
                PathMatching::ByLocation,
                log::commit_file(root, version),
                &AtomicUsize::new(usize::MAX),
            )?;
            keep(Replay::of_commit(commit))
        })?;
    }

    // Oldest first, so that the log never has a hole. What was there before a takeover is not ours.
    for version in
        delta_state.first_version().max(log.commits.first().copied().unwrap_or(0))..oldest
    {
        if log.checkpoints.contains_key(&version) {
            storage.delete(&log::checkpoint_file(root, version))?;
        }
        if log.checksums.contains(&version) {
            storage.delete(&log::checksum_file(root, version))?;
        }
        if log.commits.contains(&version) {
            storage.delete(&log::commit_file(root, version))?;
        }
    }
    let kept = take(&kept);
    let unused = old_vectors
        .into_iter()
        .filter(|file| !kept.contains(&file.name))
        .map(|file| vectors.join(file.name));
    let abandoned = dated
        .iter()
        .filter(|(name, modified)| is_ours(name, SPOOL_PREFIX, ".tmp") && **modified < before_ms);
    let files = unused.chain(abandoned.map(|(name, _)| directory.join(name)));
    storage.delete_all(files.collect())
}
