//! Syncs an in-memory table to Delta, and reads the mirror back.

use std::sync::Arc;

use arrow_array::Int64Array;
use serde_json::json;

use super::*;
use crate::format::ScanScope;
use crate::format::delta::testing::{read_commit, scan, schema_of, storage, write_commit};
use crate::format::memory::MemoryTable;
use crate::model::{DataFile, DataType, Field, Format};
use crate::options::Options;
use crate::report::Status;
use crate::storage::memory::new_bucket;

fn options() -> Options {
    Options { to: Some(Format::Delta), ..Options::default() }
}

fn sync_with(table: &MemoryTable, options: &Options) {
    let report = crate::sync(&table.root, options).unwrap();
    assert_eq!(report.status, Status::Synced, "{report:?}");
}

fn sync(table: &MemoryTable) {
    sync_with(table, &options());
}

fn data_file(table: &MemoryTable, name: &str) -> DataFile {
    table.write_file(name, "id", Arc::new(Int64Array::from(vec![1, 2, 3])))
}

/// A table with the files `a` and `b`, whose mirror is at version 0.
fn mirrored_table() -> Arc<MemoryTable> {
    let table = MemoryTable::create(&new_bucket().join("t"), &[("id", DataType::Long)]);
    table.append(["a", "b"].map(|name| data_file(&table, name)));
    sync(&table);
    table
}

fn delete_row(table: &MemoryTable, name: &str, row: u64) {
    let location = table.root.join(format!("{name}.parquet"));
    table.commit(|next| {
        next.files.get_mut(&location).unwrap().deleted.rows.insert(row);
    });
}

fn open(table: &MemoryTable) -> DeltaMirror {
    DeltaMirror::open(&storage(), &table.root).unwrap()
}

/// The names of a commit's actions, in order.
fn actions(table: &MemoryTable, version: u64) -> Vec<String> {
    let lines = read_commit(&table.root, version);
    lines.iter().flat_map(|line| line.as_object().unwrap().keys().cloned()).collect()
}

#[track_caller]
fn assert_mirrors_source(table: &MemoryTable) {
    let mirror = open(table);
    let problems: Vec<_> = mirror.audit().unwrap().into_iter().map(|found| found.problem).collect();
    assert_eq!(problems, [""; 0]);

    let reread = mirror.reread().unwrap();
    let head = reread.pending_version(0, None).unwrap();
    let describe = |file: DataFile| (file.location, file.size, file.rows, file.deleted.rows);
    let mirrored = scan(&*head, &schema_of(&*head), ScanScope::AllFiles);
    let mirrored: Vec<_> = mirrored.into_iter().map(describe).collect();
    assert_eq!(mirrored, table.newest().files.into_values().map(describe).collect::<Vec<_>>());
    assert_eq!(mirror.state().unwrap().files, mirrored.len() as u64);
}

#[test]
fn an_append_repeats_neither_the_protocol_nor_the_metadata() {
    let table = mirrored_table();
    assert_eq!(
        actions(&table, 0),
        ["commitInfo", "add", "add", "protocol", "metaData", "domainMetadata"]
    );
    table.append([data_file(&table, "c")]);
    sync(&table);
    assert_eq!(actions(&table, 1), ["commitInfo", "add", "domainMetadata"]);
    assert_mirrors_source(&table);
}

#[test]
fn the_metadata_action_is_spelled_as_in_the_first_release() {
    let table = mirrored_table();
    table.commit(|next| {
        let nested = |name, data_type, children| Field { children, ..Field::new(name, data_type) };
        let key = Field { required: true, ..Field::new("key", DataType::String) };
        let list = nested("value", DataType::List, vec![Field::new("element", DataType::Int)]);
        let map = nested("m", DataType::Map, vec![key, list]);
        let column = nested("s", DataType::Struct, vec![map]);
        next.schema.fields.push(Field { doc: Some("text".into()), ..column });
    });
    sync(&table);
    let schema = concat!(
        r#"{"type":"struct","fields":[{"name":"id","type":"long","nullable":true,"metadata":{}},"#,
        r#"{"name":"s","type":{"type":"struct","fields":[{"name":"m","type":{"type":"map","#,
        r#""keyType":"string","valueType":{"type":"array","elementType":"integer","#,
        r#""containsNull":true},"valueContainsNull":true},"nullable":true,"metadata":{}}]},"#,
        r#""nullable":true,"metadata":{"comment":"text"}}]}"#,
    );
    let state = open(&table).state.unwrap().delta;
    let expected = json!({"metaData": {
        "id": state.table_id,
        "format": {"provider": "parquet", "options": {}},
        "schemaString": schema,
        "partitionColumns": [],
        "configuration": {"delta.enableInCommitTimestamps": "true"},
        "createdTime": state.created_ms,
    }});
    assert_eq!(read_commit(&table.root, 1)[1].to_string(), expected.to_string());
}

