//! Checks a mirror's log for what our own reading forgives, and other readers do not.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::Value;

use super::{DeltaMirror, describe};
use crate::error::{InFile, Result};
use crate::format::delta::actions::Protocol;
use crate::format::delta::checkpoint::Detail;
use crate::format::delta::log::{self, Listing};
use crate::format::delta::protocol::GUARD;
use crate::format::delta::schema;
use crate::format::delta::snapshot::Snapshot;
use crate::model::Encoding;

pub fn flaws(mirror: &DeltaMirror) -> Result<Vec<(String, String)>> {
    let DeltaMirror { storage, paths, head, .. } = mirror;
    let (root, version) = (&paths.root, head.version.unwrap_or(0));
    let log = Listing::read(storage, root, 0)?;
    let Snapshot { protocol, metadata, metadata_file, replay } =
        Snapshot::load(storage, paths, &log, version)?;
    let has_vectors = AtomicBool::new(false);
    replay.scan(storage, paths, Detail::Keys, &|adds, _| {
        has_vectors.fetch_or(adds.iter().any(|(_, add)| add.deletion_vector.is_some()), Relaxed);
        Ok(())
    })?;
    let table = schema::table(&metadata, &protocol).in_file(&metadata_file)?;
    let needed = describe::protocol(&table, &Encoding::default(), has_vectors.into_inner(), None);
    let mut flaws =
        Vec::from_iter(protocol_flaw(&protocol, &needed).map(|how| (log::directory(root), how)));

    let schema = serde_json::from_str(metadata.schema_string.as_deref().unwrap_or_default());
    if has_narrow_integer(&schema.unwrap_or_default()) {
        flaws
            .push((metadata_file, "has a byte or short column, which no Iceberg table has".into()));
    }
    // A takeover replaces paths with other spellings of them, which readers tell apart.
    let takeover = mirror.state.as_ref().and_then(|(_, own)| own.taken_over);
    let first = takeover.map(|(version, _)| log::commit_file(root, version));
    for commit in replay.commits().iter().filter(|commit| Some(&commit.location) > first.as_ref()) {
        let mut keys = foldhash::HashSet::default();
        let twice = commit.summary.mentions.iter().filter(|mention| !keys.insert(mention.key));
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
    Ok(flaws)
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
