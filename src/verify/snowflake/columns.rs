//! Pairs the source's columns with those of Snowflake's table, whose names may have another case.

use super::aggregates::covers;
use super::api::Row;
use crate::error::{Error, Result};
use crate::model::{Field, Kind, Table};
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
pub fn pair<'a>(table: &'a Table, described: &[Row]) -> Result<Pairing<'a>> {
    let mut theirs = Vec::new();
    for row in described {
        let [Some(name), Some(kind), ..] = &row[..] else {
            let cause = "Snowflake described a column without a name and a type. Check the URL";
            return Err(Error::Failed(cause.into()));
        };
        theirs.push((name, kind));
    }
    let mut pairing = Pairing::default();
    for field in table.columns() {
        let is_free = |name: &str| table.columns().all(|other| other.name != name);
        let found = theirs.iter().position(|(name, _)| **name == field.name).or_else(|| {
            let upper = field.name.to_uppercase();
            theirs.iter().position(|(name, _)| name.to_uppercase() == upper && is_free(name))
        });
        let what = match found.map(|at| theirs.remove(at)) {
            Some((name, kind)) if is_type_of(kind, &field.kind) => {
                pairing.add(field, field.name.clone(), identifier(name));
                continue;
            }
            Some((_, kind)) => {
                format!("is {kind:.50} in Snowflake and {} in the source", field.kind)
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
        match &field.kind {
            Kind::Struct => {
                for child in field.shown_children() {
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
fn is_type_of(described: &str, kind: &Kind) -> bool {
    let (name, parameters) = described.split_once('(').unwrap_or((described, ""));
    let has_scale = |scale: u8| name == "NUMBER" && parameters.ends_with(&format!(",{scale})"));
    let names: &[&str] = match kind {
        Kind::Int | Kind::Long => return has_scale(0),
        Kind::Decimal { scale, .. } => return has_scale(*scale),
        Kind::Boolean => &["BOOLEAN"],
        Kind::Float | Kind::Double => &["FLOAT", "REAL", "DOUBLE"],
        Kind::Date => &["DATE"],
        Kind::Time => &["TIME"],
        Kind::LocalTimestamp | Kind::LocalTimestampNanos => &["TIMESTAMP_NTZ"],
        Kind::Timestamp | Kind::TimestampNanos => &["TIMESTAMP_LTZ"],
        Kind::String => &["VARCHAR", "TEXT"],
        Kind::Binary | Kind::Fixed(_) => &["BINARY"],
        // A Delta mirror has it as binary.
        Kind::Uuid => &["UUID", "BINARY"],
        Kind::Struct => &["OBJECT"],
        Kind::List => &["ARRAY"],
        Kind::Map => &["MAP"],
        Kind::Variant => &["VARIANT"],
        Kind::Geometry(_) => &["GEOMETRY"],
        Kind::Geography(_) => &["GEOGRAPHY"],
        Kind::Void | Kind::Other(_) => return true,
    };
    names.contains(&name)
}
