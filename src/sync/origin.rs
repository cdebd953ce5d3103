//! The ways in which a user can name a source.

use std::fmt;

use crate::catalog::TableName;
use crate::storage::location::parent_and_name;

#[derive(Debug, Clone)]
pub enum Origin {
    Directory(String),
    MetadataFile(String),
    /// A table in the source catalog.
    Catalog(TableName),
}

impl Origin {
    /// The table's directory, if the name alone tells it.
    pub fn directory(&self) -> Option<&str> {
        match self {
            Self::Directory(directory) => Some(directory),
            Self::MetadataFile(file) => table_of(file),
            Self::Catalog(_) => None,
        }
    }

    /// The table's name without any directory or namespace.
    pub fn own_name(&self) -> &str {
        match self {
            Self::Catalog(name) => &name.table,
            Self::Directory(place) | Self::MetadataFile(place) => {
                parent_and_name(self.directory().unwrap_or(parent_and_name(place).0)).1
            }
        }
    }
}

/// The directory of the table that a metadata file is of, if the file is in the usual place.
pub fn table_of(metadata_file: &str) -> Option<&str> {
    parent_and_name(metadata_file).0.strip_suffix("/metadata")
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Directory(location) | Self::MetadataFile(location) => f.write_str(location),
            Self::Catalog(name) => name.fmt(f),
        }
    }
}
