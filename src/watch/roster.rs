//! The tables that a watcher has in hand, and which of them is looked at next.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Arc, Condvar, Mutex, Weak};
use std::time::{Duration, Instant};

use crate::parallel::lock;
use crate::sync::Job;

/// Ends a watch. Clones end the same one.
#[derive(Clone, Default)]
pub struct Stop(Arc<Mutex<(bool, Vec<Weak<Roster>>)>>);

impl Stop {
    /// Makes the watch return, once it has looked at every table one last time.
    pub fn trigger(&self) {
        let (triggered, rosters) = &mut *lock(&self.0);
        *triggered = true;
        rosters.drain(..).filter_map(|roster| roster.upgrade()).for_each(|roster| roster.stop());
    }

    pub(super) fn reaches(&self, roster: &Arc<Roster>) {
        let (triggered, rosters) = &mut *lock(&self.0);
        if *triggered { roster.stop() } else { rosters.push(Arc::downgrade(roster)) }
    }
}

struct Slot {
    job: Arc<Job>,
    /// When its turn is. `None` while a worker has it.
    due: Option<Instant>,
    /// Whether something has said that it changed, so that its next turn is at once and is a sync.
    is_woken: bool,
    /// Whether it has had its turn since the stop.
    is_done: bool,
}

#[derive(Default)]
struct Tables {
    slots: BTreeMap<usize, Slot>,
    /// The slots that have a `due`, by it.
    queue: BTreeSet<(Instant, usize)>,
    /// Whether a search has ended, and whether one has without a failure.
    is_searched: bool,
    is_known: bool,
    /// Whether every table of that search has had a turn.
    is_ready: bool,
    is_stopping: bool,
}

#[derive(Default)]
pub struct Roster {
    tables: Mutex<Tables>,
    /// For workers, and for the thread that searches.
    changed: Condvar,
    stopped: Condvar,
}

/// A job's identity in the roster.
fn key(job: &Arc<Job>) -> usize {
    Arc::as_ptr(job).addr()
}

impl Tables {
    fn schedule(&mut self, key: usize, due: Instant) {
        if let Some(slot) = self.slots.get_mut(&key) {
            slot.due.replace(due).map(|old| self.queue.remove(&(old, key)));
            self.queue.insert((due, key));
        }
    }
}

impl Roster {
    pub fn jobs(&self) -> Vec<Arc<Job>> {
        lock(&self.tables).slots.values().map(|slot| slot.job.clone()).collect()
    }

    /// Whether the tables have been found, so that a name that is absent is of no table.
    pub fn is_known(&self) -> bool {
        lock(&self.tables).is_known
    }

    pub fn is_ready(&self) -> bool {
        let tables = &mut *lock(&self.tables);
        tables.is_ready = tables.is_ready
            || (tables.is_searched
                && tables.slots.values().all(|slot| slot.job.last_report().is_some()));
        tables.is_ready
    }

    /// Takes on the jobs that are new. If `is_complete`, drops those that are not given.
    pub(super) fn update(&self, jobs: &[Arc<Job>], is_complete: bool) {
        let tables = &mut *lock(&self.tables);
        let given: HashSet<_> = jobs.iter().map(key).collect();
        for (key, slot) in tables.slots.extract_if(.., |key, _| is_complete && !given.contains(key))
        {
            tracing::info!("{} is gone, and is no longer watched", slot.job.source());
            slot.due.map(|due| tables.queue.remove(&(due, key)));
        }
        for job in jobs {
            if let Entry::Vacant(new) = tables.slots.entry(key(job)) {
                new.insert(Slot { job: job.clone(), due: None, is_woken: true, is_done: false });
                tables.schedule(key(job), Instant::now());
            }
        }
        (tables.is_searched, tables.is_known) = (true, tables.is_known || is_complete);
        self.changed.notify_all();
    }

    /// Waits for the table that has been due the longest, and hands it to this worker alone, with
    /// whether it was woken. `None` once a stop has given every table its last turn.
    pub(super) fn next(&self) -> Option<(Arc<Job>, bool)> {
        let mut tables = lock(&self.tables);
        loop {
            let (is_stopping, first) = (tables.is_stopping, tables.queue.first().copied());
            let wait = first.map(|(due, _)| due.saturating_duration_since(Instant::now()));
            if let Some((_, key)) = first.filter(|_| is_stopping || wait == Some(Duration::ZERO)) {
                tables.queue.pop_first();
                let Some(slot) = tables.slots.get_mut(&key) else { continue };
                (slot.due, slot.is_done) = (None, is_stopping);
                // Another worker now waits for the table after this one.
                self.changed.notify_one();
                return Some((slot.job.clone(), std::mem::take(&mut slot.is_woken)));
            }
            if is_stopping {
                return None;
            }
            let wait = wait.unwrap_or(Duration::from_secs(3600));
            tables = self.changed.wait_timeout(tables, wait).unwrap_or_else(|e| e.into_inner()).0;
        }
    }

    /// Takes a table back from its worker, which then asks for the next.
    pub(super) fn rest(&self, job: &Arc<Job>, pause: Duration) {
        let mut tables = lock(&self.tables);
        if let Some(slot) = tables.slots.get(&key(job)).filter(|slot| !slot.is_done) {
            let pause = if slot.is_woken {
                Duration::ZERO
            } else {
                pause.min(Duration::from_secs(1 << 30))
            };
            tables.schedule(key(job), Instant::now() + pause);
        }
    }

    /// Has a table synced at once.
    pub fn wake(&self, job: &Arc<Job>) {
        let mut tables = lock(&self.tables);
        let Some(slot) = tables.slots.get_mut(&key(job)) else { return };
        slot.is_woken = true;
        if let Some(due) = slot.due {
            tables.schedule(key(job), due.min(Instant::now()));
            self.changed.notify_one();
        }
    }

    /// Sleeps, unless the watch is stopped first. False if it is.
    pub(super) fn pause(&self, time: Duration) -> bool {
        let waited =
            self.stopped.wait_timeout_while(lock(&self.tables), time, |tables| !tables.is_stopping);
        !waited.unwrap_or_else(|e| e.into_inner()).0.is_stopping
    }

    fn stop(&self) {
        lock(&self.tables).is_stopping = true;
        self.changed.notify_all();
        self.stopped.notify_all();
    }
}
