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

/// Files whose footers have the same schema.
#[derive(Debug, Clone)]
pub struct FooterGroup {
    pub file_schema: Arc<FileSchema>,
    /// The columns that these files lack, and for which they have a partition value that is not null.
    pub constants: Vec<FieldId>,
    /// The rows in all of them.
    pub rows: u64,
    pub example_file: Location,
}

/// Something unusual about a file's path or values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fact {
    PathHasQuestionMark,
    PathHasHash,
    /// No path relative to the mirror's directory reaches the file.
    OutsideMirror,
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
    /// A partition value that is NaN.
    NanPartitionValue(FieldId),
    /// Booleans in the RLE encoding, which Parquet's version 2 pages use.
    RleBooleans,
    /// One commit of the source both adds and removes the file.
    AddedAndRemoved,
    /// The footer asks Arrow for string or binary views.
    ArrowViews,
    /// Unsigned 32-bit values of 2^31 or more.
    LargeUnsigned(FieldId),
}
