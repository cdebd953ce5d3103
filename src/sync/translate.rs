//! Translates one version of the source into one version of the mirror.
//!
//! Files are checked as they stream into the mirror, on the assumption that they hold no surprise,
//! so an ordinary table is read once. When that proves wrong the draft is dropped and the version
//! is tried again with more care: every footer, every live file, another encoding.

use std::sync::atomic::AtomicU64;

use super::footers::Footers;
use super::route::Route;
use super::survey::Survey;
use crate::check::{self, Effect, Finding, Subject};
use crate::error::{Error, Result};
use crate::format::{Mirror, Plan, Scan, Version};
use crate::model::{Encoding, Evidence, Evolution, PathKey, Shaping, State, Table, Touched};
use crate::storage::Storage;

/// Care only ever grows, so few attempts are needed unless files change under us.
const ATTEMPTS: usize = 8;
/// How many footers are sampled from a whole table, and from one commit.
const SAMPLE: (usize, usize) = (32, 4);

/// How much of the source is compared with the mirror.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// The files that the version touches.
    Changes,
    /// Every live file.
    Whole,
    /// Every live file, disregarding what the mirror holds.
    Restart,
}

pub struct Translator<'a> {
    pub storage: &'a Storage,
    pub route: &'a Route<'a>,
    pub shaping: &'a Shaping,
    pub all_footers: bool,
    pub dry_run: bool,
    /// What the states that it stages say of housekeeping.
    pub tidied_ms: i64,
    pub footers_read: AtomicU64,
}

/// How one attempt goes about it.
#[derive(Clone)]
struct Care {
    reach: Reach,
    all_footers: bool,
    encoding: Encoding,
    /// Whether an attempt has already seen every live file's footer.
    informed: bool,
}

enum Attempt {
    Staged,
    Planned(Box<State>),
    Again(Care),
}

/// What all attempts at one version share.
struct Task<'a> {
    version: &'a dyn Version,
    held: Option<&'a State>,
    table: &'a Table,
    footers: Footers<'a>,
}

