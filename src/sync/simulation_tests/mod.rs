//! Several processes sync one mirror. Each stalls before or after a request to the store, mostly for
//! longer than the grace period, while the others commit and clean up. Some are killed. After every
//! step, each version that a reader may rely on must be whole.
//!
//! `SIMULATION_SEEDS=FIRST:END` makes a long run. A seed fixes the steps, but not the order of the
//! requests that one process has under way at once.

mod oracle;
mod store;

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use arrow_array::{ArrayRef, Int64Array, UInt32Array};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::format::find_mirror_format;
use crate::format::memory::MemoryTable;
use crate::model::{DataFile, DataType, Field};
use crate::parallel::{self, catch_panic, take};
use crate::storage::memory::new_bucket;
use crate::{Format, Lake, Options, Repair, Report, Status, VerifyOptions};
use oracle::Oracle;
use store::{Connection, Event, Flow, Store};

const GRACE_MINUTES: i64 = 60;
const NEVER: usize = usize::MAX;

#[derive(Debug, Clone)]
enum Change {
    Append,
    Remove(Index),
    DeleteRow(Index),
    /// Adds again a file that has been removed, as a restore does.
    Restore(Index),
    AddColumn,
}

#[derive(Debug, Clone)]
enum Step {
    Write(Vec<Change>),
    Wait { minutes: i64 },
    Start { stall_at: usize, rebuild: bool },
    Resume { process: Index, stall_at: usize },
    Kill(Index),
}

fn stall_point() -> impl Strategy<Value = usize> + Clone {
    prop_oneof![3 => 0..60_usize, 3 => 60..160_usize, 1 => 160..400_usize]
}

/// A round leaves a process stalled, and then gives others the time to overtake it.
fn round() -> impl Strategy<Value = Vec<Step>> {
    let change = prop_oneof![
        4 => Just(Change::Append),
        3 => any::<Index>().prop_map(Change::Remove),
        4 => any::<Index>().prop_map(Change::DeleteRow),
        1 => any::<Index>().prop_map(Change::Restore),
        1 => Just(Change::AddColumn),
    ];
    let write = prop::collection::vec(change, 0..4).prop_map(Step::Write);
    let stall = (stall_point(), prop::bool::weighted(0.1))
        .prop_map(|(stall_at, rebuild)| Step::Start { stall_at, rebuild });
    let sync = Step::Start { stall_at: NEVER, rebuild: false };
    let long_wait = Step::Wait { minutes: GRACE_MINUTES + 1 };
    let resume = |stall_at: BoxedStrategy<usize>| {
        (any::<Index>(), stall_at)
            .prop_map(|(process, stall_at)| Step::Resume { process, stall_at })
    };
    let other = prop_oneof![
        3 => write.clone(),
        3 => Just(sync),
        2 => Just(long_wait.clone()),
        1 => (1..GRACE_MINUTES).prop_map(|minutes| Step::Wait { minutes }),
        1 => stall.clone(),
        1 => resume((0..20_usize).boxed()),
    ];
    let end = prop_oneof![
        4 => resume(Just(NEVER).boxed()),
        3 => resume((0..40_usize).boxed()),
        1 => any::<Index>().prop_map(Step::Kill),
    ];
    let others = || prop::collection::vec(other.clone(), 0..4);
    (write, stall, others(), others(), end).prop_map(move |(write, stall, early, late, end)| {
        [vec![write, stall], early, vec![long_wait.clone()], late, vec![end]].concat()
    })
}

struct Process {
    connection: Connection,
    events: mpsc::Receiver<Event>,
    thread: JoinHandle<Report>,
}

/// How often each kind of thing has happened.
type Tally = BTreeMap<String, usize>;

struct Simulation {
    store: Arc<Store>,
    source: Arc<MemoryTable>,
    options: Options,
    oracle: Oracle,
    stalled: Vec<Process>,
    removed_files: Vec<DataFile>,
    tally: Tally,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let store = Arc::new(Store::default());
        store.clock.store(chrono::Utc::now().timestamp_millis(), SeqCst);
        Connection::new(&store, Flow::Until(NEVER)).0.enter();

