//! Statements for Spark and Databricks.

use super::attachment::{Attachment, CATALOG_ALIAS, Login};
use super::quoting::{is_plain, quote};
use crate::catalog::Client;
use crate::model::Format;

fn identifier(name: &str) -> String {
    quote(name, '`')
}

/// Spark substitutes `${...}` before it parses, so the `$` is written as an escape.
fn string(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'").replace("${", "\\u0024{"))
}

pub fn statements(mirror: &Attachment<'_>) -> Vec<String> {
    let Some(catalog) = mirror.catalog else {
        return vec![read_by_path(mirror)];
    };
    let mut parts = vec![identifier(CATALOG_ALIAS)];
    parts.extend(mirror.name.namespace.iter().map(|level| identifier(level)));
    parts.push(identifier(&mirror.name.table));
    let mut statements = configure_catalog(catalog);
    statements.push(format!("{} AS SELECT * FROM {};", create_view(mirror), parts.join(".")));
    statements
}

fn create_view(mirror: &Attachment<'_>) -> String {
    format!("CREATE OR REPLACE TEMPORARY VIEW {}", identifier(&mirror.name.table))
}

fn read_by_path(mirror: &Attachment<'_>) -> String {
    let name = &mirror.name.table;
    let path = string(mirror.mirror_root);
    match mirror.format {
        // Spark's own catalog takes only plain names. The table is external, so DROP keeps its files.
        Format::Delta if is_plain(name) => {
            format!("CREATE TABLE IF NOT EXISTS {} USING delta LOCATION {path};", identifier(name))
        }
        Format::Delta => format!("{} USING delta OPTIONS (path {path});", create_view(mirror)),
        Format::Iceberg => format!("{} USING iceberg OPTIONS (path {path});", create_view(mirror)),
    }
}

fn configure_catalog(catalog: &Client) -> Vec<String> {
    let mut statements = Vec::new();
    let mut set = |key_suffix: &str, value: &str| {
        let key = format!("spark.sql.catalog.{CATALOG_ALIAS}{key_suffix}");
        statements.push(format!("SET {} = {};", identifier(&key), identifier(value)));
    };
    set("", "org.apache.iceberg.spark.SparkCatalog");
    set(".type", "rest");
    set(".uri", &catalog.url);
    if let Some(warehouse) = catalog.properties.get("warehouse") {
        set(".warehouse", warehouse);
    }
    for key in catalog.properties.keys().filter(|key| key.starts_with("header.")) {
        set(&format!(".{key}"), "<value>");
    }
    match Login::of(catalog) {
        Login::None => {}
        Login::Bearer => set(".token", "<token>"),
        Login::OAuth { token_url, scope } => {
            set(".credential", "<client id>:<client secret>");
            set(".oauth2-server-uri", &token_url);
            set(".scope", scope);
        }
        Login::SigV4 { region, service } => {
            set(".rest.auth.type", "sigv4");
            set(".rest.signing-region", region);
            set(".rest.signing-name", service);
        }
    }
    statements
}
