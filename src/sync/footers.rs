//! Reads data files' footers, and corrects the metadata by them.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::error::Result;
use crate::model::text::MICROS_PER_DAY;
use crate::model::{
    Column, DataFile, Fact, FieldId, Format, Kind, Layout, PathKey, PathMap, Stored, Table, Value,
};
use crate::parallel::lock;
use crate::storage::{ParquetFile, Storage};

/// 1582-10-15 and 1900-01-01, before which Spark's legacy calendar differs.
const GREGORIAN_DAY: i64 = -141_427;
const MODERN_MICROS: i64 = -25_567 * MICROS_PER_DAY;
/// The microseconds whose nanoseconds fit in 64 bits.
const NANOS_RANGE: std::ops::RangeInclusive<i64> = i64::MIN / 1000..=i64::MAX / 1000;
/// INT96 has no statistics in a footer. Without any in the metadata, a column is read up to this size.
const READABLE_INT96: i64 = 4 << 20;

/// Reads each footer once, however many attempts a version takes.
pub struct Footers<'a> {
    storage: &'a Storage,
    pub table: &'a Table,
    mirror: Format,
    read: &'a AtomicU64,
    /// The least and greatest bound that gives no cause to look at a footer, for each date and timestamp.
    ordinary: Vec<(FieldId, i64, i64)>,
    /// The lists and maps of structs, if it matters whether they are ever null.
    collections: Vec<FieldId>,
    files: Mutex<PathMap<Footer>>,
    readings: Mutex<HashMap<Layout, Arc<Reading>>>,
}

#[derive(Clone)]
pub struct Footer {
    pub reading: Arc<Reading>,
    pub rows: u64,
    size: u64,
    pub facts: Box<[Fact]>,
}

/// What a layout means for the table.
pub struct Reading {
    pub layout: Arc<Layout>,
    /// The primitive fields that it holds.
    pub present: foldhash::HashSet<FieldId>,
    /// Doubles that it holds as floats.
    narrow: Vec<FieldId>,
    /// Columns whose values decide whether readers get them right.
    risky: Vec<(FieldId, Column)>,
}

impl<'a> Footers<'a> {
    pub fn new(
        storage: &'a Storage,
        table: &'a Table,
        mirror: Format,
        read: &'a AtomicU64,
    ) -> Self {
        let (mut ordinary, mut collections) = (Vec::new(), Vec::new());
        table.walk(|field, _| match &field.kind {
            _ if field.holds_structs() && mirror == Format::Iceberg => collections.push(field.id),
            Kind::Date => ordinary.push((field.id, GREGORIAN_DAY, i64::MAX)),
            kind if kind.is_timestamp() => {
                ordinary.push((field.id, MODERN_MICROS, *NANOS_RANGE.end()))
            }
            _ => {}
        });
        Self {
            storage,
            table,
            mirror,
            read,
            ordinary,
            collections,
            files: Mutex::default(),
            readings: Mutex::default(),
        }
    }

    /// Whether a file's own metadata leaves a doubt that its footer can settle.
    pub fn is_doubtful(&self, file: &DataFile) -> bool {
        let is_extreme = |(id, least, greatest): &(FieldId, i64, i64)| {
            let (lower, upper) = bounds(file, *id);
            lower.is_some_and(|lower| lower < *least)
                || upper.is_some_and(|upper| upper > *greatest)
        };
        file.rows.is_none_or(|rows| rows <= file.deleted.rows.max().unwrap_or(0))
            || self.ordinary.iter().any(is_extreme)
            || self.collections.iter().any(|id| nulls(file, *id) > Some(0))
    }

    pub fn of(&self, file: &DataFile) -> Result<Footer> {
        let known = lock(&self.files).get(&PathKey::of(&file.path)).cloned();
        known.map_or_else(|| self.learn(file, &ParquetFile::open(self.storage, &file.path)?), Ok)
    }

    /// Takes in the footer of a file that is open.
    pub fn learn(&self, file: &DataFile, parquet: &ParquetFile) -> Result<Footer> {
        self.read.fetch_add(1, Relaxed);
        let mut readings = lock(&self.readings);
        let reading =
            readings.entry(parquet.layout()).or_insert_with_key(|l| self.interpret(l)).clone();
        drop(readings);
        let mut facts = Vec::from_iter(parquet.has_arrow_views().then_some(Fact::ArrowViews));
        for (id, column) in &reading.risky {
            facts.extend(value_fact(parquet, file, *id, column)?);
        }
        let footer =
            Footer { reading, rows: parquet.rows(), size: parquet.size, facts: facts.into() };
        lock(&self.files).insert(PathKey::of(&file.path), footer.clone());
        Ok(footer)
    }

