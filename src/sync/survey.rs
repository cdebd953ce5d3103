//! Gathers evidence from the files that stream past, reading the footers that it must.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::footers::{Footer, Footers, Reading, correct};
use crate::check::rules;
use crate::error::Result;
use crate::model::text::{MICROS_PER_DAY, PLAIN_DAYS};
use crate::model::{DataFile, Evidence, Fact, Kind, PathKey, Sighting, Table, Value};
use crate::parallel::{self, lock, take};
use crate::storage::{Storage, location};

pub struct Survey<'a> {
    footers: &'a Footers<'a>,
    /// How many of the files that raise no doubt have their footers read. `None` for all.
    sample_size: Option<usize>,
    /// The mirror's directory.
    mirror: &'a str,
    notes: Mutex<Notes>,
}

#[derive(Default)]
struct Notes {
    paths: foldhash::HashSet<PathKey>,
    /// The files with the lowest keys, which are as good as a random choice.
    sample: BTreeMap<PathKey, DataFile>,
    sightings: Vec<Sighting>,
    facts: BTreeMap<Fact, String>,
    corrected: bool,
}

pub struct Seen {
    pub evidence: Evidence,
    pub files: u64,
    /// Whether a footer contradicted the metadata. Sampled files have gone by uncorrected.
    pub corrected: bool,
}

impl<'a> Survey<'a> {
    pub fn new(footers: &'a Footers<'a>, sample_size: Option<usize>, mirror: &'a str) -> Self {
        Self { footers, sample_size, mirror, notes: Mutex::default() }
    }

    pub fn observe(&self, files: &mut [DataFile]) -> Result<()> {
        let is_doubtful =
            |file: &DataFile| self.sample_size.is_none() || self.footers.is_doubtful(file);
        let keys: Vec<_> = files.iter().map(|f| (PathKey::of(&f.path), is_doubtful(f))).collect();
        let mut notes = lock(&self.notes);
        // In a loop of their own, a large set's cache misses overlap.
        if let Some(twice) = keys.iter().position(|(key, _)| !notes.paths.insert(*key)) {
            let message = format!("{} is listed twice", files[twice].path);
            return Err(rules::DUPLICATE_FILE.finding(message).into());
        }
        for (file, (key, is_doubtful)) in files.iter().zip(&keys) {
            notes.metadata_facts(file, self.footers.table, self.mirror);
            let has_room = Some(notes.sample.len()) < self.sample_size;
            if !is_doubtful && (has_room || notes.sample.keys().next_back() > Some(key)) {
                notes.sample.insert(*key, file.clone());
                if !has_room {
                    notes.sample.pop_last();
                }
            }
        }
        drop(notes);
        self.inspect(
            files.iter_mut().zip(keys).filter(|(_, (_, doubt))| *doubt).map(|(file, _)| file),
        )
    }

    fn inspect<'f>(&self, files: impl Iterator<Item = &'f mut DataFile>) -> Result<()> {
        let files: Vec<_> = files.collect();
        let width = files.first().map_or(1, |file| Storage::width(&file.path));
        let inspected = parallel::map(files, width, |file| {
            let footer = self.footers.of(file)?;
            let corrected = correct(file, &footer);
            lock(&self.notes).sight(file, &footer, corrected);
            Ok(())
        });
        inspected.map(drop)
    }

    /// `is_whole` says whether all live files went by.
    pub fn finish(self, is_whole: bool) -> Result<Seen> {
        let mut sample = std::mem::take(&mut lock(&self.notes).sample);
        self.inspect(sample.values_mut())?;
        let Notes { paths, mut sightings, facts, corrected, .. } = take(&self.notes);
        sightings.sort_by(|a, b| b.rows.cmp(&a.rows).then_with(|| a.witness.cmp(&b.witness)));
        Ok(Seen {
            evidence: Evidence { sightings, is_whole, facts },
            files: paths.len() as u64,
            corrected,
        })
    }
}

impl Notes {
    fn fact(&mut self, fact: Fact, file: &DataFile) {
        self.facts.entry(fact).or_insert_with(|| file.path.clone());
    }

    fn metadata_facts(&mut self, file: &DataFile, table: &Table, mirror: &str) {
        if !location::has_relative(mirror, &file.path) {
            self.fact(Fact::OutsideMirror, file);
            if !location::share_bucket(mirror, &file.path) {
                self.fact(Fact::OtherBucket, file);
            }
        }
        for at in memchr::memchr2_iter(b'?', b'#', file.path.as_bytes()) {
            let is_hash = file.path.as_bytes()[at] == b'#';
            self.fact(if is_hash { Fact::PathHasHash } else { Fact::PathHasQuestionMark }, file);
        }
        for (id, value) in &file.partition {
            let is =
                |test: fn(&Kind) -> bool| table.columns().any(|c| c.id == *id && test(&c.kind));
            let fact = match value {
                Some(Value::Text(text)) if text.is_empty() => Fact::EmptyPartitionValue,
                Some(Value::Bytes(bytes)) if bytes.is_empty() => Fact::EmptyPartitionValue,
                Some(Value::Bytes(bytes)) if str::from_utf8(bytes).is_err() => {
                    Fact::UnwritablePartitionValue
                }
                Some(Value::Int(days))
                    if !PLAIN_DAYS.contains(days) && is(|kind| *kind == Kind::Date) =>
                {
                    Fact::UnwritablePartitionValue
                }
                Some(Value::Int(micros))
                    if !PLAIN_DAYS.contains(&micros.div_euclid(MICROS_PER_DAY))
                        && is(Kind::is_timestamp) =>
                {
                    Fact::UnwritablePartitionValue
                }
                Some(value @ Value::Float(_)) if !value.is_float() => Fact::FinePartitionValue,
                _ => continue,
            };
            self.fact(fact(*id), file);
        }
    }

    fn sight(&mut self, file: &DataFile, footer: &Footer, corrected: bool) {
        self.corrected |= corrected;
        footer.facts.iter().for_each(|fact| self.fact(*fact, file));
        let Reading { layout, present, .. } = &*footer.reading;
        let constants =
            file.partition.iter().filter(|(id, value)| value.is_some() && !present.contains(id));
        let constants: Vec<_> = constants.map(|(id, _)| *id).collect();
        let is_like =
            |s: &&mut Sighting| Arc::ptr_eq(&s.layout, layout) && s.constants == constants;
        match self.sightings.iter_mut().find(is_like) {
            Some(sighting) => {
                sighting.rows = sighting.rows.saturating_add(footer.rows);
                if file.path < sighting.witness {
                    sighting.witness.clone_from(&file.path);
                }
            }
            None => {
                let (layout, witness) = (layout.clone(), file.path.clone());
                self.sightings.push(Sighting { layout, constants, rows: footer.rows, witness });
            }
        }
    }
}