#[test]
fn deleted_rows_become_deletion_vectors() {
    let table = mirrored_table();
    delete_row(&table, "a", 0);
    delete_row(&table, "a", 2);
    sync(&table);
    assert_eq!(
        actions(&table, 1),
        ["commitInfo", "remove", "add", "protocol", "metaData", "domainMetadata"]
    );
    let first = read_commit(&table.root, 1);
    assert_eq!(first[4]["metaData"]["configuration"]["delta.enableDeletionVectors"], "true");
    assert_eq!(first[3]["protocol"]["readerFeatures"], json!(["deletionVectors"]));
    let second = read_commit(&table.root, 2);
    assert_eq!(second[1]["remove"]["deletionVector"], first[2]["add"]["deletionVector"]);
    assert_mirrors_source(&table);
}

#[test]
fn a_removed_file_leaves_the_mirror() {
    let table = mirrored_table();
    delete_row(&table, "a", 1);
    table.commit(|next| drop(next.files.pop_first()));
    sync(&table);
    assert_eq!(actions(&table, 2), ["commitInfo", "remove", "domainMetadata"]);
    assert_mirrors_source(&table);
}

#[test]
fn a_commit_that_loses_a_race_leaves_nothing_behind() {
    let table = mirrored_table();
    let mut loser = open(&table);
    let state = loser.state().unwrap().clone();
    let reread = loser.reread().unwrap();
    let version = reread.pending_version(0, None).unwrap();
    let request = DraftRequest {
        info: version.info(),
        schema: &state.schema,
        encoding: &state.encoding,
        options: &state.options,
        changes: None,
        restart: false,
    };
    let mut file = data_file(&table, "lost");
    file.deleted.rows.insert(0);
    let mut draft = loser.draft(request).unwrap();
    draft.add(vec![file]).unwrap();
    assert_eq!(draft.finish().unwrap(), 1);
    draft.stage(state.clone()).unwrap();

    table.append([data_file(&table, "c")]);
    sync(&table);
    assert_eq!(loser.commit().unwrap(), Commit::Conflict);
    assert!(loser.state().is_none());
    assert!(!storage().has_files(&table.root.join("_dv")).unwrap());
    assert_mirrors_source(&table);
}

#[test]
fn a_restart_undoes_another_writers_commit() {
    let table = mirrored_table();
    let table_id = open(&table).state.unwrap().delta.table_id;
    let add = json!({"path": "./a.parquet", "size": 1, "partitionValues": {}, "dataChange": true});
    write_commit(&table.root, 1, &[json!({"add": add})]);
    let mirror = open(&table);
    assert_eq!(mirror.foreign_head(), Some(log::commit_file(&table.root, 1)));
    assert!(mirror.audit().unwrap()[0].problem.ends_with("under two spellings"));

    sync_with(&table, &Options { rebuild: true, ..options() });
    assert_eq!(read_commit(&table.root, 2)[0]["commitInfo"]["operation"], "RESTART MIRROR");
    assert_eq!(
        actions(&table, 2)[1..],
        ["add", "add", "remove", "protocol", "metaData", "domainMetadata"]
    );
    assert_eq!(open(&table).state.unwrap().delta.table_id, table_id);
    assert_mirrors_source(&table);
}

#[test]
fn the_tenth_commit_gets_a_checkpoint_that_replaces_those_before_it() {
    let table = mirrored_table();
    delete_row(&table, "b", 1);
    for number in 2..=10 {
        sync(&table);
        assert_eq!(open(&table).head.checkpoint, None);
        table.append([data_file(&table, &format!("file-{number}"))]);
    }
    sync(&table);
    assert_eq!(open(&table).head.checkpoint, Some(10));
    assert_mirrors_source(&table);

    for version in 0..10 {
        storage().delete(&log::commit_file(&table.root, version)).unwrap();
    }
    delete_row(&table, "b", 2);
    sync(&table);
    assert_mirrors_source(&table);
}

#[test]
fn another_delta_table_is_neither_overwritten_nor_taken_over() {
    let table = mirrored_table();
    let root = new_bucket();
    let metadata = read_commit(&table.root, 0).swap_remove(4);
    let protocol = json!({"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}});
    write_commit(&root, 0, &[protocol, metadata]);
    let message = |result: Result<DeltaMirror>| result.err().unwrap().to_string();
    assert!(
        message(DeltaMirror::open(&storage(), &root)).contains("belongs to another Delta table")
    );
    assert!(message(DeltaMirror::take_over(&storage(), &root)).contains("not written by XTable"));
}
