//! The updates that give a catalog's table the mirror's schemas and partition specs.
//!
//! A server numbers each new one itself, as its highest id plus one. So where the mirror's ids have
//! a gap, placeholders fill it, and are removed again. Each is then selected by its explicit id, so
//! that the commit fails if the server has numbered it otherwise.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::updates::Quirks;
use crate::format::iceberg::metadata::{IcebergSchema, PartitionSpec, TableMetadata};

pub struct Shapes<'a> {
    ours: &'a TableMetadata,
    can_remove: bool,
    /// What the server has, as of the updates so far.
    schemas: BTreeSet<i32>,
    specs: BTreeSet<i32>,
    schema: &'a IcebergSchema,
    spec_id: i32,
    updates: Vec<Value>,
}

/// Placeholders' partition fields count down from here, clear of the mirror's own.
const GAP_FIELD_ID: i32 = 1_000_000;

/// The ids that a server would hand out before `id`.
fn gap(present: &BTreeSet<i32>, id: i32) -> std::ops::Range<i32> {
    present.last().map_or(0, |last| last.saturating_add(1))..id
}

impl<'a> Shapes<'a> {
    pub fn new(ours: &'a TableMetadata, theirs: &'a TableMetadata, quirks: Quirks) -> Option<Self> {
        Some(Self {
            ours,
            can_remove: !quirks.is_nessie,
            schemas: theirs.schemas.iter().map(|schema| schema.schema_id).collect(),
            specs: theirs.partition_specs.iter().map(|spec| spec.spec_id).collect(),
            schema: theirs.schema(theirs.current_schema_id)?,
            spec_id: theirs.default_spec_id,
            updates: Vec::new(),
        })
    }

    /// What must come before the new snapshots.
    pub fn additions(&mut self) -> Vec<Value> {
        let ours = self.ours;
        for schema in &ours.schemas {
            self.add_schema(schema);
        }
        for spec in &ours.partition_specs {
            self.add_spec(spec);
            // The mirror drops a spec that Java would reject beside a later schema. The server must
            // drop it before it selects that schema, and cannot while it is the default.
            if spec.fields.is_empty() && self.specs.iter().any(|id| ours.spec(*id).is_none()) {
                self.select_spec(spec.spec_id);
                self.remove_specs();
            }
        }
        ours.schema(ours.current_schema_id)
            .into_iter()
            .for_each(|schema| self.select_schema(schema));
        self.select_spec(ours.default_spec_id);
        self.remove_specs();
        std::mem::take(&mut self.updates)
    }

    /// What must wait until the old snapshots are gone.
    pub fn removals(&self) -> Option<Value> {
        let ids: Vec<_> =
            self.schemas.iter().filter(|id| self.ours.schema(**id).is_none()).collect();
        (self.can_remove && !ids.is_empty())
            .then(|| json!({"action": "remove-schemas", "schema-ids": ids}))
    }

    fn add_schema(&mut self, schema: &IcebergSchema) {
        let placeholder = |schema_id| {
            let fields = json!([{"id": 1, "name": format!("lakemirror_gap_{schema_id}"), "required": false, "type": "int"}]);
            IcebergSchema { schema_id, fields, ..schema.clone() }
        };
        for schema in gap(&self.schemas, schema.schema_id).map(placeholder).chain([schema.clone()])
        {
            if self.schemas.insert(schema.schema_id) {
                self.updates.push(json!({"action": "add-schema", "schema": schema, "last-column-id": self.ours.last_column_id}));
            }
        }
    }

    fn add_spec(&mut self, spec: &PartitionSpec) {
        if self.specs.contains(&spec.spec_id) {
            return;
        }
        // A server binds a new spec to its current schema, which must have those columns.
        let has_columns = |schema: &&IcebergSchema| {
            spec.fields.iter().all(|field| {
                schema
                    .columns()
                    .iter()
                    .any(|c| c["id"] == field.source_id.0 && c["name"] == *field.name)
            })
        };
        let newest_first = self
            .ours
            .schema(self.ours.current_schema_id)
            .into_iter()
            .chain(self.ours.schemas.iter().rev());
        if let Some(schema) =
            newest_first.into_iter().find(has_columns).filter(|_| !spec.fields.is_empty())
        {
            self.select_schema(schema);
        }
        let column = self
            .schema
            .columns()
            .iter()
            .find(|column| column["type"].is_string())
            .map(|column| &column["id"]);
        for id in gap(&self.specs, spec.spec_id) {
            let field = json!({"name": format!("lakemirror_gap_{id}"), "transform": "void", "source-id": column, "field-id": GAP_FIELD_ID - id});
            self.updates
                .push(json!({"action": "add-spec", "spec": {"spec-id": id, "fields": [field]}}));
            self.specs.insert(id);
        }
        self.updates.push(json!({"action": "add-spec", "spec": spec}));
        self.specs.insert(spec.spec_id);
        self.select_spec(spec.spec_id);
    }

    fn remove_specs(&mut self) {
        let is_dropped = |id: &i32| self.can_remove && self.ours.spec(*id).is_none();
        let ids: Vec<_> = self.specs.extract_if(.., is_dropped).collect();
        self.updates.extend(
            (!ids.is_empty()).then(|| json!({"action": "remove-partition-specs", "spec-ids": ids})),
        );
    }

    fn select_schema(&mut self, schema: &'a IcebergSchema) {
        if std::mem::replace(&mut self.schema, schema).schema_id != schema.schema_id {
            self.updates
                .push(json!({"action": "set-current-schema", "schema-id": schema.schema_id}));
        }
    }

    fn select_spec(&mut self, id: i32) {
        if std::mem::replace(&mut self.spec_id, id) != id {
            self.updates.push(json!({"action": "set-default-spec", "spec-id": id}));
        }
    }
}
