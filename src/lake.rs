//! A set of tables to mirror.

use std::sync::Arc;

use crate::error::Result;
use crate::options::Options;
use crate::parallel;
use crate::report::Report;
use crate::server::{Listener, ServerOptions};
use crate::sql::Engine;
use crate::sync::{Job, Search};
use crate::verify::{self, VerifyOptions};
use crate::watch::{Roster, Stop, Watcher};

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
        self.search.add(&sources, options)
    }

    /// Calls `work` on each table, several at once. A search that fails has a report of its own.
    fn each<T: Send>(
        &self,
        failed: impl Fn(Report) -> T,
        work: impl Fn(&Job) -> T + Sync,
    ) -> Vec<T> {
        let found = self.search.run(&[], false);
        let mut outcomes: Vec<_> = found.failures.into_iter().map(failed).collect();
        outcomes.extend(
            parallel::map(&found.jobs, self.search.width(), |job| Ok(work(job)))
                .unwrap_or_default(),
        );
        outcomes
    }

    /// Syncs each table once. `progress` gets each report as soon as it is ready.
    pub fn sync(&self, progress: impl Fn(&Report) + Sync) -> Vec<Report> {
        let tell = |report| {
            progress(&report);
            report
        };
        self.each(tell, |job| tell(job.sync()))
    }

    /// Each mirror's position, lag and findings. Nothing is written.
    pub fn status(&self) -> Vec<Report> {
        self.each(|report| report, Job::status)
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
        options.check()?;
        let tell = |report| {
            progress(&report);
            report
        };
        Ok(self.each(tell, |job| tell(verify::table(job, options))))
    }

    /// For each source, the statements that let `engine` read its mirror.
    pub fn sql(&self, engine: Engine) -> Vec<(String, Result<Vec<String>>)> {
        let failed = |report: Report| {
            (report.source, Err(crate::Error::Failed(report.error.unwrap_or_default())))
        };
        self.each(failed, |job| (job.source(), job.sql(engine)))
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
        let listener = server.listen.as_ref().map(|_| Listener::bind(server, false)).transpose()?;
        self.run(listener, false, stop, &progress)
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
        self.search.check_names()?;
        self.run(Some(Listener::bind(server, true)?), true, stop, &progress)
    }

    fn run(
        &self,
        listener: Option<Listener>,
        serves: bool,
        stop: &Stop,
        progress: &(dyn Fn(&Report) + Sync),
    ) -> Result<()> {
        let roster = Arc::new(Roster::default());
        let _server = listener.map(|listener| listener.answer(&roster)).transpose()?;
        Watcher::new(&self.search, &roster, serves, progress).run(stop);
        Ok(())
    }
}
