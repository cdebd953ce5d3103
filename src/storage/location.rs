//! Locations. In normal form a location is `scheme://authority/path`, literal (never
//! percent-encoded) and without a trailing slash; a local one begins `file:///`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::error::{Error, Result};

/// The normal form of a URI or local path that a user typed.
pub fn from_user(text: &str) -> Result<String> {
    if text.is_empty() {
        return Err(Error::Usage("a location is empty. Give a directory or a URI".into()));
    }
    let absolute = match absolute(text) {
        Some(location) => location,
        None => {
            let here = std::env::current_dir()
                .map_err(|cause| Error::Failed(format!("cannot resolve {text}: {cause}")))?;
            tidy("file://", &here.join(text).to_string_lossy())
        }
    };
    let (scheme, authority, path) = split(&absolute);
    if authority.contains(':') && absolute.contains('@') {
        return Err(Error::Usage(
            "a location holds credentials. Give them as storage options".into(),
        ));
    }
    Ok(if scheme == "file" && path.is_empty() { absolute } else { trim(&absolute).to_owned() })
}

fn trim(location: &str) -> &str {
    location.trim_end_matches('/')
}

/// The normal form of `text`, unless it is relative.
pub fn absolute(text: &str) -> Option<String> {
    if text.starts_with('/') {
        return Some(tidy("file://", text));
    }
    let colon = memchr::memchr(b':', text.as_bytes())?;
    let (scheme, rest) = (&text[..colon], text[colon..].strip_prefix(":/")?);
    let is_scheme = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
    if !scheme.starts_with(|c: char| c.is_ascii_alphabetic()) || !scheme.chars().all(is_scheme) {
        return None;
    }
    if scheme.eq_ignore_ascii_case("file") {
        return Some(tidy("file://", rest.strip_prefix("/localhost/").unwrap_or(rest)));
    }
    let slashes = if rest.starts_with('/') { ":/" } else { ":///" };
    Some([&scheme.to_ascii_lowercase(), slashes, rest].concat())
}

/// Whether a relative path has no empty, `.` or `..` segment.
fn is_tidy(path: &str) -> bool {
    !path
        .as_bytes()
        .split(|byte| *byte == b'/')
        .any(|segment| matches!(segment, b"" | b"." | b".."))
}

/// `start`, and then `path` as an absolute one without empty, `.` and `..` segments.
fn tidy(start: &str, path: &str) -> String {
    let path = path.trim_start_matches('/');
    if is_tidy(path) {
        return [start, "/", path].concat();
    }
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()),
            _ => segments.push(segment),
        }
    }
    [start, "/", &segments.join("/")].concat()
}

/// `path`, which may be absolute, as seen from the directory `root`.
pub fn resolve(root: &str, path: &str) -> String {
    if let Some(location) = absolute(path) {
        return respell(location, root);
    }
    if !is_tidy(path) {
        let (scheme, authority, base) = split(root);
        return tidy(&format!("{scheme}://{authority}"), &format!("{base}/{path}"));
    }
    [root, "/", path].concat()
}

/// Scheme, authority, and the path without its first slash.
pub fn split(location: &str) -> (&str, &str, &str) {
    // This runs for every file, and a search for one byte needs no setting up.
    let after_colon = location
        .split_once(':')
        .and_then(|(scheme, rest)| Some((scheme, rest.strip_prefix("//")?)));
    let (scheme, rest) = after_colon.unwrap_or(("file", location));
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    (scheme, authority, path)
}

/// The one scheme that stands for all spellings of a store.
pub fn family(scheme: &str) -> &str {
    match scheme {
        "s3a" | "s3n" => "s3",
        "abfss" | "abfs" | "wasbs" | "azure" => "az",
        "gcs" => "gs",
        other => other,
    }
}

pub fn is_supported(scheme: &str) -> bool {
    ["file", "s3", "az", "gs"].contains(&family(scheme))
}

/// Who gets the credentials for a location: its kind of store, and in Azure its account.
pub fn realm(location: &str) -> String {
    let (scheme, authority, _) = split(location);
    let account = authority.split_once('@').and_then(|(_, host)| host.split('.').next());
    format!("{} {}", family(scheme), account.unwrap_or_default())
}

pub fn share_bucket(a: &str, b: &str) -> bool {
    let ((scheme, authority, _), other) = (split(a), split(b));
    authority == other.1 && family(scheme) == family(other.0)
}

/// A location, or a bare scheme, with its scheme in one spelling.
pub fn comparable(location: &str) -> String {
    let scheme = location.split("://").next().unwrap_or_default();
    format!("{}{}", family(scheme), &location[scheme.len()..])
}

/// `location` with the scheme of `like`, if both name the same kind of store. A mirror matches
/// paths by their text, so it must meet each in one spelling.
pub fn respell(location: String, like: &str) -> String {
    let (own, wanted) = (split(&location).0, split(like).0);
    match own != wanted && family(own) == family(wanted) {
        true => format!("{wanted}{}", &location[own.len()..]),
        false => location,
    }
}

