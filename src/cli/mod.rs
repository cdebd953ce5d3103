//! The command line: a thin layer over the library, with a file for each verb.

mod config;
mod junit;
mod output;
mod signals;
mod sql;
mod status;
mod sync;
mod verify;
mod watch;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};
use lakemirror::{Engine, Error, Lake, Options, ServerOptions};
use tracing_subscriber::EnvFilter;

/// Makes one set of Parquet files readable as both a Delta Lake and an Apache Iceberg table.
#[derive(Parser)]
#[command(version, after_help = EXIT_STATUS, max_term_width = 100)]
struct Command {
    #[command(subcommand)]
    verb: Verb,
}

const EXIT_STATUS: &str =
    "Exit status: 0 done, 1 failed, 2 usage, 3 refused, 4 verify found a difference.";

#[derive(Subcommand)]
enum Verb {
    /// Translate what is new, publish it, and exit
    #[command(after_help = "Example:\n  lakemirror sync s3://lake --recursive")]
    Sync(Tables),
    /// Keep doing so, until SIGINT or SIGTERM
    #[command(
        after_help = "Example:\n  lakemirror watch s3://lake/orders --catalog http://localhost:8181 --name sales.orders"
    )]
    Watch(Service),
    /// Watch, and answer as a read-only Iceberg REST catalog
    #[command(
        after_help = "Example:\n  lakemirror serve /lake --recursive --name 'sales.*' --login token.env=TOKEN"
    )]
    Serve(Service),
    /// Show each mirror's position, lag and findings
    #[command(after_help = "Example:\n  lakemirror status --config lake.yaml")]
    Status(Tables),
    /// Check each mirror against its source
    #[command(
        after_help = "Example:\n  lakemirror verify /lake/orders --reader duckdb --junit verify.xml"
    )]
    Verify {
        #[command(flatten)]
        tables: Tables,
        #[command(flatten)]
        flags: verify::Flags,
    },
    /// Print the statements that let an engine read the mirror
    #[command(after_help = "Example:\n  lakemirror sql s3://lake/orders --for snowflake")]
    Sql {
        /// The engine
        #[arg(long = "for", value_name = "ENGINE")]
        engine: Engine,
        #[command(flatten)]
        tables: Tables,
    },
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(lakemirror completions bash)")]
    Completions { shell: clap_complete::Shell },
}

/// What every verb takes. The options are read by `config`, which adds those of a file.
#[derive(Args)]
struct Tables {
    /// A table's directory or an Iceberg metadata file, as a path or a URI; with --source-catalog,
    /// NS.TABLE or NS.*
    #[arg(required_unless_present = "config", value_name = "SOURCE")]
    sources: Vec<String>,

    /// A YAML file of tables and options, whose keys are these flags' names; or XTable's dataset file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    options: Options,
}

#[derive(Args)]
struct Service {
    #[command(flatten)]
    tables: Tables,
    #[command(flatten)]
    server: ServerOptions,
}

/// How the process speaks and ends.
#[derive(Args)]
struct Output {
    /// Print one JSON object for each table
    #[arg(long)]
    json: bool,

    /// The form of the logs on stderr
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,

    /// How long a watcher's last sync may take after SIGTERM
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration, default_value = "20s")]
    shutdown_timeout: Duration,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

pub fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(if matches!(error, Error::Usage(_)) { 2 } else { 1 })
    })
}

fn run() -> Result<ExitCode, Error> {
    let mut command = Command::command();
    let matches = command.get_matches_mut();
    let Command { verb } = Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let tables = match &verb {
        Verb::Sync(tables) | Verb::Status(tables) | Verb::Sql { tables, .. } => tables,
        Verb::Verify { tables, .. } => tables,
        Verb::Watch(service) | Verb::Serve(service) => &service.tables,
        Verb::Completions { shell } => return Ok(completions(*shell)),
    };
    let (name, given) = matches.subcommand().unwrap_or(("", &matches));
    let flags = command.find_subcommand(name).unwrap_or(&command);
    let settings = config::settings(flags, given, &tables.sources, tables.config.as_deref())?;
    let (server, output) = (&settings.server, &settings.output);
    start_logs(output.log_format);

    let mut lake = Lake::default();
    for (sources, options) in &settings.tables {
        lake.add(sources, options)?;
    }
    match verb {
        Verb::Sync(_) => Ok(sync::run(&lake, output)),
        Verb::Watch(_) => watch::run(output, |stop, progress| lake.watch(server, stop, progress)),
        Verb::Serve(_) => watch::run(output, |stop, progress| lake.serve(server, stop, progress)),
        Verb::Status(_) => Ok(status::run(&lake, output)),
        Verb::Verify { .. } => verify::run(&lake, output, &settings.verify),
        Verb::Sql { engine, .. } => Ok(sql::run(&lake, output, engine)),
        Verb::Completions { shell } => Ok(completions(shell)),
    }
}

fn completions(shell: clap_complete::Shell) -> ExitCode {
    // The generator panics if it cannot write, as into a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "lakemirror", &mut script);
    output::print(&String::from_utf8_lossy(&script));
    ExitCode::SUCCESS
}

fn start_logs(format: LogFormat) {
    let filter =
        EnvFilter::try_from_env("LAKEMIRROR_LOG").unwrap_or_else(|_| "warn,lakemirror=info".into());
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_target(false)
        .with_writer(std::io::stderr);
    match format {
        LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
    // A decoder's panic on a damaged file is caught, and reported as an error in that file.
    std::panic::set_hook(Box::new(|panic| tracing::debug!("{panic}")));
}
