//! What an engine must be told in order to read a mirror.

use crate::catalog::{Client, Signer, TableName};
use crate::model::{Condition, Finding, Format, Location, Reader};

/// The name under which an engine attaches the catalog.
pub const CATALOG_ALIAS: &str = "lakemirror";

pub struct Attachment<'a> {
    /// The mirror's format.
    pub format: Format,
    pub source_root: &'a Location,
    pub mirror_root: &'a Location,
    /// An Iceberg mirror's current metadata file.
    pub metadata_file: Option<&'a Location>,
    pub name: &'a TableName,
    /// The REST catalog through which an Iceberg mirror is to be read.
    pub catalog: Option<&'a Client>,
    pub findings: &'a [Finding],
}

impl Attachment<'_> {
    /// Whether this reader gets wrong rows unless its session is in UTC.
    pub fn needs_utc(&self, reader: Reader) -> bool {
        self.findings.iter().any(|finding| {
            finding.condition == Some(Condition::TimeZone) && finding.readers.contains(&reader)
        })
    }
}

/// How a catalog wants its clients to log in.
pub enum Login<'a> {
    None,
    Bearer,
    OAuth { token_url: String, scope: &'a str },
    SigV4 { region: &'a str, service: &'a str },
}

impl<'a> Login<'a> {
    pub fn of(catalog: &'a Client) -> Self {
        let get = |key: &str| catalog.properties.get(key).map(String::as_str);
        if Signer::is_wanted(&catalog.properties) {
            Self::SigV4 {
                region: get("rest.signing-region").unwrap_or("<region>"),
                service: get("rest.signing-name").unwrap_or("execute-api"),
            }
        } else if get("credential").is_some() {
            let token_url = match get("oauth2-server-uri") {
                Some(url) => url.to_owned(),
                None => format!("{}/v1/oauth/tokens", catalog.url),
            };
            Self::OAuth { token_url, scope: get("scope").unwrap_or("catalog") }
        } else if get("token").is_some() || get("password").is_some() {
            Self::Bearer
        } else {
            Self::None
        }
    }
}
