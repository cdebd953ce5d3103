//! `lakemirror sql`

use std::process::ExitCode;

use lakemirror::Engine;
use serde_json::json;

use super::Context;
use super::output::{self, OutputFormat};

pub(super) fn run(context: &Context, engine: Engine) -> ExitCode {
    let mut exit_code = ExitCode::SUCCESS;
    for (source, result) in context.lake.sql(engine) {
        match result {
            Ok(statements) => print_statements(&source, &statements, context.format),
            Err(error) => {
                tracing::error!("{error}");
                exit_code = ExitCode::FAILURE;
            }
        }
    }
    exit_code
}

fn print_statements(source: &str, statements: &[String], format: OutputFormat) {
    let text = match format {
        OutputFormat::Text => statements.join("\n"),
        OutputFormat::Json => json!({"source": source, "statements": statements}).to_string(),
    };
    output::print(&text);
}
