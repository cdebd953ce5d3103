//! What a verification finds.

use std::fmt;

use serde::Serialize;

/// What checking one mirror found.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// The live rows of the source at the mirror's position.
    pub rows: u64,
    /// The first hundred differences.
    pub differences: Vec<Difference>,
    /// How many are not listed.
    pub more_differences: u64,
    /// What could not be compared, and why.
    pub notes: Vec<String>,
    /// The filters that a reader tried.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub filters: Vec<FilterTrial>,
}

impl Verification {
    const LISTED: usize = 100;

    pub(crate) fn add(&mut self, difference: Difference) {
        match self.differences.len() < Self::LISTED {
            true => self.differences.push(difference),
            false => self.more_differences += 1,
        }
    }
}

/// A filter that a reader ran on the mirror.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct FilterTrial {
    /// In the reader's SQL.
    pub filter: String,
    /// The rows that it returned.
    pub rows: u64,
    /// The data files that the reader did not have to open.
    pub files_skipped: u64,
}

/// What a difference is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Aspect {
    /// A column's name, place, type or nullability.
    Schema,
    /// How a column is found in a data file: its field id, physical name or name mapping.
    Mapping,
    /// The mirror lacks a file of the source, or storage lacks a file of both.
    MissingFile,
    /// The mirror has a file that the source lacks.
    ExtraFile,
    /// The mirror lists a file twice.
    DoubledFile,
    /// A file's partition value.
    PartitionValue,
    /// A file's row count or size.
    RowCount,
    /// Which of a file's rows are deleted.
    DeletedRows,
    /// A bound or null count that does not hold for its file.
    Statistics,
    /// One of the mirror's own files is missing, corrupt, stale or another writer's.
    Metadata,
    /// A finding for which a sync would refuse the table, if it read every footer.
    Finding,
    /// The catalog's copy of the mirror.
    Catalog,
    /// The rows that a reader returns.
    Rows,
    /// The rows that a reader returns under a filter.
    Filter,
    /// The values in a copy that `--repair` made.
    Copy,
}

/// One way in which a mirror is not its source.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// What it is in.
    pub aspect: Aspect,
    /// What each side has.
    pub message: String,
    /// The file that it concerns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The column that it concerns, as a dotted path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<String>,
    /// A few rows that only one side has.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rows: Vec<String>,
}

impl Aspect {
    pub(crate) fn differs(self, message: impl Into<String>) -> Difference {
        Difference {
            aspect: self,
            message: message.into(),
            file: None,
            column: None,
            rows: Vec::new(),
        }
    }

    /// `what` continues "FILE ...".
    pub(crate) fn of_file(self, file: &str, what: &str) -> Difference {
        Difference { file: Some(file.to_owned()), ..self.differs(format!("{file} {what}")) }
    }

    /// `what` continues "column x ...".
    pub(crate) fn of_column(self, column: &str, what: &str) -> Difference {
        Difference {
            column: Some(column.to_owned()),
            ..self.differs(format!("column {column} {what}"))
        }
    }
}

impl Difference {
    pub(crate) fn in_file(self, file: &str) -> Self {
        Self {
            message: format!("{} (in {file})", self.message),
            file: Some(file.to_owned()),
            ..self
        }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "[{}] {}",
            serde_json::json!(self.aspect).as_str().unwrap_or_default(),
            self.message
        )
    }
}
