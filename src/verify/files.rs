//! Matches the mirror's live files with the source's, and opens each.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::data_file::{Comparison, must_be_exact};
use super::schema::Tables;
use super::{Aspect, Difference, Verification};
use crate::check::rules;
use crate::error::{Error, Result};
use crate::format::{Scan, Version};
use crate::model::{DataFile, Evidence, PathKey, PathMap};
use crate::parallel::{self, lock, take};
use crate::storage::{ParquetFile, Storage, location};
use crate::sync::{Footers, Route, Survey};

/// The source's live files, each with whether the mirror has been seen to have it.
pub struct Listed(PathMap<(DataFile, AtomicBool)>);

/// What the mirror's files showed.
pub struct Seen {
    pub evidence: Evidence,
    pub files: u64,
    pub footers: u64,
}

fn key(file: &DataFile) -> PathKey {
    PathKey::of(&location::comparable(&file.path))
}

impl Listed {
    /// Only the statistics that a mirror must repeat exactly are kept. The rest would fill memory.
    pub fn read(source: &dyn Version, tables: &Tables) -> Result<Self> {
        let (mut exact, files) = (foldhash::HashSet::default(), Mutex::new(PathMap::default()));
        tables.source.walk(|field, _| {
            exact.extend(must_be_exact(&field.kind, tables.format).then_some(field.id))
        });
        source.scan(&Scan { table: &tables.source, whole: true, deletes: true }, &|batch| {
            for mut file in batch {
                file.stats.retain(|stats| exact.contains(&stats.id));
                file.stats.shrink_to_fit();
                if let Some((twin, _)) = lock(&files).insert(key(&file), (file, false.into())) {
                    return Err(rules::DUPLICATE_FILE
                        .finding(format!("{} is listed twice", twin.path))
                        .into());
                }
            }
            Ok(())
        })?;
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
        let (footers_read, files, rows) = <[AtomicU64; 3]>::default().into();
        let footers = Footers::new(&route.storage, &tables.source, tables.format, &footers_read);
        let (survey, shared) =
            (Survey::new(&footers, None, &route.mirror), Mutex::new(&mut *found));
        let compare = |ours: DataFile| -> Result<Vec<Difference>> {
            let theirs = match self.0.get(&key(&ours)) {
                None => {
                    return Ok(vec![
                        Aspect::ExtraFile
                            .of_file(&ours.path, "is in the mirror, and not in the source"),
                    ]);
                }
                Some((_, is_seen)) if is_seen.swap(true, Relaxed) => {
                    return Ok(vec![
                        Aspect::DoubledFile.of_file(&ours.path, "is in the mirror twice"),
                    ]);
                }
                Some((theirs, _)) => theirs,
            };
            let parquet = match ParquetFile::open(&route.storage, &theirs.path) {
                Err(error) if error.is_damage() => {
                    let file = Some(ours.path);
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
            let mut file =
                DataFile { path: theirs.path.clone(), partition: theirs.partition.clone(), ..ours };
            footers.learn(&file, &parquet)?;
            survey.observe(std::slice::from_mut(&mut file)).map(|()| differences)
        };
        let scanned =
            mirror.scan(&Scan { table: &tables.mirror, whole: true, deletes: true }, &|batch| {
                files.fetch_add(batch.len() as u64, Relaxed);
                let differences = parallel::map(batch, Storage::width(&route.root), compare)?;
                differences
                    .into_iter()
                    .flatten()
                    .for_each(|difference| lock(&shared).add(difference));
                Ok(())
            });
        if damage(scanned, found)?.is_some() {
            let mut unseen: Vec<_> =
                self.0.values().filter(|(_, is_seen)| !is_seen.load(Relaxed)).collect();
            unseen.sort_by_key(|(file, _)| &file.path);
            for (file, _) in unseen {
                found.add(
                    Aspect::MissingFile
                        .of_file(&file.path, "is in the source, and not in the mirror"),
                );
            }
        }
        found.rows = rows.into_inner();
        let evidence = survey.finish(true)?.evidence;
        Ok(Seen { evidence, files: files.into_inner(), footers: footers_read.load(Relaxed) })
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
