//! A Delta table as a [`Source`].

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;

use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

use super::actions::Protocol;
use super::checkpoint::Detail;
use super::commit::{self, JsonFile, Summary};
use super::files::Translator;
use super::log::{self, Listing};
use super::schema;
use super::snapshot::{Replay, Snapshot};
use super::stats::{StatsReader, Trust};
use crate::check::rules;
use crate::error::{Error, InFile, Optional, Result};
use crate::format::{Address, Header, Next, Scan, Sentinel, Sink, Source, Version};
use crate::model::text::now_ms;
use crate::model::{Format, History, Position, Shaping, Touched};
use crate::storage::Storage;
use crate::storage::location::Resolver;

pub struct DeltaSource {
    storage: Storage,
    paths: Resolver,
    zone: Option<Tz>,
    pending: Range<u64>,
    /// Whether the first pending version directly follows the very commit that the mirror holds.
    continues: bool,
    /// The log from the held version on, which is all that most syncs need.
    tail: Listing,
    whole: OnceLock<Listing>,
    /// Whether it is one of our mirrors, read in order to verify it.
    is_mirror: bool,
}

/// What a position holds besides the version.
#[derive(Serialize, Deserialize)]
struct Cursor {
    /// Of the version's commit file, if it had one.
    fingerprint: Option<String>,
    protocol: Protocol,
}

fn decode(position: &Position) -> Option<(u64, Cursor)> {
    Some((position.version.parse().ok()?, Cursor::deserialize(&position.cursor).ok()?))
}

impl DeltaSource {
    pub fn new(storage: &Storage, root: &str, shaping: &Shaping) -> Self {
        Self {
            storage: storage.clone(),
            paths: Resolver::new(root, &shaping.relocations),
            zone: shaping.timezone.as_ref().and_then(|zone| zone.parse().ok()),
            pending: 0..0,
            continues: false,
            tail: Listing::default(),
            whole: OnceLock::new(),
            is_mirror: false,
        }
    }

    pub(super) fn of_mirror(storage: &Storage, root: &str, version: u64) -> Self {
        let source = Self::new(storage, root, &Shaping::default());
        Self { pending: version..version + 1, is_mirror: true, ..source }
    }

    fn whole_log(&self) -> Result<&Listing> {
        if let Some(log) = self.whole.get() {
            return Ok(log);
        }
        let log = Listing::read(&self.storage, &self.paths.root, 0)?;
        Ok(self.whole.get_or_init(|| log))
    }

    fn head(&self) -> Result<u64> {
        self.whole_log()?.head().ok_or_else(|| {
            let log = log::directory(&self.paths.root);
            Error::Failed(format!("{log} holds no commit or checkpoint, so this is no Delta table"))
        })
    }

    fn snapshot(&self, version: u64) -> Result<Snapshot> {
        Snapshot::load(&self.storage, &self.paths, self.whole_log()?, version)
    }

    fn commit(&self, version: u64) -> Result<JsonFile> {
        let file = log::commit_file(&self.paths.root, version);
        JsonFile::read(&self.storage, &self.paths, file, &AtomicUsize::new(usize::MAX))
    }

    fn pending_after(&mut self, held: &Position) -> Result<Range<u64>> {
        let root = self.paths.root.clone();
        let replaced = |why: String| Error::from(rules::SOURCE_REPLACED.finding(why));
        let Some((version, cursor)) = decode(held) else {
            return Err(replaced(format!("the mirror is not of a Delta table, and {root} is one")));
        };
        self.tail = Listing::read(&self.storage, &root, version)?;
        let Some(head) = self.tail.head() else {
            let head = self.head()?;
            return Err(replaced(format!(
                "{root} ends at version {head}, before the mirror's {version}"
            )));
        };
        let file = log::commit_file(&root, version);
        let found = commit::fingerprint(&self.storage, &file).optional()?;
        let is_same = found.is_some() && found == cursor.fingerprint;
        if found.is_some() && cursor.fingerprint.is_some() && !is_same {
            // Damage to the commit deserves its own error.
            self.commit(version)?;
            return Err(replaced(format!(
                "{file} is not the commit that the mirror was made from"
            )));
        }
        self.continues = is_same && self.tail.run_start(head) <= version + 1;
        if self.continues {
            return Ok(version + 1..head + 1);
        }
        // The log has expired past our position, so only the id says that this is the same table.
        let first = self.whole_log()?.oldest_readable(version + 1, head)?;
        match self.snapshot(first.min(head))?.metadata.id {
            id if id == held.table_id => Ok(first..head + 1),
            id => Err(replaced(format!("{root} has the id {id}, not {}", held.table_id))),
        }
    }

