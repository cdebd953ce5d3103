//! The steps of a verification with Snowflake.

use super::aggregates::{self, Aggregate};
use super::api::Api;
use super::columns::{self, Pairing, Probe};
use super::settings::Settings;
use super::source;
use super::totals::Totals;
use crate::error::{Error, Result};
use crate::model::Format;
use crate::options::Setting;
use crate::report::{Aspect, Difference};
use crate::sql::snowflake::object_identifier;
use crate::verify::trial::{Trial, Verdict, address};

/// How many columns one statement covers, so that its text stays well under Snowflake's 1 MB.
const COLUMNS_PER_STATEMENT: usize = 200;

pub fn check_settings(options: &[Setting]) -> Result<()> {
    Settings::new(options)?;
    Ok(())
}

pub fn read(trial: &Trial<'_>) -> Result<Verdict> {
    let settings = Settings::new(trial.settings)?;
    let table = settings.table.clone().unwrap_or_else(|| object_identifier(&trial.name.table));
    let api = Api::new(settings)?;
    let description = api.query(&format!("DESCRIBE TABLE {table}"))?;
    let Pairing { probes, mut differences, skipped } = columns::pair(trial.schema, &description)?;
    let totals = source::totals(trial, &probes)?;
    let columns: Vec<_> =
        probes.iter().zip(&totals).map(|(probe, totals)| Column::new(probe, totals)).collect();
    differences.extend(compare_aggregates(&api, &table, trial.rows, &columns)?);

    let mut notes = Vec::new();
    for (Probe { path, .. }, totals) in probes.iter().zip(&totals) {
        if !aggregates::can_sum(totals) {
            notes.push(format!(
                "the sum of column {path} was not compared: it could overflow in Snowflake"
            ));
        }
    }
    for path in skipped {
        notes.push(format!("column {path} has a type whose values are not compared in Snowflake"));
    }
    let format = address(trial.mirror)?.format;
    if !differences.is_empty() {
        notes.push(refresh_advice(&table, format, trial.position));
    }
    Ok(Verdict { differences, notes, ..Verdict::default() })
}

struct Column<'a> {
    path: &'a str,
    aggregates: Vec<Aggregate>,
}

impl<'a> Column<'a> {
    fn new(probe: &'a Probe<'_>, totals: &Totals) -> Self {
        let aggregates = aggregates::of(&probe.field.data_type, &probe.expression, totals);
        Self { path: &probe.path, aggregates }
    }
}

/// At most one difference for each column. A wrong row count ends the comparison, since it would
/// make every column differ.
fn compare_aggregates(
    api: &Api,
    table: &str,
    rows: u64,
    columns: &[Column<'_>],
) -> Result<Vec<Difference>> {
    let row_count = Aggregate::row_count(rows);
    let mut differences = Vec::new();
    for columns in columns.chunks(COLUMNS_PER_STATEMENT) {
        let mut expressions = vec![row_count.sql.as_str()];
        for column in columns {
            expressions.extend(column.aggregates.iter().map(|aggregate| aggregate.sql.as_str()));
        }
        let result = api.query(&format!("SELECT {} FROM {table}", expressions.join(", ")))?;
        let mut answers = match &result[..] {
            [row] if row.len() == expressions.len() => row.iter().map(Option::as_deref),
            _ => {
                let cause =
                    "Snowflake's result is not the one row that was asked for. Check the URL";
                return Err(Error::service(cause));
            }
        };
        if let Some(message) = row_count.difference(answers.next().flatten()) {
            differences.push(Aspect::Rows.differs(message));
            break;
        }
        for column in columns {
            let mut problems = Vec::new();
            for aggregate in &column.aggregates {
                problems.extend(aggregate.difference(answers.next().flatten()));
            }
            if !problems.is_empty() {
                let problem = format!("differs: {}", problems.join("; "));
                differences.push(Aspect::Rows.of_column(column.path, &problem));
            }
        }
    }
    Ok(differences)
}

fn refresh_advice(table: &str, mirror_format: Format, position: &str) -> String {
    let run = match mirror_format {
        Format::Iceberg => "Run",
        Format::Delta => "For each 1,000 commits that it lacks, run",
    };
    format!(
        "{table} may lag behind the mirror, which is at version {position}. {run} the \
         ALTER ICEBERG TABLE ... REFRESH that `lakemirror sql --for snowflake` prints"
    )
}
