//! What is in a directory.

use std::fs::DirEntry;
use std::io::ErrorKind;

use futures::{StreamExt, TryStreamExt};

use super::{Storage, location};
use crate::error::{Error, Result};

impl Storage {
    /// The names of the files in a directory that sort after `after`, in no order.
    pub fn list(&self, directory: &str, after: &str) -> Result<Vec<String>> {
        self.list_some(directory, after, usize::MAX)
    }

    /// Whether a directory holds any file.
    pub fn holds_files(&self, directory: &str) -> Result<bool> {
        Ok(!self.list_some(directory, "", 1)?.is_empty())
    }

    /// Whether the name of any file in a directory begins with `prefix`.
    pub fn holds_name(&self, directory: &str, prefix: &str) -> Result<bool> {
        // An object store lists in order, so the first name after the prefix tells.
        let limit = if location::local_path(directory).is_some() { usize::MAX } else { 1 };
        Ok(self.list_some(directory, prefix, limit)?.iter().any(|name| name.starts_with(prefix)))
    }

    /// As [`Storage::list`], but gives up after `limit` names.
    pub fn list_some(&self, directory: &str, after: &str, limit: usize) -> Result<Vec<String>> {
        let file = |name: String, entry: &DirEntry| {
            (*name > *after && !entry.file_type().is_ok_and(|k| k.is_dir())).then_some(name)
        };
        local(directory, limit, file).unwrap_or_else(|| {
            Ok(self.objects(directory, after, limit)?.into_iter().map(|(name, _)| name).collect())
        })
    }

    /// The names of the files in a directory, with when each was written.
    pub fn list_dated(&self, directory: &str) -> Result<Vec<(String, i64)>> {
        let dated = |name, entry: &DirEntry| {
            let modified =
                entry.metadata().ok().filter(|about| about.is_file())?.modified().ok()?;
            Some((name, chrono::DateTime::<chrono::Utc>::from(modified).timestamp_millis()))
        };
        local(directory, usize::MAX, dated)
            .unwrap_or_else(|| self.objects(directory, "", usize::MAX))
    }

    /// The names of the directories in a directory.
    pub fn directories(&self, directory: &str) -> Result<Vec<String>> {
        let inner = |name, entry: &DirEntry| {
            entry
                .file_type()
                .is_ok_and(|kind| kind.is_dir() || (kind.is_symlink() && entry.path().is_dir()))
                .then_some(name)
        };
        local(directory, usize::MAX, inner).unwrap_or_else(|| {
            self.call(directory, |store, prefix| async move {
                let prefixes = store.list_with_delimiter(Some(&prefix)).await?.common_prefixes;
                Ok(prefixes.iter().filter_map(|path| path.filename().map(str::to_owned)).collect())
            })
        })
    }

    fn objects(&self, directory: &str, after: &str, limit: usize) -> Result<Vec<(String, i64)>> {
        let after = after.to_owned();
        self.call(directory, |store, prefix| async move {
            let files = match after.is_empty() {
                true => store.list(Some(&prefix)),
                false => store.list_with_offset(Some(&prefix), &prefix.clone().join(after)),
            };
            let named = |file: object_store::ObjectMeta| {
                let parts = file.location.prefix_match(&prefix).map(Vec::from_iter);
                let name = parts
                    .filter(|parts| parts.len() == 1)
                    .map(|parts| parts[0].as_ref().to_owned());
                std::future::ready(Ok(
                    name.map(|name| (name, file.last_modified.timestamp_millis()))
                ))
            };
            files.try_filter_map(named).take(limit).try_collect().await
        })
    }
}

/// Up to `limit` entries of a directory, unless it is not local. `object_store` would stat every
/// one, and a log has thousands.
fn local<T>(
    directory: &str,
    limit: usize,
    keep: impl Fn(String, &DirEntry) -> Option<T>,
) -> Option<Result<Vec<T>>> {
    let listed = match std::fs::read_dir(location::local_path(directory)?) {
        Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(Vec::new())
        }
        entries => entries.and_then(|entries| {
            let kept = |entry: DirEntry| keep(entry.file_name().into_string().ok()?, &entry);
            entries.filter_map(|entry| entry.map(kept).transpose()).take(limit).collect()
        }),
    };
    Some(listed.map_err(|cause| Error::Failed(format!("cannot list {directory}: {cause}"))))
}
