//! The Parquet schema of a copy's columns.

use std::sync::Arc;

use parquet::basic::{LogicalType, Repetition, TimeUnit as Unit, Type as Physical};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::{Type, TypePtr};

use super::recipe::{Treatment, children};
use super::shape::Shape;
use crate::check::plain_type;
use crate::model::{DataType, DecimalStorage, FileColumn, ParquetType, TimeUnit};
use crate::parquet_file::ParquetFile;

pub fn root(columns: Vec<TypePtr>) -> Result<TypePtr> {
    Type::group_type_builder("table").with_fields(columns).build().map(Arc::new)
}

/// A rewritten field is optional, unless it is a map's key. A kept one stays as it was.
pub fn field(shape: &Shape, treatment: Treatment, original: &ParquetFile) -> Result<TypePtr> {
    let kept = shape.column().filter(|_| treatment == Treatment::Keep);
    let is_required = kept.map_or(shape.is_map_key, |column| column.null_level.is_none());
    let repetition = if is_required { Repetition::REQUIRED } else { Repetition::OPTIONAL };
    let inner = children(shape, treatment).into_iter().map(|it| field(it, treatment, original));
    let inner = inner.collect::<Result<Vec<_>>>()?;
    let (annotation, fields) = match (&shape.data_type, shape.column()) {
        (DataType::Struct, _) => (None, inner),
        (DataType::List, _) => (Some(LogicalType::List), vec![repeated_level("list", inner)?]),
        (DataType::Map, _) => (Some(LogicalType::Map), vec![repeated_level("key_value", inner)?]),
        (DataType::Variant, Some(column)) => {
            (Some(LogicalType::variant(Some(1))), variant_parts(column, original)?)
        }
        _ => return leaf(shape, treatment, repetition, original),
    };
    let group = Type::group_type_builder(&shape.name).with_repetition(repetition);
    group
        .with_id(Some(shape.id.0))
        .with_logical_type(annotation)
        .with_fields(fields)
        .build()
        .map(Arc::new)
}

fn repeated_level(name: &str, fields: Vec<TypePtr>) -> Result<TypePtr> {
    let group = Type::group_type_builder(name).with_repetition(Repetition::REPEATED);
    group.with_fields(fields).build().map(Arc::new)
}

/// The fields inside a variant, just as the original has them.
fn variant_parts(variant: &FileColumn, original: &ParquetFile) -> Result<Vec<TypePtr>> {
    let not_found = || ParquetError::General(format!("the variant {} is malformed", variant.name));
    // The path to its `metadata` leads through the variant itself.
    let metadata = variant.children.iter().find(|part| part.name == "metadata");
    let leaf = metadata.and_then(|part| original.leaves().get(part.leaf)).ok_or_else(not_found)?;
    let (_, path) = leaf.path().parts().split_last().ok_or_else(not_found)?;
    let mut node = original.metadata.file_metadata().schema();
    for name in path {
        node = node.get_fields().iter().find(|field| field.name() == name).ok_or_else(not_found)?;
    }
    Ok(node.get_fields().to_vec())
}

fn leaf(
    shape: &Shape,
    treatment: Treatment,
    repetition: Repetition,
    original: &ParquetFile,
) -> Result<TypePtr> {
    let stored = shape.column().and_then(|column| original.leaves().get(column.leaf));
    let parquet_type = if treatment == Treatment::Keep {
        shape.relabelled_type()
    } else {
        plain_type(&shape.data_type)
    };
    let (physical, length, annotation) = match parquet_type {
        Some(ParquetType::Geospatial) => {
            (Physical::BYTE_ARRAY, -1, stored.and_then(|leaf| leaf.logical_type_ref().cloned()))
        }
        other => other.as_ref().and_then(describe).ok_or_else(|| {
            ParquetError::General(format!("a copy cannot store {}", shape.data_type))
        })?,
    };
    let mut builder = Type::primitive_type_builder(&shape.name, physical)
        .with_repetition(repetition)
        .with_id(Some(shape.id.0))
        .with_length(length);
    if let Some(LogicalType::Decimal(decimal)) = &annotation {
        builder = builder.with_precision(decimal.precision).with_scale(decimal.scale);
    }
    builder.with_logical_type(annotation).build().map(Arc::new)
}

/// The physical type, the length of fixed bytes or -1, and the annotation.
fn describe(parquet_type: &ParquetType) -> Option<(Physical, i32, Option<LogicalType>)> {
    use Physical::*;
    let unit = |unit| match unit {
        TimeUnit::Millis => Unit::MILLIS,
        TimeUnit::Micros => Unit::MICROS,
        TimeUnit::Nanos => Unit::NANOS,
    };
    let annotated = |physical, annotation| (physical, -1, Some(annotation));
    Some(match *parquet_type {
        ParquetType::Boolean => (BOOLEAN, -1, None),
        ParquetType::Int => (INT32, -1, None),
        ParquetType::Long => (INT64, -1, None),
        ParquetType::Float => (FLOAT, -1, None),
        ParquetType::Double => (DOUBLE, -1, None),
        ParquetType::Int96 => (INT96, -1, None),
        ParquetType::Bytes => (BYTE_ARRAY, -1, None),
        ParquetType::Fixed(length) => (FIXED_LEN_BYTE_ARRAY, length.try_into().ok()?, None),
        ParquetType::Uuid => (FIXED_LEN_BYTE_ARRAY, 16, Some(LogicalType::Uuid)),
        ParquetType::String => annotated(BYTE_ARRAY, LogicalType::String),
        ParquetType::Date => annotated(INT32, LogicalType::Date),
        ParquetType::Unsigned { bits } => {
            let physical = if bits == 64 { INT64 } else { INT32 };
            annotated(physical, LogicalType::integer(bits.try_into().ok()?, false))
        }
        ParquetType::Time(TimeUnit::Micros) => {
            annotated(INT64, LogicalType::time(false, Unit::MICROS))
        }
        ParquetType::Timestamp { unit: stored, is_utc } => {
            annotated(INT64, LogicalType::timestamp(is_utc, unit(stored)))
        }
        ParquetType::Decimal { precision, scale, storage } => {
            let (physical, length) = match storage {
                DecimalStorage::Int32 => (INT32, -1),
                DecimalStorage::Int64 => (INT64, -1),
                DecimalStorage::Fixed(length) => (FIXED_LEN_BYTE_ARRAY, length.try_into().ok()?),
                DecimalStorage::Bytes => (BYTE_ARRAY, -1),
            };
            (physical, length, Some(LogicalType::decimal(scale, precision)))
        }
        _ => return None,
    })
}
