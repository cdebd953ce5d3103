//! Takes an opened mirror through the versions that it lacks, and commits them.

use std::rc::Rc;

use super::plan::{self, Footers, Progress, Scope, Start};
use super::translate::{Translated, Translator};
use crate::check::rules;
use crate::clock::now_ms;
use crate::discover::Route;
use crate::error::{Error, Result};
use crate::format::{Backlog, ChangeProbe, Commit, Mirror, Source, Version};
use crate::model::{Finding, History, MirrorOptions, Schema, State};
use crate::options;
use crate::repair::UncommittedCopies;
use crate::report::{Report, Status};

pub struct Pass<'a> {
    route: &'a Route<'a>,
    report: &'a mut Report,
    /// Findings about where the source and the mirror are. The mirror does not store these.
    notes: Vec<Finding>,
    /// How many versions are staged and not yet committed.
    staged: u64,
    /// After a commit has failed, the mirror in memory may differ from the one in storage.
    commit_has_failed: bool,
    uncommitted_copies: Rc<UncommittedCopies>,
    change_probe: Option<ChangeProbe>,
    gc_is_due: bool,
}

pub struct PassResult {
    /// After an error, the versions before the one that caused it have still been committed.
    pub commit: Result<Commit>,
    pub change_probe: Option<ChangeProbe>,
    pub gc_is_due: bool,
}

/// Is called after each commit of a backlog but the last.
pub type AfterCommit<'a> = dyn FnMut(&dyn Mirror) + 'a;

impl<'a> Pass<'a> {
    pub fn new(route: &'a Route<'a>, report: &'a mut Report) -> Self {
        Self {
            route,
            report,
            notes: Vec::from_iter(route.placement_note()),
            staged: 0,
            commit_has_failed: false,
            uncommitted_copies: Rc::default(),
            change_probe: None,
            gc_is_due: false,
        }
    }

    pub fn run(
        mut self,
        mirror: &mut dyn Mirror,
        after_commit: &mut AfterCommit<'_>,
    ) -> PassResult {
        let commit = self.stage_and_commit(mirror, after_commit);
        PassResult { commit, change_probe: self.change_probe, gc_is_due: self.gc_is_due }
    }

    fn stage_and_commit(
        &mut self,
        mirror: &mut dyn Mirror,
        after_commit: &mut AfterCommit<'_>,
    ) -> Result<Commit> {
        let table = self.route.table;
        self.update_report(mirror.state());
        if let Some(file) = mirror.foreign_head()
            && !table.rebuild_is_pending()
        {
            let message = format!("{file} was not written by lakemirror");
            return Err(rules::FOREIGN_COMMIT.finding(message).into());
        }
        self.notes.extend(mirror.inheritance().and_then(|inheritance| inheritance.note.clone()));

        let staging = self.stage_pending(mirror, after_commit);
        if table.options().dry_run
            || self.commit_has_failed
            || matches!(staging, Ok(Commit::Conflict))
        {
            return staging;
        }
        // If a version stopped the pass, those before it are good, and are committed all the same.
        match self.commit(mirror, Backlog::Cleared) {
            Ok(Commit::Done) => staging,
            Ok(Commit::Conflict) => Ok(Commit::Conflict),
            Err(error) => staging.and(Err(error)),
        }
    }

    /// Opens the source, and stages every version that the mirror lacks. It also commits along the
    /// way, whenever the mirror asks for that.
    fn stage_pending(
        &mut self,
        mirror: &mut dyn Mirror,
        after_commit: &mut AfterCommit<'_>,
    ) -> Result<Commit> {
        let table = self.route.table;
        let stored = mirror.state().cloned();
        let mut options = if table.rebuild_is_pending() {
            table.options_to_rebuild(stored.as_ref())
        } else {
            table.options_to_continue(stored.as_ref())?
        };
        let mut source = self.route.open_source(&options)?;
        self.notes.extend(source.note());
        self.update_report(stored.as_ref());

        let state_to_continue = stored.as_ref().filter(|_| !table.rebuild_is_pending());
        let progress = self.find_pending(&mut *source, state_to_continue, &options);
        self.change_probe = source.change_probe();
        let progress = progress?;
        // With nothing to translate, `--strict` applies to the findings that the mirror has stored.
        if let Some(state) = state_to_continue
            && progress.is_done()
            && table.options().strict
            && let Some(findings) = plan::refusal(&state.findings, table.refusal_policy(&options))
        {
            return Err(Error::Refused(findings));
        }

        let mut newest = None;
        if state_to_continue.is_none() {
            let version = source.pending_version(progress.pending - 1, None);
            let schema = version.as_ref().ok().and_then(|version| version.info().schema.as_deref());
            self.fit_options_to(schema, &mut options)?;
            newest = Some(version);
        }
        let last_gc_ms = stored.as_ref().map_or_else(now_ms, |state| state.last_gc_ms);
        self.gc_is_due = !table.options().dry_run
            && stored.is_some()
            && options.half_grace_has_passed(last_gc_ms, now_ms());
        let last_gc_ms = if self.gc_is_due { now_ms() } else { last_gc_ms };

        let copies = self.uncommitted_copies.clone();
        let translator = Translator::new(self.route, &options, &copies, last_gc_ms);
        let pending = PendingVersions { source: &*source, count: progress.pending, newest };
        self.translate_all(pending, progress, &translator, mirror, after_commit)
    }

