//! A table to mirror as Iceberg, and a way to read any Iceberg table.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use arrow_array::Int64Array;

use crate::format::iceberg::IcebergMirror;
use crate::format::iceberg::metadata::TableMetadata;
use crate::format::memory::MemoryTable;
use crate::format::{Deletes, Mirror, ScanRequest, ScanScope, Source, Version};
use crate::model::{DataFile, DataType, Location};
use crate::parallel::{into_inner, lock};
use crate::storage::Storage;
use crate::storage::memory::new_bucket;
use crate::{Format, Options, Report, Status};

/// The positions of each live file's deleted rows, by the file's name.
pub type LiveFiles = BTreeMap<String, Vec<u64>>;

pub fn storage() -> Storage {
    Storage::new(Default::default()).unwrap()
}

/// An in-memory source with the one column `id`, and its Iceberg mirror.
pub struct MirroredTable {
    pub source: Arc<MemoryTable>,
    pub mirror_root: Location,
}

impl MirroredTable {
    /// The source has the file `a.parquet`. The mirror does not exist yet.
    pub fn create() -> Self {
        let root = new_bucket().join("t");
        let source = MemoryTable::create(&root, &[("id", DataType::Long)]);
        let table = Self { source, mirror_root: root.join("_iceberg") };
        table.append("a");
        table
    }

    /// Commits a file of five rows.
    pub fn append(&self, name: &str) {
        let ids = Arc::new(Int64Array::from_iter_values(0..5));
        self.source.append([self.source.write_file(name, "id", ids)]);
    }

    pub fn delete_rows(&self, name: &str, positions: &[u64]) {
        let location = self.data_file(name);
        self.source.commit(|next| {
            next.files.get_mut(&location).unwrap().deleted.rows.extend(positions.iter().copied());
        });
    }

    pub fn remove(&self, name: &str) {
        let location = self.data_file(name);
        self.source.commit(|next| next.files.retain(|file, _| *file != location));
    }

    fn data_file(&self, name: &str) -> Location {
        self.source.root.join(format_args!("{name}.parquet"))
    }

    pub fn try_sync(&self, options: &Options) -> Report {
        let options = Options { to: Some(Format::Iceberg), ..options.clone() };
        crate::sync(&self.source.root, &options).unwrap()
    }

    /// Syncs, and asserts that something was committed.
    pub fn sync_with(&self, options: &Options) -> Report {
        let report = self.try_sync(options);
        assert_eq!(report.status, Status::Synced, "{report:?}");
        report
    }

    pub fn sync(&self) -> Report {
        self.sync_with(&Options::default())
    }

    pub fn open_mirror(&self) -> IcebergMirror {
        IcebergMirror::open(&storage(), &self.mirror_root).unwrap()
    }

    pub fn metadata(&self) -> TableMetadata {
        self.open_mirror().committed().unwrap().clone()
    }

    /// Asserts that a reader of the mirror finds the source's files and deletes.
    pub fn assert_mirrored(&self) {
        let mirror = self.open_mirror();
        let expected = live_files(self.source.newest().files.into_values());
        assert_eq!(read_version(&*mirror.reread().unwrap(), 0), expected);
        assert_eq!(mirror.audit().unwrap().len(), 0);
    }
}

fn live_files(files: impl IntoIterator<Item = DataFile>) -> LiveFiles {
    let entry = |file: DataFile| (file.location.name().into(), file.deleted.rows.iter().collect());
    files.into_iter().map(entry).collect()
}

/// The live files of one of a source's pending versions.
pub fn read_version(source: &dyn Source, index: usize) -> LiveFiles {
    live_files(scan(&*source.pending_version(index, None).unwrap(), ScanScope::AllFiles))
}

pub fn scan(version: &dyn Version, scope: ScanScope) -> Vec<DataFile> {
    let schema = version.info().schema.as_ref().unwrap();
    let files = Mutex::new(Vec::new());
    let sink = |batch: Vec<DataFile>| {
        lock(&files).extend(batch);
        Ok(())
    };
    version.scan(&ScanRequest { schema, scope, deletes: Deletes::Resolve }, &sink).unwrap();
    into_inner(files)
}
