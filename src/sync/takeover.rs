//! Continues a mirror that XTable or UniForm wrote, under its identity. Nothing else of it is
//! trusted: it may hold deleted rows, zero counts or misspelled paths, so our first commit restarts it.

use super::detect::has_iceberg_metadata;
use super::route::Route;
use crate::check::rules;
use crate::error::Result;
use crate::format::delta;
use crate::format::iceberg::Head;

/// The properties by which XTable and UniForm mark an Iceberg table as their mirror.
const MARKS: [&str; 2] = [delta::XTABLE_MARK, "delta-version"];

pub fn is_marked(head: &Head) -> bool {
    MARKS.iter().any(|key| head.metadata.properties.contains_key(*key))
}

/// The head of the Iceberg mirror that another tool has left beside a Delta source, if there is one.
pub fn iceberg_mirror(route: &Route<'_>) -> Result<Option<Head>> {
    let (storage, root) = (&route.storage, &route.root);
    if !route.is_from_delta() || !has_iceberg_metadata(storage, root)? {
        return Ok(None);
    }
    let head = Head::of_directory(storage, root)?;
    let refuse =
        |why: &str| Err(rules::NO_TAKEOVER.finding(format!("{root}/metadata {why}")).into());
    if !is_marked(&head) {
        return refuse("holds a table that is neither XTable's nor UniForm's mirror");
    }
    let formats = delta::head_metadata(storage, root)?
        .property("delta.universalFormat.enabledFormats")
        .map(str::to_lowercase);
    if formats.is_some_and(|formats| formats.contains("iceberg")) {
        return refuse("is a mirror that UniForm still writes");
    }
    Ok(Some(head))
}
