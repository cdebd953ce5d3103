//! Rules that hold whatever the mirror's format.

use super::{Found, Subject, rules};
use crate::model::{Binding, Column, Fact, Field, Kind, Quirk, Sighting, Stored, Table};

pub(super) fn check(subject: &Subject<'_>, found: &mut Found) {
    let Subject { table, evidence, .. } = *subject;
    table.walk(|field, path| {
        let in_collection =
            path.iter().rev().nth(1).is_some_and(|parent| parent.kind.is_collection());
        let mut raise = |rule| found.column(rule, path, &format!("has the type {}", field.kind));
        match field.kind {
            Kind::Void if !in_collection => raise(&rules::VOID),
            Kind::Void | Kind::Other(_) => raise(&rules::UNSUPPORTED_TYPE),
            _ => {}
        }
        if field.quirks.contains(&Quirk::Padded) {
            found.column(&rules::PADDED, path, "is a char(n), and its values are not padded");
        }
    });
    if !table.omitted.is_empty() {
        let what = table.omitted.join(" and ");
        found.push(rules::NOT_MIRRORED.finding(format!("the mirror lacks the source's {what}")));
    }
    for sighting in &evidence.sightings {
        if !has_sure_columns(table, sighting) {
            found.file(&rules::MISSING_FIELD_IDS, &sighting.witness, "has no field ids");
        }
        for id in sighting.constants.iter().filter(|id| !subject.encoding.partition_by.contains(id))
        {
            let what = "is missing from a file that has it as a partition value, and is not one for every file";
            found.by_id(&rules::VALUE_ONLY_IN_METADATA, (table, *id), what, &sighting.witness);
        }
    }
    for (fact, file) in &evidence.facts {
        match fact {
            Fact::LegacyCalendar(id) => {
                let what = "has values that Spark wrote in its legacy calendar";
                found.by_id(&rules::LEGACY_CALENDAR, (table, *id), what, file);
            }
            Fact::PathHasQuestionMark if !file.starts_with("file:") => {
                found.file(&rules::REMOTE_QUESTION_MARK, file, "has ? in its key");
            }
            _ => {}
        }
    }
}

/// Whether the source's readers agree on which column of these files is which.
fn has_sure_columns(table: &Table, sighting: &Sighting) -> bool {
    let layout = &sighting.layout;
    match table.binding {
        _ if layout.has_ids() => true,
        Binding::Name | Binding::IdThenName => true,
        Binding::Id => false,
        // Some readers number the top-level columns from 1, and some go by name.
        Binding::IdThenPosition => (1..).zip(&layout.columns).all(|(id, column)| {
            let same = table.fields.iter().any(|f| f.id == id && f.name == column.name);
            same && column.children.is_empty()
        }),
    }
}

/// Whether filters on this field are pushed into a scan, under a name that some readers split at its dots.
pub(super) fn has_dot_for_filters(path: &[&Field]) -> bool {
    path.last().is_some_and(|field| !field.kind.is_nested())
        && path.iter().all(|field| !field.kind.is_collection())
        && path.iter().any(|field| field.name.contains('.'))
}

/// Whether readers of either format read this column's values as a `kind`.
pub(super) fn is_readable_as(column: &Column, kind: &Kind) -> bool {
    use Stored::*;
    match (&column.stored, kind) {
        (Null, _) | (_, Kind::Void | Kind::Other(_)) => true,
        (Decimal { precision: p, scale: s }, Kind::Decimal { precision, scale }) => {
            *s == i32::from(*scale) && *p <= i32::from(*precision)
        }
        (Boolean, Kind::Boolean)
        | (Int | Unsigned { .. }, Kind::Int | Kind::Long)
        | (Long, Kind::Long | Kind::Time)
        | (Int, Kind::Time)
        | (Float, Kind::Float | Kind::Double)
        | (Double, Kind::Double)
        | (Date, Kind::Date)
        | (Unsigned { bits: 64 }, Kind::Decimal { scale: 0, precision: 20.. })
        | (Timestamp(_) | Int96, Kind::Timestamp | Kind::LocalTimestamp)
        | (Timestamp(_) | Int96, Kind::TimestampNanos | Kind::LocalTimestampNanos)
        | (Bytes, Kind::String | Kind::Binary | Kind::Fixed(_) | Kind::Uuid)
        | (Bytes, Kind::Geometry(_) | Kind::Geography(_))
        | (Struct | Variant, Kind::Struct | Kind::Variant)
        | (List { .. }, Kind::List)
        | (Map { .. }, Kind::Map) => true,
        _ => false,
    }
}

/// Continues "column x ...", for a column that [`is_readable_as`] rejects.
pub(super) fn mismatch(column: &Column, kind: &Kind) -> String {
    let stored = match &column.stored {
        Stored::Decimal { precision, scale } => format!("decimal({precision},{scale})"),
        Stored::List { .. } => "list".into(),
        Stored::Map { .. } => "map".into(),
        other => format!("{other:?}").to_lowercase(),
    };
    format!("has the type {kind}, but is stored as {stored}")
}
