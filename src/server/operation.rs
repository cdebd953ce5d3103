//! The routes by which a watcher is operated: health, metrics, notifications and a page.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Html;
use axum::routing::{get, post};

use super::{metrics, notify};
use crate::report::live_page;
use crate::watch::Scheduler;

/// Probes reveal nothing about any table, so they need no login.
pub fn probes(scheduler: Arc<Scheduler>) -> Router {
    Router::new().route("/healthz", get(health)).route("/readyz", get(ready)).with_state(scheduler)
}

pub fn routes(scheduler: Arc<Scheduler>) -> Router {
    Router::new()
        .route("/metrics", get(metrics::scrape))
        .route("/notify", post(notify::notify))
        .with_state(scheduler)
}

pub fn page(scheduler: Arc<Scheduler>) -> Router {
    Router::new().route("/", get(status)).route("/status", get(status)).with_state(scheduler)
}

/// A table appears once its first sync has ended.
async fn status(State(scheduler): State<Arc<Scheduler>>) -> Html<String> {
    let mut reports = Vec::from_iter(scheduler.search_failures().into_iter().map(|it| it.report));
    reports.extend(scheduler.tables().iter().filter_map(|it| it.history().current_report()));
    Html(live_page(&reports))
}

async fn health(State(scheduler): State<Arc<Scheduler>>) -> (StatusCode, &'static str) {
    if scheduler.has_lost_thread() {
        (StatusCode::SERVICE_UNAVAILABLE, "a thread has died. Restart the process\n")
    } else {
        (StatusCode::OK, "ok\n")
    }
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
