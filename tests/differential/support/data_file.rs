//! Writes Parquet files of random rows. lakemirror reads footers, so the files must be real.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Decimal128Array, Float32Array, Float64Array, Int32Array,
    Int64Array, RecordBatch, StringArray, StructArray, new_null_array,
};
use arrow_schema::{DataType, Fields};
use fastrand::Rng;
use iceberg::arrow::{schema_to_arrow_schema, strip_metadata_from_schema};
use iceberg::spec::{Datum, NestedFieldRef, PrimitiveLiteral, Schema, Type};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;

use super::random::one_in;
use super::values::random_nullable;

/// The values of each primitive field, by field id.
pub struct Rows {
    pub count: usize,
    pub columns: BTreeMap<i32, Vec<Option<Datum>>>,
}

#[derive(PartialEq)]
pub enum FieldIds {
    Written,
    Omitted,
}

impl Rows {
    pub fn random(rng: &mut Rng, schema: &Schema) -> Self {
        let count = rng.usize(2..=8);
        let mut columns = BTreeMap::new();
        for (id, field) in BTreeMap::from_iter(schema.field_id_to_fields()) {
            if let Some(primitive) = field.field_type.as_primitive_type() {
                let is_all_null = one_in(rng, 20);
                let value = |_| random_nullable(rng, primitive).filter(|_| !is_all_null);
                columns.insert(*id, (0..count).map(value).collect());
            }
        }
        Self { count, columns }
    }

    pub fn null_count(&self, id: i32) -> u64 {
        self.columns[&id].iter().filter(|value| value.is_none()).count() as u64
    }

    pub fn nan_count(&self, id: i32) -> u64 {
        self.columns[&id].iter().flatten().filter(|value| value.is_nan()).count() as u64
    }

    /// The least and the greatest value that is not NaN.
    pub fn bounds(&self, id: i32) -> Option<(Datum, Datum)> {
        let mut values: Vec<_> = self.columns[&id].iter().flatten().cloned().collect();
        values.retain(|value| !value.is_nan());
        values.sort_by(|a, b| a.partial_cmp(b).unwrap());
        values.first().cloned().zip(values.pop())
    }

    /// Writes the columns of `schema`, and returns the file's size.
    pub fn write(&self, path: &Path, schema: &Schema, field_ids: FieldIds) -> u64 {
        let mut arrow_schema = schema_to_arrow_schema(schema).unwrap();
        if field_ids == FieldIds::Omitted {
            arrow_schema = strip_metadata_from_schema(&arrow_schema).unwrap();
        }
        let batch =
            RecordBatch::from(self.array(schema.as_struct().fields(), &arrow_schema.fields));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        let file = File::create(path).unwrap();
        let options = ArrowWriterOptions::new().with_skip_arrow_metadata(true);
        let mut writer = ArrowWriter::try_new_with_options(&file, batch.schema(), options).unwrap();
        writer.write(&batch).unwrap();
        writer.close().unwrap();
        file.metadata().unwrap().len()
    }

    fn array(&self, fields: &[NestedFieldRef], arrow_fields: &Fields) -> StructArray {
        let children = fields.iter().zip(arrow_fields).map(|(field, arrow_field)| {
            match (&*field.field_type, arrow_field.data_type()) {
                (Type::Struct(nested), DataType::Struct(arrow_fields)) => {
                    Arc::new(self.array(nested.fields(), arrow_fields))
                }
                (_, data_type) => primitive_array(&self.columns[&field.id], data_type),
            }
        });
        StructArray::new(arrow_fields.clone(), children.collect(), None)
    }
}

fn primitive_array(values: &[Option<Datum>], data_type: &DataType) -> ArrayRef {
    let arrays = values.iter().map(|value| match value {
        Some(datum) => single_value_array(datum, data_type),
        None => new_null_array(data_type, 1),
    });
    let arrays: Vec<_> = arrays.collect();
    let arrays: Vec<_> = arrays.iter().map(AsRef::as_ref).collect();
    delta_kernel::arrow::compute::concat(&arrays).unwrap()
}

fn single_value_array(datum: &Datum, data_type: &DataType) -> ArrayRef {
    let array: ArrayRef = match datum.literal() {
        PrimitiveLiteral::Boolean(value) => Arc::new(BooleanArray::from(vec![*value])),
        PrimitiveLiteral::Int(value) => Arc::new(Int32Array::from(vec![*value])),
        PrimitiveLiteral::Long(value) => Arc::new(Int64Array::from(vec![*value])),
        PrimitiveLiteral::Float(value) => Arc::new(Float32Array::from(vec![value.0])),
        PrimitiveLiteral::Double(value) => Arc::new(Float64Array::from(vec![value.0])),
        PrimitiveLiteral::String(value) => Arc::new(StringArray::from(vec![value.as_str()])),
        PrimitiveLiteral::Int128(value) => {
            Arc::new(Decimal128Array::from(vec![*value]).with_data_type(data_type.clone()))
        }
        _ => Arc::new(BinaryArray::from_vec(vec![&datum.to_bytes().unwrap()])),
    };
    arrow_cast::cast(&array, data_type).unwrap()
}
