//! Has the user's DuckDB read the source and the mirror, and compares what it sees.

mod filters;
mod misreads;
mod program;
mod sql;

use super::trial::address;
use super::{Aspect, Difference, Trial, Verdict};
use crate::error::{Error, Result};
use crate::model::Field;
use crate::model::Reader;
use crate::options::Setting;
use crate::sql::duckdb::{identifier, string};
use misreads::Misread;
use program::{Program, Row, select};

/// How many rows that differ are shown from each side.
const SHOWN: usize = 3;

/// The calls that read each side. The source has none if it is not compared.
struct Sides {
    source: Option<String>,
    mirror: String,
}

pub fn check(settings: &[Setting]) -> Result<()> {
    Program::new(settings)?.rows(&select(&["1".into()], ""), 1).map(drop)
}

pub fn read(trial: &Trial<'_>) -> Result<Verdict> {
    let (source, mirror) = (address(trial.source)?, address(trial.mirror)?);
    let mut program = Program::new(trial.settings)?;
    program.admit(&source.location, trial.storage);
    program.admit(&mirror.location, trial.mirror_storage);
    let misreads = misreads::of_source(trial)?;
    let mut verdict = Verdict::default();
    let mut sides = Sides { source: Some(sql::scan(&source)), mirror: sql::scan(&mirror) };
    let mut without_source = |why: &str| {
        verdict.notes.push(format!("DuckDB cannot be trusted with the source: {why}. Only the mirror's row count and filters were checked"));
        None
    };
    if !trial.options.relocations.is_empty() {
        sides.source = without_source("it knows nothing of --relocate");
    } else if !source.is_exact {
        sides.source =
            without_source("it cannot read the mirror's snapshot under the mirror's schema");
    } else if let Some(all) = misreads.iter().find(|m| m.column.is_none() && !m.is_error) {
        sides.source = without_source(&all.cause);
    }

    let columns: Vec<_> = trial.schema.columns().collect();
    let excuse = |column: &Field| {
        misreads.iter().find(|m| m.column.as_ref() == Some(&column.name) && !m.is_error)
    };
    let trusted: Vec<_> =
        columns.iter().copied().filter(|column| excuse(column).is_none()).collect();
    let each = columns.iter().map(|column| sql::digest(&[column]));
    let cells: Vec<_> =
        ["count(*)".into(), sql::digest(&trusted)].into_iter().chain(each).collect();
    let digest = |scan: &String| {
        let answer = program.run(&select(&cells, &format!("FROM {scan}")))?;
        Ok::<_, Error>(answer.and_then(|mut rows| rows.pop().ok_or("it printed no result".into())))
    };
    let (theirs, ours) = (sides.source.as_ref().map(digest).transpose()?, digest(&sides.mirror)?);
    let ours = match ours {
        Ok(ours) => ours,
        Err(complaint) => {
            return unreadable(trial, matches!(theirs, Some(Ok(_))), &complaint, verdict);
        }
    };
    let theirs = match theirs {
        Some(Err(complaint)) if is_setup(&complaint) => return Err(not_set_up(&complaint)),
        Some(Err(complaint)) => {
            sides.source = without_source(&format!("it fails with \"{complaint}\""));
            None
        }
        other => other.and_then(Result::ok),
    };

    if ours.count(0) != trial.rows {
        let message = format!(
            "DuckDB reads {} rows from the mirror, whose files hold {}",
            ours.count(0),
            trial.rows
        );
        verdict.differences.push(Aspect::Rows.differs(message + &predictions(trial)));
    }
    if let Some((theirs, scan)) = theirs.zip(sides.source.as_ref()) {
        let differing = columns.iter().zip(theirs.cells.iter().zip(&ours.cells).skip(2));
        let differing: Vec<_> =
            differing.filter(|(_, (a, b))| a != b).map(|(column, _)| *column).collect();
        for (column, Misread { cause, .. }) in
            differing.iter().filter_map(|c| Some((&c.name, excuse(c)?)))
        {
            verdict.notes.push(format!(
                "DuckDB misreads column {column} of the source, so it was not compared: {cause}"
            ));
        }
        if theirs.cells.get(..2) != ours.cells.get(..2) {
            let names = differing.iter().filter(|c| excuse(c).is_none()).map(|c| c.name.clone());
            let rows = examples(&program, &trusted, [scan, &sides.mirror])?;
            verdict
                .differences
                .push(Difference { rows, ..other_rows(trial, [&theirs, &ours], names.collect()) });
        }
    }
    filters::try_all(&program, trial, &sides, &mut verdict)?;
    Ok(verdict)
}

