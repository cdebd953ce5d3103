//! The commit that takes a catalog's copy of a mirror to the mirror's head.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Value, json};

use super::schema_updates::Shapes;
use crate::catalog::TableName;
use crate::error::{Error, Result};
use crate::format::iceberg::metadata::{IcebergSchema, TableMetadata};
use crate::format::iceberg::{POSITION_KEY, SHAPE_KEY};

#[derive(Clone, Copy, Default)]
pub struct Quirks {
    /// Nessie shows only the head, removes no snapshot, schema or spec, and lacks version 3.
    pub is_nessie: bool,
    /// Java rejects a snapshot that is a minute older than the table's last change.
    pub wants_recent_timestamps: bool,
}

/// The mirror's properties without our state, which no catalog needs.
pub fn public_properties(ours: &TableMetadata) -> BTreeMap<String, String> {
    let mut properties = ours.properties.clone();
    properties.retain(|key, _| !key.starts_with("lakemirror."));
    properties
}

/// `why` continues "the table in the catalog ...".
pub fn conflict(name: &TableName, why: &str) -> Error {
    Error::Precondition(format!(
        "{name} in the catalog {why}, so it was left alone. Give another --name, or drop it from \
         the catalog without purging, and the next sync registers the mirror again"
    ))
}

/// The body of the commit that `theirs` needs, if any. Fails if someone else has written to it.
pub fn needed(
    name: &TableName,
    ours: &TableMetadata,
    theirs: &TableMetadata,
    quirks: Quirks,
) -> Result<Option<Value>> {
    let stop = |why: &str| conflict(name, why);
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
    // What the mirror lacks it has dropped, unless it has become current since the head was sent.
    let is_ours = |schema: &IcebergSchema| {
        ours.schema(schema.schema_id).is_none_or(|own| same_fields(&own.fields, &schema.fields))
    };
    let has_our_specs = theirs
        .partition_specs
        .iter()
        .all(|spec| ours.spec(spec.spec_id).is_none_or(|own| own == spec));
    let is_as_sent = head.summary.get(SHAPE_KEY) == Some(&theirs.shape());
    if !theirs.schemas.iter().all(is_ours) || !has_our_specs || !is_as_sent {
        return Err(stop("has a schema or partition spec that lakemirror did not write"));
    }
    if theirs.format_version > ours.format_version {
        return Err(stop("has a higher format version than the mirror"));
    }

    if head.sequence_number == ours.last_sequence_number {
        return Ok(None);
    }
    let mut updates = Vec::new();
    if theirs.format_version < ours.format_version {
        updates.push(
            json!({"action": "upgrade-format-version", "format-version": ours.format_version}),
        );
    }
    if theirs.location != ours.location {
        updates.push(json!({"action": "set-location", "location": ours.location}));
    }
    let mut shapes =
        Shapes::new(ours, theirs, quirks).ok_or_else(|| stop("lacks its own schema"))?;
    updates.extend(shapes.additions());
    let mut properties = public_properties(ours);
    properties.retain(|key, value| theirs.properties.get(key) != Some(value));
    if !properties.is_empty() {
        updates.push(json!({"action": "set-properties", "updates": properties}));
    }
    snapshots(ours, theirs, quirks, &mut updates);
    updates.extend(shapes.removals());
    let requirements = json!([
        {"type": "assert-table-uuid", "uuid": theirs.table_uuid},
        {"type": "assert-ref-snapshot-id", "ref": "main", "snapshot-id": head.snapshot_id},
        {"type": "assert-current-schema-id", "current-schema-id": theirs.current_schema_id},
        {"type": "assert-default-spec-id", "default-spec-id": theirs.default_spec_id},
    ]);
    Ok(Some(json!({"requirements": requirements, "updates": updates})))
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

fn snapshots(
    ours: &TableMetadata,
    theirs: &TableMetadata,
    quirks: Quirks,
    updates: &mut Vec<Value>,
) {
    let new = ours.snapshots.iter().filter(|s| s.sequence_number > theirs.last_sequence_number);
    for mut snapshot in new.cloned() {
        if quirks.wants_recent_timestamps {
            snapshot.timestamp_ms = snapshot.timestamp_ms.max(theirs.last_updated_ms);
        }
        let id = snapshot.snapshot_id;
        updates.push(json!({"action": "add-snapshot", "snapshot": snapshot}));
        updates.push(json!({"action": "set-snapshot-ref", "ref-name": "main", "type": "branch", "snapshot-id": id}));
    }
    let kept: HashSet<_> = ours.snapshots.iter().map(|snapshot| snapshot.snapshot_id).collect();
    let expired = theirs.snapshots.iter().map(|s| s.snapshot_id).filter(|id| !kept.contains(id));
    if !quirks.is_nessie {
        // Java before 1.10 takes one id in each update.
        updates
            .extend(expired.map(|id| json!({"action": "remove-snapshots", "snapshot-ids": [id]})));
    }
}
