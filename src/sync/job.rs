//! A table to mirror, and one sync of it from start to end.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::pass::Pass;
use super::published::{Published, Served};
use super::route::Route;
use super::{Context, Origin};
use crate::catalog::TableName;
use crate::error::{Error, Result};
use crate::format::delta::{self, DeltaMirror};
use crate::format::iceberg::IcebergMirror;
use crate::format::{Commit, Mirror};
use crate::model::Format;
use crate::parallel::{contain, lock};
use crate::report::{Report, Status};
use crate::sql::{self, Attachment, Engine};
use crate::storage::location;

/// How many races may be lost in a row to processes that do not move the mirror on.
const STALLS: usize = 20;

pub struct Job {
    context: Arc<Context>,
    origin: Origin,
    target: Option<String>,
    name: TableName,
    /// `--rebuild` is for one restart, not for one at every sync of a watcher.
    rebuild: AtomicBool,
    served: Mutex<Option<Served>>,
    last: Mutex<Option<Report>>,
}

impl Job {
    pub fn new(context: &Arc<Context>, origin: Origin, is_one_of_many: bool) -> Result<Self> {
        let own_name = origin.own_name();
        let target = context.target.as_ref().map(|target| match is_one_of_many {
            true => format!("{target}/{}", location::segment(own_name)),
            false => target.clone(),
        });
        let name = match (&context.options.name, &origin) {
            (Some(name), _) => TableName::parse(name, own_name)?,
            (None, Origin::Catalog(name)) => name.clone(),
            (None, _) => {
                TableName { namespace: vec!["default".into()], table: own_name.to_owned() }
            }
        };
        let (rebuild, served, last) =
            (context.options.rebuild.into(), Mutex::default(), Mutex::default());
        Ok(Self { context: context.clone(), target, name, origin, rebuild, served, last })
    }

    pub fn source(&self) -> String {
        self.origin.to_string()
    }

    /// Its name in a catalog.
    pub fn name(&self) -> TableName {
        self.name.clone()
    }

    /// The directory and the name that the user has given it, which no other table may have.
    pub fn claims(&self) -> impl Iterator<Item = String> {
        self.target
            .clone()
            .into_iter()
            .chain(self.context.options.name.as_ref().map(|_| self.name.to_string()))
    }

    /// The newest head of ours that an Iceberg mirror was seen to have.
    pub fn served(&self) -> Option<Served> {
        lock(&self.served).clone()
    }

    pub fn last_report(&self) -> Option<Report> {
        lock(&self.last).clone()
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
        *lock(&self.last) = Some(report.clone());
        report
    }

    /// Finds the mirror's head without syncing.
    pub fn look(&self) -> Result<Route<'_>> {
        let route = Route::find(&self.context, &self.origin, self.target.as_deref())?;
        let exists = match route.format {
            Format::Iceberg => self.open::<IcebergMirror>(&route)?.state().is_some(),
            Format::Delta => self.open::<DeltaMirror>(&route)?.state().is_some(),
        };
        let absent = || {
            Error::Failed(format!("{} has no mirror yet. Run lakemirror sync first", self.origin))
        };
        if exists { Ok(route) } else { Err(absent()) }
    }

    pub fn sql(&self, engine: Engine) -> Result<Vec<String>> {
        let Route { format, root: source, mirror, .. } = &self.look()?;
        let head = &self.served().map(|served| served.file).unwrap_or_default();
        let catalog = self.context.catalog.as_deref().filter(|_| *format == Format::Iceberg);
        Ok(sql::statements(
            engine,
            &Attachment { format: *format, source, mirror, head, name: &self.name, catalog },
        ))
    }

    fn open<M: Published>(&self, route: &Route<'_>) -> Result<M> {
        let mirror = M::open(route.mirror_storage(), &route.mirror)?;
        self.show(&mirror, route);
        Ok(mirror)
    }

    fn show(&self, mirror: &impl Published, route: &Route<'_>) {
        if let Some(head) =
            mirror.served(route.mirror_storage()).filter(|_| mirror.foreign_head().is_none())
        {
            *lock(&self.served) = Some(head);
        }
    }

    fn sync_to<M: Published>(&self, mut route: Route<'_>, report: &mut Report) -> Result<()> {
        let context = &*self.context;
        let (mut stalls, mut position) = (0, None);
        while stalls < STALLS {
            report.mirror = Some(route.mirror.clone());
            route.check_vacancy()?;
            let mut mirror: M = self.open(&route)?;
            let seen = mirror.state().map(|state| state.position.clone());
            stalls =
                if seen == std::mem::replace(&mut position, seen.clone()) { stalls + 1 } else { 0 };
            if route.respell(mirror.state()) {
                continue;
            }
            let publish = |mirror: &M| {
                self.show(mirror, &route);
                let is_wanted = !context.options.dry_run && mirror.foreign_head().is_none();
                let Some(client) = context.catalog.as_ref().filter(|_| is_wanted) else {
                    return Ok(None);
                };
                let published = mirror.publish(client, &self.name, route.mirror_storage());
                published.map(|is_there| is_there.then(|| self.name.to_string()))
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
            report.is_only_unpublished = report.error.is_none();
            report.published = publish(&mirror)?;
            return Ok(());
        }
        let mirror = &route.mirror;
        Err(Error::Failed(format!(
            "other processes committed to {mirror} first, {STALLS} times. Try again"
        )))
    }
}
