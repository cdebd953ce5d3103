//! Compares what the mirror says of one data file with what the source says, and with the file.

use super::schema::Tables;
use super::{Aspect, Difference};
use crate::error::Result;
use crate::format::Capabilities;
use crate::model::{ColumnStats, DataFile, DataType, Field, FileColumn, Value, text};
use crate::parquet_file::{ParquetFile, ValueSummary};

/// Whether Spark answers MIN and MAX of this type from a Delta table's bounds.
pub fn must_be_exact(data_type: &DataType, mirror: Capabilities) -> bool {
    mirror.needs_exact_bounds
        && matches!(
            data_type,
            DataType::Int | DataType::Long | DataType::Date | DataType::Float | DataType::Double
        )
}

pub struct Comparison<'a> {
    pub tables: &'a Tables,
    /// The file by the source's word, by the mirror's, and as it is.
    pub theirs: &'a DataFile,
    pub ours: &'a DataFile,
    pub parquet: &'a ParquetFile,
}

impl Comparison<'_> {
    pub fn differences(&self) -> Result<Vec<Difference>> {
        let Self { tables, ours, parquet, .. } = *self;
        let mut found = Vec::from_iter(self.counts().into_iter().chain(self.deleted_rows()));
        let file_schema = parquet.file_schema();
        let mut columns = std::collections::HashMap::new();
        file_schema.match_columns(&tables.mirror, |bound| {
            columns.extend(bound.column.map(|c| (bound.field.id, c)))
        });
        let mut leaves = Vec::new();
        tables.mirror.walk(|field, path| {
            let is_leaf = !field.data_type.is_nested() && field.data_type != DataType::Variant;
            if is_leaf && path.iter().all(|parent| !parent.data_type.is_collection()) {
                leaves.push((field, Field::dotted(path)));
            } else if ours.stats.iter().any(|stats| stats.id == field.id && stats.nulls.is_some())
                && field.data_type.is_collection()
            {
                let what = "has a null count, which lakemirror never gives a list or map";
                found.push(
                    Aspect::Statistics
                        .of_column(&Field::dotted(path), what)
                        .in_file(&ours.location),
                );
            }
        });
        for (field, path) in leaves {
            let column =
                columns.get(&field.id).copied().filter(|column| column.children.is_empty());
            let mut faults = vec![(Aspect::PartitionValue, self.partition_value(field, column)?)];
            if let Some(stats) = ours.stats.iter().find(|stats| stats.id == field.id) {
                faults.push((Aspect::Statistics, self.statistics(field, column, stats)?));
            }
            let described = faults
                .into_iter()
                .filter_map(|(aspect, what)| Some(aspect.of_column(&path, &what?)));
            found.extend(described.map(|difference| difference.in_file(&ours.location)));
        }
        Ok(found)
    }

    fn counts(&self) -> Option<Difference> {
        let Self { theirs, ours, parquet, .. } = *self;
        let (stated, real) = ((ours.rows, ours.size), (Some(parquet.rows()), parquet.size));
        let rows = ours.rows.map_or("no count of".into(), |rows| rows.to_string());
        let origin = if stated == (theirs.rows, theirs.size) { ", as the source does" } else { "" };
        let what = format!(
            "has {} rows in {} bytes, and the mirror says {rows} rows in {} bytes{origin}",
            parquet.rows(),
            parquet.size,
            ours.size
        );
        (stated != real).then(|| Aspect::RowCount.of_file(&ours.location, &what))
    }

    fn deleted_rows(&self) -> Option<Difference> {
        let (theirs, ours) = (&self.theirs.deleted.rows, &self.ours.deleted.rows);
        let first = (theirs ^ ours).min().filter(|row| *row < self.parquet.rows())?;
        let side = if theirs.contains(first) { "source" } else { "mirror" };
        let what = format!(
            "has {} deleted rows in the source, and {} in the mirror. Only the {side} deletes row {first}",
            theirs.len(),
            ours.len()
        );
        Some(Aspect::DeletedRows.of_file(&self.ours.location, &what))
    }

    /// Where only one side has a partition value, the other's readers take the file's own values.
    fn partition_value(
        &self,
        field: &Field,
        column: Option<&FileColumn>,
    ) -> Result<Option<String>> {
        let show = |value: &Option<Value>| show(value.as_ref(), &field.data_type);
        let (side, value) = match (constant(self.theirs, field), constant(self.ours, field)) {
            (Some(theirs), Some(ours)) if theirs != ours => {
                return Ok(Some(format!(
                    "is {} in the source, and {} in the mirror",
                    show(theirs),
                    show(ours)
                )));
            }
            (Some(value), None) => ("source", value),
            (None, Some(value)) => ("mirror", value),
            _ => return Ok(None),
        };
        let is_constant = |profile: &ValueSummary| match value {
            Some(value) if value.is_nan() => profile.nulls == 0 && profile.range.is_none(),
            Some(value) => {
                profile.nulls == 0 && profile.range.iter().all(|(a, b)| a == value && b == value)
            }
            None => profile.range.is_none(),
        };
        let holds = self.stated(field, column).is_some_and(|stated| is_constant(&stated))
            || is_constant(&self.read(field, column)?.0);
        Ok((!holds).then(|| {
            format!(
                "is {} by the {side}'s partition value, which the other side lacks",
                show(value)
            )
        }))
    }

    fn statistics(
        &self,
        field: &Field,
        column: Option<&FileColumn>,
        stats: &ColumnStats,
    ) -> Result<Option<String>> {
        let show = |value: &Value| show(Some(value), &field.data_type);
        let exact = self.theirs.stats.iter().find(|theirs| theirs.id == field.id);
        let pairs =
            exact.into_iter().flat_map(|e| [(&e.lower, &stats.lower), (&e.upper, &stats.upper)]);
        for (theirs, ours) in pairs.filter_map(|(theirs, ours)| theirs.as_ref().zip(ours.as_ref()))
        {
            let is_zero = |value: &Value| matches!(value, Value::Float(0.0));
            if theirs != ours && !(is_zero(theirs) && is_zero(ours)) {
                return Ok(Some(format!(
                    "has the bound {} in the mirror, and {} in the source",
                    show(ours),
                    show(theirs)
                )));
            }
        }
        if exact.is_some_and(|theirs| theirs.nans != Some(0)) && is_float_bound(stats) {
            return Ok(Some(
                "has bounds in the mirror, which Delta's readers take to rule out NaN".into(),
            ));
        }
        // No footer can contradict the statistics of a default.
        if column.is_none() && field.default.is_some() {
            return Ok(None);
        }
        let outside = |profile: &ValueSummary| {
            let (least, greatest) = profile.range.as_ref()?;
            let below =
                stats.lower.as_ref().filter(|lower| least < lower).map(|b| (least, "lower", b));
            let (value, end, bound) = below.or(stats
                .upper
                .as_ref()
                .filter(|upper| greatest > upper)
                .map(|b| (greatest, "upper", b)))?;
            Some(format!("holds {}, beyond the mirror's {end} bound {}", show(value), show(bound)))
        };
        // Java does not count the values under a null struct, so it is the rest that must agree.
        let rows = self.parquet.rows();
        let counts_right = |nulls: u64| {
            stats.nulls.is_none_or(|stated| {
                stats.values.unwrap_or(rows).checked_sub(stated) == rows.checked_sub(nulls)
            })
        };
        // Readers prune by a partition column's statistics, though they never read it from the file.
        let constant = constant(self.ours, field).map(|value| ValueSummary {
            nulls: if value.is_none() { rows } else { 0 },
            range: value
                .clone()
                .filter(|value| !value.is_nan())
                .map(|value| (value.clone(), value)),
        });
        let stated = constant.is_none().then(|| self.stated(field, column)).flatten();
        if stated.is_some_and(|stated| outside(&stated).is_none() && counts_right(stated.nulls)) {
            return Ok(None);
        }
        // Statistics may be of the live rows alone, and a footer's may be cut or absent.
        let (live, all_nulls) = match constant {
            Some(profile @ ValueSummary { nulls, .. }) => (profile, nulls),
            None => self.read(field, column)?,
        };
        let is_of_live_rows = stats.values.is_none_or(|values| values == rows)
            && match stats.nulls {
                Some(0) => live.nulls == 0,
                stated => stated == Some(rows) && live.range.is_none(),
            };
        let stated = stats.nulls.unwrap_or(0);
        let miscount = (!counts_right(all_nulls) && !is_of_live_rows).then(|| {
            format!(
                "has {all_nulls} nulls in {rows} rows, and the mirror says {stated} in {}",
                stats.values.unwrap_or(rows)
            )
        });
        Ok(outside(&live).or(miscount))
    }

    fn stated(&self, field: &Field, column: Option<&FileColumn>) -> Option<ValueSummary> {
        self.parquet.footer_summary(column?, &field.data_type)
    }

    /// The profile of the live rows, and the nulls in all.
    fn read(&self, field: &Field, column: Option<&FileColumn>) -> Result<(ValueSummary, u64)> {
        let (deleted, rows) = (&self.theirs.deleted.rows, self.parquet.rows());
        let Some(column) = column else {
            return Ok((
                ValueSummary { nulls: rows.saturating_sub(deleted.len()), range: None },
                rows,
            ));
        };
        let (mut live, mut nulls) = (ValueSummary::default(), 0);
        self.parquet.values(column, &field.data_type, |row, value| {
            nulls += u64::from(value.is_none());
            if !deleted.contains(row) {
                live.include(value);
            }
        })?;
        Ok((live, nulls))
    }
}

