//! `lakemirror sql`

use std::process::ExitCode;

use lakemirror::{Engine, Error};

use super::{Tables, output};

pub(super) fn run(tables: &Tables, engine: Engine) -> Result<ExitCode, Error> {
    let mut status = ExitCode::SUCCESS;
    for (source, statements) in tables.lake()?.sql(engine) {
        match (statements, tables.json) {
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
    Ok(status)
}
