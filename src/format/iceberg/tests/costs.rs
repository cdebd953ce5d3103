//! What a commit leaves as it is.

use std::num::NonZeroU64;

use super::support::{MirroredTable, scan, storage};
use crate::format::iceberg::manifest_list;
use crate::format::{Mirror, ScanScope};
use crate::model::{ColumnStats, DataFile, DataType, Field, FieldId, Location, Value};
use crate::{History, Options};

/// The head's data manifests and its delete manifests.
fn manifests(table: &MirroredTable) -> (Vec<Location>, Vec<Location>) {
    let metadata = table.metadata();
    let file = Location::from_normal_form(&metadata.current_snapshot().unwrap().manifest_list);
    let list = manifest_list::read_own(storage().get(&file).unwrap(), &file).unwrap().manifests;
    let of_kind = |is_data| {
        let live = list.iter().filter(|it| it.is_data() == is_data && it.may_have_live_files());
        live.map(|it| it.location.clone()).collect()
    };
    (of_kind(true), of_kind(false))
}

/// Commits a change to the file `a`.
fn change_file(table: &MirroredTable, change: impl FnOnce(&mut DataFile)) {
    table.source.commit(|next| change(next.files.first_entry().unwrap().get_mut()));
}

fn upper_bound(upper: i64) -> Vec<ColumnStats> {
    vec![ColumnStats { id: FieldId(1), upper: Some(Value::Int(upper)), ..Default::default() }]
}

fn mirrored_stats(table: &MirroredTable) -> Vec<ColumnStats> {
    let source = table.open_mirror().reread().unwrap();
    scan(&*source.pending_version(0, None).unwrap(), ScanScope::AllFiles).remove(0).stats
}

#[test]
fn new_deleted_rows_rewrite_no_data_manifest() {
    for version in [2, 3] {
        let table = MirroredTable::create();
        table.append("b");
        table.sync_with(&Options { format_version: Some(version), ..Options::default() });
        let (data, _) = manifests(&table);
        for (name, position) in [("a", 1), ("b", 0), ("a", 3)] {
            table.delete_rows(name, &[position]);
            table.sync();
            table.assert_mirrored();
            assert_eq!(manifests(&table).0, data);
        }
    }
}

#[test]
fn a_row_that_comes_back_brings_new_bounds() {
    let table = MirroredTable::create();
    table.delete_rows("a", &[4]);
    change_file(&table, |file| file.stats = upper_bound(3));
    table.sync();

    change_file(&table, |file| {
        file.deleted.rows = [0, 1].into();
        file.stats = upper_bound(4);
    });
    table.sync();

    table.assert_mirrored();
    assert_eq!(mirrored_stats(&table), upper_bound(4));
}

#[test]
fn a_bound_that_changes_along_with_new_deleted_rows_is_mirrored() {
    let table = MirroredTable::create();
    change_file(&table, |file| file.stats = upper_bound(9));
    table.sync();

    change_file(&table, |file| {
        file.deleted.rows = [0].into();
        file.stats = upper_bound(4);
    });
    table.sync();

    assert_eq!(mirrored_stats(&table), upper_bound(4));
}

#[test]
fn a_changed_option_rewrites_only_what_differs() {
    let keeping =
        |versions| Options { keep_versions: NonZeroU64::new(versions), ..Options::default() };
    let table = MirroredTable::create();
    change_file(&table, |file| file.stats = upper_bound(9));
    table.delete_rows("a", &[1]);
    table.sync();
    let before = manifests(&table);

    table.sync_with(&keeping(5));
    assert_eq!(manifests(&table), before);

    change_file(&table, |file| file.deleted.rows = [2].into());
    table.sync_with(&keeping(6));
    table.assert_mirrored();
    assert_eq!(manifests(&table).0, before.0);

    change_file(&table, |file| file.stats = upper_bound(4));
    table.sync_with(&keeping(7));
    table.assert_mirrored();
    assert_eq!(mirrored_stats(&table), upper_bound(4));
}

#[test]
fn the_batches_of_a_long_history_double() {
    let table = MirroredTable::create();
    (0..318).for_each(|_| table.source.commit(|_| {}));

    table.sync_with(&Options { history: Some(History::All), ..Options::default() });

    let metadata = table.metadata();
    assert_eq!((metadata.snapshots.len(), metadata.refs.len()), (320, 321));
    assert_eq!(table.open_mirror().head_file().unwrap().location.name(), "v4.metadata.json");
}

#[test]
fn schemas_share_the_columns_that_they_have_in_common() {
    let table = MirroredTable::create();
    table.sync();
    let note = Field::new("note", DataType::String);
    table.source.commit(|next| next.schema.fields.push(note));
    table.sync();

    let [old, new] = &table.metadata().schemas[..] else { panic!("there should be two schemas") };
    assert!(std::sync::Arc::ptr_eq(&old.columns()[0], &new.columns()[0]));
}
