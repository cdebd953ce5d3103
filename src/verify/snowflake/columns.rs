//! Pairs the source's columns with those of Snowflake's table, whose names may have another case.

use super::aggregates::covers;
use super::api::Row;
use crate::error::{Error, Result};
use crate::model::{DataType, Field, Schema};
use crate::sql::snowflake::{identifier, string};
use crate::verify::{Aspect, Difference};

/// A column or a struct's field, and how a query names it.
pub struct Probe<'a> {
    pub field: &'a Field,
    /// Its dotted path.
    pub name: String,
    pub sql: String,
}

#[derive(Default)]
pub struct Pairing<'a> {
    pub probes: Vec<Probe<'a>>,
    pub differences: Vec<Difference>,
    /// The fields that no aggregate covers.
    pub skipped: Vec<String>,
}

/// `described` is the result of `DESCRIBE TABLE`, whose rows begin with a name and a type.
pub fn pair<'a>(schema: &'a Schema, described: &[Row]) -> Result<Pairing<'a>> {
    let mut theirs = Vec::new();
    for row in described {
        let [Some(name), Some(kind), ..] = &row[..] else {
            let cause = "Snowflake described a column without a name and a type. Check the URL";
            return Err(Error::service(cause));
        };
        theirs.push((name, kind));
    }
    let mut pairing = Pairing::default();
    for field in schema.columns() {
        let is_free = |name: &str| schema.columns().all(|other| other.name != name);
        let found = theirs.iter().position(|(name, _)| **name == field.name).or_else(|| {
            let upper = field.name.to_uppercase();
            theirs.iter().position(|(name, _)| name.to_uppercase() == upper && is_free(name))
        });
        let what = match found.map(|at| theirs.remove(at)) {
            Some((name, kind)) if is_type_of(kind, &field.data_type) => {
                pairing.add(field, field.name.clone(), identifier(name));
                continue;
            }
            Some((_, kind)) => {
                format!("is {kind:.50} in Snowflake and {} in the source", field.data_type)
            }
            None => "is missing in Snowflake".to_owned(),
        };
        pairing.differences.push(Aspect::Schema.of_column(&field.name, &what));
    }
    let extra =
        theirs.iter().map(|(name, _)| Aspect::Schema.of_column(name, "is only in Snowflake"));
    pairing.differences.extend(extra);
    Ok(pairing)
}

impl<'a> Pairing<'a> {
    fn add(&mut self, field: &'a Field, name: String, sql: String) {
        match &field.data_type {
            DataType::Struct => {
                for child in field.visible_children() {
                    let sql = format!("GET_IGNORE_CASE({sql}, {})", string(&child.name));
                    self.add(child, format!("{name}.{}", child.name), sql);
                }
            }
            kind if covers(kind) => self.probes.push(Probe { field, name, sql }),
            _ => self.skipped.push(name),
        }
    }
}

/// Whether Snowflake documents `described`, such as `NUMBER(19,0)`, as its type for a `kind`.
fn is_type_of(described: &str, kind: &DataType) -> bool {
    let (name, parameters) = described.split_once('(').unwrap_or((described, ""));
    let has_scale = |scale: u8| name == "NUMBER" && parameters.ends_with(&format!(",{scale})"));
    let names: &[&str] = match kind {
        DataType::Int | DataType::Long => return has_scale(0),
        DataType::Decimal { scale, .. } => return has_scale(*scale),
        DataType::Boolean => &["BOOLEAN"],
        DataType::Float | DataType::Double => &["FLOAT", "REAL", "DOUBLE"],
        DataType::Date => &["DATE"],
        DataType::Time => &["TIME"],
        DataType::TimestampNtz | DataType::TimestampNtzNanos => &["TIMESTAMP_NTZ"],
        DataType::Timestamp | DataType::TimestampNanos => &["TIMESTAMP_LTZ"],
        DataType::String => &["VARCHAR", "TEXT"],
        DataType::Binary | DataType::Fixed(_) => &["BINARY"],
        // A Delta mirror has it as binary.
        DataType::Uuid => &["UUID", "BINARY"],
        DataType::Struct => &["OBJECT"],
        DataType::List => &["ARRAY"],
        DataType::Map => &["MAP"],
        DataType::Variant => &["VARIANT"],
        DataType::Geometry(_) => &["GEOMETRY"],
        DataType::Geography(_) => &["GEOGRAPHY"],
        DataType::Void | DataType::Other(_) => return true,
    };
    names.contains(&name)
}
