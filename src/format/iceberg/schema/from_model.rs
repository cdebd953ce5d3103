//! Writes a mirror's schema as Iceberg's fields.

use std::sync::Arc;

use super::primitive;
use super::types::{NestedField, NestedType, Type};
use crate::format::iceberg::lenient::Lenient;
use crate::model::{DataType, Field, Schema};

/// Whether a field that the source requires may be required in the mirror too.
#[derive(Clone, Copy, PartialEq)]
enum Nullability {
    AsDeclared,
    AlwaysOptional,
}

/// The columns that readers see.
pub fn from_model(schema: &Schema) -> Vec<Arc<NestedField>> {
    let column = |column: &Field| {
        // PyIceberg fails on a required column that a file lacks, even if the manifest has a value.
        if schema.partition_by.contains(&column.name) {
            nested_field(column, Nullability::AlwaysOptional)
        } else {
            nested_field(column, Nullability::AsDeclared)
        }
    };
    schema.columns().map(column).collect()
}

fn nested_field(field: &Field, nullability: Nullability) -> Arc<NestedField> {
    let required = nullability == Nullability::AsDeclared
        && field.is_required()
        && field.data_type != DataType::Void;
    // Readers take `a.b IS NULL` to be false if `b` is required, even in rows where `a` is null. So
    // every field of an optional struct is optional.
    let of_children = if required { Nullability::AsDeclared } else { Nullability::AlwaysOptional };
    Arc::new(NestedField {
        id: field.id,
        name: field.name.clone(),
        required,
        field_type: type_of(field, of_children),
        doc: field.doc.clone(),
        initial_default: field.default.clone(),
        other: Default::default(),
    })
}

/// `of_children` applies only if the field is a struct.
fn type_of(field: &Field, of_children: Nullability) -> Type {
    let nested = match (&field.data_type, &field.children[..]) {
        (DataType::Struct, _) => {
            let fields = field.visible_children().map(|child| nested_field(child, of_children));
            NestedType::Struct { fields: Lenient::Valid(fields.collect()) }
        }
        (DataType::List, [element]) => NestedType::List {
            element_id: element.id,
            element: type_of(element, Nullability::AsDeclared),
            element_required: element.required,
        },
        (DataType::Map, [key, value]) => NestedType::Map {
            key_id: key.id,
            key: type_of(key, Nullability::AsDeclared),
            value_id: value.id,
            value: type_of(value, Nullability::AsDeclared),
            value_required: value.required,
        },
        (data_type, _) => return Type::Primitive(primitive::name(data_type)),
    };
    Type::Nested(Box::new(nested))
}
