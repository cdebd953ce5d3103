//! A snapshot as a [`Version`].

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use super::delete_index::DeleteIndex;
use super::diff::Diff;
use super::position::{NO_SNAPSHOT, SnapshotPosition};
use super::reader::{TableReader, live_file_count};
use super::scan::scan;
use super::snapshot::SnapshotReader;
use super::table;
use crate::error::{Optional, Result};
use crate::format::iceberg::manifest::{Content, Entry};
use crate::format::iceberg::manifest_list::ManifestContent;
use crate::format::iceberg::metadata::TableMetadata;
use crate::format::{Address, ScanRequest, ScanScope, Sink, StatedFiles, Version, VersionInfo};
use crate::model::{Changes, Format, SourceSchema};
use crate::parallel;
use crate::storage::Storage;

pub struct IcebergVersion<'a> {
    snapshot: SnapshotReader<'a>,
    snapshot_id: i64,
    schema_id: i32,
    info: VersionInfo,
    base: Option<SnapshotPosition>,
    /// Whether it is a child of the base whose operation is `replace`, such as a compaction.
    is_replace_of_base: bool,
    diff: OnceLock<Option<Diff>>,
}

impl<'a> IcebergVersion<'a> {
    pub fn open(
        reader: &'a TableReader,
        snapshot_id: i64,
        schema_id: i32,
        base: Option<SnapshotPosition>,
    ) -> Result<Self> {
        let metadata = &reader.metadata;
        let snapshot = metadata.snapshot(snapshot_id);
        let (snapshot_reader, ()) = parallel::join(
            Storage::round_trip_threads(reader.root()),
            || SnapshotReader::open(reader, snapshot, schema_id),
            || {
                // The reader keeps the base's list for the comparison, which also meets any error.
                let list = base.as_ref().map_or("", |base| &base.cursor.manifest_list);
                if !list.is_empty() {
                    let _ = reader.manifest_list(list);
                }
                Ok(())
            },
        )?;

        let base_id = base.as_ref().map(|base| base.snapshot_id);
        let parent_id = snapshot.and_then(|snapshot| snapshot.parent_snapshot_id);
        let is_child_of_base = base_id == Some(parent_id.unwrap_or(NO_SNAPSHOT));
        // The version then differs from the base only in its schema or its name mapping.
        let is_base = base_id == Some(snapshot_id);
        let became_current_ms =
            if is_base { None } else { became_current_ms(metadata, snapshot_id) };
        let position =
            SnapshotPosition::new(snapshot, table::schema_fingerprint(metadata, schema_id));
        let file_count = live_file_count(&snapshot_reader.manifests, ManifestContent::Data);
        let info = VersionInfo {
            position: position.encode(&metadata.table_uuid),
            timestamp_ms: became_current_ms.unwrap_or(metadata.last_updated_ms),
            schema: Some(SourceSchema(snapshot_reader.schema.clone())),
            after_gap: base.is_some() && !is_child_of_base && !is_base,
            stated_files: file_count.map(|count| StatedFiles { count, corrupt_if_different: None }),
        };
        let operation = snapshot.and_then(|snapshot| snapshot.summary.get("operation"));
        let is_replace = operation.is_some_and(|operation| operation == "replace");
        Ok(Self {
            snapshot: snapshot_reader,
            snapshot_id,
            schema_id,
            info,
            base,
            is_replace_of_base: is_child_of_base && is_replace,
            diff: OnceLock::new(),
        })
    }

    /// `None` if there is no base, or if its manifests have expired.
    fn diff(&self) -> Result<Option<&Diff>> {
        if let Some(diff) = self.diff.get() {
            return Ok(diff.as_ref());
        }
        let diff = self.compare_with_base().optional()?.flatten();
        Ok(self.diff.get_or_init(|| diff).as_ref())
    }

    fn compare_with_base(&self) -> Result<Option<Diff>> {
        let Some(base) = &self.base else { return Ok(None) };
        let mut diff = if base.snapshot_id == NO_SNAPSHOT {
            Diff::new(&self.snapshot, &[])?
        } else if base.cursor.manifest_list.is_empty() {
            return Ok(None);
        } else {
            let base_manifests = self.snapshot.table.manifest_list(&base.cursor.manifest_list)?;
            Diff::new(&self.snapshot, &base_manifests)?
        };
        diff.changes.only_moves_rows = self.is_replace_of_base && diff.deleted_rows.is_empty();
        Ok(Some(diff))
    }
}

impl Version for IcebergVersion<'_> {
    fn info(&self) -> &VersionInfo {
        &self.info
    }

    fn changes(&self) -> Result<Option<&Changes>> {
        Ok(self.diff()?.map(|diff| &diff.changes))
    }

    fn scan(&self, request: &ScanRequest<'_>, sink: &Sink<'_>) -> Result<()> {
        let diff = match request.scope {
            ScanScope::ChangedFiles => self.diff()?,
            ScanScope::AllFiles => None,
        };
        scan(&self.snapshot, diff, request, sink)
    }

    fn distrust_bounds(&self) {
        self.snapshot.trusts_bounds.store(false, Relaxed);
    }

    fn address(&self) -> Option<Address> {
        let reader = self.snapshot.table;
        let is_current = self.snapshot_id == reader.current_snapshot_id()
            && self.schema_id == reader.metadata.current_schema_id;
        // Engines read a past snapshot under the schema that it was written with.
        let snapshot = reader.metadata.snapshot(self.snapshot_id);
        let own_schema_id = snapshot.and_then(|snapshot| snapshot.schema_id);
        Some(Address {
            format: Format::Iceberg,
            location: reader.metadata_file.clone(),
            version: (!is_current).then(|| self.snapshot_id.to_string()),
            is_exact: is_current || own_schema_id == Some(self.schema_id),
        })
    }

    fn has_partitioned_equality_deletes(&self) -> Result<bool> {
        let manifests: Vec<_> = self.snapshot.delete_manifests().collect();
        let is_equality_delete = |entry: &Entry| entry.content == Content::EqualityDeletes;
        let index = DeleteIndex::load(&self.snapshot, &manifests, is_equality_delete)?;
        Ok(index.has_partitioned_equality_deletes())
    }
}

/// When a snapshot last became the current one. After a rollback, that is later than its commit.
pub fn became_current_ms(metadata: &TableMetadata, snapshot_id: i64) -> Option<i64> {
    match metadata.snapshot_log.iter().rfind(|entry| entry.snapshot_id == snapshot_id) {
        Some(entry) => Some(entry.timestamp_ms),
        None => Some(metadata.snapshot(snapshot_id)?.timestamp_ms),
    }
}
