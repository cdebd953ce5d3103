//! Makes a checkpoint from the previous one and the commits since.
//!
//! A row group with none of those commits' files is copied as it is, without being decoded.

use super::row_hashes::RowHashes;
use super::writer::CheckpointWriter;
use crate::error::Result;
use crate::format::delta::checkpoint::{AddFields, GroupRows};
use crate::format::delta::log::Listing;
use crate::format::delta::snapshot::{Narrowing, Replay, Snapshot};
use crate::model::Resolver;
use crate::parallel;
use crate::storage::Storage;

/// A row group with fewer bytes before compression is joined with the new `add`s.
const MIN_COPIED_BYTES: i64 = 1 << 20;

impl CheckpointWriter {
    /// Begins a checkpoint, and gives it the live files of `version`.
    pub fn from_log(
        storage: &Storage,
        paths: &Resolver,
        log: &Listing,
        version: u64,
    ) -> Result<Self> {
        let checkpoint = Self::begin(storage, paths, version)?;
        let replay = Snapshot::load(storage, paths, log, version)?.replay;
        let checkpoint_rows = checkpoint.copy_untouched_groups(&replay, paths)?;
        let narrowing = Narrowing { checkpoint_rows, files: None };
        replay.scan_narrowed(storage, paths, AddFields::All, narrowing, &|adds, _| {
            checkpoint.add(adds.iter().map(|(_, add)| add));
            Ok(())
        })?;
        Ok(checkpoint)
    }

    /// Returns the previous checkpoint's other groups. `None` if none of its groups can be copied.
    fn copy_untouched_groups(
        &self,
        replay: &Replay,
        paths: &Resolver,
    ) -> Result<Option<Vec<GroupRows>>> {
        let file = replay.only_checkpoint_file().filter(|file| self.has_columns_of(file));
        let Some(file) = file else { return Ok(None) };
        let Some(hashes) = RowHashes::read(file, &paths.root) else { return Ok(None) };
        let actions = replay.commits().iter().flat_map(|commit| &commit.summary.file_actions);
        let touched = hashes.rows_with(&actions.map(|action| action.path_hash).collect());

        let (copied, others): (Vec<_>, Vec<_>) =
            hashes.groups().enumerate().partition(|(group, _)| {
                file.metadata.row_group(*group).total_byte_size() >= MIN_COPIED_BYTES
                    && touched.binary_search_by_key(group, |rows| rows.group).is_err()
            });
        parallel::for_each(copied, Storage::stream_threads(&paths.root), |(group, hashes)| {
            self.copy_group(file, group, hashes)
        })?;
        Ok(Some(
            others.into_iter().map(|(group, _)| GroupRows { group, positions: None }).collect(),
        ))
    }
}
