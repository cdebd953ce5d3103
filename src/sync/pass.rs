//! Takes a mirror through the versions that it lacks.

use super::context::Context;
use super::route::Route;
use super::translate::{Reach, Translator};
use crate::check::{Finding, rules};
use crate::error::{Error, Result};
use crate::format::{Commit, Mirror, Sentinel, Source};
use crate::model::text::now_ms;
use crate::model::{Field, Format, History, Shaping, State, Table};
use crate::options::Footers;
use crate::report::{Report, Status};

/// Each try at a later version reads the whole table, so after this many they grow further apart.
const TRIED_IN_TURN: usize = 16;

pub struct Pass<'a> {
    context: &'a Context,
    route: &'a Route<'a>,
    rebuild: bool,
    report: &'a mut Report,
    /// Versions that are staged and not yet committed.
    staged: u64,
    /// Whether a commit has failed, after which the mirror in memory is not to be trusted.
    has_failed: bool,
    /// Findings about where the source and the mirror are, which the mirror does not store.
    notes: Vec<Finding>,
    /// For the source's head as this pass saw it.
    pub sentinel: Option<Sentinel>,
    /// Whether housekeeping is due, once the mirror is committed and published.
    pub should_tidy: bool,
}

impl<'a> Pass<'a> {
    pub fn new(
        context: &'a Context,
        route: &'a Route<'a>,
        rebuild: bool,
        report: &'a mut Report,
    ) -> Self {
        Self {
            context,
            route,
            rebuild,
            report,
            staged: 0,
            has_failed: false,
            notes: route.findings().into_iter().collect(),
            sentinel: None,
            should_tidy: false,
        }
    }

    /// `between` is called after each commit of a backlog but the last.
    pub fn run<M: Mirror>(&mut self, mirror: &mut M, between: impl Fn(&M)) -> Result<Commit> {
        self.describe(mirror.state());
        if let Some(file) = mirror.foreign_head().filter(|_| !self.rebuild) {
            let message = format!("{file} was not written by lakemirror");
            return Err(rules::FOREIGN_COMMIT.finding(message).into());
        }
        if mirror.inherited().is_some() && !self.route.is_in_place() {
            let message = format!("{}/metadata is no longer kept up to date", self.route.root);
            self.notes.push(rules::OLD_MIRROR_REMAINS.finding(message));
        }
        let outcome = self.advance(mirror, between);
        if self.context.options.dry_run
            || self.has_failed
            || matches!(outcome, Ok(Commit::Conflict))
        {
            return outcome;
        }
        // What came before a version that stopped the pass is good, and is kept.
        match self.commit(mirror, false) {
            Ok(Commit::Done) => outcome,
            Ok(Commit::Conflict) => Ok(Commit::Conflict),
            Err(error) => outcome.and(Err(error)),
        }
    }

