//! Compares a catalog's entry with the mirror, for `status` and `verify`.

use serde_json::Value;

use super::quirks::Quirks;
use super::updates::{Divergence, needed_commit};
use crate::catalog::{OutOfStep, TableName};
use crate::format::iceberg::metadata::TableMetadata;
use crate::format::iceberg::{NAME_MAPPING_KEY, POSITION_KEY};

/// The source's version that an entry is at, if it is a mirror.
pub fn position(entry: &TableMetadata) -> Option<&str> {
    entry.current_snapshot()?.summary.get(POSITION_KEY).map(String::as_str)
}

pub fn difference(
    name: &TableName,
    mirror: &TableMetadata,
    entry: Option<&TableMetadata>,
) -> Option<OutOfStep> {
    let Some(entry) = entry else {
        return Some(OutOfStep::Absent(format!("the catalog has no table {name}")));
    };
    match needed_commit(mirror, entry, Quirks::default()) {
        Err(divergence) => return Some(diverged(name, divergence)),
        Ok(Some(_)) => {
            let version = position(entry).unwrap_or_default();
            return Some(OutOfStep::Behind(format!(
                "{name} in the catalog is at version {version}, behind the mirror"
            )));
        }
        Ok(None) => {}
    }
    if entry.last_sequence_number > mirror.last_sequence_number {
        // A sync that ran meanwhile has published a later version.
        return None;
    }
    if manifest_list(entry) != manifest_list(mirror) || name_mapping(entry) != name_mapping(mirror)
    {
        return Some(diverged(name, Divergence::AnotherManifestListOrMapping));
    }
    None
}

pub fn diverged(name: &TableName, divergence: Divergence) -> OutOfStep {
    OutOfStep::Diverged(divergence.into_error(name).to_string())
}

fn manifest_list(table: &TableMetadata) -> Option<&str> {
    Some(&table.current_snapshot()?.manifest_list)
}

/// It is parsed, because a catalog may change its spacing.
fn name_mapping(table: &TableMetadata) -> Option<Value> {
    serde_json::from_str(table.properties.get(NAME_MAPPING_KEY)?).ok()
}
