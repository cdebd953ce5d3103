use std::num::NonZeroU64;

use serde_json::{Value, json};

use super::support::{MirroredTable, storage};
use crate::clock::now_ms;
use crate::format::iceberg::IcebergMirror;
use crate::format::iceberg::metadata::{self, hint_file, numbered_file};
use crate::format::{Commit, DraftRequest, Mirror, VersionInfo, XTABLE_PROPERTY};
use crate::model::{DataType, Field, Location};
use crate::{Options, Report, Status};

fn format_version(version: u8) -> Options {
    Options { format_version: Some(version), ..Options::default() }
}

fn rebuild() -> Options {
    Options { rebuild: true, ..Options::default() }
}

fn read_json(file: &Location) -> Value {
    serde_json::from_slice(&storage().get(file).unwrap()).unwrap()
}

fn write(file: &Location, text: impl ToString) {
    storage().put(file, text.to_string().into()).unwrap();
}

fn hint(table: &MirroredTable) -> String {
    String::from_utf8(storage().get(&hint_file(&table.mirror_root)).unwrap().into()).unwrap()
}

fn assert_refused(report: &Report, code: &str) {
    assert_eq!(report.status, Status::Refused, "{report:?}");
    assert_eq!(report.findings[0].code, code);
}

/// Stages a snapshot that removes every file.
fn stage_empty_snapshot(mirror: &mut IcebergMirror) {
    let state = mirror.state().unwrap().clone();
    let info = VersionInfo {
        position: state.position.clone(),
        timestamp_ms: now_ms(),
        schema: None,
        after_gap: false,
        stated_files: None,
    };
    let request = DraftRequest {
        info: &info,
        schema: &state.schema,
        encoding: &state.encoding,
        options: &state.options,
        changes: None,
        restart: false,
    };
    let mut draft = mirror.draft(request).unwrap();
    assert_eq!(draft.finish().unwrap(), 0);
    draft.stage(state.clone()).unwrap();
}

#[test]
fn appends_deletes_and_removals_are_read_back() {
    for (version, delete_file_ending) in [(2, ".parquet"), (3, ".puffin")] {
        let table = MirroredTable::create();
        table.append("b");
        table.delete_rows("a", &[1]);
        table.sync_with(&format_version(version));
        table.assert_mirrored();

        table.delete_rows("a", &[3]);
        table.delete_rows("b", &[0, 4]);
        table.append("c");
        assert_eq!(table.sync().commits, 3);
        table.assert_mirrored();

        table.remove("a");
        assert_eq!(table.sync().files, 2);
        table.assert_mirrored();

        assert_eq!(table.metadata().format_version, version);
        assert_eq!(table.metadata().next_row_id, (version == 3).then_some(15));
        let delete_files = storage().list(&table.mirror_root.join("deletes"), "").unwrap();
        assert_eq!(delete_files.len(), 3);
        assert!(delete_files.iter().all(|name| name.ends_with(delete_file_ending)));
        assert_eq!(table.try_sync(&Options::default()).status, Status::UpToDate);
    }
}

