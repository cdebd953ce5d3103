//! A table to mirror, and one sync of it from start to end.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::pass::Pass;
use super::route::Route;
use super::{Context, Origin};
use crate::catalog::{self, TableName};
use crate::error::{Error, Result};
use crate::format::delta::{self, DeltaMirror};
use crate::format::iceberg::IcebergMirror;
use crate::format::{Commit, Mirror};
use crate::model::Format;
use crate::parallel::contain;
use crate::report::{Report, Status};
use crate::storage::{Storage, location};

/// Each lost race means that another process has moved the mirror on, so few are lost in a row.
const RACES: usize = 20;

pub struct Job {
    context: Arc<Context>,
    origin: Origin,
    target: Option<String>,
    name: Option<TableName>,
    /// `--rebuild` is for one restart, not for one at every sync of a watcher.
    rebuild: AtomicBool,
}

/// A mirror of one format, as a job opens and publishes it.
trait Published: Mirror + Sized {
    fn open(storage: &Storage, root: &str) -> Result<Self>;

    /// Brings the catalog into step with what is committed. False if nothing is.
    fn publish(
        &self,
        client: &catalog::Client,
        name: &TableName,
        storage: &Storage,
    ) -> Result<bool>;
}

impl Published for IcebergMirror {
    fn open(storage: &Storage, root: &str) -> Result<Self> {
        Self::open(storage, root)
    }

    fn publish(
        &self,
        client: &catalog::Client,
        name: &TableName,
        storage: &Storage,
    ) -> Result<bool> {
        let published =
            self.committed().map(|metadata| catalog::publish(client, name, metadata, storage));
        Ok(published.transpose()?.is_some())
    }
}

impl Published for DeltaMirror {
    fn open(storage: &Storage, root: &str) -> Result<Self> {
        Self::open(storage, root)
    }

    fn publish(&self, _: &catalog::Client, _: &TableName, _: &Storage) -> Result<bool> {
        Err(Error::Failed(
            "an Iceberg catalog takes no Delta mirror. Pass --to iceberg, or leave --catalog out"
                .into(),
        ))
    }
}

impl Job {
    pub fn new(context: &Arc<Context>, origin: Origin, is_one_of_many: bool) -> Result<Self> {
        let own_name = origin.own_name();
        let target = context.target.as_ref().map(|target| match is_one_of_many {
            true => format!("{target}/{}", location::segment(own_name)),
            false => target.clone(),
        });
        let name = context.options.name.as_ref().map(|name| TableName::parse(name, own_name));
        let rebuild = context.options.rebuild.into();
        Ok(Self { context: context.clone(), target, name: name.transpose()?, origin, rebuild })
    }

    /// The directory and the name that no other table may be given.
    pub fn claims(&self) -> impl Iterator<Item = String> {
        self.target.clone().into_iter().chain(self.name.as_ref().map(TableName::to_string))
    }

    /// The local directories in which the source's commits may appear.
    pub fn commit_directories(&self) -> Vec<PathBuf> {
        let root = self.origin.directory().into_iter();
        let directories =
            root.flat_map(|root| [delta::log_directory(root), format!("{root}/metadata")]);
        directories
            .filter_map(|directory| location::local_path(&directory).map(PathBuf::from))
            .collect()
    }

    pub fn poll_interval(&self) -> Option<Duration> {
        self.context.options.poll_interval
    }

    pub fn sync(&self) -> Report {
        let mut report = Report::new(&self.origin.to_string());
        let outcome = contain(|| {
            let route = Route::find(&self.context, &self.origin, self.target.as_deref())?;
            report.format = Some(route.format);
            match route.format {
                Format::Iceberg => self.sync_to::<IcebergMirror>(route, &mut report),
                Format::Delta => self.sync_to::<DeltaMirror>(route, &mut report),
            }
        });
        if let Err(error) = outcome {
            report.stop(error);
        }
        report
    }

    fn sync_to<M: Published>(&self, mut route: Route<'_>, report: &mut Report) -> Result<()> {
        let context = &*self.context;
        for _ in 0..RACES {
            report.mirror = Some(route.mirror.clone());
            route.check_vacancy()?;
            let mut mirror = M::open(route.mirror_storage(), &route.mirror)?;
            if route.respell(mirror.state()) {
                continue;
            }
            let publish = |mirror: &M| match (&context.catalog, &self.name) {
                (Some(client), Some(name))
                    if !context.options.dry_run && mirror.foreign_head().is_none() =>
                {
                    Ok(mirror
                        .publish(client, name, route.mirror_storage())?
                        .then(|| name.to_string()))
                }
                _ => Ok::<_, Error>(None),
            };
            let mut pass = Pass::new(context, &route, self.rebuild.load(Relaxed), report);
            // A catalog that misses a step catches up at the end, where its failure is reported.
            let is_up = AtomicBool::new(true);
            let outcome = pass.run(&mut mirror, |m| {
                is_up.store(is_up.load(Relaxed) && publish(m).is_ok(), Relaxed)
            });
            if report.commits > 0 && !context.options.dry_run {
                report.status = Status::Synced;
                self.rebuild.store(false, Relaxed);
            }
            match outcome {
                Ok(Commit::Conflict) => continue,
                Ok(Commit::Done) => {}
                Err(error) => report.stop(error),
            }
            report.published = publish(&mirror)?;
            return Ok(());
        }
        let mirror = &route.mirror;
        Err(Error::Failed(format!(
            "other processes committed to {mirror} first, {RACES} times. Try again"
        )))
    }
}
