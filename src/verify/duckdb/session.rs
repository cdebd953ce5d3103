//! What the steps of one verification with DuckDB share.

use super::program::Program;
use super::sql;
use crate::error::Result;
use crate::model::{Field, Reader};
use crate::verify::misreads::{self, Misread};
use crate::verify::trial::{Trial, Verdict, address};

pub struct Session<'a> {
    pub trial: &'a Trial<'a>,
    pub program: Program,
    /// The function call that reads the source. `None` if DuckDB cannot be trusted with it.
    pub source_scan: Option<String>,
    pub mirror_scan: String,
    pub verdict: Verdict,
    misreads: Vec<Misread>,
}

impl<'a> Session<'a> {
    pub fn new(trial: &'a Trial<'a>) -> Result<Self> {
        let source = address(trial.source)?;
        let mirror = address(trial.mirror)?;
        let mut program = Program::new(trial.settings)?;
        program.share_s3_credentials(&source.location, trial.source_storage);
        program.share_s3_credentials(&mirror.location, trial.mirror_storage);
        let mut session = Self {
            trial,
            program,
            source_scan: Some(sql::scan(&source)),
            mirror_scan: sql::scan(&mirror),
            verdict: Verdict::default(),
            misreads: misreads::of_source(trial, Reader::Duckdb)?,
        };
        if let Some(cause) = misreads::cause_to_distrust(trial, &session.misreads)? {
            session.distrust_source(&cause);
        }
        Ok(session)
    }

    /// Leaves the source out of the remaining steps, and tells the user why.
    pub fn distrust_source(&mut self, cause: &str) {
        self.source_scan = None;
        self.verdict.notes.push(format!(
            "DuckDB cannot be trusted with the source: {cause}. \
             Only the mirror's row count and filters were checked"
        ));
    }

    /// Why DuckDB misreads a top-level column of the source, if it does.
    pub fn misread_cause(&self, column: &Field) -> Option<&str> {
        let misread = self.misreads.iter().find(|it| it.column.as_ref() == Some(&column.name))?;
        Some(&misread.cause)
    }

    pub fn prediction(&self) -> String {
        self.trial.prediction(Reader::Duckdb)
    }
}
