//! What a scan saw of the data files. The rules draw their findings from it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{FieldId, FileSchema, Location};

#[derive(Debug, Clone, Default)]
pub struct Evidence {
    /// The footers that were read, in groups, the group with the most rows first.
    pub footer_groups: Vec<FooterGroup>,
    /// Whether the scan saw every live file. Otherwise it saw only those of one commit.
    pub covers_all_files: bool,
    /// Each fact, with one file of which it is true.
    pub facts: BTreeMap<Fact, Location>,
}

/// Files whose footers have the same schema, and of which the same facts hold.
#[derive(Debug, Clone, Default)]
pub struct FooterGroup {
    pub file_schema: Arc<FileSchema>,
    /// The columns that these files lack, and for which they have a partition value that is not null.
    pub constants: Vec<FieldId>,
    /// Sorted.
    pub facts: Vec<Fact>,
    pub files: u64,
    /// The rows in all of them.
    pub rows: u64,
    pub bytes: u64,
    pub example_file: Location,
}

impl FooterGroup {
    /// Whether both belong in one group. Equal schemas of one scan are one allocation.
    pub fn is_like(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.file_schema, &other.file_schema)
            && self.constants == other.constants
            && self.facts == other.facts
    }
}

/// Something unusual about a file's path or values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Fact {
    /// The file is ORC or Avro.
    NotParquet,
    PathHasQuestionMark,
    PathHasHash,
    /// No path relative to the mirror's directory reaches the file.
    OutsideMirror,
    /// Only a relative path with `..` reaches the file.
    AboveMirror,
    /// The file is in another store or bucket than the mirror.
    OtherBucket,
    EmptyPartitionValue(FieldId),
    /// A partition value that has no text: bytes that are not UTF-8, or a year outside 1-9999.
    UnwritablePartitionValue(FieldId),
    /// Dates or timestamps that were written in the Julian calendar.
    LegacyCalendar(FieldId),
    /// INT96 timestamps that do not fit in 64 bits of nanoseconds.
    Int96OutOfRange(FieldId),
    /// A list or map of structs that is null in some row.
    NullCollectionOfStructs(FieldId),
    /// A struct that is null in some row, though the file stores one of its fields as required.
    NullStructWithRequiredField(FieldId),
    /// A double partition value that no 32-bit float equals.
    DoublePartitionValue(FieldId),
    NanPartitionValue(FieldId),
    /// A column in which the file holds another value than its partition value.
    OtherPartitionValue(FieldId),
    /// Booleans in the RLE encoding, which Parquet's version 2 pages use.
    RleBooleans,
    /// A column of times of day, even one that the table does not show.
    TimeColumn,
    /// Floats in the BYTE_STREAM_SPLIT encoding.
    SplitFloats,
    /// Values of any other type in that encoding.
    SplitOtherValues,
    /// Values of a fixed length that are neither plain nor in a dictionary.
    EncodedFixedValues,
    Codec(Codec),
    /// The file has deleted rows.
    DeletedRows,
    /// A struct, list or map that is null in some row.
    NullNestedValue(FieldId),
    /// An instant that is not a whole millisecond.
    Microseconds(FieldId),
    /// One commit of the source both adds and removes the file.
    AddedAndRemoved,
    ArrowHint(ArrowHint),
    /// Unsigned 32-bit values of 2^31 or more.
    LargeUnsigned(FieldId),
}

/// A compression that not every reader has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Codec {
    Brotli,
    /// The deprecated LZ4, with Hadoop's framing.
    Lz4,
    Lz4Raw,
    Lzo,
}

/// A footer may hold the Arrow schema from which its file was written. Readers that are built on
/// Arrow then get those types, and not the ones that the Parquet schema implies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ArrowHint {
    /// String or binary views.
    Views,
    /// A timestamp in another zone than UTC, or a decimal of another width than 128 bits.
    ZoneOrDecimalWidth,
    Date64OrFixedList,
    Duration,
}
