//! Runs the lakemirror binary.

use std::path::{Path, PathBuf};
use std::process::Command;

fn binary() -> PathBuf {
    let default = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/debug/lakemirror");
    let binary = std::env::var_os("LAKEMIRROR_BIN").map_or(default, PathBuf::from);
    assert!(
        binary.is_file(),
        "{} does not exist. Run `cargo build` in the repository's root, or set LAKEMIRROR_BIN to \
         the absolute path of a lakemirror binary.",
        binary.display()
    );
    binary
}

/// Syncs `source` into a mirror in `target`, and fails unless that commits something.
pub fn sync(source: &Path, target: &Path, options: &[&str]) {
    let mut command = Command::new(binary());
    command.env_clear().args(["sync", "--readers", "spec", "--json"]).args(options);
    let output = command.arg("--target").arg(target).arg(source).output().unwrap();
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), output.stderr);
    let failure = format!("{command:?}\n{stdout}{}", String::from_utf8_lossy(&stderr));
    assert!(output.status.success(), "{}: {failure}", output.status);
    let report: serde_json::Value = serde_json::from_str(&stdout).expect(&failure);
    assert_eq!(report["status"], "synced", "{failure}");
}
