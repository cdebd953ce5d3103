//! A file's `stats` as bounds that are sure to hold. Whatever is doubtful is left out.

use foldhash::HashMap;

use super::json_cursor::{JsonCursor, unquote};
use crate::model::text::{self, MICROS_PER_DAY, MICROS_PER_SECOND};
use crate::model::{ColumnStats, DataType, Field, FieldId, Schema, Value};

/// Reads the statistics of one table's files.
pub struct StatsReader {
    root: Level,
    leaves: Vec<FieldId>,
    trust: Trust,
}

/// How far statistics are believed.
#[derive(Clone, Copy, PartialEq)]
pub enum Trust {
    /// Only as far as every known writer can be.
    Wary,
    /// As far as readers do, in order to check them.
    Full,
}

/// The fields of one struct.
#[derive(Default)]
struct Level {
    /// With their keys as JSON spells them.
    nodes: Vec<(String, Node)>,
    /// By stored name.
    places: HashMap<String, usize>,
}

enum Node {
    /// With its place in [`StatsReader::leaves`].
    Leaf(usize, DataType, Trust),
    Struct(Level),
}

#[derive(Clone, Copy)]
enum Statistic {
    Lower,
    Upper,
    Nulls,
}

impl StatsReader {
    pub fn new(schema: &Schema, trust: Trust) -> Self {
        let mut leaves = Vec::new();
        let columns = schema.columns().filter(|field| !schema.partition_by.contains(&field.name));
        Self { root: Level::new(columns.collect(), &mut leaves, trust), leaves, trust }
    }

    /// The file's row count and statistics, unless the text does not parse.
    pub fn read(&self, text: &str, has_vector: bool) -> Option<(Option<u64>, Vec<ColumnStats>)> {
        let blank = |id: &FieldId| ColumnStats { id: *id, ..Default::default() };
        let mut columns: Vec<_> = self.leaves.iter().map(blank).collect();
        let (mut rows, mut is_tight) = (None, !has_vector);
        JsonCursor::new(text).object(|json| match &*json.key()? {
            "minValues" => self.root.read(json, Statistic::Lower, &mut columns),
            "maxValues" => self.root.read(json, Statistic::Upper, &mut columns),
            "nullCount" => self.root.read(json, Statistic::Nulls, &mut columns),
            "numRecords" => json.value().map(|count| rows = count.parse().ok()),
            "tightBounds" => json.value().map(|tight| is_tight &= tight != "false"),
            _ => json.value().map(drop),
        })?;
        columns.retain_mut(|column| {
            if self.trust == Trust::Full {
                return true;
            }
            // With deleted rows, a null count may be of the live rows or of all.
            let is_sure = |nulls: &u64| is_tight || *nulls == 0 || Some(*nulls) == rows;
            column.nulls = column.nulls.filter(|nulls| is_sure(nulls) && Some(*nulls) <= rows);
            column.values = rows.filter(|_| column.nulls.is_some());
            let (lower, upper) = (column.lower.as_ref(), column.upper.as_ref());
            let has_nan = lower.is_some_and(Value::is_nan) || upper.is_some_and(Value::is_nan);
            if has_nan || lower.zip(upper).is_some_and(|(lower, upper)| lower > upper) {
                (column.lower, column.upper) = (None, None);
            }
            column.nulls.is_some() || column.lower.is_some() || column.upper.is_some()
        });
        Some((rows, columns))
    }
}

impl Level {
    fn new(fields: Vec<&Field>, leaves: &mut Vec<FieldId>, trust: Trust) -> Self {
        let mut level = Self::default();
        for field in fields {
            let node = match &field.data_type {
                DataType::Struct => {
                    Node::Struct(Self::new(field.visible_children().collect(), leaves, trust))
                }
                DataType::Variant | DataType::Void | DataType::Other(_) => continue,
                data_type => {
                    leaves.push(field.id);
                    Node::Leaf(leaves.len() - 1, data_type.clone(), trust)
                }
            };
            level.places.insert(field.physical_name().to_owned(), level.nodes.len());
            level.nodes.push((format!("{}:", serde_json::json!(field.physical_name())), node));
        }
        level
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
            if !self.nodes.get(next).is_some_and(|(key, _)| json.eat_key(key)) {
                let Some(place) = self.places.get(&*json.key()?) else {
                    return json.value().map(drop);
                };
                next = *place;
            }
            next += 1;
            match (&self.nodes[next - 1].1, statistic) {
                (Node::Struct(level), _) => level.read(json, statistic, columns)?,
                (Node::Leaf(at, ..), Statistic::Nulls) => {
                    columns[*at].nulls = json.value()?.parse().ok()
                }
                (Node::Leaf(at, data_type, trust), Statistic::Lower) => {
                    columns[*at].lower = bound(data_type, json.value()?, false, *trust)
                }
                (Node::Leaf(at, data_type, trust), Statistic::Upper) => {
                    columns[*at].upper = bound(data_type, json.value()?, true, *trust)
                }
            }
            Some(())
        })
    }
}

