//! The tables that a watcher has, and whose turn is next.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use super::watched_table::WatchedTable;
use crate::catalog::TableName;
use crate::parallel::lock;
use crate::report::Report;

/// A longer pause could overflow an `Instant`.
const MAX_PAUSE: Duration = Duration::from_secs(1 << 30);

/// Ends a watch. Clones end the same one.
#[derive(Clone, Default)]
pub struct Stop(Arc<Mutex<StopState>>);

#[derive(Default)]
struct StopState {
    is_triggered: bool,
    schedulers: Vec<Weak<Scheduler>>,
}

impl Stop {
    /// Makes the watch return, once it has looked at every table one last time.
    pub fn trigger(&self) {
        let mut state = lock(&self.0);
        state.is_triggered = true;
        for scheduler in state.schedulers.drain(..).filter_map(|scheduler| scheduler.upgrade()) {
            scheduler.stop();
        }
    }

    pub(super) fn connect(&self, scheduler: &Arc<Scheduler>) {
        let mut state = lock(&self.0);
        if state.is_triggered {
            scheduler.stop();
        } else {
            state.schedulers.push(Arc::downgrade(scheduler));
        }
    }
}

#[derive(Default)]
pub struct Scheduler {
    state: Mutex<State>,
    /// Wakes the threads that wait for a turn.
    queue_changed: Condvar,
    /// Wakes the thread that waits to search again.
    stopped: Condvar,
}

/// One worker's exclusive use of a table.
pub(super) struct Turn {
    pub table: Arc<WatchedTable>,
    /// Whether an event or a notification has said that the table changed.
    pub was_woken: bool,
}

#[derive(Default)]
struct State {
    slots: BTreeMap<SlotKey, Slot>,
    /// The slots that wait for a turn, in the order in which they are due.
    queue: BTreeSet<(Instant, SlotKey)>,
    has_searched: bool,
    has_searched_completely: bool,
    /// Whether every table of the first search has had a turn.
    is_ready: bool,
    is_stopping: bool,
    has_lost_thread: bool,
    /// The sources that the last search could not turn into tables.
    search_failures: Vec<FailedSource>,
}

/// A source that cannot be searched, or a table whose name is taken.
#[derive(Clone)]
pub struct FailedSource {
    pub report: Report,
    pub name: Option<TableName>,
    pub since_ms: i64,
}

/// Marks its scheduler as unhealthy if a panic drops it.
pub(super) struct Alive<'a>(&'a Scheduler);

impl Drop for Alive<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            lock(&self.0.state).has_lost_thread = true;
        }
    }
}

/// The address of a slot's [`Table`](crate::discover::Table), which later searches return again.
type SlotKey = usize;

fn slot_key(watched: &WatchedTable) -> SlotKey {
    Arc::as_ptr(&watched.table).addr()
}

struct Slot {
    table: Arc<WatchedTable>,
    /// `None` during its turn.
    due: Option<Instant>,
    is_woken: bool,
    /// Whether it has had its last turn, after a stop.
    is_finished: bool,
}

impl State {
    fn schedule(&mut self, key: SlotKey, due: Instant) {
        let Some(slot) = self.slots.get_mut(&key) else { return };
        if let Some(previous) = slot.due.replace(due) {
            self.queue.remove(&(previous, key));
        }
        self.queue.insert((due, key));
    }

    fn add_new(&mut self, tables: Vec<Arc<WatchedTable>>) {
        for table in tables {
            let key = slot_key(&table);
            if let Entry::Vacant(entry) = self.slots.entry(key) {
                entry.insert(Slot { table, due: None, is_woken: true, is_finished: false });
                self.schedule(key, Instant::now());
            }
        }
        self.has_searched = true;
    }
}

impl Scheduler {
    pub fn tables(&self) -> Vec<Arc<WatchedTable>> {
        lock(&self.state).slots.values().map(|slot| slot.table.clone()).collect()
    }

    pub fn search_failures(&self) -> Vec<FailedSource> {
        lock(&self.state).search_failures.clone()
    }

    pub(super) fn set_search_failures(&self, failures: Vec<FailedSource>) {
        lock(&self.state).search_failures = failures;
    }

