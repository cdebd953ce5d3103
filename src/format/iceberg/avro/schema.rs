//! Avro schemas: the one that a file was written with, and the JSON of those that we write.
//!
//! The parser is our own because `apache_avro::Schema` rejects field names that Iceberg writers
//! use, such as `my col`, and puts no limit on the time that a small schema can cost.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use serde_json::{Value as Json, json};

use super::Decoded;
use crate::parallel::lock;

/// A named type is expanded wherever it is used, so a short schema can stand for a huge one.
const MAX_TYPES: usize = 100_000;
const MAX_DEPTH: usize = 32;
/// How many schemas a [`SchemaCache`] keeps.
const CACHED_SCHEMAS: usize = 8;

/// A type, reduced to what decoding needs.
#[derive(Debug)]
pub enum Type {
    Null,
    Boolean,
    /// Also `int` and `enum`, which are encoded alike.
    Long,
    Float,
    Double,
    String,
    /// `fixed` if it has a length, and otherwise `bytes`.
    Bytes {
        length: Option<usize>,
        is_decimal: bool,
    },
    Array(Box<Type>),
    Map(Box<Type>),
    Union(Vec<Type>),
    Record(Vec<RecordField>),
}

#[derive(Debug)]
pub struct RecordField {
    /// Iceberg's `field-id`.
    pub id: Option<i32>,
    pub avro_type: Type,
    /// What its numbers count, if it is a date, a time or a timestamp.
    pub unit: Option<Unit>,
}

#[derive(Debug, Clone, Copy)]
pub enum Unit {
    Days,
    Millis,
    Micros,
    Nanos,
}

impl Unit {
    /// The unit of a type, or of the type in a union.
    fn of(json: &Json) -> Option<Self> {
        if let Some(branches) = json.as_array() {
            return branches.iter().find_map(Self::of);
        }
        match json["logicalType"].as_str()?.rsplit('-').next()? {
            "date" => Some(Self::Days),
            "millis" => Some(Self::Millis),
            "micros" => Some(Self::Micros),
            "nanos" => Some(Self::Nanos),
            _ => None,
        }
    }

    /// A count of this unit in another, rounded down. `None` if it overflows.
    pub fn convert(self, count: i64, to: Self) -> Option<i64> {
        (i128::from(count) * self.nanos()).div_euclid(to.nanos()).try_into().ok()
    }

    fn nanos(self) -> i128 {
        match self {
            Self::Days => 86_400_000_000_000,
            Self::Millis => 1_000_000,
            Self::Micros => 1_000,
            Self::Nanos => 1,
        }
    }
}

impl Type {
    /// The fields of a record, or of the record in a union.
    pub fn fields(&self) -> &[RecordField] {
        match self {
            Self::Record(fields) => fields,
            Self::Union(branches) => {
                let mut branches = branches.iter().map(Self::fields);
                branches.find(|fields| !fields.is_empty()).unwrap_or_default()
            }
            _ => &[],
        }
    }

    /// The type of the field with this id.
    pub fn field(&self, id: i32) -> Option<&Self> {
        let field = self.fields().iter().find(|field| field.id == Some(id))?;
        Some(&field.avro_type)
    }

    /// The types in a record of two fields, which is how Iceberg stores a map's key and value.
    #[inline]
    pub fn as_pair(&self) -> Option<[&Self; 2]> {
        let Self::Record(fields) = self else { return None };
        let [key, value] = &fields[..] else { return None };
        Some([&key.avro_type, &value.avro_type])
    }
}

/// Field names, with the ids that the Iceberg specification gives them.
pub type IdsByName = &'static [(&'static str, i32)];

/// Parses the schemas of one kind of file, and keeps the latest few. Most files of a table have the
/// same schema, and parsing it takes longer than decoding a small file.
pub struct SchemaCache {
    fallback_ids: IdsByName,
    newest_first: Mutex<VecDeque<CachedSchema>>,
}

struct CachedSchema {
    json: Vec<u8>,
    parsed: Arc<Type>,
}

impl SchemaCache {
    /// A field that has no `field-id` gets the one that `fallback_ids` has for its name.
    pub const fn new(fallback_ids: IdsByName) -> Self {
        Self { fallback_ids, newest_first: Mutex::new(VecDeque::new()) }
    }

