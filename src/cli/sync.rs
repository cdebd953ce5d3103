//! `lakemirror sync`

use std::io::IsTerminal;
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use lakemirror::Lake;

use super::{Output, output};

/// Returns to the start of the terminal's line, and clears it.
const CLEAR: &str = "\r\x1b[K";

pub(super) fn run(lake: &Lake, how: &Output) -> ExitCode {
    let is_watched =
        !how.json && std::io::stdout().is_terminal() && std::io::stderr().is_terminal();
    let done = AtomicUsize::new(0);
    let show =
        |done: usize| eprint!("{CLEAR}Syncing... {} done", output::count(done as u64, "table"));
    if is_watched {
        show(0);
    }
    let reports = lake.sync(|report| match is_watched {
        true => show(done.fetch_add(1, Relaxed) + 1),
        false => output::report(report, how.json),
    });
    if is_watched {
        eprint!("{CLEAR}");
        let is_worth_telling = |r: &&lakemirror::Report| {
            reports.len() == 1 || !r.is_success() || !r.findings.is_empty()
        };
        reports.iter().filter(is_worth_telling).for_each(|report| output::report(report, false));
    }
    match &reports[..] {
        _ if how.json => {}
        [only] => output::how_to_query(only),
        _ if is_watched => output::table(&reports),
        _ => {}
    }
    output::exit_status(&reports)
}
