//! The public API of release 0.1.0. This file stops compiling if an item leaves or changes.
//!
//! Add to it when a release adds to the API. Never change or remove a line to make it pass.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use clap::{Args, FromArgMatches, ValueEnum};
use lakemirror::{
    Aspect, Difference, Effect, Engine, Error, FilterTrial, Finding, Footers, Format, History, Lag,
    Lake, Options, Reader, Readers, Report, ServerOptions, Setting, Shard, Status, Stop,
    Verification, Verifier, VerifyOptions,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Requires each type to have the traits, and to be `Send`, `Sync` and `'static`.
macro_rules! implements {
    ($($type:ty: [$($bounds:tt)*];)*) => {$(
        const _: fn() = || {
            fn check<T: Send + Sync + 'static + $($bounds)*>() {}
            check::<$type>();
        };
    )*};
}

implements! {
    Aspect: [Debug + Copy + Eq + Serialize];
    Difference: [Debug + Clone + Display + Serialize];
    Effect: [Debug + Copy + Eq + Display + Serialize + DeserializeOwned];
    Engine: [Debug + Copy + Eq + ValueEnum];
    Error: [Clone + std::error::Error + From<Finding>];
    FilterTrial: [Debug + Clone + Serialize];
    Finding: [Debug + Clone + PartialEq + Display + Serialize + DeserializeOwned];
    Footers: [Debug + Copy + Eq + ValueEnum];
    Format: [Debug + Copy + Eq + Display + Serialize + DeserializeOwned + ValueEnum];
    History: [Debug + Copy + Default + Eq + Serialize + DeserializeOwned + ValueEnum];
    Lag: [Debug + Clone + Serialize];
    Lake: [Default];
    Options: [Debug + Clone + Default + Args + FromArgMatches];
    Reader: [Debug + Copy + Ord + Serialize + DeserializeOwned];
    Readers: [Debug + Clone + Default + Eq + Serialize + DeserializeOwned];
    Readers: [FromStr<Err = String> + TryFrom<String, Error = String>];
    Report: [Debug + Clone + Serialize];
    ServerOptions: [Debug + Clone + Default + Args + FromArgMatches];
    Setting: [Debug + Clone + Eq + Hash + FromStr<Err = &'static str>];
    Shard: [Debug + Copy + Eq + FromStr<Err = &'static str>];
    Status: [Debug + Copy + Ord + Display + Serialize];
    Stop: [Clone + Default];
    String: [From<Readers>];
    Verification: [Debug + Clone + Default + Serialize];
    Verifier: [Debug + Copy + Eq + ValueEnum];
    VerifyOptions: [Debug + Clone + Default + Args + FromArgMatches];
}

/// Requires each struct to have these public fields, which a caller can read, set and move out.
macro_rules! fields {
    ($($struct:ident { $($field:ident: $type:ty,)* })*) => {$($(
        const _: fn($struct) -> $type = |value| value.$field;
        const _: fn(&mut $struct, $type) = |value, new| value.$field = new;
    )*)*};
}

fields! {
    Difference {
        aspect: Aspect,
        message: String,
        file: Option<String>,
        column: Option<String>,
        rows: Vec<String>,
    }
    FilterTrial {
        filter: String,
        rows: u64,
        files_skipped: u64,
    }
    Finding {
        code: String,
        effect: Effect,
        readers: Vec<Reader>,
        message: String,
        remedy: String,
        column: Option<String>,
        files: Vec<String>,
    }
    Lag {
        versions: u64,
        seconds: u64,
    }
    Options {
        to: Option<Format>,
        target: Option<String>,
        target_is_parent: bool,
        format_version: Option<u8>,
        history: Option<History>,
        readers: Option<Readers>,
        exclude_column: Vec<String>,
        rebuild: bool,
        takeover: bool,
        dry_run: bool,
        recursive: bool,
        source_catalog: Option<String>,
        source_catalog_option: Vec<Setting>,
        partition_timezone: Option<String>,
        relocate: Vec<String>,
        footers: Option<Footers>,
        storage_option: Vec<Setting>,
        target_storage_option: Vec<Setting>,
        catalog: Option<String>,
        name: Option<String>,
        catalog_option: Vec<Setting>,
        keep_versions: Option<NonZeroU64>,
        keep_for: Option<Duration>,
        grace_period: Option<Duration>,
        shard: Option<Shard>,
        jobs: Option<NonZeroUsize>,
        poll_interval: Option<Duration>,
    }
    Report {
        source: String,
        status: Status,
        format: Option<Format>,
        mirror: Option<String>,
        position: Option<String>,
        commits: u64,
        files: u64,
        footers_read: u64,
        findings: Vec<Finding>,
        published: Option<String>,
        lag: Option<Lag>,
        catalog_position: Option<String>,
        verification: Option<Verification>,
        error: Option<String>,
    }
    ServerOptions {
        listen: Option<String>,
        login: Vec<Setting>,
        allow_anonymous: bool,
        tls_cert: Option<PathBuf>,
        tls_key: Option<PathBuf>,
    }
    Verification {
        rows: u64,
        differences: Vec<Difference>,
        more_differences: u64,
        notes: Vec<String>,
        filters: Vec<FilterTrial>,
    }
    VerifyOptions {
        reader: Option<Verifier>,
        reader_option: Vec<Setting>,
    }
}

type Statements = Vec<(String, Result<Vec<String>, Error>)>;

const _: fn(&str, &Options) -> Result<Report, Error> = lakemirror::sync;
const _: fn(&Finding, &Readers) -> bool = Finding::refuses;
const _: fn(&Lake) -> Vec<Report> = Lake::status;
const _: fn(&Lake, Engine) -> Statements = Lake::sql;
const _: fn(Reader) -> &'static str = Reader::name;
const _: fn(&Readers, Reader) -> bool = Readers::names;
const _: fn(&Report) -> bool = Report::is_success;
const _: fn(&Stop) = Stop::trigger;

/// A function pointer would fix one choice of types. These calls pass every type that the released
/// bounds admit, so they also fail if a bound becomes stricter.
#[expect(dead_code, reason = "it only has to compile")]
fn generic_functions<Sources, Progress, Key, Value>()
where
    Sources: IntoIterator<Item: AsRef<str>>,
    Progress: Fn(&Report) + Sync,
    Key: Into<String>,
    Value: Into<String>,
{
    type Outcome<T = ()> = Result<T, Error>;
    let _: fn(Sources, &Options) -> Outcome<Lake> = Lake::new;
    let _: fn(&mut Lake, Sources, &Options) -> Outcome = Lake::add;
    let _: fn(&Lake, Progress) -> Vec<Report> = Lake::sync;
    let _: fn(&Lake, &VerifyOptions, Progress) -> Outcome<Vec<Report>> = Lake::verify;
    let _: fn(&Lake, &ServerOptions, &Stop, Progress) -> Outcome = Lake::watch;
    let _: fn(&Lake, &ServerOptions, &Stop, Progress) -> Outcome = Lake::serve;
    let _: fn(Key, Value) -> Setting = Setting::new;
}

/// Requires that each variant can be constructed and matched with exactly this payload.
macro_rules! error_variants {
    ($($variant:ident($payload:ty),)*) => {$(
        const _: fn($payload) -> Error = Error::$variant;
        const _: fn(Error) -> Option<$payload> = |error| match error {
            Error::$variant(payload) => Some(payload),
            _ => None,
        };
    )*};
}

error_variants! {
    Usage(String),
    Missing(String),
    Failed(String),
    Refused(Vec<Finding>),
}

/// Asserts that each variant can be constructed and matched, and that `$spell` gives its name.
macro_rules! assert_variants {
    ($spell:ident, $enum:ident { $($variant:ident: $name:literal,)* }) => {$(
        assert!(matches!($enum::$variant, $enum::$variant));
        assert_eq!($spell($enum::$variant).as_deref(), Some($name));
    )*};
}

fn in_json(value: impl Serialize) -> Option<String> {
    serde_json::json!(value).as_str().map(str::to_owned)
}

fn in_flags(value: impl ValueEnum) -> Option<String> {
    value.to_possible_value().map(|value| value.get_name().to_owned())
}

#[test]
fn variants_keep_their_names_in_json() {
    assert_variants! { in_json, Aspect {
        Schema: "schema",
        Mapping: "mapping",
        MissingFile: "missing-file",
        ExtraFile: "extra-file",
        DoubledFile: "doubled-file",
        PartitionValue: "partition-value",
        RowCount: "row-count",
        DeletedRows: "deleted-rows",
        Statistics: "statistics",
        Metadata: "metadata",
        Finding: "finding",
        Catalog: "catalog",
        Rows: "rows",
        Filter: "filter",
    }}
    assert_variants! { in_json, Effect {
        Untranslatable: "untranslatable",
        WrongRows: "wrong-rows",
        ReadError: "read-error",
        Note: "note",
    }}
    assert_variants! { in_json, Format { Iceberg: "iceberg", Delta: "delta", }}
    assert_variants! { in_json, History { Latest: "latest", All: "all", }}
    assert_variants! { in_json, Reader {
        Duckdb: "duckdb",
        Pyiceberg: "pyiceberg",
        DeltaRs: "delta-rs",
        Spark: "spark",
        Snowflake: "snowflake",
    }}
    assert_variants! { in_json, Status {
        Synced: "synced",
        UpToDate: "up-to-date",
        Planned: "planned",
        Refused: "refused",
        Failed: "failed",
        Verified: "verified",
        Behind: "behind",
        Differs: "differs",
    }}
}

#[test]
fn variants_keep_their_names_in_flags() {
    assert_variants! { in_flags, Engine {
        Snowflake: "snowflake",
        Duckdb: "duckdb",
        Spark: "spark",
    }}
    assert_variants! { in_flags, Footers { Auto: "auto", All: "all", }}
    assert_variants! { in_flags, Format { Iceberg: "iceberg", Delta: "delta", }}
    assert_variants! { in_flags, History { Latest: "latest", All: "all", }}
    assert_variants! { in_flags, Verifier { Duckdb: "duckdb", Snowflake: "snowflake", }}
}

#[test]
fn ordered_enums_keep_their_order() {
    use {Reader::*, Status::*};
    assert!([Duckdb, Pyiceberg, DeltaRs, Spark, Snowflake].is_sorted());
    assert!([Synced, UpToDate, Planned, Refused, Failed, Verified, Behind, Differs].is_sorted());
}

#[test]
fn defaults_keep_their_values() {
    assert_eq!(History::default(), History::Latest);
    assert_eq!(String::from(Readers::default()), "duckdb,pyiceberg,delta-rs,spark");
}
