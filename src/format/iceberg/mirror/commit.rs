//! Commits the staged snapshots, by creating the next metadata file if it is absent.

use super::IcebergMirror;
use super::head::{self, MirrorHead};
use crate::clock::now_ms;
use crate::error::{Error, Result};
use crate::format::iceberg::metadata::{MetadataLogEntry, numbered_file};
use crate::format::iceberg::properties::{
    FIRST_METADATA_VERSION_KEY, METADATA_VERSION_KEY, STATE_KEY,
};
use crate::format::{Commit, stored_state};

/// How many earlier metadata files a metadata file names.
const METADATA_LOG_LENGTH: usize = 10;

pub fn commit(mirror: &mut IcebergMirror) -> Result<Commit> {
    mirror.files.staged.finish()?;
    if mirror.staged_snapshots > 0 && commit_staged(mirror)? == Commit::Conflict {
        return Ok(Commit::Conflict);
    }
    mirror.head.repair_hint(&mirror.storage, &mirror.root)?;
    Ok(Commit::Done)
}

fn commit_staged(mirror: &mut IcebergMirror) -> Result<Commit> {
    if garbage_may_have_been_collected(mirror) && !base_is_intact(mirror)? {
        return Ok(Commit::Conflict);
    }
    let number = mirror.head.number + 1;
    let bytes = finish_metadata(mirror, number)?;
    mirror.head_confirmed_ms = now_ms();
    let created = mirror.storage.put_if_absent(&numbered_file(&mirror.root, number), bytes.into());
    if matches!(created, Ok(false)) {
        return Ok(Commit::Conflict);
    }
    // After an error the commit may have happened, so its files must stay.
    mirror.files.staged.keep();
    created?;

    // If the request itself was delayed, another process may have used this number meanwhile, and
    // garbage collection may have freed it again.
    if garbage_may_have_been_collected(mirror)
        && head::highest_number(&mirror.storage, &mirror.root, None)? > Some(number)
    {
        delete_unless_continued(mirror, number)?;
        return Ok(Commit::Conflict);
    }
    let updated_ms = mirror.metadata.as_ref().map_or(0, |metadata| metadata.last_updated_ms);
    mirror.head = MirrorHead::committed(number, updated_ms);
    mirror.staged_snapshots = 0;
    Ok(Commit::Done)
}

/// Whether so much time has passed that another process may have deleted our staged files, or the
/// metadata file with which our put-if-absent ought to collide.
fn garbage_may_have_been_collected(mirror: &IcebergMirror) -> bool {
    let Some(state) = &mirror.state else { return false };
    state.options.half_grace_has_passed(mirror.head_confirmed_ms, now_ms())
}

/// Whether the head is still the head, and every staged file still exists.
fn base_is_intact(mirror: &IcebergMirror) -> Result<bool> {
    let base = Some(mirror.head.number);
    // While UniForm's mirror is being taken over in place, no file has one of our numbers.
    let highest = head::highest_number(&mirror.storage, &mirror.root, base)?;
    Ok(highest <= base && mirror.files.staged.all_still_exist()?)
}

/// Adds the state and the metadata log to the staged metadata, and returns the file's content.
fn finish_metadata(mirror: &mut IcebergMirror, number: u64) -> Result<Vec<u8>> {
    let (Some(metadata), Some(state)) = (&mut mirror.metadata, &mirror.state) else {
        return Err(Error::Internal("a snapshot was staged without metadata".into()));
    };
    metadata.properties.insert(STATE_KEY.into(), stored_state::encode(state));
    metadata.properties.insert(METADATA_VERSION_KEY.into(), number.to_string());
    if mirror.inheritance.take().is_some() {
        metadata.properties.insert(FIRST_METADATA_VERSION_KEY.into(), number.to_string());
    } else if mirror.head.number > 0 {
        let log = &mut metadata.metadata_log;
        log.push(MetadataLogEntry {
            timestamp_ms: mirror.head.updated_ms,
            metadata_file: numbered_file(&mirror.root, mirror.head.number).into(),
        });
        log.drain(..log.len().saturating_sub(METADATA_LOG_LENGTH));
    }
    serde_json::to_vec(metadata)
        .map_err(|cause| Error::Internal(format!("cannot encode table metadata: {cause}")))
}

/// Deletes a metadata file that was created too late. If the next one exists, it may have been
/// built on this one, which then stays.
fn delete_unless_continued(mirror: &IcebergMirror, number: u64) -> Result<()> {
    let IcebergMirror { storage, root, .. } = mirror;
    if !storage.exists(&numbered_file(root, number + 1))? {
        storage.delete(&numbered_file(root, number))?;
    }
    Ok(())
}
