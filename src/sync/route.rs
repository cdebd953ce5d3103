//! Which format a source has, and where its mirror goes.

use super::detect::{detect, has_iceberg_metadata};
use super::origin::table_of;
use super::{Context, Origin};
use crate::catalog;
use crate::check::{Finding, rules};
use crate::error::{Error, Result};
use crate::format::delta::{self, DeltaSource};
use crate::format::iceberg::{Head, IcebergSource};
use crate::format::{Mirror, Source};
use crate::model::{Format, Shaping, State};
use crate::storage::Storage;
use crate::storage::location::{self, Resolver};

pub struct Route<'a> {
    context: &'a Context,
    origin: &'a Origin,
    /// The source's directory, format and storage.
    pub root: String,
    from: Format,
    pub storage: Storage,
    /// The mirror's format, and the directory that a reader of it opens.
    pub format: Format,
    pub mirror: String,
}

impl<'a> Route<'a> {
    pub fn find(context: &'a Context, origin: &'a Origin, target: Option<&str>) -> Result<Self> {
        let (storage, to) = (context.storage.clone(), context.options.to);
        let (root, mirror) = (origin.directory().unwrap_or_default().to_owned(), String::new());
        let (from, format) = (Format::Iceberg, Format::Delta);
        let mut route = Self { context, origin, root, from, storage, format, mirror };
        match origin {
            Origin::Directory(root) => route.from = detect(&route.storage, root, to)?,
            _ if route.root.is_empty() => {
                let (head, storage) = route.head()?;
                (route.root, route.storage) = (route.root_of(&head, target)?, storage);
            }
            _ => {}
        }
        route.format = match (route.from, to) {
            (Format::Delta, Some(Format::Delta)) => {
                return Err(Error::Failed(format!(
                    "{origin} is a Delta table already. Leave --to out"
                )));
            }
            (Format::Delta, _) => Format::Iceberg,
            (Format::Iceberg, to) => to.unwrap_or(Format::Delta),
        };
        route.mirror = match (target, route.format) {
            (Some(target), _) => target.to_owned(),
            (None, Format::Iceberg) => format!("{}/_iceberg", route.root),
            (None, Format::Delta) => route.root.clone(),
        };
        Ok(route)
    }

    /// The directory of a table whose metadata file is all that is known. A catalog's word on it
    /// is the user's; a file's own word must not choose where we write.
    fn root_of(&self, head: &Head, target: Option<&str>) -> Result<String> {
        let paths = Resolver::new("file://", &self.context.wishes.relocations());
        match (table_of(&head.file), self.origin, target) {
            (Some(root), ..) => Ok(root.to_owned()),
            (None, Origin::Catalog(_), _) | (None, _, Some(_)) => {
                // Relocations apply to what lies below a directory.
                let inside = paths
                    .locate(&format!("{}/metadata", head.metadata.location.trim_end_matches('/')));
                Ok(location::parent_and_name(&inside).0.to_owned())
            }
            (None, origin, None) => Err(Error::Failed(format!(
                "{origin} is not in a directory named metadata, so the table's directory is unknown. \
                 Say where the mirror goes with --target"
            ))),
        }
    }

    /// An Iceberg source's head, and the storage for its files, which a catalog may give access to.
    fn head(&self) -> Result<(Head, Storage)> {
        let storage = &self.context.storage;
        match (self.origin, &self.context.source_catalog) {
            (Origin::Catalog(name), Some(client)) => {
                let loaded = client.load(name)?;
                let storage = catalog::with_vended(storage, client, name, &loaded);
                let paths = Resolver::new("file://", &self.context.wishes.relocations());
                Ok((
                    Head::of_json(&paths.locate(&loaded.metadata_location), loaded.metadata)?,
                    storage,
                ))
            }
            (Origin::MetadataFile(file), _) => Ok((Head::of_file(storage, file)?, storage.clone())),
            _ => Ok((Head::of_directory(storage, &self.root)?, storage.clone())),
        }
    }

    /// Reads the source's head. That must follow opening the mirror: a head from before another
    /// process's commit would look like a rollback.
    pub fn open_source(&self, shaping: &Shaping) -> Result<(Box<dyn Source>, Option<Finding>)> {
        let Self { storage, root, .. } = self;
        shaping.relocations.values().for_each(|place| storage.trust(place));
        if self.from == Format::Delta {
            return Ok((Box::new(DeltaSource::new(storage, root, shaping)), None));
        }
        let (head, _) = self.head()?;
        let note = head.is_guess.then(|| {
            rules::NO_VERSION_HINT.finding(format!("{} is the newest metadata file", head.file))
        });
        Ok((Box::new(IcebergSource::new(storage, root, shaping, head)?), note))
    }

    /// The state of a mirror that must exist.
    pub fn held<'m>(&self, mirror: &'m dyn Mirror) -> Result<&'m State> {
        mirror.state().ok_or_else(|| {
            Error::Failed(format!("{} has no mirror yet. Run lakemirror sync first", self.origin))
        })
    }

    /// The options that hold for a run that changes nothing.
    pub fn shaping(&self, held: Option<&State>) -> Result<Shaping> {
        self.context.wishes.apply(held.map(|state| &state.shaping), false)
    }

    pub fn mirror_storage(&self) -> &Storage {
        self.context.target_storage.as_ref().unwrap_or(&self.storage)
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

    pub fn is_from_delta(&self) -> bool {
        self.from == Format::Delta
    }

    pub fn is_in_place(&self) -> bool {
        location::is_same_place(&self.mirror, &self.root)
    }

    /// Refuses a target that holds a table of the other format than the mirror's, unless that is
    /// the source. A mirror itself refuses a table of its own format.
    pub fn check_vacancy(&self) -> Result<()> {
        let (storage, mirror) = (self.mirror_storage(), &self.mirror);
        let is_occupied = match self.format {
            _ if self.is_in_place() => self.from == self.format,
            _ if location::below(&self.root, mirror) == Some("_iceberg") => false,
            Format::Iceberg => storage.holds_files(&delta::log_directory(mirror))?,
            Format::Delta => has_iceberg_metadata(storage, mirror)?,
        };
        match is_occupied {
            true => Err(rules::TARGET_OCCUPIED.finding(format!("{mirror} holds a table")).into()),
            false => Ok(()),
        }
    }

    /// What holds of the mirror because of where it is.
    pub fn findings(&self) -> Option<Finding> {
        let message = || format!("the mirror's metadata is in {}, beside the source's", self.root);
        (self.format == Format::Iceberg && self.is_in_place())
            .then(|| rules::MIRROR_IN_TABLE_ROOT.finding(message()))
    }
}