fn other_rows(trial: &Trial<'_>, [theirs, ours]: [&Row; 2], columns: Vec<String>) -> Difference {
    let what = match (theirs.count(0), ours.count(0)) {
        (theirs, ours) if theirs != ours => {
            format!("{theirs} rows from the source, and {ours} from the mirror")
        }
        _ if columns.is_empty() => "the same values from the mirror, in other rows".to_owned(),
        _ => format!("other values from the mirror in {}", columns.join(", ")),
    };
    let column = columns.into_iter().next().filter(|_| theirs.count(0) == ours.count(0));
    Difference {
        column,
        ..Aspect::Rows.differs(format!("DuckDB reads {what}{}", predictions(trial)))
    }
}

/// A few rows that only the source has, and a few that only the mirror has.
fn examples(
    program: &Program,
    columns: &[&Field],
    [source, mirror]: [&String; 2],
) -> Result<Vec<String>> {
    let named =
        |column: &&Field| format!("{} AS {}", sql::comparable(column), identifier(&column.name));
    let values = Vec::from_iter(columns.iter().map(named)).join(", ");
    let only = |side: &str, these: &String, those: &String| {
        let rest = format!(
            "FROM (SELECT {values} FROM {these} EXCEPT ALL SELECT {values} FROM {those}) AS lakemirror_row LIMIT {SHOWN}"
        );
        select(&[format!("{} || left(CAST(lakemirror_row AS VARCHAR), 500)", string(side))], &rest)
    };
    let script = only("only in the source: ", source, mirror)
        + &only("only in the mirror: ", mirror, source);
    // The difference stands without them.
    let rows = program.run(&script)?.unwrap_or_default();
    Ok(rows.into_iter().flat_map(|row| row.cells).flatten().collect())
}

/// A mirror that DuckDB fails on is a difference, unless the fault may be in how DuckDB is set up.
fn unreadable(
    trial: &Trial<'_>,
    reads_source: bool,
    complaint: &str,
    mut verdict: Verdict,
) -> Result<Verdict> {
    let predicted = predictions(trial);
    if is_setup(complaint) {
        return Err(not_set_up(complaint));
    }
    if !reads_source && predicted.is_empty() {
        return Err(Error::service(format!(
            "DuckDB reads neither the source nor the mirror: {complaint}"
        )));
    }
    verdict.differences.push(
        Aspect::Rows.differs(format!("DuckDB cannot read the mirror{predicted}: {complaint}")),
    );
    Ok(verdict)
}

fn is_setup(complaint: &str) -> bool {
    ["Extension Autoloading Error", "INSTALL "].iter().any(|words| complaint.contains(words))
}

fn not_set_up(complaint: &str) -> Error {
    Error::service(format!("DuckDB failed: {complaint}. Run INSTALL delta; INSTALL iceberg in it"))
}

/// Continues a message with the findings that said that DuckDB would go wrong, if any did.
fn predictions(trial: &Trial<'_>) -> String {
    let concerned =
        trial.findings.iter().filter(|finding| finding.readers.contains(&Reader::Duckdb));
    let codes =
        std::collections::BTreeSet::from_iter(concerned.map(|finding| finding.code.as_str()));
    match codes.is_empty() {
        true => String::new(),
        false => format!(", as {} predicts", Vec::from_iter(codes).join(" or ")),
    }
}
