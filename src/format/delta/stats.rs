//! Reads a file's `stats` as bounds and counts that are sure to hold. Doubtful ones are left out.

use foldhash::HashMap;

use super::actions::DeletionVectorDescriptor;
use super::json_cursor::{JsonCursor, unquote};
use crate::model::text::{self, MICROS_PER_DAY, MICROS_PER_SECOND};
use crate::model::{ColumnStats, DataType, Field, FieldId, Schema, Value};

/// Reads the statistics of one table's files.
pub struct StatsReader {
    root: StructReader,
    /// The fields that can have statistics.
    column_ids: Vec<FieldId>,
    trust: Trust,
}

#[derive(Default)]
pub struct FileStats {
    pub rows: Option<u64>,
    pub columns: Vec<ColumnStats>,
}

/// How far statistics are believed.
#[derive(Clone, Copy, PartialEq)]
pub enum Trust {
    /// Only as far as they are right for every known writer. This is for sources.
    Cautious,
    /// As far as other readers believe them. This is for verifying a mirror.
    Full,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Bound {
    Lower,
    Upper,
}

#[derive(Clone, Copy)]
enum Statistic {
    Bound(Bound),
    NullCount,
}

/// Reads the statistics of one struct's fields.
#[derive(Default)]
struct StructReader {
    members: Vec<Member>,
    index_by_physical_name: HashMap<String, usize>,
}

struct Member {
    /// Its key as compact JSON spells it: `"name":`.
    key: String,
    reader: MemberReader,
}

enum MemberReader {
    /// `column` is an index into [`StatsReader::column_ids`].
    Primitive {
        column: usize,
        data_type: DataType,
        trust: Trust,
    },
    Struct(StructReader),
}

impl StatsReader {
    pub fn new(schema: &Schema, trust: Trust) -> Self {
        let mut column_ids = Vec::new();
        let columns = schema.columns().filter(|field| !schema.partition_by.contains(&field.name));
        let root = StructReader::new(columns.collect(), &mut column_ids, trust);
        Self { root, column_ids, trust }
    }

    /// The statistics of a file with this deletion vector. `None` if the text does not parse.
    pub fn read(&self, text: &str, vector: Option<&DeletionVectorDescriptor>) -> Option<FileStats> {
        let blank = |id: &FieldId| ColumnStats { id: *id, ..Default::default() };
        let mut columns: Vec<_> = self.column_ids.iter().map(blank).collect();
        let mut rows = None;
        let mut is_tight = vector.is_none();
        JsonCursor::new(text).object(|json| match &*json.key()? {
            "minValues" => self.root.read(json, Statistic::Bound(Bound::Lower), &mut columns),
            "maxValues" => self.root.read(json, Statistic::Bound(Bound::Upper), &mut columns),
            "nullCount" => self.root.read(json, Statistic::NullCount, &mut columns),
            "numRecords" => json.value().map(|count| rows = count.parse().ok()),
            "tightBounds" => json.value().map(|tight| is_tight &= tight != "false"),
            _ => json.value().map(drop),
        })?;
        if self.trust == Trust::Cautious {
            columns.retain_mut(|column| {
                // With deleted rows, a null count may be of the live rows or of all rows.
                let is_sure = |nulls: &u64| is_tight || *nulls == 0 || Some(*nulls) == rows;
                column.nulls = column.nulls.filter(|nulls| is_sure(nulls) && Some(*nulls) <= rows);
                column.values = rows.filter(|_| column.nulls.is_some());
                discard_impossible_bounds(column);
                column.nulls.is_some() || column.lower.is_some() || column.upper.is_some()
            });
        }
        Some(FileStats { rows, columns })
    }
}

#[inline]
fn discard_impossible_bounds(column: &mut ColumnStats) {
    let (lower, upper) = (column.lower.as_ref(), column.upper.as_ref());
    let has_nan = lower.is_some_and(Value::is_nan) || upper.is_some_and(Value::is_nan);
    if has_nan || lower.zip(upper).is_some_and(|(lower, upper)| lower > upper) {
        column.lower = None;
        column.upper = None;
    }
}

impl StructReader {
    fn new(fields: Vec<&Field>, column_ids: &mut Vec<FieldId>, trust: Trust) -> Self {
        let mut this = Self::default();
        for field in fields {
            let reader = match &field.data_type {
                DataType::Struct => MemberReader::Struct(Self::new(
                    field.visible_children().collect(),
                    column_ids,
                    trust,
                )),
                DataType::Variant | DataType::Void | DataType::Other(_) => continue,
                data_type => {
                    let column = column_ids.len();
                    column_ids.push(field.id);
                    MemberReader::Primitive { column, data_type: data_type.clone(), trust }
                }
            };
            let name = field.physical_name();
            this.index_by_physical_name.insert(name.to_owned(), this.members.len());
            this.members.push(Member { key: format!("{}:", serde_json::json!(name)), reader });
        }
        this
    }

