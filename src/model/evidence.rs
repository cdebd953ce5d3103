//! What was seen of the live files, for reader rules to judge.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{FieldId, Layout};

#[derive(Debug, Clone, Default)]
pub struct Evidence {
    /// Each different footer that was read, the one with the most rows first.
    pub sightings: Vec<Sighting>,
    /// Whether all live files went by, and not only those that one version adds.
    pub is_whole: bool,
    /// Each fact, with a file of which it is true.
    pub facts: BTreeMap<Fact, String>,
}

/// The files that share one layout.
#[derive(Debug, Clone)]
pub struct Sighting {
    pub layout: Arc<Layout>,
    /// The fields that these files lack, and for which the metadata gives a value that is not null.
    pub constants: Vec<FieldId>,
    pub rows: u64,
    /// One of the files.
    pub witness: String,
}

/// Something about a file's path or values.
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
    FarInt96(FieldId),
    /// A null where a list or map of structs belongs.
    NullStructs(FieldId),
    /// A null struct whose field the file stores as required.
    NullOverRequired(FieldId),
    /// A double partition value that no float equals.
    FinePartitionValue(FieldId),
    /// The footer asks Arrow for string or binary views.
    ArrowViews,
    /// Unsigned 32-bit values of 2^31 or more.
    LargeUnsigned(FieldId),
}
