//! The ways in which a user can name a source.

use std::fmt;

use crate::catalog::TableName;
use crate::format::{FORMATS, TableFormat};
use crate::model::Location;

#[derive(Clone)]
pub enum SourceRef {
    Directory(Location),
    /// The metadata file of one version, and the format that has such files.
    HeadFile(Location, &'static dyn TableFormat),
    /// A table in the source catalog.
    Catalog(TableName),
}

impl SourceRef {
    /// `None` if no format has a metadata file of this name.
    pub fn of_head_file(file: &Location) -> Option<Self> {
        let format = FORMATS.iter().find(|format| format.is_head_file(file))?;
        Some(Self::HeadFile(file.clone(), *format))
    }

    /// The table's directory, if that is known without reading anything.
    pub fn directory(&self) -> Option<Location> {
        match self {
            Self::Directory(directory) => Some(directory.clone()),
            Self::HeadFile(file, format) => root_of_head_file(file, *format),
            Self::Catalog(_) => None,
        }
    }

    /// The table's name without any parent directory or namespace.
    pub fn short_name(&self) -> String {
        match self {
            Self::Catalog(name) => name.table.clone(),
            Self::Directory(location) | Self::HeadFile(location, _) => {
                self.directory().unwrap_or_else(|| location.parent()).name().to_owned()
            }
        }
    }
}

/// The directory of the table that a metadata file belongs to, if the file is in the usual place.
pub fn root_of_head_file(file: &Location, format: &dyn TableFormat) -> Option<Location> {
    let directory = file.parent();
    let root = directory.parent();
    (format.commit_directory(&root) == directory).then_some(root)
}

impl fmt::Display for SourceRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Directory(location) | Self::HeadFile(location, _) => location.fmt(f),
            Self::Catalog(name) => name.fmt(f),
        }
    }
}
