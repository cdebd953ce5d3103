use super::reason::Reason;
use super::*;
use crate::check::rules::{LEGACY_CALENDAR, NOT_MIRRORED, REMOTE_QUESTION_MARK};
use crate::error::Error;
use crate::format::StatedFiles;
use crate::format::memory::Memory;
use crate::inspect::Sampling;
use crate::model::{
    Changes, ColumnResolution, Encoding, FieldId, FileChange, FileId, Finding, Location,
    MirrorOptions, MirrorSchema, Position, Readers, RefusalPolicy, Schema, State,
};

fn location(text: &str) -> Location {
    Location::from_normal_form(text)
}

fn state(findings: Vec<Finding>) -> State {
    State {
        source: location("s3://b/t"),
        mirror: location("s3://b/m"),
        position: Position { table_id: "id".into(), version: "1".into(), cursor: ().into() },
        options: MirrorOptions::default(),
        schema: MirrorSchema::from_stored(Schema::new(Vec::new(), ColumnResolution::Name)),
        encoding: Encoding::default(),
        files: 1,
        needs_all_footers: false,
        copies: Default::default(),
        has_wrong_metadata: false,
        rules_version: State::RULES_VERSION,
        findings,
        last_gc_ms: 0,
        format_state: ().into(),
    }
}

fn ordinary(progress: &Progress) -> NewVersion<'_> {
    NewVersion {
        progress,
        evolution: Evolution::Compatible,
        encoding: Encoding::default(),
        encoding_has_changed: false,
        files_may_differ: false,
        needs_all_footers: false,
        is_dry_run: false,
        repairs: false,
    }
}

fn attempt(scope: Scope, footers: Footers) -> Attempt {
    first_attempt(ordinary(&Progress::new(1, scope, footers))).step
}

/// A warning that `file` shows.
fn warning(file: &str) -> Finding {
    Finding { files: vec![file.into()], ..REMOTE_QUESTION_MARK.finding("") }
}

fn removing(file: &str) -> Changes {
    let change = FileChange { is_removed: true, ..FileChange::default() };
    Changes { files: [(FileId::of(file), change)].into_iter().collect(), only_moves_rows: false }
}

fn scan(
    attempt: &Attempt,
    findings: Vec<Finding>,
    base: Option<(&State, &Changes)>,
) -> reason::Decision<AfterScan> {
    let scanned = Scanned { encoding: &attempt.encoding, findings, footers_disagree: false, base };
    after_scan(attempt, scanned, &Memory, RefusalPolicy::of(&Readers::default()))
}

#[test]
fn a_pass_starts_by_what_differs_from_the_stored_state() {
    let stored = state(Vec::new());
    let other_options = MirrorOptions { keep_versions: Some(3), ..MirrorOptions::default() };
    let begin = |state, root, options, pending| {
        start(state, &location(root), &stored.mirror, options, pending).step
    };
    assert_eq!(begin(None, "s3://b/t", &stored.options, 1), Start::Afresh);
    assert_eq!(begin(Some(&stored), "s3://b/t", &stored.options, 0), Start::Continue);
    assert_eq!(begin(Some(&stored), "s3://b/copy", &stored.options, 0), Start::RestartAfterMove);
    assert_eq!(begin(Some(&stored), "s3://b/t", &other_options, 0), Start::RecheckCurrentVersion);
    assert_eq!(begin(Some(&stored), "s3://b/t", &other_options, 2), Start::RecheckNextVersion);
}

#[test]
fn after_sixteen_refused_versions_the_steps_double_and_end_at_the_newest() {
    let refused = Error::from(LEGACY_CALENDAR.finding(""));
    let first = Progress::new(60, Scope::ChangedFiles, Footers::Sample);
    let tried = std::iter::successors(Some(first), |progress| progress.after_error(&refused).step);
    let tried: Vec<_> = tried.map(|progress| progress.index).collect();
    assert_eq!(tried, Vec::from_iter((0..=16).chain([18, 22, 30, 46, 59])));
}

#[test]
fn only_a_refusal_or_a_missing_file_is_skipped() {
    let progress = Progress::new(3, Scope::ChangedFiles, Footers::Sample);
    let footers_after = |error: Error| progress.after_error(&error).step.map(|next| next.footers);
    let of_file = Finding { files: vec!["f".into()], ..LEGACY_CALENDAR.finding("") };
    assert_eq!(footers_after(LEGACY_CALENDAR.finding("").into()), Some(Footers::Sample));
    assert_eq!(footers_after(of_file.into()), Some(Footers::All));
    assert_eq!(footers_after(Error::Missing(location("f"))), Some(Footers::All));
    assert_eq!(footers_after(Error::corrupt(&location("f"), "it is empty")), None);
}

#[test]
fn a_staged_version_resets_the_care_that_a_skipped_one_asked_for() {
    let progress = Progress::new(3, Scope::Restart, Footers::Sample);
    let skipped = progress.after_error(&Error::Missing(location("f"))).step.unwrap();
    assert_eq!(skipped.scope, Scope::Restart);
    let next = skipped.after_staging();
    assert_eq!((next.index, next.scope, next.footers), (2, Scope::ChangedFiles, Footers::Sample));
}

