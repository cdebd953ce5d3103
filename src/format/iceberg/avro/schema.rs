//! A writer's Avro schema.

use std::collections::HashMap;

use serde_json::Value;

use super::Decoded;

/// Named types can be used again, so a short schema can stand for a huge one.
const MAX_TYPES: usize = 100_000;
const MAX_DEPTH: usize = 32;

#[derive(Debug, Clone)]
pub enum Type {
    Null,
    Boolean,
    /// Also `int` and `enum`, which are encoded alike.
    Long,
    Float,
    Double,
    String,
    /// `bytes`, or with a length `fixed`.
    Bytes {
        length: Option<usize>,
        is_decimal: bool,
    },
    Array(Box<Type>),
    Map(Box<Type>),
    Union(Vec<Type>),
    Record(Vec<Member>),
}

#[derive(Debug, Clone)]
pub struct Member {
    pub name: String,
    /// Iceberg's `field-id`.
    pub id: Option<i32>,
    pub kind: Type,
}

impl Type {
    pub fn parse(json: &[u8]) -> Decoded<Self> {
        let json = serde_json::from_slice(json).map_err(|cause| format!("its schema: {cause}"))?;
        Parser::default().parse(&json, 0)
    }

    /// The members of a record, or of the record in a union.
    pub fn members(&self) -> &[Member] {
        match self {
            Self::Record(members) => members,
            Self::Union(branches) => {
                branches.iter().map(Self::members).find(|m| !m.is_empty()).unwrap_or_default()
            }
            _ => &[],
        }
    }

    /// The types of a record of two members, as Iceberg has for a map's key and value.
    #[inline]
    pub fn pair(&self) -> Option<[&Self; 2]> {
        let Self::Record(members) = self else { return None };
        let [key, value] = &members[..] else { return None };
        Some([&key.kind, &value.kind])
    }

    /// Gives members that lack a `field-id` the one that `ids` has for their name.
    pub fn identify(&mut self, ids: &[(&str, i32)]) {
        match self {
            Self::Record(members) => {
                for Member { name, id, kind } in members {
                    *id = id.or_else(|| Some(ids.iter().find(|(known, _)| known == name)?.1));
                    if name != "partition" {
                        kind.identify(ids);
                    }
                }
            }
            Self::Union(branches) => branches.iter_mut().for_each(|branch| branch.identify(ids)),
            Self::Array(item) => item.identify(ids),
            _ => {}
        }
    }
}

#[derive(Default)]
struct Parser<'a> {
    named: HashMap<&'a str, &'a Value>,
    types: usize,
}

impl<'a> Parser<'a> {
    fn parse(&mut self, json: &'a Value, depth: usize) -> Decoded<Type> {
        self.types += 1;
        if self.types > MAX_TYPES || depth > MAX_DEPTH {
            return Err("its schema is recursive or too large".into());
        }
        if let Some(branches) = json.as_array() {
            let branches = branches.iter().map(|branch| self.parse(branch, depth + 1));
            return branches.collect::<Decoded<_>>().map(Type::Union);
        }
        let short = |name: &'a str| name.rsplit('.').next().unwrap_or(name);
        if let Some(name) = json["name"].as_str() {
            self.named.insert(short(name), json);
        }
        let is_decimal = json["logicalType"] == "decimal";
        Ok(
            match json
                .as_str()
                .or(json["type"].as_str())
                .ok_or("a type in its schema has no name")?
            {
                "null" => Type::Null,
                "boolean" => Type::Boolean,
                "int" | "long" | "enum" => Type::Long,
                "float" => Type::Float,
                "double" => Type::Double,
                "string" => Type::String,
                "bytes" => Type::Bytes { length: None, is_decimal },
                "fixed" => {
                    let length = json["size"].as_u64().ok_or("a fixed type has no size")?;
                    Type::Bytes { length: Some(length as usize), is_decimal }
                }
                "array" => Type::Array(Box::new(self.parse(&json["items"], depth + 1)?)),
                "map" => Type::Map(Box::new(self.parse(&json["values"], depth + 1)?)),
                "record" => {
                    let fields = json["fields"].as_array().ok_or("a record has no fields")?;
                    let members = fields.iter().map(|field| {
                        Ok(Member {
                            name: field["name"].as_str().unwrap_or_default().to_owned(),
                            id: field["field-id"].as_i64().and_then(|id| id.try_into().ok()),
                            kind: self.parse(&field["type"], depth + 1)?,
                        })
                    });
                    Type::Record(members.collect::<Decoded<_>>()?)
                }
                name => {
                    let known = self.named.get(short(name)).copied();
                    self.parse(
                        known.ok_or_else(|| format!("its schema lacks the type {name}"))?,
                        depth + 1,
                    )?
                }
            },
        )
    }
}
