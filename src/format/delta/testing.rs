//! Helpers for the tests of Delta's source and mirror.

use std::sync::Mutex;

use serde_json::Value;

use super::log;
use crate::format::{Deletes, ScanRequest, ScanScope, Version};
use crate::model::{DataFile, Location, MirrorSchema};
use crate::parallel::{into_inner, lock};
use crate::storage::Storage;

pub fn storage() -> Storage {
    Storage::new(Default::default()).unwrap()
}

/// The mirror schema of a version that was opened without a base.
pub fn schema_of(version: &dyn Version) -> MirrorSchema {
    MirrorSchema::first(version.info().schema.clone().unwrap())
}

/// The files in a scope, sorted by location.
pub fn scan(version: &dyn Version, schema: &MirrorSchema, scope: ScanScope) -> Vec<DataFile> {
    let files = Mutex::new(Vec::new());
    let sink = |batch: Vec<DataFile>| {
        lock(&files).extend(batch);
        Ok(())
    };
    version.scan(&ScanRequest { schema, scope, deletes: Deletes::Resolve }, &sink).unwrap();
    let mut files = into_inner(files);
    files.sort_by(|a, b| a.location.cmp(&b.location));
    files
}

pub fn read_commit(root: &Location, version: u64) -> Vec<Value> {
    let bytes = storage().get(&log::commit_file(root, version)).unwrap();
    serde_json::Deserializer::from_slice(&bytes).into_iter().map(Result::unwrap).collect()
}

pub fn write_commit(root: &Location, version: u64, actions: &[Value]) {
    let text: String = actions.iter().map(|action| format!("{action}\n")).collect();
    storage().put(&log::commit_file(root, version), text.into()).unwrap();
}
