//! The position delete files of one partition that may each name several data files.

use std::sync::Mutex;

use foldhash::HashMap;
use roaring::RoaringTreemap;

use crate::error::Result;
use crate::format::iceberg::deletes::{self, DeleteFile};
use crate::format::iceberg::manifest::{DELETE_PATH_ID, Entry};
use crate::model::Value;
use crate::parallel::{self, lock};
use crate::storage::Storage;

/// Each file is read once, when a data file that it may name first comes up.
#[derive(Default)]
pub struct SharedPositions {
    files: Vec<DeleteFile>,
    content: Mutex<Content>,
}

#[derive(Default)]
struct Content {
    /// Indexes into `files`.
    unread: Vec<usize>,
    /// By a data file's recorded path: its rows in each file that was read, with that file's index.
    by_path: HashMap<String, Vec<(usize, RoaringTreemap)>>,
}

impl SharedPositions {
    pub fn add(&mut self, file: DeleteFile) {
        lock(&self.content).unread.push(self.files.len());
        self.files.push(file);
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub fn may_apply_to(&self, data: &Entry) -> bool {
        self.files.iter().any(|file| may_apply(&file.entry, data))
    }

    /// The rows that they delete from each of the data files.
    pub fn deleted_rows(&self, storage: &Storage, data: &[&Entry]) -> Result<Vec<RoaringTreemap>> {
        let mut content = lock(&self.content);
        self.read_files_for(storage, data, &mut content)?;
        let rows_of = |data: &&Entry| {
            let mut rows = RoaringTreemap::new();
            for (index, positions) in content.by_path.get(&data.path).into_iter().flatten() {
                if may_apply(&self.files[*index].entry, data) {
                    rows |= positions;
                }
            }
            rows
        };
        Ok(data.iter().map(rows_of).collect())
    }

    /// Reads all of the files, and returns the recorded paths that they name.
    pub fn named_paths(&self, storage: &Storage) -> Result<Vec<String>> {
        let mut content = lock(&self.content);
        self.read_files(storage, |_| true, &mut content)?;
        Ok(content.by_path.keys().cloned().collect())
    }

    fn read_files_for(
        &self,
        storage: &Storage,
        data: &[&Entry],
        content: &mut Content,
    ) -> Result<()> {
        let mut by_path = data.to_vec();
        by_path.sort_unstable_by_key(|data| &data.path);
        let is_needed = |index: &usize| {
            let delete = &self.files[*index].entry;
            let (lower, upper) = path_bounds(delete);
            let first = by_path.partition_point(|data| Some(data.path.as_str()) < lower);
            let is_within = |data: &&&Entry| upper.is_none_or(|upper| data.path.as_str() <= upper);
            by_path[first..].iter().take_while(is_within).any(|data| may_apply(delete, data))
        };
        self.read_files(storage, is_needed, content)
    }

    fn read_files(
        &self,
        storage: &Storage,
        is_needed: impl Fn(&usize) -> bool,
        content: &mut Content,
    ) -> Result<()> {
        let (needed, unread): (Vec<_>, _) = content.unread.iter().copied().partition(is_needed);
        let Some(first) = needed.first() else { return Ok(()) };
        let width = Storage::small_read_threads(&self.files[*first].location);
        let read = parallel::map(&needed, width, |index| {
            deletes::read_positions(storage, &self.files[*index])
        })?;
        content.unread = unread;
        for (index, positions_by_path) in needed.into_iter().zip(read) {
            for (path, positions) in positions_by_path {
                content.by_path.entry(path).or_default().push((index, positions));
            }
        }
        Ok(())
    }
}

fn may_apply(delete: &Entry, data: &Entry) -> bool {
    let (lower, upper) = path_bounds(delete);
    delete.lineage.sequence_number >= data.lineage.sequence_number
        && lower.is_none_or(|lower| lower <= data.path.as_str())
        && upper.is_none_or(|upper| data.path.as_str() <= upper)
}

/// The lower and the upper bound of the paths in a position delete file.
pub fn path_bounds(entry: &Entry) -> (Option<&str>, Option<&str>) {
    fn as_text(bound: &Option<Value>) -> Option<&str> {
        if let Some(Value::Text(text)) = bound { Some(text) } else { None }
    }
    match entry.stats.iter().find(|stats| stats.id == DELETE_PATH_ID) {
        Some(stats) => (as_text(&stats.lower), as_text(&stats.upper)),
        None => (None, None),
    }
}
