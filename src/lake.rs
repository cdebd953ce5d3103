//! A set of tables to mirror.

use std::collections::HashSet;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::options::Options;
use crate::parallel;
use crate::report::Report;
use crate::server::{Listener, ServerOptions};
use crate::sql::Engine;
use crate::sync::{Context, Job, Origin};
use crate::watch::{self, Roster, Stop};

const DEFAULT_JOBS: usize = 8;

/// Tables that are mirrored with the same options. One table's failure does not stop the others.
pub struct Lake {
    jobs: Vec<Arc<Job>>,
    width: usize,
}

impl Lake {
    /// Checks the options. Each source is as on the command line.
    ///
    /// # Errors
    /// If the options make no sense, or would give two tables the same mirror or name.
    pub fn new(sources: impl IntoIterator<Item: AsRef<str>>, options: &Options) -> Result<Self> {
        let context = Arc::new(Context::new(options)?);
        let mut origins = Vec::new();
        for source in sources {
            origins.extend(Origin::named(source.as_ref(), &context)?);
        }
        let mut seen = HashSet::new();
        origins.retain(|origin| seen.insert(origin.to_string()));
        let is_one_of_many = origins.len() > 1;
        let jobs = origins
            .into_iter()
            .map(|origin| Job::new(&context, origin, is_one_of_many).map(Arc::new));
        let jobs = jobs.collect::<Result<Vec<_>>>()?;
        let mut claims = HashSet::new();
        if let Some(claim) =
            jobs.iter().flat_map(|job| job.claims()).find(|c| !claims.insert(c.clone()))
        {
            return Err(Error::Usage(format!(
                "two sources would both become {claim}. Use --name NS.*, and mirror tables whose \
                 directories have the same name in separate runs"
            )));
        }
        Ok(Self { jobs, width: options.jobs.map_or(DEFAULT_JOBS, usize::from) })
    }

    /// Syncs each table once. `progress` gets each report as soon as it is ready.
    pub fn sync(&self, progress: impl Fn(&Report) + Sync) -> Vec<Report> {
        let reports = parallel::map(&self.jobs, self.width, |job| {
            let report = job.sync();
            progress(&report);
            Ok(report)
        });
        reports.unwrap_or_default()
    }

    /// Syncs each table whenever it changes, until `stop` is triggered. `progress` gets a table's
    /// first report, and each later one that has news.
    pub fn watch(&self, stop: &Stop, progress: impl Fn(&Report) + Sync) {
        watch::run(&self.jobs, self.width, stop, &progress);
    }

    /// Watches, and answers as a read-only Iceberg REST catalog of the Iceberg mirrors.
    ///
    /// # Errors
    /// If the server cannot start.
    pub fn serve(
        &self,
        server: &ServerOptions,
        stop: &Stop,
        progress: impl Fn(&Report) + Sync,
    ) -> Result<()> {
        let mut names = HashSet::new();
        if let Some(name) = self
            .jobs
            .iter()
            .map(|job| job.name().to_string())
            .find(|name| !names.insert(name.clone()))
        {
            return Err(Error::Usage(format!(
                "two sources would both be served as {name}. Serve them apart"
            )));
        }
        let listener = Listener::bind(server)?;
        // A client that saw a listing without the mirrors that exist might drop its tables.
        parallel::map(&self.jobs, self.width, |job| Ok(job.look().is_ok()))?;
        let _server = listener.answer(&Arc::new(Roster::new(&self.jobs)))?;
        self.watch(stop, progress);
        Ok(())
    }

    /// For each source, the statements that let `engine` read its mirror.
    pub fn sql(&self, engine: Engine) -> Vec<(String, Result<Vec<String>>)> {
        parallel::map(&self.jobs, self.width, |job| Ok((job.source(), job.sql(engine))))
            .unwrap_or_default()
    }
}
