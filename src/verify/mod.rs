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

use crate::report::{Aspect, Difference, FilterTrial, Verification};

use crate::check::{self, ProposedMirror, rules};
use crate::discover::{Route, Table};
use crate::error::{Error, Result};
use crate::format::{Inconsistency, Mirror, Version, recheck_after_delay};
use crate::model::{Finding, MirrorOptions, Schema, SourceSchema, State};
use crate::options::{Verifier, VerifyOptions};
use crate::report::{Lag, Report, Status};
use crate::status;
use files::{Listed, damage};
use schema::Tables;
use trial::{Trial, Verdict};

/// Finds a mistake in the options before any table is read.
pub fn check_options(options: &VerifyOptions) -> Result<()> {
    match options.reader {
        Some(Verifier::Duckdb) => duckdb::check(&options.reader_option),
        Some(Verifier::Snowflake) => snowflake::check(&options.reader_option),
        None => Ok(()),
    }
}

fn read_with_engine(options: &VerifyOptions, trial: &Trial<'_>) -> Result<Verdict> {
    match options.reader {
        Some(Verifier::Duckdb) => duckdb::read(trial),
        Some(Verifier::Snowflake) => snowflake::read(trial),
        None => Ok(Verdict::default()),
    }
}

pub fn verify(table: &Table, options: &VerifyOptions) -> Report {
    status::report_on(table, |route, mirror, report| {
        let held = route.require_state(mirror)?;
        report.position = Some(held.position.version.clone());
        let shaping = &table.options_to_continue(Some(held))?;
        let check = Check { options, route, mirror, held, shaping };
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
    options: &'a VerifyOptions,
    route: &'a Route<'a>,
    mirror: &'a dyn Mirror,
    held: &'a State,
    shaping: &'a MirrorOptions,
}

impl Check<'_> {
    fn run(&self, report: &mut Report, found: &mut Verification) -> Result<()> {
        let Self { route, mirror, held, shaping, .. } = *self;
        if let Some(file) = mirror.foreign_head() {
            found.add(Aspect::Metadata.of_file(&file, "was not written by lakemirror"));
            report
                .findings
                .push(rules::FOREIGN_COMMIT.finding(format!("{file} is the mirror's head")));
        }
        let mut source = route.open_source(shaping)?;
        report.findings.extend(source.note().into_iter().chain(route.placement_note()));
        let versions = source.find_pending(Some(&held.position), shaping.history)? as u64;
        // What is wrong with a later version is for a sync to say.
        let seconds =
            (versions > 0).then(|| status::seconds_behind(&*source, Some(&held.position)));
        report.lag = Some(Lag { versions, seconds: seconds.and_then(Result::ok).unwrap_or(0) });

        let (theirs, reread) = (source.version_at(&held.position)?, mirror.reread()?);
        if let Some(ours) = damage(reread.pending_version(0, None), found)? {
            self.compare(&*theirs, &*ours, report, found)?;
        }
        for Inconsistency { file, problem: what } in
            damage(mirror.audit(), found)?.unwrap_or_default()
        {
            found.add(Aspect::Metadata.of_file(&file, &what));
        }
        if let Some(catalog) = route.catalog()? {
            match recheck_after_delay(|| catalog.difference(&route.table.name, mirror))? {
                Some(message) => found.add(Aspect::Catalog.differs(message)),
                None => report.published = Some(route.table.name.to_string()),
            }
        }
        Ok(())
    }

    /// A version's table, which every version has that is opened by itself.
    fn schema(&self, version: &dyn Version) -> Result<SourceSchema> {
        let schema = version.info().schema.clone();
        schema
            .ok_or_else(|| Error::Precondition(format!("{} has no schema", self.route.source_root)))
    }

    /// The source's table without the columns that the user has left out.
    fn shown(&self, source: &dyn Version) -> Result<Schema> {
        let mut schema = self.schema(source)?.0;
        for path in &self.shaping.excluded {
            schema.exclude(path);
        }
        // One that has been renamed since is known only by its id.
        if !self.shaping.excluded.is_empty() {
            schema.keep_excluded(&self.held.schema);
        }
        Ok(schema)
    }

    fn compare(
        &self,
        source: &dyn Version,
        mirror: &dyn Version,
        report: &mut Report,
        found: &mut Verification,
    ) -> Result<()> {
        let Self { route, shaping, options, .. } = *self;
        let (format, ours) = (route.mirror_format, self.schema(mirror)?);
        let (tables, differences) =
            Tables::pair(self.shown(source)?, ours.0.clone(), format.capabilities());
        differences.into_iter().for_each(|difference| found.add(difference));
        let listed = Listed::read(source, &tables)?;
        let files::Seen { evidence, files, footers } =
            &listed.compare(mirror, &tables, route, found)?;
        (report.files, report.footers_read) = (*files, *footers);
        let mut misbound: Vec<_> =
            evidence.footer_groups.iter().flat_map(|s| tables.misbound(s)).collect();
        misbound.sort_by(|a, b| a.column.cmp(&b.column));
        misbound.dedup_by(|a, b| a.column == b.column);
        misbound.into_iter().for_each(|difference| found.add(difference));

        let encoding = format.rules().declared_encoding(&ours, &tables.mirror, &self.held.encoding);
        let (schema, encoding) = (&*tables.source, &encoding);
        let findings = check::findings(
            format.rules(),
            &ProposedMirror { schema, options: shaping, encoding, evidence },
        );
        let refusals = findings.iter().filter(|finding| finding.refuses(&shaping.readers));
        refusals.for_each(|finding| found.add(refusal(finding)));
        report.findings.extend(findings);

        let verdict = read_with_engine(
            options,
            &Trial {
                schema,
                files: &listed.files(),
                rows: found.rows,
                position: &self.held.position.version,
                source,
                storage: &route.source_storage,
                mirror,
                mirror_storage: route.mirror_storage(),
                source_format: route.source_format,
                name: &route.table.name,
                options: shaping,
                evidence,
                findings: &report.findings,
                settings: &options.reader_option,
            },
        )?;
        // A reader's few differences are listed even if the metadata's have filled the list.
        found.differences.extend(verdict.differences);
        (found.notes, found.filters) = (verdict.notes, verdict.filters);
        Ok(())
    }
}
