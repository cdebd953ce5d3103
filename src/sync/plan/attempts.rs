//! Decides how one version is attempted, and whether an attempt is good enough to keep.

use super::reason::{Decision, Reason};
use super::versions::Progress;
use super::{Footers, Scope};
use crate::check::FormatRules;
use crate::format::StatedFiles;
use crate::inspect::Sampling;
use crate::model::{
    Changes, Condition, Effect, Encoding, Evolution, FileId, Finding, Location, RefusalPolicy,
    State,
};

const SAMPLE_OF_TABLE: usize = 32;
const SAMPLE_OF_COMMIT: usize = 4;
const MAX_FILES_TO_PRICE: u64 = 10_000;

/// One way to go about a version.
#[derive(Debug, Clone, PartialEq)]
pub struct Attempt {
    pub scope: Scope,
    pub footers: Footers,
    pub encoding: Encoding,
    is_dry_run: bool,
    repairs: bool,
    /// Whether an earlier attempt has read the footer of every file in its scope.
    all_footers_were_read: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mode {
    /// The files go into a draft as they are inspected.
    Write,
    /// The files are only inspected. A table whose footers must all be read is likely to be refused
    /// or to need another encoding, and a draft would then be wasted. So would any copies.
    InspectFirst,
    /// The files are only inspected, and the result is reported.
    DryRun,
}

impl Attempt {
    pub fn mode(&self) -> Mode {
        if self.is_dry_run {
            Mode::DryRun
        } else if self.footers == Footers::All
            && (self.scope != Scope::ChangedFiles || self.repairs)
            && !self.all_footers_were_read
        {
            Mode::InspectFirst
        } else {
            Mode::Write
        }
    }

    pub fn sampling(&self) -> Sampling {
        match (self.footers, self.scope) {
            (Footers::All, _) => Sampling::All,
            (Footers::Sample, Scope::ChangedFiles) => Sampling::UpTo(SAMPLE_OF_COMMIT),
            (Footers::Sample, _) => Sampling::UpTo(SAMPLE_OF_TABLE),
        }
    }

    fn with_all_files(&self) -> Self {
        Self {
            scope: self.scope.max(Scope::AllFiles),
            all_footers_were_read: false,
            ..self.clone()
        }
    }
}

/// What is known about a version before any of its files has been seen.
pub struct NewVersion<'a> {
    pub progress: &'a Progress,
    pub evolution: Evolution,
    /// The encoding that suits the version's schema.
    pub encoding: Encoding,
    pub encoding_has_changed: bool,
    /// See [`Schema::files_may_differ`](crate::model::Schema::files_may_differ).
    pub files_may_differ: bool,
    /// See [`State::needs_all_footers`].
    pub needs_all_footers: bool,
    pub is_dry_run: bool,
    pub repairs: bool,
}

pub fn first_attempt(version: NewVersion<'_>) -> Decision<Attempt> {
    let (scope, why_scope) = first_scope(&version);
    let (footers, why_footers) = first_footers(&version);
    let NewVersion { encoding, is_dry_run, repairs, .. } = version;
    let attempt =
        Attempt { scope, footers, encoding, is_dry_run, repairs, all_footers_were_read: false };
    Reason::FirstAttempt { scope: why_scope, footers: why_footers }.decide(attempt)
}

fn first_scope(version: &NewVersion<'_>) -> (Scope, &'static str) {
    if version.progress.scope == Scope::Restart {
        (Scope::Restart, "the mirror starts afresh, so all live files are written")
    } else if version.evolution == Evolution::Restart {
        (Scope::Restart, "the new schema is no evolution of the old one, so the mirror restarts")
    } else if version.progress.scope == Scope::AllFiles {
        (Scope::AllFiles, "the options, the rules or a dry run's copies call for all live files")
    } else if version.evolution == Evolution::Recheck {
        (
            Scope::AllFiles,
            "the schema change concerns old files too, so all live files are compared",
        )
    } else if version.encoding_has_changed {
        (Scope::AllFiles, "the new schema needs another encoding, so all live files are compared")
    } else {
        (Scope::ChangedFiles, "only the changed files are compared")
    }
}

