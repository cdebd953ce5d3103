//! Decides which table is looked at next.

use std::sync::{Arc, Condvar, Mutex, Weak};
use std::time::{Duration, Instant};

use crate::parallel::lock;
use crate::report::Status;

/// Ends a watch. Clones end the same one.
#[derive(Clone, Default)]
pub struct Stop(Arc<Mutex<(bool, Vec<Weak<Schedule>>)>>);

impl Stop {
    /// Makes the watch return once the syncs that are under way have ended.
    pub fn trigger(&self) {
        let (triggered, schedules) = &mut *lock(&self.0);
        *triggered = true;
        schedules.drain(..).filter_map(|schedule| schedule.upgrade()).for_each(|s| s.stop());
    }

    pub(super) fn reaches(&self, schedule: &Arc<Schedule>) {
        let (triggered, schedules) = &mut *lock(&self.0);
        if *triggered { schedule.stop() } else { schedules.push(Arc::downgrade(schedule)) }
    }
}

/// What the watcher remembers of a table between syncs.
#[derive(Default)]
pub struct Memory {
    pub last: Option<(Status, Option<String>)>,
    pub failures: u32,
}

struct Slot {
    /// `None` while a worker has it.
    memory: Option<Memory>,
    due: Option<Instant>,
}

pub struct Schedule {
    /// `None` once the watch is stopped.
    slots: Mutex<Option<Vec<Slot>>>,
    changed: Condvar,
}

impl Schedule {
    pub fn new(tables: usize) -> Self {
        let slot = |_| Slot { memory: Some(Memory::default()), due: Some(Instant::now()) };
        Self { slots: Mutex::new(Some((0..tables).map(slot).collect())), changed: Condvar::new() }
    }

    /// Waits for the table that has been due the longest, and hands it to this worker alone.
    pub fn next(&self) -> Option<(usize, Memory)> {
        let mut slots = lock(&self.slots);
        loop {
            let resting =
                slots.as_mut()?.iter_mut().enumerate().filter(|(_, s)| s.memory.is_some());
            let mut wait = Duration::from_secs(3600);
            if let Some((table, slot)) = resting.min_by_key(|(_, slot)| slot.due) {
                wait = slot
                    .due
                    .map_or(Duration::ZERO, |due| due.saturating_duration_since(Instant::now()));
                if wait.is_zero() {
                    slot.due = None;
                    return slot.memory.take().map(|memory| (table, memory));
                }
            }
            slots = self.changed.wait_timeout(slots, wait).unwrap_or_else(|e| e.into_inner()).0;
        }
    }

    /// Takes a table back from its worker. If it was woken meanwhile, it is due already.
    pub fn rest(&self, table: usize, memory: Memory, pause: Duration) {
        self.update(table, |slot| {
            slot.memory = Some(memory);
            slot.due.get_or_insert(Instant::now() + pause);
        });
    }

    pub fn wake(&self, table: usize) {
        let now = Instant::now();
        self.update(table, |slot| slot.due = Some(slot.due.map_or(now, |due| due.min(now))));
    }

    fn update(&self, table: usize, change: impl FnOnce(&mut Slot)) {
        if let Some(slot) = lock(&self.slots).as_mut().and_then(|slots| slots.get_mut(table)) {
            change(slot);
        }
        self.changed.notify_all();
    }

    fn stop(&self) {
        lock(&self.slots).take();
        self.changed.notify_all();
    }
}
