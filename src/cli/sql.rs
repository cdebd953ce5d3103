//! `lakemirror sql`

use std::process::ExitCode;

use lakemirror::{Engine, Lake};

use super::{Output, output};

pub(super) fn run(lake: &Lake, how: &Output, engine: Engine) -> ExitCode {
    let mut status = ExitCode::SUCCESS;
    for (source, statements) in lake.sql(engine) {
        match (statements, how.json) {
            (Ok(statements), true) => output::print(
                &serde_json::json!({"source": source, "statements": statements}).to_string(),
            ),
            (Ok(statements), false) => output::print(&statements.join("\n")),
            (Err(error), _) => {
                tracing::error!("{error}");
                status = ExitCode::FAILURE;
            }
        }
    }
    status
}
