//! Finds the tables in a tree of directories.

use std::collections::HashSet;

use super::detect::has_iceberg_metadata;
use crate::error::{Error, Result};
use crate::format::Mirror;
use crate::format::delta::{self, DeltaMirror};
use crate::format::iceberg::IcebergMirror;
use crate::parallel;
use crate::storage::{Storage, location};

/// How far below a source tables are sought, which also ends a loop of symbolic links.
const MAX_DEPTH: usize = 16;

/// The tables at and below `root`. A table's own directory is never listed, so no data file is.
pub fn tables_below(
    storage: &Storage,
    root: &str,
    target: Option<&str>,
    known: &HashSet<&str>,
) -> Result<Vec<String>> {
    if location::local_path(root).is_some_and(|path| !path.is_dir()) {
        return Err(Error::Failed(format!("{root} is no directory. Give one that holds tables")));
    }
    let (mut tables, mut level) = (Vec::new(), vec![root.to_owned()]);
    for _ in 0..=MAX_DEPTH {
        let look = |directory: &String| {
            if known.contains(directory.as_str()) {
                return Ok(None);
            }
            let is_mirror = match (
                storage.holds_files(&delta::log_directory(directory))?,
                has_iceberg_metadata(storage, directory)?,
            ) {
                (false, false) => return storage.directories(directory).map(Some),
                (true, false) => DeltaMirror::exists(storage, directory),
                (false, true) => IcebergMirror::open(storage, directory)
                    .is_ok_and(|mirror| mirror.state().is_some()),
                (true, true) => false,
            };
            // A mirror without its source is no table to mirror, and holds none.
            Ok(is_mirror.then(Vec::new))
        };
        let looks = parallel::map(level, Storage::width(root), |directory| {
            Ok((look(&directory), directory))
        })?;
        level = Vec::new();
        for (look, directory) in looks {
            match look {
                Ok(Some(names)) => {
                    let visible = names.into_iter().filter(|name| !name.starts_with(['_', '.']));
                    level.extend(
                        visible
                            .map(|name| format!("{directory}/{name}"))
                            .filter(|inner| Some(&**inner) != target),
                    );
                }
                Err(error) if directory == root => return Err(error),
                Ok(None) => tables.push(directory),
                // What cannot be looked into keeps the tables that it had, or else fails as a table.
                Err(_) => {
                    let below =
                        known.iter().filter(|table| location::below(&directory, table).is_some());
                    let below: Vec<_> = below.map(|table| (*table).to_owned()).collect();
                    tables.extend(if below.is_empty() { vec![directory] } else { below });
                }
            }
        }
    }
    Ok(tables)
}