        let to = if seed.is_multiple_of(2) { Format::Iceberg } else { Format::Delta };
        let options = Options {
            to: Some(to),
            repair: (seed % 8 >= 2).then_some(Repair::All),
            format_version: (to == Format::Iceberg && seed % 16 >= 8).then_some(3),
            keep_versions: NonZeroU64::new(1 + seed % 3),
            keep_for: seed.is_multiple_of(5).then_some(Duration::from_secs(2 * 3600)),
            grace_period: Some(Duration::from_secs(GRACE_MINUTES as u64 * 60)),
            ..Options::default()
        };
        let source = MemoryTable::create(&new_bucket().join("t"), &[("n", DataType::Long)]);
        let mut oracle = Oracle::new(find_mirror_format(to.name()).unwrap(), &source.root);
        oracle.record_version(&source);
        let (stalled, removed_files, tally) = Default::default();
        Self { store, source, options, oracle, stalled, removed_files, tally }
    }

    fn take_step(&mut self, step: &Step) {
        let changes = self.store.changes.load(SeqCst);
        match step {
            Step::Write(changes) => return changes.iter().for_each(|change| self.write(change)),
            Step::Wait { minutes } => drop(self.store.clock.fetch_add(minutes * 60_000, SeqCst)),
            Step::Start { stall_at, rebuild } => {
                let process = self.start(*stall_at, *rebuild);
                if let Some(report) = self.run(process) {
                    assert!(report.is_success(), "a sync that never stalled failed: {report:?}");
                }
            }
            Step::Resume { .. } | Step::Kill(_) if self.stalled.is_empty() => {}
            Step::Resume { process, stall_at } => {
                self.release(process.index(self.stalled.len()), Flow::Until(*stall_at));
            }
            Step::Kill(process) => self.release(process.index(self.stalled.len()), Flow::Dead),
        }
        if self.store.changes.load(SeqCst) != changes {
            self.oracle.check().unwrap();
        }
    }

    fn write(&mut self, change: &Change) {
        let number = self.source.version_count();
        let live = Vec::from_iter(self.source.newest().files.into_keys());
        match change {
            Change::Remove(which) if !live.is_empty() => self.source.commit(|next| {
                self.removed_files.extend(next.files.remove(which.get(&live)));
            }),
            Change::DeleteRow(which) if !live.is_empty() => self.source.commit(|next| {
                let rows = &mut next.files.get_mut(which.get(&live)).unwrap().deleted.rows;
                rows.extend([rows.len()]);
            }),
            Change::Restore(which) if !self.removed_files.is_empty() => {
                let index = which.index(self.removed_files.len());
                self.source.append([self.removed_files.remove(index)]);
            }
            Change::AddColumn => self.source.commit(|next| {
                let name = format!("c{number}");
                let field = Field::new(&name, DataType::Long);
                next.schema.fields.push(Field { physical_names: vec![name], ..field });
            }),
            _ => {
                // No mirror has unsigned numbers, so repair copies each such file.
                let values: ArrayRef = match self.options.repair {
                    Some(_) => Arc::new(UInt32Array::from_iter_values(0..64)),
                    None => Arc::new(Int64Array::from_iter_values(0..64)),
                };
                self.source.append([self.source.write_file(&number.to_string(), "n", values)]);
            }
        }
        self.oracle.record_version(&self.source);
    }

    fn start(&self, stall_at: usize, rebuild: bool) -> Process {
        let (connection, events) = Connection::new(&self.store, Flow::Until(stall_at));
        let (own, root) = (connection.clone(), self.source.root.clone());
        let options = Options { rebuild, ..self.options.clone() };
        let thread = std::thread::spawn(move || {
            own.enter();
            let report = crate::sync(&root, &options);
            own.events.send(Event::Ended).unwrap();
            report.unwrap()
        });
        Process { connection, events, thread }
    }

    /// Waits until a process stalls or ends. Returns its report if it has ended.
    fn run(&mut self, process: Process) -> Option<Report> {
        match process.events.recv_timeout(Duration::from_secs(300)).unwrap() {
            Event::Stalled(point) => {
                self.count(format!("stall {point}"));
                self.stalled.push(process);
                None
            }
            Event::Ended => Some(process.thread.join().unwrap()),
        }
    }

    /// A process that was overtaken may fail, since the version that it worked on may be gone.
    fn release(&mut self, index: usize, flow: Flow) {
        let process = self.stalled.remove(index);
        process.connection.flow.send_replace(flow);
        match self.run(process) {
            Some(_) if flow == Flow::Dead => self.count("kill".into()),
            Some(Report { error: Some(error), .. }) => {
                assert!(!error.starts_with("internal error"), "{error}");
                self.count("failure after a stall".into());
            }
            _ => {}
        }
    }

    fn count(&mut self, what: String) {
        *self.tally.entry(what).or_default() += 1;
    }

    fn finish(mut self) -> Tally {
        while !self.stalled.is_empty() {
            self.release(0, Flow::Until(NEVER));
            self.oracle.check().unwrap();
        }
        let sync = Step::Start { stall_at: NEVER, rebuild: false };
        for step in [&sync, &Step::Wait { minutes: 8 * 24 * 60 }, &sync] {
            self.take_step(step);
        }
        self.oracle.check_old_copies_are_gone().unwrap();
        let lake = Lake::new([self.source.root.as_str()], &self.options).unwrap();
        let report = lake.verify(&VerifyOptions::default(), |_| {}).unwrap().remove(0);
        assert_eq!(report.status, Status::Verified, "{report:?}");

        for file in take(&self.store.deleted) {
            let is_copy = file.as_ref().contains("/_copies/");
            let kind = if is_copy { "copy" } else { file.extension().unwrap() };
            self.count(format!("deleted {kind}"));
        }
        self.tally
    }
}

