//! The mirror's newest commit, and the state in it.

use crate::format::delta::encoding::DeltaEncoding;
use crate::format::stored_state;
use crate::model::Location;
use serde::Deserialize;
use serde_json::Value;

use super::{DOMAIN, DeltaState};
use crate::check::rules;
use crate::error::{InFile, Optional, Result};
use crate::format::delta::log::{self, Listing};
use crate::format::delta::protocol::GUARD;
use crate::format::delta::snapshot::Snapshot;
use crate::model::Resolver;
use crate::model::State;
use crate::storage::Storage;

#[derive(Default)]
pub struct Head {
    /// `None` if the mirror does not exist yet.
    pub version: Option<u64>,
    /// The one that `_last_checkpoint` names.
    pub checkpoint: Option<u64>,
}

impl Head {
    pub fn find(
        storage: &Storage,
        paths: &Resolver,
    ) -> Result<(Self, Option<(State, DeltaState)>)> {
        let root = &paths.root;
        let checkpoint = log::last_checkpoint(storage, root)?;
        let mut log = Listing::read(storage, root, checkpoint.unwrap_or(0))?;
        let checkpoint = match checkpoint {
            Some(version) if !log.checkpoints.contains_key(&version) => {
                log = Listing::read(storage, root, 0)?;
                None
            }
            named => named,
        };
        let head = Self { version: log.head(), checkpoint };
        let Some(version) = head.version else { return Ok((head, None)) };
        // Readers cannot read a log with a hole in it, so neither may a sync call it up to date.
        log.segment(version)?;
        if let Some(state) = state(storage, root, version).optional()?.flatten() {
            return Ok((head, Some(state)));
        }
        let log = Listing::read(storage, root, 0)?;
        if Snapshot::load(storage, paths, &log, version)?.protocol.has(GUARD) {
            for earlier in log.commits.range(..version).rev() {
                if let Some(state) = state(storage, root, *earlier)? {
                    return Ok((head, Some(state)));
                }
            }
        }
        let message = format!("{} belongs to another Delta table", log::directory(root));
        Err(rules::TARGET_OCCUPIED.finding(message).into())
    }
}

/// The state on the last line of a commit, if we wrote that commit.
pub fn state(
    storage: &Storage,
    root: &Location,
    version: u64,
) -> Result<Option<(State, DeltaState)>> {
    let (file, mut length) = (log::commit_file(root, version), 64 << 10);
    let line = loop {
        let end = storage.get_end(&file, length)?;
        match memchr::memrchr(b'\n', end.bytes.trim_ascii_end()) {
            Some(at) => break end.bytes.slice(at..),
            None if length >= end.size => break end.bytes,
            None => length *= 8,
        }
    };
    let action: Value = serde_json::from_slice(&line).unwrap_or_default();
    let action = &action["domainMetadata"];
    let Some(json) = action["configuration"].as_str().filter(|_| action["domain"] == DOMAIN) else {
        return Ok(None);
    };
    let state = stored_state::decode(json, &file)?;
    state.encoding.parse_choices::<DeltaEncoding>().in_file(&file)?;
    let delta_state = DeltaState::deserialize(&state.format_state).in_file(&file)?;
    Ok((delta_state.version == version).then_some((state, delta_state)))
}
