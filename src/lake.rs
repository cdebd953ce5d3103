//! A set of tables to mirror.

use std::sync::Arc;

use crate::discover::{Naming, Search, SearchFailure, Table};
use crate::error::public::Error;
use crate::options::{Options, ServerOptions, VerifyOptions};
use crate::report::Report;
use crate::server::{Listener, Routes};
use crate::sql::{self, Engine};

use crate::watch::{Scheduler, Stop, Watcher};
use crate::{parallel, status, sync, verify};

type Result<T> = std::result::Result<T, Error>;

/// Tables to mirror, each with its options. One table's failure does not stop the others.
#[derive(Default)]
pub struct Lake {
    search: Search,
}

impl Lake {
    /// A lake of these sources. See [`Lake::add`].
    ///
    /// # Errors
    /// As for [`Lake::add`].
    pub fn new(sources: impl IntoIterator<Item: AsRef<str>>, options: &Options) -> Result<Self> {
        let mut lake = Self::default();
        lake.add(sources, options)?;
        Ok(lake)
    }

    /// Adds sources, each as on the command line. Nothing is read yet. `jobs` and `shard` hold for
    /// the whole lake.
    ///
    /// # Errors
    /// If the options make no sense, or would give two tables the same mirror or name.
    pub fn add(
        &mut self,
        sources: impl IntoIterator<Item: AsRef<str>>,
        options: &Options,
    ) -> Result<()> {
        let sources: Vec<_> =
            sources.into_iter().map(|source| source.as_ref().to_owned()).collect();
        Ok(self.search.add(&sources, options)?)
    }

    /// Calls `work` on each table, several at once. A source that cannot be searched goes to
    /// `on_search_failure` instead.
    fn each_table<T: Send>(
        &self,
        on_search_failure: impl Fn(Report) -> T,
        work: impl Fn(&Table) -> T + Sync,
    ) -> Vec<T> {
        let found = self.search.run(&[], Naming::Published);
        let mut results = Vec::new();
        for SearchFailure { source, error } in found.failures {
            results.push(on_search_failure(Report::of_error(source, error)));
        }
        results
            .extend(parallel::map_tables(&found.tables, self.search.jobs(), |table| work(table)));
        results
    }

    /// Has `work` report on each table, and gives each report to `progress` as soon as it is ready.
    fn report_on_each(
        &self,
        progress: impl Fn(&Report) + Sync,
        work: impl Fn(&Table) -> Report + Sync,
    ) -> Vec<Report> {
        let announce = |report| {
            progress(&report);
            report
        };
        self.each_table(announce, |table| announce(work(table)))
    }

    /// Syncs each table once. `progress` gets each report as soon as it is ready.
    pub fn sync(&self, progress: impl Fn(&Report) + Sync) -> Vec<Report> {
        self.report_on_each(progress, |table| sync::sync_table(table, &|_, _| {}).report)
    }

    /// Each mirror's position, lag and findings. Nothing is written.
    pub fn status(&self) -> Vec<Report> {
        self.report_on_each(|_| {}, status::status)
    }

    /// Checks each mirror against its source, and writes nothing. `progress` gets each report as
    /// soon as it is ready.
    ///
    /// # Errors
    /// If the options make no sense. A difference or a failure is in its table's report.
    pub fn verify(
        &self,
        options: &VerifyOptions,
        progress: impl Fn(&Report) + Sync,
    ) -> Result<Vec<Report>> {
        verify::check_options(options)?;
        Ok(self.report_on_each(progress, |table| verify::verify(table, options)))
    }

    /// For each source, the statements that let `engine` read its mirror.
    pub fn sql(&self, engine: Engine) -> Vec<(String, Result<Vec<String>>)> {
        let failed =
            |report: Report| (report.source, Err(Error::Failed(report.error.unwrap_or_default())));
        self.each_table(failed, |table| {
            (table.source.to_string(), sql::statements(table, engine).map_err(Error::from))
        })
    }

    /// Syncs each table whenever it changes, and once more when `stop` is triggered. `progress`
    /// gets a table's first report, and each later one that has news. With `server.listen`, answers
    /// health checks, metrics and notifications.
    ///
    /// # Errors
    /// If the server cannot start.
    pub fn watch(
        &self,
        server: &ServerOptions,
        stop: &Stop,
        progress: impl Fn(&Report) + Sync,
    ) -> Result<()> {
        let listener = match server.listen {
            Some(_) => Some(Listener::bind(server, Routes::Operation)?),
            None => None,
        };
        self.watch_until_stopped(listener, Naming::Published, stop, &progress)
    }

    /// Watches, and also answers as a read-only Iceberg REST catalog of the Iceberg mirrors.
    ///
    /// # Errors
    /// If the server cannot start.
    pub fn serve(
        &self,
        server: &ServerOptions,
        stop: &Stop,
        progress: impl Fn(&Report) + Sync,
    ) -> Result<()> {
        self.search.require_distinct_names()?;
        let listener = Listener::bind(server, Routes::OperationAndCatalog)?;
        self.watch_until_stopped(Some(listener), Naming::All, stop, &progress)
    }

    fn watch_until_stopped(
        &self,
        listener: Option<Listener>,
        naming: Naming,
        stop: &Stop,
        progress: &(dyn Fn(&Report) + Sync),
    ) -> Result<()> {
        let scheduler = Arc::new(Scheduler::default());
        let _server = listener.map(|listener| listener.answer(&scheduler)).transpose()?;
        Watcher::new(&self.search, &scheduler, naming, progress).run(stop);
        Ok(())
    }
}
