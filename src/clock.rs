//! The wall clock. The model and the planner never read it, so that tests can choose the time.

/// The time now, in milliseconds since 1970.
pub fn now_ms() -> i64 {
    chrono::Utc::now().timestamp_millis()
}
