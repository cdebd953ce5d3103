//! A snapshot's summary.

use std::collections::BTreeMap;

use super::POSITION_KEY;
use crate::format::DraftRequest;
use crate::format::iceberg::manifest::Status;
use crate::format::iceberg::manifest_list::ManifestFile;
use crate::format::iceberg::metadata::Snapshot;

/// What a draft has done that its manifests do not tell.
#[derive(Default)]
pub struct Tally {
    pub added_bytes: u64,
    pub removed_bytes: u64,
    /// Whether a file that stays has more deleted rows than it had, and whether one has fewer.
    pub deleted_rows: bool,
    pub restored_rows: bool,
}

/// `snapshot_id` is the one being written, and `manifests` are all of its manifests.
pub fn summary(
    request: &DraftRequest<'_>,
    snapshot_id: i64,
    parent: Option<&Snapshot>,
    manifests: &[ManifestFile],
    tally: &Tally,
) -> BTreeMap<String, String> {
    let sum = |deletes: bool, count: &dyn Fn(&ManifestFile) -> Option<u64>| {
        let of_kind = manifests.iter().filter(|manifest| manifest.holds_deletes == deletes);
        of_kind.filter_map(count).fold(0, u64::saturating_add)
    };
    let files = |status: Status| {
        move |m: &ManifestFile| m.files[status as usize].filter(|_| m.added_by == snapshot_id)
    };
    let rows = |status: Status| {
        move |m: &ManifestFile| m.rows[status as usize].filter(|_| m.added_by == snapshot_id)
    };
    let (added, removed) = (sum(false, &files(Status::Added)), sum(false, &files(Status::Deleted)));
    let gains = added > 0 || tally.restored_rows;
    let loses = removed > 0 || tally.deleted_rows;
    let operation = match (gains, loses) {
        _ if request.restart && parent.is_some() => "overwrite",
        _ if request.changes.is_some_and(|changes| changes.only_moves_rows) => "replace",
        (_, false) if !tally.restored_rows => "append",
        (false, true) => "delete",
        _ => "overwrite",
    };
    let held_bytes =
        parent.filter(|_| !request.restart).and_then(|p| p.summary.get("total-files-size"));
    let held_bytes = held_bytes.and_then(|bytes| bytes.parse().ok()).unwrap_or(0u64);
    let changes = [
        ("added-data-files", added),
        ("deleted-data-files", removed),
        ("added-records", sum(false, &rows(Status::Added))),
        ("deleted-records", sum(false, &rows(Status::Deleted))),
        ("added-delete-files", sum(true, &files(Status::Added))),
        ("removed-delete-files", sum(true, &files(Status::Deleted))),
        ("added-position-deletes", sum(true, &rows(Status::Added))),
        ("removed-position-deletes", sum(true, &rows(Status::Deleted))),
    ];
    let totals = [
        ("total-data-files", sum(false, &ManifestFile::live_files)),
        ("total-records", sum(false, &ManifestFile::live_rows)),
        ("total-delete-files", sum(true, &ManifestFile::live_files)),
        ("total-position-deletes", sum(true, &ManifestFile::live_rows)),
        ("total-equality-deletes", 0),
        (
            "total-files-size",
            held_bytes.saturating_add(tally.added_bytes).saturating_sub(tally.removed_bytes),
        ),
    ];
    let counts = changes.into_iter().filter(|(_, count)| *count > 0).chain(totals);
    let mut summary: BTreeMap<_, _> =
        counts.map(|(key, n)| (key.to_owned(), n.to_string())).collect();
    summary.insert("operation".into(), operation.into());
    summary.insert(POSITION_KEY.into(), request.info.position.version.clone());
    if let Some(before) =
        parent.filter(|_| request.info.after_gap).and_then(|p| p.summary.get(POSITION_KEY))
    {
        summary.insert("lakemirror.gap-after".into(), before.clone());
    }
    summary
}

impl Tally {
    pub fn add(&mut self, more: &Tally) {
        self.added_bytes = self.added_bytes.saturating_add(more.added_bytes);
        self.removed_bytes = self.removed_bytes.saturating_add(more.removed_bytes);
        self.deleted_rows |= more.deleted_rows;
        self.restored_rows |= more.restored_rows;
    }
}
