//! Reads fixtures/delta/orders. Version 0 has three files, 1 adds a column, 2 appends three files,
//! and 3 deletes one row from each of three files.

use std::path::Path;

use serde_json::json;

use super::*;
use crate::format::ScanScope;
use crate::format::delta::testing::{read_commit, scan, schema_of, storage, write_commit};
use crate::model::{FieldId, Value};
use crate::storage::memory::new_bucket;

/// A copy of the fixture's log and deletion vectors.
fn orders() -> Location {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/delta/orders");
    let root = new_bucket().join("orders");
    for (from, to) in [(fixture.join("_delta_log"), log::directory(&root)), (fixture, root.clone())]
    {
        for entry in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
            if entry.path().is_file() {
                let bytes = std::fs::read(entry.path()).unwrap();
                storage().put(&to.join(entry.file_name().display()), bytes.into()).unwrap();
            }
        }
    }
    root
}

fn open(root: &Location) -> DeltaSource {
    DeltaSource::new(&storage(), root, &MirrorOptions::default())
}

fn position(root: &Location, version: u64) -> Position {
    DeltaVersion::from_log(&open(root), version).unwrap().info.position
}

fn refusal<T>(result: Result<T>) -> String {
    match result.err() {
        Some(Error::Refused(findings)) => findings[0].code.clone(),
        other => panic!("expected a refusal, got {other:?}"),
    }
}

#[test]
fn the_pending_versions_depend_on_the_history_and_the_base() {
    let root = orders();
    let pending = |base: Option<u64>, history| {
        let mut source = open(&root);
        let base = base.map(|version| position(&root, version));
        source.find_pending(base.as_ref(), history).unwrap();
        source.pending
    };
    assert_eq!(pending(None, History::Latest), 3..4);
    assert_eq!(pending(None, History::All), 0..4);
    assert_eq!(pending(Some(1), History::Latest), 2..4);
    assert!(pending(Some(3), History::Latest).is_empty());
}

#[test]
fn a_position_has_the_keys_of_the_first_release() {
    let position = position(&orders(), 3);
    assert_eq!(position.table_id, "11f18181-62ba-4d6e-95f4-aec3eb45c693");
    let keys: Vec<_> = position.cursor.as_object().unwrap().keys().collect();
    assert_eq!(keys, ["fingerprint", "protocol"]);
    assert_eq!(position.cursor["protocol"]["readerFeatures"], json!(["deletionVectors"]));
}

#[test]
fn the_head_has_partition_values_statistics_and_deleted_rows() {
    let source = open(&orders());
    let head = DeltaVersion::from_log(&source, 3).unwrap();
    let schema = schema_of(&head);
    assert_eq!(schema.partition_by, ["region"]);
    assert_eq!(head.info.stated_files.as_ref().unwrap().count, 6);

    let files = scan(&head, &schema, ScanScope::AllFiles);
    let rows: Vec<_> = files.iter().map(|file| file.rows.unwrap()).collect();
    assert_eq!(rows, [2, 1, 2, 3, 1, 3]);
    let deleted: Vec<_> = files.iter().map(|file| file.deleted.rows.len()).collect();
    assert_eq!(deleted, [0, 0, 1, 1, 0, 1]);
    let region = schema.partition_columns().next().unwrap().id;
    assert_eq!(files[0].partition_value(region), Some(&Value::Text("apac".into())));
    let order_id = files[0].column_stats(FieldId(1)).unwrap();
    assert_eq!([&order_id.lower, &order_id.upper], [&Some(Value::Int(3)), &Some(Value::Int(6))]);
}

#[test]
fn a_version_that_follows_the_base_gives_only_its_changes() {
    let root = orders();
    let mut source = open(&root);
    source.find_pending(Some(&position(&root, 0)), History::Latest).unwrap();
    let after = |base| source.pending_version(base as usize, Some(&position(&root, base))).unwrap();

    let add_column = after(0);
    let schema = schema_of(&*add_column);
    assert_eq!(schema.columns().last().unwrap().name, "coupon");
    assert!(add_column.changes().unwrap().unwrap().files.is_empty());

    let append = after(1);
    assert!(append.info().schema.is_none());
    assert_eq!(scan(&*append, &schema, ScanScope::ChangedFiles).len(), 3);
    assert_eq!(scan(&*append, &schema, ScanScope::AllFiles).len(), 6);

    let delete = after(2);
    let changes = delete.changes().unwrap().unwrap();
    let files = scan(&*delete, &schema, ScanScope::ChangedFiles);
    assert_eq!(files.len(), 3);
    for file in files {
        assert_eq!(file.deleted.rows.len(), 1);
        assert!(!changes.removes(file.id));
        assert_eq!(changes.files[&file.id].previous_deleted_rows, Some(0));
    }
}

#[test]
fn a_version_after_a_gap_has_a_schema_and_no_changes() {
    let root = orders();
    let base = position(&root, 0);
    let mut source = open(&root);
    source.find_pending(Some(&base), History::Latest).unwrap();
    let version = source.pending_version(2, Some(&base)).unwrap();
    assert!(version.info().after_gap && version.info().schema.is_some());
    assert!(version.changes().unwrap().is_none());
}

#[test]
fn a_replaced_table_is_refused() {
    let root = orders();
    let base = position(&root, 3);
    let refused = |base: &Position| refusal(open(&root).find_pending(Some(base), History::Latest));

    let mut of_another_table = Position { table_id: "other".into(), ..base.clone() };
    of_another_table.cursor["fingerprint"] = json!(null);
    assert_eq!(refused(&of_another_table), "source-replaced");
    assert_eq!(refused(&Position { cursor: json!({}), ..base.clone() }), "source-replaced");

    write_commit(&root, 3, &read_commit(&root, 1));
    assert_eq!(refused(&base), "source-replaced");
    storage().delete(&log::commit_file(&root, 3)).unwrap();
    assert_eq!(refused(&base), "source-replaced");
}

#[test]
fn a_corrupt_base_commit_is_not_taken_for_a_replaced_table() {
    let root = orders();
    let base = position(&root, 3);
    storage().put(&log::commit_file(&root, 3), "{\"add\":".into()).unwrap();
    let error = open(&root).find_pending(Some(&base), History::Latest).unwrap_err();
    assert!(matches!(error, Error::Corrupt { .. }), "{error}");
}

#[test]
fn an_unknown_table_feature_is_refused() {
    let root = orders();
    let protocol = json!({"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["new"]});
    write_commit(&root, 4, &[json!({"protocol": protocol})]);
    assert_eq!(refusal(DeltaVersion::from_log(&open(&root), 4)), "unsupported-feature");
}
