//! Checks that a mirror's protocol declares what its log uses. Readers ignore or reject the rest.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{DeltaMirror, describe};
use crate::error::{InFile, Result};
use crate::format::delta::checkpoint::Detail;
use crate::format::delta::log::{self, Listing};
use crate::format::delta::protocol::GUARD;
use crate::format::delta::schema;
use crate::format::delta::snapshot::Snapshot;
use crate::model::Encoding;

pub fn flaws(mirror: &DeltaMirror) -> Result<Vec<(String, String)>> {
    let DeltaMirror { storage, paths, head, .. } = mirror;
    let log = Listing::read(storage, &paths.root, 0)?;
    let Snapshot { protocol, metadata, metadata_file, replay } =
        Snapshot::load(storage, paths, &log, head.version.unwrap_or(0))?;
    let has_vectors = AtomicBool::new(false);
    replay.scan(storage, paths, Detail::Keys, &|adds, _| {
        has_vectors.fetch_or(adds.iter().any(|(_, add)| add.deletion_vector.is_some()), Relaxed);
        Ok(())
    })?;
    let table = schema::table(&metadata, &protocol).in_file(&metadata_file)?;
    let needed = describe::protocol(&table, &Encoding::default(), has_vectors.into_inner(), None);
    let declared = protocol.reader_features.clone().unwrap_or_default();
    let lacking = needed.reader_features.into_iter().flatten().filter(|f| !declared.contains(f));
    let lacking = lacking.chain((!protocol.has(GUARD)).then(|| GUARD.to_owned()));
    Ok(lacking
        .map(|name| (log::directory(&paths.root), format!("lacks the feature {name}")))
        .collect())
}
