//! A circuit breaker for a server that hangs.
//!
//! A table is not synced while it waits for its catalog, so the full timeout must not be spent on
//! every request. After one timeout, reads get only 3 s. After two in a row, requests fail at once,
//! and the server is tried again every 10 s. Any other outcome resets the breaker.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use reqwest::Method;

use crate::parallel::lock;

const SHORT_TIMEOUT: Duration = Duration::from_secs(3);
const TIMEOUTS_TO_OPEN: u32 = 2;
const OPEN_FOR: Duration = Duration::from_secs(10);
/// Every so many tries get the full timeout, so that a server that is only slow can recover.
const FULL_TIMEOUT_EVERY: u32 = 8;

#[derive(Default)]
pub struct CircuitBreaker(Mutex<Option<Timeouts>>);

#[derive(Clone, Copy)]
struct Timeouts {
    in_a_row: u32,
    last: Instant,
}

/// Permission to send one request.
pub struct Permit {
    earlier_timeouts: u32,
}

impl CircuitBreaker {
    /// `None` while the breaker is open, and nothing may be sent.
    pub fn permit(&self, now: Instant) -> Option<Permit> {
        let Some(Timeouts { in_a_row, last }) = *lock(&self.0) else {
            return Some(Permit { earlier_timeouts: 0 });
        };
        if in_a_row >= TIMEOUTS_TO_OPEN && now.duration_since(last) < OPEN_FOR {
            return None;
        }
        Some(Permit { earlier_timeouts: in_a_row })
    }

    /// Requests that were waiting at the same time count as one timeout.
    pub fn record_timeout(&self, permit: Permit, now: Instant) {
        let in_a_row = permit.earlier_timeouts.saturating_add(1);
        *lock(&self.0) = Some(Timeouts { in_a_row, last: now });
    }

    pub fn reset(&self) {
        *lock(&self.0) = None;
    }
}

impl Permit {
    /// The timeout to use in place of the full one. A write is never cut short.
    pub fn short_timeout(&self, method: &Method) -> Option<Duration> {
        let gets_full_timeout =
            method != Method::GET || self.earlier_timeouts.is_multiple_of(FULL_TIMEOUT_EVERY);
        if gets_full_timeout { None } else { Some(SHORT_TIMEOUT) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn time_out(breaker: &CircuitBreaker, now: Instant) {
        breaker.record_timeout(breaker.permit(now).unwrap(), now);
    }

    #[test]
    fn one_timeout_shortens_reads_but_not_writes() {
        let breaker = CircuitBreaker::default();
        let now = Instant::now();
        time_out(&breaker, now);
        let permit = breaker.permit(now).unwrap();
        assert_eq!(permit.short_timeout(&Method::GET), Some(SHORT_TIMEOUT));
        assert_eq!(permit.short_timeout(&Method::POST), None);
    }

    #[test]
    fn two_timeouts_stop_requests_for_a_while() {
        let breaker = CircuitBreaker::default();
        let now = Instant::now();
        time_out(&breaker, now);
        time_out(&breaker, now);
        assert!(breaker.permit(now + OPEN_FOR / 2).is_none());
        assert!(breaker.permit(now + OPEN_FOR).is_some());

        breaker.reset();
        assert_eq!(breaker.permit(now).unwrap().short_timeout(&Method::GET), None);
    }

    #[test]
    fn requests_that_hang_together_count_once() {
        let breaker = CircuitBreaker::default();
        let now = Instant::now();
        for permit in [breaker.permit(now), breaker.permit(now)] {
            breaker.record_timeout(permit.unwrap(), now);
        }
        assert!(breaker.permit(now).is_some());
    }

    #[test]
    fn every_eighth_read_gets_the_full_timeout() {
        let breaker = CircuitBreaker::default();
        let start = Instant::now();
        let mut with_full_timeout = Vec::new();
        for attempt in 0..20 {
            let now = start + OPEN_FOR * attempt;
            if breaker.permit(now).unwrap().short_timeout(&Method::GET).is_none() {
                with_full_timeout.push(attempt);
            }
            time_out(&breaker, now);
        }
        assert_eq!(with_full_timeout, [0, 8, 16]);
    }
}
