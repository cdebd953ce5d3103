//! The routes by which a watcher is operated: health, metrics and notifications.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};

use super::{metrics, notify};
use crate::watch::Scheduler;

/// Probes reveal nothing about any table, so they need no login.
pub fn probes(scheduler: Arc<Scheduler>) -> Router {
    Router::new().route("/healthz", get("ok\n")).route("/readyz", get(ready)).with_state(scheduler)
}

pub fn routes(scheduler: Arc<Scheduler>) -> Router {
    Router::new()
        .route("/metrics", get(metrics::scrape))
        .route("/notify", post(notify::notify))
        .with_state(scheduler)
}

/// The watcher is ready once it has tried to sync every table, whatever the outcome. It stays ready
/// when it finds new tables.
async fn ready(State(scheduler): State<Arc<Scheduler>>) -> (StatusCode, &'static str) {
    if scheduler.is_ready() {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "the first sync is under way\n")
    }
}