    /// The version that is one commit on from `held`, unless it takes a replay to understand.
    fn step(
        &self,
        number: u64,
        held: &Position,
        prior: Protocol,
    ) -> Result<Option<DeltaVersion<'_>>> {
        let commit = self.commit(number)?;
        let protocol = commit.summary.protocol.clone().unwrap_or_else(|| prior.clone());
        protocol.check(&self.paths.root)?;
        let metadata = commit.summary.metadata.as_ref();
        if metadata.is_none() && protocol.allows_column_mapping() != prior.allows_column_mapping() {
            return Ok(None);
        }
        let table = metadata.map(|metadata| schema::table(metadata, &protocol));
        let table = table.transpose().in_file(&commit.location)?;
        let table_id = metadata.map_or(&held.table_id, |metadata| &metadata.id);
        let header = Header { table, ..self.header(number, table_id, protocol, Some(&commit))? };
        let step = Some((touched(&commit.summary), Replay::of_commit(commit)));
        Ok(Some(DeltaVersion { source: self, number, header, step, whole: OnceLock::new() }))
    }

    /// A version as the whole log up to it gives it.
    fn replayed(&self, number: u64, after_gap: bool) -> Result<DeltaVersion<'_>> {
        let Snapshot { protocol, metadata, metadata_file, replay } = self.snapshot(number)?;
        if !self.is_mirror {
            protocol.check(&self.paths.root)?;
        }
        let table = Some(schema::table(&metadata, &protocol).in_file(&metadata_file)?);
        let file = log::commit_file(&self.paths.root, number);
        let header =
            |commit: Option<&JsonFile>| self.header(number, &metadata.id, protocol, commit);
        let header = match replay.commits().last().filter(|commit| commit.location == file) {
            Some(commit) => header(Some(commit))?,
            None => header(self.commit(number).optional()?.as_ref())?,
        };
        let header = Header { table, after_gap, ..header };
        Ok(DeltaVersion { source: self, number, header, step: None, whole: replay.into() })
    }

    fn header(
        &self,
        number: u64,
        table_id: &str,
        protocol: Protocol,
        commit: Option<&JsonFile>,
    ) -> Result<Header> {
        let timestamp_ms = commit.map_or_else(now_ms, |commit| {
            let stated = commit.summary.info.as_ref().and_then(|i| i["inCommitTimestamp"].as_i64());
            stated.unwrap_or(commit.modified_ms)
        });
        let cursor = Cursor { fingerprint: commit.map(|c| c.fingerprint.clone()), protocol };
        let cursor = serde_json::to_value(cursor).unwrap_or_default();
        Ok(Header {
            position: Position {
                table_id: table_id.to_owned(),
                version: number.to_string(),
                cursor,
            },
            timestamp_ms,
            table: None,
            after_gap: false,
            stated_files: commit.map_or(Ok(None), |commit| self.stated_files(number, commit))?,
        })
    }

    /// The count in the version's checksum file. Nothing else shows that a commit has lost whole
    /// lines. Readers do not need that file, so it is believed over the log only if it parses and
    /// belongs to this very commit, by a writer that reports having counted what it wrote.
    fn stated_files(
        &self,
        version: u64,
        commit: &JsonFile,
    ) -> Result<Option<(u64, Option<String>)>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Checksum {
            txn_id: String,
            num_files: u64,
        }
        let is_listed = self.whole.get().unwrap_or(&self.tail).checksums.contains(&version);
        let info = commit.summary.info.as_ref().filter(|info| info["operationMetrics"].is_object());
        let Some(info) = info.filter(|_| is_listed) else { return Ok(None) };
        let bytes = self.storage.get(&log::checksum_file(&self.paths.root, version)).optional()?;
        let checksum = bytes.and_then(|bytes| serde_json::from_slice::<Checksum>(&bytes).ok());
        let checksum = checksum.filter(|checksum| info["txnId"] == checksum.txn_id);
        Ok(checksum.map(|checksum| (checksum.num_files, Some(commit.location.clone()))))
    }
}

