//! What a mirror stores about itself, in every commit. docs/mirrors.md describes the format.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::schema::is_default;
use super::{Binding, Field, FieldId, Table};
use crate::check::{Finding, Readers};
use crate::error::{Error, InFile, Result};

/// A table format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Format {
    /// Apache Iceberg
    Iceberg,
    /// Delta Lake
    Delta,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

/// How much of the source's past a mirror covers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum History {
    /// Begin at the newest version, and expire old snapshots
    #[default]
    Latest,
    /// Begin at the oldest version that can be read, and keep every snapshot
    All,
}

/// One version of one source.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Position {
    /// Delta's `metaData.id` or Iceberg's `table-uuid`.
    pub table_id: String,
    /// A Delta version or an Iceberg snapshot id.
    pub version: String,
    /// What the source needs in order to go on from here. Only it reads this.
    pub cursor: serde_json::Value,
}

/// The options that shape a mirror. Later runs inherit them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Shaping {
    #[serde(skip_serializing_if = "is_default")]
    pub excluded: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub timezone: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub relocations: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub format_version: Option<u8>,
    pub readers: Readers,
    pub history: History,
    #[serde(skip_serializing_if = "is_default")]
    pub keep_versions: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub keep_for_ms: Option<i64>,
    #[serde(skip_serializing_if = "is_default")]
    pub grace_period_ms: Option<i64>,
}

const HOUR_MS: i64 = 3_600_000;

impl Shaping {
    pub fn grace_ms(&self) -> i64 {
        self.grace_period_ms.unwrap_or(HOUR_MS)
    }

    /// Whether half a grace period has passed since `time_ms`. A sync that began so long ago can
    /// no longer count on its base or its files, and housekeeping that long ago is due again.
    pub fn is_long_ago(&self, time_ms: i64) -> bool {
        super::text::now_ms().saturating_sub(time_ms) >= self.grace_ms() / 2
    }
}

/// The choices that a mirror made where it had several exact ways to describe the files. What it
/// wrote under one encoding is not valid under another.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Encoding {
    #[serde(skip_serializing_if = "is_default")]
    pub partition_by: Vec<FieldId>,
    /// Maps whose repeated level, by this name, is spelled out in the name mapping.
    #[serde(skip_serializing_if = "is_default")]
    pub map_groups: BTreeMap<FieldId, String>,
    /// Delta's column mapping mode, by name or by id.
    #[serde(skip_serializing_if = "is_default")]
    pub mapping: Option<Binding>,
    /// The names by which Delta finds fields, where they are not the fields' own.
    #[serde(skip_serializing_if = "is_default")]
    pub physical_names: BTreeMap<FieldId, String>,
    /// The source's partition columns that are ordinary columns in the mirror.
    #[serde(skip_serializing_if = "is_default")]
    pub unpartitioned: Vec<FieldId>,
    /// Whether a file has held a shredded variant.
    #[serde(skip_serializing_if = "is_default")]
    pub shredded: bool,
}

impl Encoding {
    pub fn partition_columns<'a>(&'a self, table: &'a Table) -> impl Iterator<Item = &'a Field> {
        self.partition_by.iter().filter_map(|id| table.columns().find(|column| column.id == *id))
    }

    pub fn physical_name<'a>(&'a self, field: &'a Field) -> &'a str {
        self.physical_names.get(&field.id).unwrap_or(&field.name)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct State {
    /// The version of this format.
    pub layout: u32,
    /// The source's directory and the mirror's, as the mirror's paths spell them.
    pub source: String,
    pub mirror: String,
    pub position: Position,
    pub shaping: Shaping,
    pub table: Table,
    pub encoding: Encoding,
    /// Live data files.
    pub files: u64,
    /// Whether a sampled footer held a surprise, so that all are read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub surprised: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub findings: Vec<Finding>,
    /// When a sync that committed last did the housekeeping.
    #[serde(default)]
    pub tidied_ms: i64,
    /// What the mirror needs in order to go on from here. Only it reads this.
    #[serde(default, skip_serializing_if = "is_default")]
    pub own: serde_json::Value,
}

impl State {
    pub const LAYOUT: u32 = 1;

    /// How many versions are kept and for how many milliseconds, unless all are.
    pub fn retention(&self) -> Option<(u64, i64)> {
        let Shaping { history, keep_versions, keep_for_ms, .. } = self.shaping;
        // An older version would have lost its files to the source's own housekeeping.
        let usual = (7 * 24 * HOUR_MS).min(self.table.retention_ms.unwrap_or(i64::MAX));
        match history {
            History::All if keep_versions.is_none() && keep_for_ms.is_none() => None,
            History::All => {
                Some((keep_versions.unwrap_or(u64::MAX), keep_for_ms.unwrap_or(i64::MAX / 2)))
            }
            History::Latest => Some((keep_versions.unwrap_or(100), keep_for_ms.unwrap_or(usual))),
        }
    }

    /// Reads the state that is stored in `file`.
    pub fn parse(json: &str, file: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            layout: u32,
        }
        let Versioned { layout } = serde_json::from_str(json).in_file(file)?;
        if layout > Self::LAYOUT {
            let message = format!("{file} was written by a newer lakemirror. Upgrade this one");
            return Err(Error::Failed(message));
        }
        serde_json::from_str(json).in_file(file)
    }
}
