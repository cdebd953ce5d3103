//! Deletes the copies that no kept version has, and keeps that from racing with a commit.
//!
//! A copy that is younger than the grace period is never deleted. But a sync may commit an older one
//! that no version has: one from a sync that was killed, or its own after a long repair. Before it
//! does, it puts a *lease* beside that copy, which makes the copy count as new.

use std::collections::HashSet;
use std::sync::Mutex;

use crate::clock::now_ms;
use crate::error::{Error, Result};
use crate::format::Mirror;
use crate::model::{CopyName, CopyTotals, Location, MirrorOptions};
use crate::parallel::{self, lock, take};
use crate::parquet_file::ParquetFile;
use crate::storage::{SPOOL_PREFIX, Storage};

const LEASE_ENDING: &str = ".lease";

/// The copies that staged versions have and the mirror's head lacks.
#[derive(Default)]
pub struct UncommittedCopies {
    /// Each with the time when it was written.
    copies: Mutex<Vec<(Location, i64)>>,
    written: Mutex<CopyTotals>,
}

impl UncommittedCopies {
    pub(super) fn add(&self, copy: &ParquetFile) {
        lock(&self.copies).push((copy.location.clone(), copy.modified_ms));
    }

    pub(super) fn count_written(&self, bytes: u64) {
        lock(&self.written).add(1, bytes);
    }

    /// The copies that have been written since the last call.
    pub fn take_written(&self) -> CopyTotals {
        take(&self.written)
    }

    /// Makes sure that they exist, and that no housekeeping deletes them before the next commit.
    pub fn secure(&self, storage: &Storage, options: &MirrorOptions) -> Result<()> {
        let mut copies = take(&self.copies);
        copies.retain(|(_, written_ms)| options.half_grace_has_passed(*written_ms, now_ms()));
        let copies: Vec<_> = copies.into_iter().map(|(location, _)| location).collect();
        let Some(first) = copies.first().cloned() else { return Ok(()) };
        parallel::for_each(&copies, Storage::small_read_threads(&first), |copy| {
            let lease = Location::from_normal_form(format!("{copy}{LEASE_ENDING}"));
            storage.put(&lease, Default::default())
        })?;
        if storage.all_exist(copies)? {
            return Ok(());
        }
        let directory = first.parent();
        Err(Error::Contention(format!(
            "housekeeping deleted a copy in {directory} before it was committed. \
             Try again, or pass a longer --grace-period"
        )))
    }
}

pub fn collect_garbage(storage: &Storage, root: &Location, mirror: &dyn Mirror) -> Result<()> {
    let Some(state) = mirror.state().filter(|state| state.options.repair.is_some()) else {
        return Ok(());
    };
    let directory = CopyName::directory(root);
    let cutoff_ms = now_ms() - state.options.grace_ms();
    if storage.list_with_times(&directory)?.iter().all(|file| file.modified_ms >= cutoff_ms) {
        return Ok(());
    }
    let Some(in_use) = mirror.copies_in_use()? else { return Ok(()) };

    // Reading the versions takes time, so the leases are listed afterwards.
    let (old, new): (Vec<_>, Vec<_>) =
        storage.list_with_times(&directory)?.into_iter().partition(|it| it.modified_ms < cutoff_ms);
    let leased: HashSet<_> =
        new.iter().filter_map(|it| it.name.strip_suffix(LEASE_ENDING)).collect();
    let mut garbage = Vec::new();
    for name in old.iter().map(|file| file.name.as_str()) {
        let location = directory.join(name);
        let is_garbage = match CopyName::of(&location, root) {
            Some(copy) => !in_use.contains(&copy) && !leased.contains(name),
            None => name.ends_with(LEASE_ENDING) || name.starts_with(SPOOL_PREFIX),
        };
        if is_garbage {
            garbage.push(location);
        }
    }
    storage.delete_all(garbage)
}
