//! Finds the tables that a user's sources stand for.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::context::{Connections, Context};
use super::source_ref::SourceRef;
use super::table::Table;
use super::walk::tables_below;
use crate::catalog::TableName;
use crate::error::{Error, Result};
use crate::model::{Location, location};
use crate::options::{Options, Shard};
use crate::storage::parse_user_location;

const DEFAULT_JOBS: usize = 8;
const DEFAULT_SEARCH_INTERVAL: Duration = Duration::from_secs(30);

/// All of a user's sources.
#[derive(Default)]
pub struct Search {
    /// The tables that were named one by one.
    named: Vec<Arc<Table>>,
    patterns: Vec<(Arc<Context>, Pattern)>,
    /// The sources, targets and names of `named`, so that none is used twice.
    taken: HashSet<String>,
    connections: Connections,
    jobs: Option<usize>,
    shard: Option<Shard>,
}

/// A source that stands for whichever tables are there at the time of a search.
enum Pattern {
    Below(Location),
    Namespace(Vec<String>),
}

/// What one SOURCE argument turns out to be.
enum Argument {
    Table(SourceRef),
    Pattern(Pattern),
}

/// Which tables need a name that no other has.
#[derive(Clone, Copy, PartialEq)]
pub enum Naming {
    /// Those that are published to a catalog.
    Published,
    /// All of them, because `serve` offers them side by side.
    All,
}

/// A table that an earlier search found.
pub struct KnownTable {
    pub table: Arc<Table>,
    /// If it is healthy, its directory is taken to be a table without looking again.
    pub is_healthy: bool,
}

pub struct Found {
    pub tables: Vec<Arc<Table>>,
    pub failures: Vec<SearchFailure>,
    /// False if a listing failed, so that a table which was not found may still be there.
    pub is_complete: bool,
}

pub struct SearchFailure {
    pub source: String,
    pub error: Error,
}

impl Search {
    /// Adds sources that share these options. Nothing is read yet.
    pub fn add(&mut self, sources: &[String], options: &Options) -> Result<()> {
        let context = Arc::new(Context::new(options, &mut self.connections)?);
        self.jobs = options.jobs.map(usize::from).or(self.jobs);
        self.shard = options.shard.or(self.shard);
        let mut named = Vec::new();
        for text in sources {
            match parse_argument(text, &context)? {
                Argument::Table(source) => named.push(source),
                Argument::Pattern(pattern) => {
                    if let Some(name) = options.name.as_ref().filter(|name| !name.ends_with(".*")) {
                        return Err(Error::Usage(format!(
                            "{text} may stand for many tables, and {name} names one. Use --name NS.*"
                        )));
                    }
                    self.patterns.push((context.clone(), pattern));
                }
            }
        }
        // A source that is given twice for the same mirror counts once.
        named.retain(|source| {
            self.taken.insert(format!("source {source} {:?} {:?}", options.to, options.target))
        });
        let target_is_parent = named.len() > 1 || options.target_is_parent;
        for source in named {
            let subdirectory = target_is_parent.then(|| location::segment(&source.short_name()));
            let table = Table::new(&context, source, subdirectory.as_deref())?;
            if let Some(clash) = take_destinations(&table, Naming::Published, &mut self.taken) {
                return Err(Error::Usage(clash_message(&clash)));
            }
            self.named.push(table.into());
        }
        Ok(())
    }

    /// Fails if two of the named tables have the same name, so that they cannot both be served.
    pub fn require_distinct_names(&self) -> Result<()> {
        let mut names = HashSet::new();
        for table in &self.named {
            if !names.insert(table.name.to_string()) {
                return Err(Error::Usage(clash_message(&table.name.to_string())));
            }
        }
        Ok(())
    }

    /// How many tables to sync at once.
    pub fn jobs(&self) -> usize {
        self.jobs.unwrap_or(DEFAULT_JOBS)
    }

    /// How often to search again. `None` if every search finds the same tables.
    pub fn interval(&self) -> Option<Duration> {
        let intervals = self.patterns.iter().map(|(context, _)| context.options.poll_interval);
        intervals.map(|interval| interval.unwrap_or(DEFAULT_SEARCH_INTERVAL)).min()
    }

