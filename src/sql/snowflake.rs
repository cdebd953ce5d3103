//! Statements for Snowflake, by its documentation.

use super::{Attachment, Login, login, quote};
use crate::catalog::Client;
use crate::model::Format;
use crate::model::Location;

pub fn string(text: &str) -> String {
    quote(&text.replace('\\', "\\\\"), '\'')
}

/// A plain name is written in capitals, so that queries can use it without quotes.
pub fn folded(name: &str) -> String {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_plain { name.to_uppercase() } else { name.to_owned() }
}

/// The identifier of exactly this name.
pub fn identifier(name: &str) -> String {
    quote(name, '"')
}

pub fn object(name: &str) -> String {
    identifier(&folded(name))
}

/// Some clauses name an object in a string, which is then read as an identifier.
fn reference(name: &str) -> String {
    string(&object(name))
}

pub fn statements(mirror: &Attachment<'_>) -> Vec<String> {
    let own_name = &mirror.name.table;
    let (table, volume, integration) =
        (object(own_name), format!("{own_name}_volume"), format!("{own_name}_catalog"));
    let (base, places) = storage(mirror);
    let relative = |location: &Location| location.path_below(&base).unwrap_or_default().to_owned();
    let head = mirror.head.map(relative).unwrap_or_default();
    let (source, reads, refresh) = match (mirror.format, mirror.catalog) {
        (Format::Delta, _) => (
            "CATALOG_SOURCE = OBJECT_STORE TABLE_FORMAT = DELTA".to_owned(),
            format!(
                "BASE_LOCATION = {} AUTO_REFRESH = TRUE",
                string(&format!("{}/", relative(mirror.mirror)))
            ),
            String::new(),
        ),
        (Format::Iceberg, Some(catalog)) => {
            let (namespace, name) = (string(&mirror.name.namespace.join(".")), string(own_name));
            let reads = format!(
                "CATALOG_NAMESPACE = {namespace} CATALOG_TABLE_NAME = {name} AUTO_REFRESH = TRUE"
            );
            (rest(catalog), reads, String::new())
        }
        (Format::Iceberg, None) => (
            "CATALOG_SOURCE = OBJECT_STORE TABLE_FORMAT = ICEBERG".to_owned(),
            format!("METADATA_FILE_PATH = {}", string(&head)),
            format!(" {}", string(&head)),
        ),
    };
    let when = match refresh.is_empty() {
        true => "To refresh at once, or if auto-refresh has stopped:",
        false => {
            "Without a catalog there is no auto-refresh. After each sync, name its metadata file:"
        }
    };
    vec![
        format!(
            "CREATE EXTERNAL VOLUME IF NOT EXISTS {}\n  STORAGE_LOCATIONS = ((NAME = 'lakemirror' {places}))\n  ALLOW_WRITES = FALSE;",
            object(&volume)
        ),
        format!(
            "CREATE CATALOG INTEGRATION IF NOT EXISTS {}\n  {source}\n  ENABLED = TRUE;",
            object(&integration)
        ),
        format!(
            "CREATE ICEBERG TABLE IF NOT EXISTS {table}\n  CATALOG = {} EXTERNAL_VOLUME = {}\n  {reads};",
            reference(&integration),
            reference(&volume)
        ),
        format!("-- {when}\nALTER ICEBERG TABLE {table} REFRESH{refresh};"),
    ]
}

/// The directory above both the data and the mirror, and how a volume describes it.
fn storage(mirror: &Attachment<'_>) -> (Location, String) {
    let (_, authority, _) = mirror.mirror.parts();
    let mut base = mirror.mirror.clone();
    let holds_source =
        |base: &Location| base == mirror.source || mirror.source.path_below(base).is_some();
    // A table's own path must be below the volume's.
    while (base == *mirror.mirror || !holds_source(&base)) && !base.path().is_empty() {
        base = base.parent();
    }
    let path = base.path();
    let url =
        |start: String| string(&format!("{}/", format!("{start}/{path}").trim_end_matches('/')));
    let places = match base.store_kind() {
        "az" => {
            let (container, host) = authority.split_once('@').unwrap_or((authority, "<account>"));
            let account = host.split('.').next().unwrap_or(host);
            let url = url(format!("azure://{account}.blob.core.windows.net/{container}"));
            format!(
                "STORAGE_PROVIDER = 'AZURE' STORAGE_BASE_URL = {url} AZURE_TENANT_ID = '<tenant id>'"
            )
        }
        "gs" => format!(
            "STORAGE_PROVIDER = 'GCS' STORAGE_BASE_URL = {}",
            url(format!("gcs://{authority}"))
        ),
        // Snowflake cannot reach a local disk, so such a mirror gets a placeholder.
        store => {
            let url = url(format!("s3://{}", if store == "s3" { authority } else { "<bucket>" }));
            format!(
                "STORAGE_PROVIDER = 'S3' STORAGE_BASE_URL = {url} STORAGE_AWS_ROLE_ARN = '<role arn>'"
            )
        }
    };
    (base, places)
}

fn rest(catalog: &Client) -> String {
    let mut config = format!("CATALOG_URI = {}", string(&catalog.url));
    config.extend(
        catalog.properties.get("warehouse").map(|name| format!(" CATALOG_NAME = {}", string(name))),
    );
    let login = match login(catalog) {
        // Snowflake always logs in.
        Login::None | Login::Bearer => "TYPE = BEARER BEARER_TOKEN = '<token>'".to_owned(),
        Login::OAuth { token_url, scope } => format!(
            "TYPE = OAUTH OAUTH_TOKEN_URI = {} OAUTH_CLIENT_ID = '<client id>' OAUTH_CLIENT_SECRET = '<client secret>' OAUTH_ALLOWED_SCOPES = ({})",
            string(&token_url),
            string(scope)
        ),
        Login::SigV4 { region, service } => {
            config += if service == "glue" {
                " CATALOG_API_TYPE = AWS_GLUE"
            } else {
                " CATALOG_API_TYPE = AWS_API_GATEWAY"
            };
            format!(
                "TYPE = SIGV4 SIGV4_IAM_ROLE = '<role arn>' SIGV4_SIGNING_REGION = {}",
                string(region)
            )
        }
    };
    format!(
        "CATALOG_SOURCE = ICEBERG_REST TABLE_FORMAT = ICEBERG\n  REST_CONFIG = ({config})\n  REST_AUTHENTICATION = ({login})"
    )
}
