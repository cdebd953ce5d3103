//! Which format a source has, and where its mirror goes.

use crate::check::{Finding, rules};
use crate::error::{Error, Result};
use crate::format::Mirror;
use crate::format::Source;
use crate::format::delta::{self, DeltaSource};
use crate::format::iceberg::IcebergMirror;
use crate::model::{Format, Shaping, State};
use crate::storage::{Storage, location};

pub struct Route {
    /// The source's directory.
    pub root: String,
    /// The mirror's.
    pub format: Format,
    /// The directory that a reader of the mirror opens.
    pub mirror: String,
}

impl Route {
    pub fn find(
        storage: &Storage,
        source: &str,
        to: Option<Format>,
        target: Option<&str>,
    ) -> Result<Self> {
        if !storage.holds_files(&delta::log_directory(source))? {
            if IcebergMirror::open(storage, source).is_ok_and(|mirror| mirror.state().is_some()) {
                return Err(rules::SOURCE_IS_MIRROR
                    .finding(format!("{source} is a mirror"))
                    .into());
            }
            return Err(Error::Failed(format!(
                "{source} is no table: it has no _delta_log with files in it. Give a table's directory"
            )));
        }
        if to == Some(Format::Delta) {
            return Err(Error::Failed(format!("{source} is a Delta table already")));
        }
        let mirror = target.map_or_else(|| format!("{source}/_iceberg"), str::to_owned);
        Ok(Self { root: source.to_owned(), format: Format::Iceberg, mirror })
    }

    /// Takes over the spellings that a mirror has for the same directories, such as `s3a` for `s3`
    /// or a symbolic link for its target. False if there was none to take.
    pub fn respell(&mut self, held: Option<&State>) -> bool {
        let Some(held) = held else { return false };
        let mut changed = false;
        for (own, theirs) in [(&mut self.root, &held.source), (&mut self.mirror, &held.mirror)] {
            if own != theirs && location::is_same_place(own, theirs) {
                own.clone_from(theirs);
                changed = true;
            }
        }
        changed
    }

    pub fn open_source(&self, storage: &Storage, shaping: &Shaping) -> Box<dyn Source> {
        Box::new(DeltaSource::new(storage, &self.root, shaping))
    }

    fn is_in_place(&self) -> bool {
        location::is_same_place(&self.mirror, &self.root)
    }

    /// Refuses a target that holds a table of the other format than the mirror's, unless that is
    /// the source. A mirror itself refuses a table of its own format.
    pub fn check_vacancy(&self, storage: &Storage) -> Result<()> {
        let is_default = location::below(&self.root, &self.mirror) == Some("_iceberg");
        let log = delta::log_directory(&self.mirror);
        if !is_default && !self.is_in_place() && storage.holds_files(&log)? {
            return Err(rules::TARGET_OCCUPIED
                .finding(format!("{} holds a Delta table", self.mirror))
                .into());
        }
        Ok(())
    }

    /// What holds of the mirror because of where it is.
    pub fn findings(&self) -> Option<Finding> {
        let message = || format!("the mirror's metadata is in {}, beside the source's", self.root);
        self.is_in_place().then(|| rules::MIRROR_IN_TABLE_ROOT.finding(message()))
    }
}
