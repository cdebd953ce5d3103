//! `add` actions as [`DataFile`]s.

use crate::model::Location;
use chrono_tz::Tz;
use percent_encoding::percent_decode_str;

use super::actions::Add;
use super::partition;
use super::stats::StatsReader;
use crate::error::{InFile, Result};
use crate::format::{Deletes, ScanRequest};
use crate::model::Resolver;
use crate::model::{DataFile, Field};
use crate::parallel;
use crate::storage::Storage;

/// The location of a path in `log`. The log's paths are URIs: decoded once, and `+` stays.
pub fn locate(paths: &Resolver, uri: &str, log: &Location) -> Result<Location> {
    if memchr::memchr(b'%', uri.as_bytes()).is_none() {
        return Ok(paths.locate(uri));
    }
    let path = percent_decode_str(uri).decode_utf8().in_file(log)?;
    // A colon that was encoded belongs to a name, and begins no scheme.
    match path.contains(":/") && !uri.contains(":/") {
        true => Ok(paths.locate(&format!("./{path}"))),
        false => Ok(paths.locate(&path)),
    }
}

pub struct Translator<'a> {
    storage: &'a Storage,
    paths: &'a Resolver,
    zone: Option<Tz>,
    partition_columns: Vec<&'a Field>,
    stats: StatsReader,
    wants_deletes: bool,
}

impl<'a> Translator<'a> {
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
            wants_deletes: (scan.deletes == Deletes::Resolve),
        }
    }

    pub fn files(&self, adds: Vec<(Location, Add<'_>)>, log: &Location) -> Result<Vec<DataFile>> {
        let mut files = Vec::with_capacity(adds.len());
        let mut vectors = Vec::new();
        for (path, add) in adds {
            files.push(self.file(path, &add, log)?);
            vectors.push(add.deletion_vector.filter(|_| self.wants_deletes));
        }
        let with_vectors = files.iter_mut().zip(vectors).filter_map(|(f, v)| Some((f, v?)));
        parallel::map(with_vectors, Storage::width(&self.paths.root), |(file, vector)| {
            file.deleted.rows = vector.read(self.storage, self.paths, log)?;
            Ok(())
        })?;
        Ok(files)
    }

    fn file(&self, path: Location, add: &Add<'_>, log: &Location) -> Result<DataFile> {
        let mut partition = Vec::with_capacity(self.partition_columns.len());
        for field in &self.partition_columns {
            let lacking = || format!("it gives {path} no partitionValues");
            let values = add.partition_values.as_ref().ok_or_else(lacking).in_file(log)?;
            let name = field.physical_name();
            let pair = values.iter().find(|(key, _)| key == name).or_else(|| {
                values.iter().find(|(key, _)| key.to_lowercase() == name.to_lowercase())
            });
            let text = pair.and_then(|(_, text)| text.as_deref());
            let value = text.map(|text| partition::parse(field, text, self.zone, log));
            partition.push((field.id, value.transpose()?.flatten()));
        }
        let has_vector = add.deletion_vector.is_some();
        let (rows, stats) = add
            .stats
            .as_ref()
            .and_then(|json| self.stats.read(json, has_vector))
            .unwrap_or_default();
        Ok(DataFile { rows, partition, stats, ..DataFile::new(path, add.size) })
    }
}