pub fn is_same_place(a: &str, b: &str) -> bool {
    let real = |location| local_path(location)?.canonicalize().ok();
    respell(a.to_owned(), b) == b || real(a).is_some_and(|a| Some(a) == real(b))
}

/// A name as one segment of a path, which cannot lead out of its directory.
pub fn segment(name: &str) -> String {
    let escaped = name.replace('%', "%25").replace('/', "%2F");
    if escaped.chars().all(|c| c == '.') { format!("%{escaped}") } else { escaped }
}

/// The directory that holds `location`, and its name there.
pub fn parent_and_name(location: &str) -> (&str, &str) {
    location.rsplit_once('/').unwrap_or(("", location))
}

/// The path of `location` below the directory `root`.
pub fn below<'a>(root: &str, location: &'a str) -> Option<&'a str> {
    location.strip_prefix(root)?.strip_prefix('/')
}

/// A path from the directory `root` to `location`. On local disk it may climb out of `root`; an
/// object store would take `..` for a name.
pub fn relative<'a>(root: &str, location: &'a str) -> Option<Cow<'a, str>> {
    if let Some(path) = below(root, location) {
        return Some(path.into());
    }
    let (from, to) = (local_path(root)?, local_path(location)?);
    let (climbs, path) =
        from.ancestors().enumerate().find_map(|(n, up)| Some((n, to.strip_prefix(up).ok()?)))?;
    Some(("../".repeat(climbs) + path.to_str()?).into())
}

/// Whether [`relative`] has an answer.
pub fn has_relative(root: &str, location: &str) -> bool {
    (local_path(root).is_some() && local_path(location).is_some())
        || below(root, location).is_some()
}

/// A path as part of a URI: all is escaped but `/`, `=`, and what is plain in every part of one.
pub fn escape(path: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'/')
        .remove(b'=')
        .remove(b'-')
        .remove(b'_')
        .remove(b'.')
        .remove(b'~');
    Cow::from(utf8_percent_encode(path, ESCAPED)).into_owned()
}

/// A location as a URI, for those who decode what they are given.
pub fn uri(location: &str) -> String {
    let (scheme, authority, path) = split(location);
    format!("{scheme}://{authority}/{}", escape(path))
}

pub fn local_path(location: &str) -> Option<&Path> {
    location.strip_prefix("file://").map(Path::new)
}

/// Turns the paths in a table's metadata into locations.
#[derive(Debug, Clone)]
pub struct Resolver {
    pub root: String,
    /// Old and new prefixes, the longest old one first.
    moves: Vec<(String, String)>,
    /// Whether a Delta log is replayed as its readers do, to whom each spelling is another file.
    pub keeps_spelling: bool,
}

impl Resolver {
    pub fn new(root: &str, relocations: &BTreeMap<String, String>) -> Self {
        let normal = |old: &str| absolute(old).unwrap_or_else(|| old.to_owned());
        let mut moves: Vec<_> = relocations
            .iter()
            .map(|(old, new)| (trim(&normal(old)).to_owned(), new.clone()))
            .collect();
        moves.sort_by_key(|(old, _)| std::cmp::Reverse(old.len()));
        Self { root: root.to_owned(), moves, keeps_spelling: false }
    }

    pub fn keeping_spelling(&self, keeps_spelling: bool) -> Self {
        Self { keeps_spelling, ..self.clone() }
    }

    pub fn locate(&self, recorded: &str) -> String {
        let resolved = resolve(&self.root, recorded);
        for (old, new) in &self.moves {
            let old = respell(old.clone(), &resolved);
            if let Some(rest) = below(&old, recorded).or_else(|| below(&old, &resolved)) {
                return resolve(new, &format!("./{rest}"));
            }
        }
        resolved
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_have_one_normal_form() {
        for text in ["/a b/t", "/a b/t/", "file:/a b/t", "file:///a b//x/../t", "FILE:///a b/t"] {
            assert_eq!(from_user(text).unwrap(), "file:///a b/t");
        }
        assert_eq!(from_user("s3a://bucket/t/").unwrap(), "s3a://bucket/t");
        assert_eq!(resolve("s3://b/t", "s3a://b/t/f"), "s3://b/t/f");
        assert_eq!(resolve("s3://b/t", "x=1:2/f"), "s3://b/t/x=1:2/f");
    }

    #[test]
    fn the_longest_prefix_that_ends_at_a_slash_wins() {
        let moves = [("s3://b", "file:///one"), ("s3://b/t/", "file:///two"), ("rel", "s3://c")];
        let moves = moves.map(|(old, new)| (old.to_owned(), new.to_owned())).into();
        let resolver = Resolver::new("file:///root", &moves);
        assert_eq!(resolver.locate("s3a://b/t/f"), "file:///two/f");
        assert_eq!(resolver.locate("s3://b/tt/f"), "file:///one/tt/f");
        assert_eq!(resolver.locate("rel/f"), "s3://c/f");
        assert_eq!(resolver.locate("relative/f"), "file:///root/relative/f");
    }
}
