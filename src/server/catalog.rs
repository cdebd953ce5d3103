//! The read-only routes of Iceberg's REST catalog. A name in a request is only ever compared with
//! the names of the watched tables, and never becomes a path.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::rejection::{BytesRejection, PathRejection, QueryRejection};
use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::errors::ErrorResponse;
use super::pagination::ListQuery;
use crate::catalog::TableName;
use crate::catalog::rest::public_properties;
use crate::error::{Error, InFile, Result};
use crate::format::iceberg::MetadataFile;
use crate::format::iceberg::metadata::TableMetadata;
use crate::model::Location;
use crate::report::Status;
use crate::watch::{Scheduler, ServedHead};

/// What joins the levels of a namespace in a URL.
const LEVEL_SEPARATOR: char = '\u{1f}';

type Answer<T = Json<Value>> = Result<T, ErrorResponse>;
type Shared = State<Arc<Scheduler>>;
type NamespacePath = Result<Path<String>, PathRejection>;
type TablePath = Result<Path<(String, String)>, PathRejection>;

pub fn routes(scheduler: Arc<Scheduler>) -> Router {
    Router::new()
        .route("/v1/config", get(config))
        .route("/v1/namespaces", get(list_namespaces))
        .route("/v1/namespaces/{namespace}", get(load_namespace).head(namespace_exists))
        .route("/v1/namespaces/{namespace}/tables", get(list_tables))
        .route("/v1/namespaces/{namespace}/tables/{table}", get(load_table).head(table_exists))
        .route("/v1/namespaces/{namespace}/tables/{table}/metrics", post(report_metrics))
        .route_layer(middleware::from_fn_with_state(scheduler.clone(), withhold_incomplete))
        .method_not_allowed_fallback(unsupported)
        .fallback(unsupported)
        .with_state(scheduler)
}

/// Until every search for tables has succeeded, a listing or a 404 could wrongly tell a client that
/// a table is gone. Such answers become a 503.
async fn withhold_incomplete(
    State(scheduler): Shared,
    request: Request,
    next: Next,
) -> Answer<Response> {
    let knows_all_tables = scheduler.knows_all_tables();
    let is_listing = is_listing(request.uri().path());
    let response = next.run(request).await;
    if !knows_all_tables && (is_listing || response.status() == StatusCode::NOT_FOUND) {
        let message = "Not all tables have been found yet. The server's log says why";
        return Err(ErrorResponse::unavailable(message));
    }
    Ok(response)
}

fn is_listing(path: &str) -> bool {
    let segments: Vec<_> = path.split('/').collect();
    matches!(segments[..], ["", "v1", "namespaces"] | ["", "v1", "namespaces", _, "tables"])
}

async fn config() -> Json<Value> {
    let endpoints = [
        "GET /v1/{prefix}/namespaces",
        "GET /v1/{prefix}/namespaces/{namespace}",
        "HEAD /v1/{prefix}/namespaces/{namespace}",
        "GET /v1/{prefix}/namespaces/{namespace}/tables",
        "GET /v1/{prefix}/namespaces/{namespace}/tables/{table}",
        "HEAD /v1/{prefix}/namespaces/{namespace}/tables/{table}",
        "POST /v1/{prefix}/namespaces/{namespace}/tables/{table}/metrics",
    ];
    Json(json!({"defaults": {}, "overrides": {}, "endpoints": endpoints}))
}

async fn unsupported(method: Method) -> ErrorResponse {
    if matches!(method, Method::GET | Method::HEAD) {
        let message = "This catalog has no such route";
        return ErrorResponse::new(StatusCode::NOT_FOUND, "NotFoundException", message);
    }
    let message = "This catalog is read-only: its tables are mirrors";
    ErrorResponse::new(StatusCode::FORBIDDEN, "ForbiddenException", message)
}

fn levels(namespace: &str) -> Vec<String> {
    namespace.split(LEVEL_SEPARATOR).map(str::to_owned).collect()
}

/// The levels of a namespace. It exists if it holds a table, directly or further down.
fn find_namespace(scheduler: &Scheduler, text: &str) -> Answer<Vec<String>> {
    let levels = levels(text);
    if scheduler.tables().iter().any(|watched| watched.table.name.namespace.starts_with(&levels)) {
        return Ok(levels);
    }
    let message = format!("Namespace does not exist: {}", levels.join("."));
    Err(ErrorResponse::new(StatusCode::NOT_FOUND, "NoSuchNamespaceException", message))
}

async fn list_namespaces(
    State(scheduler): Shared,
    query: Result<Query<ListQuery>, QueryRejection>,
) -> Answer {
    let Query(query) = query?;
    let parent = match query.parent.as_deref() {
        None | Some("") => Vec::new(),
        Some(parent) => find_namespace(&scheduler, parent)?,
    };
    let mut children = BTreeSet::new();
    for watched in scheduler.tables() {
        if let Some([child, ..]) = watched.table.name.namespace.strip_prefix(&parent[..]) {
            children.insert(child.clone());
        }
    }
    let page = query.page(children)?;
    let namespaces: Vec<_> =
        page.names.into_iter().map(|child| [&parent[..], &[child]].concat()).collect();
    Ok(Json(json!({"namespaces": namespaces, "next-page-token": page.next_token})))
}

