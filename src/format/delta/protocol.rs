//! Which protocol versions and table features can be mirrored.

use super::actions::Protocol;
use crate::check::rules;
use crate::error::Result;
use crate::model::Location;

/// The writer feature that no writer knows, which makes a Delta mirror read-only.
pub const GUARD: &str = "lakemirrorReadOnly";

/// Features that are translated, that bind only writers, or that are refused by the column that
/// uses them. A writer feature is not harmless for being one: some move the table's head out of
/// the log. So anything else is refused.
const KNOWN: &[&str] = &[
    "allowColumnDefaults",
    "appendOnly",
    "changeDataFeed",
    "checkConstraints",
    "checkpointProtection",
    "clustering",
    "collations",
    "collations-preview",
    "columnMapping",
    "columnMappingUsageTracking",
    "deletionVectors",
    "domainMetadata",
    "generatedColumns",
    "geospatial",
    "geospatial-preview",
    "icebergCompatV1",
    "icebergCompatV2",
    "icebergCompatV3",
    "icebergWriterCompatV1",
    "identityColumns",
    "inCommitTimestamp",
    "inCommitTimestamp-preview",
    "invariants",
    "materializePartitionColumns",
    "rowTracking",
    "timestampNanos",
    "timestampNtz",
    "typeWidening",
    "typeWidening-preview",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantShredding",
    "variantShredding-preview",
    "variantType",
    "variantType-preview",
];

impl Protocol {
    fn features(&self) -> impl Iterator<Item = &str> {
        self.reader_features.iter().chain(&self.writer_features).flatten().map(String::as_str)
    }

    pub fn has(&self, feature: &str) -> bool {
        self.features().any(|name| name == feature)
    }

    /// Without this, the `delta.columnMapping.mode` property means nothing.
    pub fn allows_column_mapping(&self) -> bool {
        self.min_reader_version == 2 || self.has("columnMapping")
    }

    /// Refuses a table that we might read wrongly.
    pub fn check(&self, root: &Location) -> Result<()> {
        if self.has(GUARD) {
            return Err(rules::SOURCE_IS_MIRROR.finding(format!("{root} is a mirror")).into());
        }
        let Self { min_reader_version: reader, min_writer_version: writer, .. } = self;
        let mut unknown: Vec<_> = self.features().filter(|name| !KNOWN.contains(name)).collect();
        unknown.sort_unstable();
        unknown.dedup();
        let what = match (reader, writer) {
            (1..=3, 1..=7) if unknown.is_empty() => return Ok(()),
            (1..=3, 1..=7) => format!("the Delta table feature {}", unknown.join(", ")),
            _ => format!("Delta reader version {reader} and writer version {writer}"),
        };
        Err(rules::UNSUPPORTED_FEATURE.finding(format!("the table uses {what}")).into())
    }
}
