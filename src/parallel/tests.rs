use std::collections::HashSet;
use std::time::Duration;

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
    let fail = |i| if i == 10 { Err(Error::Precondition("ten".into())) } else { Ok(()) };
    assert_eq!(drain(vec![endless], 3, fail).unwrap_err().to_string(), "ten");
}

#[test]
fn map_keeps_order() {
    assert_eq!(map(0..50, 4, |i| Ok(i * 2)).unwrap(), Vec::from_iter((0..100).step_by(2)));
}

#[test]
fn nested_calls_of_many_tables_share_a_bounded_number_of_threads() {
    let threads = Mutex::new(HashSet::new());
    let request = |_| {
        lock(&threads).insert(std::thread::current().id());
        std::thread::sleep(Duration::from_millis(2));
        Ok(())
    };
    let outcomes = map_tables(0..8, 8, |_| for_each(0..8, 8, |_| for_each(0..32, 32, request)));
    assert!(outcomes.iter().all(Result::is_ok));
    let count = take(&threads).len();
    assert!(count > 8 && count <= 8 + pool::MAX_THREADS, "{count} threads");
}

#[test]
fn a_nested_call_under_a_lock_that_its_siblings_want_ends() {
    let total = Mutex::new(0);
    let add_under_lock = |_| {
        let mut total = lock(&total);
        *total += map(0..4, 4, Ok)?.into_iter().sum::<u64>();
        Ok(())
    };
    map_tables(0..4, 4, |_| for_each(0..500, 64, add_under_lock).unwrap());
    assert_eq!(take(&total), 4 * 500 * 6);
}

#[test]
fn a_panic_in_a_pool_thread_becomes_the_callers_error() {
    let work = |i| if i == 7 { panic!("item {i}") } else { Ok(()) };
    let error = catch_panic(|| for_each(0..64, 8, work)).unwrap_err();
    assert!(matches!(error, Error::Internal(message) if message == "item 7"));
}