#[test]
fn the_first_attempt_is_as_narrow_as_the_version_allows() {
    let progress = Progress::new(1, Scope::ChangedFiles, Footers::Sample);
    let first = |change: fn(&mut NewVersion<'_>)| {
        let mut version = ordinary(&progress);
        change(&mut version);
        let attempt = first_attempt(version).step;
        (attempt.scope, attempt.sampling(), attempt.mode())
    };
    let (commit, table) = (Sampling::UpTo(4), Sampling::UpTo(32));
    assert_eq!(first(|_| {}), (Scope::ChangedFiles, commit, Mode::Write));
    assert_eq!(first(|v| v.evolution = Evolution::Recheck), (Scope::AllFiles, table, Mode::Write));
    assert_eq!(first(|v| v.evolution = Evolution::Restart), (Scope::Restart, table, Mode::Write));
    assert_eq!(first(|v| v.encoding_has_changed = true), (Scope::AllFiles, table, Mode::Write));
    assert_eq!(first(|v| v.is_dry_run = true), (Scope::ChangedFiles, commit, Mode::DryRun));
    assert_eq!(
        first(|v| v.files_may_differ = true),
        (Scope::ChangedFiles, Sampling::All, Mode::Write)
    );
    assert_eq!(first(|v| v.needs_all_footers = true).1, Sampling::All);
}

#[test]
fn a_warning_in_the_sample_leads_to_a_preview_and_then_to_a_write() {
    let mut attempt = attempt(Scope::Restart, Footers::Sample);
    let mut steps = Vec::new();
    let accepted = loop {
        let decision = scan(&attempt, vec![warning("f")], None);
        steps.push((attempt.mode(), decision.reason));
        match decision.step {
            AfterScan::Retry(next) => attempt = next,
            AfterScan::Accept(accepted) => break accepted,
            AfterScan::Refuse(findings) => panic!("{findings:?}"),
        }
    };
    let expected = [
        (Mode::Write, Reason::SampleSurprised),
        (Mode::InspectFirst, Reason::ReadyToWrite),
        (Mode::Write, Reason::FilesPass),
    ];
    assert_eq!(steps, expected);
    assert!(accepted.needs_all_footers);
}

#[test]
fn a_refusal_lists_its_cause_first() {
    let findings = vec![NOT_MIRRORED.finding(""), LEGACY_CALENDAR.finding("")];
    let decision = scan(&attempt(Scope::AllFiles, Footers::Sample), findings.clone(), None);
    assert_eq!(decision.step, AfterScan::Refuse(findings.into_iter().rev().collect()));
    assert_eq!(decision.reason, Reason::Refused(vec![LEGACY_CALENDAR.code.into()]));
}

#[test]
fn a_stored_finding_stays_until_its_example_file_goes() {
    let attempt = attempt(Scope::ChangedFiles, Footers::All);
    let stored = state(vec![warning("old")]);
    let findings_after =
        |found, removed| match scan(&attempt, found, Some((&stored, &removing(removed)))).step {
            AfterScan::Accept(accepted) => Ok(accepted.findings),
            AfterScan::Retry(next) => Err(next.scope),
            AfterScan::Refuse(findings) => panic!("{findings:?}"),
        };
    assert_eq!(findings_after(vec![], "other"), Ok(vec![warning("old")]));
    assert_eq!(findings_after(vec![warning("new")], "other"), Ok(vec![warning("old")]));
    assert_eq!(findings_after(vec![warning("new")], "old"), Ok(vec![warning("new")]));
    assert_eq!(findings_after(vec![], "old"), Err(Scope::AllFiles));
}

#[test]
fn changed_files_that_need_another_encoding_widen_the_scope() {
    let attempt = attempt(Scope::ChangedFiles, Footers::All);
    let encoding = Encoding { partition_by: vec![FieldId(1)], ..Encoding::default() };
    let (stored, changes) = (state(Vec::new()), Changes::default());
    let scanned = Scanned {
        encoding: &encoding,
        findings: Vec::new(),
        footers_disagree: false,
        base: Some((&stored, &changes)),
    };
    let decision = after_scan(&attempt, scanned, &Memory, RefusalPolicy::of(&Readers::default()));
    assert_eq!(decision.reason, Reason::EncodingChanged);
    assert!(matches!(decision.step, AfterScan::Retry(Attempt { scope: Scope::AllFiles, .. })));
}

#[test]
fn a_wrong_file_count_is_checked_in_whole_before_it_is_called_corrupt() {
    let file = location("s3://b/t/commit");
    let after = |scope, counted, corrupt_if_different| {
        after_count(
            &attempt(scope, Footers::Sample),
            counted,
            Some(&StatedFiles { count: 5, corrupt_if_different }),
        )
        .step
    };
    assert_eq!(after(Scope::ChangedFiles, 5, Some(file.clone())), AfterCount::Accept);
    assert_eq!(
        after(Scope::ChangedFiles, 4, Some(file.clone())),
        AfterCount::Retry(attempt(Scope::AllFiles, Footers::Sample))
    );
    assert_eq!(
        after(Scope::AllFiles, 4, Some(file.clone())),
        AfterCount::Corrupt { file, stated: 5 }
    );
    assert_eq!(after(Scope::AllFiles, 4, None), AfterCount::Accept);
}
