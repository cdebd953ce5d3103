//! The stand-ins that `--cast` gives to types that a mirror's format lacks.

use super::FormatRules;
use crate::model::{DataType, Field, MirrorOptions, Schema};

/// Does nothing without `--cast`.
pub fn cast(schema: &mut Schema, format: &dyn FormatRules, options: &MirrorOptions) {
    if options.cast {
        let partition_by = schema.partition_by.clone();
        schema.cast(|Field { name, data_type, .. }| {
            let stand_in = stand_in(data_type)?;
            let is_lacking = match data_type {
                // A partition value of such a type is text that only Spark parses.
                DataType::Other(_) => stand_in == DataType::String || !partition_by.contains(name),
                _ => format.lacks_type(data_type, options),
            };
            is_lacking.then_some(stand_in)
        });
    }
}

/// A type that holds every value of `data_type` as files store it.
fn stand_in(data_type: &DataType) -> Option<DataType> {
    let name = match data_type {
        DataType::Time | DataType::TimestampNanos | DataType::TimestampNtzNanos => {
            return Some(DataType::Long);
        }
        DataType::Geometry(_) | DataType::Geography(_) => return Some(DataType::Binary),
        DataType::Void => return Some(DataType::Int),
        DataType::Other(name) => name,
        _ => return None,
    };
    let starts_with = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    if starts_with(&["string collate"]) {
        Some(DataType::String)
    } else if starts_with(&["interval year", "interval month"]) {
        Some(DataType::Int)
    } else if starts_with(&["interval day", "interval hour", "interval minute", "interval second"])
    {
        Some(DataType::Long)
    } else if starts_with(&["geometry", "geography"]) {
        Some(DataType::Binary)
    } else {
        None
    }
}

/// What a stand-in's values mean, as the rest of the sentence "it holds ...".
pub fn meaning(cast_from: &DataType, stand_in: &DataType) -> &'static str {
    match (cast_from, stand_in) {
        (DataType::Time, _) => "microseconds since midnight",
        (DataType::TimestampNanos | DataType::TimestampNtzNanos, _) => "nanoseconds since 1970",
        (DataType::Void, _) => "only nulls",
        (_, DataType::Binary) => "well-known binary",
        (_, DataType::String) => "the same text, which is compared by its bytes",
        (_, DataType::Int) => "months",
        _ => "microseconds",
    }
}
