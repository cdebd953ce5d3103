//! A table to mirror, and one sync of it from start to end.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::idle::Idle;
use super::pass::Pass;
use super::published::{Published, Served};
use super::route::Route;
use super::{Context, Origin, Record, status};
use crate::catalog::{Client, TableName};
use crate::error::{Error, Result};
use crate::format::Commit;
use crate::format::delta::{self, DeltaMirror};
use crate::format::iceberg::IcebergMirror;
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
    record: Mutex<Record>,
    idle: Idle,
}

impl Job {
    /// `below` is the mirror's path under the target, if the target is for several tables.
    pub(super) fn new(context: &Arc<Context>, origin: Origin, below: Option<&str>) -> Result<Self> {
        let own_name = origin.own_name();
        let target = context.target.as_ref().map(|target| {
            below.map_or_else(|| target.clone(), |below| format!("{target}/{below}"))
        });
        let name = match (&context.options.name, &origin) {
            (Some(name), _) => TableName::parse(name, own_name)?,
            (None, Origin::Catalog(name)) => name.clone(),
            (None, _) => {
                TableName { namespace: vec!["default".into()], table: own_name.to_owned() }
            }
        };
        let (rebuild, (served, record, idle)) =
            (context.options.rebuild.into(), Default::default());
        Ok(Self { context: context.clone(), target, name, origin, rebuild, served, record, idle })
    }

    pub fn source(&self) -> String {
        self.origin.to_string()
    }

    /// Its name in a catalog.
    pub fn name(&self) -> TableName {
        self.name.clone()
    }

    /// The directory and the name that no other table may have. Names count if it is published, or
    /// if all tables are being served.
    pub fn claims(&self, serves: bool) -> impl Iterator<Item = String> + use<> {
        let name = self
            .context
            .catalog
            .as_ref()
            .map(|catalog| format!("{} in {}", self.name, catalog.url));
        [self.target.clone(), name, serves.then(|| self.name.to_string())].into_iter().flatten()
    }

    /// The newest head of ours that an Iceberg mirror was seen to have.
    pub fn served(&self) -> Option<Served> {
        lock(&self.served).clone()
    }

    pub fn last_report(&self) -> Option<Report> {
        lock(&self.record).last.clone()
    }

    pub fn record(&self) -> Record {
        lock(&self.record).clone()
    }

    /// Prepares [`Job::may_have_changed`], after a sync.
    pub fn arm(&self) {
        let has_failed = lock(&self.record).failures_in_a_row > 0;
        self.idle.arm(&self.context, &self.origin, has_failed);
    }

    /// False only if two requests, or one to a catalog, show the source as the last sync saw it.
    pub fn may_have_changed(&self) -> bool {
        let is_idle = self.idle.holds(&self.context, &self.origin);
        if is_idle {
            lock(&self.record).confirm();
        }
        !is_idle
    }

    /// The local directories in which the source's commits may appear.
    pub fn commit_directories(&self) -> Vec<PathBuf> {
        // A mirror in the source's own directory has the files in `metadata`.
        let is_in_place = self.target.as_deref() == self.origin.directory()
            && self.context.options.to != Some(Format::Delta);
        let root = self.origin.directory().into_iter();
        let directories =
            root.flat_map(|root| [delta::log_directory(root), format!("{root}/metadata")]);
        directories
            .take(if is_in_place { 1 } else { 2 })
            .filter_map(|directory| location::local_path(&directory).map(PathBuf::from))
            .collect()
    }

    pub fn poll_interval(&self) -> Option<Duration> {
        self.context.options.poll_interval
    }

    pub fn sync(&self) -> Report {
        let (mut report, began) = (Report::new(&self.source()), Instant::now());
        lock(&self.record).begin();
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
        lock(&self.record).end(&report, began.elapsed());
        report
    }

    /// Opens the mirror without syncing.
    pub fn look(&self) -> Result<(Route<'_>, Box<dyn Published>)> {
        let mut route = Route::find(&self.context, &self.origin, self.target.as_deref())?;
        let mirror: Box<dyn Published> = match route.format {
            Format::Iceberg => Box::new(self.open::<IcebergMirror>(&route)?),
            Format::Delta => Box::new(self.open::<DeltaMirror>(&route)?),
        };
        route.respell(mirror.state());
        Ok((route, mirror))
    }

    /// The report that `describe` makes of the mirror as it is.
    pub fn inspect(
        &self,
        describe: impl FnOnce(&Route<'_>, &dyn Published, &mut Report) -> Result<()>,
    ) -> Report {
        let mut report = Report::new(&self.source());
        let outcome = contain(|| {
            let (route, mirror) = self.look()?;
            (report.format, report.mirror) = (Some(route.format), Some(route.mirror.clone()));
            describe(&route, &*mirror, &mut report)
        });
        outcome.err().into_iter().for_each(|error| report.stop(error));
        report
    }

    /// The mirror's position, lag and findings, and the catalog's position.
    pub fn status(&self) -> Report {
        self.inspect(|route, mirror, report| {
            if let Err(error) = status::describe(route, mirror, report) {
                report.stop(error);
            }
            if let Some(catalog) = self.catalog().filter(|_| route.format == Format::Iceberg) {
                report.catalog_position = crate::catalog::position(catalog, &self.name)?;
            }
            Ok(())
        })
    }

    /// The catalog that it is published to.
    pub fn catalog(&self) -> Option<&Client> {
        self.context.catalog.as_deref()
    }

    pub fn sql(&self, engine: Engine) -> Result<Vec<String>> {
        let (route, opened) = self.look()?;
        route.held(&*opened)?;
        let Route { format, root: source, mirror, .. } = &route;
        let head = &self.served().map(|served| served.file).unwrap_or_default();
        let catalog = self.catalog().filter(|_| *format == Format::Iceberg);
        Ok(sql::statements(
            engine,
            &Attachment { format: *format, source, mirror, head, name: &self.name, catalog },
        ))
    }

    fn open<M: Published>(&self, route: &Route<'_>) -> Result<M> {
        let mut mirror = M::open(route.mirror_storage(), &route.mirror);
        let (is_occupied, is_absent) = (
            matches!(mirror, Err(Error::Refused(_))),
            mirror.as_ref().is_ok_and(|m| m.state().is_none()),
        );
        if self.context.options.takeover && (is_occupied || is_absent) {
            mirror = M::taking_over(route, is_occupied)?.map_or(mirror, Ok);
        }
        let mirror = mirror?;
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
            let should_tidy = pass.should_tidy;
            self.idle.saw(pass.sentinel);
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
            // Only now: until it is in step, the catalog's copy names files that the mirror has expired.
            if should_tidy
                && report.error.is_none()
                && let Err(error) = mirror.tidy()
            {
                tracing::warn!(
                    "housekeeping of {} failed, and is left for later: {error}",
                    route.mirror
                );
            }
            return Ok(());
        }
        let mirror = &route.mirror;
        Err(Error::Failed(format!(
            "other processes committed to {mirror} first, {STALLS} times. Try again"
        )))
    }
}