    pub(super) fn note_if_thread_dies(&self) -> Alive<'_> {
        Alive(self)
    }

    /// A dead worker's table would never have another turn, so only a restart helps.
    pub fn has_lost_thread(&self) -> bool {
        lock(&self.state).has_lost_thread
    }

    /// Whether a search has ever succeeded in full, so that an unknown name belongs to no table.
    pub fn knows_all_tables(&self) -> bool {
        lock(&self.state).has_searched_completely
    }

    /// Whether every table has had a turn. Once true, it stays true.
    pub fn is_ready(&self) -> bool {
        let mut state = lock(&self.state);
        if !state.is_ready && state.has_searched {
            state.is_ready = state.slots.values().all(|slot| slot.table.last_report().is_some());
        }
        state.is_ready
    }

    /// Adds those of `tables` that are new, after a search that may have missed some.
    pub(super) fn add_tables(&self, tables: Vec<Arc<WatchedTable>>) {
        lock(&self.state).add_new(tables);
        self.queue_changed.notify_all();
    }

    /// Adds those of `tables` that are new, and drops every table that is not among them.
    pub(super) fn replace_tables(&self, tables: Vec<Arc<WatchedTable>>) {
        let state = &mut *lock(&self.state);
        let kept: HashSet<_> = tables.iter().map(|table| slot_key(table)).collect();
        for (key, slot) in state.slots.extract_if(.., |key, _| !kept.contains(key)) {
            tracing::info!("{} is gone, and is no longer watched", slot.table.table.source);
            if let Some(due) = slot.due {
                state.queue.remove(&(due, key));
            }
        }
        state.add_new(tables);
        state.has_searched_completely = true;
        self.queue_changed.notify_all();
    }

    /// Waits until a table is due. After a stop every table is due once more, and then this
    /// returns `None`.
    pub(super) fn next_turn(&self) -> Option<Turn> {
        let mut state = lock(&self.state);
        loop {
            let is_stopping = state.is_stopping;
            let wait = match state.queue.first().copied() {
                None if is_stopping => return None,
                None => MAX_PAUSE,
                Some((due, key)) if is_stopping || due <= Instant::now() => {
                    state.queue.pop_first();
                    let Some(slot) = state.slots.get_mut(&key) else { continue };
                    slot.due = None;
                    slot.is_finished = is_stopping;
                    // Another worker must now wait for the table after this one.
                    self.queue_changed.notify_one();
                    let was_woken = std::mem::take(&mut slot.is_woken);
                    return Some(Turn { table: slot.table.clone(), was_woken });
                }
                Some((due, _)) => due.saturating_duration_since(Instant::now()),
            };
            let waited = self.queue_changed.wait_timeout(state, wait);
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// Puts a table back in the queue. If it was woken during its turn, it is due again at once.
    pub(super) fn end_turn(&self, table: &WatchedTable, pause: Duration) {
        let mut state = lock(&self.state);
        let key = slot_key(table);
        if let Some(slot) = state.slots.get(&key)
            && !slot.is_finished
        {
            let pause = if slot.is_woken { Duration::ZERO } else { pause.min(MAX_PAUSE) };
            state.schedule(key, Instant::now() + pause);
        }
    }

    /// Has a table synced as soon as a worker is free.
    pub fn wake(&self, table: &WatchedTable) {
        let mut state = lock(&self.state);
        let key = slot_key(table);
        let Some(slot) = state.slots.get_mut(&key) else { return };
        slot.is_woken = true;
        if let Some(due) = slot.due {
            state.schedule(key, due.min(Instant::now()));
            self.queue_changed.notify_one();
        }
    }

    /// Returns false as soon as the watch is stopped.
    pub(super) fn sleep_unless_stopped(&self, time: Duration) -> bool {
        let waited =
            self.stopped.wait_timeout_while(lock(&self.state), time, |state| !state.is_stopping);
        !waited.unwrap_or_else(PoisonError::into_inner).0.is_stopping
    }

    fn stop(&self) {
        lock(&self.state).is_stopping = true;
        self.queue_changed.notify_all();
        self.stopped.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_thread_that_panics_is_lost() {
        let scheduler = Scheduler::default();
        drop(scheduler.note_if_thread_dies());
        assert!(!scheduler.has_lost_thread());
        let died = crate::parallel::catch_panic::<()>(|| {
            let _alive = scheduler.note_if_thread_dies();
            panic!("a worker's fault");
        });
        assert!(died.is_err() && scheduler.has_lost_thread());
    }
}
