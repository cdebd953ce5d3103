//! Inspects the files of one scan as they stream past.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::footers::{Footer, FooterCache, MatchedSchema};
use super::metadata_facts;
use crate::check::rules;
use crate::error::Result;
use crate::format::ScanScope;
use crate::model::{DataFile, Evidence, Fact, FileId, FooterGroup, Location};
use crate::parallel::{self, lock};
use crate::storage::Storage;

/// Which footers are read, besides those of files whose metadata leaves a doubt.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sampling {
    UpTo(usize),
    All,
}

pub struct FileInspector<'a> {
    footers: &'a FooterCache<'a>,
    sampling: Sampling,
    mirror_root: &'a Location,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    files: foldhash::HashSet<FileId>,
    /// The files with the lowest ids so far. Ids are hashes, so this is a random sample.
    sample: BTreeMap<FileId, DataFile>,
    footer_groups: Vec<FooterGroup>,
    facts: BTreeMap<Fact, Location>,
    metadata_was_wrong: bool,
}

pub struct Inspection {
    pub evidence: Evidence,
    /// How many files the scan yielded.
    pub files: u64,
    /// Whether a footer contradicted the metadata. The sample is read last, so its files have gone
    /// to the draft uncorrected.
    pub metadata_was_wrong: bool,
}

impl<'a> FileInspector<'a> {
    pub fn new(
        footers: &'a FooterCache<'a>,
        sampling: Sampling,
        mirror_root: &'a Location,
    ) -> Self {
        Self { footers, sampling, mirror_root, seen: Mutex::default() }
    }

    /// Inspects a batch, and corrects each file whose footer it reads.
    pub fn inspect(&self, files: &mut [DataFile]) -> Result<()> {
        let (to_read, others): (Vec<_>, Vec<_>) = files
            .iter_mut()
            .partition(|file| self.sampling == Sampling::All || self.footers.is_needed_for(file));
        let mut seen = lock(&self.seen);
        // A separate loop lets the CPU overlap the cache misses of this large set.
        for file in to_read.iter().chain(&others) {
            if !seen.files.insert(file.id) {
                let message = format!("{} is listed twice", file.location);
                return Err(rules::DUPLICATE_FILE.finding(message).into());
            }
        }
        for file in to_read.iter().chain(&others) {
            let record = |fact| seen.record_fact(fact, file);
            metadata_facts::find(file, self.footers.schema, self.mirror_root, record);
        }
        if let Sampling::UpTo(size) = self.sampling {
            for file in others {
                seen.offer_to_sample(file, size);
            }
        }
        drop(seen);
        self.read_footers(to_read)
    }

    /// Reads the footers of the sample. `scope` is that of the scan.
    pub fn finish(self, scope: ScanScope) -> Result<Inspection> {
        let mut sample = std::mem::take(&mut lock(&self.seen).sample);
        self.read_footers(sample.values_mut().collect())?;
        let Seen { files, mut footer_groups, facts, metadata_was_wrong, .. } =
            parallel::into_inner(self.seen);
        footer_groups
            .sort_by(|a, b| b.rows.cmp(&a.rows).then_with(|| a.example_file.cmp(&b.example_file)));
        let covers_all_files = scope == ScanScope::AllFiles;
        let evidence = Evidence { footer_groups, covers_all_files, facts };
        Ok(Inspection { evidence, files: files.len() as u64, metadata_was_wrong })
    }

    fn read_footers(&self, files: Vec<&mut DataFile>) -> Result<()> {
        let width = files.first().map_or(1, |file| Storage::small_read_threads(&file.location));
        parallel::for_each(files, width, |file| {
            let footer = self.footers.get(file)?;
            let was_wrong = footer.correct(file);
            let group = self.group_with(file, &footer);
            let mut seen = lock(&self.seen);
            seen.metadata_was_wrong |= was_wrong;
            seen.record_group(group);
            Ok(())
        })
    }

    /// What is known of one inspected file, and the hash of its footer.
    pub fn group_of(&self, file: &DataFile) -> Result<(FooterGroup, u64)> {
        let footer = self.footers.get(file)?;
        Ok((self.group_with(file, &footer), footer.hash))
    }

    fn group_with(&self, file: &DataFile, footer: &Footer) -> FooterGroup {
        let mut facts = footer.facts.to_vec();
        metadata_facts::find(file, self.footers.schema, self.mirror_root, |fact| facts.push(fact));
        facts.sort_unstable();
        facts.dedup();
        let MatchedSchema { file_schema, present, .. } = &*footer.schema;
        let absent =
            file.partition.iter().filter(|(id, value)| value.is_some() && !present.contains(id));
        FooterGroup {
            file_schema: file_schema.clone(),
            constants: absent.map(|(id, _)| *id).collect(),
            facts,
            files: 1,
            rows: footer.rows,
            bytes: file.size,
            example_file: file.location.clone(),
        }
    }
}

impl Seen {
    fn offer_to_sample(&mut self, file: &DataFile, size: usize) {
        if self.sample.len() < size {
            self.sample.insert(file.id, file.clone());
        } else if self.sample.last_key_value().is_some_and(|(highest, _)| file.id < *highest) {
            self.sample.insert(file.id, file.clone());
            self.sample.pop_last();
        }
    }

    fn record_fact(&mut self, fact: Fact, file: &DataFile) {
        self.facts.entry(fact).or_insert_with(|| file.location.clone());
    }

    fn record_group(&mut self, new: FooterGroup) {
        for fact in &new.facts {
            self.facts.entry(*fact).or_insert_with(|| new.example_file.clone());
        }
        let Some(group) = self.footer_groups.iter_mut().find(|group| group.is_like(&new)) else {
            self.footer_groups.push(new);
            return;
        };
        group.files += new.files;
        group.rows = group.rows.saturating_add(new.rows);
        group.bytes = group.bytes.saturating_add(new.bytes);
        // The least path is the example, so that it does not depend on the order of threads.
        if new.example_file < group.example_file {
            group.example_file = new.example_file;
        }
    }
}
