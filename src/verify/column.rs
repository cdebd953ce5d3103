//! Checks the partition value and the statistics that the mirror gives one column of one file.
//!
//! The file's footer is consulted first. Its values are read only if the footer leaves a doubt.

use super::display::{display, display_nullable};
use crate::error::Result;
use crate::format::Capabilities;
use crate::model::{ColumnStats, DataFile, DataType, Field, FileColumn, Value};
use crate::parquet_file::{ParquetFile, ValueSummary};

/// Whether Spark answers MIN and MAX of this type from the mirror's bounds.
pub fn needs_exact_bounds(data_type: &DataType, mirror: Capabilities) -> bool {
    mirror.needs_exact_bounds
        && matches!(
            data_type,
            DataType::Int | DataType::Long | DataType::Date | DataType::Float | DataType::Double
        )
}

/// Each problem that it finds is the rest of the sentence "column NAME ...".
pub struct ColumnComparison<'a> {
    pub field: &'a Field,
    /// `None` if the file lacks the column.
    pub column: Option<&'a FileColumn>,
    pub source: &'a DataFile,
    pub mirror: &'a DataFile,
    pub parquet: &'a ParquetFile,
}

/// What a column really holds.
struct Contents {
    live: ValueSummary,
    /// The nulls in all rows, deleted ones included.
    all_nulls: u64,
}

impl ColumnComparison<'_> {
    pub fn partition_problem(&self) -> Result<Option<String>> {
        let display = |value| display_nullable(value, &self.field.data_type);
        let in_source = self.partition_value(self.source);
        let in_mirror = self.partition_value(self.mirror);
        let (side, value) = match (in_source, in_mirror) {
            (Some(source), Some(mirror)) if source != mirror => {
                let (source, mirror) = (display(source), display(mirror));
                return Ok(Some(format!("is {source} in the source, and {mirror} in the mirror")));
            }
            (Some(value), None) => ("only in the source", value),
            (None, Some(value)) => ("only in the mirror", value),
            // Spark writes an empty string to the file, and null as its partition value.
            (Some(None), Some(_)) if self.field.data_type == DataType::String => return Ok(None),
            (Some(value), Some(_)) if self.column.is_some() => ("in both tables", value),
            _ => return Ok(None),
        };
        // Some readers take the file's own values, so those must all be this one.
        if self.footer_summary().is_some_and(|footer| holds_only(&footer, value))
            || holds_only(&self.read_contents()?.live, value)
        {
            return Ok(None);
        }
        Ok(Some(format!(
            "has the partition value {} {side}, and the file holds other values",
            display(value)
        )))
    }

    pub fn statistics_problem(&self) -> Result<Option<String>> {
        let Some(stats) = self.mirror.column_stats(self.field.id) else { return Ok(None) };
        if let Some(problem) = self.inexact_bound(stats) {
            return Ok(Some(problem));
        }
        // A file cannot contradict the statistics of a default, which it does not store.
        if self.column.is_none() && self.field.default.is_some() {
            return Ok(None);
        }
        let contents = if let Some(value) = self.partition_value(self.mirror) {
            // Readers prune by a partition column's statistics too, but never read it from the file.
            Contents::of_constant(value, self.parquet.rows())
        } else if self.footer_confirms(stats) {
            return Ok(None);
        } else {
            // A footer's bounds may be truncated or absent, and they cover deleted rows too.
            self.read_contents()?
        };
        Ok(self
            .value_out_of_bounds(stats, &contents.live)
            .or_else(|| self.miscount(stats, &contents)))
    }

    /// `None` if the entry has no partition value for the column, and `Some(None)` if that is null.
    fn partition_value<'f>(&self, file: &'f DataFile) -> Option<Option<&'f Value>> {
        let (_, value) = file.partition.iter().find(|(id, _)| *id == self.field.id)?;
        Some(value.as_ref())
    }

    /// The source's entry has statistics only for the columns that [`needs_exact_bounds`] selects.
    fn inexact_bound(&self, stats: &ColumnStats) -> Option<String> {
        let exact = self.source.column_stats(self.field.id)?;
        for bounds in [(&exact.lower, &stats.lower), (&exact.upper, &stats.upper)] {
            if let (Some(source), Some(mirror)) = bounds
                && !is_same_bound(source, mirror)
            {
                return Some(format!(
                    "has the bound {} in the mirror, and {} in the source",
                    display(mirror, &self.field.data_type),
                    display(source, &self.field.data_type)
                ));
            }
        }
        if exact.nans != Some(0) && has_float_bound(stats) {
            let problem = "may hold NaN, but has bounds in the mirror, \
                           which Delta's readers take to rule out NaN";
            return Some(problem.to_owned());
        }
        None
    }

    fn footer_confirms(&self, stats: &ColumnStats) -> bool {
        self.footer_summary().is_some_and(|footer| {
            self.value_out_of_bounds(stats, &footer).is_none()
                && counts_agree(stats, self.parquet.rows(), footer.nulls)
        })
    }

    fn value_out_of_bounds(&self, stats: &ColumnStats, values: &ValueSummary) -> Option<String> {
        let (least, greatest) = values.range.as_ref()?;
        let describe = |value, end: &str, bound| {
            let [value, bound] = [value, bound].map(|it| display(it, &self.field.data_type));
            format!("holds {value}, beyond the mirror's {end} bound {bound}")
        };
        match (&stats.lower, &stats.upper) {
            (Some(lower), _) if least < lower => Some(describe(least, "lower", lower)),
            (_, Some(upper)) if greatest > upper => Some(describe(greatest, "upper", upper)),
            _ => None,
        }
    }

    fn miscount(&self, stats: &ColumnStats, contents: &Contents) -> Option<String> {
        let rows = self.parquet.rows();
        if counts_agree(stats, rows, contents.all_nulls)
            || counts_describe_live_rows(stats, rows, &contents.live)
        {
            return None;
        }
        Some(format!(
            "has {} nulls in {rows} rows, and the mirror says {} in {}",
            contents.all_nulls,
            stats.nulls.unwrap_or(0),
            stats.values.unwrap_or(rows)
        ))
    }

    fn footer_summary(&self) -> Option<ValueSummary> {
        self.parquet.footer_summary(self.column?, &self.field.data_type)
    }

    fn read_contents(&self) -> Result<Contents> {
        let deleted = &self.source.deleted.rows;
        let Some(column) = self.column else {
            let rows = self.parquet.rows();
            let live = ValueSummary { nulls: rows.saturating_sub(deleted.len()), range: None };
            return Ok(Contents { live, all_nulls: rows });
        };
        let mut contents = Contents { live: ValueSummary::default(), all_nulls: 0 };
        self.parquet.values(column, &self.field.data_type, |row, value| {
            contents.all_nulls += u64::from(value.is_none());
            if !deleted.contains(row) {
                contents.live.include(value);
            }
        })?;
        Ok(contents)
    }
}