#[test]
fn a_backlog_is_one_metadata_file_with_a_snapshot_for_each_version() {
    let table = MirroredTable::create();
    table.sync();
    table.append("b");
    table.append("c");
    table.sync();

    let file = read_json(&numbered_file(&table.mirror_root, 2));
    let head = &file["snapshots"][2];
    assert_eq!(hint(&table), "2");
    assert_eq!(head["parent-snapshot-id"], file["snapshots"][1]["snapshot-id"]);
    assert_eq!(head["summary"]["lakemirror.position"], "3");
    let mut refs = json!({"main": {"snapshot-id": head["snapshot-id"], "type": "branch"}});
    for (index, tag) in ["v1", "v2", "v3"].into_iter().enumerate() {
        refs[tag] = json!({"snapshot-id": file["snapshots"][index]["snapshot-id"], "type": "tag"});
    }
    assert_eq!(file["refs"].to_string(), refs.to_string());
    assert_eq!(file["sort-orders"].to_string(), r#"[{"order-id":0,"fields":[]}]"#);
    assert_eq!(file["metadata-log"][0]["metadata-file"], *numbered_file(&table.mirror_root, 1));
    assert_eq!(file["properties"]["gc.enabled"], "false");
}

#[test]
fn the_second_of_two_commits_loses_and_changes_nothing() {
    let table = MirroredTable::create();
    table.sync();
    let mut loser = table.open_mirror();
    stage_empty_snapshot(&mut loser);
    table.append("b");
    table.sync();

    assert_eq!(loser.commit().unwrap(), Commit::Conflict);
    drop(loser);
    assert_eq!(hint(&table), "2");
    table.assert_mirrored();
}

#[test]
fn a_staged_snapshot_is_invisible_until_it_is_committed() {
    let table = MirroredTable::create();
    table.sync();
    let mut mirror = table.open_mirror();
    stage_empty_snapshot(&mut mirror);
    assert!(mirror.committed().is_none());
    assert_eq!(table.metadata().snapshots.len(), 1);

    assert_eq!(mirror.commit().unwrap(), Commit::Done);
    assert_eq!(table.metadata().snapshots.len(), 2);
}

#[test]
fn a_stale_hint_is_ignored_and_repaired() {
    let table = MirroredTable::create();
    table.sync();
    table.append("b");
    table.sync();
    write(&hint_file(&table.mirror_root), 1);

    assert_eq!(table.try_sync(&Options::default()).status, Status::UpToDate);
    assert_eq!(hint(&table), "2");
}

#[test]
fn a_restart_keeps_the_uuid_and_drops_the_history() {
    let table = MirroredTable::create();
    table.sync();
    table.delete_rows("a", &[2]);
    table.sync();
    let before = table.metadata();

    table.sync_with(&Options { format_version: Some(3), ..rebuild() });
    let after = table.metadata();
    assert_eq!(after.table_uuid, before.table_uuid);
    assert_eq!(after.last_sequence_number, before.last_sequence_number + 1);
    assert_eq!((after.format_version, after.snapshots.len()), (3, 1));
    table.assert_mirrored();
}

#[test]
fn a_new_column_makes_a_new_schema() {
    let table = MirroredTable::create();
    table.sync();
    let note =
        Field { physical_names: vec!["note".into()], ..Field::new("note", DataType::String) };
    table.source.commit(|next| next.schema.fields.push(note));
    table.append("b");
    table.sync();

    let metadata = table.metadata();
    let schema_ids: Vec<_> = metadata.snapshots.iter().filter_map(|s| s.schema_id).collect();
    assert_eq!(schema_ids, [0, 1, 1]);
    assert_eq!(metadata.current_schema().unwrap().columns()[1].name, "note");
    assert_eq!(
        metadata.properties["schema.name-mapping.default"],
        r#"[{"field-id":1,"names":["id"]},{"field-id":2,"names":["note"]}]"#
    );
}

#[test]
fn old_snapshots_expire() {
    let table = MirroredTable::create();
    table.sync_with(&Options { keep_versions: NonZeroU64::new(2), ..Options::default() });
    for name in ["b", "c", "d"] {
        table.append(name);
    }
    table.sync();

    let snapshots = table.metadata().snapshots;
    let sequence_numbers: Vec<_> = snapshots.iter().map(|s| s.sequence_number).collect();
    assert_eq!(sequence_numbers, [3, 4]);
    table.assert_mirrored();
}

#[test]
fn another_writers_commit_is_refused_until_a_rebuild() {
    let table = MirroredTable::create();
    table.sync();
    let copy = read_json(&numbered_file(&table.mirror_root, 1));
    write(&numbered_file(&table.mirror_root, 2), copy);

    assert_refused(&table.try_sync(&Options::default()), "foreign-commit");
    table.sync_with(&rebuild());
    assert_eq!(hint(&table), "3");
}

#[test]
fn another_table_in_the_mirrors_place_is_refused() {
    for name in ["v1.metadata.json", "v0.metadata.json", "00001-a.metadata.json"] {
        let table = MirroredTable::create();
        write(&metadata::directory(&table.mirror_root).join(name), "{}");
        assert_refused(&table.try_sync(&Options::default()), "target-occupied");
    }
}

#[test]
fn a_takeover_keeps_the_uuid_the_field_ids_and_the_old_schemas() {
    let table = MirroredTable::create();
    let column =
        json!({"id": 7, "name": "id", "required": false, "type": "long", "write-default": 0});
    let old_schema = json!({"type": "struct", "schema-id": 0, "fields": [column]});
    let mut old = json!({
        "format-version": 2,
        "table-uuid": "old-uuid",
        "last-column-id": 7,
        "schemas": [old_schema],
    });
    let old_file = numbered_file(&table.source.root, 4);
    let takeover = Options { takeover: true, ..Options::default() };
    write(&old_file, &old);
    assert_refused(&table.try_sync(&takeover), "cannot-take-over");

    old["properties"] = json!({XTABLE_PROPERTY: "{}"});
    write(&old_file, &old);
    table.sync_with(&takeover);
    let new = read_json(&numbered_file(&table.mirror_root, 5));
    assert_eq!(new["table-uuid"], "old-uuid");
    assert_eq!(new["schemas"][0], old_schema);
    assert_eq!(new["schemas"][1]["fields"][0]["id"], 7);
    assert!(new["properties"].get(XTABLE_PROPERTY).is_none());
    table.assert_mirrored();
}
