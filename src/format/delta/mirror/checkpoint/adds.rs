//! `add`s as the rows of a checkpoint. They are nearly all of it, so they go straight to columns.

use std::sync::Arc;

use arrow_array::builder::{Int64Builder, MapBuilder, MapFieldNames, StringBuilder};
use arrow_array::{ArrayRef, BooleanArray, StructArray, new_null_array};
use arrow_schema::{ArrowError, DataType, Fields};

use super::row_hashes::StoredHash;
use super::schema::struct_array;
use crate::format::delta::actions::{Add, DeletionVectorDescriptor};

/// About what a row takes beside its path and statistics.
const ROW_BYTES: usize = 128;

pub struct AddColumns {
    paths: StringBuilder,
    partitions: MapBuilder<StringBuilder, StringBuilder>,
    sizes: Int64Builder,
    times: Int64Builder,
    stats: StringBuilder,
    /// Ends at the last row that has a vector, so that it is empty in most tables.
    vectors: Vec<Option<DeletionVectorDescriptor>>,
    pub hashes: Vec<StoredHash>,
    rows: usize,
}

impl Default for AddColumns {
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
            hashes: Vec::new(),
            rows: 0,
        }
    }
}

impl AddColumns {
    /// Takes the rows, and makes room for as many again.
    pub fn take(&mut self) -> Self {
        // A row group ends with a whole batch, so the next may be a little larger.
        let with_room = |text: &StringBuilder| {
            StringBuilder::with_capacity(self.rows / 8 * 9, text.values_slice().len() / 8 * 9)
        };
        let (paths, stats) = (with_room(&self.paths), with_room(&self.stats));
        std::mem::replace(self, Self { paths, stats, ..Self::default() })
    }

    pub fn push(&mut self, add: &Add<'_>, hash: StoredHash) -> Result<(), ArrowError> {
        self.hashes.push(hash);
        self.paths.append_value(&add.path);
        for (name, value) in add.partition_values.iter().flatten() {
            self.partitions.keys().append_value(name);
            self.partitions.values().append_option(value.as_ref());
        }
        self.sizes.append_value(add.size.try_into().unwrap_or(i64::MAX));
        self.times.append_option(add.modification_time);
        self.stats.append_option(add.stats.as_ref());
        if let Some(vector) = &add.deletion_vector {
            self.vectors.resize(self.rows, None);
            self.vectors.push(Some(vector.clone()));
        }
        self.rows += 1;
        self.partitions.append(true)
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    /// About how much memory the rows take.
    pub fn bytes(&self) -> usize {
        let text = self.paths.values_slice().len() + self.stats.values_slice().len();
        text + self.rows * ROW_BYTES
    }

    /// A column for each of `actions`.
    pub fn into_columns(mut self, actions: &Fields) -> Result<Vec<ArrayRef>, ArrowError> {
        let rows = self.rows;
        let columns = actions.iter().map(|action| match action.data_type() {
            DataType::Struct(fields) if action.name() == "add" => self.add_column(fields),
            data_type => Ok(new_null_array(data_type, rows)),
        });
        columns.collect()
    }

    fn add_column(&mut self, fields: &Fields) -> Result<ArrayRef, ArrowError> {
        let rows = self.rows;
        let columns = fields.iter().map(|field| -> Result<ArrayRef, ArrowError> {
            Ok(match field.name().as_str() {
                "path" => Arc::new(self.paths.finish()),
                "partitionValues" => Arc::new(self.partitions.finish()),
                "size" => Arc::new(self.sizes.finish()),
                "modificationTime" => Arc::new(self.times.finish()),
                "dataChange" => Arc::new(BooleanArray::from(vec![false; rows])),
                "stats" => Arc::new(self.stats.finish()),
                "deletionVector" => self.vector_column(field.data_type())?,
                _ => new_null_array(field.data_type(), rows),
            })
        });
        let columns = columns.collect::<Result<_, _>>()?;
        Ok(Arc::new(StructArray::try_new(fields.clone(), columns, None)?))
    }

    fn vector_column(&mut self, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
        match data_type {
            DataType::Struct(fields) if !self.vectors.is_empty() => {
                self.vectors.resize(self.rows, None);
                Ok(Arc::new(struct_array(fields, &self.vectors)?))
            }
            _ => Ok(new_null_array(data_type, self.rows)),
        }
    }
}