    pub fn parse(&self, json: &[u8]) -> Decoded<Arc<Type>> {
        if let Some(cached) = lock(&self.newest_first).iter().find(|cached| cached.json == json) {
            return Ok(cached.parsed.clone());
        }
        let tree = serde_json::from_slice(json)
            .map_err(|cause| format!("its schema is not valid JSON ({cause})"))?;
        let parsed = Arc::new(Parser::default().parse(&tree, self.fallback_ids, 0)?);
        let mut cache = lock(&self.newest_first);
        cache.push_front(CachedSchema { json: json.to_vec(), parsed: parsed.clone() });
        cache.truncate(CACHED_SCHEMAS);
        Ok(parsed)
    }
}

#[derive(Default)]
struct Parser<'a> {
    /// The definition of each named type so far, by its name without the namespace.
    definitions: HashMap<&'a str, &'a Json>,
    type_count: usize,
}

impl<'a> Parser<'a> {
    fn parse(&mut self, json: &'a Json, ids: IdsByName, depth: usize) -> Decoded<Type> {
        self.type_count += 1;
        if self.type_count > MAX_TYPES || depth > MAX_DEPTH {
            return Err("its schema is recursive or too large".into());
        }
        let depth = depth + 1;
        if let Some(branches) = json.as_array() {
            let branches = branches.iter().map(|branch| self.parse(branch, ids, depth));
            return branches.collect::<Decoded<_>>().map(Type::Union);
        }
        if let Some(name) = json["name"].as_str() {
            self.definitions.insert(without_namespace(name), json);
        }
        let type_name = json.as_str().or(json["type"].as_str());
        let is_decimal = json["logicalType"] == "decimal";
        Ok(match type_name.ok_or("a type in its schema has no name")? {
            "null" => Type::Null,
            "boolean" => Type::Boolean,
            "int" | "long" | "enum" => Type::Long,
            "float" => Type::Float,
            "double" => Type::Double,
            "string" => Type::String,
            "bytes" => Type::Bytes { length: None, is_decimal },
            "fixed" => {
                let size = json["size"].as_u64().ok_or("a fixed type in its schema has no size")?;
                Type::Bytes { length: Some(size as usize), is_decimal }
            }
            "array" => Type::Array(Box::new(self.parse(&json["items"], ids, depth)?)),
            "map" => Type::Map(Box::new(self.parse(&json["values"], &[], depth)?)),
            "record" => {
                let fields = json["fields"].as_array();
                let fields = fields.ok_or("a record in its schema has no fields")?.iter();
                let fields = fields.map(|field| self.parse_field(field, ids, depth));
                Type::Record(fields.collect::<Decoded<_>>()?)
            }
            name => {
                let Some(&definition) = self.definitions.get(without_namespace(name)) else {
                    return Err(format!("its schema does not define the type {name}").into());
                };
                self.parse(definition, ids, depth)?
            }
        })
    }

    fn parse_field(
        &mut self,
        json: &'a Json,
        ids: IdsByName,
        depth: usize,
    ) -> Decoded<RecordField> {
        let name = json["name"].as_str().unwrap_or_default();
        let stated_id = json["field-id"].as_i64().and_then(|id| id.try_into().ok());
        let fallback_id = || ids.iter().find(|(known, _)| *known == name).map(|(_, id)| *id);
        // The fields of a partition are named by the user, so one may well be called `status`.
        let inner_ids = if name == "partition" { &[] } else { ids };
        let avro_type = self.parse(&json["type"], inner_ids, depth)?;
        Ok(RecordField {
            id: stated_id.or_else(fallback_id),
            avro_type,
            unit: Unit::of(&json["type"]),
        })
    }
}

fn without_namespace(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

/// The JSON of a record type.
pub fn record(name: &str, fields: Vec<Json>) -> Json {
    json!({"type": "record", "name": name, "fields": fields})
}

/// The JSON of a field that is never null.
pub fn required(id: i32, name: &str, avro_type: impl Into<Json>) -> Json {
    json!({"name": name, "type": avro_type.into(), "field-id": id})
}

/// The JSON of a field that may be null.
pub fn optional(id: i32, name: &str, avro_type: impl Into<Json>) -> Json {
    json!({"name": name, "type": ["null", avro_type.into()], "default": null, "field-id": id})
}
