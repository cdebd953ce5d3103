//! Writes a mirror's checkpoints, so that readers replay only a short log.
//!
//! They hold no `remove`s: only VACUUM needs those, and the guard stops it.

mod adds;
mod json_arrow;
mod schema;

use crate::model::Location;
use std::sync::{Arc, Mutex, OnceLock};

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_schema::{DataType, Fields, Schema};
use parquet::arrow::arrow_writer::{
    ArrowRowGroupWriterFactory, ArrowWriter, ArrowWriterOptions, compute_leaves,
};
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use serde_json::json;

use super::{DeltaState, describe};
use crate::error::{Error, Result};
use crate::format::delta::actions::Add;
use crate::format::delta::checkpoint::Detail;
use crate::format::delta::log::{self, Listing};
use crate::format::delta::snapshot::Snapshot;
use crate::model::Resolver;
use crate::model::State;
use crate::parallel::{self, lock, take};
use crate::storage::{Spool, Storage};
use adds::Adds;

/// Small row groups let a reader work in little memory, and each of our threads encode its own.
const GROUP_BYTES: usize = 8 << 20;
/// A commit of fewer files is read about as quickly as a checkpoint.
pub const WORTHWHILE_FILES: u64 = 1000;

/// A checkpoint costs what the table holds, so larger tables get one less often, as does a backlog
/// that `can_wait`.
pub fn is_due(last: Option<u64>, delta_state: &DeltaState, files: u64, can_wait: bool) -> bool {
    let interval = if can_wait { 100 } else { (files / 1000).clamp(10, 100) };
    let has_large_commit = last < Some(delta_state.last_whole) && files >= WORTHWHILE_FILES;
    has_large_commit || delta_state.version.saturating_sub(last.unwrap_or(0)) >= interval
}

/// A checkpoint that is being written, by any number of threads. Dropping it leaves nothing behind.
pub struct Checkpoint {
    location: Location,
    actions: Fields,
    /// Those that are in no row group yet.
    adds: Mutex<Adds>,
    groups: ArrowRowGroupWriterFactory,
    file: Mutex<SerializedFileWriter<Spool>>,
    failure: OnceLock<ParquetError>,
}

