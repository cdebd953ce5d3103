//! Expires a mirror's old commits, and deletes the deletion vectors that only they referred to.

use std::collections::{BTreeMap, HashSet};
use std::ops::{Range, RangeInclusive};
use std::sync::Mutex;

use uuid::Uuid;

use super::state::VersionState;
use super::vectors::VECTOR_DIRECTORIES;
use crate::clock::now_ms;
use crate::error::Result;
use crate::format::delta::checkpoint::AddFields;
use crate::format::delta::commit::JsonFile;
use crate::format::delta::log::{self, Listing};
use crate::format::delta::snapshot::{Replay, Snapshot};
use crate::model::{Location, Resolver, Retention};
use crate::parallel::{self, lock};
use crate::storage::{SPOOL_PREFIX, Storage};

pub fn collect_garbage(storage: &Storage, paths: &Resolver, state: &VersionState) -> Result<()> {
    let root = &paths.root;
    let grace_start_ms = now_ms() - state.common.options.grace_ms();
    let log_directory = log::directory(root);
    let log_files = storage.list_with_times(&log_directory)?.into_iter();
    let times = ModificationTimes(log_files.map(|file| (file.name, file.modified_ms)).collect());

    // Vectors are listed before the commits, so that every commit that refers to one is seen.
    let mut old_vectors = Vec::new();
    for directory in VECTOR_DIRECTORIES.map(|name| root.join(name)) {
        for file in storage.list_with_times(&directory)? {
            let is_vector = is_uuid_between(&file.name, "deletion_vector_", ".bin");
            if is_vector && file.modified_ms < grace_start_ms {
                old_vectors.push(directory.join(&file.name));
            }
        }
    }
    let log = Listing::read(storage, root, 0)?;
    let Some(head) = log.head() else { return Ok(()) };

    // Commits from before a takeover are not ours to delete.
    let first_own = state.delta.first_version();
    let cut = state
        .common
        .retention()
        .and_then(|retention| newest_expired_checkpoint(&log, &times, retention, grace_start_ms));
    let oldest_kept = match cut {
        Some(version) => version,
        None => log.oldest_readable(first_own, head)?,
    };
    if !old_vectors.is_empty() {
        let in_use = vectors_in_use(storage, paths, &log, oldest_kept..=head)?;
        old_vectors.retain(|file| !in_use.contains(file.name()));
    }
    let oldest_listed = log.commits.first().copied().unwrap_or(0);
    delete_versions(storage, &log, first_own.max(oldest_listed)..oldest_kept)?;

    let mut garbage = old_vectors;
    for (name, modified_ms) in &times.0 {
        if is_uuid_between(name, SPOOL_PREFIX, ".tmp") && *modified_ms < grace_start_ms {
            garbage.push(log_directory.join(name));
        }
    }
    storage.delete_all(garbage)
}

/// When each file in the log's directory was written, by name.
struct ModificationTimes(BTreeMap<String, i64>);

impl ModificationTimes {
    fn is_before(&self, file: &Location, time_ms: i64) -> bool {
        self.0.get(file.name()).is_some_and(|modified_ms| *modified_ms < time_ms)
    }
}

fn is_uuid_between(name: &str, prefix: &str, suffix: &str) -> bool {
    let id = name.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix));
    id.is_some_and(|id| Uuid::try_parse(id).is_ok())
}

/// The checkpoint at which the log can be cut. All versions before it are beyond the retention, and
/// were superseded before the grace period began.
fn newest_expired_checkpoint(
    log: &Listing,
    times: &ModificationTimes,
    retention: Retention,
    grace_start_ms: i64,
) -> Option<u64> {
    let head = log.head()?;
    for (&version, parts) in log.checkpoints.iter().rev() {
        let commit = log::commit_file(&log.root, version);
        let is_beyond_retention = head - version + 1 >= retention.max_versions
            || times.is_before(&commit, now_ms() - retention.max_age_ms);
        let is_past_grace = times.is_before(&commit, grace_start_ms)
            && parts.iter().all(|part| times.is_before(part, grace_start_ms));
        if is_beyond_retention && is_past_grace {
            return Some(version);
        }
    }
    None
}

/// The names of the deletion vector files that any of `versions` refers to.
fn vectors_in_use(
    storage: &Storage,
    paths: &Resolver,
    log: &Listing,
    versions: RangeInclusive<u64>,
) -> Result<HashSet<String>> {
    let names = Mutex::new(HashSet::new());
    let collect = |replay: Replay| {
        replay.scan(storage, paths, AddFields::WithoutStats, &|adds, log_file| {
            for vector in adds.iter().filter_map(|(_, add)| add.deletion_vector.as_ref()) {
                if let Some(location) = vector.location(paths, log_file)? {
                    lock(&names).insert(location.name().to_owned());
                }
            }
            Ok(())
        })
    };
    let (oldest, head) = versions.into_inner();
    collect(Snapshot::load(storage, paths, log, oldest)?.replay)?;
    parallel::for_each(oldest + 1..=head, Storage::small_read_threads(&paths.root), |version| {
        collect(Replay::of_commit(JsonFile::read_commit(storage, paths, version)?))
    })?;
    Ok(parallel::into_inner(names))
}

/// Deletes the oldest first, so that the log never has a gap.
fn delete_versions(storage: &Storage, log: &Listing, versions: Range<u64>) -> Result<()> {
    for version in versions {
        if log.checkpoints.contains_key(&version) {
            storage.delete(&log::checkpoint_file(&log.root, version))?;
        }
        if log.checksums.contains(&version) {
            storage.delete(&log::checksum_file(&log.root, version))?;
        }
        if log.commits.contains(&version) {
            storage.delete(&log::commit_file(&log.root, version))?;
        }
    }
    Ok(())
}