fn first_footers(version: &NewVersion<'_>) -> (Footers, &'static str) {
    if version.repairs {
        (Footers::All, "all their footers are read, for --repair")
    } else if version.progress.footers == Footers::All {
        (Footers::All, "all their footers are read, for --footers all or after a skipped version")
    } else if version.files_may_differ {
        (Footers::All, "all their footers are read, since files may differ from the schema")
    } else if version.needs_all_footers {
        (
            Footers::All,
            "all their footers are read, since earlier files contradicted the metadata or raised a warning",
        )
    } else {
        (Footers::Sample, "a sample of their footers is read")
    }
}

/// The next attempt, if the source cannot tell what the version changed.
pub fn after_unknown_changes(attempt: &Attempt) -> Decision<Attempt> {
    Reason::ChangesUnknown.decide(attempt.with_all_files())
}

/// The next attempt, if the mirror's deleted rows are not those that the version starts from.
pub fn after_deleted_rows_mismatch(attempt: &Attempt) -> Decision<Attempt> {
    Reason::DeletedRowsDisagree.decide(attempt.with_all_files())
}

/// What an attempt's scan has shown.
pub struct Scanned<'a> {
    /// The encoding that suits the scanned files, and the findings that hold for them under it.
    pub encoding: &'a Encoding,
    pub findings: Vec<Finding>,
    /// Whether a footer contradicted the metadata, or had a column that the schema did not know.
    pub footers_disagree: bool,
    /// If only changed files were scanned: the mirror's state before, and those changes.
    pub base: Option<(&'a State, &'a Changes)>,
}

#[derive(Debug, PartialEq)]
pub enum AfterScan {
    Accept(Accepted),
    Retry(Attempt),
    Refuse(Vec<Finding>),
}

/// What the mirror's new state stores about a scan.
#[derive(Debug, PartialEq)]
pub struct Accepted {
    pub findings: Vec<Finding>,
    pub needs_all_footers: bool,
}

pub fn after_scan(
    attempt: &Attempt,
    scanned: Scanned<'_>,
    rules: &dyn FormatRules,
    policy: RefusalPolicy<'_>,
) -> Decision<AfterScan> {
    let Scanned { encoding, mut findings, footers_disagree, base } = scanned;
    let encoding_has_changed = *encoding != attempt.encoding;
    if let Some((state, changes)) = base {
        if encoding_has_changed {
            return Reason::EncodingChanged.decide(AfterScan::Retry(attempt.with_all_files()));
        }
        // Under --strict, files that were shared so far may need copies.
        if attempt.repairs && refusal(&state.findings, policy).is_some() {
            return Reason::FindingsNeedAllFiles.decide(AfterScan::Retry(attempt.with_all_files()));
        }
        match with_stored_findings(findings, &state.findings, changes, rules, policy) {
            Some(all) => findings = all,
            None => {
                return Reason::FindingsNeedAllFiles
                    .decide(AfterScan::Retry(attempt.with_all_files()));
            }
        }
    }
    if let Some(findings) = refusal(&findings, policy) {
        let refusing = findings.iter().filter(|finding| policy.refuses(finding));
        let codes = refusing.map(|finding| finding.code.clone()).collect();
        return Reason::Refused(codes).decide(AfterScan::Refuse(findings));
    }

    // What one sampled file shows may be true, or worse, of files outside the sample.
    // A time zone's remedy is one setting, however many files need it.
    let warns_of_files = |finding: &Finding| {
        finding.effect != Effect::Note
            && finding.condition != Some(Condition::TimeZone)
            && !finding.files.is_empty()
            && policy.looks_out_for(finding)
            && !rules.needs_no_footer(finding)
    };
    let has_surprise = footers_disagree || findings.iter().any(warns_of_files);
    if attempt.footers == Footers::Sample && (has_surprise || encoding_has_changed) {
        let next = Attempt { footers: Footers::All, ..attempt.clone() };
        return Reason::SampleSurprised.decide(AfterScan::Retry(next));
    }
    let must_write_again = match attempt.mode() {
        Mode::InspectFirst => true,
        Mode::Write => encoding_has_changed,
        Mode::DryRun => false,
    };
    if must_write_again {
        let next =
            Attempt { encoding: encoding.clone(), all_footers_were_read: true, ..attempt.clone() };
        return Reason::ReadyToWrite.decide(AfterScan::Retry(next));
    }
    // Only a scan of all live files can show that sampling is enough again.
    let needs_all_footers = has_surprise || base.is_some_and(|(state, _)| state.needs_all_footers);
    Reason::FilesPass.decide(AfterScan::Accept(Accepted { findings, needs_all_footers }))
}

