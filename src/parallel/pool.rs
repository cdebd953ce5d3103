//! The one thread pool, which all tables share.
//!
//! Its threads compute, and they also wait for storage. So that a store which hangs for one table
//! cannot hold up another, work is never queued behind other work: the calling thread always does
//! the work itself, and pool threads only help it, as far as any are free. For the same reason a
//! caller may hold a lock, and calls may nest.

use std::cell::Cell;
use std::sync::{Mutex, OnceLock, RwLock};

use rayon::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

use super::lock;

/// The most threads that the pool ever has. Each is started when it is first needed.
pub const MAX_THREADS: usize = 128;

struct Pool {
    rayon: ThreadPool,
    threads: Mutex<Threads>,
}

struct Threads {
    unstarted: Vec<ThreadBuilder>,
    /// Started, and not reserved by any call.
    free: usize,
}

/// The right to use one started thread. Dropping it frees the thread.
struct Reservation(&'static Pool);

thread_local! {
    /// Whether this thread is in the middle of helping a call.
    static IS_HELPING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `worker` on this thread, and at the same time on up to `width - 1` threads of the pool.
/// Each run must take tasks from a shared queue until none is left.
pub fn run(width: usize, worker: &(dyn Fn() + Sync)) {
    let pool = if width > 1 { Pool::get() } else { None };
    let Some(pool) = pool else { return worker() };
    let running = RwLock::new(());
    pool.rayon.in_place_scope(|scope| {
        for reservation in std::iter::from_fn(|| pool.reserve()).take(width - 1) {
            scope.spawn(|_| {
                help(&running, worker);
                drop(reservation);
            });
        }
        worker();
        // Wait for the helpers here. At the end of the scope, a pool thread would run the tasks of
        // other calls while it waits.
        drop(running.write());
    });
}

/// A thread that is waiting inside one call declines to help another, since it may hold a lock
/// that the other needs. The other's caller then does that share of the work.
fn help(running: &RwLock<()>, worker: &dyn Fn()) {
    struct Helping;
    impl Drop for Helping {
        fn drop(&mut self) {
            IS_HELPING.set(false);
        }
    }
    // This fails once the caller has run out of tasks. It must not wait then, since this thread may
    // be helping the same call further down its stack.
    let Ok(_running) = running.try_read() else { return };
    if !IS_HELPING.replace(true) {
        let _helping = Helping;
        worker();
    }
}

impl Pool {
    fn get() -> Option<&'static Self> {
        static POOL: OnceLock<Option<Pool>> = OnceLock::new();
        POOL.get_or_init(Self::build).as_ref()
    }

    fn build() -> Option<Self> {
        let mut unstarted = Vec::new();
        let builder = ThreadPoolBuilder::new().num_threads(MAX_THREADS).spawn_handler(|thread| {
            unstarted.push(thread);
            Ok(())
        });
        let rayon = builder.build().ok()?;
        Some(Self { rayon, threads: Mutex::new(Threads { unstarted, free: 0 }) })
    }

    /// `None` if every thread is busy and no further one can be started.
    fn reserve(&'static self) -> Option<Reservation> {
        let mut threads = lock(&self.threads);
        if threads.free > 0 {
            threads.free -= 1;
            return Some(Reservation(self));
        }
        let thread = threads.unstarted.pop()?;
        let builder = std::thread::Builder::new().name("lakemirror-pool".into());
        if let Err(cause) = builder.spawn(|| thread.run()) {
            tracing::warn!("cannot start another thread, so work goes on with fewer: {cause}");
            threads.unstarted.clear();
            return None;
        }
        Some(Reservation(self))
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        lock(&self.0.threads).free += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_helper_that_meets_its_own_call_again_does_not_wait_for_the_caller() {
        let running = RwLock::new(());
        std::thread::scope(|scope| {
            let _outer_help = running.read();
            scope.spawn(|| drop(running.write()));
            while running.try_read().is_ok() {
                std::thread::yield_now();
            }
            help(&running, &|| panic!("the caller has no task left"));
        });
    }
}
