//! The tables that exist, and how a test writes to one.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, RecordBatch};
use parquet::arrow::ArrowWriter;

use crate::format::ScanScope;
use crate::model::{ColumnResolution, DataFile, DataType, Field, Location, Schema};
use crate::parallel::{lock, take};
use crate::storage::Storage;

static TABLES: Mutex<BTreeMap<Location, Arc<MemoryTable>>> = Mutex::new(BTreeMap::new());

/// A source or a mirror.
pub struct MemoryTable {
    pub root: Location,
    pub(super) snapshots: Mutex<Vec<Snapshot>>,
    pub(super) scans: Mutex<Vec<ScanScope>>,
}

/// One version, in full.
#[derive(Clone)]
pub struct Snapshot {
    pub schema: Schema,
    pub files: BTreeMap<Location, DataFile>,
    /// In a mirror: its stored state.
    pub state: Option<String>,
    /// Whether the source has forgotten it, as after log cleanup.
    pub is_expired: bool,
}

impl MemoryTable {
    pub fn find(root: &Location) -> Option<Arc<Self>> {
        lock(&TABLES).get(root).cloned()
    }

    pub(super) fn find_or_create(root: &Location) -> Arc<Self> {
        let new =
            || Self { root: root.clone(), snapshots: Mutex::default(), scans: Mutex::default() };
        lock(&TABLES).entry(root.clone()).or_insert_with(|| Arc::new(new())).clone()
    }

    /// Creates a table whose version 0 has these columns and no files.
    pub fn create(root: &Location, columns: &[(&str, DataType)]) -> Arc<Self> {
        let field = |(name, data_type): &(&str, DataType)| Field {
            physical_names: vec![(*name).to_owned()],
            ..Field::new(name, data_type.clone())
        };
        let schema = Schema::new(columns.iter().map(field).collect(), ColumnResolution::Name);
        let table = Self::find_or_create(root);
        lock(&table.snapshots).push(Snapshot {
            schema,
            files: BTreeMap::new(),
            state: None,
            is_expired: false,
        });
        table
    }

    /// Commits a copy of the newest version, as `change` leaves it.
    pub fn commit(&self, change: impl FnOnce(&mut Snapshot)) {
        let mut next = self.newest();
        change(&mut next);
        lock(&self.snapshots).push(next);
    }

    pub fn append(&self, files: impl IntoIterator<Item = DataFile>) {
        self.commit(|next| {
            next.files.extend(files.into_iter().map(|file| (file.location.clone(), file)))
        });
    }

    pub fn expire(&self, version: usize) {
        lock(&self.snapshots)[version].is_expired = true;
    }

    /// Writes a data file with one column, and returns its entry. It is not committed yet.
    pub fn write_file(&self, name: &str, column: &str, values: ArrayRef) -> DataFile {
        let batch = RecordBatch::try_from_iter([(column, values)]).unwrap();
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
        writer.write(&batch).unwrap();
        let bytes = writer.into_inner().unwrap();
        let file = DataFile::new(self.root.join(format!("{name}.parquet")), bytes.len() as u64);
        Storage::new(Default::default()).unwrap().put(&file.location, bytes.into()).unwrap();
        DataFile { rows: Some(batch.num_rows() as u64), ..file }
    }

    pub fn newest(&self) -> Snapshot {
        lock(&self.snapshots).last().unwrap().clone()
    }

    pub fn version_count(&self) -> usize {
        lock(&self.snapshots).len()
    }

    /// The scope of each scan since the last call.
    pub fn take_scans(&self) -> Vec<ScanScope> {
        take(&self.scans)
    }
}
