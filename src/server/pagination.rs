//! Pages of a catalog's listings. A page token is the last name of the page before, in Base64.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Deserialize;

use super::errors::ErrorResponse;

const DEFAULT_PAGE_SIZE: usize = 1000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListQuery {
    /// The namespace whose children are listed.
    pub parent: Option<String>,
    page_token: Option<String>,
    page_size: Option<NonZeroUsize>,
}

pub struct Page {
    pub names: Vec<String>,
    pub next_token: Option<String>,
}

impl ListQuery {
    /// A client asks for the first page with an empty token. Without a token it gets all names.
    pub fn page(&self, names: BTreeSet<String>) -> Result<Page, ErrorResponse> {
        let Some(token) = &self.page_token else {
            return Ok(Page { names: Vec::from_iter(names), next_token: None });
        };
        let last_listed = BASE64_URL_SAFE_NO_PAD.decode(token).map_err(|_| {
            ErrorResponse::bad_request("The page token was not issued by this catalog")
        })?;
        let size = self.page_size.map_or(DEFAULT_PAGE_SIZE, usize::from);
        let mut remaining = names.into_iter().filter(|name| name.as_bytes() > &last_listed[..]);
        let names: Vec<_> = remaining.by_ref().take(size).collect();
        let mut next_token = None;
        if remaining.next().is_some() {
            next_token = names.last().map(|last| BASE64_URL_SAFE_NO_PAD.encode(last));
        }
        Ok(Page { names, next_token })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(token: Option<&str>) -> Option<Page> {
        let page_token = token.map(str::to_owned);
        let query = ListQuery { parent: None, page_token, page_size: NonZeroUsize::new(2) };
        query.page(["a", "b", "c", "d"].map(str::to_owned).into()).ok()
    }

    #[test]
    fn pages_follow_each_other_and_the_last_has_no_token() {
        let first = page(Some("")).unwrap();
        assert_eq!(first.names, ["a", "b"]);
        let second = page(first.next_token.as_deref()).unwrap();
        assert_eq!(second.names, ["c", "d"]);
        assert_eq!(second.next_token, None);
    }

    #[test]
    fn no_token_lists_everything_and_a_foreign_one_is_rejected() {
        assert_eq!(page(None).unwrap().names.len(), 4);
        assert!(page(Some("?")).is_none());
    }
}
