//! A REST catalog on the loopback interface, with room for one table.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::format::iceberg::tests::support::storage;
use crate::model::Location;
use crate::parallel::lock;

/// The name of the table.
pub const NAME: &str = "lake.sales.orders";

type Shared = State<Arc<Mutex<Contents>>>;
type Response = (StatusCode, Json<Value>);

/// What goes wrong with one request to register or to commit.
#[derive(Clone, Copy)]
pub enum Fault {
    /// The change is made, but a gateway answers that it timed out.
    LostReply,
    /// The change is not made, and the answer has this status.
    Answer(StatusCode),
}

#[derive(Default)]
pub struct Contents {
    pub namespaces: Vec<Value>,
    /// The table's metadata.
    pub table: Option<Value>,
    /// How many registrations and commits have been made.
    pub changes: usize,
    pub faults: VecDeque<Fault>,
}

pub struct LoopbackCatalog {
    pub url: String,
    contents: Arc<Mutex<Contents>>,
    /// Dropping it stops the server.
    _runtime: Runtime,
}

impl LoopbackCatalog {
    pub fn start() -> Self {
        let contents = Arc::<Mutex<Contents>>::default();
        let config = json!({"overrides": {"prefix": "main"}});
        let router = Router::new()
            .route("/v1/config", get(Json(config)))
            .route("/v1/main/namespaces", post(create_namespace))
            .route("/v1/main/namespaces/lake%1Fsales/register", post(register))
            .route("/v1/main/namespaces/lake%1Fsales/tables/orders", get(load).post(commit))
            .with_state(contents.clone());
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, router).into_future());
        Self { url, contents, _runtime: runtime }
    }

    pub fn contents(&self) -> MutexGuard<'_, Contents> {
        lock(&self.contents)
    }

    pub fn table(&self) -> Value {
        self.contents().table.clone().unwrap()
    }
}

fn answer(status: StatusCode) -> Response {
    (status, Json(json!({})))
}

async fn create_namespace(State(contents): Shared, Json(request): Json<Value>) -> Response {
    lock(&contents).namespaces.push(request);
    answer(StatusCode::OK)
}

async fn load(State(contents): Shared) -> Response {
    match &lock(&contents).table {
        Some(table) => (StatusCode::OK, Json(json!({"metadata": table}))),
        None => (StatusCode::NOT_FOUND, Json(json!({"error": {"type": "NoSuchTableException"}}))),
    }
}

async fn register(State(contents): Shared, Json(request): Json<Value>) -> Response {
    assert_eq!(request["name"], "orders");
    let file = Location::from_normal_form(request["metadata-location"].as_str().unwrap());
    let bytes = tokio::task::spawn_blocking(move || storage().get(&file).unwrap()).await.unwrap();
    let mut contents = lock(&contents);
    if contents.table.is_some() {
        return answer(StatusCode::CONFLICT);
    }
    contents.store(serde_json::from_slice(&bytes).unwrap())
}

async fn commit(State(contents): Shared, Json(request): Json<Value>) -> Response {
    let mut contents = lock(&contents);
    let mut table = contents.table.clone().unwrap();
    if !request["requirements"].as_array().unwrap().iter().all(|each| holds(each, &table)) {
        return answer(StatusCode::CONFLICT);
    }
    for update in request["updates"].as_array().unwrap() {
        apply(update, &mut table);
    }
    contents.store(table)
}

impl Contents {
    fn store(&mut self, table: Value) -> Response {
        let status = match self.faults.pop_front() {
            Some(Fault::Answer(status)) => return answer(status),
            Some(Fault::LostReply) => StatusCode::GATEWAY_TIMEOUT,
            None => StatusCode::OK,
        };
        self.table = Some(table);
        self.changes += 1;
        answer(status)
    }
}

fn holds(requirement: &Value, table: &Value) -> bool {
    let (asserted, member) = match requirement["type"].as_str().unwrap() {
        "assert-table-uuid" => ("uuid", "table-uuid"),
        "assert-ref-snapshot-id" => ("snapshot-id", "current-snapshot-id"),
        "assert-current-schema-id" => ("current-schema-id", "current-schema-id"),
        "assert-default-spec-id" => ("default-spec-id", "default-spec-id"),
        other => panic!("unknown requirement {other}"),
    };
    requirement[asserted] == table[member]
}

fn apply(update: &Value, table: &mut Value) {
    match update["action"].as_str().unwrap() {
        "add-schema" => table["schemas"].as_array_mut().unwrap().push(update["schema"].clone()),
        "set-current-schema" => table["current-schema-id"] = update["schema-id"].clone(),
        "set-properties" => {
            let changed = update["updates"].as_object().unwrap().clone();
            table["properties"].as_object_mut().unwrap().extend(changed);
        }
        "add-snapshot" => {
            table["last-sequence-number"] = update["snapshot"]["sequence-number"].clone();
            table["snapshots"].as_array_mut().unwrap().push(update["snapshot"].clone());
        }
        "set-snapshot-ref" => table["current-snapshot-id"] = update["snapshot-id"].clone(),
        other => panic!("unknown update {other}"),
    }
}