    /// Reads one statistic of this struct's fields.
    fn read(
        &self,
        json: &mut JsonCursor<'_>,
        statistic: Statistic,
        columns: &mut [ColumnStats],
    ) -> Option<()> {
        if json.peek()? != b'{' {
            return json.value().map(drop);
        }
        let mut next = 0;
        json.object(|json| {
            // Most writers keep the schema's order, which saves looking the key up.
            if !self.members.get(next).is_some_and(|member| json.eat_key(&member.key)) {
                let Some(index) = self.index_by_physical_name.get(&*json.key()?) else {
                    return json.value().map(drop);
                };
                next = *index;
            }
            let member = &self.members[next];
            next += 1;
            match &member.reader {
                MemberReader::Struct(nested) => nested.read(json, statistic, columns)?,
                MemberReader::Primitive { column, data_type, trust } => {
                    let stats = &mut columns[*column];
                    let value = json.value()?;
                    match statistic {
                        Statistic::NullCount => stats.nulls = value.parse().ok(),
                        Statistic::Bound(Bound::Lower) => {
                            stats.lower = parse_bound(data_type, value, Bound::Lower, *trust)
                        }
                        Statistic::Bound(Bound::Upper) => {
                            stats.upper = parse_bound(data_type, value, Bound::Upper, *trust)
                        }
                    }
                }
            }
            Some(())
        })
    }
}

/// Some writers pass decimals through a double, which keeps this many digits.
const DOUBLE_DIGITS: u8 = 15;

#[inline]
fn parse_bound(data_type: &DataType, json: &str, bound: Bound, trust: Trust) -> Option<Value> {
    let text = json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(json);
    Some(match data_type {
        DataType::Boolean => Value::Bool(text.parse().ok()?),
        DataType::Int => Value::Int(text.parse::<i32>().ok()?.into()),
        DataType::Long => Value::Int(text.parse().ok()?),
        DataType::Float => float_bound(text.parse::<f32>().ok()?.into(), bound),
        DataType::Double => float_bound(text.parse().ok()?, bound),
        DataType::Decimal { precision, scale }
            if *precision <= DOUBLE_DIGITS || trust == Trust::Full =>
        {
            Value::Decimal(text::parse_decimal(text, *precision, *scale)?)
        }
        DataType::Date => Value::Int(text::parse_date(text)?),
        DataType::Timestamp | DataType::TimestampNtz => {
            Value::Int(timestamp_bound(data_type, text, bound)?)
        }
        DataType::String if bound == Bound::Upper && trust == Trust::Cautious => {
            Value::Text(string_upper_bound(&unquote(json)?)?)
        }
        DataType::String => Value::Text(unquote(json)?.into_owned()),
        _ => return None,
    })
}

/// Delta's writers do not tell 0.0 from -0.0, and Iceberg's readers do.
fn float_bound(value: f64, bound: Bound) -> Value {
    if value != 0.0 {
        return Value::Float(value);
    }
    Value::Float(if bound == Bound::Upper { 0.0 } else { -0.0 })
}

/// Until early in 1972, some zones were off UTC by seconds, which a written offset leaves out.
const WHOLE_MINUTE_OFFSETS_SINCE: i64 = 740 * MICROS_PER_DAY;
/// Writers truncate timestamps to the millisecond.
const MAX_TRUNCATED_MICROS: i64 = 999;

fn timestamp_bound(data_type: &DataType, text: &str, bound: Bound) -> Option<i64> {
    let written = text::parse_timestamp(text)?;
    let offset = match (data_type, written.offset) {
        (DataType::Timestamp, offset) => offset?,
        (_, None | Some(0)) => 0,
        _ => return None,
    };
    let offset_is_inexact = offset != 0 && written.wall < WHOLE_MINUTE_OFFSETS_SINCE;
    let margin = if offset_is_inexact { 60 * MICROS_PER_SECOND } else { 0 };
    let micros = written.wall - offset;
    Some(match bound {
        Bound::Lower => micros - margin,
        Bound::Upper => micros + MAX_TRUNCATED_MICROS + margin,
    })
}

/// A logged string of this many bytes or more may have been truncated.
const TRUNCATED_FROM_BYTES: usize = 32;

/// An upper bound on every string that a logged maximum may have been truncated from.
fn string_upper_bound(max: &str) -> Option<String> {
    /// What writers append to a maximum that they have truncated.
    const TIE_BREAKERS: [char; 3] = ['\u{7f}', '\u{fffd}', char::MAX];
    if max.len() < TRUNCATED_FROM_BYTES && !max.ends_with(TIE_BREAKERS) {
        // It is very likely whole. One more character makes sure, and costs no pruning.
        let mut bound = String::with_capacity(max.len() + char::MAX.len_utf8());
        bound.push_str(max);
        bound.push(char::MAX);
        return Some(bound);
    }
    // If truncation splits a surrogate pair, the remaining half is logged as a question mark.
    let mut max = max.trim_end_matches(TIE_BREAKERS).trim_end_matches('?').to_owned();
    loop {
        if let Some(next) = (max.pop()?..=char::MAX).nth(1) {
            max.push(next);
            return Some(max);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ColumnResolution;

    fn read(
        data_type: DataType,
        min: &str,
        max: &str,
        rest: &str,
        vector: Option<&DeletionVectorDescriptor>,
    ) -> ColumnStats {
        let schema = Schema::new(vec![Field::new("c", data_type)], ColumnResolution::Name);
        let json = format!(
            r#"{{"numRecords":5,"minValues":{{"c":{min}}},"maxValues":{{"x":[1],"c":{max}}}{rest}}}"#
        );
        let FileStats { rows, mut columns } =
            StatsReader::new(&schema, Trust::Cautious).read(&json, vector).unwrap();
        assert_eq!(rows, Some(5));
        columns.pop().unwrap_or_default()
    }

    fn bounds(data_type: DataType, min: &str, max: &str) -> (Option<Value>, Option<Value>) {
        let column = read(data_type, min, max, "", None);
        (column.lower, column.upper)
    }

    #[test]
    fn a_timestamp_maximum_covers_its_millisecond() {
        let at = r#""2000-01-01T01:00:00.001+01:00""#;
        let micros = 946_684_800_001_000;
        let wanted = (Some(Value::Int(micros)), Some(Value::Int(micros + 999)));
        assert_eq!(bounds(DataType::Timestamp, at, at), wanted);
        assert_eq!(bounds(DataType::Timestamp, r#""2000-01-01 00:00:00""#, "null"), (None, None));
    }

    #[test]
    fn nan_spoils_both_bounds_and_zero_has_both_signs() {
        assert_eq!(bounds(DataType::Double, "1.5", r#""NaN""#), (None, None));
        let zeros = (Some(Value::Float(-0.0)), Some(Value::Float(0.0)));
        assert_eq!(bounds(DataType::Float, "0.0", "-0.0"), zeros);
    }

    #[test]
    fn wide_decimals_have_no_bounds() {
        assert_eq!(bounds(DataType::Decimal { precision: 16, scale: 2 }, "1", "2"), (None, None));
    }

    #[test]
    fn a_cut_string_is_bounded_from_above() {
        let prefix = "z".repeat(31);
        for (max, real) in [
            (format!("{prefix}a"), format!("{prefix}a\u{10ffff}\u{10ffff}")),
            (format!("{prefix}a\u{7f}"), format!("{prefix}aé")),
            (format!("{prefix}?\u{fffd}"), format!("{prefix}😀")),
            (format!("{prefix}\u{d7ff}"), format!("{prefix}\u{d7ff}x")),
            ("ab".to_owned(), "ab😀".to_owned()),
        ] {
            assert!(string_upper_bound(&max).unwrap() >= real, "{max}");
        }
        assert!(string_upper_bound("ab").unwrap().as_str() < "ac");
        assert_eq!(string_upper_bound(&"\u{10ffff}".repeat(9)), None);
    }

    #[test]
    fn with_deleted_rows_only_none_or_all_null_is_kept() {
        let descriptor =
            r#"{"storageType":"i","pathOrInlineDv":"","sizeInBytes":0,"cardinality":1}"#;
        let descriptor = serde_json::from_str(descriptor).unwrap();
        let vector = Some(&descriptor);
        let nulls = |count, vector| {
            read(DataType::Int, "1", "2", &format!(r#","nullCount":{{"c":{count}}}"#), vector).nulls
        };
        assert_eq!(
            [nulls(0, vector), nulls(2, vector), nulls(5, vector)],
            [Some(0), None, Some(5)]
        );
        assert_eq!([nulls(2, None), nulls(6, None)], [Some(2), None]);
    }
}
