//! Reads an Iceberg schema into the model's fields.

use serde::Deserialize;
use serde_json::Value;

use super::primitive;
use super::types::{Fields, NestedField, NestedType, Type};
use crate::format::iceberg::lenient::Lenient;
use crate::model::{DataType, Field, FieldId, Schema};

/// The error names the malformed column, and continues "FILE is corrupt: ...".
pub fn to_model(columns: &Fields) -> Result<Vec<Field>, String> {
    Translation::default().struct_fields(columns)
}

#[derive(Default)]
struct Translation<'a> {
    /// The names from the top-level column down to the field that is being translated.
    path: Vec<&'a str>,
}

impl<'a> Translation<'a> {
    fn struct_fields(&mut self, fields: &'a Fields) -> Result<Vec<Field>, String> {
        match fields {
            Lenient::Valid(fields) => fields.iter().map(|field| self.struct_field(field)).collect(),
            Lenient::Malformed(json) => Err(self.describe_malformed(json)),
        }
    }

    fn struct_field(&mut self, field: &'a NestedField) -> Result<Field, String> {
        Ok(Field {
            required: field.required,
            doc: field.doc.clone(),
            default: field.initial_default.clone(),
            ..self.field(&field.name, field.id, &field.field_type)?
        })
    }

    /// Translates a struct's field, an element, a key or a value. The result is optional.
    fn field(&mut self, name: &'a str, id: FieldId, field_type: &'a Type) -> Result<Field, String> {
        self.path.push(name);
        if id < FieldId(0) {
            return Err(self.problem("has no valid id"));
        }
        let (data_type, children) = match field_type {
            Type::Primitive(name) => (primitive::parse(name), Vec::new()),
            _ if self.path.len() >= Schema::MAX_DEPTH => (DataType::too_deep(), Vec::new()),
            Type::Nested(nested) => self.nested_type(nested)?,
            Type::Malformed(_) => return Err(self.problem("has no valid type")),
        };
        self.path.pop();
        Ok(Field { id, children, ..Field::new(name, data_type) })
    }

    /// The model's type, and the children of a field that has it.
    fn nested_type(&mut self, nested: &'a NestedType) -> Result<(DataType, Vec<Field>), String> {
        match nested {
            NestedType::Struct { fields } => Ok((DataType::Struct, self.struct_fields(fields)?)),
            NestedType::List { element_id, element, element_required } => {
                let mut element = self.field("element", *element_id, element)?;
                element.required = *element_required;
                Ok((DataType::List, vec![element]))
            }
            NestedType::Map { key_id, key, value_id, value, value_required } => {
                let mut key = self.field("key", *key_id, key)?;
                key.required = true;
                let mut value = self.field("value", *value_id, value)?;
                value.required = *value_required;
                Ok((DataType::Map, vec![key, value]))
            }
        }
    }

    /// Says why a struct's `fields` did not deserialize. Only a name and an id are indispensable.
    fn describe_malformed(&mut self, fields: &'a Value) -> String {
        let Some(fields) = fields.as_array() else { return self.problem("has no list of fields") };
        let malformed = fields.iter().find(|field| NestedField::deserialize(*field).is_err());
        let Some(name) = malformed.and_then(|field| field["name"].as_str()) else {
            return self.problem("has a field without a name");
        };
        self.path.push(name);
        self.problem("has no valid id")
    }

    fn problem(&self, predicate: &str) -> String {
        if self.path.is_empty() {
            format!("its schema {predicate}")
        } else {
            format!("column {} {predicate}", self.path.join("."))
        }
    }
}
