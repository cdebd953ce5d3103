//! A Delta table as a [`Source`].

use crate::format::{ScanScope, StatedFiles};
use crate::model::Location;
use crate::model::SourceSchema;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;

use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

use super::actions::Protocol;
use super::checkpoint::Detail;
use super::commit::{self, JsonFile, PathMatching, Summary};
use super::files::Translator;
use super::log::{self, Listing};
use super::schema;
use super::snapshot::{Replay, Snapshot};
use super::stats::{StatsReader, Trust};
use crate::check::rules;
use crate::clock::now_ms;
use crate::error::{Error, InFile, Optional, Result};
use crate::format::{
    Address, ChangeProbe, NextCommit, ScanRequest, Sink, Source, Version, VersionInfo,
};
use crate::model::Resolver;
use crate::model::{Changes, Format, History, MirrorOptions, Position};
use crate::storage::Storage;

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
    pub fn new(storage: &Storage, root: &Location, options: &MirrorOptions) -> Self {
        Self {
            storage: storage.clone(),
            paths: Resolver::new(root, &options.relocations),
            zone: options.timezone.as_ref().and_then(|zone| zone.parse().ok()),
            pending: 0..0,
            continues: false,
            tail: Listing::default(),
            whole: OnceLock::new(),
            is_mirror: false,
        }
    }

    pub(super) fn of_mirror(storage: &Storage, root: &Location, version: u64) -> Self {
        let source = Self::new(storage, root, &MirrorOptions::default());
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
            Error::Precondition(format!(
                "{log} holds no commit or checkpoint, so this is no Delta table"
            ))
        })
    }

    fn snapshot(&self, version: u64) -> Result<Snapshot> {
        Snapshot::load(&self.storage, &self.paths, self.whole_log()?, version)
    }

    fn commit(&self, version: u64) -> Result<JsonFile> {
        let file = log::commit_file(&self.paths.root, version);
        JsonFile::read(
            &self.storage,
            &self.paths,
            PathMatching::ByLocation,
            file,
            &AtomicUsize::new(usize::MAX),
        )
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
        let schema = metadata.map(|metadata| schema::parse(metadata, &protocol));
        let schema = schema.transpose().in_file(&commit.location)?.map(SourceSchema);
        let table_id = metadata.map_or(&held.table_id, |metadata| &metadata.id);
        let info = VersionInfo { schema, ..self.info(number, table_id, protocol, Some(&commit))? };
        let step = Some((changes(&commit.summary), Replay::of_commit(commit)));
        Ok(Some(DeltaVersion { source: self, number, info, step, whole: OnceLock::new() }))
    }

    /// A version as the whole log up to it gives it.
    fn replayed(&self, number: u64, after_gap: bool) -> Result<DeltaVersion<'_>> {
        let Snapshot { protocol, metadata, metadata_file, replay } = self.snapshot(number)?;
        if !self.is_mirror {
            protocol.check(&self.paths.root)?;
        }
        let schema =
            Some(SourceSchema(schema::parse(&metadata, &protocol).in_file(&metadata_file)?));
        let file = log::commit_file(&self.paths.root, number);
        let info = |commit: Option<&JsonFile>| self.info(number, &metadata.id, protocol, commit);
        let info = match replay.commits().last().filter(|commit| commit.location == file) {
            Some(commit) => info(Some(commit))?,
            None => info(self.commit(number).optional()?.as_ref())?,
        };
        let info = VersionInfo { schema, after_gap, ..info };
        Ok(DeltaVersion { source: self, number, info, step: None, whole: replay.into() })
    }

    fn info(
        &self,
        number: u64,
        table_id: &str,
        protocol: Protocol,
        commit: Option<&JsonFile>,
    ) -> Result<VersionInfo> {
        let timestamp_ms = commit.map_or_else(now_ms, |commit| {
            let stated = commit.summary.info.as_ref().and_then(|i| i["inCommitTimestamp"].as_i64());
            stated.unwrap_or(commit.modified_ms)
        });
        let cursor = Cursor { fingerprint: commit.map(|c| c.fingerprint.clone()), protocol };
        let cursor = serde_json::to_value(cursor).unwrap_or_default();
        Ok(VersionInfo {
            position: Position {
                table_id: table_id.to_owned(),
                version: number.to_string(),
                cursor,
            },
            timestamp_ms,
            schema: None,
            after_gap: false,
            stated_files: commit.map_or(Ok(None), |commit| self.stated_files(number, commit))?,
        })
    }

    /// The count in the version's checksum file. Nothing else shows that a commit has lost whole
    /// lines. Readers do not need that file, so it is believed over the log only if it parses and
    /// belongs to this very commit, by a writer that reports having counted what it wrote.
    fn stated_files(&self, version: u64, commit: &JsonFile) -> Result<Option<StatedFiles>> {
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
        Ok(checksum.map(|checksum| StatedFiles {
            count: checksum.num_files,
            vouches_for: Some(commit.location.clone()),
        }))
    }
}

