//! The routes by which a watcher is operated: health, metrics and notifications.

use std::fmt::Write;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::rejection::{BytesRejection, QueryRejection};
use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::errors::Problem;
use crate::clock::now_ms;
use crate::format::FORMATS;
use crate::model::Effect;
use crate::model::{Location, location};
use crate::report::Status;
use crate::storage::parse_user_location;
use crate::watch::Scheduler;
use crate::watch::{SyncHistory, WatchedTable};

type Shared = State<Arc<Scheduler>>;

/// These tell nothing of any table, so they need no login.
pub fn probes(scheduler: Arc<Scheduler>) -> Router {
    Router::new().route("/healthz", get("ok\n")).route("/readyz", get(ready)).with_state(scheduler)
}

pub fn routes(scheduler: Arc<Scheduler>) -> Router {
    Router::new()
        .route("/metrics", get(metrics))
        .route("/notify", post(notify))
        .with_state(scheduler)
}

/// Ready once every table has had a turn, however that ended. It stays so when new ones are found.
async fn ready(State(scheduler): Shared) -> (StatusCode, &'static str) {
    match scheduler.is_ready() {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "the first sync is under way\n"),
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Notice {
    /// A source, or a table's name.
    table: Option<String>,
}

/// A notification only chooses among the tables that are watched already.
async fn notify(
    State(scheduler): Shared,
    notice: Result<Query<Notice>, QueryRejection>,
    body: Result<Bytes, BytesRejection>,
) -> Result<impl IntoResponse, Problem> {
    let (Query(Notice { table }), body) = (notice?, body?);
    let events = serde_json::from_slice::<Value>(&body).unwrap_or_default();
    let objects: Option<Vec<_>> =
        events["Records"].as_array().map(|records| records.iter().filter_map(object).collect());
    let typed = table
        .as_ref()
        .and_then(|table| parse_user_location(table).ok())
        .map(|place| location::with_canonical_scheme(&place));
    let is_meant = |job: &Arc<WatchedTable>| {
        let source = location::with_canonical_scheme(&job.table.source.to_string());
        // Our own files, and data files, are no news.
        let is_commit = |object: &String| {
            let root = Location::from_normal_form(&source);
            FORMATS.iter().any(|format| {
                location::path_below(&format.commit_directory(&root), object)
                    .is_some_and(|name| name.contains(".json"))
            })
        };
        match (&table, &objects) {
            (Some(table), _) => {
                [job.table.source.to_string(), job.table.name.clone().to_string()].contains(table)
                    || typed.as_ref() == Some(&source)
            }
            (None, Some(objects)) => objects.iter().any(is_commit),
            (None, None) => true,
        }
    };
    let meant: Vec<_> = scheduler.tables().into_iter().filter(is_meant).collect();
    if meant.is_empty() && table.is_some() {
        return Err(Problem::new(
            StatusCode::NOT_FOUND,
            "NoSuchTableException",
            "No watched table has that source or name",
        ));
    }
    meant.iter().for_each(|job| scheduler.wake(job));
    Ok((StatusCode::ACCEPTED, Json(json!({"tables": meant.len()}))))
}

/// The object that one record of an S3 event is about. Its key is encoded as in a form.
fn object(record: &Value) -> Option<String> {
    let (bucket, key) =
        (record["s3"]["bucket"]["name"].as_str()?, record["s3"]["object"]["key"].as_str()?);
    Some(format!(
        "s3://{bucket}/{}",
        percent_encoding::percent_decode_str(&key.replace('+', " ")).decode_utf8_lossy()
    ))
}

/// A metric's samples for one table: each with its further labels.
type Samples = fn(&SyncHistory) -> Vec<(String, f64)>;

fn plain(value: Option<f64>) -> Vec<(String, f64)> {
    value.into_iter().map(|value| (String::new(), value)).collect()
}

const METRICS: &[(&str, &str, &str, Samples)] = &[
    ("syncs_total", "counter", "Syncs, by how they ended.", |record| {
        record
            .syncs
            .iter()
            .map(|(status, count)| (format!(",status=\"{status}\""), *count as f64))
            .collect()
    }),
    ("sync_seconds_total", "counter", "Time spent in syncs.", |record| {
        plain(Some(record.time_syncing.as_secs_f64()))
    }),
    ("commits_total", "counter", "Versions of the source that were mirrored.", |record| {
        plain(Some(record.commits as f64))
    }),
    ("table_up", "gauge", "Whether the last sync got to its end.", |record| {
        plain(record.last_report.as_ref().map(|last| u8::from(last.is_success()).into()))
    }),
    ("table_refused", "gauge", "Whether the last sync was refused.", |record| {
        plain(
            record.last_report.as_ref().map(|last| u8::from(last.status == Status::Refused).into()),
        )
    }),
    (
        "lag_seconds",
        "gauge",
        "How long ago a sync began that has not yet brought the mirror up to date.",
        |record| {
            plain(Some(
                record.behind_since_ms.map_or(0.0, |since| (now_ms() - since) as f64 / 1000.0),
            ))
        },
    ),
    (
        "last_success_timestamp_seconds",
        "gauge",
        "When the mirror was last known to be up to date.",
        |record| plain(record.up_to_date_ms.map(|time| time as f64 / 1000.0)),
    ),
    ("files", "gauge", "Live data files in the mirror.", |record| {
        plain(record.last_report.as_ref().map(|last| last.files as f64))
    }),
    ("findings", "gauge", "Findings that hold, by effect.", |record| {
        let findings = record.last_report.iter().flat_map(|last| &last.findings);
        let count = |effect| {
            (
                format!(",effect=\"{effect}\""),
                findings.clone().filter(|f| f.effect == effect).count() as f64,
            )
        };
        [Effect::Untranslatable, Effect::WrongRows, Effect::ReadError].map(count).into()
    }),
];

async fn metrics(State(scheduler): Shared) -> impl IntoResponse {
    let label = |text: String| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let tables: std::collections::BTreeMap<_, _> = scheduler
        .tables()
        .iter()
        .map(|job| (label(job.table.source.to_string()), job.history()))
        .collect();
    let mut text = format!(
        "# HELP lakemirror_tables Tables that are watched.\n# TYPE lakemirror_tables gauge\nlakemirror_tables {}\n",
        tables.len()
    );
    for (name, kind, help, samples) in METRICS {
        let _ = writeln!(text, "# HELP lakemirror_{name} {help}\n# TYPE lakemirror_{name} {kind}");
        for (table, record) in &tables {
            for (labels, value) in samples(record) {
                let _ = writeln!(text, "lakemirror_{name}{{table=\"{table}\"{labels}}} {value}");
            }
        }
    }
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text)
}
