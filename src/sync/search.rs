//! Finds the tables that a user's sources stand for.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::context::{Connections, Context};
use super::walk::tables_below;
use super::{Job, Origin};
use crate::catalog::TableName;
use crate::check::rules;
use crate::error::{Error, Result};
use crate::format::iceberg::metadata::is_metadata_file;
use crate::options::{Options, Shard};
use crate::report::{Report, Status};
use crate::storage::location;

const DEFAULT_JOBS: usize = 8;
const SEARCH_INTERVAL: Duration = Duration::from_secs(30);

/// A source that stands for whichever tables are there at the time.
enum Pattern {
    Below(String),
    Namespace(Vec<String>),
}

#[derive(Default)]
pub struct Search {
    named: Vec<Arc<Job>>,
    patterns: Vec<(Arc<Context>, Pattern)>,
    /// What the named tables have taken: their sources, targets and names.
    claims: HashSet<String>,
    connections: Connections,
    jobs: Option<usize>,
    shard: Option<Shard>,
}

pub struct Found {
    pub jobs: Vec<Arc<Job>>,
    pub failures: Vec<Report>,
    /// False if a listing failed, so that a table that was not found may still be there.
    pub is_complete: bool,
}

fn clash(claim: &str) -> String {
    format!(
        "two sources would both become {claim}. Use --name NS.*, and give tables whose directories have the \
         same name their own names in a config file"
    )
}

impl Search {
    pub fn add(&mut self, sources: &[String], options: &Options) -> Result<()> {
        let context = Arc::new(Context::new(options, &mut self.connections)?);
        self.jobs = options.jobs.map(usize::from).or(self.jobs);
        self.shard = options.shard.or(self.shard);
        let mut origins = Vec::new();
        for source in sources {
            let pattern = if options.source_catalog.is_some() {
                match TableName::parse(source, "*")? {
                    name if name.table == "*" => Pattern::Namespace(name.namespace),
                    name => {
                        origins.push(Origin::Catalog(name));
                        continue;
                    }
                }
            } else {
                let location = location::from_user(source)?;
                context.storage.trust(&location);
                if is_metadata_file(&location) || !options.recursive {
                    origins.push(if is_metadata_file(&location) {
                        Origin::MetadataFile(location)
                    } else {
                        Origin::Directory(location)
                    });
                    continue;
                }
                Pattern::Below(location)
            };
            if let Some(name) = options.name.as_ref().filter(|name| !name.ends_with(".*")) {
                return Err(Error::Usage(format!(
                    "{source} may stand for many tables, and {name} names one. Use --name NS.*"
                )));
            }
            self.patterns.push((context.clone(), pattern));
        }
        origins.retain(|origin| {
            self.claims.insert(format!("source {origin} {:?} {:?}", options.to, options.target))
        });
        let is_one_of_many = origins.len() > 1 || options.target_is_parent;
        for origin in origins {
            let below = is_one_of_many.then(|| location::segment(origin.own_name()));
            let job = Job::new(&context, origin, below.as_deref())?;
            if let Some(claim) = job.claims(false).find(|claim| !self.claims.insert(claim.clone()))
            {
                return Err(Error::Usage(clash(&claim)));
            }
            self.named.push(job.into());
        }
        Ok(())
    }

    /// Refuses named tables that could not be served side by side.
    pub fn check_names(&self) -> Result<()> {
        let mut names = HashSet::new();
        let twice = self
            .named
            .iter()
            .map(|job| job.name().to_string())
            .find(|name| !names.insert(name.clone()));
        twice.map_or(Ok(()), |name| Err(Error::Usage(clash(&name))))
    }

    pub fn width(&self) -> usize {
        self.jobs.unwrap_or(DEFAULT_JOBS)
    }

    /// How often to search again, if that can find other tables.
    pub fn interval(&self) -> Option<Duration> {
        self.patterns
            .iter()
            .map(|(context, _)| context.options.poll_interval.unwrap_or(SEARCH_INTERVAL))
            .min()
    }

    /// The tables that there are now. Those that are `known` keep their jobs and their names, and
    /// are not probed again while they sync. With `serves`, every table needs a name of its own.
    pub fn run(&self, known: &[Arc<Job>], serves: bool) -> Found {
        let known: HashMap<_, _> = known.iter().map(|job| (job.source(), job)).collect();
        let mut found = Found { jobs: self.named.clone(), failures: Vec::new(), is_complete: true };
        let mut sources: HashSet<_> = self.named.iter().map(|job| job.source()).collect();
        let is_sound = |report: Report| {
            report.status != Status::Failed
                && report.findings.iter().all(|f| f.code != rules::SOURCE_IS_MIRROR.code)
        };
        let sound = known.iter().filter(|(_, job)| job.last_report().is_none_or(is_sound));
        let sound: HashSet<_> = sound.map(|(source, _)| source.as_str()).collect();
        let mut candidates = Vec::new();
        for (context, pattern) in &self.patterns {
            let job =
                |(origin, below): (Origin, Option<String>)| match known.get(&origin.to_string()) {
                    Some(job) => Ok(Arc::clone(job)),
                    None => Job::new(context, origin, below.as_deref()).map(Arc::new),
                };
            let tables = pattern.tables(context, &sound);
            match tables.and_then(|tables| tables.into_iter().map(job).collect::<Result<Vec<_>>>())
            {
                Ok(jobs) if jobs.is_empty() => tracing::warn!("{pattern} holds no table"),
                Ok(jobs) => {
                    candidates.extend(jobs.into_iter().filter(|job| sources.insert(job.source())))
                }
                Err(error) => {
                    found.is_complete = false;
                    found.failures.push(Report::stopped(&pattern.to_string(), error));
                }
            }
        }
        candidates.sort_by_cached_key(|job| (!known.contains_key(&job.source()), job.source()));
        let mut claims: HashSet<_> = self.named.iter().flat_map(|job| job.claims(serves)).collect();
        let is_ours = |job: &Arc<Job>| {
            self.shard.is_none_or(|shard| shard.holds(&location::comparable(&job.source())))
        };
        for job in candidates {
            let taken = job.claims(serves).find(|claim| !claims.insert(claim.clone()));
            match taken.filter(|_| is_ours(&job)) {
                Some(claim) => found
                    .failures
                    .push(Report::stopped(&job.source(), Error::Failed(clash(&claim)))),
                None => found.jobs.push(job),
            }
        }
        found.jobs.retain(is_ours);
        found
    }
}

impl Pattern {
    /// Each table, with its mirror's path below a shared target.
    fn tables(
        &self,
        context: &Context,
        known: &HashSet<&str>,
    ) -> Result<Vec<(Origin, Option<String>)>> {
        match (self, &context.source_catalog) {
            (Self::Namespace(namespace), Some(catalog)) => {
                let names = catalog.tables(namespace)?.into_iter();
                Ok(names
                    .map(|name| (location::segment(&name.table), name))
                    .map(|(below, name)| (Origin::Catalog(name), Some(below)))
                    .collect())
            }
            (Self::Below(root), _) => {
                let tables =
                    tables_below(&context.storage, root, context.target.as_deref(), known)?
                        .into_iter();
                let below = |table: &String| location::below(root, table).map(str::to_owned);
                Ok(tables
                    .map(|table| (below(&table), table))
                    .map(|(below, table)| (Origin::Directory(table), below))
                    .collect())
            }
            (Self::Namespace(_), None) => Ok(Vec::new()),
        }
    }
}

impl std::fmt::Display for Pattern {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Below(root) => f.write_str(root),
            Self::Namespace(namespace) => write!(f, "{}.*", namespace.join(".")),
        }
    }
}
