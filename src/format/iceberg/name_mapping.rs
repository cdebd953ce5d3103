//! The name mapping, by which readers find the columns of files that lack field ids.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::encoding::IcebergEncoding;
use crate::model::{DataType, Encoding, Field, FieldId, Schema};

pub const PROPERTY: &str = "schema.name-mapping.default";

/// `array` and `bag` are the repeated levels of Spark's legacy lists.
const ELEMENT_NAMES: &[&str] = &["element", "array", "bag"];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct MappedField {
    #[serde(rename = "field-id", skip_serializing_if = "Option::is_none")]
    pub id: Option<FieldId>,
    pub names: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<MappedField>,
}

/// Gives each field the names that a source's mapping has for its id.
pub fn apply(mapping: &[MappedField], fields: &mut [Field]) {
    let by_id: HashMap<_, _> =
        mapping.iter().filter_map(|mapped| Some((mapped.id?, mapped))).collect();
    for field in fields {
        if let Some(mapped) = by_id.get(&field.id) {
            field.physical_names.clone_from(&mapped.names);
            apply(&mapped.fields, &mut field.children);
        }
    }
}

/// Adds a hidden field for each entry of the mapping whose id the schema lacks.
pub fn add_unmapped(mapping: &[MappedField], fields: &mut Vec<Field>) {
    for mapped in mapping {
        let Some(id) = mapped.id else { continue };
        match fields.iter_mut().find(|field| field.id == id) {
            Some(field) => add_unmapped(&mapped.fields, &mut field.children),
            None => {
                let physical_names = mapped.names.clone();
                fields.push(Field { id, physical_names, ..Field::unmapped("", DataType::Void) });
            }
        }
    }
}

/// A mirror's mapping. It covers every field that a data file may have, hidden or not.
pub fn from_model(schema: &Schema, encoding: &Encoding) -> Vec<MappedField> {
    map_struct(&schema.fields, &IcebergEncoding::of(encoding))
}

fn map_struct(fields: &[Field], encoding: &IcebergEncoding) -> Vec<MappedField> {
    let named = fields.iter().zip(distinct_names(fields)).filter(|(_, names)| !names.is_empty());
    named.map(|(field, names)| map_field(field, names, encoding)).collect()
}

/// The names of each field of a struct. A name may appear only once in a struct, so physical names
/// take precedence over aliases, and aliases over logical names.
fn distinct_names(fields: &[Field]) -> Vec<Vec<String>> {
    let by_precedence: [fn(&Field) -> &[String]; 3] =
        [|field| &field.physical_names, |field| &field.aliases, logical_name_if_needed];
    let mut taken: HashSet<&str> = HashSet::new();
    let mut names = vec![Vec::new(); fields.len()];
    for candidates in by_precedence {
        for (field, names) in fields.iter().zip(&mut names) {
            names.extend(candidates(field).iter().filter(|name| taken.insert(name)).cloned());
        }
    }
    names
}

/// Files use a field's logical name only if it has no physical one.
fn logical_name_if_needed(field: &Field) -> &[String] {
    if field.physical_names.is_empty() { std::slice::from_ref(&field.name) } else { &[] }
}

fn map_field(field: &Field, names: Vec<String>, encoding: &IcebergEncoding) -> MappedField {
    let fields = match (&field.data_type, &field.children[..]) {
        (DataType::List, [element]) => vec![map_collection_child(element, ELEMENT_NAMES, encoding)],
        (DataType::Map, [key, value]) => {
            let mut fields = vec![
                map_collection_child(key, &["key"], encoding),
                map_collection_child(value, &["value"], encoding),
            ];
            if let Some(group) = encoding.map_groups.get(&field.id) {
                let names = vec![group.clone()];
                fields.push(MappedField { id: None, names, fields: fields.clone() });
            }
            fields
        }
        (_, children) => map_struct(children, encoding),
    };
    MappedField { id: Some(field.id), names, fields }
}

/// Maps an element, a key or a value by its usual names, and by any others that files have used.
fn map_collection_child(child: &Field, usual: &[&str], encoding: &IcebergEncoding) -> MappedField {
    let mut names: Vec<_> = usual.iter().map(|name| (*name).to_owned()).collect();
    names.extend(child.aliases.iter().filter(|name| !usual.contains(&name.as_str())).cloned());
    map_field(child, names, encoding)
}