fn simulate(seed: u64) -> Tally {
    let config = Config { rng_seed: RngSeed::Fixed(seed), ..Config::default() };
    let rounds = prop::collection::vec(round(), 6).new_tree(&mut TestRunner::new(config));
    let mut simulation = Simulation::new(seed);
    for step in rounds.unwrap().current().concat() {
        simulation.take_step(&step);
    }
    simulation.finish()
}

#[test]
fn no_stall_or_kill_loses_a_file_that_a_kept_version_needs() {
    let range = std::env::var("SIMULATION_SEEDS").unwrap_or("0:32".into());
    let (first, end) = range.split_once(':').unwrap();
    let seeds = first.parse().unwrap()..end.parse().unwrap();
    let outcomes = parallel::map_tables(seeds, 2 * parallel::cores(), |seed: u64| {
        catch_panic(|| Ok(simulate(seed))).map_err(|error| format!("seed {seed}: {error}"))
    });
    let failures = Vec::from_iter(outcomes.iter().filter_map(|outcome| outcome.as_ref().err()));
    assert!(failures.is_empty(), "{failures:#?}");

    let mut total = Tally::new();
    for (what, count) in outcomes.into_iter().flatten().flatten() {
        *total.entry(what).or_default() += count;
    }
    println!("{total:#?}");
    for what in ["deleted copy", "deleted avro", "deleted bin", "stall before put", "kill"] {
        assert!(total.contains_key(what), "no seed had a {what}");
    }
}

#[test]
fn a_commit_under_a_clock_that_had_jumped_ahead_stops_nothing() {
    const YEAR: i64 = 365 * 24 * 60;
    for seed in [2, 3] {
        let mut simulation = Simulation::new(seed);
        for minutes in [0, YEAR, -YEAR, 1] {
            simulation.take_step(&Step::Wait { minutes });
            simulation.take_step(&Step::Write(vec![Change::Append, Change::AddColumn]));
            simulation.take_step(&Step::Start { stall_at: NEVER, rebuild: false });
            assert!(simulation.oracle.head_time_ms() < crate::clock::now_ms() + 1000);
        }
        simulation.finish();
    }
}