impl Contents {
    fn of_constant(value: Option<&Value>, rows: u64) -> Self {
        let nulls = if value.is_none() { rows } else { 0 };
        let range =
            value.filter(|value| !value.is_nan()).map(|value| (value.clone(), value.clone()));
        Self { live: ValueSummary { nulls, range }, all_nulls: nulls }
    }
}

/// Whether every row has this value, where `None` is null.
fn holds_only(summary: &ValueSummary, value: Option<&Value>) -> bool {
    let Some(value) = value else { return summary.range.is_none() };
    let is_only_value = match &summary.range {
        Some((least, greatest)) => !value.is_nan() && least == value && greatest == value,
        None => true,
    };
    summary.nulls == 0 && is_only_value
}

/// The two zeros count as the same bound.
fn is_same_bound(a: &Value, b: &Value) -> bool {
    a == b || matches!((a, b), (Value::Float(0.0), Value::Float(0.0)))
}

fn has_float_bound(stats: &ColumnStats) -> bool {
    [&stats.lower, &stats.upper].iter().any(|bound| matches!(bound, Some(Value::Float(_))))
}

/// Compares the number of values that are not null. The counts themselves may differ, because
/// Iceberg's Java writer leaves the rows of a null struct out of both.
fn counts_agree(stats: &ColumnStats, rows: u64, nulls: u64) -> bool {
    let Some(stated_nulls) = stats.nulls else { return true };
    stats.values.unwrap_or(rows).checked_sub(stated_nulls) == rows.checked_sub(nulls)
}

/// Statistics may say "no nulls" or "only nulls" about the live rows alone.
fn counts_describe_live_rows(stats: &ColumnStats, rows: u64, live: &ValueSummary) -> bool {
    if stats.values.is_some_and(|values| values != rows) {
        return false;
    }
    match stats.nulls {
        Some(0) => live.nulls == 0,
        Some(nulls) => nulls == rows && live.range.is_none(),
        None => false,
    }
}
