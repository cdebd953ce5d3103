//! Reads data files' footers, and corrects the source's metadata by them.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::value_facts::{ValueInspector, fact_of_column};
use crate::check::ValueChecks;
use crate::error::Result;
use crate::model::{
    DataFile, DataType, Fact, FieldId, FileColumn, FileMap, FileSchema, ParquetType, Schema,
};
use crate::parallel::lock;
use crate::parquet_file::ParquetFile;
use crate::storage::Storage;

/// Reads each footer once, however many attempts a version takes.
pub struct FooterCache<'a> {
    storage: &'a Storage,
    pub(super) schema: &'a Schema,
    values: ValueInspector<'a>,
    footers: Mutex<FileMap<Footer>>,
    /// Most files of a table have the same schema, so it is matched with the table's only once.
    matched_schemas: Mutex<HashMap<FileSchema, Arc<MatchedSchema>>>,
    read_count: AtomicU64,
}

/// What is kept of one file's footer.
#[derive(Clone)]
pub struct Footer {
    pub schema: Arc<MatchedSchema>,
    pub rows: u64,
    size: u64,
    pub facts: Box<[Fact]>,
}

/// A file's schema, matched with the table's.
pub struct MatchedSchema {
    pub file_schema: Arc<FileSchema>,
    /// The fields for which the file has a column.
    pub present: foldhash::HashSet<FieldId>,
    /// The double columns that the file stores as floats.
    stored_as_float: Vec<FieldId>,
    /// The columns whose values decide whether readers get them right.
    value_checked: Vec<(FieldId, FileColumn)>,
}

impl<'a> FooterCache<'a> {
    pub fn new(storage: &'a Storage, schema: &'a Schema, checks: ValueChecks) -> Self {
        Self {
            storage,
            schema,
            values: ValueInspector::new(schema, checks),
            footers: Mutex::default(),
            matched_schemas: Mutex::default(),
            read_count: AtomicU64::new(0),
        }
    }

    pub fn read_count(&self) -> u64 {
        self.read_count.load(Relaxed)
    }

    /// Whether a file's metadata leaves a doubt that only its footer can settle.
    pub(super) fn is_needed_for(&self, file: &DataFile) -> bool {
        // The count is also in doubt if it is zero, or if a deleted row lies beyond it.
        let row_count_is_in_doubt =
            file.rows.is_none_or(|rows| rows <= file.deleted.rows.max().unwrap_or(0));
        row_count_is_in_doubt || self.values.statistics_raise_doubt(file)
    }

    pub(super) fn get(&self, file: &DataFile) -> Result<Footer> {
        if let Some(footer) = lock(&self.footers).get(&file.id) {
            return Ok(footer.clone());
        }
        self.insert(file, &ParquetFile::open(self.storage, &file.location)?)
    }

    /// Adds the footer of a file that the caller has opened already.
    pub fn insert(&self, file: &DataFile, parquet: &ParquetFile) -> Result<Footer> {
        self.read_count.fetch_add(1, Relaxed);
        let file_schema = parquet.file_schema();
        let schema = lock(&self.matched_schemas)
            .entry(file_schema)
            .or_insert_with_key(|file_schema| Arc::new(self.match_schema(file_schema)))
            .clone();
        let mut facts = Vec::new();
        if parquet.has_arrow_views() {
            facts.push(Fact::ArrowViews);
        }
        for (id, column) in &schema.value_checked {
            facts.extend(fact_of_column(parquet, file, *id, column)?);
        }
        let footer =
            Footer { schema, rows: parquet.rows(), size: parquet.size, facts: facts.into() };
        lock(&self.footers).insert(file.id, footer.clone());
        Ok(footer)
    }

    fn match_schema(&self, file_schema: &FileSchema) -> MatchedSchema {
        let mut matched_schema = MatchedSchema {
            file_schema: Arc::new(file_schema.clone()),
            present: foldhash::HashSet::default(),
            stored_as_float: Vec::new(),
            value_checked: Vec::new(),
        };
        file_schema.match_columns(self.schema, |matched| {
            let Some(column) = matched.column else { return };
            let field = matched.field;
            matched_schema.present.insert(field.id);
            if self.values.values_matter(&matched, column) {
                matched_schema.value_checked.push((field.id, column.clone()));
            }
            if column.parquet_type == ParquetType::Float && field.data_type == DataType::Double {
                matched_schema.stored_as_float.push(field.id);
            }
        });
        matched_schema
    }
}

impl Footer {
    /// Makes a file's metadata agree with this footer. Returns whether the metadata was wrong.
    pub(super) fn correct(&self, file: &mut DataFile) -> bool {
        let row_count_was_wrong = file.rows.is_some_and(|stated| stated != self.rows);
        let mut was_wrong = row_count_was_wrong || file.size != self.size;
        if row_count_was_wrong {
            file.stats.clear();
        }
        file.rows = Some(self.rows);
        file.size = self.size;
        file.deleted.rows.remove_range(self.rows..);
        let partition = &file.partition;
        file.stats.retain_mut(|stats| {
            // The text of a float's bound, parsed as a double, may exclude the float itself.
            if self.schema.stored_as_float.contains(&stats.id) {
                was_wrong |= stats.lower.take_if(|bound| !bound.fits_in_f32()).is_some();
                was_wrong |= stats.upper.take_if(|bound| !bound.fits_in_f32()).is_some();
            }
            // A column that the file lacks is all null, unless a partition value stands in for it.
            let can_hold =
                self.schema.present.contains(&stats.id) || stats.nulls == Some(self.rows);
            was_wrong |= !can_hold && partition.iter().all(|(id, _)| *id != stats.id);
            can_hold
        });
        was_wrong
    }
}
