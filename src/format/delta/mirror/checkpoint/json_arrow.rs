//! Actions as the rows of a checkpoint.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Int32Array, Int64Array, ListArray, MapArray, StringArray, StructArray,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, DataType};
use serde_json::Value;

/// The array of type `kind` that holds these JSON values.
pub fn array(kind: &DataType, values: &[&Value]) -> Result<ArrayRef, ArrowError> {
    let all = || values.iter();
    let nulls = || Some(NullBuffer::from_iter(all().map(|value| !value.is_null())));
    Ok(match kind {
        DataType::Boolean => Arc::new(BooleanArray::from_iter(all().map(|value| value.as_bool()))),
        DataType::Int32 => {
            Arc::new(Int32Array::from_iter(all().map(|value| value.as_i64()?.try_into().ok())))
        }
        DataType::Int64 => Arc::new(Int64Array::from_iter(all().map(|value| value.as_i64()))),
        DataType::Struct(fields) => {
            let members = fields.iter().map(|field| {
                array(field.data_type(), &Vec::from_iter(all().map(|value| &value[field.name()])))
            });
            Arc::new(StructArray::try_new(
                fields.clone(),
                members.collect::<Result<_, _>>()?,
                nulls(),
            )?)
        }
        DataType::List(element) => {
            let lists = || all().map(|value| value.as_array().map_or(&[][..], Vec::as_slice));
            let items = array(element.data_type(), &Vec::from_iter(lists().flatten()))?;
            let offsets = OffsetBuffer::from_lengths(lists().map(<[_]>::len));
            Arc::new(ListArray::try_new(element.clone(), offsets, items, nulls())?)
        }
        DataType::Map(entry, _) => {
            let pairs = || all().filter_map(|value| value.as_object()).flatten();
            let keys = StringArray::from_iter_values(pairs().map(|(key, _)| key));
            let texts = StringArray::from_iter(pairs().map(|(_, value)| value.as_str()));
            let DataType::Struct(fields) = entry.data_type() else {
                return Err(ArrowError::SchemaError("a map's entry is no struct".into()));
            };
            let entries =
                StructArray::try_new(fields.clone(), vec![Arc::new(keys), Arc::new(texts)], None)?;
            let offsets = OffsetBuffer::from_lengths(
                all().map(|value| value.as_object().map_or(0, |map| map.len())),
            );
            Arc::new(MapArray::try_new(entry.clone(), offsets, entries, nulls(), false)?)
        }
        _ => Arc::new(StringArray::from_iter(all().map(|value| value.as_str()))),
    })
}
