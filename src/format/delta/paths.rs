//! The paths in a log, which are URIs, and the keys by which the log tells files apart.

use percent_encoding::{percent_decode, percent_decode_str};

use super::actions::DeletionVectorDescriptor;
use crate::error::{InFile, Result};
use crate::model::{FileId, Location, Resolver, location};

/// Where a path in `log_file` leads. It is percent-decoded once, and a `+` stays as it is.
pub fn locate(paths: &Resolver, uri: &str, log_file: &Location) -> Result<Location> {
    if memchr::memchr(b'%', uri.as_bytes()).is_none() {
        return Ok(paths.locate(uri));
    }
    let path = percent_decode_str(uri).decode_utf8().in_file(log_file)?;
    // A colon that was encoded belongs to a name, and does not end a scheme.
    if path.contains(":/") && !uri.contains(":/") {
        return Ok(paths.locate(&format!("./{path}")));
    }
    Ok(paths.locate(&path))
}

/// The path that a mirror at `root` writes for a file. It is relative where it can be.
pub fn logged_path(root: &Location, file: &Location) -> String {
    file.relative_to(root).map_or_else(|| file.to_uri(), |path| location::escape(&path))
}

/// The log's key for a file: its path and its deletion vector.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileKey {
    pub path: FileId,
    /// A hash of the vector's unique id, or 0 if there is no vector.
    vector: u64,
    /// Spark logs `é` as it is, and delta-rs as `%C3%A9`. Readers take those for two keys.
    has_unescaped_letters: bool,
    /// They also tell `p=1/a` from `p%3D1/a` and `./p=1/a`.
    pub has_unusual_spelling: bool,
}

/// Whether a path begins with `./`, or escapes a character that a URI's path may hold as it is.
fn has_unusual_spelling(logged: &str) -> bool {
    let is_needless_escape = |at: usize| {
        let byte = percent_decode(&logged.as_bytes()[at..]).next();
        byte.is_some_and(|byte| {
            byte.is_ascii_alphanumeric() || b"-._~!$&'()*+,;=:@/".contains(&byte)
        })
    };
    logged.starts_with("./") || memchr::memchr_iter(b'%', logged.as_bytes()).any(is_needless_escape)
}

/// When two paths in a log name the same file.
#[derive(Clone, Copy)]
pub enum PathMatching {
    /// If they lead to the same location.
    ByLocation,
    /// Only if their text is the same. Other readers of a mirror match paths in this way.
    ByText,
}

impl PathMatching {
    /// The key of an action whose path is `logged` and leads to `location`.
    pub fn key(
        self,
        logged: &str,
        location: &Location,
        vector: Option<&DeletionVectorDescriptor>,
    ) -> FileKey {
        let path = match self {
            Self::ByLocation => location.as_str(),
            Self::ByText => logged,
        };
        let vector = vector.map_or(0, |vector| {
            let DeletionVectorDescriptor { storage_type, path_or_inline_dv, offset, .. } = vector;
            let id = format!("{storage_type}{path_or_inline_dv}@{offset:?}");
            twox_hash::XxHash3_64::oneshot(id.as_bytes())
        });
        FileKey {
            path: FileId::of(path),
            vector,
            has_unescaped_letters: !logged.is_ascii(),
            has_unusual_spelling: has_unusual_spelling(logged),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_logged_path_is_a_uri_that_leads_back_to_its_file() {
        let root = Location::from_normal_form("s3://b/t");
        for (file, logged) in [
            ("s3://b/t/x=a%20b c:#?+/f", "x=a%2520b%20c%3A%23%3F%2B/f"),
            ("s3://b/t/a:/f", "a%3A/f"),
            ("s3://b/t2/é", "s3://b/t2/%C3%A9"),
        ] {
            let file = Location::from_normal_form(file);
            assert_eq!(logged_path(&root, &file), logged);
            assert_eq!(locate(&Resolver::without_relocations(&root), logged, &root).unwrap(), file);
        }
    }
}
