//! The commits that entries need, as the JSON that is sent.

use serde_json::{Value, json};

use crate::catalog::rest::quirks::Quirks;
use crate::catalog::rest::updates::{Divergence, needed_commit};
use crate::format::iceberg::metadata::TableMetadata;

const NESSIE: Quirks =
    Quirks { is_nessie: true, needs_recent_timestamps: false, keeps_schemas: false };

fn schema(id: i32, column: &str) -> Value {
    let field = json!({"id": 1, "name": column, "required": false, "type": "decimal(9, 2)"});
    json!({"type": "struct", "schema-id": id, "fields": [field]})
}

fn spec(id: i32, column: &str) -> Value {
    let field = json!({"name": column, "transform": "identity", "source-id": 1, "field-id": 1000});
    json!({"spec-id": id, "fields": [field]})
}

fn snapshot(sequence_number: i64) -> Value {
    json!({
        "sequence-number": sequence_number,
        "snapshot-id": 100 + sequence_number,
        "timestamp-ms": sequence_number,
        "summary": {"lakemirror.position": "7", "lakemirror.shape": "0/0"},
        "manifest-list": "file:///m/list.avro",
    })
}

/// A table with the snapshots `first` to `last`.
fn table(first: i64, last: i64) -> Value {
    json!({
        "format-version": 2,
        "table-uuid": "uuid",
        "location": "file:///m",
        "last-sequence-number": last,
        "last-column-id": 1,
        "schemas": [schema(0, "a")],
        "partition-specs": [spec(0, "a")],
        "current-snapshot-id": 100 + last,
        "snapshots": (first..=last).map(snapshot).collect::<Value>(),
    })
}

fn commit(mirror: &Value, entry: &Value, quirks: Quirks) -> Result<Value, Divergence> {
    let parse = |json: &Value| serde_json::from_value::<TableMetadata>(json.clone()).unwrap();
    needed_commit(&parse(mirror), &parse(entry), quirks).map(|commit| json!(commit))
}

fn updates(mirror: &Value, entry: &Value, quirks: Quirks) -> Vec<Value> {
    commit(mirror, entry, quirks).unwrap()["updates"].as_array().unwrap().clone()
}

fn actions(updates: &[Value]) -> Vec<&str> {
    updates.iter().map(|update| update["action"].as_str().unwrap()).collect()
}

#[test]
fn an_entry_that_is_level_or_ahead_needs_nothing() {
    assert_eq!(commit(&table(1, 2), &table(1, 2), Quirks::default()), Ok(Value::Null));
    assert_eq!(commit(&table(1, 2), &table(1, 3), Quirks::default()), Ok(Value::Null));
}

#[test]
fn a_commit_asserts_its_base_and_sends_only_what_changed() {
    let mut mirror = table(2, 2);
    mirror["format-version"] = json!(3);
    mirror["location"] = json!("file:///n");
    mirror["properties"] = json!({"lakemirror.state": "{}", "same": "1", "changed": "2"});
    let mut entry = table(1, 1);
    entry["properties"] = json!({"same": "1", "changed": "1", "owner": "someone"});

    let expected = json!({
        "requirements": [
            {"type": "assert-table-uuid", "uuid": "uuid"},
            {"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": 101},
            {"type": "assert-current-schema-id", "current-schema-id": 0},
            {"type": "assert-default-spec-id", "default-spec-id": 0},
        ],
        "updates": [
            {"action": "upgrade-format-version", "format-version": 3},
            {"action": "set-location", "location": "file:///n"},
            {"action": "set-properties", "updates": {"changed": "2"}},
            {"action": "add-snapshot", "snapshot": snapshot(2)},
            {
                "action": "set-snapshot-ref",
                "ref-name": "main",
                "type": "branch",
                "snapshot-id": 102,
            },
            {"action": "remove-snapshots", "snapshot-ids": [101]},
        ],
    });
    let sent = commit(&mirror, &entry, Quirks::default()).unwrap();
    assert_eq!(sent.to_string(), expected.to_string());
}

