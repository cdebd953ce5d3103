//! The name mapping, by which readers find the columns of files that lack field ids.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::encoding::IcebergEncoding;
use crate::model::{DataType, Encoding, Field, FieldId, Schema};

pub const PROPERTY: &str = "schema.name-mapping.default";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Mapped {
    #[serde(rename = "field-id", skip_serializing_if = "Option::is_none")]
    pub id: Option<FieldId>,
    pub names: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<Mapped>,
}

/// Gives each field the names that a source's mapping has for its id.
pub fn apply(mapping: &[Mapped], fields: &mut [Field]) {
    let by_id: HashMap<_, _> =
        mapping.iter().filter_map(|mapped| Some((mapped.id?, mapped))).collect();
    for field in fields {
        if let Some(mapped) = by_id.get(&field.id) {
            field.physical_names.clone_from(&mapped.names);
            apply(&mapped.fields, &mut field.children);
        }
    }
}

/// Adds, as spare fields, the entries of a mapping that are for no field of the schema.
pub fn add_unmapped(mapping: &[Mapped], fields: &mut Vec<Field>) {
    for Mapped { id, names, fields: inner } in mapping {
        match (*id, fields.iter_mut().find(|field| Some(field.id) == *id)) {
            (_, Some(field)) => add_unmapped(inner, &mut field.children),
            (Some(id), None) => {
                fields.push(Field {
                    id,
                    physical_names: names.clone(),
                    ..Field::unmapped("", DataType::Void)
                });
            }
            (None, None) => {}
        }
    }
}

/// The mapping of every field that a data file may hold, whether or not readers see it.
pub fn of(schema: &Schema, encoding: &Encoding) -> Vec<Mapped> {
    members(&schema.fields, &IcebergEncoding::of(encoding))
}

fn members(fields: &[Field], encoding: &IcebergEncoding) -> Vec<Mapped> {
    // A name may appear once. The source's own names come first, then those of shown fields.
    let mut taken: HashSet<&str> = HashSet::new();
    let mut names = vec![Vec::new(); fields.len()];
    let kinds: [fn(&Field) -> &[String]; 3] = [
        |field| &field.physical_names,
        |field| &field.aliases,
        |field| {
            if field.physical_names.is_empty() { std::slice::from_ref(&field.name) } else { &[] }
        },
    ];
    for data_type in kinds {
        for (field, names) in fields.iter().zip(&mut names) {
            names.extend(data_type(field).iter().filter(|name| taken.insert(name)).cloned());
        }
    }
    let named = fields.iter().zip(names).filter(|(_, names)| !names.is_empty());
    named.map(|(field, names)| mapped(field, names, encoding)).collect()
}

fn mapped(field: &Field, names: Vec<String>, encoding: &IcebergEncoding) -> Mapped {
    let inner = |child: &Field, usual: &[&str]| {
        let mut names: Vec<_> = usual.iter().map(|name| (*name).to_owned()).collect();
        names.extend(child.aliases.iter().filter(|name| !usual.contains(&name.as_str())).cloned());
        mapped(child, names, encoding)
    };
    let fields = match (&field.data_type, &field.children[..]) {
        // `array` and `bag` are the repeated levels of Spark's legacy lists.
        (DataType::List, [element]) => vec![inner(element, &["element", "array", "bag"])],
        (DataType::Map, [key, value]) => {
            let mut fields = vec![inner(key, &["key"]), inner(value, &["value"])];
            if let Some(group) = encoding.map_groups.get(&field.id) {
                fields.push(Mapped {
                    id: None,
                    names: vec![group.clone()],
                    fields: fields.clone(),
                });
            }
            fields
        }
        (_, children) => members(children, encoding),
    };
    Mapped { id: Some(field.id), names, fields }
}