#[derive(Debug, PartialEq)]
pub enum Pricing {
    /// The scan has seen every footer, so the copies can be counted.
    Exact,
    /// Only this attempt can count them.
    Retry(Attempt),
    /// The table is too large to read every footer just for a message.
    Unknown,
}

/// How to find what `--repair` would copy, after a refusal that it would cure.
pub fn pricing(attempt: &Attempt, live_files: u64, footers_read: u64) -> Decision<Pricing> {
    let has_seen_all = attempt.scope != Scope::ChangedFiles
        && (attempt.footers == Footers::All || footers_read >= live_files);
    let step = if has_seen_all {
        Pricing::Exact
    } else if live_files <= MAX_FILES_TO_PRICE {
        Pricing::Retry(Attempt { footers: Footers::All, ..attempt.with_all_files() })
    } else {
        Pricing::Unknown
    };
    Reason::RepairWouldCure.decide(step)
}

/// If any finding refuses the table: all findings, with those first.
pub fn refusal(findings: &[Finding], policy: RefusalPolicy<'_>) -> Option<Vec<Finding>> {
    if !findings.iter().any(|finding| policy.refuses(finding)) {
        return None;
    }
    let mut findings = findings.to_vec();
    findings.sort_by_key(|finding| !policy.refuses(finding));
    Some(findings)
}

/// The findings of the changed files, together with the stored findings about files that stay.
/// `None` if only a scan of all live files can say which findings hold.
fn with_stored_findings(
    mut findings: Vec<Finding>,
    stored: &[Finding],
    changes: &Changes,
    rules: &dyn FormatRules,
    policy: RefusalPolicy<'_>,
) -> Option<Vec<Finding>> {
    let is_among = |all: &[Finding], one: &Finding| all.iter().any(|f| f.is_same_problem(one));
    if findings.iter().any(|new| rules.depends_on_encoding(new) && !is_among(stored, new)) {
        return None;
    }
    for old in stored.iter().filter(|old| !old.files.is_empty()) {
        let example_is_removed = old.files.iter().any(|file| changes.removes(FileId::of(file)));
        if !example_is_removed {
            findings.retain(|new| !new.is_same_problem(old));
            findings.push(rules.after_later_commit(old));
        } else if policy.looks_out_for(old)
            && (!is_among(&findings, old) || rules.depends_on_encoding(old))
        {
            // Other old files may or may not have the same problem.
            return None;
        }
    }
    Some(findings)
}

#[derive(Debug, PartialEq)]
pub enum AfterCount {
    Accept,
    Retry(Attempt),
    Corrupt { file: Location, stated: u64 },
}

/// Compares the number of live files that the mirror would have with the source's own count.
pub fn after_count(
    attempt: &Attempt,
    counted: u64,
    stated: Option<&StatedFiles>,
) -> Decision<AfterCount> {
    if let Some(StatedFiles { count: stated, corrupt_if_different }) = stated
        && *stated != counted
    {
        let stated = *stated;
        if attempt.scope == Scope::ChangedFiles {
            let reason = Reason::FileCountDisagrees { stated, counted };
            return reason.decide(AfterCount::Retry(attempt.with_all_files()));
        }
        if let Some(file) = corrupt_if_different {
            return Reason::SourceIsCorrupt
                .decide(AfterCount::Corrupt { file: file.clone(), stated });
        }
    }
    Reason::FileCountPasses(counted).decide(AfterCount::Accept)
}