#[inline]
fn bound(data_type: &DataType, json: &str, is_upper: bool, trust: Trust) -> Option<Value> {
    let text = json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(json);
    // Writers do not tell the zeros apart, and Iceberg's readers do.
    let float = |value: f64| match value == 0.0 {
        true => Value::Float(if is_upper { 0.0 } else { -0.0 }),
        false => Value::Float(value),
    };
    Some(match data_type {
        DataType::Boolean => Value::Bool(text.parse().ok()?),
        DataType::Int => Value::Int(text.parse::<i32>().ok()?.into()),
        DataType::Long => Value::Int(text.parse().ok()?),
        DataType::Float => float(text.parse::<f32>().ok()?.into()),
        DataType::Double => float(text.parse().ok()?),
        // Some writers pass decimals through a double, which keeps 15 digits.
        DataType::Decimal { precision, scale } if *precision <= 15 || trust == Trust::Full => {
            Value::Decimal(text::parse_decimal(text, *precision, *scale)?)
        }
        DataType::Date => Value::Int(text::parse_date(text)?),
        DataType::Timestamp | DataType::TimestampNtz => {
            Value::Int(timestamp(data_type, text, is_upper)?)
        }
        DataType::String if is_upper && trust == Trust::Wary => {
            Value::Text(above(&unquote(json)?)?)
        }
        DataType::String => Value::Text(unquote(json)?.into_owned()),
        _ => return None,
    })
}

fn timestamp(data_type: &DataType, text: &str, is_upper: bool) -> Option<i64> {
    let written = text::parse_timestamp(text)?;
    let offset = match data_type {
        DataType::Timestamp => written.offset?,
        _ => written.offset.is_none_or(|offset| offset == 0).then_some(0)?,
    };
    // Until 1972 some zones were off UTC by seconds, which the text leaves out.
    let is_rough = offset != 0 && written.wall < 740 * MICROS_PER_DAY;
    let slack = if is_rough { 60 * MICROS_PER_SECOND } else { 0 };
    // Writers cut timestamps to the millisecond.
    Some(written.wall - offset + if is_upper { 999 + slack } else { -slack })
}

/// Writers cut a string of this many bytes or more.
const CUT_FROM: usize = 32;

/// A bound on every string that a logged maximum may have been cut from.
fn above(max: &str) -> Option<String> {
    const TIE_BREAKERS: [char; 3] = ['\u{7f}', '\u{fffd}', char::MAX];
    if max.len() < CUT_FROM && !max.ends_with(TIE_BREAKERS) {
        // Hardly a prefix, but this covers that too and costs no pruning.
        let mut bound = String::with_capacity(max.len() + char::MAX.len_utf8());
        bound.push_str(max);
        bound.push(char::MAX);
        return Some(bound);
    }
    // Half of a surrogate pair, left by the cut, is logged as a question mark.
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
        has_vector: bool,
    ) -> ColumnStats {
        let schema = Schema::new(vec![Field::new("c", data_type)], ColumnResolution::Name);
        let json = format!(
            r#"{{"numRecords":5,"minValues":{{"c":{min}}},"maxValues":{{"x":[1],"c":{max}}}{rest}}}"#
        );
        let (rows, mut columns) =
            StatsReader::new(&schema, Trust::Wary).read(&json, has_vector).unwrap();
        assert_eq!(rows, Some(5));
        columns.pop().unwrap_or_default()
    }

    fn bounds(data_type: DataType, min: &str, max: &str) -> (Option<Value>, Option<Value>) {
        let column = read(data_type, min, max, "", false);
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
            assert!(above(&max).unwrap() >= real, "{max}");
        }
        assert!(above("ab").unwrap().as_str() < "ac");
        assert_eq!(above(&"\u{10ffff}".repeat(9)), None);
    }

    #[test]
    fn with_deleted_rows_only_none_or_all_null_is_kept() {
        let nulls = |count, has_vector| {
            read(DataType::Int, "1", "2", &format!(r#","nullCount":{{"c":{count}}}"#), has_vector)
                .nulls
        };
        assert_eq!([nulls(0, true), nulls(2, true), nulls(5, true)], [Some(0), None, Some(5)]);
        assert_eq!([nulls(2, false), nulls(6, false)], [Some(2), None]);
    }
}
