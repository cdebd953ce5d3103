//! The plain storage of each type, and every known way in which a file departs from it.
//!
//! Plain storage is what Iceberg's specification prescribes for Parquet. Whatever is neither plain
//! nor an [`Oddity`] is refused. Each format's rules say what each oddity does to its readers, and
//! `tests/interop/storage_matrix` holds them to that.

use crate::model::{DataType, DecimalStorage, FileColumn, ParquetType, TimeUnit};

/// The most digits that an INT32 and an INT64 hold.
const INT32_DIGITS: i32 = 9;
const INT64_DIGITS: i32 = 18;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Oddity {
    /// A column of any type that is annotated as always null.
    AlwaysNull,
    /// A signed integer with fewer bits than the column has.
    NarrowInt,
    Unsigned {
        bits: u8,
    },
    FloatAsDouble,
    /// A decimal with fewer digits than the column has.
    NarrowDecimal,
    /// A decimal of up to 18 digits, in a column that has more.
    ShortDecimal,
    /// A decimal in another physical type than its digits call for.
    DecimalInOtherType,
    /// A decimal of up to 18 digits in more than 8 bytes.
    PaddedDecimal,
    /// A decimal in bytes of any length.
    DecimalAsBytes {
        is_short: bool,
    },
    Int96,
    Milliseconds,
    Nanoseconds,
    /// A timestamp that is marked as an instant in a column without a time zone, or the reverse.
    OtherZoneFlag,
    /// Microseconds since midnight in a long column, as after `--cast`.
    TimeAsLong,
    /// Nanoseconds since 1970 in a long column, likewise.
    NanosecondsAsLong,
    BytesAsString,
    EnumAsString,
    JsonAsString,
    StringAsBinary,
    FixedAsBinary,
    UuidAsBinary,
    UuidWithoutAnnotation,
    VariantWithoutAnnotation,
    ShreddedVariant,
    /// A list whose element has another name than `element`.
    ElementName,
    /// A list of three levels whose middle one has another name than `list`.
    ListGroupName,
    TwoLevelList,
    /// A repeated field outside any list.
    RepeatedField,
    /// A map whose repeated level has another name than `key_value`.
    MapGroupName,
    /// A map whose parts have other names than `key` and `value`.
    MapPartNames,
}

impl Oddity {
    /// Whether a reader that is built on Arrow must cast the column's numbers or times.
    pub fn changes_arrow_type(self) -> bool {
        use Oddity::*;
        matches!(self, NarrowInt | Unsigned { .. } | FloatAsDouble | NarrowDecimal)
            || matches!(self, Int96 | Milliseconds | Nanoseconds | OtherZoneFlag)
    }
}

/// The plain storage of a type. `None` if it has none.
pub fn plain_type(data_type: &DataType) -> Option<ParquetType> {
    let timestamp = |unit, is_utc| ParquetType::Timestamp { unit, is_utc };
    Some(match *data_type {
        DataType::Boolean => ParquetType::Boolean,
        DataType::Int => ParquetType::Int,
        DataType::Long => ParquetType::Long,
        DataType::Float => ParquetType::Float,
        DataType::Double => ParquetType::Double,
        DataType::Decimal { precision, scale } => ParquetType::Decimal {
            precision: precision.into(),
            scale: scale.into(),
            storage: plain_decimal(precision.into()),
        },
        DataType::Date => ParquetType::Date,
        DataType::Time => ParquetType::Time(TimeUnit::Micros),
        DataType::Timestamp => timestamp(TimeUnit::Micros, true),
        DataType::TimestampNtz => timestamp(TimeUnit::Micros, false),
        DataType::TimestampNanos => timestamp(TimeUnit::Nanos, true),
        DataType::TimestampNtzNanos => timestamp(TimeUnit::Nanos, false),
        DataType::String => ParquetType::String,
        DataType::Binary => ParquetType::Bytes,
        DataType::Geometry(_) | DataType::Geography(_) => ParquetType::Geospatial,
        DataType::Fixed(length) => ParquetType::Fixed(length),
        DataType::Uuid => ParquetType::Uuid,
        DataType::Variant => ParquetType::Variant,
        DataType::Struct => ParquetType::Struct,
        DataType::List => ParquetType::List { group: "list".into() },
        DataType::Map => ParquetType::Map { group: "key_value".into() },
        DataType::Void | DataType::Other(_) => return None,
    })
}

