//! The wall clock. The model and the planner never read it, so that tests can choose the time.

/// No two working clocks differ by this much.
const FAR_AHEAD_MS: i64 = 24 * 3_600_000;

#[cfg(test)]
thread_local! {
    /// The clock of the simulation that this thread takes part in.
    pub static SIMULATED: std::cell::RefCell<Option<std::sync::Arc<std::sync::atomic::AtomicI64>>> =
        const { std::cell::RefCell::new(None) };
}

/// The time now, in milliseconds since 1970.
pub fn now_ms() -> i64 {
    #[cfg(test)]
    if let Some(clock) = SIMULATED.with_borrow(Clone::clone) {
        return clock.load(std::sync::atomic::Ordering::SeqCst);
    }
    chrono::Utc::now().timestamp_millis()
}

/// Whether a stored time must come from a clock that had jumped ahead. Waiting for such a time to
/// arrive would stop a mirror for as long.
pub fn is_far_ahead(time_ms: i64) -> bool {
    time_ms > now_ms() + FAR_AHEAD_MS
}

/// Whether a stored time is before `cutoff_ms`, or comes from a clock that had jumped ahead.
pub fn has_passed(time_ms: i64, cutoff_ms: i64) -> bool {
    time_ms < cutoff_ms || is_far_ahead(time_ms)
}
