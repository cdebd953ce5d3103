//! Changes to a mirror's table metadata. Schemas and specs are numbered as Java numbers them
//! (an equal one's id, or else the next), because a catalog that is sent them numbers them again.

use crate::model::{FieldId, Retention};
use serde_json::json;

use crate::clock::now_ms;
use crate::format::iceberg::metadata::{
    IcebergSchema, PartitionField, PartitionSpec, Snapshot, SnapshotLogEntry, TableMetadata,
};
use crate::format::iceberg::{name_mapping, schema};
use crate::model::{DataType, Encoding, Schema};

/// Table properties that keep the id of a dropped schema or spec from being used again, since a
/// catalog may still have it.
const NEXT_SCHEMA_KEY: &str = "lakemirror.next-schema-id";
const NEXT_SPEC_KEY: &str = "lakemirror.next-spec-id";
const FIRST_PARTITION_FIELD_ID: i32 = 1000;

impl TableMetadata {
    pub(super) fn blank() -> Self {
        Self {
            table_uuid: uuid::Uuid::new_v4().to_string(),
            last_partition_id: FIRST_PARTITION_FIELD_ID - 1,
            sort_orders: vec![json!({"order-id": 0, "fields": []})],
            ..Self::default()
        }
    }

    /// Makes the schema and spec of `table` the current ones, and returns them.
    pub(super) fn adopt(
        &mut self,
        schema: &Schema,
        encoding: &Encoding,
    ) -> (IcebergSchema, PartitionSpec) {
        let fields = schema::fields(schema);
        let iceberg_schema =
            self.schemas.iter().find(|iceberg_schema| iceberg_schema.fields == fields).cloned();
        let iceberg_schema = iceberg_schema.unwrap_or_else(|| {
            let schema_id = self.next_schema_id();
            let iceberg_schema = IcebergSchema { kind: "struct".into(), schema_id, fields };
            self.schemas.push(iceberg_schema.clone());
            iceberg_schema
        });
        self.current_schema_id = iceberg_schema.schema_id;
        schema.walk(|field, _| self.last_column_id = self.last_column_id.max(field.id.0));

        let columns = encoding.partition_columns(schema);
        let fields = columns.map(|column| self.partition_field(column.id, &column.name)).collect();
        if !self.partition_specs.iter().all(|spec| spec.can_stay_beside(&iceberg_schema)) {
            // A catalog removes no spec while it is the default, so it needs one to step on to.
            self.add_spec(Vec::new());
            self.properties.insert(NEXT_SPEC_KEY.into(), self.next_spec_id().to_string());
            self.partition_specs.retain(|spec| spec.can_stay_beside(&iceberg_schema));
            self.snapshots.clear();
        }
        let spec = self.add_spec(fields);
        self.default_spec_id = spec.spec_id;
        (iceberg_schema, spec)
    }

    fn next_id(&self, key: &str, ids: impl Iterator<Item = i32>) -> i32 {
        let floor = self.properties.get(key).and_then(|id| id.parse().ok()).unwrap_or(0);
        ids.map(|id| id.saturating_add(1)).fold(floor, i32::max)
    }

    fn next_schema_id(&self) -> i32 {
        self.next_id(
            NEXT_SCHEMA_KEY,
            self.schemas.iter().map(|iceberg_schema| iceberg_schema.schema_id),
        )
    }

    fn next_spec_id(&self) -> i32 {
        self.next_id(NEXT_SPEC_KEY, self.partition_specs.iter().map(|spec| spec.spec_id))
    }

    fn partition_field(&mut self, source_id: FieldId, name: &str) -> PartitionField {
        let mut known = self.partition_specs.iter().flat_map(|spec| &spec.fields);
        let field_id = known
            .find(|field| field.source_id == source_id && field.transform == "identity")
            .map(|field| field.field_id);
        let field_id = field_id.unwrap_or(self.last_partition_id + 1);
        self.last_partition_id = self.last_partition_id.max(field_id);
        PartitionField { name: name.to_owned(), transform: "identity".into(), source_id, field_id }
    }

    fn add_spec(&mut self, fields: Vec<PartitionField>) -> PartitionSpec {
        let known = self.partition_specs.iter().find(|spec| spec.fields == fields).cloned();
        known.unwrap_or_else(|| {
            let spec_id = self.next_spec_id();
            let spec = PartitionSpec { spec_id, fields };
            self.partition_specs.push(spec.clone());
            spec
        })
    }

    /// Expires every snapshot. Old schemas stay, for catalogs to follow, unless they need version
    /// 3: a reader that lacks one of its types rejects the whole file for any schema that has it.
    pub(super) fn forget_history(&mut self) {
        self.snapshots.clear();
        self.properties.insert(NEXT_SCHEMA_KEY.into(), self.next_schema_id().to_string());
        let current = self.current_schema_id;
        self.schemas.retain(|old| old.schema_id == current || !schema::needs_v3(&old.fields));
    }

    pub(super) fn set_properties(&mut self, schema: &Schema, encoding: &Encoding) {
        let mapping = json!(name_mapping::of(schema, encoding)).to_string();
        let mut set = |key: &str, value: &str| self.properties.insert(key.into(), value.into());
        set(name_mapping::PROPERTY, &mapping);
        // Without this, expiring or purging the mirror deletes the source's data files.
        set("gc.enabled", "false");
        // Without this, Spark answers MIN and MAX from bounds, and ours are not all exact.
        set("write.metadata.metrics.default", "counts");
        if schema.has(|field| field.data_type == DataType::Variant) {
            // Spark's vectorized reader fails on a shredded variant, which any file may hold.
            set("read.parquet.vectorization.enabled", "false");
        }
    }

    /// Makes `snapshot` the head, and expires those that are too old or too many.
    pub(super) fn append(&mut self, snapshot: Snapshot, retention: Option<Retention>) {
        let Snapshot { snapshot_id, timestamp_ms, .. } = snapshot;
        self.last_sequence_number = snapshot.sequence_number;
        self.last_updated_ms = timestamp_ms;
        self.current_snapshot_id = Some(snapshot_id);
        self.next_row_id = snapshot.first_row_id.zip(snapshot.added_rows).map(|(a, b)| a + b);
        self.refs = [("main".into(), json!({"snapshot-id": snapshot_id, "type": "branch"}))].into();
        if let Some(Retention { max_versions: count, max_age_ms: age_ms }) = retention {
            let (count, oldest) =
                (usize::try_from(count).unwrap_or(usize::MAX).max(1), now_ms() - age_ms);
            let too_old = self.snapshots.iter().take_while(|s| s.timestamp_ms < oldest).count();
            self.snapshots.drain(..too_old.max((self.snapshots.len() + 1).saturating_sub(count)));
        }
        self.snapshots.push(snapshot);
        let entry = |s: &Snapshot| SnapshotLogEntry {
            timestamp_ms: s.timestamp_ms,
            snapshot_id: s.snapshot_id,
        };
        self.snapshot_log = self.snapshots.iter().map(entry).collect();
    }
}