fn plain_decimal(precision: i32) -> DecimalStorage {
    if precision <= INT32_DIGITS {
        return DecimalStorage::Int32;
    }
    if precision <= INT64_DIGITS {
        return DecimalStorage::Int64;
    }
    let bits_with_sign = f64::from(precision) * 10f64.log2() + 1.0;
    DecimalStorage::Fixed((bits_with_sign / 8.0).ceil() as u32)
}

/// How a column departs from the plain storage of `data_type`, apart from what is inside it. `None`
/// if its storage is not known to give the values of that type.
pub fn oddities(column: &FileColumn, data_type: &DataType) -> Option<Vec<Oddity>> {
    use {DataType as Declared, ParquetType as Stored};
    let Some(plain) = plain_type(data_type) else { return Some(Vec::new()) };
    let oddity = match (&column.parquet_type, data_type) {
        (Stored::List { group }, Declared::List) => return Some(list_oddities(column, group)),
        (Stored::Map { group }, Declared::Map) => return Some(map_oddities(column, group)),
        (Stored::Struct | Stored::Variant, Declared::Variant) => {
            return Some(variant_oddities(column));
        }
        (stored, _) if *stored == plain => return Some(Vec::new()),
        (Stored::Time(TimeUnit::Micros), Declared::Long) => Oddity::TimeAsLong,
        (Stored::Timestamp { unit: TimeUnit::Nanos, .. }, Declared::Long) => {
            Oddity::NanosecondsAsLong
        }
        (Stored::Bytes, Declared::Geometry(_) | Declared::Geography(_)) => return Some(Vec::new()),
        (Stored::Decimal { .. }, _) => return decimal_oddities(&column.parquet_type, &plain),
        (Stored::Timestamp { .. } | Stored::Int96, _) => {
            return timestamp_oddities(&column.parquet_type, &plain);
        }
        (Stored::Null, _) => Oddity::AlwaysNull,
        (Stored::SmallInt, Declared::Int) | (Stored::SmallInt | Stored::Int, Declared::Long) => {
            Oddity::NarrowInt
        }
        (Stored::Unsigned { bits: bits @ ..=32 }, Declared::Int)
        | (Stored::Unsigned { bits }, Declared::Long)
        | (Stored::Unsigned { bits: bits @ 64 }, Declared::Decimal { scale: 0, precision: 20.. }) => {
            Oddity::Unsigned { bits: *bits }
        }
        (Stored::Float, Declared::Double) => Oddity::FloatAsDouble,
        (Stored::Bytes, Declared::String) => Oddity::BytesAsString,
        (Stored::Enum, Declared::String) => Oddity::EnumAsString,
        (Stored::Json, Declared::String) => Oddity::JsonAsString,
        (Stored::String, Declared::Binary) => Oddity::StringAsBinary,
        (Stored::Fixed(_), Declared::Binary) => Oddity::FixedAsBinary,
        (Stored::Uuid, Declared::Binary) => Oddity::UuidAsBinary,
        (Stored::Fixed(16), Declared::Uuid) => Oddity::UuidWithoutAnnotation,
        _ => return None,
    };
    Some(vec![oddity])
}

/// The oddities whose conditions hold.
fn those<const N: usize>(candidates: [(bool, Oddity); N]) -> Vec<Oddity> {
    candidates.into_iter().filter(|(holds, _)| *holds).map(|(_, oddity)| oddity).collect()
}

fn decimal_oddities(stored: &ParquetType, plain: &ParquetType) -> Option<Vec<Oddity>> {
    let (
        &ParquetType::Decimal { precision, scale, storage },
        &ParquetType::Decimal { precision: declared, scale: declared_scale, .. },
    ) = (stored, plain)
    else {
        return None;
    };
    if scale != declared_scale || precision > declared {
        return None;
    }
    let is_short = precision <= INT64_DIGITS;
    Some(those([
        (precision < declared, Oddity::NarrowDecimal),
        (is_short && declared > INT64_DIGITS, Oddity::ShortDecimal),
        (storage != plain_decimal(precision), Oddity::DecimalInOtherType),
        (is_short && matches!(storage, DecimalStorage::Fixed(9..)), Oddity::PaddedDecimal),
        (storage == DecimalStorage::Bytes, Oddity::DecimalAsBytes { is_short }),
    ]))
}