async fn load_namespace(State(scheduler): Shared, path: NamespacePath) -> Answer {
    Ok(Json(json!({"namespace": find_namespace(&scheduler, &path?)?, "properties": {}})))
}

async fn namespace_exists(State(scheduler): Shared, path: NamespacePath) -> Answer<StatusCode> {
    find_namespace(&scheduler, &path?)?;
    Ok(StatusCode::NO_CONTENT)
}

async fn list_tables(
    State(scheduler): Shared,
    path: NamespacePath,
    query: Result<Query<ListQuery>, QueryRejection>,
) -> Answer {
    let namespace = find_namespace(&scheduler, &path?)?;
    let mut names = BTreeSet::new();
    for watched in scheduler.tables() {
        let name = &watched.table.name;
        if name.namespace == namespace && watched.served_head().is_some() {
            names.insert(name.table.clone());
        }
    }
    let page = query?.page(names)?;
    let identifiers: Vec<_> =
        page.names.iter().map(|name| json!({"namespace": namespace, "name": name})).collect();
    Ok(Json(json!({"identifiers": identifiers, "next-page-token": page.next_token})))
}

fn find_table(scheduler: &Scheduler, path: TablePath) -> Answer<ServedHead> {
    let Path((namespace, table)) = path?;
    let name = TableName { namespace: levels(&namespace), table };
    if let Some(watched) = scheduler.tables().iter().find(|watched| watched.table.name == name) {
        // Read before the head, so that a first sync that ends in between does not cause a 404.
        let last_report = watched.last_report();
        if let Some(head) = watched.served_head() {
            return Ok(head);
        }
        let Some(report) = last_report else {
            let message = format!("The first sync of {name} is under way");
            return Err(ErrorResponse::unavailable(message));
        };
        if let Some(cause) = report.cause() {
            let how = if report.status == Status::Refused { "was refused" } else { "failed" };
            let message = format!("Table does not exist: {name}. Its sync {how}: {cause}");
            return Err(ErrorResponse::no_such_table(message));
        }
    }
    let mut message = format!("Table does not exist: {name}");
    let mut failures = scheduler.search_failures().into_iter();
    if let Some(failed) = failures.find(|failed| failed.name.as_ref() == Some(&name)) {
        let cause = failed.report.cause().unwrap_or_default();
        message += &format!(". {} is left out: {cause}", failed.report.source);
    }
    Err(ErrorResponse::no_such_table(message))
}

async fn table_exists(State(scheduler): Shared, path: TablePath) -> Answer<StatusCode> {
    find_table(&scheduler, path)?;
    Ok(StatusCode::NO_CONTENT)
}

/// Accepts an engine's scan report, and drops it.
async fn report_metrics(
    State(scheduler): Shared,
    path: TablePath,
    body: Result<Bytes, BytesRejection>,
) -> Answer<StatusCode> {
    body?;
    find_table(&scheduler, path)?;
    Ok(StatusCode::NO_CONTENT)
}

async fn load_table(
    State(scheduler): Shared,
    path: TablePath,
    headers: HeaderMap,
) -> Answer<Response> {
    let head = find_table(&scheduler, path)?;
    let etag = format!("\"{}\"", head.file.revision);
    if client_has(&headers, &etag) {
        return Ok((StatusCode::NOT_MODIFIED, [(header::ETAG, etag)]).into_response());
    }
    let encode = || async {
        let head = head.clone();
        let loaded = tokio::task::spawn_blocking(move || read_table(&head)).await;
        loaded.unwrap_or_else(|panic| Err(Error::Internal(panic.to_string())))
    };
    match head.body.get_or_try_init(encode).await {
        Ok(body) => {
            let content_type = [(header::CONTENT_TYPE, "application/json")];
            Ok(([(header::ETAG, etag)], content_type, body.clone()).into_response())
        }
        Err(error) => {
            tracing::error!("cannot serve a table: {error}");
            let message = "The table's metadata cannot be read. The server's log says why";
            Err(ErrorResponse::unavailable(message))
        }
    }
}

/// Whether `If-None-Match` covers this tag.
fn client_has(headers: &HeaderMap, etag: &str) -> bool {
    headers
        .get_all(header::IF_NONE_MATCH)
        .iter()
        .filter_map(|tags| tags.to_str().ok())
        .flat_map(|tags| tags.split(','))
        .map(|tag| tag.trim().trim_start_matches("W/"))
        .any(|tag| tag == etag || tag == "*")
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct LoadTableResult<'a, Metadata> {
    metadata_location: &'a str,
    metadata: Metadata,
    config: Map<String, Value>,
}

/// A source's metadata is passed on as it is. A mirror's goes without lakemirror's own properties.
fn read_table(ServedHead { file, storage, is_source, .. }: &ServedHead) -> Result<Bytes> {
    let file = &file.location;
    let text = MetadataFile::read_text(storage, file)?;
    if *is_source {
        return encode(file, serde_json::from_slice::<&RawValue>(&text).in_file(file)?);
    }
    let mut metadata: TableMetadata = serde_json::from_slice(&text).in_file(file)?;
    metadata.properties = public_properties(&metadata);
    encode(file, metadata)
}

fn encode(file: &Location, metadata: impl Serialize) -> Result<Bytes> {
    let result = LoadTableResult { metadata_location: file, metadata, config: Map::new() };
    serde_json::to_vec(&result).map(Bytes::from).in_file(file)
}
