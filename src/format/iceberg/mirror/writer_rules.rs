//! What Iceberg's specification demands of a writer, checked on a mirror's newest version.
//!
//! Each problem is the rest of the sentence "METADATA FILE ...".

use std::collections::HashSet;

use crate::format::iceberg::manifest_list::{ManifestContent, ManifestFile};
use crate::format::iceberg::metadata::{MAIN_BRANCH, Snapshot, TableMetadata};
use crate::format::iceberg::rules::needs_v3;
use crate::model::{DataType, Schema};

/// The specification reserves the ids above this one for metadata columns.
const HIGHEST_FIELD_ID: i32 = i32::MAX - 200;

/// `schema` is the current one, and `manifests` are those of the current snapshot.
pub fn problems(table: &TableMetadata, schema: &Schema, manifests: &[ManifestFile]) -> Vec<String> {
    let mut found = Vec::new();
    check_schema(table, schema, &mut found);
    check_partition_specs(table, &mut found);
    check_history(table, &mut found);
    if let Some(snapshot) = table.current_snapshot() {
        found.extend(operation_problem(snapshot, manifests));
        if table.format_version >= 3 {
            found.extend(row_lineage_problem(table, snapshot, manifests));
        }
    }
    found
}

fn check_schema(table: &TableMetadata, schema: &Schema, found: &mut Vec<String>) {
    schema.walk(|field, _| {
        let name = &field.name;
        if field.id.0 > table.last_column_id {
            found.push(format!("has a last-column-id below the id of {name}"));
        }
        if field.id.0 > HIGHEST_FIELD_ID {
            found.push(format!("gives {name} a reserved field id"));
        }
        if needs_v3(field) && table.format_version < 3 {
            found.push(format!("has a format version that does not allow the field {name}"));
        }
        if field.required && field.data_type == DataType::Void {
            found.push(format!("requires {name}, which is always null"));
        }
    });
}

fn check_partition_specs(table: &TableMetadata, found: &mut Vec<String>) {
    for spec in &table.partition_specs {
        let id = spec.spec_id;
        if spec.fields.iter().any(|field| field.field_id > table.last_partition_id) {
            found.push(format!("has a last-partition-id below an id in partition spec {id}"));
        }
        let names: HashSet<_> = spec.fields.iter().map(|field| &field.name).collect();
        let suits_schema = table.current_schema().is_none_or(|now| spec.is_compatible_with(now));
        if names.len() < spec.fields.len() || !suits_schema {
            found.push(format!("has a name in partition spec {id} that clashes with another"));
        }
    }
}

fn check_history(table: &TableMetadata, found: &mut Vec<String>) {
    let main = table.refs.get(MAIN_BRANCH).and_then(|branch| branch.valid());
    if main.map(|branch| branch.snapshot_id) != table.current_snapshot_id {
        found.push("has a main branch that is not at the current snapshot".into());
    }
    for snapshot in &table.snapshots {
        let Snapshot { snapshot_id: id, sequence_number, summary, .. } = snapshot;
        if *sequence_number > table.last_sequence_number {
            found.push(format!("has a last-sequence-number below that of snapshot {id}"));
        }
        let is_append = summary.get("operation").is_some_and(|operation| operation == "append");
        if is_append && summary.contains_key("added-delete-files") {
            found.push(format!("calls snapshot {id} an append, though it adds delete files"));
        }
    }
}

/// Streaming readers choose by the operation which snapshots to read, and how.
fn operation_problem(snapshot: &Snapshot, manifests: &[ManifestFile]) -> Option<String> {
    let id = snapshot.snapshot_id;
    let own = || manifests.iter().filter(|manifest| manifest.added_snapshot_id == id);
    let adds = |content| own().any(|own| own.content == content && own.files.added > Some(0));
    let removes_files = own().any(|own| own.files.deleted > Some(0));
    let operation = snapshot.summary.get("operation").map_or("", String::as_str);
    let is_true = match operation {
        "append" => !removes_files && !adds(ManifestContent::Deletes),
        "delete" => !adds(ManifestContent::Data),
        "overwrite" | "replace" => true,
        _ => false,
    };
    (!is_true).then(|| format!("gives snapshot {id} the operation {operation:?}, which it is not"))
}

fn row_lineage_problem(
    table: &TableMetadata,
    snapshot: &Snapshot,
    manifests: &[ManifestFile],
) -> Option<String> {
    let (Some(next), Some(first), Some(added)) =
        (table.next_row_id, snapshot.first_row_id, snapshot.added_rows)
    else {
        return Some("lacks next-row-id, first-row-id or added-rows".into());
    };
    let mut ends = vec![first.saturating_add(added)];
    for manifest in manifests.iter().filter(|manifest| manifest.is_data()) {
        let Some(first) = manifest.first_row_id else {
            return Some(format!("gives no row ids to {}", manifest.location));
        };
        ends.push(first.saturating_add(manifest.rows.added.unwrap_or(0)));
    }
    ends.iter().any(|end| *end > next).then(|| "has a next-row-id that is already in use".into())
}
