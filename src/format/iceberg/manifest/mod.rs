//! Manifests: lists of data files or of delete files.

mod columns;
mod decode;
mod encode;
mod parts;
mod schema;
#[cfg(test)]
mod tests;

pub use columns::StatsColumns;
pub use decode::ManifestReader;
pub use encode::{EncodedEntry, ManifestEncoder};
pub use parts::{Boundary, Parts, Selection};
pub use schema::avro_name;

use crate::model::{ColumnStats, DataFormat, FieldId, Value};

/// The id of a position delete file's `file_path` column.
pub const DELETE_PATH_ID: FieldId = FieldId(2_147_483_546);
/// The id of a position delete file's `pos` column.
pub const DELETE_POSITION_ID: FieldId = FieldId(2_147_483_545);
/// The key, in a manifest's header, of the id of its partition spec.
pub const SPEC_ID_KEY: &str = "partition-spec-id";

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

impl FileFormat {
    /// A Puffin file holds no rows, so it fails as any file does that is not Parquet.
    pub fn of_rows(self) -> DataFormat {
        match self {
            Self::Parquet | Self::Puffin => DataFormat::Parquet,
            Self::Orc => DataFormat::Orc,
            Self::Avro => DataFormat::Avro,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Parquet => "PARQUET",
            Self::Puffin => "PUFFIN",
            Self::Orc => "ORC",
            Self::Avro => "AVRO",
        }
    }

    fn parse(name: &str) -> Option<Self> {
        let all = [Self::Parquet, Self::Puffin, Self::Orc, Self::Avro];
        all.into_iter().find(|format| format.name().eq_ignore_ascii_case(name))
    }
}

/// When a file joined the table. Reading an entry fills in what it inherits from its manifest.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Lineage {
    pub snapshot_id: i64,
    /// The data sequence number, which decides the deletes that apply to the file.
    pub sequence_number: i64,
    pub file_sequence_number: i64,
    pub first_row_id: Option<u64>,
}

/// One partition of one partition spec.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Partition {
    pub spec_id: i32,
    /// In the order of the spec's fields.
    pub values: Vec<Option<Value>>,
}

/// A manifest entry, together with its `data_file` record.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Entry {
    pub status: Status,
    pub lineage: Lineage,
    pub content: Content,
    /// As the manifest records it.
    pub path: String,
    pub format: FileFormat,
    /// In the order of the spec's fields.
    pub partition: Vec<Option<Value>>,
    /// For a delete file, this is the number of deletes.
    pub rows: Option<u64>,
    pub size: u64,
    pub stats: Vec<ColumnStats>,
    /// The columns by which an equality delete file matches rows.
    pub equality_ids: Vec<FieldId>,
    /// The recorded path of the data file, if a delete file applies to only one.
    pub referenced_data_file: Option<String>,
    /// Where a deletion vector begins in its Puffin file.
    pub content_offset: Option<u64>,
    /// How many bytes the deletion vector takes.
    pub content_size: Option<u64>,
}
