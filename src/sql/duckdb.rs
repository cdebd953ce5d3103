//! Statements for DuckDB, which loads its extensions by itself.

use super::attachment::{Attachment, CATALOG_ALIAS, Login};
use super::quoting::quote;
use crate::catalog::Client;
use crate::model::{Format, Location, Reader};

pub fn string(text: &str) -> String {
    quote(text, '\'')
}

pub fn identifier(name: &str) -> String {
    quote(name, '"')
}

/// The function call that reads a table. `version` is a Delta version or an Iceberg snapshot id.
pub fn scan(format: Format, location: &Location, version: Option<&str>) -> String {
    let (function, version_parameter) = match format {
        Format::Delta => ("delta_scan", "version"),
        Format::Iceberg => ("iceberg_scan", "snapshot_from_id"),
    };
    let path = string(location.strip_prefix("file://").unwrap_or(location));
    match version {
        Some(version) => format!("{function}({path}, {version_parameter} = {version})"),
        None => format!("{function}({path})"),
    }
}

pub(super) fn statements(mirror: &Attachment<'_>) -> Vec<String> {
    let mut statements = Vec::new();
    if mirror.needs_utc(Reader::Duckdb) {
        statements.push("SET TimeZone = 'UTC';".to_owned());
    }
    statements.extend(view(mirror));
    statements
}

fn view(mirror: &Attachment<'_>) -> Vec<String> {
    let name = mirror.name;
    let view = format!("CREATE OR REPLACE VIEW {} AS SELECT * FROM", identifier(&name.table));
    let Some(catalog) = mirror.catalog else {
        return vec![format!("{view} {};", scan(mirror.format, mirror.mirror_root, None))];
    };
    let table = [CATALOG_ALIAS, &name.namespace.join("."), &name.table].map(identifier).join(".");
    vec![attach(catalog), format!("{view} {table};")]
}

fn attach(catalog: &Client) -> String {
    let login = match Login::of(catalog) {
        Login::None => "AUTHORIZATION_TYPE 'none'".to_owned(),
        Login::Bearer => "TOKEN '<token>'".to_owned(),
        Login::SigV4 { .. } => "AUTHORIZATION_TYPE 'sigv4'".to_owned(),
        Login::OAuth { token_url, scope } => format!(
            "CLIENT_ID '<client id>', CLIENT_SECRET '<client secret>', \
             OAUTH2_SERVER_URI {}, OAUTH2_SCOPE {}",
            string(&token_url),
            string(scope)
        ),
    };
    let warehouse = string(catalog.properties.get("warehouse").map_or("", String::as_str));
    let alias = identifier(CATALOG_ALIAS);
    let url = string(&catalog.url);
    format!("ATTACH IF NOT EXISTS {warehouse} AS {alias} (TYPE iceberg, ENDPOINT {url}, {login});")
}
