//! The table formats that users can name.

use std::fmt;

use serde::{Deserialize, Serialize};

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

impl Format {
    const ALL: [Self; 2] = [Self::Iceberg, Self::Delta];

    /// Its name in `--to`, in reports and in the registry of formats.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Iceberg => "iceberg",
            Self::Delta => "delta",
        }
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|format| format.name() == name)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}
