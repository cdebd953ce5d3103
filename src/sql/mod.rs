//! The statements that let an engine read a mirror. Names and strings are always quoted, and
//! secrets are `<placeholders>`.

pub mod duckdb;
pub mod snowflake;
mod spark;

use crate::catalog::{Client, Signer, TableName};
use crate::model::Format;

/// An engine that [`Lake::sql`](crate::Lake::sql) writes statements for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Engine {
    /// Snowflake
    Snowflake,
    /// DuckDB
    Duckdb,
    /// Spark, and Databricks
    #[value(alias = "databricks")]
    Spark,
}

/// A mirror, as an engine must be told of it.
pub struct Attachment<'a> {
    pub format: Format,
    /// The source's directory and the mirror's.
    pub source: &'a str,
    pub mirror: &'a str,
    /// An Iceberg mirror's current metadata file.
    pub head: &'a str,
    pub name: &'a TableName,
    /// The REST catalog through which an Iceberg mirror is to be read.
    pub catalog: Option<&'a Client>,
}

/// How a catalog wants its clients to log in.
enum Login<'a> {
    None,
    Bearer,
    OAuth { token_url: String, scope: &'a str },
    SigV4 { region: &'a str, service: &'a str },
}

fn login(catalog: &Client) -> Login<'_> {
    let get = |key: &str| catalog.own.get(key).map(String::as_str);
    if Signer::is_wanted(&catalog.own) {
        let (region, service) = (get("rest.signing-region"), get("rest.signing-name"));
        Login::SigV4 {
            region: region.unwrap_or("<region>"),
            service: service.unwrap_or("execute-api"),
        }
    } else if get("credential").is_some() {
        let token_url = get("oauth2-server-uri")
            .map_or_else(|| format!("{}/v1/oauth/tokens", catalog.url), str::to_owned);
        Login::OAuth { token_url, scope: get("scope").unwrap_or("catalog") }
    } else if get("token").or(get("password")).is_some() {
        Login::Bearer
    } else {
        Login::None
    }
}

/// The name that a catalog gets in an engine.
const CATALOG: &str = "lakemirror";

/// `text` between marks, with each mark in it doubled.
fn quote(text: &str, mark: char) -> String {
    format!("{mark}{}{mark}", text.replace(mark, &format!("{mark}{mark}")))
}

pub fn statements(engine: Engine, mirror: &Attachment<'_>) -> Vec<String> {
    match engine {
        Engine::Snowflake => snowflake::statements(mirror),
        Engine::Duckdb => duckdb::statements(mirror),
        Engine::Spark => spark::statements(mirror),
    }
}
