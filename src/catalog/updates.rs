//! The commit that takes a catalog's copy of a mirror to the mirror's head.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Value, json};

use super::TableName;
use crate::error::{Error, Result};
use crate::format::iceberg::metadata::{Schema, TableMetadata};
use crate::format::iceberg::{POSITION_KEY, needs_v3};

#[derive(Clone, Copy)]
pub struct Quirks {
    /// Nessie shows only the head, and fails when asked to remove others.
    pub keeps_one_snapshot: bool,
    /// Java rejects a snapshot that is a minute older than the table's last change.
    pub wants_recent_timestamps: bool,
}

/// The mirror's properties without our state, which no catalog needs.
pub fn public_properties(ours: &TableMetadata) -> BTreeMap<String, String> {
    let mut properties = ours.properties.clone();
    properties.retain(|key, _| !key.starts_with("lakemirror."));
    properties
}

/// The body of the commit that `theirs` needs, if any. Fails if someone else has written to it.
pub fn needed(
    name: &TableName,
    ours: &TableMetadata,
    theirs: &TableMetadata,
    quirks: Quirks,
) -> Result<Option<Value>> {
    let stop = |why: &str| {
        Error::Failed(format!(
            "{name} in the catalog {why}, so it was left alone. Give another --name, or drop it from \
             the catalog without purging, and the next sync registers the mirror again"
        ))
    };
    if theirs.table_uuid != ours.table_uuid {
        return Err(stop(&format!("is another table (at {})", theirs.location)));
    }
    let head = theirs.current_snapshot().filter(|head| head.summary.contains_key(POSITION_KEY));
    let head = head.ok_or_else(|| stop("has a snapshot that lakemirror did not write"))?;
    if head.sequence_number < theirs.last_sequence_number {
        return Err(stop("was rolled back, or has a branch that lakemirror did not write"));
    }
    if head.sequence_number > ours.last_sequence_number {
        // Another publisher has seen a later version of the mirror.
        return Ok(None);
    }
    let same_place = ours.snapshots.iter().find(|s| s.sequence_number == head.sequence_number);
    if same_place.is_some_and(|snapshot| snapshot.snapshot_id != head.snapshot_id) {
        return Err(stop("follows another copy of the mirror"));
    }
    let is_ours = |schema: &Schema| match ours.schema(schema.schema_id) {
        Some(own) => same_fields(&own.fields, &schema.fields),
        None => needs_v3(&schema.fields),
    };
    let is_level = head.sequence_number == ours.last_sequence_number;
    let spec = |of: &TableMetadata| of.spec(of.default_spec_id).cloned();
    let differs = theirs.current_schema_id != ours.current_schema_id || spec(theirs) != spec(ours);
    if !theirs.schemas.iter().all(is_ours) || (is_level && differs) {
        return Err(stop("has a schema or partition spec that lakemirror did not write"));
    }
    if theirs.format_version > ours.format_version {
        return Err(stop("has a higher format version than the mirror"));
    }

    let mut updates = Vec::new();
    if theirs.format_version < ours.format_version {
        updates.push(
            json!({"action": "upgrade-format-version", "format-version": ours.format_version}),
        );
    }
    if theirs.location != ours.location && !is_level {
        updates.push(json!({"action": "set-location", "location": ours.location}));
    }
    shapes(ours, theirs, &mut updates);
    let mut properties = public_properties(ours);
    properties.retain(|key, value| theirs.properties.get(key) != Some(value));
    // They travel with snapshots only, since a catalog may keep other values than it is given.
    if !is_level && !properties.is_empty() {
        updates.push(json!({"action": "set-properties", "updates": properties}));
    }
    snapshots(ours, theirs, quirks, &mut updates);
    let forgotten =
        theirs.schemas.iter().map(|s| s.schema_id).filter(|id| ours.schema(*id).is_none());
    let forgotten: Vec<_> = forgotten.collect();
    if !forgotten.is_empty() && !is_level {
        updates.push(json!({"action": "remove-schemas", "schema-ids": forgotten}));
    }
    let requirements = json!([
        {"type": "assert-table-uuid", "uuid": theirs.table_uuid},
        {"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": head.snapshot_id},
        {"type": "assert-current-schema-id", "current-schema-id": theirs.current_schema_id},
        {"type": "assert-default-spec-id", "default-spec-id": theirs.default_spec_id},
    ]);
    Ok((!updates.is_empty()).then(|| json!({"requirements": requirements, "updates": updates})))
}

