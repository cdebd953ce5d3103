//! The read-only routes of Iceberg's REST catalog. A name is only ever looked up in the roster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::rejection::{BytesRejection, PathRejection, QueryRejection};
use axum::extract::{Path, Query, Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};

use super::errors::Problem;
use crate::catalog::TableName;
use crate::catalog::rest::public_properties;
use crate::error::{InFile, Result};
use crate::format::iceberg::metadata::TableMetadata;
use crate::watch::Scheduler;
use crate::watch::ServedHead;

/// What joins the levels of a namespace in a URL.
const SEPARATOR: char = '\u{1f}';
const PAGE: usize = 1000;

type Answer<T = Json<Value>> = Result<T, Problem>;
type Shared = State<Arc<Scheduler>>;
type Names<T> = Result<Path<T>, PathRejection>;

pub fn routes(scheduler: Arc<Scheduler>) -> Router {
    Router::new()
        .route("/v1/config", get(config))
        .route("/v1/namespaces", get(namespaces))
        .route("/v1/namespaces/{namespace}", get(namespace).head(namespace_exists))
        .route("/v1/namespaces/{namespace}/tables", get(tables))
        .route("/v1/namespaces/{namespace}/tables/{table}", get(table).head(table_exists))
        .route("/v1/namespaces/{namespace}/tables/{table}/metrics", post(report))
        .route_layer(middleware::from_fn_with_state(scheduler.clone(), when_known))
        .method_not_allowed_fallback(other)
        .fallback(other)
        .with_state(scheduler)
}

/// Until every search has succeeded, no answer may say that a table is not there.
async fn when_known(State(scheduler): Shared, request: Request, next: Next) -> Answer<Response> {
    let is_known = scheduler.knows_all_tables();
    let is_listing = matches!(
        request.uri().path().split('/').collect::<Vec<_>>()[..],
        [_, _, "namespaces"] | [_, _, _, _, "tables"]
    );
    let response = next.run(request).await;
    match is_known || !(is_listing || response.status() == StatusCode::NOT_FOUND) {
        true => Ok(response),
        false => Err(Problem::unavailable(
            "Not all tables have been found yet. The server's log says why",
        )),
    }
}

async fn config() -> Json<Value> {
    let namespace = "/v1/{prefix}/namespaces/{namespace}";
    let endpoints = [
        "GET /v1/{prefix}/namespaces".to_owned(),
        format!("GET {namespace}"),
        format!("HEAD {namespace}"),
        format!("GET {namespace}/tables"),
        format!("GET {namespace}/tables/{{table}}"),
        format!("HEAD {namespace}/tables/{{table}}"),
        format!("POST {namespace}/tables/{{table}}/metrics"),
    ];
    Json(json!({"defaults": {}, "overrides": {}, "endpoints": endpoints}))
}

async fn other(method: Method) -> Problem {
    match method {
        Method::GET | Method::HEAD => Problem::new(
            StatusCode::NOT_FOUND,
            "NotFoundException",
            "This catalog has no such route",
        ),
        _ => Problem::new(
            StatusCode::FORBIDDEN,
            "ForbiddenException",
            "This catalog is read-only: its tables are mirrors",
        ),
    }
}

fn served(scheduler: &Scheduler) -> BTreeMap<TableName, ServedHead> {
    scheduler
        .tables()
        .iter()
        .filter_map(|job| Some((job.table.name.clone(), job.served_head()?)))
        .collect()
}

