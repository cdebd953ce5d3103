//! The formats that this build knows.

use super::table_format::{MirrorFormat, TableFormat};

/// Detection tries the formats in this order. A directory that no other format claims is taken for
/// the last one, whose source then explains that there is no table.
pub const FORMATS: &[&dyn TableFormat] = &[
    #[cfg(test)]
    &super::memory::Memory,
    &super::delta::Delta,
    &super::iceberg::Iceberg,
];

fn find_format(name: &str) -> Option<&'static dyn TableFormat> {
    FORMATS.iter().copied().find(|format| format.name() == name)
}

pub fn find_mirror_format(name: &str) -> Option<&'static dyn MirrorFormat> {
    find_format(name)?.as_mirror_format()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::{Rule, rules};
    use crate::model::Condition;

    /// `UPDATE_DOCS=1 cargo test` rewrites the table.
    #[test]
    fn the_docs_list_every_rule() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/findings.md");
        let page = std::fs::read_to_string(path).unwrap();
        let header = "| Code | Effect | Readers | Cause | Remedy |\n|---|---|---|---|---|\n";
        let mut wanted = format!("{}{header}", page.split(header).next().unwrap());
        let mirror_formats = FORMATS.iter().filter_map(|format| format.as_mirror_format());
        let of_formats = mirror_formats.flat_map(|format| format.rules().table());
        for rule in rules::ALL.iter().chain(of_formats) {
            let Rule { code, effect, readers, cause, remedy, native, condition } = rule;
            let readers = Vec::from_iter(readers.iter().map(|reader| reader.name())).join(", ");
            let native = if *native { " (native)" } else { "" };
            let condition = match condition {
                Some(Condition::Filter) => " (under a filter)",
                None => "",
            };
            wanted += &format!(
                "| `{code}` | {effect} | {readers} | {cause}{native}{condition} | {remedy} |\n"
            );
        }
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(path, &wanted).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == wanted, "run UPDATE_DOCS=1 cargo test");
    }
}
