//! The command line: a thin layer over the library, with a file for each subcommand.

mod args;
mod completions;
mod junit;
mod logs;
mod output;
mod signals;
mod sql;
mod status;
mod sync;
mod verify;
mod watch;

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use clap::Parser;
use lakemirror::{Config, Error, Lake, LogFormat};

use args::{Cli, CommonArgs, Subcommand};
use output::OutputFormat;
use watch::Mode;

const DEFAULT_SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(20);

pub fn main() -> ExitCode {
    match run(Cli::parse().subcommand) {
        Ok(exit_code) => exit_code,
        Err(error) => {
            // Unlike `eprintln!`, this does not panic if stderr is a closed pipe.
            let _ = writeln!(std::io::stderr(), "error: {error}");
            match error {
                Error::Usage(_) => ExitCode::from(2),
                _ => ExitCode::FAILURE,
            }
        }
    }
}

fn run(subcommand: Subcommand) -> Result<ExitCode, Error> {
    match subcommand {
        Subcommand::Sync(args) => Ok(sync::run(&start(&args)?)),
        Subcommand::Watch(args) => watch::run(&start(&args.common)?, &args.server, Mode::Watch),
        Subcommand::Serve(args) => watch::run(&start(&args.common)?, &args.server, Mode::Serve),
        Subcommand::Status(args) => Ok(status::run(&start(&args)?)),
        Subcommand::Verify { common, verify } => verify::run(&start(&common)?, &verify),
        Subcommand::Sql { engine, common } => Ok(sql::run(&start(&common)?, engine)),
        Subcommand::Completions { shell } => Ok(completions::run(shell)),
    }
}

/// What a subcommand works with, once the flags have been put on top of the config file.
struct Context {
    lake: Lake,
    config: Config,
    format: OutputFormat,
    shutdown_timeout: Duration,
}

/// Reads the config file, starts logging, and adds the tables to a lake.
fn start(args: &CommonArgs) -> Result<Context, Error> {
    let config = match &args.config {
        Some(path) => Config::load(path)?,
        None => Config::default(),
    };
    let from_file = config.command_options();
    logs::start(args.log_format.or(from_file.log_format).unwrap_or(LogFormat::Text));
    let format = if args.json || from_file.json { OutputFormat::Json } else { OutputFormat::Text };
    let shutdown_timeout =
        args.shutdown_timeout.or(from_file.shutdown_timeout).unwrap_or(DEFAULT_SHUTDOWN_TIMEOUT);

    let mut lake = Lake::default();
    for (sources, options) in config.tables(&args.sources, &args.options)? {
        lake.add(sources, &options)?;
    }
    Ok(Context { lake, config, format, shutdown_timeout })
}
