//! Finds and reads the deletion vector that a descriptor names.

use crate::model::Location;
use roaring::RoaringTreemap;
use uuid::Uuid;

use super::actions::Descriptor;
use super::files::locate;
use crate::error::{Error, InFile, Result};
use crate::model::Resolver;
use crate::model::deletion_vector;
use crate::storage::Storage;

/// The length of a UUID in Z85.
const ENCODED_UUID: usize = 20;

/// The path, from the table's root, of the vector file with this prefix and id.
pub fn relative_path(prefix: &str, id: Uuid) -> String {
    let slash = if prefix.is_empty() { "" } else { "/" };
    format!("{prefix}{slash}deletion_vector_{id}.bin")
}

impl Descriptor {
    /// The file that holds the vector, unless it is inline. `log` holds the descriptor.
    pub fn location(&self, paths: &Resolver, log: &Location) -> Result<Option<Location>> {
        let text = &self.path_or_inline_dv;
        match self.storage_type.as_str() {
            "i" => Ok(None),
            "p" => locate(paths, text, log).map(Some),
            "u" => {
                let parts = text.split_at_checked(text.len().saturating_sub(ENCODED_UUID));
                let (prefix, id) = parts.unwrap_or_default();
                let id = z85::decode(id).ok().and_then(|bytes| Uuid::from_slice(&bytes).ok());
                let id = id.ok_or("a deletion vector's file has no valid name").in_file(log)?;
                Ok(Some(paths.locate(&relative_path(prefix, id))))
            }
            other => {
                Err(Error::corrupt(log, format!("{other:?} is no deletion vector storage type")))
            }
        }
    }

    pub fn read(
        &self,
        storage: &Storage,
        paths: &Resolver,
        log: &Location,
    ) -> Result<RoaringTreemap> {
        let Some(file) = self.location(paths, log)? else {
            let bytes = z85::decode(&self.path_or_inline_dv).in_file(log)?;
            let body = bytes.get(..self.size_in_bytes as usize).unwrap_or(&bytes);
            return deletion_vector::decode_bitmap(body, self.cardinality).in_file(log);
        };
        let start = u64::from(self.offset.unwrap_or(0));
        let end = start + u64::from(self.size_in_bytes) + deletion_vector::FRAME_OVERHEAD;
        deletion_vector::decode_frame(&storage.get_range(&file, start..end)?, self.cardinality)
            .in_file(&file)
    }
}
