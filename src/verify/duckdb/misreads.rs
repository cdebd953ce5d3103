//! Where DuckDB is known to misread the source, so that it is no measure of the mirror.

use crate::check::{self, ProposedMirror};
use crate::error::Result;
use crate::model::{ColumnResolution, DataType, Fact, Field, Format, MirrorOptions};
use crate::model::{Effect, Encoding, Reader};
use crate::verify::trial::{Trial, address};

pub struct Misread {
    /// The top-level column, or `None` if no row can be trusted.
    pub column: Option<String>,
    pub is_error: bool,
    pub cause: String,
}

pub fn of_source(trial: &Trial<'_>) -> Result<Vec<Misread>> {
    let Trial { schema, evidence, options, source, .. } = *trial;
    let format = address(source)?.format;
    let mut found = Vec::new();
    let mut wrong = |column: Option<&Field>, cause: &str| {
        found.push(Misread {
            column: column.map(|c| c.name.clone()),
            is_error: false,
            cause: cause.into(),
        });
    };
    if source.has_partitioned_equality_deletes()? {
        wrong(None, "it applies one partition's equality deletes to all");
    }
    if schema.resolution == ColumnResolution::IdThenPosition
        && evidence.footer_groups.iter().any(|s| !s.file_schema.has_ids())
    {
        wrong(
            None,
            "it finds no column in a file without field ids, unless there is a name mapping",
        );
    }
    for column in schema.partition_columns().filter(|_| format == Format::Delta) {
        if evidence.facts.contains_key(&Fact::EmptyPartitionValue(column.id)) {
            wrong(Some(column), "it reads an empty partition value as null");
        }
        if column.data_type == DataType::Timestamp
            && options.timezone.as_ref().is_some_and(|zone| zone != "UTC")
        {
            wrong(Some(column), "it does not know the writer's time zone");
        }
    }

    // The rules for mirrors hold for any table of their format.
    let (Some(mirror_format), Some(declared)) =
        (trial.source_format.as_mirror_format(), &source.info().schema)
    else {
        return Ok(found);
    };
    let rules = mirror_format.rules();
    let encoding = &rules.declared_encoding(declared, schema, &Encoding::default());
    let options = &MirrorOptions { format_version: Some(3), ..MirrorOptions::default() };
    for finding in check::findings(rules, &ProposedMirror { schema, options, encoding, evidence }) {
        if finding.readers.contains(&Reader::Duckdb) {
            let holds = |c: &&Field| {
                finding.column.as_ref().is_some_and(|path| {
                    *path == c.name || path.starts_with(&format!("{}.", c.name))
                })
            };
            let columns: Vec<_> = match schema.columns().find(holds) {
                // One partition column's values can turn up in another.
                Some(column) if schema.partition_by.contains(&column.name) => {
                    schema.partition_columns().map(Some).collect()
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
