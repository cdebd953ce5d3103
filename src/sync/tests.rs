//! Whole syncs of in-memory tables, which count what they scan and read.

use std::cell::Cell;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow_array::{Int64Array, StringArray};

use super::{Observer, Refusal, sync_table};
use crate::discover::{Naming, Route, Search};
use crate::format::Mirror;
use crate::format::ScanScope::{self, AllFiles, ChangedFiles};
use crate::format::memory::MemoryTable;
use crate::model::{DataFile, DataType};
use crate::parallel::{lock, take};
use crate::storage::memory::{new_bucket, take_reads};
use crate::{Footers, Format, Lake, Options, Report, Status, VerifyOptions};

struct Fixture {
    source: Arc<MemoryTable>,
}

/// What one sync cost.
#[derive(Debug, PartialEq)]
struct Cost {
    scans: Vec<ScanScope>,
    footers: usize,
}

impl Fixture {
    /// A table with a column `n` of longs, and this many files of three rows.
    fn with_files(count: usize) -> Self {
        let fixture =
            Self { source: MemoryTable::create(&new_bucket().join("t"), &[("n", DataType::Long)]) };
        fixture.append(0..count);
        fixture
    }

    fn synced_with_files(count: usize) -> Self {
        let fixture = Self::with_files(count);
        assert_eq!(fixture.sync().0.status, Status::Synced);
        fixture
    }

    fn file(&self, number: usize) -> DataFile {
        self.source.write_file(&number.to_string(), "n", Arc::new(Int64Array::from(vec![1, 2, 3])))
    }

    /// A file that holds text in the column of longs, which no mirror can hold.
    fn bad_file(&self) -> DataFile {
        self.source.write_file("bad", "n", Arc::new(StringArray::from(vec!["x"])))
    }

    fn append(&self, numbers: Range<usize>) {
        self.source.append(numbers.map(|number| self.file(number)));
    }

    fn sync(&self) -> (Report, Cost) {
        self.sync_with(Options::default())
    }

    fn sync_with(&self, options: Options) -> (Report, Cost) {
        let report = crate::sync(&self.source.root, &options).unwrap();
        let reads = take_reads(&self.source.root);
        let footers = reads.iter().filter(|path| path.ends_with(".parquet")).count();
        assert_eq!(report.footers_read, footers as u64, "{report:?}");
        (report, Cost { scans: self.source.take_scans(), footers })
    }

    fn mirror(&self) -> Option<Arc<MemoryTable>> {
        MemoryTable::find(&self.source.root.join("_mirror"))
    }

    fn assert_mirror_is_exact(&self) {
        let entries = |table: &MemoryTable| {
            Vec::from_iter(
                table.newest().files.into_values().map(|file| (file.location, file.deleted.rows)),
            )
        };
        assert_eq!(entries(&self.mirror().unwrap()), entries(&self.source));
    }
}

fn cost(scans: &[ScanScope], footers: usize) -> Cost {
    Cost { scans: scans.to_vec(), footers }
}

#[test]
fn a_first_sync_scans_once_and_samples_the_footers() {
    let table = Fixture::with_files(100);
    let (report, spent) = table.sync();
    assert_eq!((report.status, report.files, report.commits), (Status::Synced, 100, 1));
    assert_eq!(spent, cost(&[AllFiles], 32));
    table.assert_mirror_is_exact();
}

#[test]
fn an_idle_sync_scans_and_reads_nothing() {
    let (report, spent) = Fixture::synced_with_files(10).sync();
    assert_eq!((report.status, spent), (Status::UpToDate, cost(&[], 0)));
}

#[test]
fn each_later_commit_costs_what_it_changed() {
    let table = Fixture::synced_with_files(100);
    table.append(100..101);
    table.append(101..121);
    table.source.commit(|next| drop(next.files.pop_first()));
    table
        .source
        .commit(|next| next.files.first_entry().unwrap().get_mut().deleted.rows.extend([1]));
    let (report, spent) = table.sync();
    assert_eq!((report.commits, report.files), (4, 120));
    assert_eq!(spent, cost(&[ChangedFiles; 4], 1 + 4 + 1));
    table.assert_mirror_is_exact();
}

#[test]
fn all_footers_are_read_once_though_the_table_is_scanned_twice() {
    let options = Options { footers: Some(Footers::All), ..Options::default() };
    assert_eq!(Fixture::with_files(50).sync_with(options).1, cost(&[AllFiles; 2], 50));
}