    /// Asks the source which versions are pending. `state` is `None` if the mirror starts afresh.
    fn find_pending(
        &self,
        source: &mut dyn Source,
        state: Option<&State>,
        options: &MirrorOptions,
    ) -> Result<Progress> {
        let Route { table, source_root, mirror_root, .. } = self.route;
        let mut pending =
            source.find_pending(state.map(|state| &state.position), options.history)?;
        let mut start = plan::start(state, source_root, mirror_root, options, pending).log();
        // Under --strict, copies may cure the findings that the mirror has stored.
        let policy = table.refusal_policy(options);
        let is_refused =
            state.is_some_and(|state| plan::refusal(&state.findings, policy).is_some());
        if start == Start::Continue && pending == 0 && options.repairs() && is_refused {
            start = Start::RecheckCurrentVersion;
        }
        match start {
            Start::RestartAfterMove => {
                tracing::warn!("the mirror of {source_root} was written elsewhere, and restarts");
                pending = source.find_pending(None, options.history)?;
            }
            Start::RecheckCurrentVersion => pending = source.find_pending(None, History::Latest)?,
            Start::Afresh | Start::Continue | Start::RecheckNextVersion => {}
        }
        let footers = match table.options().footers {
            Some(options::Footers::All) => Footers::All,
            Some(options::Footers::Auto) | None => Footers::Sample,
        };
        let progress = Progress::new(pending, start.scope(), footers);
        Ok(if table.options().dry_run { progress.at_newest_version() } else { progress })
    }

    /// Settles the options that depend on the source's newest schema, for a mirror that starts afresh.
    fn fit_options_to(&self, newest: Option<&Schema>, options: &mut MirrorOptions) -> Result<()> {
        let given = self.route.table.options();
        let mut schema = newest.cloned();
        if let Some(schema) = &mut schema {
            for path in &options.excluded {
                let column_exists = schema.exclude(path);
                // A stored exclusion may name a column that has been dropped since. One that is
                // given in this run must name an existing column.
                if !column_exists && given.exclude_column.contains(path) {
                    return Err(unknown_exclusion(path, schema));
                }
            }
        }
        options.format_version = self.route.mirror_format.choose_format_version(
            given.format_version,
            options.format_version,
            schema.as_ref(),
        );
        Ok(())
    }

    fn translate_all(
        &mut self,
        mut versions: PendingVersions<'_>,
        mut progress: Progress,
        translator: &Translator<'_>,
        mirror: &mut dyn Mirror,
        after_commit: &mut AfterCommit<'_>,
    ) -> Result<Commit> {
        while !progress.is_done() {
            let translated = versions
                .open(&progress, mirror.state())
                .and_then(|version| translator.translate(&*version, mirror, &progress));
            self.report.footers_read += translator.take_footers_read();
            self.report.count_written(self.uncommitted_copies.take_written());
            match translated {
                Ok(Translated::Staged) => {
                    self.staged += 1;
                    progress = progress.after_staging();
                }
                Ok(Translated::DryRun(state)) => {
                    self.update_report(Some(&state));
                    self.report.status = Status::Planned;
                    self.report.commits = progress.pending as u64;
                    break;
                }
                Err(error) => match progress.after_error(&error).log() {
                    Some(later) => progress = later,
                    None => return Err(error),
                },
            }
            if mirror.is_commit_due() && !progress.is_done() {
                if self.commit(mirror, Backlog::Remains)? == Commit::Conflict {
                    return Ok(Commit::Conflict);
                }
                after_commit(mirror);
            }
        }
        Ok(Commit::Done)
    }

    fn commit(&mut self, mirror: &mut dyn Mirror, backlog: Backlog) -> Result<Commit> {
        let secured = mirror.state().map_or(Ok(()), |state| {
            self.uncommitted_copies.secure(self.route.mirror_storage(), &state.options)
        });
        let commit = secured.and_then(|()| mirror.commit());
        let commit = commit.inspect_err(|_| self.commit_has_failed = true)?;
        if commit == Commit::Conflict {
            return Ok(commit);
        }
        mirror.checkpoint(backlog);
        if self.staged > 0 {
            self.report.commits += std::mem::take(&mut self.staged);
            self.update_report(mirror.state());
        }
        Ok(commit)
    }

    fn update_report(&mut self, state: Option<&State>) {
        if let Some(state) = state {
            self.report.describe(state, &self.notes);
        }
    }
}

fn unknown_exclusion(path: &str, schema: &Schema) -> Error {
    let names: Vec<_> = schema.columns().map(|column| column.name.as_str()).collect();
    Error::Precondition(format!(
        "--exclude-column {path} names no column or struct field that can be left out. \
         The columns are {}",
        names.join(", ")
    ))
}

struct PendingVersions<'a> {
    source: &'a dyn Source,
    count: usize,
    /// The newest version, if it has been opened already. Opening one may replay a whole log.
    newest: Option<Result<Box<dyn Version + 'a>>>,
}

impl<'a> PendingVersions<'a> {
    fn open(
        &mut self,
        progress: &Progress,
        mirrored: Option<&State>,
    ) -> Result<Box<dyn Version + 'a>> {
        let base =
            mirrored.filter(|_| progress.scope != Scope::Restart).map(|state| &state.position);
        if progress.index + 1 == self.count
            && base.is_none()
            && let Some(newest) = self.newest.take()
        {
            return newest;
        }
        self.source.pending_version(progress.index, base)
    }
}
