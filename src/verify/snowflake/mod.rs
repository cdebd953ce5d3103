//! Has Snowflake read the attached table, and compares its columns and aggregates with the source's.
//!
//! Snowflake cannot read the source, so lakemirror adds that up itself.

mod aggregates;
mod api;
mod columns;
mod login;
mod settings;
mod source;
mod totals;

use super::trial::address;
use super::{Aspect, Difference, Trial, Verdict};
use crate::error::{Error, Result};
use crate::model::Format;
use crate::setting::Setting;
use crate::sql::snowflake::object_identifier;
use aggregates::Aggregate;
use api::Api;
use columns::{Pairing, Probe};
use settings::Settings;
use totals::Totals;

/// How many columns one statement covers, so that its text stays well under Snowflake's 1 MB.
const STATEMENT_COLUMNS: usize = 200;

pub fn check(options: &[Setting]) -> Result<()> {
    Settings::new(options).map(drop)
}

pub fn read(trial: &Trial<'_>) -> Result<Verdict> {
    let settings = Settings::new(trial.settings)?;
    let table = settings.table.clone().unwrap_or_else(|| object_identifier(&trial.name.table));
    let api = Api::new(settings)?;
    let Pairing { probes, mut differences, skipped } =
        columns::pair(trial.schema, &api.query(&format!("DESCRIBE TABLE {table}"))?)?;
    let totals = source::totals(trial, &probes)?;
    let columns = Vec::from_iter(probes.iter().zip(&totals));
    for part in columns.chunks(STATEMENT_COLUMNS) {
        let found = compare(&api, &table, trial.rows, part)?;
        let is_final = found.iter().any(|difference| difference.column.is_none());
        differences.extend(found);
        if is_final {
            break;
        }
    }

    let unsummed = columns.iter().filter(|(_, totals)| !aggregates::can_sum(totals));
    let unsummed = unsummed.map(|(probe, _)| {
        format!("the sum of column {} was not compared: it could overflow in Snowflake", probe.name)
    });
    let skipped = skipped
        .iter()
        .map(|name| format!("column {name} has a type whose values are not compared in Snowflake"));
    let refresh = match address(trial.mirror)?.format {
        Format::Iceberg => "Run",
        Format::Delta => "For each 1,000 commits that it lacks, run",
    };
    let stale = (!differences.is_empty()).then(|| {
        format!(
            "{table} may lag behind the mirror, which is at version {}. {refresh} the \
             ALTER ICEBERG TABLE ... REFRESH that `lakemirror sql --for snowflake` prints",
            trial.position
        )
    });
    let notes = unsummed.chain(skipped).chain(stale).collect();
    Ok(Verdict { differences, notes, ..Verdict::default() })
}

/// One difference for each column, or only that of the row count, which would explain them all.
fn compare(
    api: &Api,
    table: &str,
    rows: u64,
    columns: &[(&Probe<'_>, &Totals)],
) -> Result<Vec<Difference>> {
    let of = |(probe, totals): &(&Probe<'_>, &Totals)| {
        aggregates::of(&probe.field.data_type, &probe.sql, totals)
    };
    let (count, groups) = (Aggregate::rows(rows), Vec::from_iter(columns.iter().map(of)));
    let all = std::iter::once(&count).chain(groups.iter().flatten());
    let list = Vec::from_iter(all.map(|aggregate| aggregate.sql.as_str()));
    let result = api.query(&format!("SELECT {} FROM {table}", list.join(", ")))?;
    let mut answers = match &result[..] {
        [row] if row.len() == list.len() => row.iter().map(Option::as_deref),
        _ => {
            let cause = "Snowflake's result is not the one row that was asked for. Check the URL";
            return Err(Error::service(cause));
        }
    };
    let mut differs = |aggregate: &Aggregate| aggregate.difference(answers.next().flatten());
    if let Some(message) = differs(&count) {
        return Ok(vec![Aspect::Rows.differs(message)]);
    }
    let differences = columns.iter().zip(&groups).filter_map(|((probe, _), group)| {
        let what = Vec::from_iter(group.iter().filter_map(&mut differs)).join("; ");
        (!what.is_empty()).then(|| Aspect::Rows.of_column(&probe.name, &format!("differs: {what}")))
    });
    Ok(differences.collect())
}
