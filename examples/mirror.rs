//! Mirrors the tables in a directory, and verifies them: `cargo run --example mirror -- fixtures`

use std::process::ExitCode;

use lakemirror::{Error, Lake, Options, Report, VerifyOptions};

fn main() -> Result<ExitCode, Error> {
    let mut options = Options::default();
    options.recursive = true;
    let lake = Lake::new(std::env::args().skip(1), &options)?;

    // A table that is refused or fails says so in its report, and does not stop the others.
    let synced = lake.sync(|report| {
        println!("{}: {}", report.source, report.status);
        report.findings.iter().for_each(|finding| println!("  {finding}"));
    });
    let verified = lake.verify(&VerifyOptions::default(), |report| {
        println!("{}: {}", report.source, report.status);
        let differences = report.verification.iter().flat_map(|found| &found.differences);
        differences.for_each(|difference| println!("  {difference}"));
    })?;

    let is_sound = synced.iter().chain(&verified).all(Report::is_success);
    Ok(if is_sound { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