#[test]
fn a_wrong_row_count_in_the_sample_is_corrected_and_ends_sampling() {
    let table = Fixture::with_files(0);
    table.source.append((0..50).map(|number| DataFile { rows: Some(7), ..table.file(number) }));
    assert_eq!(table.sync().1, cost(&[AllFiles; 3], 50));
    assert!(table.mirror().unwrap().newest().files.values().all(|file| file.rows == Some(3)));
    table.append(50..60);
    assert_eq!(table.sync().1, cost(&[ChangedFiles], 10));
}

#[test]
fn a_file_without_a_row_count_is_read_beside_the_sample() {
    let table = Fixture::with_files(100);
    table.source.append([DataFile { rows: None, ..table.file(100) }]);
    assert_eq!(table.sync().1, cost(&[AllFiles], 33));
}

#[test]
fn a_refused_version_leaves_the_mirror_at_the_one_before() {
    let table = Fixture::synced_with_files(3);
    table.append(3..4);
    table.source.append([table.bad_file()]);
    let (report, _) = table.sync();
    assert_eq!((report.status, report.position.as_deref()), (Status::Refused, Some("2")));
    assert_eq!(report.findings[0].code, "incompatible-file-type");
    assert_eq!(table.mirror().unwrap().newest().files.len(), 4);
}

#[test]
fn a_later_version_without_the_bad_file_is_reached() {
    let table = Fixture::synced_with_files(3);
    let bad = table.bad_file();
    table.source.append([bad.clone()]);
    table.source.commit(|next| drop(next.files.remove(&bad.location)));
    let (report, _) = table.sync();
    assert_eq!((report.status, report.commits), (Status::Synced, 1));
    let gap = report.skipped[0].to_string();
    assert!(gap.starts_with("skipped the versions between 1 and 3: column n "), "{gap}");
    table.assert_mirror_is_exact();
}

#[test]
fn an_expired_base_version_is_compared_in_whole() {
    let table = Fixture::synced_with_files(3);
    table.source.commit(|next| drop(next.files.pop_first()));
    table.source.expire(1);
    assert_eq!(table.sync().1, cost(&[AllFiles], 2));
    table.assert_mirror_is_exact();
}

#[test]
fn a_mirror_that_has_drifted_is_compared_in_whole() {
    let table = Fixture::synced_with_files(3);
    table.mirror().unwrap().commit(|next| drop(next.files.pop_first()));
    table.append(3..4);
    assert_eq!(table.sync().1.scans, [ChangedFiles, AllFiles]);
    table.assert_mirror_is_exact();
}

#[test]
fn a_renamed_column_is_rechecked_in_all_files() {
    let table = Fixture::synced_with_files(3);
    table.source.commit(|next| next.schema.fields[0].name = "renamed".into());
    assert_eq!(table.sync().1, cost(&[AllFiles], 3));
    assert_eq!(table.mirror().unwrap().newest().schema.fields[0].name, "renamed");
}

#[test]
fn a_dry_run_looks_at_what_a_sync_would_and_writes_nothing() {
    let table = Fixture::synced_with_files(3);
    table.append(3..4);
    table.append(4..5);
    let (report, spent) = table.sync_with(Options { dry_run: true, ..Options::default() });
    assert_eq!((report.status, report.commits, report.files), (Status::Planned, 2, 5));
    assert_eq!(spent, cost(&[ChangedFiles; 2], 2));
    assert_eq!(table.mirror().unwrap().version_count(), 1);
}

#[test]
fn every_verb_finds_the_refusal_that_a_sample_of_the_table_would_miss() {
    let table = Fixture::synced_with_files(500);
    table.source.append([table.bad_file()]);
    table.append(500..501);
    let lake = |dry_run| {
        Lake::new([table.source.root.as_str()], &Options { dry_run, ..Options::default() }).unwrap()
    };
    let verified = lake(false).verify(&VerifyOptions::default(), |_| {}).unwrap();
    for reports in
        [lake(false).status(), lake(true).sync(|_| {}), verified, lake(false).sync(|_| {})]
    {
        let Report { status, position, lag, findings, .. } = &reports[0];
        assert_eq!((*status, position.as_deref()), (Status::Refused, Some("1")));
        assert_eq!(lag.as_ref().unwrap().versions, 2);
        assert_eq!(findings[0].code, "incompatible-file-type");
    }
}

