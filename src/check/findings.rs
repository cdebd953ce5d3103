//! Collects findings, and words their messages.

use super::rule::Rule;
use crate::model::{Field, FieldId, Finding, Location, Schema};

/// Keeps the first finding for each rule and column.
#[derive(Default)]
pub struct Findings(Vec<Finding>);

impl Findings {
    pub fn push(&mut self, finding: Finding) {
        if !self.0.iter().any(|known| known.is_same_problem(&finding)) {
            self.0.push(finding);
        }
    }

    /// Adds a finding about a column's declaration. Its message is "column PATH `predicate`".
    pub fn column(&mut self, rule: &Rule, path: &[&Field], predicate: &str) {
        self.column_in_files(rule, path, predicate, &[]);
    }

    /// Adds a finding about a column, which holds for as long as all of `files` are live.
    pub fn column_in_files(
        &mut self,
        rule: &Rule,
        path: &[&Field],
        predicate: &str,
        files: &[&Location],
    ) {
        let column = Field::dotted(path);
        let example = files.first().map(|file| format!(" (in {file})")).unwrap_or_default();
        let mut finding = rule.finding(format!("column {column} {predicate}{example}"));
        finding.column = Some(column);
        finding.files = files.iter().map(ToString::to_string).collect();
        self.push(finding);
    }

    /// The same, for a column that is known by its id.
    pub fn column_by_id(
        &mut self,
        rule: &Rule,
        schema: &Schema,
        id: FieldId,
        predicate: &str,
        file: &Location,
    ) {
        schema.walk(|field, path| {
            if field.id == id {
                self.column_in_files(rule, path, predicate, &[file]);
            }
        });
    }

    /// Adds a finding about a whole file. Its message is "FILE `predicate`".
    pub fn file(&mut self, rule: &Rule, file: &Location, predicate: &str) {
        let finding = rule.finding(format!("{file} {predicate}"));
        self.push(Finding { files: vec![file.to_string()], ..finding });
    }

    /// Adds a sentence to the remedy of each finding of a rule.
    pub fn add_remedy(&mut self, rule: &Rule, remedy: &str) {
        for finding in self.0.iter_mut().filter(|finding| finding.code == rule.code) {
            finding.remedy = format!("{} {remedy}", finding.remedy);
        }
    }

    pub fn into_vec(self) -> Vec<Finding> {
        self.0
    }
}
