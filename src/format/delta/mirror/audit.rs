//! Checks a mirror's log for faults that our own reader tolerates, and other readers do not.

use std::hash::BuildHasher;
use std::sync::Mutex;

use foldhash::quality::FixedState;
use serde_json::Value;

use super::file_actions::signature;
use super::{DeltaMirror, writer_rules};
use crate::error::{InFile, Optional, Result};
use crate::format::Inconsistency;
use crate::format::delta::checkpoint::AddFields;
use crate::format::delta::commit::JsonFile;
use crate::format::delta::log::{self, Listing};
use crate::format::delta::paths::PathMatching;
use crate::format::delta::schema;
use crate::format::delta::snapshot::Snapshot;
use crate::model::{FileId, FileMap, Location};
use crate::parallel::{into_inner, lock};

pub fn audit(mirror: &DeltaMirror) -> Result<Vec<Inconsistency>> {
    let DeltaMirror { storage, paths, head, .. } = mirror;
    let version = head.version.unwrap_or(0);
    let root = &paths.root;
    let log = Listing::read(storage, root, 0)?;
    let mut table = ReplayedTable::read(mirror, &log, version)?;
    let mut found = table.inconsistencies(root)?;

    // Most readers start at the newest checkpoint, but one that follows changes reads the commits.
    let mut without_checkpoint = log.clone();
    if let Some((checkpoint_version, parts)) = log.checkpoints.range(..=version).next_back() {
        without_checkpoint.checkpoints.remove(checkpoint_version);
        if without_checkpoint.segment(version).is_ok()
            && let Some(from_commits) =
                ReplayedTable::read(mirror, &without_checkpoint, version).optional()?
        {
            if !from_commits.agrees_with(&table)
                && let Some(file) = parts.first()
            {
                let problem =
                    "has other files, or another protocol or schema, than the commits up to it";
                found.push(inconsistency(file, problem));
            }
            table = from_commits;
        }
    }

    let first_own = mirror.state.as_ref().map_or(0, |state| state.delta.first_version());
    let first_own = log::commit_file(root, first_own);
    for commit in table.snapshot.replay.commits() {
        if commit.location >= first_own {
            found.extend(repeated_action(commit));
        }
    }
    if let Some(named) = log::last_checkpoint(storage, root)?
        && named <= version
        && !log.checkpoints.contains_key(&named)
    {
        let pointer = log::last_checkpoint_file(root);
        found.push(inconsistency(&pointer, "names a checkpoint that does not exist"));
    }
    Ok(found)
}

fn inconsistency(file: &Location, problem: impl Into<String>) -> Inconsistency {
    Inconsistency { file: file.clone(), problem: problem.into() }
}

/// One version as other readers replay it, matching paths by their text.
struct ReplayedTable {
    snapshot: Snapshot,
    files: LiveFiles,
}

#[derive(Default, PartialEq)]
struct LiveFiles {
    /// A hash of their paths, sizes, partition values and deletion vectors, in any order.
    digest: u64,
    have_vectors: bool,
    /// The first file, by name, that is live under two spellings of its path.
    listed_twice: Option<Location>,
    /// The first file, by name, that has a deletion vector and no row count.
    without_row_count: Option<Location>,
}

impl ReplayedTable {
    fn read(mirror: &DeltaMirror, log: &Listing, version: u64) -> Result<Self> {
        let DeltaMirror { storage, paths, .. } = mirror;
        let snapshot = Snapshot::load_matching(storage, paths, log, version, PathMatching::ByText)?;
        let files = Mutex::new(LiveFiles::default());
        let spellings = Mutex::new(FileMap::default());
        snapshot.replay.scan(storage, paths, AddFields::All, &|adds, _| {
            let mut files = lock(&files);
            let mut spellings = lock(&spellings);
            for (location, add) in adds {
                if writer_rules::lacks_row_count(&add)
                    && files.without_row_count.as_ref().is_none_or(|first| location < *first)
                {
                    files.without_row_count = Some(location.clone());
                }
                let vector = add.deletion_vector.as_ref();
                let key = PathMatching::ByText.key(&add.path, &location, vector);
                // Another engine's checkpoint may leave a null partition value out.
                let values = add.partition_values.into_iter().flatten();
                let signature = signature(add.size, values.filter(|(_, value)| value.is_some()));
                let hash = FixedState::default().hash_one((key, signature));
                files.digest = files.digest.wrapping_add(hash);
                files.have_vectors |= vector.is_some();

                let earlier = spellings.insert(FileId::of(&location), key.path);
                if earlier.is_some_and(|spelling| spelling != key.path)
                    && files.listed_twice.as_ref().is_none_or(|first| location < *first)
                {
                    files.listed_twice = Some(location);
                }
            }
            Ok(())
        })?;
        Ok(Self { snapshot, files: into_inner(files) })
    }

    fn agrees_with(&self, other: &Self) -> bool {
        self.files == other.files
            && self.snapshot.protocol == other.snapshot.protocol
            && self.snapshot.metadata.schema_string == other.snapshot.metadata.schema_string
    }

    fn inconsistencies(&self, root: &Location) -> Result<Vec<Inconsistency>> {
        let Snapshot { protocol, metadata, metadata_file, .. } = &self.snapshot;
        let log_directory = log::directory(root);
        let mut found = Vec::new();

        let schema = schema::parse(metadata, protocol).in_file(metadata_file)?;
        let has_vectors = self.files.have_vectors;
        let table = writer_rules::Table { protocol, metadata, schema: &schema, has_vectors };
        if let Some(problem) = table.protocol_problem() {
            found.push(inconsistency(&log_directory, problem));
        }
        for problem in table.metadata_problems() {
            found.push(inconsistency(metadata_file, problem));
        }
        if let Some(file) = &self.files.without_row_count {
            let problem = format!("gives {file} a deletion vector, but no numRecords to fit it");
            found.push(inconsistency(&log_directory, problem));
        }
        let schema_string = metadata.schema_string.as_deref().unwrap_or_default();
        if has_narrow_integer(&serde_json::from_str(schema_string).unwrap_or_default()) {
            let problem = "has a byte or short column, which no Iceberg table has";
            found.push(inconsistency(metadata_file, problem));
        }
        if let Some(file) = &self.files.listed_twice {
            found.push(inconsistency(&log_directory, format!("lists {file} under two spellings")));
        }
        Ok(found)
    }
}

fn repeated_action(commit: &JsonFile) -> Option<Inconsistency> {
    let mut seen = foldhash::HashSet::default();
    let repeated = commit.summary.file_actions.iter().find(|action| !seen.insert(action.key))?;
    let file = repeated.removed.as_deref().unwrap_or("one file");
    Some(inconsistency(&commit.location, format!("has two actions for {file}")))
}

/// We read `byte` and `short` as `integer`, so a comparison of parsed types would miss them.
fn has_narrow_integer(schema_json: &Value) -> bool {
    const NESTED: [&str; 5] = ["type", "fields", "elementType", "keyType", "valueType"];
    match schema_json {
        Value::Array(fields) => fields.iter().any(has_narrow_integer),
        Value::Object(_) => NESTED.iter().any(|key| has_narrow_integer(&schema_json[key])),
        name => name == "byte" || name == "short",
    }
}
