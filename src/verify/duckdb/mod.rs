//! Has the user's DuckDB read the source and the mirror, and compares what it sees.

mod filters;
mod program;
mod rows;
mod session;
mod sql;

use super::trial::{Trial, Verdict};
use crate::error::Result;
use crate::options::Setting;
use program::{Program, select};
use rows::MirrorIs;
use session::Session;

/// Checks the settings, and that the program runs.
pub fn check_settings(settings: &[Setting]) -> Result<()> {
    Program::new(settings)?.one_row(&select(&["1".into()], ""))?;
    Ok(())
}

pub fn read(trial: &Trial<'_>) -> Result<Verdict> {
    let mut session = Session::new(trial)?;
    if rows::compare(&mut session)? == MirrorIs::Readable {
        filters::try_all(&mut session)?;
    }
    Ok(session.verdict)
}
