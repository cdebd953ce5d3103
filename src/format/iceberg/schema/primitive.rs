//! The names of Iceberg's primitive types.

use crate::model::DataType;

/// The types that have no parameters.
const SIMPLE_TYPES: &[(&str, DataType)] = &[
    ("boolean", DataType::Boolean),
    ("int", DataType::Int),
    ("long", DataType::Long),
    ("float", DataType::Float),
    ("double", DataType::Double),
    ("date", DataType::Date),
    ("time", DataType::Time),
    ("timestamp", DataType::TimestampNtz),
    ("timestamptz", DataType::Timestamp),
    ("timestamp_ns", DataType::TimestampNtzNanos),
    ("timestamptz_ns", DataType::TimestampNanos),
    ("string", DataType::String),
    ("binary", DataType::Binary),
    ("uuid", DataType::Uuid),
    ("variant", DataType::Variant),
    ("unknown", DataType::Void),
];

/// Ignores case, as Java does. A name that we do not know gives [`DataType::Other`].
pub fn parse(name: &str) -> DataType {
    let lowercase = name.to_ascii_lowercase();
    if let Some((_, simple)) = SIMPLE_TYPES.iter().find(|(known, _)| *known == lowercase) {
        return simple.clone();
    }
    // The parameters of a spatial type keep their case.
    let parameters_after =
        |prefix: &str| lowercase.starts_with(prefix).then(|| name[prefix.len()..].to_owned());
    DataType::parse_decimal(&lowercase)
        .or_else(|| parse_fixed(&lowercase))
        .or_else(|| parameters_after("geometry").map(DataType::Geometry))
        .or_else(|| parameters_after("geography").map(DataType::Geography))
        .unwrap_or_else(|| DataType::Other(name.to_owned()))
}

fn parse_fixed(name: &str) -> Option<DataType> {
    let length = name.strip_prefix("fixed[")?.strip_suffix(']')?;
    length.trim().parse().ok().map(DataType::Fixed)
}

pub fn name(data_type: &DataType) -> String {
    match data_type {
        DataType::Decimal { precision, scale } => format!("decimal({precision}, {scale})"),
        DataType::Fixed(length) => format!("fixed[{length}]"),
        _ => match SIMPLE_TYPES.iter().find(|(_, simple)| simple == data_type) {
            Some((name, _)) => (*name).to_owned(),
            None => data_type.to_string(),
        },
    }
}

/// Whether the type came with format version 3.
pub fn needs_v3(name: &str) -> bool {
    let prefixes = ["variant", "unknown", "geometry", "geography"];
    prefixes.iter().any(|prefix| name.starts_with(prefix)) || name.ends_with("_ns")
}
