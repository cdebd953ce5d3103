//! `--include` and `--exclude`, whose globs match a table's path below its SOURCE.
//!
//! As in rclone, `*` stops at a `/` and `**` does not. A glob that begins with `/` must match the
//! whole path, and any other its last segments. `DIR/` and `DIR/**` match whatever is in `DIR`.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::error::{Error, Result};
use crate::options::Options;

pub struct Filter {
    include: Option<GlobSet>,
    exclude: GlobSet,
    /// The directories of which all contents are excluded.
    excluded_directories: GlobSet,
}

impl Filter {
    pub fn new(options: &Options) -> Result<Self> {
        let Options { include, exclude, .. } = options;
        let directories = exclude.iter().filter_map(|glob| directory_of(glob));
        Ok(Self {
            include: (!include.is_empty()).then(|| table_set("--include", include)).transpose()?,
            exclude: table_set("--exclude", exclude)?,
            excluded_directories: set("--exclude", directories.map(str::to_owned))?,
        })
    }

    pub fn takes(&self, path: &str) -> bool {
        self.include.as_ref().is_none_or(|include| include.is_match(path)) && !self.excludes(path)
    }

    pub fn excludes(&self, path: &str) -> bool {
        self.exclude.is_match(path)
    }

    /// Whether a directory need not even be listed.
    pub fn skips_directory(&self, path: &str) -> bool {
        self.excluded_directories.is_match(path)
    }
}

fn directory_of(glob: &str) -> Option<&str> {
    glob.strip_suffix("/**").or_else(|| glob.strip_suffix('/')).filter(|it| !it.is_empty())
}

/// A table's files are in its directory, so a glob for a directory's contents matches it too.
fn table_set(flag: &str, globs: &[String]) -> Result<GlobSet> {
    let mut all = Vec::new();
    for glob in globs {
        match directory_of(glob) {
            Some(directory) => all.extend([directory.to_owned(), format!("{directory}/**")]),
            None => all.push(glob.clone()),
        }
    }
    set(flag, all)
}

fn set(flag: &str, globs: impl IntoIterator<Item = String>) -> Result<GlobSet> {
    let invalid = |glob: &str, cause: globset::Error| {
        Error::Usage(format!("{flag} {glob} is no glob: {}", cause.kind()))
    };
    let mut set = GlobSetBuilder::new();
    for glob in globs {
        if glob.contains("{{") {
            let message = format!("{flag} {glob} holds a regular expression. Give a glob");
            return Err(Error::Usage(message));
        }
        // globset's own `**` must be a whole segment.
        let spelled_out = glob.replace("**", "{*,*/**/*}");
        let anchored = match spelled_out.strip_prefix('/') {
            Some(from_root) => from_root.to_owned(),
            None => format!("**/{spelled_out}"),
        };
        let built = GlobBuilder::new(&anchored).literal_separator(true).build();
        set.add(built.map_err(|cause| invalid(&glob, cause))?);
    }
    set.build().map_err(|cause| invalid("", cause))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLES: [&str; 5] =
        ["orders", "bronze/orders", "bronze/eu/orders", "bronze/items", "old/bronze/items"];

    fn taken(include: &[&str], exclude: &[&str]) -> Vec<&'static str> {
        let list = |globs: &[&str]| globs.iter().map(|glob| (*glob).to_owned()).collect();
        let options =
            Options { include: list(include), exclude: list(exclude), ..Options::default() };
        let filter = Filter::new(&options).unwrap();
        TABLES.into_iter().filter(|path| filter.takes(path)).collect()
    }

    #[test]
    fn globs_match_as_in_rclone() {
        assert_eq!(taken(&["orders"], &[]), TABLES[..3]);
        assert_eq!(taken(&["/orders"], &[]), ["orders"]);
        assert_eq!(taken(&["/bronze/*"], &[]), ["bronze/orders", "bronze/items"]);
        assert_eq!(taken(&["bronze/**"], &[]), TABLES[1..]);
        assert_eq!(taken(&["/{orders,old}/"], &[]), ["orders", "old/bronze/items"]);
        assert_eq!(taken(&[], &["bronze**"]), ["orders"]);
        assert_eq!(taken(&["/bronze/**ders"], &[]), TABLES[1..3]);
        assert_eq!(taken(&["/**/orders"], &[]), TABLES[1..3]);
        assert_eq!(taken(&["rders"], &[]), [""; 0]);
        assert_eq!(taken(&["/bronze/**"], &["eu/", "it?ms"]), ["bronze/orders"]);
    }

    #[test]
    fn a_broken_glob_is_a_usage_error() {
        let options = Options { include: vec!["[a".into()], ..Options::default() };
        assert!(matches!(Filter::new(&options), Err(Error::Usage(text)) if text.contains("[a")));
    }
}
