//! Finds and reads the deletion vector that a descriptor names.

use roaring::RoaringTreemap;
use uuid::Uuid;

use super::actions::DeletionVectorDescriptor;
use super::paths::locate;
use crate::error::{Error, InFile, Result};
use crate::model::{Location, Resolver, deletion_vector};
use crate::storage::Storage;

// The values of a descriptor's `storageType`.
const INLINE: &str = "i";
const ABSOLUTE_PATH: &str = "p";
pub const RELATIVE_PATH: &str = "u";

/// Where a file's first vector begins, after the byte with the format's version.
const FIRST_OFFSET: u32 = 1;

/// The length of a UUID in Z85.
const ENCODED_UUID_LENGTH: usize = 20;

/// The path, from the table's root, of the vector file with this prefix and id.
pub fn relative_path(prefix: &str, id: Uuid) -> String {
    let slash = if prefix.is_empty() { "" } else { "/" };
    format!("{prefix}{slash}deletion_vector_{id}.bin")
}

impl DeletionVectorDescriptor {
    /// The file that holds the vector, unless it is inline. `log_file` holds the descriptor.
    pub fn location(&self, paths: &Resolver, log_file: &Location) -> Result<Option<Location>> {
        let text = &self.path_or_inline_dv;
        match self.storage_type.as_str() {
            INLINE => Ok(None),
            ABSOLUTE_PATH => locate(paths, text, log_file).map(Some),
            RELATIVE_PATH => {
                let parts = text.split_at_checked(text.len().saturating_sub(ENCODED_UUID_LENGTH));
                let (prefix, id) = parts.unwrap_or_default();
                let id = z85::decode(id).ok().and_then(|bytes| Uuid::from_slice(&bytes).ok());
                let id = id
                    .ok_or("a deletion vector's path does not end in a UUID")
                    .in_file(log_file)?;
                Ok(Some(paths.locate(&relative_path(prefix, id))))
            }
            other => Err(Error::corrupt(
                log_file,
                format!("a deletion vector has the unknown storage type {other:?}"),
            )),
        }
    }

    pub fn read(
        &self,
        storage: &Storage,
        paths: &Resolver,
        log_file: &Location,
    ) -> Result<RoaringTreemap> {
        let Some(file) = self.location(paths, log_file)? else {
            let bytes = z85::decode(&self.path_or_inline_dv).in_file(log_file)?;
            let body = bytes.get(..self.size_in_bytes as usize).unwrap_or(&bytes);
            return deletion_vector::decode_bitmap(body, self.cardinality).in_file(log_file);
        };
        let start = u64::from(self.offset.unwrap_or(FIRST_OFFSET));
        let end = start + u64::from(self.size_in_bytes) + deletion_vector::FRAME_OVERHEAD;
        deletion_vector::decode_frame(&storage.get_range(&file, start..end)?, self.cardinality)
            .in_file(&file)
    }
}