#[test]
fn gaps_in_ids_are_filled_by_placeholders_that_are_removed_again() {
    let mut mirror = table(1, 2);
    mirror["schemas"] = json!([schema(0, "a"), schema(2, "b")]);
    mirror["current-schema-id"] = json!(2);
    mirror["partition-specs"] = json!([spec(0, "a"), spec(2, "b")]);
    mirror["default-spec-id"] = json!(2);

    let column = json!({"id": 1, "name": "lakemirror_gap_1", "required": false, "type": "int"});
    let gap_schema = json!({"type": "struct", "schema-id": 1, "fields": [column]});
    let gap_field = json!({
        "name": "lakemirror_gap_1", "transform": "void", "source-id": 1, "field-id": 999_999,
    });
    let expected = json!([
        {"action": "add-schema", "schema": gap_schema, "last-column-id": 1},
        {"action": "add-schema", "schema": schema(2, "b"), "last-column-id": 1},
        {"action": "set-current-schema", "schema-id": 2},
        {"action": "add-spec", "spec": {"spec-id": 1, "fields": [gap_field]}},
        {"action": "add-spec", "spec": spec(2, "b")},
        {"action": "set-default-spec", "spec-id": 2},
        {"action": "remove-partition-specs", "spec-ids": [1]},
        {"action": "add-snapshot", "snapshot": snapshot(2)},
        {"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": 102},
        {"action": "remove-schemas", "schema-ids": [1]},
    ]);
    let sent = json!(updates(&mirror, &table(1, 1), Quirks::default()));
    assert_eq!(sent.to_string(), expected.to_string());
}

/// A mirror that has restarted, and has none of the schemas, specs or snapshots of `table(1, 1)`.
fn restarted() -> Value {
    let mut mirror = table(2, 2);
    mirror["schemas"] = json!([schema(1, "b")]);
    mirror["current-schema-id"] = json!(1);
    mirror["partition-specs"] = json!([{"spec-id": 1, "fields": []}]);
    mirror["default-spec-id"] = json!(1);
    mirror
}

#[test]
fn a_dropped_spec_is_removed_before_the_new_schema_is_selected() {
    let expected = [
        "add-schema",
        "add-spec",
        "set-default-spec",
        "remove-partition-specs",
        "set-current-schema",
        "add-snapshot",
        "set-snapshot-ref",
        "remove-snapshots",
        "remove-schemas",
    ];
    assert_eq!(actions(&updates(&restarted(), &table(1, 1), Quirks::default())), expected);
}

#[test]
fn nessie_is_asked_to_remove_nothing() {
    let mut expected = updates(&restarted(), &table(1, 1), Quirks::default());
    expected.retain(|update| !update["action"].as_str().unwrap().starts_with("remove-"));
    assert_eq!(updates(&restarted(), &table(1, 1), NESSIE), expected);
}

#[test]
fn timestamps_are_raised_only_for_a_server_that_needs_it() {
    let mut entry = table(1, 1);
    entry["last-updated-ms"] = json!(500);
    for (needs_recent_timestamps, expected) in [(false, 2), (true, 500)] {
        let quirks = Quirks { needs_recent_timestamps, ..Quirks::default() };
        assert_eq!(updates(&table(1, 2), &entry, quirks)[0]["snapshot"]["timestamp-ms"], expected);
    }
}

#[test]
fn a_server_may_respell_a_schema() {
    let mut mirror = table(1, 1);
    mirror["schemas"][0]["fields"][0]["initial-default"] = json!("1.00");
    let mut entry = table(1, 1);
    let field = &mut entry["schemas"][0]["fields"][0];
    field["type"] = json!("decimal(9,2)");
    field["doc"] = Value::Null;
    field["write-default"] = Value::Null;
    assert_eq!(commit(&mirror, &entry, Quirks::default()), Ok(Value::Null));
}

#[test]
fn an_entry_that_someone_else_changed_is_left_alone() {
    let another_table = Divergence::AnotherTable { location: "file:///m".into() };
    for (pointer, value, expected) in [
        ("/table-uuid", json!("other"), another_table),
        ("/snapshots/1/summary", json!({}), Divergence::ForeignSnapshot),
        ("/current-snapshot-id", json!(101), Divergence::RolledBack),
        ("/schemas/0", schema(0, "renamed"), Divergence::ForeignSchemaOrSpec),
        ("/partition-specs/0/fields", json!([]), Divergence::ForeignSchemaOrSpec),
        ("/snapshots/1/summary/lakemirror.shape", json!("1/0"), Divergence::ForeignSchemaOrSpec),
        ("/format-version", json!(3), Divergence::HigherFormatVersion),
        ("/schemas", json!([]), Divergence::NoCurrentSchema),
    ] {
        let mut entry = table(1, 2);
        *entry.pointer_mut(pointer).unwrap() = value;
        assert_eq!(commit(&table(1, 3), &entry, Quirks::default()), Err(expected), "{pointer}");
    }
}

#[test]
fn an_entry_that_follows_another_copy_is_left_alone() {
    let mut mirror = table(1, 3);
    mirror["snapshots"][1]["snapshot-id"] = json!(999);
    assert_eq!(commit(&mirror, &table(1, 2), Quirks::default()), Err(Divergence::AnotherCopy));
}