fn touched(commit: &Summary) -> Touched {
    let same_rows = !commit.changes_rows && !commit.mentions.is_empty();
    let mut touched = Touched { same_rows, ..Default::default() };
    let (removes, adds): (Vec<_>, Vec<_>) =
        commit.mentions.iter().partition(|m| m.removed.is_some());
    for mention in removes.into_iter().chain(adds) {
        let touch = touched.files.entry(mention.key.path).or_default();
        touch.removed = mention.removed.as_deref().map(str::to_owned);
        touch.was_deleted.get_or_insert(mention.deleted_rows);
    }
    touched
}

impl Source for DeltaSource {
    fn pending(&mut self, held: Option<&Position>, history: History) -> Result<usize> {
        self.continues = false;
        self.pending = match (held, history) {
            (Some(held), _) => self.pending_after(held)?,
            (None, History::Latest) => self.head()?..self.head()? + 1,
            (None, History::All) => {
                self.whole_log()?.oldest_readable(0, self.head()?)?..self.head()? + 1
            }
        };
        Ok(self.pending.end.saturating_sub(self.pending.start) as usize)
    }

    fn sentinel(&self) -> Option<Sentinel> {
        let (head, root) = (self.whole.get().unwrap_or(&self.tail).head()?, &self.paths.root);
        Some(Sentinel {
            head: log::commit_file(root, head),
            next: Next::File(log::commit_file(root, head + 1)),
        })
    }

    fn version(&self, index: usize, held: Option<&Position>) -> Result<Box<dyn Version + '_>> {
        let number = self.pending.start + index as u64;
        let previous = held.and_then(decode).filter(|(version, _)| version + 1 == number);
        let after_gap = held.is_some() && previous.is_none();
        if let (Some(held), Some((_, cursor))) = (held, previous)
            && (index > 0 || self.continues)
            && let Some(version) = self.step(number, held, cursor.protocol)?
        {
            return Ok(Box::new(version));
        }
        Ok(Box::new(self.replayed(number, after_gap)?))
    }

    fn at(&self, held: &Position) -> Result<Box<dyn Version + '_>> {
        let is_kept = |number: &u64| self.whole_log().is_ok_and(|log| log.segment(*number).is_ok());
        let number = held.version.parse().ok().filter(is_kept);
        let number = number.ok_or_else(|| Error::expired(&self.paths.root, &held.version))?;
        Ok(Box::new(self.replayed(number, false)?))
    }
}

struct DeltaVersion<'a> {
    source: &'a DeltaSource,
    number: u64,
    header: Header,
    /// Its commit, if it directly follows the held version.
    step: Option<(Touched, Replay)>,
    whole: OnceLock<Replay>,
}

impl Version for DeltaVersion<'_> {
    fn header(&self) -> &Header {
        &self.header
    }

    fn touched(&self) -> Result<Option<&Touched>> {
        Ok(self.step.as_ref().map(|(touched, _)| touched))
    }

    fn scan(&self, scan: &Scan<'_>, sink: &Sink<'_>) -> Result<()> {
        let DeltaSource { storage, paths, zone, is_mirror, .. } = self.source;
        let replay = match (&self.step, self.whole.get()) {
            (Some((_, commit)), _) if !scan.whole => commit,
            (_, Some(whole)) => whole,
            (_, None) => {
                let whole = self.source.snapshot(self.number)?.replay;
                self.whole.get_or_init(|| whole)
            }
        };
        let stats =
            StatsReader::new(scan.table, if *is_mirror { Trust::Full } else { Trust::Wary });
        let translator = Translator::new(storage, paths, *zone, scan, stats);
        replay.scan(storage, paths, Detail::All, &|adds, log| sink(translator.files(adds, log)?))
    }

    fn address(&self) -> Address {
        let (place, version) = (self.source.paths.root.clone(), Some(self.number.to_string()));
        Address { format: Format::Delta, place, version, is_exact: true }
    }
}
