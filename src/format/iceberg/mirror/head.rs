//! The mirror's newest metadata file, and the hint that points readers at it.

use super::{NUMBER_KEY, STATE_KEY};
use crate::check::rules;
use crate::error::{Error, InFile, Optional, Result};
use crate::format::iceberg::encoding::IcebergEncoding;
use crate::format::iceberg::metadata::{
    self, TableMetadata, file_number, hint_file, is_metadata_file, numbered_file,
};
use crate::format::stored_state;
use crate::model::Location;
use crate::model::State;
use crate::storage::Storage;

/// How many names one request gives, and a local directory gives in no time.
const CHEAP_LISTING: usize = 256;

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
    pub fn find(
        storage: &Storage,
        root: &Location,
    ) -> Result<(Self, Option<(TableMetadata, State)>)> {
        let hint = storage.get(&hint_file(root)).optional()?.unwrap_or_default();
        let hinted = str::from_utf8(&hint).ok().and_then(|text| text.parse().ok());
        let Some(number) = highest(storage, root, hinted)? else {
            return Ok((Self::default(), None));
        };
        let file = numbered_file(root, number);
        let bytes = storage.get(&file)?;
        let metadata: TableMetadata = serde_json::from_slice(&bytes).in_file(&file)?;
        let state = metadata.properties.get(STATE_KEY).ok_or_else(|| occupied(&file))?;
        let state = stored_state::decode(state, &file)?;
        state.encoding.parse_choices::<IcebergEncoding>().in_file(&file)?;
        let head = Self {
            number,
            updated_ms: metadata.last_updated_ms,
            is_foreign: metadata.properties.get(NUMBER_KEY) != Some(&number.to_string()),
            hint_is_right: hint == number.to_string(),
        };
        Ok((head, Some((metadata, state))))
    }

    /// The head of a mirror that continues another's numbering, and has not committed yet.
    pub fn after(number: u64) -> Self {
        Self { number, hint_is_right: true, ..Self::default() }
    }

    pub fn advance(&mut self, number: u64, updated_ms: i64) {
        *self = Self { number, updated_ms, is_foreign: false, hint_is_right: false };
    }

    /// Points the hint at the head. Another process may commit and write its hint before ours
    /// lands, so ours is right only if no later version exists afterwards.
    pub fn repair_hint(&mut self, storage: &Storage, root: &Location) -> Result<()> {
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
///
/// Housekeeping leaves no hole in the numbers, so counting up from the hint finds it. The listing
/// covers holes that something else has made, for as long as a listing is cheap.
pub fn highest(storage: &Storage, root: &Location, hint: Option<u64>) -> Result<Option<u64>> {
    let directory = metadata::directory(root);
    let listed = |names: &[String]| {
        names.iter().filter_map(|name| file_number(name)).max().filter(|n| *n > 0)
    };
    let names = storage.list_up_to(&directory, "v", CHEAP_LISTING)?;
    let mut highest = listed(&names);
    if names.len() == CHEAP_LISTING {
        let hint = hint.map(|hint| {
            Ok::<_, Error>(storage.exists(&numbered_file(root, hint))?.then_some(hint))
        });
        highest = match hint.transpose()?.flatten() {
            Some(hint) => highest.max(Some(hint)),
            None => listed(&storage.list(&directory, "v")?),
        };
        while let Some(number) = highest
            && storage.exists(&numbered_file(root, number + 1))?
        {
            highest = Some(number + 1);
        }
    }
    if highest.is_some() {
        return Ok(highest);
    }
    let names = storage.list(&directory, "")?;
    match names
        .iter()
        .find(|name| is_metadata_file(name) && file_number(name).is_none_or(|n| n == 0))
    {
        Some(other) => Err(occupied(&directory.join(other))),
        None => Ok(None),
    }
}

fn occupied(file: &str) -> Error {
    rules::TARGET_OCCUPIED.finding(format!("{file} belongs to another Iceberg table")).into()
}