#[test]
fn later_commits_to_a_refused_table_cost_no_footer() {
    let table = Fixture::synced_with_files(100);
    table.source.append([table.bad_file()]);
    (100..130).for_each(|number| table.append(number..number + 1));
    table.source.commit(|next| drop(next.files.pop_first()));
    let (report, spent) = table.sync();
    assert_eq!((report.status, spent), (Status::Refused, cost(&[ChangedFiles], 1)));
}

#[test]
fn a_remembered_refusal_holds_until_its_file_is_removed() {
    struct Memory(Option<Refusal>);
    impl Observer for Memory {
        fn last_refusal(&self) -> Option<Refusal> {
            self.0.clone()
        }
    }
    let table = Fixture::with_files(3);
    let bad = table.bad_file();
    table.source.append([bad.clone()]);
    let mut search = Search::default();
    search.add(&[table.source.root.to_string()], &Options::default()).unwrap();
    let watched = search.run(&[], Naming::Published).tables.remove(0);
    let mut outcome = sync_table(&watched, &Memory(None));
    for number in 3..6 {
        table.append(number..number + 1);
        outcome = sync_table(&watched, &Memory(outcome.refusal));
        assert_eq!((outcome.report.status, outcome.report.footers_read), (Status::Refused, 0));
    }
    table.source.commit(|next| drop(next.files.remove(&bad.location)));
    assert_eq!(sync_table(&watched, &Memory(outcome.refusal)).report.status, Status::Synced);
    table.assert_mirror_is_exact();
}

#[test]
fn a_lost_race_duplicates_nothing() {
    let table = Fixture::synced_with_files(3);
    table.append(3..4);
    let mut search = Search::default();
    search.add(&[table.source.root.to_string()], &Options::default()).unwrap();
    struct Rival<'a>(Cell<Option<&'a Fixture>>);
    impl Observer for Rival<'_> {
        fn saw_head(&self, _: &Route<'_>, _: &dyn Mirror) {
            if let Some(table) = self.0.take() {
                assert_eq!(table.sync().0.commits, 1);
            }
        }
    }
    let rival = Rival(Cell::new(Some(&table)));
    let outcome = sync_table(&search.run(&[], Naming::Published).tables[0], &rival);
    assert_eq!((outcome.report.status, outcome.report.commits), (Status::UpToDate, 0));
    assert_eq!(table.mirror().unwrap().version_count(), 2);
}

#[test]
fn a_new_format_gets_real_mirrors_that_pass_verification() {
    for to in [None, Some(Format::Iceberg), Some(Format::Delta)] {
        let table = Fixture::with_files(3);
        let options = Options { to, ..Options::default() };
        let lake = Lake::new([table.source.root.as_str()], &options).unwrap();
        assert_eq!(lake.sync(|_| {})[0].status, Status::Synced);
        table
            .source
            .commit(|next| next.files.first_entry().unwrap().get_mut().deleted.rows.extend([0]));
        assert_eq!(lake.sync(|_| {})[0].format, to);
        let report = lake.verify(&VerifyOptions::default(), |_| {}).unwrap().remove(0);
        assert_eq!(report.status, Status::Verified, "{report:?}");
        assert_eq!(report.verification.unwrap().rows, 8);
    }
}

#[test]
fn the_debug_log_gives_the_reason_for_each_step() {
    #[derive(Clone, Default)]
    struct Log(Arc<Mutex<Vec<u8>>>);
    impl std::io::Write for Log {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            lock(&self.0).write(bytes)
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let table = Fixture::synced_with_files(3);
    table.append(3..4);
    table.source.expire(1);
    let log = Log::default();
    let writer = log.clone();
    let logger = tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG).with_ansi(false);
    // A subscriber for this thread alone would miss the calls that other tests have reached first.
    logger.with_writer(move || writer.clone()).init();
    table.sync();
    let text = String::from_utf8(take(&log.0)).unwrap();
    let ours =
        Vec::from_iter(text.lines().filter(|line| line.contains(table.source.root.as_str())));
    assert!(
        ours.iter().any(|line| line.contains("version{version=2}")
            && line.ends_with("so all live files are compared")),
        "{ours:#?}"
    );
}
