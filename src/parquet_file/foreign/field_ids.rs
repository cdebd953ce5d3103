//! Puts field ids on Arrow arrays, from which the Parquet writer takes them.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ListArray, MapArray, RecordBatch, StructArray};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Schema};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;

/// What a file's own schema says of a field, and Arrow's reader leaves out.
#[derive(Default)]
pub struct Node {
    pub id: Option<i64>,
    /// Whether it is a map. Avro stores one whose keys are not strings as a list of pairs.
    pub is_map: bool,
    /// A struct's fields, a list's element, or a map's key and value.
    pub children: Vec<Node>,
}

type Labelled = Result<(FieldRef, ArrayRef), ArrowError>;

pub fn label(batch: &RecordBatch, nodes: &[Node]) -> Result<RecordBatch, ArrowError> {
    let (fields, columns, _) = label_struct(&StructArray::from(batch.clone()), nodes)?.into_parts();
    RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)
}

fn label_struct(array: &StructArray, nodes: &[Node]) -> Result<StructArray, ArrowError> {
    let mut members = Vec::new();
    for (index, (field, member)) in array.fields().iter().zip(array.columns()).enumerate() {
        members.push(label_field(field.name(), true, member, nodes.get(index))?);
    }
    let (fields, columns): (Vec<_>, Vec<_>) = members.into_iter().unzip();
    StructArray::try_new(fields.into(), columns, array.nulls().cloned())
}

fn label_field(name: &str, is_nullable: bool, array: &ArrayRef, node: Option<&Node>) -> Labelled {
    let unknown = Node::default();
    let node = node.unwrap_or(&unknown);
    let nulls = array.nulls().cloned();
    let array: ArrayRef = match array.data_type() {
        DataType::Struct(_) => Arc::new(label_struct(array.as_struct(), &node.children)?),
        DataType::Map(..) => {
            let map = array.as_map();
            let (entry, entries) = label_entries(map.entries(), node)?;
            Arc::new(MapArray::try_new(entry, map.offsets().clone(), entries, nulls, false)?)
        }
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            let offsets = list.offsets().clone();
            if node.is_map
                && let Some(pairs) = list.values().as_struct_opt()
            {
                let (entry, entries) = label_entries(pairs, node)?;
                Arc::new(MapArray::try_new(entry, offsets, entries, nulls, false)?)
            } else {
                let (element, values) =
                    label_field("element", true, list.values(), node.children.first())?;
                Arc::new(ListArray::try_new(element, offsets, values, nulls)?)
            }
        }
        _ => array.clone(),
    };
    let id = node.id.map(|id| (PARQUET_FIELD_ID_META_KEY.to_owned(), id.to_string()));
    let field = Field::new(name, array.data_type().clone(), is_nullable);
    Ok((Arc::new(field.with_metadata(HashMap::from_iter(id))), array))
}

fn label_entries(pairs: &StructArray, map: &Node) -> Result<(FieldRef, StructArray), ArrowError> {
    let [keys, values] = pairs.columns() else {
        return Err(ArrowError::SchemaError("a map's entries are not pairs".into()));
    };
    let (key, keys) = label_field("key", false, keys, map.children.first())?;
    let (value, values) = label_field("value", true, values, map.children.get(1))?;
    let entries = StructArray::try_new(vec![key, value].into(), vec![keys, values], None)?;
    Ok((Arc::new(Field::new("key_value", entries.data_type().clone(), false)), entries))
}
