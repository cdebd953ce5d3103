//! What every type of catalog can do.

use super::client::Client;
use super::name::TableName;
use crate::error::{Error, Result};
use crate::format::{Mirror, MirrorFormat, TableFormat};
use crate::storage::Storage;

pub trait Catalog: Send + Sync {
    /// Its name in `--catalog-option type=...`.
    fn type_name(&self) -> &'static str;

    /// Whether mirrors of this format can be published to it.
    fn accepts(&self, format: &dyn MirrorFormat) -> bool;

    /// Brings the entry `name` into step with what the mirror has committed, and never touches an
    /// entry that is not ours. Returns false if the mirror has committed nothing.
    fn publish(&self, name: &TableName, mirror: &dyn Mirror, storage: &Storage) -> Result<bool>;

    /// How the entry `name` differs from the mirror, if it does.
    fn difference(&self, name: &TableName, mirror: &dyn Mirror) -> Result<Option<OutOfStep>>;

    /// The source's version that the entry `name` has, if this type of catalog records one.
    fn position(&self, _name: &TableName) -> Result<Option<String>> {
        Ok(None)
    }

    /// The connection that engines must repeat to read a mirror through this catalog. `None` if
    /// they read the mirror by its location.
    fn engine_connection(&self) -> Option<&Client> {
        None
    }

    /// Whether it implements [`Catalog::list`] and [`Catalog::load`].
    fn has_sources(&self) -> bool {
        false
    }

    fn list(&self, _namespace: &[String]) -> Result<Vec<TableName>> {
        Err(no_sources(self.type_name()))
    }

    /// Looks up a source. `storage` has the user's own settings.
    fn load(&self, _name: &TableName, _storage: &Storage) -> Result<SourceEntry> {
        Err(no_sources(self.type_name()))
    }
}

/// Each variant holds a sentence that gives the cause.
#[derive(Debug, PartialEq)]
pub enum OutOfStep {
    /// The catalog lacks the entry, which the next sync registers.
    Absent(String),
    /// The next sync brings the entry up to date.
    Behind(String),
    /// The entry is not one that a sync could bring up to date. This includes the remedy.
    Diverged(String),
}

impl std::fmt::Display for OutOfStep {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Absent(cause) | Self::Behind(cause) => write!(f, "{cause}. Run lakemirror sync"),
            Self::Diverged(message) => f.write_str(message),
        }
    }
}

fn no_sources(type_name: &str) -> Error {
    Error::Usage(format!("a catalog of the type {type_name} cannot be a --source-catalog"))
}

/// What a catalog says about one of its tables.
pub struct SourceEntry {
    pub format: &'static dyn TableFormat,
    /// The path of its current metadata file, before any relocation.
    pub metadata_location: String,
    /// The content of that file.
    pub metadata: serde_json::Value,
    /// The user's storage, with any credentials that the catalog vends for the table.
    pub storage: Storage,
}
