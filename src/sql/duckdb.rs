//! Statements for DuckDB, which loads its extensions by itself.

use super::{Attachment, CATALOG, Login, login, quote};
use crate::model::Format;

pub fn string(text: &str) -> String {
    quote(text, '\'')
}

pub fn identifier(name: &str) -> String {
    quote(name, '"')
}

/// The function call that reads a table, with any further `arguments`.
pub fn scan(format: Format, place: &str, arguments: &str) -> String {
    let function = if format == Format::Delta { "delta_scan" } else { "iceberg_scan" };
    format!("{function}({}{arguments})", string(place.strip_prefix("file://").unwrap_or(place)))
}

pub(super) fn statements(mirror: &Attachment<'_>) -> Vec<String> {
    let view =
        format!("CREATE OR REPLACE VIEW {} AS SELECT * FROM", identifier(&mirror.name.table));
    let Some(catalog) = mirror.catalog else {
        return vec![format!("{view} {};", scan(mirror.format, mirror.mirror, ""))];
    };
    let login = match login(catalog) {
        Login::None => "AUTHORIZATION_TYPE 'none'".to_owned(),
        Login::Bearer => "TOKEN '<token>'".to_owned(),
        Login::SigV4 { .. } => "AUTHORIZATION_TYPE 'sigv4'".to_owned(),
        Login::OAuth { token_url, scope } => format!(
            "CLIENT_ID '<client id>', CLIENT_SECRET '<client secret>', OAUTH2_SERVER_URI {}, OAUTH2_SCOPE {}",
            string(&token_url),
            string(scope)
        ),
    };
    let (warehouse, url) = (
        string(catalog.properties.get("warehouse").map_or("", String::as_str)),
        string(&catalog.url),
    );
    let table =
        [CATALOG, &mirror.name.namespace.join("."), &mirror.name.table].map(identifier).join(".");
    vec![
        format!(
            "ATTACH IF NOT EXISTS {warehouse} AS {} (TYPE iceberg, ENDPOINT {url}, {login});",
            identifier(CATALOG)
        ),
        format!("{view} {table};"),
    ]
}
