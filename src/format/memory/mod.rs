//! For tests: a table format whose metadata lives in this process, and which counts its scans.
//!
//! It is also the smallest example of a format. Its data files are real Parquet files in a
//! `memory://` store, and its mirrors are in memory too unless `--to` says otherwise.

mod mirror;
mod source;
mod table;

pub use table::MemoryTable;

use crate::check::rules::INCOMPATIBLE_FILE_TYPE;
use crate::check::{Findings, FormatRules, ProposedMirror, describe_storage, is_readable_as};
use crate::error::Result;
use crate::format::{Capabilities, Mirror, MirrorFormat, Source, SourceRequest, TableFormat};
use crate::model::{Encoding, Location};
use crate::storage::Storage;

pub struct Memory;

impl TableFormat for Memory {
    fn name(&self) -> &'static str {
        "memory"
    }

    fn default_mirror_format(&self) -> &'static str {
        self.name()
    }

    fn as_mirror_format(&self) -> Option<&dyn MirrorFormat> {
        Some(self)
    }

    fn commit_directory(&self, root: &Location) -> Location {
        root.join("_memory")
    }

    fn may_hold_table(&self, _: &Storage, root: &Location) -> Result<bool> {
        Ok(MemoryTable::find(root).is_some())
    }

    fn open_source(&self, request: SourceRequest<'_>) -> Result<Box<dyn Source>> {
        Ok(Box::new(source::MemorySource::open(request.root)?))
    }
}

impl MirrorFormat for Memory {
    fn rules(&self) -> &'static dyn FormatRules {
        &Memory
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities { mirrors_own_format: true, ..Capabilities::default() }
    }

    fn default_location(&self, source_root: &Location) -> Location {
        source_root.join("_mirror")
    }

    fn open_mirror(&self, _: &Storage, root: &Location) -> Result<Box<dyn Mirror>> {
        Ok(Box::new(mirror::MemoryMirror::open(root)?))
    }

    fn open_if_ours(&self, storage: &Storage, root: &Location) -> Result<Option<Box<dyn Mirror>>> {
        Ok(Some(self.open_mirror(storage, root)?).filter(|mirror| mirror.state().is_some()))
    }
}

impl FormatRules for Memory {
    fn check(&self, proposed: &ProposedMirror<'_>, found: &mut Findings) {
        for group in &proposed.evidence.footer_groups {
            group.file_schema.match_columns(proposed.schema, |matched| {
                let data_type = &matched.field.data_type;
                if let Some(column) = matched.column
                    && !is_readable_as(column, data_type)
                {
                    let predicate = describe_storage(column, data_type);
                    found.column_in_files(
                        &INCOMPATIBLE_FILE_TYPE,
                        matched.path,
                        &predicate,
                        &[&group.example_file],
                    );
                }
            });
        }
    }

    fn choose_encoding(&self, _: &ProposedMirror<'_>) -> Encoding {
        Encoding::default()
    }
}
