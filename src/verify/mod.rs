//! Checks a mirror against its source.
//!
//! Both sides are read afresh, the mirror as if it were a source. Of the stored state only the
//! position and the user's options are believed, so a fault in the rest cannot vouch for itself.

mod data_file;
mod duckdb;
mod files;
mod schema;
mod snowflake;
mod trial;
mod verification;

pub use verification::{Aspect, Difference, FilterTrial, Verification};

use crate::check::{self, Finding, Subject, rules};
use crate::error::{Error, Result};
use crate::format::{Version, lasting};
use crate::model::{Format, Shaping, State, Table};
use crate::options::Verifier;
pub(crate) use crate::options::VerifyOptions;
use crate::report::{Lag, Report, Status};
use crate::sync::{self, Job, Published, Route};
use files::{Listed, damage};
use schema::Tables;
use trial::{Trial, Verdict};

impl VerifyOptions {
    /// Finds a mistake before any table is read.
    pub(crate) fn check(&self) -> Result<()> {
        match self.reader {
            Some(Verifier::Duckdb) => duckdb::check(&self.reader_option),
            Some(Verifier::Snowflake) => snowflake::check(&self.reader_option),
            None => Ok(()),
        }
    }

    fn read(&self, trial: &Trial<'_>) -> Result<Verdict> {
        match self.reader {
            Some(Verifier::Duckdb) => duckdb::read(trial),
            Some(Verifier::Snowflake) => snowflake::read(trial),
            None => Ok(Verdict::default()),
        }
    }
}

pub fn table(job: &Job, options: &VerifyOptions) -> Report {
    job.inspect(|route, mirror, report| {
        let held = route.held(mirror)?;
        report.position = Some(held.position.version.clone());
        let shaping = &route.shaping(Some(held))?;
        let check = Check { job, options, route, mirror, held, shaping };
        let mut found = Verification::default();
        let outcome = match check.run(report, &mut found) {
            Err(Error::Refused(findings)) => {
                findings.iter().for_each(|finding| found.add(refusal(finding)));
                report.findings.extend(findings);
                Ok(())
            }
            other => other,
        };
        report.status = match &report.lag {
            _ if !found.differences.is_empty() => Status::Differs,
            Some(lag) if lag.versions > 0 => Status::Behind,
            _ => Status::Verified,
        };
        report.verification = Some(found);
        outcome
    })
}

fn refusal(finding: &Finding) -> Difference {
    let Finding { code, message, column, files, .. } = finding;
    let difference = Aspect::Finding.differs(format!("{code}: {message}"));
    Difference { column: column.clone(), file: files.first().cloned(), ..difference }
}

struct Check<'a> {
    job: &'a Job,
    options: &'a VerifyOptions,
    route: &'a Route<'a>,
    mirror: &'a dyn Published,
    held: &'a State,
    shaping: &'a Shaping,
}

impl Check<'_> {
    fn run(&self, report: &mut Report, found: &mut Verification) -> Result<()> {
        let Self { job, route, mirror, held, shaping, .. } = *self;
        if let Some(file) = mirror.foreign_head() {
            found.add(Aspect::Metadata.of_file(&file, "was not written by lakemirror"));
            report
                .findings
                .push(rules::FOREIGN_COMMIT.finding(format!("{file} is the mirror's head")));
        }
        let (mut source, note) = route.open_source(shaping)?;
        report.findings.extend(note.into_iter().chain(route.findings()));
        let versions = source.pending(Some(&held.position), shaping.history)? as u64;
        // What is wrong with a later version is for a sync to say.
        let seconds = (versions > 0).then(|| sync::seconds_behind(&*source, Some(&held.position)));
        report.lag = Some(Lag { versions, seconds: seconds.and_then(Result::ok).unwrap_or(0) });

        let (theirs, reread) = (source.at(&held.position)?, mirror.reread()?);
        if let Some(ours) = damage(reread.version(0, None), found)? {
            self.compare(&*theirs, &*ours, report, found)?;
        }
        for (file, what) in damage(mirror.flaws(), found)?.unwrap_or_default() {
            found.add(Aspect::Metadata.of_file(&file, &what));
        }
        if let Some(catalog) = job.catalog() {
            match lasting(|| mirror.disagreement(catalog, &job.name()))? {
                Some(message) => found.add(Aspect::Catalog.differs(message)),
                None => report.published = Some(job.name().to_string()),
            }
        }
        Ok(())
    }

    /// A version's table, which every version has that is opened by itself.
    fn table(&self, version: &dyn Version) -> Result<Table> {
        let table = version.header().table.clone();
        table.ok_or_else(|| Error::Failed(format!("{} has no schema", version.address().place)))
    }

    /// The source's table without the columns that the user has left out.
    fn shown(&self, source: &dyn Version) -> Result<Table> {
        let mut table = self.table(source)?;
        for path in &self.shaping.excluded {
            table.exclude(path);
        }
        // One that has been renamed since is known only by its id.
        if !self.shaping.excluded.is_empty() {
            table.keep_excluded(&self.held.table);
        }
        Ok(table)
    }

    fn compare(
        &self,
        source: &dyn Version,
        mirror: &dyn Version,
        report: &mut Report,
        found: &mut Verification,
    ) -> Result<()> {
        let Self { route, shaping, options, .. } = *self;
        let (format, ours) = (route.format, self.table(mirror)?);
        let is_mapped = format == Format::Delta && ours.has(|field| field.id != 0);
        let (tables, differences) = Tables::pair(self.shown(source)?, ours, format);
        differences.into_iter().for_each(|difference| found.add(difference));
        let listed = Listed::read(source, &tables)?;
        let files::Seen { evidence, files, footers } =
            &listed.compare(mirror, &tables, route, found)?;
        (report.files, report.footers_read) = (*files, *footers);
        let mut misbound: Vec<_> =
            evidence.sightings.iter().flat_map(|s| tables.misbound(s)).collect();
        misbound.sort_by(|a, b| a.column.cmp(&b.column));
        misbound.dedup_by(|a, b| a.column == b.column);
        misbound.into_iter().for_each(|difference| found.add(difference));

        let mut encoding = schema::encoding(&tables.mirror, is_mapped);
        // No reader's metadata shows these two, and they only decide warnings.
        encoding.map_groups.clone_from(&self.held.encoding.map_groups);
        encoding.shredded = self.held.encoding.shredded;
        let (table, encoding) = (&tables.source, &encoding);
        let findings = check::findings(&Subject { format, table, shaping, encoding, evidence });
        let refusals = findings.iter().filter(|finding| finding.refuses(&shaping.readers));
        refusals.for_each(|finding| found.add(refusal(finding)));
        report.findings.extend(findings);

        let verdict = options.read(&Trial {
            table,
            files: &listed.files(),
            rows: found.rows,
            position: &self.held.position.version,
            source,
            storage: &route.storage,
            mirror,
            mirror_storage: route.mirror_storage(),
            format,
            name: &self.job.name(),
            shaping,
            evidence,
            findings: &report.findings,
            settings: &options.reader_option,
        })?;
        // A reader's few differences are listed even if the metadata's have filled the list.
        found.differences.extend(verdict.differences);
        (found.notes, found.filters) = (verdict.notes, verdict.filters);
        Ok(())
    }
}