impl Translator<'_> {
    /// Stages `version` in the mirror. A dry run gives the state that it would stage instead.
    pub fn translate(
        &self,
        version: &dyn Version,
        mirror: &mut dyn Mirror,
        reach: Reach,
    ) -> Result<Option<State>> {
        let held = mirror.state().cloned();
        let (table, reach) = self.table(version, held.as_ref(), mirror.inherited(), reach)?;
        let kept = held.as_ref().filter(|_| reach != Reach::Restart);
        let (present, nothing) =
            (kept.map(|held| held.encoding.clone()).unwrap_or_default(), Evidence::default());
        let encoding = check::best_encoding(&self.subject(&table, &present, &nothing));
        self.admit(check::findings(&self.subject(&table, &encoding, &nothing)))?;

        let is_whole = reach > Reach::Changes
            || encoding != present
            || self.dry_run
            || version.touched()?.is_none();
        let mut care = Care {
            reach: reach.max(if is_whole { Reach::Whole } else { Reach::Changes }),
            all_footers: self.all_footers
                || table.doubtful
                || held.as_ref().is_some_and(|held| held.surprised),
            encoding,
            informed: false,
        };
        let footers = Footers::new(self.storage, &table, self.route.format, &self.footers_read);
        let task = Task { version, held: kept, table: &table, footers };
        for _ in 0..ATTEMPTS {
            match self.attempt(&task, mirror, care)? {
                Attempt::Staged => return Ok(None),
                Attempt::Planned(state) => return Ok(Some(*state)),
                Attempt::Again(more) => care = more,
            }
        }
        Err(Error::Failed(format!("the files of {} keep changing. Try again", self.route.root)))
    }

    /// The version's table with its ids, and how far its change from the held one must reach.
    fn table(
        &self,
        version: &dyn Version,
        held: Option<&State>,
        inherited: Option<&Table>,
        reach: Reach,
    ) -> Result<(Table, Reach)> {
        let header = version.header();
        let Some(mut table) = header.table.clone() else {
            let unchanged = held.map(|held| (held.table.clone(), reach));
            return unchanged
                .ok_or_else(|| Error::Failed(format!("{} has no schema", self.route.root)));
        };
        let evolution = match held {
            Some(held)
                if reach == Reach::Restart
                    || held.position.table_id != header.position.table_id =>
            {
                table.restart(&held.table);
                if held.shaping.excluded == self.shaping.excluded {
                    table.keep_excluded(&held.table);
                }
                Evolution::Restart
            }
            Some(held) => table.follow(Some(&held.table)),
            None => match inherited {
                Some(old) => {
                    table.restart(old);
                    Evolution::Restart
                }
                None => table.follow(None),
            },
        };
        for path in &self.shaping.excluded {
            table.exclude(path);
        }
        let needed = match evolution {
            Evolution::Compatible => Reach::Changes,
            Evolution::Recheck => Reach::Whole,
            Evolution::Restart => Reach::Restart,
        };
        Ok((table, reach.max(needed)))
    }

    fn attempt(&self, task: &Task<'_>, mirror: &mut dyn Mirror, care: Care) -> Result<Attempt> {
        let Task { version, held, table, .. } = *task;
        let (header, restart) = (version.header(), care.reach == Reach::Restart);
        let touched = if care.reach == Reach::Changes { version.touched()? } else { None };
        let widened = Care { reach: care.reach.max(Reach::Whole), ..care.clone() };
        // Where trouble is likely, look before writing anything.
        let only_looks = self.dry_run || (care.all_footers && touched.is_none() && !care.informed);
        let plan = Plan {
            header,
            table,
            encoding: &care.encoding,
            shaping: self.shaping,
            touched,
            restart,
        };
        let draft = if only_looks { None } else { Some(mirror.draft(plan)?) };
        if let Some((touched, draft)) = touched.zip(draft.as_ref()) {
            let mut files = touched.files.iter();
            if files.any(|(key, touch)| touch.disagrees_with(draft.deleted_rows(*key))) {
                return Ok(Attempt::Again(widened));
            }
        }

        let sample = if touched.is_some() { SAMPLE.1 } else { SAMPLE.0 };
        let survey =
            Survey::new(&task.footers, (!care.all_footers).then_some(sample), &self.route.mirror);
        let scan = Scan { table, whole: touched.is_none(), deletes: !only_looks || self.dry_run };
        version.scan(&scan, &|mut files| {
            survey.observe(&mut files)?;
            draft.as_ref().map_or(Ok(()), |draft| draft.add(files))
        })?;
        let seen = survey.finish(touched.is_none())?;

        let mut learned = table.clone();
        for sighting in &seen.evidence.sightings {
            learned.absorb(&sighting.layout, &sighting.constants);
        }
        let encoding =
            check::best_encoding(&self.subject(&learned, &care.encoding, &seen.evidence));
        let mut findings = check::findings(&self.subject(&learned, &encoding, &seen.evidence));
        if let Some((touched, held)) = touched.zip(held)
            && (encoding != care.encoding || !carry(&held.findings, touched, &mut findings))
        {
            return Ok(Attempt::Again(widened));
        }
        let findings = self.admit(findings)?;
        let is_trouble =
            |finding: &Finding| finding.effect != Effect::Note && !finding.files.is_empty();
        let surprised = seen.corrected || learned != *table || findings.iter().any(is_trouble);
        if (surprised || encoding != care.encoding) && !care.all_footers {
            return Ok(Attempt::Again(Care { all_footers: true, ..care.clone() }));
        }
        if !self.dry_run && (only_looks || encoding != care.encoding) {
            return Ok(Attempt::Again(Care { encoding, informed: true, ..care.clone() }));
        }

        let mut draft = draft;
        let files = draft.as_mut().map_or(Ok(seen.files), |draft| draft.finish())?;
        match &header.stated_files {
            Some((stated, _)) if *stated != files && touched.is_some() => {
                return Ok(Attempt::Again(widened));
            }
            Some((stated, Some(file))) if *stated != files => {
                let cause =
                    format!("the table should have {stated} files after it, and has {files}");
                return Err(Error::corrupt(file, cause));
            }
            _ => {}
        }
        let state = State {
            layout: State::LAYOUT,
            source: self.route.root.to_owned(),
            mirror: self.route.mirror.clone(),
            position: header.position.clone(),
            shaping: self.shaping.clone(),
            table: learned,
            encoding,
            files,
            surprised: surprised || touched.zip(held).is_some_and(|(_, held)| held.surprised),
            findings,
            tidied_ms: self.tidied_ms,
            own: serde_json::Value::Null,
        };
        match draft {
            Some(draft) => draft.stage(state).map(|()| Attempt::Staged),
            None => Ok(Attempt::Planned(state.into())),
        }
    }

    fn subject<'s>(
        &'s self,
        table: &'s Table,
        encoding: &'s Encoding,
        evidence: &'s Evidence,
    ) -> Subject<'s> {
        Subject { format: self.route.format, table, shaping: self.shaping, encoding, evidence }
    }

    /// Refuses, with all findings and the reasons first, if any of them stops these readers.
    fn admit(&self, mut findings: Vec<Finding>) -> Result<Vec<Finding>> {
        let passes = |finding: &Finding| !finding.refuses(&self.shaping.readers);
        findings.sort_by_key(passes);
        if findings.iter().all(passes) { Ok(findings) } else { Err(Error::Refused(findings)) }
    }
}

/// Adds to `findings` those that the mirror holds about files which stay. False if only a look at
/// all live files can say what holds, as when a finding has lost its evidence.
fn carry(held: &[Finding], touched: &Touched, findings: &mut Vec<Finding>) -> bool {
    let is_gone = |file: &String| {
        touched.files.get(&PathKey::of(file)).is_some_and(|touch| touch.removed.is_some())
    };
    let mut unsettled = findings.iter().filter(|new| check::depends_on_encoding(new));
    if unsettled.any(|new| !held.iter().any(|old| old.is_like(new))) {
        return false;
    }
    for old in held.iter().filter(|old| !old.files.is_empty()) {
        if old.files.iter().any(is_gone) {
            // New files may show the same, unless the loss might let another encoding clear it.
            if check::depends_on_encoding(old) || !findings.iter().any(|new| new.is_like(old)) {
                return false;
            }
        } else {
            findings.retain(|new| !new.is_like(old));
            findings.push(old.clone());
        }
    }
    true
}
