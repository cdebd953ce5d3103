//! The mirror's newest metadata file, and the hint that points readers at it.

use super::{NUMBER_KEY, STATE_KEY};
use crate::check::rules;
use crate::error::{Error, InFile, Optional, Result};
use crate::format::iceberg::metadata::{TableMetadata, hint_file, is_metadata_file, numbered_file};
use crate::model::State;
use crate::storage::Storage;

#[derive(Default)]
pub struct Head {
    /// 0 if the mirror does not exist yet.
    pub number: u64,
    pub updated_ms: i64,
    pub is_foreign: bool,
    hint_is_right: bool,
}

impl Head {
    /// The head is the highest number, whatever the hint says.
    pub fn find(storage: &Storage, root: &str) -> Result<(Self, Option<(TableMetadata, State)>)> {
        let hint = storage.get(&hint_file(root)).optional()?.unwrap_or_default();
        let Some(number) = highest(storage, root)? else { return Ok((Self::default(), None)) };
        let file = numbered_file(root, number);
        let bytes = storage.get(&file)?;
        let metadata: TableMetadata = serde_json::from_slice(&bytes).in_file(&file)?;
        let state = metadata.properties.get(STATE_KEY).ok_or_else(|| occupied(&file))?;
        let state = State::parse(state, &file)?;
        let head = Self {
            number,
            updated_ms: metadata.last_updated_ms,
            is_foreign: metadata.properties.get(NUMBER_KEY) != Some(&number.to_string()),
            hint_is_right: hint == number.to_string(),
        };
        Ok((head, Some((metadata, state))))
    }

    pub fn advance(&mut self, number: u64, updated_ms: i64) {
        *self = Self { number, updated_ms, is_foreign: false, hint_is_right: false };
    }

    /// Points the hint at the head. Another process may commit and write its hint before ours
    /// lands, so ours is right only if no later version exists afterwards.
    pub fn repair_hint(&mut self, storage: &Storage, root: &str) -> Result<()> {
        let mut number = self.number;
        while !self.hint_is_right && number > 0 {
            storage.put(&hint_file(root), number.to_string().into())?;
            let written = number;
            while storage.exists(&numbered_file(root, number + 1))? {
                number += 1;
            }
            self.hint_is_right = number == written;
        }
        Ok(())
    }
}

/// The highest number among the metadata files, unless there are none of any kind.
fn highest(storage: &Storage, root: &str) -> Result<Option<u64>> {
    let directory = format!("{root}/metadata");
    let number =
        |name: &String| name.strip_prefix('v')?.strip_suffix(".metadata.json")?.parse().ok();
    if let Some(highest @ 1..) = storage.list(&directory, "v")?.iter().filter_map(number).max() {
        return Ok(Some(highest));
    }
    let names = storage.list(&directory, "")?;
    match names.iter().find(|name| is_metadata_file(name) && number(name).is_none_or(|n| n == 0)) {
        Some(other) => Err(occupied(&format!("{directory}/{other}"))),
        None => Ok(None),
    }
}

fn occupied(file: &str) -> Error {
    rules::TARGET_OCCUPIED.finding(format!("{file} belongs to another Iceberg table")).into()
}
