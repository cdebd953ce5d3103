//! Has the user's Python read the source and the mirror, with PyIceberg and with delta-rs.

mod program;

use program::{Contents, Program, Task};

use super::misreads::{self, Misread};
use super::trial::{Trial, Verdict, address};
use crate::error::{Error, Result};
use crate::model::{DataType, Field, Format, Reader};
use crate::options::Setting;
use crate::report::{Aspect, Difference};

fn reader_of(format: Format) -> Reader {
    match format {
        Format::Iceberg => Reader::Pyiceberg,
        Format::Delta => Reader::DeltaRs,
    }
}

/// Checks the settings, and that Python has the package that reads `format`.
pub fn check_settings(format: Format, settings: &[Setting]) -> Result<()> {
    Program::new(settings)?.require_package(format)
}

/// `format` is the one that the named reader reads.
pub fn read(format: Format, trial: &Trial<'_>) -> Result<Verdict> {
    let mirror = address(trial.mirror)?;
    let reader = reader_of(format);
    let name = reader.name();
    if mirror.format != format {
        let other = reader_of(mirror.format).name();
        let message = format!("{name} does not read this mirror's format. Pass --reader {other}");
        return Err(Error::Precondition(message));
    }
    let mut verdict = Verdict::default();
    let mut columns = Vec::new();
    for column in trial.schema.columns() {
        if has_variant(column) {
            verdict.notes.push(format!("column {} was not compared: it has variants", column.name));
        } else {
            columns.push(column);
        }
    }

    let program = Program::new(trial.settings)?;
    let prediction = trial.prediction(reader);
    let in_mirror = match program.read(&mirror, trial.mirror_storage, &columns, Task::Filters)? {
        Ok(contents) => contents,
        Err(complaint) => {
            let message = format!("{name} cannot read the mirror{prediction}: {complaint}");
            verdict.differences.push(Aspect::Rows.differs(message));
            return Ok(verdict);
        }
    };
    if in_mirror.rows != trial.rows {
        verdict.differences.push(Aspect::Rows.differs(format!(
            "{name} reads {} rows from the mirror, whose files hold {}{prediction}",
            in_mirror.rows, trial.rows
        )));
    }
    for filter in &in_mirror.failed_filters {
        let message = format!("{name}, where {}, {}{prediction}", filter.text, filter.outcome);
        let column = Some(filter.column.clone());
        verdict.differences.push(Difference { column, ..Aspect::Filter.differs(message) });
    }

    let source = address(trial.source)?;
    let source_reader = reader_of(source.format);
    let misreads = misreads::of_source(trial, source_reader)?;
    let in_source = match misreads::cause_to_distrust(trial, &misreads)? {
        Some(cause) => Err(cause),
        None => program
            .read(&source, trial.source_storage, &columns, Task::Scan)?
            .map_err(|complaint| format!("it fails with \"{complaint}\"")),
    };
    match in_source {
        Ok(in_source) => {
            let sides = Sides { in_source, in_mirror, misreads, source_reader };
            if let Some(difference) = sides.compare(&columns, &mut verdict.notes) {
                let message = format!("{name} reads {}{prediction}", difference.message);
                verdict.differences.push(Difference { message, ..difference });
            }
        }
        Err(cause) => verdict.notes.push(format!(
            "{} cannot be trusted with the source: {cause}. \
             Only the mirror's row count and filters were checked",
            source_reader.name()
        )),
    }
    Ok(verdict)
}

fn has_variant(field: &Field) -> bool {
    field.data_type == DataType::Variant || field.visible_children().any(has_variant)
}

struct Sides {
    in_source: Contents,
    in_mirror: Contents,
    misreads: Vec<Misread>,
    source_reader: Reader,
}

impl Sides {
    /// The difference's message is the rest of the sentence "READER reads ...".
    fn compare(&self, columns: &[&Field], notes: &mut Vec<String>) -> Option<Difference> {
        let Self { in_source, in_mirror, .. } = self;
        if in_source.rows != in_mirror.rows {
            return Some(Aspect::Rows.differs(format!(
                "{} rows from the mirror, and the source has {}",
                in_mirror.rows, in_source.rows
            )));
        }
        let mut differing = Vec::new();
        let mut is_any_misread = false;
        let digests = in_source.of_each_column.iter().zip(&in_mirror.of_each_column);
        for (column, _) in columns.iter().zip(digests).filter(|(_, (a, b))| a != b) {
            let name = column.name.as_str();
            let misread = self.misreads.iter().find(|it| it.column.as_deref() == Some(name));
            let Some(Misread { cause, .. }) = misread else {
                differing.push(name);
                continue;
            };
            is_any_misread = true;
            notes.push(format!(
                "{} misreads column {name} of the source, so it was not compared: {cause}",
                self.source_reader.name()
            ));
        }
        if let Some(first) = differing.first() {
            let message = format!("different values from the mirror in {}", differing.join(", "));
            return Some(Difference {
                column: Some((*first).into()),
                ..Aspect::Rows.differs(message)
            });
        }
        let message = "the same values from the mirror, but combined into different rows";
        (!is_any_misread && in_source.of_rows != in_mirror.of_rows)
            .then(|| Aspect::Rows.differs(message))
    }
}
