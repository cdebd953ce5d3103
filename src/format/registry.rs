//! The formats that this build knows.

use super::table_format::{MirrorFormat, TableFormat};

/// A directory that no format claims is taken for the last one, whose source then explains that
/// there is no table.
pub const FORMATS: &[&dyn TableFormat] = &[
    #[cfg(test)]
    &super::memory::Memory,
    &super::delta::Delta,
    &super::iceberg::Iceberg,
];

fn find_format(name: &str) -> Option<&'static dyn TableFormat> {
    FORMATS.iter().copied().find(|format| format.name() == name)
}

pub fn find_mirror_format(name: &str) -> Option<&'static dyn MirrorFormat> {
    find_format(name)?.as_mirror_format()
}
