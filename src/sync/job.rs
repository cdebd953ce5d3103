//! A table to mirror, and one sync of it from start to end.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::pass::Pass;
use super::route::Route;
use super::shaping::Wishes;
use crate::catalog::{self, Client, TableName};
use crate::error::{Error, Result};
use crate::format::iceberg::IcebergMirror;
use crate::format::{Commit, Mirror};
use crate::options::{Options, Setting};
use crate::parallel::contain;
use crate::report::{Report, Status};
use crate::storage::{Storage, location};

/// Each lost race means that another process has moved the mirror on, so few are lost in a row.
const RACES: usize = 20;

/// What tables with the same options share.
pub struct Context {
    pub options: Options,
    pub(super) wishes: Wishes,
    pub(super) storage: Storage,
    target_storage: Storage,
    target: Option<String>,
    catalog: Option<Client>,
}

impl Context {
    pub fn new(options: &Options) -> Result<Self> {
        let storage = Storage::new(Setting::map(&options.storage_option))?;
        let target_storage = match (&options.target_storage_option[..], &options.target) {
            ([], _) => storage.clone(),
            (own, Some(_)) => Storage::new(Setting::map(own))?,
            (_, None) => return Err(Error::Usage("--target-storage-option needs --target".into())),
        };
        if options.catalog.is_some() && options.name.is_none() {
            return Err(Error::Usage("--catalog needs --name NS.TABLE".into()));
        }
        let connect = |url: &String| Client::new(url, Setting::map(&options.catalog_option));
        Ok(Self {
            options: options.clone(),
            wishes: Wishes::new(options)?,
            storage,
            target_storage,
            target: options.target.as_deref().map(location::from_user).transpose()?,
            catalog: options.catalog.as_ref().map(connect).transpose()?,
        })
    }
}

pub struct Job {
    context: Arc<Context>,
    pub source: String,
    target: Option<String>,
    name: Option<TableName>,
    /// `--rebuild` is for one restart, not for one at every sync of a watcher.
    rebuild: AtomicBool,
}

impl Job {
    pub fn new(context: &Arc<Context>, source: String, is_one_of_many: bool) -> Result<Self> {
        let own_name = location::parent_and_name(&source).1;
        let target = context.target.as_ref().map(|target| match is_one_of_many {
            true => format!("{target}/{own_name}"),
            false => target.clone(),
        });
        let name = context.options.name.as_ref().map(|name| TableName::parse(name, own_name));
        let rebuild = context.options.rebuild.into();
        Ok(Self { context: context.clone(), target, name: name.transpose()?, source, rebuild })
    }

    /// The directory and the name that no other table may be given.
    pub fn claims(&self) -> impl Iterator<Item = String> {
        self.target.clone().into_iter().chain(self.name.as_ref().map(TableName::to_string))
    }

    /// The local directories in which the source's commits appear.
    pub fn commit_directories(&self) -> Vec<std::path::PathBuf> {
        let log = crate::format::delta::log_directory(&self.source);
        location::local_path(&log).map(Into::into).into_iter().collect()
    }

    pub fn poll_interval(&self) -> Option<Duration> {
        self.context.options.poll_interval
    }

    pub fn sync(&self) -> Report {
        let mut report = Report::new(&self.source);
        if let Err(error) = contain(|| self.try_sync(&mut report)) {
            report.stop(error);
        }
        report
    }

    fn try_sync(&self, report: &mut Report) -> Result<()> {
        let context = &*self.context;
        let mut route = Route::find(
            &context.storage,
            &self.source,
            context.options.to,
            self.target.as_deref(),
        )?;
        (report.format, report.mirror) = (Some(route.format), Some(route.mirror.clone()));
        for _ in 0..RACES {
            route.check_vacancy(&context.target_storage)?;
            let mut mirror = IcebergMirror::open(&context.target_storage, &route.mirror)?;
            if route.respell(mirror.state()) {
                continue;
            }
            let mut pass = Pass::new(context, &route, self.rebuild.load(Relaxed), report);
            // A catalog that misses a step catches up at the end, where its failure is reported.
            let outcome = pass.run(&mut mirror, |mirror| drop(self.publish(mirror)));
            if matches!(outcome, Ok(Commit::Conflict)) {
                continue;
            }
            if report.commits > 0 && !context.options.dry_run {
                report.status = Status::Synced;
                self.rebuild.store(false, Relaxed);
            }
            if let Err(error) = outcome {
                report.stop(error);
            }
            if mirror.foreign_head().is_none() {
                report.published = self.publish(&mirror)?;
            }
            return Ok(());
        }
        let mirror = &route.mirror;
        Err(Error::Failed(format!(
            "other processes committed to {mirror} first, {RACES} times. Try again"
        )))
    }

    /// Brings the catalog, if there is one, into step with the mirror, and gives its name there.
    fn publish(&self, mirror: &IcebergMirror) -> Result<Option<String>> {
        let Context { catalog, target_storage, options, .. } = &*self.context;
        match (catalog, &self.name, mirror.committed()) {
            (Some(client), Some(name), Some(metadata)) if !options.dry_run => {
                catalog::publish(client, name, metadata, target_storage)?;
                Ok(Some(name.to_string()))
            }
            _ => Ok(None),
        }
    }
}
