//! Filters at each column's least and greatest value, where a bound that is too tight loses rows.

use super::program::{Program, select};
use super::{Sides, predictions, sql};
use crate::error::Result;
use crate::model::{DataType, Field};
use crate::sql::duckdb::{identifier, string};
use crate::verify::{Aspect, FilterTrial, Trial, Verdict};

/// Each filter is a query of its own, so only this many columns are tried.
const COLUMNS: usize = 64;
/// A longer value is no bound, in either format.
const LONGEST: usize = 1000;

struct Filter {
    column: String,
    condition: String,
}

pub fn try_all(
    program: &Program,
    trial: &Trial<'_>,
    sides: &Sides,
    verdict: &mut Verdict,
) -> Result<()> {
    let filters = at_bounds(program, trial, &sides.mirror, verdict)?;
    if filters.is_empty() {
        return Ok(());
    }
    // A FILTER clause is not pushed into the scan, so these counts rest on no statistics.
    let counts: Vec<_> =
        filters.iter().map(|f| format!("count(*) FILTER (WHERE {})", f.condition)).collect();
    let mut script = select(&counts, &format!("FROM {}", sides.mirror));
    let count = |scan: &str, filter: &Filter| {
        select(&["count(*)".into()], &format!("FROM {scan} WHERE {}", filter.condition))
    };
    for filter in &filters {
        let query = count(&sides.mirror, filter);
        script += &format!("{query}EXPLAIN (ANALYZE, FORMAT JSON) {query}");
    }
    let rows = match program.run(&script)? {
        Ok(rows) if rows.len() == filters.len() + 1 => rows,
        answer => {
            let (predicted, complaint) = (predictions(trial), answer.err().unwrap_or_default());
            let message = format!("DuckDB fails on a filter{predicted}: {complaint}");
            verdict.differences.push(Aspect::Filter.differs(message));
            return Ok(());
        }
    };
    for ((at, filter), row) in filters.iter().enumerate().zip(&rows[1..]) {
        let (wanted, got) = (rows[0].count(at), row.count(0));
        let files_skipped = (trial.files.len() as u64).saturating_sub(row.files_read);
        verdict.filters.push(FilterTrial {
            filter: filter.condition.clone(),
            rows: got,
            files_skipped,
        });
        if got != wanted {
            let what =
                format!("has {wanted} rows WHERE {}, and DuckDB returns {got}", filter.condition);
            let of_source =
                sides.source.as_ref().map(|scan| program.run(&count(scan, filter))).transpose()?;
            match of_source.and_then(|answer| Some(answer.ok()?.first()?.count(0))) == Some(got) {
                true => verdict
                    .notes
                    .push(format!("column {} {what}, from the source too", filter.column)),
                false => verdict.differences.push(Aspect::Filter.of_column(&filter.column, &what)),
            }
        }
    }
    Ok(())
}

fn at_bounds(
    program: &Program,
    trial: &Trial<'_>,
    scan: &str,
    verdict: &mut Verdict,
) -> Result<Vec<Filter>> {
    use DataType::*;
    let mut leaves = Vec::new();
    trial.schema.walk(|field, path| {
        let is_ordered = matches!(
            field.data_type,
            Boolean | Int | Long | Float | Double | Decimal { .. } | Date | String
        ) || field.data_type.is_timestamp();
        if is_ordered && path.iter().all(|parent| !parent.data_type.is_collection()) {
            let names: Vec<_> = path.iter().map(|field| identifier(&field.name)).collect();
            leaves.push((Field::dotted(path), names.join("."), sql::common_type(field)));
        }
    });
    if leaves.len() > COLUMNS {
        verdict
            .notes
            .push(format!("filters were tried on the first {COLUMNS} of {} columns", leaves.len()));
        leaves.truncate(COLUMNS);
    }
    let ends =
        leaves.iter().flat_map(|(_, value, _)| [format!("min({value})"), format!("max({value})")]);
    // The count keeps the list of results from being empty.
    let ends: Vec<_> = ends.chain(["count(*)".into()]).collect();
    let row = program.rows(&select(&ends, &format!("FROM {scan}")), 1)?.remove(0);
    let mut filters = Vec::new();
    for ((column, value, kind), ends) in leaves.into_iter().zip(row.cells.chunks(2)) {
        let mut ends: Vec<_> = ends
            .iter()
            .flatten()
            .filter(|end| end.len() <= LONGEST && !end.contains(['\0', '\r']))
            .collect();
        ends.dedup();
        let tests = ends
            .into_iter()
            .map(|end| format!("= {}::{kind}", string(end)))
            .chain(["IS NULL".into()]);
        filters.extend(
            tests.map(|test| Filter {
                column: column.clone(),
                condition: format!("{value} {test}"),
            }),
        );
    }
    Ok(filters)
}
