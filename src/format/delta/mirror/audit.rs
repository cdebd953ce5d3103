//! Checks a mirror's log for what our own reading forgives, and other readers do not.

use crate::format::delta::encoding::DeltaEncoding;
use crate::model::Location;
use std::hash::BuildHasher;
use std::sync::Mutex;

use foldhash::quality::FixedState;
use serde_json::Value;

use super::lines::signature;
use super::{DeltaMirror, describe};
use crate::error::{InFile, Optional, Result};
use crate::format::Inconsistency;
use crate::format::delta::actions::Protocol;
use crate::format::delta::checkpoint::Detail;
use crate::format::delta::commit::PathMatching;
use crate::format::delta::log::{self, Listing};
use crate::format::delta::protocol::GUARD;
use crate::format::delta::schema;
use crate::format::delta::snapshot::{Replay, Snapshot};
use crate::model::Resolver;
use crate::model::{FileId, FileMap};
use crate::parallel::{lock, take};
use crate::storage::Storage;

pub fn audit(mirror: &DeltaMirror) -> Result<Vec<Inconsistency>> {
    let DeltaMirror { storage, paths, head, .. } = mirror;
    let version = head.version.unwrap_or(0);
    let root = &paths.root;
    let log = Listing::read(storage, root, 0)?;
    let Snapshot { protocol, metadata, metadata_file, mut replay } =
        Snapshot::load_matching(storage, paths, &log, version, PathMatching::ByText)?;
    let live = LiveFiles::of(&replay, storage, paths)?;
    let schema = schema::parse(&metadata, &protocol).in_file(&metadata_file)?;
    let needed = describe::protocol(&schema, &DeltaEncoding::default(), live.have_vectors, None);
    let mut flaws =
        Vec::from_iter(protocol_flaw(&protocol, &needed).map(|how| (log::directory(root), how)));

    let schema_json = serde_json::from_str(metadata.schema_string.as_deref().unwrap_or_default());
    if has_narrow_integer(&schema_json.unwrap_or_default()) {
        flaws
            .push((metadata_file, "has a byte or short column, which no Iceberg table has".into()));
    }
    flaws.extend(
        live.doubled
            .iter()
            .map(|file| (log::directory(root), format!("lists {file} under two spellings"))),
    );
    // Most readers start at the newest checkpoint, and one that follows changes reads the commits.
    let mut longer = log.clone();
    let skipped = log.checkpoints.range(..=version).next_back().map(|(version, _)| version);
    if let Some(checkpoint) = skipped.and_then(|version| longer.checkpoints.remove(version))
        && longer.segment(version).is_ok()
        && let Some(other) =
            Snapshot::load_matching(storage, paths, &longer, version, PathMatching::ByText)
                .optional()?
        && let Some(logged) = LiveFiles::of(&other.replay, storage, paths).optional()?
    {
        if logged != live
            || other.protocol != protocol
            || other.metadata.schema_string != metadata.schema_string
        {
            let how = "has other files, or another protocol or schema, than the commits up to it";
            flaws.extend(checkpoint.into_iter().take(1).map(|file| (file, how.into())));
        }
        replay = other.replay;
    }
    let first = mirror.state.as_ref().map_or(0, |(_, delta_state)| delta_state.first_version());
    let first = log::commit_file(root, first);
    for commit in replay.commits().iter().filter(|commit| commit.location >= first) {
        let mut keys = foldhash::HashSet::default();
        let twice =
            commit.summary.file_actions.iter().filter(|file_action| !keys.insert(file_action.key));
        let how =
            |file: Option<&str>| format!("has two actions for {}", file.unwrap_or("one file"));
        flaws.extend(twice.take(1).map(|m| (commit.location.clone(), how(m.removed.as_deref()))));
    }
    let pointer = log::last_checkpoint_file(root);
    if log::last_checkpoint(storage, root)?
        .is_some_and(|named| named <= version && !log.checkpoints.contains_key(&named))
    {
        flaws.push((pointer, "names a checkpoint that does not exist".into()));
    }
    Ok(flaws.into_iter().map(|(file, problem)| Inconsistency { file, problem }).collect())
}

#[derive(Default, PartialEq)]
struct LiveFiles {
    /// Of their paths, sizes, partition values and deletion vectors, in any order.
    digest: u64,
    have_vectors: bool,
    /// The first file, by name, that is live under two spellings of its path.
    doubled: Option<Location>,
}

impl LiveFiles {
    fn of(replay: &Replay, storage: &Storage, paths: &Resolver) -> Result<Self> {
        let all = Mutex::new((Self::default(), FileMap::default()));
        replay.scan(storage, paths, Detail::Keys, &|adds, _| {
            let (all, spellings) = &mut *lock(&all);
            for (file, add) in adds {
                let key = PathMatching::ByText.key(&add.path, &file, add.deletion_vector.as_ref());
                // Another engine's checkpoint may leave a null out.
                let values = add.partition_values.into_iter().flatten();
                let rest = signature(add.size, values.filter(|(_, value)| value.is_some()));
                all.digest = all.digest.wrapping_add(FixedState::default().hash_one((key, rest)));
                all.have_vectors |= add.deletion_vector.is_some();

                if spellings
                    .insert(FileId::of(&file), key.path)
                    .is_some_and(|other| other != key.path)
                {
                    all.doubled = all.doubled.take().into_iter().chain([file]).min();
                }
            }
            Ok(())
        })?;
        Ok(take(&all).0)
    }
}

fn protocol_flaw(protocol: &Protocol, needed: &Protocol) -> Option<String> {
    let declared = protocol.reader_features.as_deref().unwrap_or_default();
    let mut lacking = needed.reader_features.iter().flatten().map(String::as_str);
    let lacking = lacking.find(|name| !declared.iter().any(|have| have == name));
    let unknown = declared.iter().find(|name| !describe::READER_FEATURES.contains(&name.as_str()));
    let version = if protocol.reader_features.is_some() { 3 } else { 1 };
    match (lacking.or((!protocol.has(GUARD)).then_some(GUARD)), unknown) {
        (Some(name), _) => Some(format!("lacks the feature {name}")),
        (_, Some(name)) => Some(format!("has the feature {name}, which no mirror needs")),
        _ => (protocol.min_reader_version != version).then(|| {
            format!("has the reader version {}, not {version}", protocol.min_reader_version)
        }),
    }
}

/// We read these as `integer`, so a comparison of types does not see them.
fn has_narrow_integer(kind: &Value) -> bool {
    let inner = ["type", "fields", "elementType", "keyType", "valueType"];
    match kind {
        Value::Array(fields) => fields.iter().any(has_narrow_integer),
        Value::Object(_) => inner.iter().any(|key| has_narrow_integer(&kind[key])),
        name => name == "byte" || name == "short",
    }
}
