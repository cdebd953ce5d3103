//! The statements that let an engine read a mirror. Names and strings are always quoted, and
//! secrets are `<placeholders>`.

pub mod duckdb;
pub mod snowflake;
mod spark;

use crate::catalog::{Client, Signer, TableName};
use crate::discover::{Route, Table};
use crate::error::{Error, Result};
use crate::model::{Format, Location};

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
    pub source: &'a Location,
    pub mirror: &'a Location,
    /// An Iceberg mirror's current metadata file.
    pub head: Option<&'a Location>,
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
    let get = |key: &str| catalog.properties.get(key).map(String::as_str);
    if Signer::is_wanted(&catalog.properties) {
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

/// The statements for a table whose mirror exists.
pub fn statements(table: &Table, engine: Engine) -> Result<Vec<String>> {
    let (route, mirror) = Route::find_with_mirror(table)?;
    route.require_state(&*mirror)?;
    let unknown_to_engines =
        || Error::Usage(format!("no engine reads a {} mirror", route.mirror_format.name()));
    let head = mirror.head_file().filter(|_| mirror.foreign_head().is_none());
    let attachment = Attachment {
        format: route.reported_format().ok_or_else(unknown_to_engines)?,
        source: &route.source_root,
        mirror: &route.mirror_root,
        head: head.as_ref().map(|head| &head.location),
        name: &table.name,
        catalog: route.catalog()?.and_then(|catalog| catalog.engine_connection()),
    };
    Ok(match engine {
        Engine::Snowflake => snowflake::statements(&attachment),
        Engine::Duckdb => duckdb::statements(&attachment),
        Engine::Spark => spark::statements(&attachment),
    })
}
