//! Rewrites the JSON of a source's metadata file into the one form that we parse. Format version 1
//! lacks some members, and some writers depart from the specification.

use serde_json::{Map, Value, json};

use super::metadata::{FIRST_PARTITION_FIELD_ID, MAIN_BRANCH};

type Object = Map<String, Value>;

/// What Java writes as the `current-snapshot-id` of a table without snapshots.
const NO_SNAPSHOT: i64 = -1;

pub fn normalize(json: &mut Value) {
    let Some(table) = json.as_object_mut() else { return };
    table.retain(|_, value| !value.is_null());
    fill_in_version_1(table);
    normalize_current_snapshot(table);

    make_snapshot_ids_signed(table);
    for list in ["snapshots", "snapshot-log"] {
        objects_in(table, list).for_each(make_snapshot_ids_signed);
    }
    objects_in(table, "partition-specs").for_each(normalize_spec);
}

/// The objects in the array `key`, if there is such an array.
fn objects_in<'a>(parent: &'a mut Object, key: &str) -> impl Iterator<Item = &'a mut Object> {
    let array = parent.get_mut(key).and_then(Value::as_array_mut);
    array.into_iter().flatten().filter_map(Value::as_object_mut)
}

/// Version 1 may have a single schema, a single spec, and no uuid.
fn fill_in_version_1(table: &mut Object) {
    if !table.contains_key("schemas")
        && let Some(schema) = table.get("schema").cloned()
    {
        let schema_id = schema["schema-id"].as_i64().unwrap_or(0);
        table.insert("current-schema-id".into(), schema_id.into());
        table.insert("schemas".into(), json!([schema]));
    }
    if !table.contains_key("partition-specs") {
        let fields = table.get("partition-spec").cloned().unwrap_or(json!([]));
        table.insert("partition-specs".into(), json!([{"spec-id": 0, "fields": fields}]));
    }
    if !table.contains_key("table-uuid")
        && let Some(location) = table.get("location").cloned()
    {
        table.insert("table-uuid".into(), location);
    }
}

/// The main branch takes precedence over `current-snapshot-id`.
fn normalize_current_snapshot(table: &mut Object) {
    const KEY: &str = "current-snapshot-id";
    if table.get(KEY).is_some_and(|id| *id == NO_SNAPSHOT) {
        table.remove(KEY);
    }
    let main = table.get("refs").and_then(|refs| refs[MAIN_BRANCH].get("snapshot-id"));
    if let Some(id) = main.cloned() {
        table.insert(KEY.into(), id);
    }
}

/// Some writers make snapshot ids unsigned. They are only ever compared, so they may wrap around.
fn make_snapshot_ids_signed(object: &mut Object) {
    for (key, value) in object {
        if key.ends_with("snapshot-id")
            && let Some(id) = value.as_u64()
        {
            *value = id.cast_signed().into();
        }
    }
}

/// Version 1 may leave out a partition field's id, and version 3 may give its source as a list.
/// Java ignores the case of a transform's name.
fn normalize_spec(spec: &mut Object) {
    for (id, field) in (FIRST_PARTITION_FIELD_ID..).zip(objects_in(spec, "fields")) {
        field.entry("field-id").or_insert(id.into());
        if let Some(Value::String(transform)) = field.get_mut("transform") {
            transform.make_ascii_lowercase();
        }
        if let Some(Value::Array(source_ids)) = field.get("source-ids")
            && let [only] = &source_ids[..]
        {
            field.insert("source-id".into(), only.clone());
        }
    }
}
