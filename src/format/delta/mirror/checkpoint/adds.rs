//! `add`s as the rows of a checkpoint. They are nearly all of it, so they go straight to columns.

use std::sync::Arc;

use arrow_array::builder::{Int64Builder, MapBuilder, MapFieldNames, StringBuilder};
use arrow_array::{ArrayRef, BooleanArray, StructArray, new_null_array};
use arrow_schema::{ArrowError, DataType, Fields};
use serde_json::{Value, json};

use super::json_arrow;
use crate::format::delta::actions::Add;

/// About what a row takes beside its path and statistics.
const ROW_BYTES: usize = 128;

pub struct Adds {
    paths: StringBuilder,
    partitions: MapBuilder<StringBuilder, StringBuilder>,
    sizes: Int64Builder,
    times: Int64Builder,
    stats: StringBuilder,
    vectors: Vec<Value>,
}

impl Default for Adds {
    fn default() -> Self {
        let names =
            MapFieldNames { entry: "key_value".into(), key: "key".into(), value: "value".into() };
        Self {
            paths: StringBuilder::new(),
            partitions: MapBuilder::new(Some(names), StringBuilder::new(), StringBuilder::new()),
            sizes: Int64Builder::new(),
            times: Int64Builder::new(),
            stats: StringBuilder::new(),
            vectors: Vec::new(),
        }
    }
}

impl Adds {
    pub fn push(&mut self, add: &Add<'_>) -> Result<(), ArrowError> {
        self.paths.append_value(&add.path);
        for (name, value) in add.partition_values.iter().flatten() {
            self.partitions.keys().append_value(name);
            self.partitions.values().append_option(value.as_ref());
        }
        self.sizes.append_value(add.size.try_into().unwrap_or(i64::MAX));
        self.times.append_option(add.modification_time);
        self.stats.append_option(add.stats.as_ref());
        self.vectors.push(json!(add.deletion_vector));
        self.partitions.append(true)
    }

    pub fn bytes(&self) -> usize {
        let text = self.paths.values_slice().len() + self.stats.values_slice().len();
        text + self.vectors.len() * ROW_BYTES
    }

    /// A column for each of `actions`.
    pub fn into_columns(mut self, actions: &Fields) -> Result<Vec<ArrayRef>, ArrowError> {
        let rows = self.vectors.len();
        let columns = actions.iter().map(|action| match action.data_type() {
            DataType::Struct(members) if action.name() == "add" => self.column(members),
            kind => Ok(new_null_array(kind, rows)),
        });
        columns.collect()
    }

    fn column(&mut self, members: &Fields) -> Result<ArrayRef, ArrowError> {
        let rows = self.vectors.len();
        let columns = members.iter().map(|member| -> Result<ArrayRef, ArrowError> {
            Ok(match member.name().as_str() {
                "path" => Arc::new(self.paths.finish()),
                "partitionValues" => Arc::new(self.partitions.finish()),
                "size" => Arc::new(self.sizes.finish()),
                "modificationTime" => Arc::new(self.times.finish()),
                "dataChange" => Arc::new(BooleanArray::from(vec![false; rows])),
                "stats" => Arc::new(self.stats.finish()),
                "deletionVector" => {
                    json_arrow::array(member.data_type(), &Vec::from_iter(&self.vectors))?
                }
                _ => new_null_array(member.data_type(), rows),
            })
        });
        let columns = columns.collect::<Result<_, _>>()?;
        Ok(Arc::new(StructArray::try_new(members.clone(), columns, None)?))
    }
}
