//! `lakemirror watch` and `lakemirror serve`

use std::process::ExitCode;

use lakemirror::{Error, Report, Stop};

use super::{Output, output, signals};

pub(super) fn run(
    how: &Output,
    watch: impl FnOnce(&Stop, &(dyn Fn(&Report) + Sync)) -> Result<(), Error>,
) -> Result<ExitCode, Error> {
    watch(&signals::stop(how.shutdown_timeout)?, &|report| {
        output::report(report, how.json);
        // Each worker would otherwise keep the memory of the largest sync that it has ever done.
        mimalloc::collect(true);
    })?;
    Ok(ExitCode::SUCCESS)
}