fn timestamp_oddities(stored: &ParquetType, plain: &ParquetType) -> Option<Vec<Oddity>> {
    let &ParquetType::Timestamp { unit: declared_unit, is_utc: is_instant } = plain else {
        return None;
    };
    let (unit, is_utc) = match *stored {
        ParquetType::Timestamp { unit, is_utc } => (Some(unit), is_utc),
        // INT96 has no flag, and DuckDB takes it for a wall-clock time.
        _ => (None, false),
    };
    if declared_unit == TimeUnit::Nanos && unit != Some(TimeUnit::Nanos) {
        return None;
    }
    Some(those([
        (unit.is_none(), Oddity::Int96),
        (unit == Some(TimeUnit::Millis), Oddity::Milliseconds),
        (unit == Some(TimeUnit::Nanos) && declared_unit != TimeUnit::Nanos, Oddity::Nanoseconds),
        (is_utc != is_instant, Oddity::OtherZoneFlag),
    ]))
}

fn variant_oddities(column: &FileColumn) -> Vec<Oddity> {
    those([
        (column.parquet_type == ParquetType::Struct, Oddity::VariantWithoutAnnotation),
        (column.is_shredded(), Oddity::ShreddedVariant),
    ])
}

fn list_oddities(column: &FileColumn, group: &str) -> Vec<Oddity> {
    if column.is_two_level_list() {
        let is_bare = group == column.name && column.null_level.is_none();
        return those([(true, Oddity::TwoLevelList), (is_bare, Oddity::RepeatedField)]);
    }
    those([
        (group != "list", Oddity::ListGroupName),
        (column.children.iter().any(|element| element.name != "element"), Oddity::ElementName),
    ])
}

fn map_oddities(column: &FileColumn, group: &str) -> Vec<Oddity> {
    let names = column.children.iter().map(|part| part.name.as_str());
    those([
        (group != "key_value", Oddity::MapGroupName),
        (names.ne(["key", "value"]), Oddity::MapPartNames),
    ])
}

/// Whether this column's storage is known to give the values of `data_type`.
pub fn is_readable_as(column: &FileColumn, data_type: &DataType) -> bool {
    oddities(column, data_type).is_some()
}

/// The rest of the sentence "column x ...", for a column that is not plain.
pub fn describe_storage(column: &FileColumn, data_type: &DataType) -> String {
    let unit_name = |unit: &TimeUnit| match unit {
        TimeUnit::Millis => "milliseconds",
        TimeUnit::Micros => "microseconds",
        TimeUnit::Nanos => "nanoseconds",
    };
    let stored = match &column.parquet_type {
        ParquetType::Decimal { precision, scale, storage } => {
            format!("decimal({precision},{scale}) in {}", format!("{storage:?}").to_lowercase())
        }
        ParquetType::Unsigned { bits } => format!("unsigned integers of {bits} bits"),
        ParquetType::Time(unit) => format!("times of day in {}", unit_name(unit)),
        ParquetType::Timestamp { unit, is_utc } => {
            let zone = if *is_utc { "in UTC" } else { "without a time zone" };
            format!("{} {zone}", unit_name(unit))
        }
        ParquetType::List { group } | ParquetType::Map { group } => {
            let kind = if column.children.len() == 1 { "list" } else { "map" };
            let parts = Vec::from_iter(column.children.iter().map(|part| part.name.as_str()));
            format!("a {kind} whose repeated level {group} holds {}", parts.join(" and "))
        }
        ParquetType::Other(name) => name.clone(),
        other => format!("{other:?}").to_lowercase(),
    };
    format!("has the type {data_type}, but is stored as {stored}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_decimal_has_the_fewest_bytes_that_hold_its_digits() {
        for precision in INT64_DIGITS + 1..=38 {
            let largest = 10u128.pow(precision as u32) - 1;
            let bytes = (u128::BITS - largest.leading_zeros() + 1).div_ceil(8);
            assert_eq!(plain_decimal(precision), DecimalStorage::Fixed(bytes));
        }
    }
}
