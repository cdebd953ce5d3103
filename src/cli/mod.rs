//! The command line: a thin layer over the library, with a file for each verb.

mod output;
mod serve;
mod signals;
mod sql;
mod sync;
mod watch;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
use lakemirror::{Engine, Error, Lake, Options, ServerOptions};
use tracing_subscriber::EnvFilter;

/// Makes one set of Parquet files readable as both a Delta Lake and an Apache Iceberg table.
#[derive(Parser)]
#[command(version, after_help = EXIT_STATUS, max_term_width = 100)]
struct Command {
    #[command(subcommand)]
    verb: Verb,
}

const EXIT_STATUS: &str = "Exit status: 0 done, 1 failed, 2 usage, 3 refused.";

#[derive(Subcommand)]
enum Verb {
    /// Translate what is new, publish it, and exit
    #[command(after_help = "Example:\n  lakemirror sync /lake/orders")]
    Sync(Tables),
    /// Keep doing so, until SIGINT or SIGTERM
    #[command(
        after_help = "Example:\n  lakemirror watch s3://lake/orders --catalog http://localhost:8181 --name sales.orders"
    )]
    Watch(Tables),
    /// Watch, and answer as a read-only Iceberg REST catalog
    #[command(
        after_help = "Example:\n  lakemirror serve /lake/orders /lake/users --name 'sales.*' --login token.env=TOKEN"
    )]
    Serve {
        #[command(flatten)]
        tables: Tables,
        #[command(flatten)]
        server: ServerOptions,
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
}

/// What every verb takes.
#[derive(Args)]
struct Tables {
    /// A table's directory or an Iceberg metadata file, as a path or a URI; with --source-catalog,
    /// NS.TABLE or NS.*
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<String>,

    /// Print one JSON object for each table
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    options: Options,
}

impl Tables {
    fn lake(&self) -> Result<Lake, Error> {
        Lake::new(&self.sources, &self.options)
    }
}

pub fn main() -> ExitCode {
    let Command { verb } = Command::parse();
    let filter =
        EnvFilter::try_from_env("LAKEMIRROR_LOG").unwrap_or_else(|_| "warn,lakemirror=info".into());
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_target(false);
    logs.with_writer(std::io::stderr).with_ansi(std::io::stderr().is_terminal()).init();
    // A decoder's panic on a damaged file is caught, and reported as an error in that file.
    std::panic::set_hook(Box::new(|panic| tracing::debug!("{panic}")));
    let outcome = match verb {
        Verb::Sync(tables) => sync::run(&tables),
        Verb::Watch(tables) => watch::run(&tables),
        Verb::Serve { tables, server } => serve::run(&tables, &server),
        Verb::Sql { engine, tables } => sql::run(&tables, engine),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(if matches!(error, Error::Usage(_)) { 2 } else { 1 })
    })
}
