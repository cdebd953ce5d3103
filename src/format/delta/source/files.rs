//! Turns `add` actions into [`DataFile`]s.

use chrono_tz::Tz;

use crate::error::{Error, Result};
use crate::format::delta::actions::Add;
use crate::format::delta::partition;
use crate::format::delta::stats::{FileStats, StatsReader};
use crate::format::{Deletes, ScanRequest, Sink};
use crate::model::{DataFile, Field, Location, Resolver, Value};
use crate::parallel;
use crate::storage::Storage;

const VECTOR_BYTES_AT_ONCE: u64 = 8 << 20;

pub struct AddConverter<'a> {
    storage: &'a Storage,
    paths: &'a Resolver,
    zone: Option<Tz>,
    partition_columns: Vec<&'a Field>,
    stats: StatsReader,
    deletes: Deletes,
}

impl<'a> AddConverter<'a> {
    pub fn new(
        storage: &'a Storage,
        paths: &'a Resolver,
        zone: Option<Tz>,
        scan: &ScanRequest<'a>,
        stats: StatsReader,
    ) -> Self {
        Self {
            storage,
            paths,
            zone,
            partition_columns: scan.schema.partition_columns().collect(),
            stats,
            deletes: scan.deletes,
        }
    }

    /// Gives the files to `sink` in parts, so that only so many deletion vectors are in memory.
    pub fn convert(
        &self,
        adds: Vec<(Location, Add<'_>)>,
        log_file: &Location,
        sink: &Sink<'_>,
    ) -> Result<()> {
        let mut part = Vec::with_capacity(adds.len());
        let mut vector_bytes = 0;
        for (location, add) in adds {
            if vector_bytes >= VECTOR_BYTES_AT_ONCE {
                sink(self.files(std::mem::take(&mut part), log_file)?)?;
                vector_bytes = 0;
            }
            vector_bytes +=
                add.deletion_vector.as_ref().map_or(0, |it| u64::from(it.size_in_bytes));
            part.push((location, add));
        }
        sink(self.files(part, log_file)?)
    }

    fn files(&self, adds: Vec<(Location, Add<'_>)>, log_file: &Location) -> Result<Vec<DataFile>> {
        let mut files = Vec::with_capacity(adds.len());
        let mut vectors = Vec::new();
        for (location, add) in adds {
            files.push(self.file(location, &add, log_file)?);
            vectors.push(add.deletion_vector.filter(|_| self.deletes == Deletes::Resolve));
        }
        let with_vectors =
            files.iter_mut().zip(vectors).filter_map(|(file, vector)| Some((file, vector?)));
        parallel::for_each(
            with_vectors,
            Storage::small_read_threads(&self.paths.root),
            |(file, vector)| {
                file.deleted.rows = vector.read(self.storage, self.paths, log_file)?;
                Ok(())
            },
        )?;
        Ok(files)
    }

    fn file(&self, location: Location, add: &Add<'_>, log_file: &Location) -> Result<DataFile> {
        let mut partition = Vec::with_capacity(self.partition_columns.len());
        for field in &self.partition_columns {
            partition.push((field.id, self.partition_value(field, add, log_file)?));
        }
        let stats =
            add.stats.as_ref().and_then(|json| self.stats.read(json, add.deletion_vector.as_ref()));
        let FileStats { rows, columns } = stats.unwrap_or_default();
        let is_also_removed = add.is_also_removed;
        Ok(DataFile {
            rows,
            is_also_removed,
            partition,
            stats: columns,
            ..DataFile::new(location, add.size)
        })
    }

    fn partition_value(
        &self,
        field: &Field,
        add: &Add<'_>,
        log_file: &Location,
    ) -> Result<Option<Value>> {
        let Some(values) = &add.partition_values else {
            let problem = format!("the add action for {} has no partitionValues", add.path);
            return Err(Error::corrupt(log_file, problem));
        };
        let name = field.physical_name();
        let exact = values.iter().find(|(key, _)| key == name);
        let in_any_case =
            || values.iter().find(|(key, _)| key.to_lowercase() == name.to_lowercase());
        match exact.or_else(in_any_case) {
            Some((_, Some(text))) => partition::parse(field, text, self.zone, log_file),
            _ => Ok(None),
        }
    }
}