    fn interpret(&self, layout: &Layout) -> Arc<Reading> {
        let (mut present, mut narrow, mut risky) =
            (foldhash::HashSet::default(), Vec::new(), Vec::new());
        layout.bind(self.table, |bound| {
            let (id, Some(column)) = (bound.field.id, bound.column) else { return };
            present.insert(id);
            match column.stored {
                _ if bound.path.len() == 1
                    && self.mirror == Format::Iceberg
                    && self.table.partition_by.contains(&bound.field.name) => {}
                _ if self.collections.contains(&id) => risky.push((id, column.clone())),
                Stored::Struct
                    if self.mirror == Format::Iceberg
                        && bound.path.iter().all(|field| field.kind == Kind::Struct)
                        && column.has_required_leaf() =>
                {
                    risky.push((id, column.clone()));
                }
                Stored::Float if bound.field.kind == Kind::Double => narrow.push(id),
                Stored::Date
                | Stored::Timestamp(_)
                | Stored::Int96
                | Stored::Unsigned { bits: 32 } => {
                    risky.push((id, column.clone()));
                }
                _ => {}
            }
        });
        Arc::new(Reading { layout: Arc::new(layout.clone()), present, narrow, risky })
    }
}

fn nulls(file: &DataFile, id: FieldId) -> Option<u64> {
    file.stats.iter().find(|stats| stats.id == id)?.nulls
}

fn bounds(file: &DataFile, id: FieldId) -> (Option<i64>, Option<i64>) {
    let stats = file.stats.iter().find(|stats| stats.id == id);
    let int = |bound: &Option<Value>| bound.as_ref()?.as_int();
    stats.map(|stats| (int(&stats.lower), int(&stats.upper))).unwrap_or_default()
}

fn value_fact(
    parquet: &ParquetFile,
    file: &DataFile,
    id: FieldId,
    column: &Column,
) -> Result<Option<Fact>> {
    if !column.children.is_empty() {
        let has_null = nulls(file, id) != Some(0) && parquet.has_null(column)?;
        let fact = if column.stored == Stored::Struct {
            Fact::NullOverRequired
        } else {
            Fact::NullStructs
        };
        return Ok(has_null.then_some(fact(id)));
    }
    let is_legacy = parquet.has_legacy_calendar(&column.stored);
    let logged = bounds(file, id);
    let extremes = match (&column.stored, logged.0.zip(logged.1)) {
        (Stored::Int96, Some(extremes)) => Some(extremes),
        (Stored::Int96, None) if parquet.leaf_size(column.leaf) <= READABLE_INT96 => {
            parquet.extremes(column)?
        }
        (Stored::Unsigned { .. }, _) => parquet.extremes(column)?,
        _ if is_legacy => parquet.extremes(column)?,
        _ => None,
    };
    let Some((least, greatest)) = extremes else { return Ok(None) };
    let modern = if column.stored == Stored::Date { GREGORIAN_DAY } else { MODERN_MICROS };
    Ok(match column.stored {
        Stored::Unsigned { .. } => (greatest > i32::MAX.into()).then_some(Fact::LargeUnsigned(id)),
        _ if is_legacy && least < modern => Some(Fact::LegacyCalendar(id)),
        Stored::Int96 if !NANOS_RANGE.contains(&least) || !NANOS_RANGE.contains(&greatest) => {
            Some(Fact::FarInt96(id))
        }
        _ => None,
    })
}

/// Makes a file's metadata agree with its footer. True if it said something that is not so.
pub fn correct(file: &mut DataFile, footer: &Footer) -> bool {
    let Footer { reading, rows, size, .. } = footer;
    let miscounted = file.rows.is_some_and(|stated| stated != *rows);
    let mut was_wrong = miscounted || file.size != *size;
    if miscounted {
        file.stats.clear();
    }
    (file.rows, file.size) = (Some(*rows), *size);
    file.deleted.rows.remove_range(rows..);
    let partition = &file.partition;
    file.stats.retain_mut(|stats| {
        // A float's bound that is read as a double can move past the float.
        if reading.narrow.contains(&stats.id) {
            was_wrong |= stats.lower.take_if(|bound| !bound.is_float()).is_some();
            was_wrong |= stats.upper.take_if(|bound| !bound.is_float()).is_some();
        }
        let is_present = reading.present.contains(&stats.id);
        let is_constant = || partition.iter().any(|(id, _)| *id == stats.id);
        was_wrong |= !is_present && stats.nulls != Some(*rows) && !is_constant();
        is_present || stats.nulls == Some(*rows)
    });
    was_wrong
}
