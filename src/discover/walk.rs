//! Finds the tables in a tree of directories.

use std::collections::HashSet;

use super::context::Context;
use crate::error::{Error, Result};
use crate::format::{self, FORMATS};
use crate::model::Location;
use crate::parallel;
use crate::storage::Storage;

/// How far below a source tables are looked for. This also ends a loop of symbolic links.
const MAX_DEPTH: usize = 16;

/// What a directory turns out to be.
enum Directory {
    Table,
    /// One of our mirrors, away from its source. It is no table to mirror, and holds none.
    Mirror,
    /// With the names of the directories in it.
    Plain(Vec<String>),
}

/// The tables at and below `root` that the globs take, leaving out `--target`. A table's own
/// directory is never listed, so no data file is. The `known` tables are not looked at again.
pub fn tables_below(
    Context { storage, target, filter, .. }: &Context,
    root: &Location,
    known: &HashSet<&Location>,
) -> Result<Vec<Location>> {
    if root.local_path().is_some_and(|path| !path.is_dir()) {
        return Err(Error::Precondition(format!(
            "{root} is no directory. Give one that holds tables"
        )));
    }
    let mut tables = Vec::new();
    let mut level = vec![root.clone()];
    for _ in 0..=MAX_DEPTH {
        let classified = parallel::map(
            std::mem::take(&mut level),
            Storage::small_read_threads(root),
            |directory| {
                let is_known = known.contains(&directory);
                let kind =
                    if is_known { Ok(Directory::Table) } else { classify(storage, &directory) };
                Ok((directory, kind))
            },
        )?;
        for (directory, kind) in classified {
            let path = directory.path_below(root).unwrap_or(directory.name());
            match kind {
                Ok(Directory::Table) if filter.takes(path) => tables.push(directory),
                Ok(Directory::Table | Directory::Mirror) => {}
                Ok(Directory::Plain(names)) => {
                    let visible = names.iter().filter(|name| !name.starts_with(['_', '.']));
                    let children = visible.map(|name| directory.join(name));
                    level.extend(children.filter(|child| {
                        Some(child) != target.as_ref()
                            && !filter.skips_directory(child.path_below(root).unwrap_or_default())
                    }));
                }
                Err(error) if directory == *root => return Err(error),
                Err(_) if filter.excludes(path) => {}
                // Whether `--include` takes anything in it cannot be told.
                Err(_) => tables.extend(tables_of_unreadable(directory, known)),
            }
        }
    }
    Ok(tables)
}

fn classify(storage: &Storage, directory: &Location) -> Result<Directory> {
    let mut formats = Vec::new();
    for format in FORMATS {
        if format.holds_table(storage, directory)? {
            formats.push(*format);
        }
    }
    if formats.is_empty() {
        return storage.list_directories(directory).map(Directory::Plain);
    }
    let is_mirror = format::is_lone_mirror(storage, directory, &formats);
    Ok(if is_mirror { Directory::Mirror } else { Directory::Table })
}

/// A directory that cannot be read keeps the tables that it had. If it had none, it counts as a
/// table itself, so that its sync fails and reports the cause.
fn tables_of_unreadable(directory: Location, known: &HashSet<&Location>) -> Vec<Location> {
    let inside = known.iter().filter(|table| table.path_below(&directory).is_some());
    let tables: Vec<Location> = inside.map(|table| (*table).clone()).collect();
    if tables.is_empty() { vec![directory] } else { tables }
}