fn changes(commit: &Summary) -> Changes {
    let only_moves_rows = !commit.changes_rows && !commit.file_actions.is_empty();
    let mut changes = Changes { only_moves_rows, ..Default::default() };
    let (removes, adds): (Vec<_>, Vec<_>) =
        commit.file_actions.iter().partition(|m| m.removed.is_some());
    for file_action in removes.into_iter().chain(adds) {
        let change = changes.files.entry(file_action.key.path).or_default();
        change.is_removed = file_action.removed.is_some();
        change.previous_deleted_rows.get_or_insert(file_action.deleted_rows);
    }
    changes
}

impl Source for DeltaSource {
    fn find_pending(&mut self, held: Option<&Position>, history: History) -> Result<usize> {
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

    fn change_probe(&self) -> Option<ChangeProbe> {
        let (head, root) = (self.whole.get().unwrap_or(&self.tail).head()?, &self.paths.root);
        Some(ChangeProbe {
            head: log::commit_file(root, head),
            next: NextCommit::File(log::commit_file(root, head + 1)),
        })
    }

    fn pending_version(
        &self,
        index: usize,
        held: Option<&Position>,
    ) -> Result<Box<dyn Version + '_>> {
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

    fn version_at(&self, held: &Position) -> Result<Box<dyn Version + '_>> {
        let is_kept = |number: &u64| self.whole_log().is_ok_and(|log| log.segment(*number).is_ok());
        let number = held.version.parse().ok().filter(is_kept);
        let number =
            number.ok_or_else(|| Error::version_expired(&self.paths.root, &held.version))?;
        Ok(Box::new(self.replayed(number, false)?))
    }
}

struct DeltaVersion<'a> {
    source: &'a DeltaSource,
    number: u64,
    info: VersionInfo,
    /// Its commit, if it directly follows the held version.
    step: Option<(Changes, Replay)>,
    whole: OnceLock<Replay>,
}

impl Version for DeltaVersion<'_> {
    fn info(&self) -> &VersionInfo {
        &self.info
    }

    fn changes(&self) -> Result<Option<&Changes>> {
        Ok(self.step.as_ref().map(|(changes, _)| changes))
    }

    fn scan(&self, scan: &ScanRequest<'_>, sink: &Sink<'_>) -> Result<()> {
        let DeltaSource { storage, paths, zone, is_mirror, .. } = self.source;
        let replay = match (&self.step, self.whole.get()) {
            (Some((_, commit)), _) if scan.scope == ScanScope::ChangedFiles => commit,
            (_, Some(whole)) => whole,
            (_, None) => {
                let whole = self.source.snapshot(self.number)?.replay;
                self.whole.get_or_init(|| whole)
            }
        };
        let stats =
            StatsReader::new(scan.schema, if *is_mirror { Trust::Full } else { Trust::Wary });
        let translator = Translator::new(storage, paths, *zone, scan, stats);
        replay.scan(storage, paths, Detail::All, &|adds, log| sink(translator.files(adds, log)?))
    }

    fn address(&self) -> Option<Address> {
        let location = self.source.paths.root.clone();
        Some(Address {
            format: Format::Delta,
            location,
            version: Some(self.number.to_string()),
            is_exact: true,
        })
    }
}
