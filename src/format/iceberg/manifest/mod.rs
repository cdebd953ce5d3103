//! Manifests: lists of data files or of delete files.

mod decode;
mod encode;

use foldhash::HashMap;

pub use decode::ManifestReader;
pub use encode::{Encoded, Shape};

use crate::model::{ColumnStats, DataType, FieldId, Schema, Value};

/// The ids of a position delete file's columns.
pub const DELETE_PATH_ID: FieldId = FieldId(2_147_483_546);
pub const DELETE_POSITION_ID: FieldId = FieldId(2_147_483_545);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Status {
    Existing = 0,
    #[default]
    Added = 1,
    Deleted = 2,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Content {
    #[default]
    Data = 0,
    PositionDeletes = 1,
    EqualityDeletes = 2,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum FileFormat {
    #[default]
    Parquet,
    Puffin,
    Orc,
    Avro,
}

/// When a file joined the table. An entry that is read has inherited these from its manifest.
#[derive(Debug, Clone, Copy, Default)]
pub struct Lineage {
    pub snapshot_id: i64,
    pub sequence: i64,
    pub file_sequence: i64,
    pub first_row_id: Option<u64>,
}

#[derive(Debug, Clone, Default)]
pub struct Entry {
    pub status: Status,
    pub lineage: Lineage,
    pub content: Content,
    pub path: String,
    pub format: FileFormat,
    /// In the order of the spec's fields.
    pub partition: Vec<Option<Value>>,
    /// For a delete file, how many deletes it holds.
    pub rows: Option<u64>,
    pub size: u64,
    pub stats: Vec<ColumnStats>,
    /// The columns by which an equality delete file matches.
    pub equality_ids: Vec<FieldId>,
    /// The one data file that all of a delete file's deletes are for.
    pub referenced: Option<String>,
    /// Where a deletion vector is in its Puffin file.
    pub offset: Option<u64>,
    pub length: Option<u64>,
}

/// The columns whose statistics are read or written, with their types.
#[derive(Debug, Default)]
pub struct Leaves {
    columns: Vec<(FieldId, DataType)>,
    /// Each id's place in `columns`. Decoding looks one up for every statistic, and most ids are
    /// small, so those have a table of their own.
    small: Vec<Option<u32>>,
    large: HashMap<FieldId, u32>,
}

impl Leaves {
    const SMALL: usize = 4096;

    /// The primitive columns that readers see, outside lists and maps.
    pub fn of(schema: &Schema) -> Self {
        let mut leaves = Self::default();
        schema.walk(|field, path| {
            if !field.data_type.is_nested()
                && path.iter().all(|parent| !parent.data_type.is_collection())
            {
                leaves.add(field.id, field.data_type.clone());
            }
        });
        leaves
    }

    pub fn of_position_deletes() -> Self {
        let mut leaves = Self::default();
        leaves.add(DELETE_PATH_ID, DataType::String);
        leaves
    }

    pub fn add(&mut self, id: FieldId, data_type: DataType) {
        let place = self.columns.len() as u32;
        self.columns.push((id, data_type));
        match usize::try_from(id.0) {
            Ok(id @ ..Self::SMALL) => {
                self.small.resize(self.small.len().max(id + 1), None);
                self.small[id] = Some(place);
            }
            _ => drop(self.large.insert(id, place)),
        }
    }

    #[inline]
    pub fn data_type(&self, id: FieldId) -> Option<&DataType> {
        self.find(id).map(|(_, data_type)| data_type)
    }

    #[inline]
    fn find(&self, id: FieldId) -> Option<(usize, &DataType)> {
        let place = match usize::try_from(id.0) {
            Ok(id @ ..Self::SMALL) => (*self.small.get(id)?)?,
            _ => *self.large.get(&id)?,
        };
        Some((place as usize, &self.columns[place as usize].1))
    }
}