impl Checkpoint {
    pub fn begin(storage: &Storage, root: &Location, version: u64) -> Result<Self> {
        let (location, actions) = (log::checkpoint_file(root, version), schema::actions());
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::Chunk);
        let options = ArrowWriterOptions::new()
            .with_properties(properties.build())
            .with_skip_arrow_metadata(true);
        let (spool, schema) = (Spool::new(storage, location.clone()), Schema::new(actions.clone()));
        let (file, groups) = ArrowWriter::try_new_with_options(spool, Arc::new(schema), options)
            .and_then(ArrowWriter::into_serialized_writer)
            .map_err(|cause| failed(&location, cause))?;
        let (adds, failure) = (Mutex::default(), OnceLock::new());
        Ok(Self { location, actions, adds, groups, file: file.into(), failure })
    }

    /// One that has the files of `version`, from the log. `last` is the version of the one before.
    pub fn replay(
        storage: &Storage,
        paths: &Resolver,
        version: u64,
        last: Option<u64>,
    ) -> Result<Self> {
        let checkpoint = Self::begin(storage, &paths.root, version)?;
        let log = Listing::read(storage, &paths.root, last.unwrap_or(0))?;
        let replay = Snapshot::load(storage, paths, &log, version)?.replay;
        replay.scan(storage, paths, Detail::All, &|adds, _| {
            checkpoint.add(adds.iter().map(|(_, add)| add));
            Ok(())
        })?;
        Ok(checkpoint)
    }

    /// A failure waits for [`Checkpoint::publish`], since it must not stop a commit.
    pub fn add<'a>(&self, adds: impl IntoIterator<Item = &'a Add<'a>>) {
        let attempt = || {
            let mut waiting = lock(&self.adds);
            adds.into_iter().try_for_each(|add| waiting.push(add))?;
            if waiting.bytes() < GROUP_BYTES {
                return Ok(());
            }
            let full = std::mem::take(&mut *waiting);
            drop(waiting);
            self.write_adds(full)
        };
        if self.failure.get().is_none()
            && let Err(cause) = attempt()
        {
            self.failure.get_or_init(|| cause);
        }
    }

    /// Creates the file, and then points at it. The commit that holds `state` must be in the log.
    pub fn publish(
        self,
        storage: &Storage,
        root: &Location,
        state: &State,
        delta_state: &DeltaState,
    ) -> Result<()> {
        if let Some(cause) = self.failure.get() {
            return Err(failed(&self.location, cause));
        }
        let about = [
            &json!({"protocol": delta_state.protocol}),
            &json!({"metaData": describe::metadata(state, delta_state)}),
            &json!({"domainMetadata": describe::domain(state)}),
        ];
        let location = self.location.clone();
        let close = || {
            self.write_adds(take(&self.adds))?;
            // In a group of their own, readers find these by its statistics.
            let rows = json_arrow::array(&DataType::Struct(self.actions.clone()), &about)?;
            self.write_group(rows.as_struct().columns().to_vec())?;
            parallel::into_inner(self.file).into_inner()
        };
        // If another process has written it first, that one is as good.
        close().map_err(|cause| failed(&location, cause))?.put_if_absent()?;
        let size = about.len() as u64 + state.files;
        let pointer =
            json!({"version": delta_state.version, "size": size, "numOfAddFiles": state.files});
        storage.put(&log::last_checkpoint_file(root), pointer.to_string().into())
    }

    fn write_adds(&self, adds: Adds) -> Result<(), ParquetError> {
        if adds.bytes() == 0 { Ok(()) } else { self.write_group(adds.into_columns(&self.actions)?) }
    }

    fn write_group(&self, columns: Vec<ArrayRef>) -> Result<(), ParquetError> {
        // Only encryption depends on the group's number.
        let mut writers = self.groups.create_column_writers(0)?.into_iter();
        let mut chunks = Vec::new();
        for (action, column) in self.actions.iter().zip(columns) {
            for (leaf, mut writer) in compute_leaves(action, &column)?.iter().zip(&mut writers) {
                writer.write(leaf)?;
                chunks.push(writer.close()?);
            }
        }
        let mut file = lock(&self.file);
        let mut group = file.next_row_group()?;
        chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
        group.close().map(drop)
    }
}

fn failed(file: &str, cause: impl std::fmt::Display) -> Error {
    Error::storage(format!("cannot write {file}"), cause.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::delta::checkpoint::{adds, batches};
    use crate::parquet_file::ParquetFile;

    #[test]
    fn threads_fill_many_row_groups_and_lose_no_row() {
        let scratch = tempfile::tempdir().unwrap();
        let storage = Storage::new(Default::default()).unwrap();
        let root = Location::local(scratch.path());
        storage.trust(&root);
        let add = |size: u64| Add {
            path: format!("file-{size}").into(),
            size,
            modification_time: Some(7),
            partition_values: Some(vec![("p".into(), (size > 0).then(|| size.to_string().into()))]),
            stats: Some(format!("{size:05}").repeat(2000).into()),
            deletion_vector: None,
        };
        let checkpoint = Checkpoint::begin(&storage, &root, 0).unwrap();
        let sizes = Mutex::new(0..3000);
        let next = || lock(&sizes).next();
        parallel::on_own_threads(4, &|| {
            std::iter::from_fn(next).for_each(|size| checkpoint.add([&add(size)]))
        });
        checkpoint.write_adds(take(&checkpoint.adds)).unwrap();
        parallel::into_inner(checkpoint.file).into_inner().unwrap().put_if_absent().unwrap();

        let file = ParquetFile::open(&storage, &checkpoint.location).unwrap();
        assert_eq!(file.metadata.num_row_groups(), 4);
        let batches = batches(&file, Detail::All).into_iter().flatten();
        let batches: Vec<_> = batches.map(Result::unwrap).collect();
        let mut read: Vec<_> = batches.iter().flat_map(|b| adds(b, &root).unwrap()).collect();
        read.sort_by_key(|add| add.size);
        assert!(format!("{read:?}") == format!("{:?}", Vec::from_iter((0..3000).map(add))));
    }
}
