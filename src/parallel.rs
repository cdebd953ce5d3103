//! Blocking work spread over scoped threads.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock, PoisonError};

use crate::error::{Error, Result};

/// Items that must be produced in order, such as the batches of one Parquet row group.
pub type Stream<'a, T> = Box<dyn Iterator<Item = Result<T>> + Send + 'a>;

/// The threads worth using for computation. Each holds a batch in memory, hence the cap.
pub fn cores() -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, |n| n.get().min(16)))
}

/// Locks a mutex. A panic elsewhere already fails the sync, so poisoning tells us nothing new.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes the contents out of a mutex.
pub fn take<T: Default>(mutex: &Mutex<T>) -> T {
    std::mem::take(&mut *lock(mutex))
}

pub fn into_inner<T>(mutex: Mutex<T>) -> T {
    mutex.into_inner().unwrap_or_else(PoisonError::into_inner)
}

/// A stream that is opened when its first item is wanted.
pub fn lazy<'a, T: Send + 'a, I>(open: impl FnOnce() -> Result<I> + Send + 'a) -> Stream<'a, T>
where
    I: Iterator<Item = Result<T>> + Send + 'a,
{
    Box::new(std::iter::once_with(open).flat_map(|opened| -> Stream<'a, T> {
        match opened {
            Ok(items) => Box::new(items),
            Err(error) => Box::new(std::iter::once(Err(error))),
        }
    }))
}

struct Queue<'a, T> {
    idle: VecDeque<Stream<'a, T>>,
    lent: usize,
    error: Option<Error>,
}

/// Calls `work` on every item of every stream, in no order, and stops at the first error.
///
/// A thread holds a stream only while it takes one item, so a single stream feeds all threads,
/// and at most `width` streams are open at once.
pub fn drain<T>(
    streams: Vec<Stream<'_, T>>,
    width: usize,
    work: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    let queue = Mutex::new(Queue { idle: streams.into(), lent: 0, error: None });
    let returned = Condvar::new();
    let borrow = || {
        let waiting = |q: &mut Queue<'_, T>| q.idle.is_empty() && q.lent > 0;
        let mut q = returned.wait_while(lock(&queue), waiting).unwrap_or_else(|e| e.into_inner());
        let stream = q.idle.pop_front().filter(|_| q.error.is_none())?;
        q.lent += 1;
        Some(stream)
    };
    run(width, || {
        while let Some(mut stream) = borrow() {
            let item = contain(|| stream.next().transpose());
            {
                let mut q = lock(&queue);
                q.lent -= 1;
                if matches!(item, Ok(Some(_))) {
                    q.idle.push_front(stream);
                }
            }
            returned.notify_all();
            if let Err(error) = item.and_then(|item| item.map_or(Ok(()), &work)) {
                lock(&queue).error.get_or_insert(error);
            }
        }
    });
    lock(&queue).error.take().map_or(Ok(()), Err)
}

/// Applies `work` to each item, keeps their order, and stops at the first error.
pub fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    width: usize,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let items: VecDeque<_> = items.into_iter().enumerate().collect();
    let width = width.min(items.len());
    let (items, results) = (Mutex::new(items), Mutex::new(Vec::new()));
    let next = || lock(&items).pop_front();
    run(width, || {
        while let Some((index, item)) = next() {
            let result = work(item);
            if result.is_err() {
                lock(&items).clear();
            }
            lock(&results).push((index, result));
        }
    });
    let mut results = take(&results);
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Turns a panic into an error, so that one table's fault leaves the others running.
pub fn contain<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(Error::Failed(format!("internal error: {text}")))
    })
}

/// Runs `worker` on `width` threads, this one among them.
pub fn run(width: usize, worker: impl Fn() + Sync) {
    std::thread::scope(|scope| {
        for _ in 1..width {
            scope.spawn(&worker);
        }
        worker();
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drain_visits_every_item_once() {
        let streams = (0..5).map(|s| lazy(move || Ok((0..100).map(move |i| Ok(s * 100 + i)))));
        let seen = Mutex::new(Vec::new());
        drain(streams.collect(), 4, |item| {
            lock(&seen).push(item);
            Ok(())
        })
        .unwrap();
        let mut seen = take(&seen);
        seen.sort();
        assert_eq!(seen, (0..500).collect::<Vec<_>>());
    }

    #[test]
    fn an_error_ends_an_endless_stream() {
        let endless: Stream<'_, u64> = Box::new((0..).map(Ok));
        let fail = |i| if i == 10 { Err(Error::Failed("ten".into())) } else { Ok(()) };
        assert_eq!(drain(vec![endless], 3, fail).unwrap_err().to_string(), "ten");
    }

    #[test]
    fn map_keeps_order() {
        assert_eq!(map(0..50, 4, |i| Ok(i * 2)).unwrap(), Vec::from_iter((0..100).step_by(2)));
    }
}
