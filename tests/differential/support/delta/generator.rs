//! Writes a Delta table with a random history.

use std::path::{Path, PathBuf};

use delta_kernel::checkpoint::{CheckpointSpec, V2CheckpointConfig};
use fastrand::Rng;
use iceberg::spec::{NestedFieldRef, PrimitiveType, Schema, Type};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value as Json, json};

use super::{deletion_vector, kernel, partition_value, statistics};
use crate::support::data_file::{FieldIds, Rows};
use crate::support::random::{self, one_in, pick};
use crate::support::values::random_nullable;

/// What a path must have percent-encoded. `+` and `=` are not among them.
const ENCODED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'+').remove(b'=');

/// The kinds of checkpoint that the kernel writes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Checkpoints {
    V1,
    /// With `stats_parsed` in place of `stats`.
    V1WithStructStats,
    V2,
    V2WithSidecars,
}

impl Checkpoints {
    pub const ALL: [Self; 4] = [Self::V1, Self::V1WithStructStats, Self::V2, Self::V2WithSidecars];
}

#[derive(Clone)]
struct File {
    /// The file's latest `add` action.
    add: Json,
    row_count: usize,
}

pub struct DeltaTable {
    pub root: PathBuf,
    /// The latest version. Version 0 creates the table and has no files.
    pub version: u64,
    checkpoints: Checkpoints,
    partition_columns: Vec<NestedFieldRef>,
    /// The other columns, which are the only ones that the data files hold.
    data_schema: Schema,
    live: Vec<File>,
    removed: Vec<File>,
}

impl DeltaTable {
    /// The table is partitioned by its first `partition_count` columns.
    pub fn create(
        root: &Path,
        schema: &Schema,
        partition_count: usize,
        checkpoints: Checkpoints,
    ) -> Self {
        let (partition_columns, data_columns) =
            schema.as_struct().fields().split_at(partition_count);
        let mut features = vec!["deletionVectors", "timestampNtz"];
        if matches!(checkpoints, Checkpoints::V2 | Checkpoints::V2WithSidecars) {
            features.push("v2Checkpoint");
        }
        let has_struct_stats = checkpoints == Checkpoints::V1WithStructStats;
        let protocol = json!({
            "minReaderVersion": 3,
            "minWriterVersion": 7,
            "readerFeatures": features,
            "writerFeatures": features,
        });
        let metadata = json!({
            "id": "00000000-0000-4000-8000-000000000000",
            "format": {"provider": "parquet", "options": {}},
            "schemaString": delta_type(&Type::Struct(schema.as_struct().clone())).to_string(),
            "partitionColumns": Vec::from_iter(partition_columns.iter().map(|field| &field.name)),
            "configuration": {
                "delta.enableDeletionVectors": "true",
                "delta.checkpoint.writeStatsAsJson": (!has_struct_stats).to_string(),
                "delta.checkpoint.writeStatsAsStruct": has_struct_stats.to_string(),
            },
        });
        let table = Self {
            root: root.to_owned(),
            version: 0,
            checkpoints,
            partition_columns: partition_columns.to_vec(),
            data_schema: Schema::builder().with_fields(data_columns.to_vec()).build().unwrap(),
            live: Vec::new(),
            removed: Vec::new(),
        };
        std::fs::create_dir_all(root.join("_delta_log")).unwrap();
        table.write_commit(&[json!({"protocol": protocol}), json!({"metaData": metadata})]);
        table
    }

    pub fn commit(&mut self, actions: &[Json]) {
        self.version += 1;
        self.write_commit(actions);
    }

    pub fn append(&mut self, rng: &mut Rng, file_count: usize) {
        let actions: Vec<_> = (0..file_count).map(|_| self.add_new_file(rng)).collect();
        self.commit(&actions);
    }

    /// Commits a random mix of changes in a random order. No file is changed twice.
    pub fn commit_random_changes(&mut self, rng: &mut Rng) {
        let mut actions = vec![json!({"txn": {"appId": "test", "version": self.version}})];
        let were_removed = std::mem::take(&mut self.removed);
        for mut file in std::mem::take(&mut self.live) {
            match rng.u8(..10) {
                0 | 1 => {
                    actions.push(remove_action(&file));
                    self.removed.push(file);
                    continue;
                }
                2 | 3 => {
                    let before = file.clone();
                    self.change_deletion_vector(rng, &mut file);
                    if file.add != before.add {
                        actions.extend([remove_action(&before), json!({"add": file.add})]);
                    }
                }
                // A writer that recomputes statistics adds a live file again.
                4 => {
                    let mut add = file.add.clone();
                    add["dataChange"] = false.into();
                    actions.push(json!({"add": add}));
                }
                _ => {}
            }
            self.live.push(file);
        }
        for mut file in were_removed {
            if !one_in(rng, 3) {
                self.removed.push(file);
                continue;
            }
            if rng.bool() {
                self.change_deletion_vector(rng, &mut file);
            }
            actions.push(json!({"add": file.add}));
            self.live.push(file);
        }
        actions.extend((0..rng.u8(..4)).map(|_| self.add_new_file(rng)));
        rng.shuffle(&mut actions);
        self.commit(&actions);
    }

