//! Continues an Iceberg mirror that XTable or UniForm wrote, keeping its uuid and field ids.
//!
//! The old mirror's manifests are not trusted, because they may have deleted rows, zero counts or
//! misspelled paths. So our first commit lists every file anew.

use super::metadata;
use super::mirror::IcebergMirror;
use super::rules::table::OLD_MIRROR_REMAINS;
use super::source::MetadataFile;
use crate::check::rules::NO_TAKEOVER;
use crate::error::Result;
use crate::format::{Occupancy, Takeover, XTABLE_PROPERTY};
use crate::model::Format;
use crate::storage::is_same_place;

/// The table property by which UniForm marks an Iceberg table as its mirror.
const UNIFORM_PROPERTY: &str = "delta-version";

/// Whether XTable or UniForm has marked the table as its mirror.
pub fn is_other_tools_mirror(head: &MetadataFile) -> bool {
    let properties = &head.metadata.properties;
    properties.contains_key(XTABLE_PROPERTY) || properties.contains_key(UNIFORM_PROPERTY)
}

/// Both tools put their mirror in the source's own directory. `None` if there is none there.
pub fn open(takeover: &Takeover<'_>) -> Result<Option<IcebergMirror>> {
    let Takeover { source_format, source_storage: storage, source_root: root, .. } = *takeover;
    let iceberg = Format::Iceberg.name();
    let is_in_place = is_same_place(takeover.mirror_root, root);
    let target_holds_another_table = takeover.occupancy == Occupancy::Occupied && !is_in_place;
    if target_holds_another_table
        || source_format.name() == iceberg
        || !MetadataFile::exists(storage, root)?
    {
        return Ok(None);
    }
    let old_head = MetadataFile::in_directory(storage, root)?;
    let directory = metadata::directory(root);
    if !is_other_tools_mirror(&old_head) {
        let message =
            format!("{directory} holds a table that is neither XTable's nor UniForm's mirror");
        return Err(NO_TAKEOVER.finding(message).into());
    }
    if source_format.writers_maintain_mirror(storage, root, iceberg)? {
        let message = format!("{directory} is a mirror that UniForm still writes");
        return Err(NO_TAKEOVER.finding(message).into());
    }
    let note = (!is_in_place)
        .then(|| OLD_MIRROR_REMAINS.finding(format!("{directory} is no longer kept up to date")));
    let Takeover { mirror_storage, mirror_root, .. } = *takeover;
    Ok(Some(IcebergMirror::taking_over(mirror_storage, mirror_root, old_head, note)?))
}