    fn advance<M: Mirror>(&mut self, mirror: &mut M, between: impl Fn(&M)) -> Result<Commit> {
        let (Context { options, wishes, .. }, storage) = (self.context, &self.route.storage);
        let held = mirror.state().cloned();
        let mut shaping = wishes.apply(held.as_ref().map(|held| &held.shaping), self.rebuild)?;
        let (mut source, note) = self.route.open_source(&shaping)?;
        self.notes.extend(note);
        self.describe(held.as_ref());
        let pending = self.pending(&mut *source, held.as_ref(), &shaping);
        self.sentinel = source.sentinel();
        let (count, mut reach) = pending?;
        self.should_tidy = !options.dry_run
            && held.as_ref().is_some_and(|held| shaping.is_long_ago(held.tidied_ms));
        let mut newest = None;
        if held.is_none() || self.rebuild {
            let version = newest.insert(source.version(count - 1, None));
            let table = version.as_ref().ok().and_then(|version| version.header().table.clone());
            self.shape_anew(table, &mut shaping)?;
        }
        let all_footers = options.footers == Some(Footers::All);
        let mut translator = Translator {
            storage,
            route: self.route,
            shaping: &shaping,
            all_footers,
            dry_run: options.dry_run,
            tidied_ms: held
                .as_ref()
                .filter(|_| !self.should_tidy)
                .map_or_else(now_ms, |held| held.tidied_ms),
            footers_read: 0.into(),
        };

        let mut index = if options.dry_run { count.saturating_sub(1) } else { 0 };
        let mut passed_over = 0;
        while index < count {
            let position = mirror.state().map(|state| &state.position);
            let position = position.filter(|_| reach != Reach::Restart);
            let opened = newest.take_if(|_| index + 1 == count && position.is_none());
            let version = opened.unwrap_or_else(|| source.version(index, position));
            let outcome =
                version.and_then(|version| translator.translate(&*version, mirror, reach));
            self.report.footers_read +=
                translator.footers_read.swap(0, std::sync::atomic::Ordering::Relaxed);
            match outcome {
                Ok(Some(planned)) => {
                    self.describe(Some(&planned));
                    (self.report.status, self.report.commits) = (Status::Planned, count as u64);
                    break;
                }
                Ok(None) => {
                    self.staged += 1;
                    (index, passed_over, reach) = (index + 1, 0, Reach::Changes);
                    translator.all_footers = all_footers;
                }
                // A version that is refused, or whose files are vacuumed, is passed over.
                Err(error @ (Error::Refused(_) | Error::Missing(_))) if index + 1 < count => {
                    // A sample could miss the file that was at fault, though it is still live.
                    let of_columns = |all: &[Finding]| all.iter().all(|f| f.files.is_empty());
                    translator.all_footers |=
                        !matches!(&error, Error::Refused(all) if of_columns(all));
                    passed_over += 1;
                    index =
                        (index + 1 + passed_over.max(TRIED_IN_TURN) - TRIED_IN_TURN).min(count - 1);
                    passed_over += passed_over.saturating_sub(TRIED_IN_TURN);
                }
                Err(error) => return Err(error),
            }
            if mirror.is_due() && index < count {
                if self.commit(mirror, true)? == Commit::Conflict {
                    return Ok(Commit::Conflict);
                }
                between(mirror);
            }
        }
        Ok(Commit::Done)
    }

    /// How many versions there are to translate, and how far the first must reach.
    fn pending(
        &self,
        source: &mut dyn Source,
        held: Option<&State>,
        shaping: &Shaping,
    ) -> Result<(usize, Reach)> {
        let Some(held) = held.filter(|_| !self.rebuild) else {
            return Ok((source.pending(None, shaping.history)?, Reach::Restart));
        };
        let count = source.pending(Some(&held.position), shaping.history)?;
        if (&held.source, &held.mirror) != (&self.route.root, &self.route.mirror) {
            // The same table at another place: every path that the mirror holds is stale.
            tracing::warn!("the mirror of {} was written elsewhere, and restarts", self.route.root);
            return Ok((source.pending(None, shaping.history)?, Reach::Restart));
        }
        Ok(match (count, held.shaping == *shaping) {
            (_, true) => (count, Reach::Changes),
            // Other readers may refuse the table or suit another encoding, and must be stored.
            (0, false) => (source.pending(None, History::Latest)?, Reach::Whole),
            (_, false) => (count, Reach::Whole),
        })
    }

    /// Fits the options to the source's newest version, for a mirror that starts afresh.
    fn shape_anew(&self, mut table: Option<Table>, shaping: &mut Shaping) -> Result<()> {
        if let Some(table) = &mut table
            && let Some(path) = shaping.excluded.iter().find(|path| !table.exclude(path))
            && self.context.options.exclude_column.contains(path)
        {
            let names: Vec<_> = table.columns().map(|column| column.name.as_str()).collect();
            return Err(Error::Failed(format!(
                "--exclude-column {path} names no column or struct field that can be left out. \
                 The columns are {}",
                names.join(", ")
            )));
        }
        let needed = 2 + u8::from(table.is_some_and(|table| table.has(Field::needs_iceberg_v3)));
        shaping.format_version = match self.route.format {
            Format::Iceberg => {
                self.context.wishes.format_version.or(shaping.format_version.max(Some(needed)))
            }
            Format::Delta => None,
        };
        Ok(())
    }

    fn commit(&mut self, mirror: &mut dyn Mirror, more_follow: bool) -> Result<Commit> {
        let commit = mirror.commit().inspect_err(|_| self.has_failed = true)?;
        if commit == Commit::Done {
            mirror.consolidate(more_follow);
        }
        if commit == Commit::Done && self.staged > 0 {
            self.report.commits += std::mem::take(&mut self.staged);
            self.describe(mirror.state());
        }
        Ok(commit)
    }

    fn describe(&mut self, state: Option<&State>) {
        state.into_iter().for_each(|state| self.report.describe(state, &self.notes));
    }
}