/// Compares schemas as JSON, whatever a server does to spacing and to members that are null.
fn same_fields(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_fields(a, b))
        }
        (Value::Object(members), Value::Object(_)) => {
            let matters = |key: &String| key != "initial-default";
            members.iter().all(|(key, value)| !matters(key) || same_fields(value, &theirs[key]))
        }
        (Value::String(a), Value::String(b)) => a.replace(' ', "") == b.replace(' ', ""),
        _ => ours == theirs,
    }
}

/// Adds the schemas and specs that the catalog lacks. Each is selected by its explicit id, so that
/// the commit fails if the server has numbered it otherwise.
fn shapes(ours: &TableMetadata, theirs: &TableMetadata, updates: &mut Vec<Value>) {
    for schema in ours.schemas.iter().filter(|schema| theirs.schema(schema.schema_id).is_none()) {
        updates.push(json!({"action": "add-schema", "schema": schema, "last-column-id": ours.last_column_id}));
    }
    let (mut schema_id, mut spec_id) = (theirs.current_schema_id, theirs.default_spec_id);
    let mut select_schema = |id: i32, updates: &mut Vec<Value>| {
        if std::mem::replace(&mut schema_id, id) != id {
            updates.push(json!({"action": "set-current-schema", "schema-id": id}));
        }
    };
    let mut select_spec = |id: i32, updates: &mut Vec<Value>| {
        if std::mem::replace(&mut spec_id, id) != id {
            updates.push(json!({"action": "set-default-spec", "spec-id": id}));
        }
    };
    let mut stale: Vec<_> =
        theirs.partition_specs.iter().filter(|s| ours.spec(s.spec_id) != Some(s)).collect();
    for spec in &ours.partition_specs {
        if theirs.spec(spec.spec_id) != Some(spec) {
            // A server binds a new spec to its current schema, which must have those columns.
            let has_columns = |schema: &&Schema| {
                spec.fields.iter().all(|field| {
                    schema
                        .columns()
                        .iter()
                        .any(|c| c["id"] == field.source_id && c["name"] == *field.name)
                })
            };
            let newest_first =
                ours.schema(ours.current_schema_id).into_iter().chain(ours.schemas.iter().rev());
            if let Some(schema) =
                newest_first.into_iter().find(has_columns).filter(|_| !spec.fields.is_empty())
            {
                select_schema(schema.schema_id, updates);
            }
            updates.push(json!({"action": "add-spec", "spec": spec}));
            select_spec(spec.spec_id, updates);
        }
        // The mirror has dropped specs that Java would reject beside its new schema.
        if spec.fields.is_empty() && !stale.is_empty() {
            select_spec(spec.spec_id, updates);
            let ids: Vec<_> = stale.drain(..).map(|spec| spec.spec_id).collect();
            updates.push(json!({"action": "remove-partition-specs", "spec-ids": ids}));
        }
    }
    select_schema(ours.current_schema_id, updates);
    select_spec(ours.default_spec_id, updates);
}

fn snapshots(
    ours: &TableMetadata,
    theirs: &TableMetadata,
    quirks: Quirks,
    updates: &mut Vec<Value>,
) {
    let new = ours.snapshots.iter().filter(|s| s.sequence_number > theirs.last_sequence_number);
    let mut is_moving = false;
    for mut snapshot in new.cloned() {
        if quirks.wants_recent_timestamps {
            snapshot.timestamp_ms = snapshot.timestamp_ms.max(theirs.last_updated_ms);
        }
        let id = snapshot.snapshot_id;
        updates.push(json!({"action": "add-snapshot", "snapshot": snapshot}));
        updates.push(json!({"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": id}));
        is_moving = true;
    }
    let kept: HashSet<_> = ours.snapshots.iter().map(|snapshot| snapshot.snapshot_id).collect();
    let expired = theirs.snapshots.iter().map(|s| s.snapshot_id).filter(|id| !kept.contains(id));
    if is_moving && !quirks.keeps_one_snapshot {
        // Java before 1.10 takes one id in each update.
        updates
            .extend(expired.map(|id| json!({"action": "remove-snapshots", "snapshot-ids": [id]})));
    }
}