/// The levels of a namespace that holds a table, directly or further down.
fn known(scheduler: &Scheduler, text: &str) -> Answer<Vec<String>> {
    let levels: Vec<_> = text.split(SEPARATOR).map(str::to_owned).collect();
    match scheduler.tables().iter().any(|job| job.table.name.clone().namespace.starts_with(&levels))
    {
        true => Ok(levels),
        false => Err(Problem::new(
            StatusCode::NOT_FOUND,
            "NoSuchNamespaceException",
            format!("Namespace does not exist: {}", levels.join(".")),
        )),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listing {
    parent: Option<String>,
    page_token: Option<String>,
    page_size: Option<std::num::NonZeroUsize>,
}

impl Listing {
    /// One page of sorted names, and the token of the next. A client that sends no token wants all.
    fn page(&self, names: BTreeSet<String>) -> Answer<(Vec<String>, Option<String>)> {
        let Some(token) = &self.page_token else { return Ok((Vec::from_iter(names), None)) };
        let after = BASE64_URL_SAFE_NO_PAD
            .decode(token)
            .map_err(|_| Problem::bad_request("The page token is not one of ours"))?;
        let mut rest = names.into_iter().filter(|name| name.as_bytes() > &after[..]);
        let page: Vec<_> = rest.by_ref().take(self.page_size.map_or(PAGE, usize::from)).collect();
        let next = rest.next().and(page.last()).map(|last| BASE64_URL_SAFE_NO_PAD.encode(last));
        Ok((page, next))
    }
}

async fn namespaces(
    State(scheduler): Shared,
    listing: Result<Query<Listing>, QueryRejection>,
) -> Answer {
    let Query(listing) = listing?;
    let parent = listing.parent.as_deref().filter(|parent| !parent.is_empty());
    let parent = parent.map(|parent| known(&scheduler, parent)).transpose()?.unwrap_or_default();
    let child = |name: TableName| name.namespace.strip_prefix(&parent[..])?.first().cloned();
    let (page, next) = listing.page(
        scheduler.tables().iter().filter_map(|job| child(job.table.name.clone())).collect(),
    )?;
    let page: Vec<_> = page.into_iter().map(|level| [&parent[..], &[level]].concat()).collect();
    Ok(Json(json!({"namespaces": page, "next-page-token": next})))
}

async fn namespace(State(scheduler): Shared, name: Names<String>) -> Answer {
    Ok(Json(json!({"namespace": known(&scheduler, &name?)?, "properties": {}})))
}

async fn namespace_exists(State(scheduler): Shared, name: Names<String>) -> Answer<StatusCode> {
    known(&scheduler, &name?).map(|_| StatusCode::NO_CONTENT)
}

async fn tables(
    State(scheduler): Shared,
    name: Names<String>,
    listing: Result<Query<Listing>, QueryRejection>,
) -> Answer {
    let namespace = known(&scheduler, &name?)?;
    let inside = served(&scheduler).into_keys().filter(|name| name.namespace == namespace);
    let (page, next) = listing?.page(inside.map(|name| name.table).collect())?;
    let page: Vec<_> =
        page.into_iter().map(|name| json!({"namespace": namespace, "name": name})).collect();
    Ok(Json(json!({"identifiers": page, "next-page-token": next})))
}

fn find(scheduler: &Scheduler, names: Names<(String, String)>) -> Answer<ServedHead> {
    let Path((namespace, table)) = names?;
    let name =
        TableName { namespace: namespace.split(SEPARATOR).map(str::to_owned).collect(), table };
    let job = scheduler.tables().into_iter().find(|job| job.table.name.clone() == name);
    match job.map(|job| (job.last_report().is_some(), job.served_head())) {
        Some((_, Some(served))) => Ok(served),
        Some((false, None)) => {
            Err(Problem::unavailable(format!("The first sync of {name} is under way")))
        }
        _ => Err(Problem::new(
            StatusCode::NOT_FOUND,
            "NoSuchTableException",
            format!("Table does not exist: {name}"),
        )),
    }
}

async fn table_exists(
    State(scheduler): Shared,
    names: Names<(String, String)>,
) -> Answer<StatusCode> {
    find(&scheduler, names).map(|_| StatusCode::NO_CONTENT)
}

async fn report(
    State(scheduler): Shared,
    names: Names<(String, String)>,
    body: Result<Bytes, BytesRejection>,
) -> Answer<StatusCode> {
    body?;
    find(&scheduler, names).map(|_| StatusCode::NO_CONTENT)
}

async fn table(
    State(scheduler): Shared,
    names: Names<(String, String)>,
    headers: HeaderMap,
) -> Answer<Response> {
    let served = find(&scheduler, names)?;
    let tag = format!("\"{}\"", served.file.revision);
    let held = headers.get_all(header::IF_NONE_MATCH).iter().filter_map(|tags| tags.to_str().ok());
    if held
        .flat_map(|tags| tags.split(','))
        .any(|held| [&tag, "*"].contains(&held.trim().trim_start_matches("W/")))
    {
        return Ok((StatusCode::NOT_MODIFIED, [(header::ETAG, tag)]).into_response());
    }
    match tokio::task::spawn_blocking(move || load(&served)).await {
        Ok(Ok(body)) => Ok(([(header::ETAG, tag)], Json(body)).into_response()),
        failure => {
            tracing::error!("cannot serve a table: {:?}", failure.map(|loaded| loaded.err()));
            Err(Problem::unavailable(
                "The table's metadata cannot be read. The server's log says why",
            ))
        }
    }
}

fn load(ServedHead { file, storage }: &ServedHead) -> Result<Value> {
    let file = &file.location;
    let mut metadata: TableMetadata = serde_json::from_slice(&storage.get(file)?).in_file(file)?;
    metadata.properties = public_properties(&metadata);
    Ok(json!({"metadata-location": file.as_str(), "metadata": metadata, "config": {}}))
}