    /// The tables that there are now. A `known` table is returned as the same object, and keeps its
    /// name if a new table wants that name too.
    pub fn run(&self, known: &[KnownTable], naming: Naming) -> Found {
        let known: HashMap<_, _> =
            known.iter().map(|known| (known.table.source.to_string(), known)).collect();
        let mut found =
            Found { tables: self.named.clone(), failures: Vec::new(), is_complete: true };
        let mut sources: HashSet<_> =
            self.named.iter().map(|table| table.source.to_string()).collect();
        let mut candidates = Vec::new();
        for (context, pattern) in &self.patterns {
            match pattern.tables(context, &known) {
                Ok(tables) if tables.is_empty() => tracing::warn!("{pattern} holds no table"),
                Ok(mut tables) => {
                    tables.retain(|table| sources.insert(table.source.to_string()));
                    candidates.extend(tables);
                }
                Err(error) => {
                    found.is_complete = false;
                    found.failures.push(SearchFailure { source: pattern.to_string(), error });
                }
            }
        }
        candidates.sort_by_cached_key(|table| {
            let source = table.source.to_string();
            let is_new = !known.contains_key(&source);
            (is_new, source)
        });
        let mut taken = HashSet::new();
        for table in &self.named {
            taken.extend(destinations(table, naming));
        }
        // Other shards' tables take their names too, so that every shard sees the same clashes.
        for table in candidates {
            match take_destinations(&table, naming, &mut taken) {
                Some(clash) if self.is_in_shard(&table) => {
                    let error = Error::Precondition(clash_message(&clash));
                    found.failures.push(SearchFailure { source: table.source.to_string(), error });
                }
                _ => found.tables.push(table),
            }
        }
        found.tables.retain(|table| self.is_in_shard(table));
        found
    }

    fn is_in_shard(&self, table: &Table) -> bool {
        let source = location::with_canonical_scheme(&table.source.to_string());
        self.shard.is_none_or(|shard| shard.holds(&source))
    }
}

fn parse_argument(text: &str, context: &Context) -> Result<Argument> {
    if context.source_catalog.is_some() {
        let name = TableName::parse(text, "*")?;
        return Ok(if name.table == "*" {
            Argument::Pattern(Pattern::Namespace(name.namespace))
        } else {
            Argument::Table(SourceRef::Catalog(name))
        });
    }
    let location = parse_user_location(text)?;
    context.storage.trust(&location);
    Ok(match SourceRef::of_head_file(&location) {
        Some(source) => Argument::Table(source),
        None if context.options.recursive => Argument::Pattern(Pattern::Below(location)),
        None => Argument::Table(SourceRef::Directory(location)),
    })
}

/// The directory and the names that no other table may have.
fn destinations(table: &Table, naming: Naming) -> Vec<String> {
    let mut destinations = Vec::from_iter(table.target.as_ref().map(Location::to_string));
    if let Some(catalog) = &table.context.catalog {
        destinations.push(format!("{} in {}", table.name, catalog.url()));
    }
    if naming == Naming::All {
        destinations.push(table.name.to_string());
    }
    destinations
}

/// Adds a table's destinations to `taken`. Stops at one that is there already, and returns it.
fn take_destinations(table: &Table, naming: Naming, taken: &mut HashSet<String>) -> Option<String> {
    destinations(table, naming).into_iter().find(|destination| !taken.insert(destination.clone()))
}

fn clash_message(destination: &str) -> String {
    format!(
        "two sources would both become {destination}. Use --name NS.*, and give tables whose \
         directories have the same name their own names in a config file"
    )
}

impl Pattern {
    fn tables(
        &self,
        context: &Arc<Context>,
        known: &HashMap<String, &KnownTable>,
    ) -> Result<Vec<Arc<Table>>> {
        let table =
            |source: SourceRef, subdirectory: Option<&str>| match known.get(&source.to_string()) {
                Some(known) => Ok(known.table.clone()),
                None => Table::new(context, source, subdirectory).map(Arc::new),
            };
        let mut tables = Vec::new();
        match (self, &context.source_catalog) {
            (Self::Below(root), _) => {
                let healthy = known.values().filter(|known| known.is_healthy);
                let healthy = healthy.filter_map(|known| match &known.table.source {
                    SourceRef::Directory(directory) => Some(directory),
                    _ => None,
                });
                for directory in tables_below(
                    &context.storage,
                    root,
                    context.target.as_ref(),
                    &healthy.collect(),
                )? {
                    tables.push(table(
                        SourceRef::Directory(directory.clone()),
                        directory.path_below(root),
                    )?);
                }
            }
            (Self::Namespace(namespace), Some(catalog)) => {
                for name in catalog.for_sources()?.list(namespace)? {
                    let subdirectory = location::segment(&name.table);
                    tables.push(table(SourceRef::Catalog(name), Some(&subdirectory))?);
                }
            }
            (Self::Namespace(_), None) => {}
        }
        Ok(tables)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Below(root) => root.fmt(f),
            Self::Namespace(namespace) => write!(f, "{}.*", namespace.join(".")),
        }
    }
}
