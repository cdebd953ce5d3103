use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;

use roaring::RoaringTreemap;

use super::*;
use crate::format::{Deletes, ScanRequest, ScanScope};
use crate::model::DataFile;
use crate::parallel::{into_inner, lock};

/// Two appends, and then position deletes.
fn shipments() -> IcebergSource {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/iceberg/shipments");
    let root = Location::local(&root);
    let storage = Storage::new(Default::default()).unwrap();
    storage.trust(&root);
    let head = MetadataFile::in_directory(&storage, &root).unwrap();
    let options = MirrorOptions {
        relocations: [(head.metadata.location.clone(), root.clone())].into(),
        ..MirrorOptions::default()
    };
    let caches = SourceCaches { storage: &storage, directory: root.clone(), is_watched: false };
    IcebergSource::new(&storage, &root, &options, head, &caches).unwrap()
}

fn scan(version: &dyn Version, scope: ScanScope) -> Vec<DataFile> {
    let schema = &version.info().schema.as_ref().unwrap().0;
    let files = Mutex::new(Vec::new());
    let sink = |batch| {
        lock(&files).extend(batch);
        Ok(())
    };
    version.scan(&ScanRequest { schema, scope, deletes: Deletes::Resolve }, &sink).unwrap();
    into_inner(files)
}

#[test]
fn the_changes_of_each_version_add_up_to_its_files() {
    let mut source = shipments();
    assert_eq!(source.find_pending(None, History::All).unwrap(), 3);
    let mut base = None;
    let mut deleted_rows: BTreeMap<Location, RoaringTreemap> = BTreeMap::new();
    for index in 0..3 {
        let version = source.pending_version(index, base.as_ref()).unwrap();
        assert_eq!(version.changes().unwrap().is_some(), base.is_some());
        let changed = scan(&*version, ScanScope::ChangedFiles);
        assert_eq!(changed.len(), 3);
        for file in changed {
            *deleted_rows.entry(file.location).or_default() |= file.deleted.rows;
        }
        let all = scan(&*version, ScanScope::AllFiles).into_iter();
        assert_eq!(deleted_rows, all.map(|file| (file.location, file.deleted.rows)).collect());
        base = Some(version.info().position.clone());
    }
    assert_eq!(deleted_rows.values().filter(|rows| !rows.is_empty()).count(), 3);
    assert_eq!(source.find_pending(base.as_ref(), History::All).unwrap(), 0);
}
