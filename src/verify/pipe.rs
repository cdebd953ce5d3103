//! Runs a user's program with input that holds secrets.

use std::io::{self, Write};
use std::process::{Command, Output, Stdio};

/// Masking anything shorter would garble the ordinary words of a message.
const MIN_SECRET_BYTES: usize = 4;
pub const MAX_COMPLAINT_CHARS: usize = 400;

/// The input goes through a pipe, because any user can see a process's arguments.
pub fn run(command: &mut Command, input: &str) -> io::Result<Output> {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    // Writing needs a thread of its own, or a full pipe in each direction would block both.
    std::thread::scope(|scope| {
        if let Some(mut pipe) = child.stdin.take() {
            // A failed write is ignored: a program that stops reading says why in its output.
            scope.spawn(move || pipe.write_all(input.as_bytes()));
        }
        child.wait_with_output()
    })
}

pub fn without_secrets(text: &str, secrets: &[String]) -> String {
    let mut text = text.to_owned();
    for secret in secrets.iter().filter(|secret| secret.len() >= MIN_SECRET_BYTES) {
        text = text.replace(secret, "***");
    }
    text
}
