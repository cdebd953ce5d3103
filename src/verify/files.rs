//! Matches the mirror's live files with the source's, and opens each.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::data_file::{Comparison, must_be_exact};
use super::schema::Tables;
use super::{Aspect, Difference, Verification};
use crate::check::rules;
use crate::discover::Route;
use crate::error::{Error, Result};
use crate::format::{Deletes, ScanScope};
use crate::format::{ScanRequest, Version};
use crate::inspect::{FileInspector, FooterCache, Sampling};
use crate::model::location;
use crate::model::{DataFile, Evidence, FileId, FileMap};
use crate::parallel::{self, lock, take};
use crate::parquet_file::ParquetFile;
use crate::storage::Storage;

/// The source's live files, each with whether the mirror has been seen to have it.
pub struct Listed(FileMap<(DataFile, AtomicBool)>);

/// What the mirror's files showed.
pub struct Seen {
    pub evidence: Evidence,
    pub files: u64,
    pub footers: u64,
}

fn key(file: &DataFile) -> FileId {
    FileId::of(&location::with_canonical_scheme(&file.location))
}

impl Listed {
    /// Only the statistics that a mirror must repeat exactly are kept. The rest would fill memory.
    pub fn read(source: &dyn Version, tables: &Tables) -> Result<Self> {
        let (mut exact, files) = (foldhash::HashSet::default(), Mutex::new(FileMap::default()));
        tables.source.walk(|field, _| {
            exact.extend(must_be_exact(&field.data_type, tables.capabilities).then_some(field.id))
        });
        source.scan(
            &ScanRequest {
                schema: &tables.source,
                scope: ScanScope::AllFiles,
                deletes: Deletes::Resolve,
            },
            &|batch| {
                for mut file in batch {
                    file.stats.retain(|stats| exact.contains(&stats.id));
                    file.stats.shrink_to_fit();
                    if let Some((twin, _)) = lock(&files).insert(key(&file), (file, false.into())) {
                        return Err(rules::DUPLICATE_FILE
                            .finding(format!("{} is listed twice", twin.location))
                            .into());
                    }
                }
                Ok(())
            },
        )?;
        Ok(Self(take(&files)))
    }

    pub fn files(&self) -> Vec<&DataFile> {
        self.0.values().map(|(file, _)| file).collect()
    }

    pub fn compare(
        &self,
        mirror: &dyn Version,
        tables: &Tables,
        route: &Route<'_>,
        found: &mut Verification,
    ) -> Result<Seen> {
        let (files, rows) = <[AtomicU64; 2]>::default().into();
        let footers = FooterCache::new(
            &route.source_storage,
            &tables.source,
            route.mirror_format.rules().value_checks(),
        );
        let (survey, shared) = (
            FileInspector::new(&footers, Sampling::All, &route.mirror_root),
            Mutex::new(&mut *found),
        );
        let compare = |ours: DataFile| -> Result<Vec<Difference>> {
            let theirs = match self.0.get(&key(&ours)) {
                None => {
                    return Ok(vec![
                        Aspect::ExtraFile
                            .of_file(&ours.location, "is in the mirror, and not in the source"),
                    ]);
                }
                Some((_, is_seen)) if is_seen.swap(true, Relaxed) => {
                    return Ok(vec![
                        Aspect::DoubledFile.of_file(&ours.location, "is in the mirror twice"),
                    ]);
                }
                Some((theirs, _)) => theirs,
            };
            let parquet = match ParquetFile::open(&route.source_storage, &theirs.location) {
                Err(error) if error.is_damage() => {
                    let file = Some(ours.location.into());
                    return Ok(vec![Difference {
                        file,
                        ..Aspect::MissingFile.differs(error.to_string())
                    }]);
                }
                opened => opened?,
            };
            let differences =
                Comparison { tables, theirs, ours: &ours, parquet: &parquet }.differences()?;
            let deleted = theirs.deleted.rows.range_cardinality(..parquet.rows());
            rows.fetch_add(parquet.rows() - deleted, Relaxed);
            let mut file = DataFile {
                id: theirs.id,
                location: theirs.location.clone(),
                partition: theirs.partition.clone(),
                ..ours
            };
            footers.insert(&file, &parquet)?;
            survey.inspect(std::slice::from_mut(&mut file)).map(|()| differences)
        };
        let scanned = mirror.scan(
            &ScanRequest {
                schema: &tables.mirror,
                scope: ScanScope::AllFiles,
                deletes: Deletes::Resolve,
            },
            &|batch| {
                files.fetch_add(batch.len() as u64, Relaxed);
                let differences =
                    parallel::map(batch, Storage::width(&route.source_root), compare)?;
                differences
                    .into_iter()
                    .flatten()
                    .for_each(|difference| lock(&shared).add(difference));
                Ok(())
            },
        );
        if damage(scanned, found)?.is_some() {
            let mut unseen: Vec<_> =
                self.0.values().filter(|(_, is_seen)| !is_seen.load(Relaxed)).collect();
            unseen.sort_by_key(|(file, _)| &file.location);
            for (file, _) in unseen {
                found.add(
                    Aspect::MissingFile
                        .of_file(&file.location, "is in the source, and not in the mirror"),
                );
            }
        }
        found.rows = rows.into_inner();
        let evidence = survey.finish(ScanScope::AllFiles)?.evidence;
        Ok(Seen { evidence, files: files.into_inner(), footers: footers.read_count() })
    }
}

/// A missing or corrupt file of the mirror is a difference. Storage that fails is not.
pub fn damage<T>(outcome: Result<T>, found: &mut Verification) -> Result<Option<T>> {
    let difference = match outcome {
        Err(Error::Missing(file)) => Aspect::Metadata.of_file(&file, "is missing from the mirror"),
        Err(error) if error.is_damage() => Aspect::Metadata.differs(error.to_string()),
        other => return other.map(Some),
    };
    if found.differences.iter().all(|known| known.message != difference.message) {
        found.add(difference);
    }
    Ok(None)
}