    /// Writes a data file, and returns its `add` action without committing it.
    pub fn add_new_file(&mut self, rng: &mut Rng) -> Json {
        let directory = format!("d={}", random::string(rng, "a +%#?:&é😀", 3));
        let suffix = pick(rng, &["", " ", "+", "%20", "%2F"]);
        let name = format!("{directory}/part-{}{suffix}.parquet", rng.u64(..));
        let (rows, location) = (Rows::random(rng, &self.data_schema), self.root.join(&name));
        let path = match one_in(rng, 5) {
            true => format!("file://{}", utf8_percent_encode(location.to_str().unwrap(), ENCODED)),
            false => utf8_percent_encode(&name, ENCODED).to_string(),
        };
        let add = json!({
            "path": path,
            "partitionValues": self.random_partition_values(rng),
            "size": rows.write(&location, &self.data_schema, FieldIds::Omitted),
            "modificationTime": 0,
            "dataChange": true,
            "stats": statistics::print(rng, &self.data_schema, &rows),
        });
        self.live.push(File { add: add.clone(), row_count: rows.count });
        json!({"add": add})
    }

    pub fn write_checkpoint(&self) {
        let spec = match self.checkpoints {
            Checkpoints::V1 | Checkpoints::V1WithStructStats => CheckpointSpec::V1,
            Checkpoints::V2 => CheckpointSpec::V2(V2CheckpointConfig::NoSidecar),
            Checkpoints::V2WithSidecars => CheckpointSpec::V2(V2CheckpointConfig::WithSidecar {
                file_actions_per_sidecar_hint: Some(3),
            }),
        };
        kernel::write_checkpoint(&self.root, self.version, &spec);
    }

    /// Writes a checkpoint and deletes the log before it, so that a reader cannot do without it.
    pub fn expire_log(&self) {
        self.write_checkpoint();
        for entry in self.root.join("_delta_log").read_dir().unwrap() {
            let entry = entry.unwrap();
            let name = entry.file_name().into_string().unwrap();
            let version = name.split('.').next().unwrap().parse::<u64>();
            if version.is_ok_and(|version| version < self.version) {
                std::fs::remove_file(entry.path()).unwrap();
            }
        }
    }

    /// Gives the file a new deletion vector or, as a restore does, takes its vector away.
    fn change_deletion_vector(&self, rng: &mut Rng, file: &mut File) {
        let had_vector = file.add.as_object_mut().unwrap().remove("deletionVector").is_some();
        if !(had_vector && one_in(rng, 3)) {
            let vector = deletion_vector::write_random(rng, &self.root, file.row_count);
            file.add["deletionVector"] = vector;
        }
    }

    fn random_partition_values(&self, rng: &mut Rng) -> Json {
        let mut values = json!({});
        for field in &self.partition_columns {
            let value = random_nullable(rng, field.field_type.as_primitive_type().unwrap());
            values[&field.name] = match value {
                Some(value) => partition_value::print(rng, &value).into(),
                None => pick(rng, &[Json::Null, json!("")]),
            };
        }
        values
    }

    fn write_commit(&self, actions: &[Json]) {
        let lines: String = actions.iter().map(|action| format!("{action}\n")).collect();
        let path = self.root.join(format!("_delta_log/{:020}.json", self.version));
        std::fs::write(path, lines).unwrap();
    }
}

fn remove_action(file: &File) -> Json {
    // Checkpoints keep a recent tombstone and drop an old one. This gives some of each.
    let timestamp = if file.row_count.is_multiple_of(2) { 0 } else { i64::from(u32::MAX) * 1000 };
    let mut remove =
        json!({"path": file.add["path"], "deletionTimestamp": timestamp, "dataChange": true});
    if let Some(vector) = file.add.get("deletionVector") {
        remove["deletionVector"] = vector.clone();
    }
    json!({"remove": remove})
}

fn delta_type(iceberg_type: &Type) -> Json {
    match iceberg_type {
        Type::Struct(nested) => {
            let fields = nested.fields().iter().map(|field| {
                let data_type = delta_type(&field.field_type);
                json!({"name": field.name, "type": data_type, "nullable": true, "metadata": {}})
            });
            json!({"type": "struct", "fields": Vec::from_iter(fields)})
        }
        Type::Primitive(PrimitiveType::Int) => "integer".into(),
        Type::Primitive(PrimitiveType::Timestamp) => "timestamp_ntz".into(),
        Type::Primitive(PrimitiveType::Timestamptz) => "timestamp".into(),
        other => other.to_string().replace(' ', "").into(),
    }
}
