//! Pairs the source's columns with those of Snowflake's table, whose names may differ in case.

use super::aggregates::covers;
use super::api::Row;
use crate::error::{Error, Result};
use crate::model::{DataType, Field, Schema};
use crate::report::{Aspect, Difference};
use crate::sql::snowflake::{identifier, string};

/// A column or a struct's field whose aggregates are compared.
pub struct Probe<'a> {
    pub field: &'a Field,
    /// Its dotted path in the source.
    pub path: String,
    /// The SQL that selects it in Snowflake.
    pub expression: String,
}

#[derive(Default)]
pub struct Pairing<'a> {
    pub probes: Vec<Probe<'a>>,
    pub differences: Vec<Difference>,
    /// The paths of the fields that no aggregate covers.
    pub skipped: Vec<String>,
}

/// A column of Snowflake's table.
struct Described<'a> {
    name: &'a str,
    sql_type: &'a str,
}

/// `description` is the result of `DESCRIBE TABLE`, whose rows begin with a name and a type.
pub fn pair<'a>(schema: &'a Schema, description: &[Row]) -> Result<Pairing<'a>> {
    let mut unpaired = Vec::new();
    for row in description {
        let [Some(name), Some(sql_type), ..] = &row[..] else {
            let cause = "Snowflake described a column without a name and a type. Check the URL";
            return Err(Error::service(cause));
        };
        unpaired.push(Described { name, sql_type });
    }
    let mut pairing = Pairing::default();
    for field in schema.columns() {
        let Some(position) = find(&unpaired, field, schema) else {
            pairing.add_difference(&field.name, "is missing in Snowflake");
            continue;
        };
        let Described { name, sql_type } = unpaired.remove(position);
        if is_type_of(sql_type, &field.data_type) {
            pairing.add_probes(field, field.name.clone(), identifier(name));
        } else {
            let problem =
                format!("is {sql_type:.50} in Snowflake and {} in the source", field.data_type);
            pairing.add_difference(&field.name, &problem);
        }
    }
    for column in unpaired {
        pairing.add_difference(column.name, "is only in Snowflake");
    }
    Ok(pairing)
}

/// A name in another case will do, unless it is the exact name of another of the source's columns.
fn find(columns: &[Described<'_>], field: &Field, schema: &Schema) -> Option<usize> {
    if let Some(exact) = columns.iter().position(|column| column.name == field.name) {
        return Some(exact);
    }
    let uppercase = field.name.to_uppercase();
    columns.iter().position(|column| {
        column.name.to_uppercase() == uppercase
            && schema.columns().all(|other| other.name != column.name)
    })
}

impl<'a> Pairing<'a> {
    fn add_difference(&mut self, column: &str, problem: &str) {
        self.differences.push(Aspect::Schema.of_column(column, problem));
    }

    fn add_probes(&mut self, field: &'a Field, path: String, expression: String) {
        if field.data_type == DataType::Struct {
            for child in field.visible_children() {
                let expression = format!("GET_IGNORE_CASE({expression}, {})", string(&child.name));
                self.add_probes(child, format!("{path}.{}", child.name), expression);
            }
        } else if covers(&field.data_type) {
            self.probes.push(Probe { field, path, expression });
        } else {
            self.skipped.push(path);
        }
    }
}

/// Whether Snowflake documents `sql_type`, such as `NUMBER(19,0)`, as its type for `data_type`.
fn is_type_of(sql_type: &str, data_type: &DataType) -> bool {
    let (name, parameters) = sql_type.split_once('(').unwrap_or((sql_type, ""));
    let has_scale = |scale: u8| name == "NUMBER" && parameters.ends_with(&format!(",{scale})"));
    let names: &[&str] = match data_type {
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
