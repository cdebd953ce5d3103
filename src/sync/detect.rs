//! Which format of table a directory holds.

use super::takeover;
use crate::error::{Error, Result};
use crate::format::Mirror;
use crate::format::delta::{self, DeltaMirror};
use crate::format::iceberg::metadata::is_metadata_file;
use crate::format::iceberg::{Head, IcebergMirror};
use crate::model::Format;
use crate::storage::Storage;

pub fn has_iceberg_metadata(storage: &Storage, root: &str) -> Result<bool> {
    // The first page of a large directory may hold only manifests, and `v1` sorts after them.
    let has = |after, limit| {
        Ok::<_, Error>(
            storage
                .list_some(&format!("{root}/metadata"), after, limit)?
                .iter()
                .any(|name| is_metadata_file(name)),
        )
    };
    Ok(storage.holds_files(&format!("{root}/metadata"))?
        && (has("", 256)? || has("v", 256)? || has("", usize::MAX)?))
}

/// The format of the table in a directory. Where it has both, one of them is a mirror.
pub fn detect(storage: &Storage, root: &str, to: Option<Format>) -> Result<Format> {
    if !storage.holds_files(&delta::log_directory(root))? {
        return Ok(Format::Iceberg);
    }
    if !storage.holds_files(&format!("{root}/metadata"))? {
        return Ok(Format::Delta);
    }
    if to == Some(Format::Delta) {
        return Ok(Format::Iceberg);
    }
    match DeltaMirror::open(storage, root) {
        Ok(_) => return Ok(Format::Iceberg),
        Err(Error::Refused(_)) => {}
        Err(error) => return Err(error),
    }
    if to.is_some() || !has_iceberg_metadata(storage, root)? {
        return Ok(Format::Delta);
    }
    if delta::head_metadata(storage, root)?.property(delta::XTABLE_MARK).is_some() {
        return Ok(Format::Iceberg);
    }
    if IcebergMirror::open(storage, root).is_ok_and(|mirror| mirror.state().is_some())
        || Head::of_directory(storage, root).is_ok_and(|head| takeover::is_marked(&head))
    {
        return Ok(Format::Delta);
    }
    Err(Error::Failed(format!(
        "{root} holds both a Delta and an Iceberg table. Say which mirror you want with --to"
    )))
}
