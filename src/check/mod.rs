//! Findings: what cannot be mirrored, and which reader would misread what. Pure functions.

mod common;
mod delta;
mod delta_encoding;
mod finding;
mod iceberg;
pub mod rules;
mod snowflake;

pub use finding::{Effect, Finding, Reader, Readers};

use crate::model::{Encoding, Evidence, Field, FieldId, Format, Shaping, Table};
use rules::Rule;

/// A mirror as it would be written, and what is known of the files that it would list.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub format: Format,
    pub table: &'a Table,
    pub shaping: &'a Shaping,
    pub encoding: &'a Encoding,
    pub evidence: &'a Evidence,
}

/// Every finding that holds for `subject`, one for each rule and column.
pub fn findings(subject: &Subject<'_>) -> Vec<Finding> {
    let mut found = Found::default();
    common::check(subject, &mut found);
    match subject.format {
        Format::Iceberg => iceberg::check(subject, &mut found),
        Format::Delta => delta::check(subject, &mut found),
    }
    if subject.shaping.readers.names(Reader::Snowflake) {
        snowflake::check(subject, &mut found);
    }
    found.0
}

/// The way to describe the files that suits most readers. `subject.encoding` is the mirror's
/// present one, which is kept unless another is better.
pub fn best_encoding(subject: &Subject<'_>) -> Encoding {
    match subject.format {
        Format::Iceberg => iceberg::encoding(subject),
        Format::Delta => delta_encoding::encoding(subject),
    }
}

/// Whether another encoding might clear a finding, which only a look at all live files can tell.
pub fn depends_on_encoding(finding: &Finding) -> bool {
    [rules::COLUMN_NAME_DIFFERS.code, rules::AMBIGUOUS_COLUMN_NAME.code]
        .contains(&finding.code.as_str())
}

#[derive(Default)]
struct Found(Vec<Finding>);

impl Found {
    fn push(&mut self, finding: Finding) {
        if !self.0.iter().any(|known| known.is_like(&finding)) {
            self.0.push(finding);
        }
    }

    /// A finding about a column's declaration. `what` continues "column x ...".
    fn column(&mut self, rule: &Rule, path: &[&Field], what: &str) {
        self.in_files(rule, path, what, &[]);
    }

    /// A finding about a column that holds while these files are live.
    fn in_files(&mut self, rule: &Rule, path: &[&Field], what: &str, files: &[&str]) {
        let column = Field::dotted(path);
        let example = files.first().map(|file| format!(" (in {file})")).unwrap_or_default();
        let mut finding = rule.finding(format!("column {column} {what}{example}"));
        finding.column = Some(column);
        finding.files = files.iter().map(|file| (*file).to_owned()).collect();
        self.push(finding);
    }

    /// The same, for a column that is known by its id.
    fn by_id(&mut self, rule: &Rule, (table, id): (&Table, FieldId), what: &str, file: &str) {
        table.walk(|field, path| {
            if field.id == id {
                self.in_files(rule, path, what, &[file]);
            }
        });
    }

    /// A finding about a whole file. `what` continues "FILE ...".
    fn file(&mut self, rule: &Rule, file: &str, what: &str) {
        self.push(Finding {
            files: vec![file.to_owned()],
            ..rule.finding(format!("{file} {what}"))
        });
    }
}