fn is_float_bound(stats: &ColumnStats) -> bool {
    [&stats.lower, &stats.upper].iter().any(|bound| matches!(bound, Some(Value::Float(_))))
}

fn constant<'a>(file: &'a DataFile, field: &Field) -> Option<&'a Option<Value>> {
    file.partition.iter().find(|(id, _)| *id == field.id).map(|(_, value)| value)
}

/// A value for a message.
pub fn show(value: Option<&Value>, data_type: &DataType) -> String {
    match (value, data_type) {
        (None, _) => "null".into(),
        (Some(Value::Int(days)), DataType::Date) => {
            text::date(*days).unwrap_or(format!("day {days}"))
        }
        (Some(Value::Int(number)), _) => text::timestamp(*number, ' ')
            .filter(|_| data_type.is_timestamp())
            .unwrap_or(number.to_string()),
        (Some(Value::Decimal(number)), DataType::Decimal { scale, .. }) => {
            text::decimal(*number, *scale)
        }
        (Some(Value::Decimal(number)), _) => number.to_string(),
        (Some(Value::Bool(value)), _) => value.to_string(),
        (Some(Value::Float(value)), _) => format!("{value:?}"),
        (Some(Value::Text(text)), _) => format!("{:?}", String::from_iter(text.chars().take(80))),
        (Some(Value::Bytes(bytes)), _) => {
            format!("b\"{}\"", bytes[..bytes.len().min(40)].escape_ascii())
        }
    }
}
