//! Statements for Snowflake, as its documentation describes them.

use super::attachment::{Attachment, Login};
use super::quoting::{is_plain, quote};
use crate::catalog::Client;
use crate::model::{Format, Location};

pub fn string(text: &str) -> String {
    quote(&text.replace('\\', "\\\\"), '\'')
}

/// Writes a plain name in capitals, so that queries can use it without quotes.
pub fn fold_case(name: &str) -> String {
    if is_plain(name) { name.to_uppercase() } else { name.to_owned() }
}

/// The identifier of exactly this name.
pub fn identifier(name: &str) -> String {
    quote(name, '"')
}

/// The identifier of a table, a volume or an integration that our statements create.
pub fn object_identifier(name: &str) -> String {
    identifier(&fold_case(name))
}

/// The parts of the statements that depend on how Snowflake finds the mirror's metadata.
struct Clauses {
    integration: String,
    table: String,
    /// The file that a refresh must name, if Snowflake cannot find the newest by itself.
    metadata_file: Option<String>,
}

pub(super) fn statements(mirror: &Attachment<'_>) -> Vec<String> {
    let name = &mirror.name.table;
    let table = object_identifier(name);
    let volume = object_identifier(&format!("{name}_volume"));
    let integration = object_identifier(&format!("{name}_catalog"));
    let volume_root = volume_root(mirror);
    let clauses = clauses(mirror, &volume_root);

    let create_volume = format!(
        "CREATE EXTERNAL VOLUME IF NOT EXISTS {volume}\n  \
         STORAGE_LOCATIONS = ((NAME = 'lakemirror' {}))\n  ALLOW_WRITES = FALSE;",
        storage_location(&volume_root)
    );
    let create_integration = format!(
        "CREATE CATALOG INTEGRATION IF NOT EXISTS {integration}\n  {}\n  ENABLED = TRUE;",
        clauses.integration
    );
    // These two clauses take a string, which Snowflake then reads as an identifier.
    let create_table = format!(
        "CREATE ICEBERG TABLE IF NOT EXISTS {table}\n  CATALOG = {} EXTERNAL_VOLUME = {}\n  {};",
        string(&integration),
        string(&volume),
        clauses.table
    );
    let refresh = match clauses.metadata_file {
        Some(file) => format!(
            "-- Without a catalog there is no auto-refresh. After each sync, name its metadata file:\n\
             ALTER ICEBERG TABLE {table} REFRESH {file};"
        ),
        None => format!(
            "-- To refresh at once, or if auto-refresh has stopped:\n\
             ALTER ICEBERG TABLE {table} REFRESH;"
        ),
    };
    vec![create_volume, create_integration, create_table, refresh]
}

fn clauses(mirror: &Attachment<'_>, volume_root: &Location) -> Clauses {
    match (mirror.format, mirror.catalog) {
        (Format::Delta, _) => {
            let path = mirror.mirror_root.path_below(volume_root).unwrap_or_default();
            Clauses {
                integration: "CATALOG_SOURCE = OBJECT_STORE TABLE_FORMAT = DELTA".to_owned(),
                table: format!(
                    "BASE_LOCATION = {} AUTO_REFRESH = TRUE",
                    string(&format!("{path}/"))
                ),
                metadata_file: None,
            }
        }
        (Format::Iceberg, Some(catalog)) => Clauses {
            integration: rest_integration(catalog),
            table: format!(
                "CATALOG_NAMESPACE = {} CATALOG_TABLE_NAME = {} AUTO_REFRESH = TRUE",
                string(&mirror.name.namespace.join(".")),
                string(&mirror.name.table)
            ),
            metadata_file: None,
        },
        (Format::Iceberg, None) => {
            let path = mirror.metadata_file.and_then(|file| file.path_below(volume_root));
            let file = string(path.unwrap_or_default());
            Clauses {
                integration: "CATALOG_SOURCE = OBJECT_STORE TABLE_FORMAT = ICEBERG".to_owned(),
                table: format!("METADATA_FILE_PATH = {file}"),
                metadata_file: Some(file),
            }
        }
    }
}

/// The nearest directory that holds both the data and the mirror. It is never the mirror's own,
/// because Snowflake wants a table's path to be below its volume's.
fn volume_root(mirror: &Attachment<'_>) -> Location {
    let Attachment { source_root, mirror_root, .. } = *mirror;
    let mut root = mirror_root.clone();
    while !root.path().is_empty() {
        root = root.parent();
        if root == *source_root || source_root.path_below(&root).is_some() {
            break;
        }
    }
    root
}

/// Describes a directory as one of a volume's `STORAGE_LOCATIONS`.
fn storage_location(root: &Location) -> String {
    let (_, authority, path) = root.parts();
    let base_url = |bucket_url: String| {
        let url = format!("{bucket_url}/{path}");
        format!("STORAGE_BASE_URL = {}", string(&format!("{}/", url.trim_end_matches('/'))))
    };
    match root.store_kind() {
        "az" => {
            let (container, host) = authority.split_once('@').unwrap_or((authority, "<account>"));
            let account = host.split('.').next().unwrap_or(host);
            let url = base_url(format!("azure://{account}.blob.core.windows.net/{container}"));
            format!("STORAGE_PROVIDER = 'AZURE' {url} AZURE_TENANT_ID = '<tenant id>'")
        }
        "gs" => format!("STORAGE_PROVIDER = 'GCS' {}", base_url(format!("gcs://{authority}"))),
        store => {
            // Snowflake cannot reach a local disk, so such a mirror gets a placeholder.
            let bucket = if store == "s3" { authority } else { "<bucket>" };
            let url = base_url(format!("s3://{bucket}"));
            format!("STORAGE_PROVIDER = 'S3' {url} STORAGE_AWS_ROLE_ARN = '<role arn>'")
        }
    }
}

fn rest_integration(catalog: &Client) -> String {
    let mut config = format!("CATALOG_URI = {}", string(&catalog.url));
    if let Some(warehouse) = catalog.properties.get("warehouse") {
        config += &format!(" CATALOG_NAME = {}", string(warehouse));
    }
    let authentication = match Login::of(catalog) {
        // Snowflake always logs in.
        Login::None | Login::Bearer => "TYPE = BEARER BEARER_TOKEN = '<token>'".to_owned(),
        Login::OAuth { token_url, scope } => format!(
            "TYPE = OAUTH OAUTH_TOKEN_URI = {} OAUTH_CLIENT_ID = '<client id>' \
             OAUTH_CLIENT_SECRET = '<client secret>' OAUTH_ALLOWED_SCOPES = ({})",
            string(&token_url),
            string(scope)
        ),
        Login::SigV4 { region, service } => {
            let api_type = if service == "glue" { "AWS_GLUE" } else { "AWS_API_GATEWAY" };
            config += &format!(" CATALOG_API_TYPE = {api_type}");
            format!(
                "TYPE = SIGV4 SIGV4_IAM_ROLE = '<role arn>' SIGV4_SIGNING_REGION = {}",
                string(region)
            )
        }
    };
    format!(
        "CATALOG_SOURCE = ICEBERG_REST TABLE_FORMAT = ICEBERG\n  REST_CONFIG = ({config})\n  \
         REST_AUTHENTICATION = ({authentication})"
    )
}
