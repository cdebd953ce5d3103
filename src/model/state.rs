//! What a mirror knows about itself. Every commit stores it, as `format::stored_state` encodes it.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{
    CopyTotals, Field, FieldId, Finding, History, Location, MirrorOptions, MirrorSchema, Schema,
};

const DEFAULT_KEPT_VERSIONS: u64 = 100;
const DEFAULT_KEEP_FOR_MS: i64 = 7 * 24 * 3_600_000;

#[derive(Debug, Clone)]
pub struct State {
    /// The source's directory, spelled as the mirror's paths spell it.
    pub source: Location,
    /// The mirror's own directory, likewise.
    pub mirror: Location,
    pub position: Position,
    pub options: MirrorOptions,
    pub schema: MirrorSchema,
    pub encoding: Encoding,
    /// The number of live data files.
    pub files: u64,
    /// Those of them that are copies.
    pub copies: CopyTotals,
    /// Whether a footer contradicted the metadata, or a finding warns about files. A sample of
    /// footers is then not enough.
    pub needs_all_footers: bool,
    /// Whether a footer contradicted the metadata, so that the source's bounds cannot be trusted.
    pub has_wrong_metadata: bool,
    pub findings: Vec<Finding>,
    /// The [`State::RULES_VERSION`] of the release that last checked every live file.
    pub rules_version: u32,
    /// When housekeeping had last run, as of this commit.
    pub last_gc_ms: i64,
    /// Whatever else the mirror's format needs in order to continue. Only that format reads it.
    pub format_state: Value,
}

/// The version of a source that a mirror is at.
#[derive(Debug, Clone, PartialEq)]
pub struct Position {
    /// Delta's `metaData.id` or Iceberg's `table-uuid`.
    pub table_id: String,
    /// A Delta version or an Iceberg snapshot id.
    pub version: String,
    /// Whatever else the source's format needs in order to continue. Only that format reads it.
    pub cursor: Value,
}

/// The choices that a mirror made where it had several exact ways to describe the data files.
/// Entries that were written under one encoding are not valid under another.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Encoding {
    /// The mirror's partition columns, which may be fewer than the source's.
    pub partition_by: Vec<FieldId>,
    /// The choices that only the mirror's format understands.
    pub choices: Map<String, Value>,
}

impl Encoding {
    /// `choices` must serialize as a JSON object that leaves out its defaults, so that equal
    /// choices make equal encodings.
    pub fn new(partition_by: Vec<FieldId>, choices: &impl Serialize) -> Self {
        let choices = match serde_json::to_value(choices) {
            Ok(Value::Object(members)) => members,
            _ => Map::new(),
        };
        Self { partition_by, choices }
    }

    pub fn parse_choices<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        T::deserialize(&self.choices)
    }

    pub fn partition_columns<'a>(&'a self, schema: &'a Schema) -> impl Iterator<Item = &'a Field> {
        self.partition_by.iter().filter_map(|id| schema.columns().find(|column| column.id == *id))
    }
}

/// A version of a mirror expires once it is beyond either limit.
#[derive(Debug, Clone, Copy)]
pub struct Retention {
    pub max_versions: u64,
    pub max_age_ms: i64,
}

impl State {
    /// Raise this when a release finds or mends faults that earlier ones let pass. Each existing
    /// mirror is then checked again once. The first release stored no version, which is read as 0.
    pub const RULES_VERSION: u32 = 1;

    pub fn has_outdated_rules(&self) -> bool {
        self.rules_version < Self::RULES_VERSION
    }

    /// `None` if the mirror keeps every version.
    pub fn retention(&self) -> Option<Retention> {
        let MirrorOptions { history, keep_versions, keep_for_ms, .. } = self.options;
        let default = match history {
            History::All if keep_versions.is_none() && keep_for_ms.is_none() => return None,
            History::All => Retention { max_versions: u64::MAX, max_age_ms: i64::MAX / 2 },
            History::Latest => {
                // A version that outlives the source's own retention loses its data files.
                let source_ms = self.schema.retention_ms.unwrap_or(i64::MAX);
                let max_age_ms = DEFAULT_KEEP_FOR_MS.min(source_ms);
                Retention { max_versions: DEFAULT_KEPT_VERSIONS, max_age_ms }
            }
        };
        Some(Retention {
            max_versions: keep_versions.unwrap_or(default.max_versions),
            max_age_ms: keep_for_ms.unwrap_or(default.max_age_ms),
        })
    }
}
