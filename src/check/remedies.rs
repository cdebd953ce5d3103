//! Turns the general remedies of rules into flags that work as they are pasted.

use std::collections::HashMap;

use crate::model::{Effect, Finding, MirrorOptions, RefusalPolicy, Schema};

const EXCLUDE_FLAG: &str = "--exclude-column";

/// A flag's value, as a shell must be given it.
pub fn shell_word(text: &str) -> String {
    shlex::try_quote(text).map_or_else(|_| text.to_owned(), String::from)
}

/// Names the column in each remedy that leaves one out. A stored list of exclusions is replaced as
/// a whole, and only by a rebuild.
pub fn name_columns(
    findings: &mut [Finding],
    schema: &Schema,
    options: &MirrorOptions,
    has_mirror: bool,
) {
    let mut remaining = None;
    let mut paths = HashMap::new();
    for finding in findings.iter_mut().filter(|finding| finding.remedy.contains(EXCLUDE_FLAG)) {
        let Some(column) = finding.column.clone() else { continue };
        let remaining = remaining.get_or_insert_with(|| schema.clone());
        let path = paths.entry(column).or_insert_with_key(|path| exclude_nearest(remaining, path));
        let Some(path) = path else { continue };
        let mut flags = Vec::new();
        for path in options.excluded.iter().chain([&*path]) {
            let separator = if path.starts_with('-') { '=' } else { ' ' };
            flags.push(format!("{EXCLUDE_FLAG}{separator}{}", shell_word(path)));
        }
        if has_mirror {
            flags.push("--rebuild".into());
        }
        // Words follow the flags, so that no full stop is pasted with them.
        let text = format!("{} (the source keeps it)", flags.join(" "));
        finding.remedy = finding.remedy.replacen(EXCLUDE_FLAG, &text, 1);
    }
}

/// A list's element, a map's key, or a struct's last field can go only together with its parent.
fn exclude_nearest(schema: &mut Schema, mut path: &str) -> Option<String> {
    while !schema.exclude(path) {
        (path, _) = path.rsplit_once('.')?;
    }
    Some(path.to_owned())
}

/// Adds to each refusal that only concerns some readers the `--readers` that lifts them all.
pub fn name_readers(findings: &mut [Finding], policy: RefusalPolicy<'_>) {
    let mut readers = policy.readers.clone();
    loop {
        // Once readers are listed, their own faults refuse a table too.
        let listed = RefusalPolicy { readers: &readers, readers_are_named: true, ..policy };
        let is_obstacle = |it: &&Finding| it.effect != Effect::Untranslatable && listed.refuses(it);
        let Some(obstacle) = findings.iter().find(is_obstacle) else { break };
        readers = readers.without(&obstacle.readers);
    }
    let list = String::from(readers);
    for finding in findings {
        if finding.effect != Effect::Untranslatable && policy.refuses(finding) {
            finding.remedy += &format!(" Pass --readers {list} to sync anyway.");
        }
    }
}
