//! A snapshot's summary.

use std::collections::BTreeMap;

use crate::format::DraftRequest;
use crate::format::iceberg::manifest_list::{ManifestContent, ManifestFile};
use crate::format::iceberg::metadata::Snapshot;
use crate::format::iceberg::properties::POSITION_KEY;

const TOTAL_SIZE_KEY: &str = "total-files-size";
/// The key of the parent's source version, if the source has versions in between that the mirror
/// lacks.
const GAP_KEY: &str = "lakemirror.gap-after";

/// What a summary needs to know about a draft, and its manifest list does not say.
#[derive(Default)]
pub struct Tally {
    added_bytes: u64,
    removed_bytes: u64,
    /// Whether a file that stays live has more deleted rows than before.
    pub deletes_rows: bool,
    /// Whether a file that stays live has fewer deleted rows than before.
    pub restores_rows: bool,
}

impl Tally {
    pub fn add_bytes(&mut self, bytes: u64) {
        self.added_bytes = self.added_bytes.saturating_add(bytes);
    }

    pub fn remove_bytes(&mut self, bytes: u64) {
        self.removed_bytes = self.removed_bytes.saturating_add(bytes);
    }

    pub fn merge(&mut self, other: &Tally) {
        self.add_bytes(other.added_bytes);
        self.remove_bytes(other.removed_bytes);
        self.deletes_rows |= other.deletes_rows;
        self.restores_rows |= other.restores_rows;
    }
}

/// The counts of a snapshot's data files, or of its delete files.
#[derive(Default)]
struct Totals {
    added_files: u64,
    added_rows: u64,
    removed_files: u64,
    removed_rows: u64,
    live_files: u64,
    live_rows: u64,
}

impl Totals {
    fn of(content: ManifestContent, manifests: &[ManifestFile], snapshot_id: i64) -> Self {
        let add = |total: &mut u64, count: Option<u64>| {
            *total = total.saturating_add(count.unwrap_or(0));
        };
        let mut totals = Self::default();
        for manifest in manifests.iter().filter(|manifest| manifest.content == content) {
            add(&mut totals.live_files, manifest.files.live());
            add(&mut totals.live_rows, manifest.rows.live());
            if manifest.added_snapshot_id == snapshot_id {
                add(&mut totals.added_files, manifest.files.added);
                add(&mut totals.added_rows, manifest.rows.added);
                add(&mut totals.removed_files, manifest.files.deleted);
                add(&mut totals.removed_rows, manifest.rows.deleted);
            }
        }
        totals
    }
}

/// The summary of the new snapshot `snapshot_id`, which consists of `manifests`.
pub fn summary(
    request: &DraftRequest<'_>,
    snapshot_id: i64,
    parent: Option<&Snapshot>,
    manifests: &[ManifestFile],
    tally: &Tally,
) -> BTreeMap<String, String> {
    let data = Totals::of(ManifestContent::Data, manifests, snapshot_id);
    let deletes = Totals::of(ManifestContent::Deletes, manifests, snapshot_id);
    let changes = [
        ("added-data-files", data.added_files),
        ("deleted-data-files", data.removed_files),
        ("added-records", data.added_rows),
        ("deleted-records", data.removed_rows),
        ("added-delete-files", deletes.added_files),
        ("removed-delete-files", deletes.removed_files),
        ("added-position-deletes", deletes.added_rows),
        ("removed-position-deletes", deletes.removed_rows),
    ];
    let totals = [
        ("total-data-files", data.live_files),
        ("total-records", data.live_rows),
        ("total-delete-files", deletes.live_files),
        ("total-position-deletes", deletes.live_rows),
        ("total-equality-deletes", 0),
        (TOTAL_SIZE_KEY, total_size(request, parent, tally)),
    ];
    let mut summary = BTreeMap::new();
    for (key, count) in changes.into_iter().filter(|(_, count)| *count > 0).chain(totals) {
        summary.insert(key.to_owned(), count.to_string());
    }
    summary.insert("operation".into(), operation(request, parent, &data, &deletes, tally).into());
    summary.insert(POSITION_KEY.into(), request.info.position.version.clone());
    if request.info.after_gap
        && let Some(parent_version) = parent.and_then(|parent| parent.summary.get(POSITION_KEY))
    {
        summary.insert(GAP_KEY.into(), parent_version.clone());
    }
    summary
}

fn total_size(request: &DraftRequest<'_>, parent: Option<&Snapshot>, tally: &Tally) -> u64 {
    let base = parent.filter(|_| !request.restart);
    let base_size = base.and_then(|base| base.summary.get(TOTAL_SIZE_KEY)?.parse::<u64>().ok());
    base_size.unwrap_or(0).saturating_add(tally.added_bytes).saturating_sub(tally.removed_bytes)
}

fn operation(
    request: &DraftRequest<'_>,
    parent: Option<&Snapshot>,
    data: &Totals,
    deletes: &Totals,
    tally: &Tally,
) -> &'static str {
    if request.restart && parent.is_some() {
        return "overwrite";
    }
    if request.changes.is_some_and(|changes| changes.only_moves_rows) {
        return "replace";
    }
    let removes_rows = data.removed_files > 0 || tally.deletes_rows;
    // Incremental readers take the files of an append without any deletes.
    let is_more_than_append = removes_rows || deletes.added_files > 0;
    if tally.restores_rows || (is_more_than_append && data.added_files > 0) {
        "overwrite"
    } else if removes_rows {
        "delete"
    } else if deletes.added_files > 0 {
        // The same deletes were written again.
        "replace"
    } else {
        "append"
    }
}
