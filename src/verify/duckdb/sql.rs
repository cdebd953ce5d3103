//! Tables and columns in DuckDB's SQL.

use crate::format::Address;
use crate::model::{DataType, Field};
use crate::sql::duckdb::{self, identifier};

/// Reads one fixed version, so that a commit during the verification changes nothing.
pub fn scan(address: &Address) -> String {
    duckdb::scan(address.format, &address.location, address.version.as_deref())
}

/// A type to which both sides can cast a field. Casting to it drops excluded fields, and evens out
/// what the formats spell differently, such as a uuid and its bytes.
pub fn common_type(field: &Field) -> String {
    let child_types = || Vec::from_iter(field.visible_children().map(common_type)).join(", ");
    let member = |child: &Field| format!("{} {}", identifier(&child.name), common_type(child));
    match &field.data_type {
        DataType::Struct => {
            format!("STRUCT({})", Vec::from_iter(field.visible_children().map(member)).join(", "))
        }
        DataType::List => format!("{}[]", child_types()),
        DataType::Map => format!("MAP({})", child_types()),
        DataType::Timestamp | DataType::TimestampNanos => "TIMESTAMPTZ".into(),
        DataType::TimestampNtz => "TIMESTAMP".into(),
        DataType::TimestampNtzNanos => "TIMESTAMP_NS".into(),
        DataType::Binary | DataType::Fixed(_) | DataType::Uuid => "BLOB".into(),
        DataType::Variant
        | DataType::Void
        | DataType::Geometry(_)
        | DataType::Geography(_)
        | DataType::Other(_) => "VARCHAR".into(),
        DataType::String => "VARCHAR".into(),
        DataType::Long => "BIGINT".into(),
        // DuckDB knows the rest by the names that we print.
        other => other.to_string().to_uppercase(),
    }
}

/// A column's value in a form that compares and hashes exactly. DuckDB hashes an empty list as it
/// does a null one, so nested values become text.
pub fn comparable(column: &Field) -> String {
    let value = format!("CAST({} AS {})", identifier(&column.name), common_type(column));
    if column.data_type.is_nested() { format!("CAST({value} AS VARCHAR)") } else { value }
}

/// A hash of the rows in these columns. It counts duplicates, and does not depend on their order.
pub fn digest(columns: &[&Field]) -> String {
    let values = columns.iter().map(|column| format!(", {}", comparable(column)));
    format!("sum(hash(hash(0{})))", String::from_iter(values))
}
