//! Statements for Spark and Databricks.

use super::{Attachment, CATALOG, Login, login, quote};
use crate::model::Format;

fn identifier(name: &str) -> String {
    quote(name, '`')
}

/// Spark substitutes `${...}` before it parses, so the `$` is written as an escape.
fn string(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'").replace("${", "\\u0024{"))
}

pub fn statements(mirror: &Attachment<'_>) -> Vec<String> {
    let (name, place) = (identifier(&mirror.name.table), string(mirror.mirror));
    let view = format!("CREATE OR REPLACE TEMPORARY VIEW {name}");
    let Some(catalog) = mirror.catalog else {
        // Spark's own catalog takes only such names. A table is external, so DROP leaves its files.
        let is_plain = mirror.name.table.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        return vec![match mirror.format {
            Format::Delta if is_plain => {
                format!("CREATE TABLE IF NOT EXISTS {name} USING delta LOCATION {place};")
            }
            Format::Delta => format!("{view} USING delta OPTIONS (path {place});"),
            Format::Iceberg => format!("{view} USING iceberg OPTIONS (path {place});"),
        }];
    };
    let mut settings = vec![
        ("", "org.apache.iceberg.spark.SparkCatalog"),
        (".type", "rest"),
        (".uri", &catalog.url),
    ];
    settings.extend(
        catalog.properties.get("warehouse").map(|warehouse| (".warehouse", warehouse.as_str())),
    );
    let headers: Vec<_> = catalog
        .properties
        .keys()
        .filter(|key| key.starts_with("header."))
        .map(|key| format!(".{key}"))
        .collect();
    settings.extend(headers.iter().map(|key| (key.as_str(), "<value>")));
    let login = login(catalog);
    match &login {
        Login::None => {}
        Login::Bearer => settings.push((".token", "<token>")),
        Login::OAuth { token_url, scope } => {
            settings.extend([
                (".credential", "<client id>:<client secret>"),
                (".oauth2-server-uri", token_url),
                (".scope", scope),
            ]);
        }
        Login::SigV4 { region, service } => {
            settings.extend([
                (".rest.auth.type", "sigv4"),
                (".rest.signing-region", region),
                (".rest.signing-name", service),
            ]);
        }
    }
    let set = |(key, value): (&str, &str)| {
        format!(
            "SET {} = {};",
            identifier(&format!("spark.sql.catalog.{CATALOG}{key}")),
            identifier(value)
        )
    };
    let parts = mirror.name.namespace.iter().chain([&mirror.name.table]);
    let table: Vec<_> =
        [CATALOG].into_iter().chain(parts.map(String::as_str)).map(identifier).collect();
    settings
        .into_iter()
        .map(set)
        .chain([format!("{view} AS SELECT * FROM {};", table.join("."))])
        .collect()
}
