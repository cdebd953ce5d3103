//! Where DuckDB is known to misread the source, so that it is no measure of the mirror.

use crate::check::{self, Effect, Reader, Subject};
use crate::error::Result;
use crate::model::{Binding, Fact, Field, Format, Kind, Shaping};
use crate::verify::{Trial, schema};

pub struct Misread {
    /// The top-level column, or `None` if no row can be trusted.
    pub column: Option<String>,
    pub is_error: bool,
    pub cause: String,
}

pub fn of_source(trial: &Trial<'_>) -> Result<Vec<Misread>> {
    let Trial { table, evidence, shaping, source, .. } = *trial;
    let format = source.address().format;
    let mut found = Vec::new();
    let mut wrong = |column: Option<&Field>, cause: &str| {
        found.push(Misread {
            column: column.map(|c| c.name.clone()),
            is_error: false,
            cause: cause.into(),
        });
    };
    if source.has_partitioned_key_deletes()? {
        wrong(None, "it applies one partition's equality deletes to all");
    }
    if table.binding == Binding::IdThenPosition
        && evidence.sightings.iter().any(|s| !s.layout.has_ids())
    {
        wrong(
            None,
            "it finds no column in a file without field ids, unless there is a name mapping",
        );
    }
    for column in table.partition_columns().filter(|_| format == Format::Delta) {
        if evidence.facts.contains_key(&Fact::EmptyPartitionValue(column.id)) {
            wrong(Some(column), "it reads an empty partition value as null");
        }
        if column.kind == Kind::Timestamp
            && shaping.timezone.as_ref().is_some_and(|zone| zone != "UTC")
        {
            wrong(Some(column), "it does not know the writer's time zone");
        }
    }

    // The rules for mirrors hold for any table of their format.
    let whole = source.header().table.as_ref().unwrap_or(table);
    let encoding =
        &schema::encoding(table, format == Format::Delta && whole.has(|field| field.id != 0));
    let shaping = &Shaping { format_version: Some(3), ..Shaping::default() };
    for finding in check::findings(&Subject { format, table, shaping, encoding, evidence }) {
        if finding.readers.contains(&Reader::Duckdb) {
            let holds = |c: &&Field| {
                finding.column.as_ref().is_some_and(|path| {
                    *path == c.name || path.starts_with(&format!("{}.", c.name))
                })
            };
            let columns: Vec<_> = match table.columns().find(holds) {
                // One partition column's values can turn up in another.
                Some(column) if table.partition_by.contains(&column.name) => {
                    table.partition_columns().map(Some).collect()
                }
                column => vec![column],
            };
            found.extend(columns.into_iter().map(|column| Misread {
                column: column.map(|column| column.name.clone()),
                is_error: finding.effect == Effect::ReadError,
                cause: format!("{} [{}]", finding.message, finding.code),
            }));
        }
    }
    Ok(found)
}
