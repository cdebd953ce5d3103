//! The URLs that users may give for a server.

use url::Url;

use crate::error::{Error, Result};

/// Parses an HTTP URL that has no user, password or query, so that messages can quote it without
/// giving a secret away. `what` names the URL in the error.
pub fn plain_url(text: &str, what: &str) -> Result<Url> {
    Url::parse(text).ok().filter(is_plain).ok_or_else(|| {
        Error::Usage(format!("{what} must be http(s)://HOST[/PATH]. Give credentials as options"))
    })
}

fn is_plain(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
        && url.username().is_empty()
        && url.password().is_none()
        && url.query().is_none()
}
