//! The limits that Snowflake documents. No account has confirmed them, and no page says that one
//! of them gives wrong rows, so all are warnings.

use std::collections::HashSet;

use super::{Found, Subject, rules};
use crate::model::{Column, Fact, Field, Format, Kind, Match, Stored};

const MAX_SUB_COLUMNS: usize = 1000;
const MAX_SCALE: u8 = 37;

pub(super) fn check(subject: &Subject<'_>, found: &mut Found) {
    let Subject { format, table, evidence, .. } = *subject;
    let mut names = HashSet::new();
    table.walk(|field, path| {
        declaration(field, path, found);
        // A Delta mirror with such names is refused for every reader.
        if format == Format::Iceberg && path.len() == 1 && !names.insert(field.name.to_uppercase())
        {
            found.column(&rules::SNOWFLAKE_CASE, path, "has the name of another, but for case");
        }
    });
    for sighting in &evidence.sightings {
        sighting.layout.bind(table, |bound| storage(format, &bound, &sighting.witness, found));
    }
    if let Some(file) = evidence.facts.get(&Fact::OtherBucket) {
        found.file(&rules::SNOWFLAKE_BUCKETS, file, "is not in the mirror's bucket");
    }
    // Naming a file as evidence would have every footer read, to learn what is certain.
    if format == Format::Delta {
        let cause = "the source is an Iceberg table, whose writers put field ids in its files";
        found.push(rules::SNOWFLAKE_FIELD_IDS.finding(cause));
    }
}

fn declaration(field: &Field, path: &[&Field], found: &mut Found) {
    if let [top] = path
        && let count = leaves(top)
        && count > MAX_SUB_COLUMNS
    {
        found.column(&rules::SNOWFLAKE_SUB_COLUMNS, path, &format!("has {count} sub-columns"));
    }
    match (&field.kind, field.children.first()) {
        (Kind::Map, Some(key)) if !is_map_key(&key.kind) => {
            let what = format!("has keys of the type {}", key.kind);
            found.column(&rules::SNOWFLAKE_MAP_KEY, path, &what);
        }
        (Kind::Decimal { scale, .. }, _) if *scale > MAX_SCALE => {
            found.column(&rules::SNOWFLAKE_SCALE, path, &format!("has the type {}", field.kind));
        }
        _ => {}
    }
}

fn leaves(field: &Field) -> usize {
    if field.kind.is_nested() { field.shown_children().map(leaves).sum() } else { 1 }
}

fn is_map_key(kind: &Kind) -> bool {
    matches!(kind, Kind::String | Kind::Int | Kind::Long | Kind::Decimal { scale: 0, .. })
}

fn storage(format: Format, bound: &Match<'_, '_>, file: &str, found: &mut Found) {
    let Some(Column { stored, children, .. }) = bound.column else { return };
    let mut raise = |rule, what: &str| found.in_files(rule, bound.path, what, &[file]);
    match (stored, &children[..]) {
        (Stored::Unsigned { .. }, _) => raise(&rules::SNOWFLAKE_UNSIGNED, "is stored unsigned"),
        (Stored::List { group }, [element]) if group != "list" || element.name != "element" => {
            let what = match *group == element.name {
                true => "is stored as a two-level list".to_owned(),
                false => format!("is stored with the levels {group}.{}", element.name),
            };
            raise(&rules::SNOWFLAKE_LIST, &what);
        }
        (Stored::Int96, _)
            if format == Format::Delta && bound.field.kind == Kind::LocalTimestamp =>
        {
            raise(&rules::SNOWFLAKE_INT96, "has no time zone, and is stored as INT96");
        }
        _ => {}
    }
}
