//! Rules for Iceberg mirrors.

use super::common::{has_dot_for_filters, is_readable_as, mismatch};
use super::{Found, Reader, Subject, rules};
use crate::model::{Binding, Column, Encoding, Fact, Field, Kind, Match, Quirk, Stored, TimeUnit};

pub(super) fn encoding(subject: &Subject<'_>) -> Encoding {
    let Subject { table, shaping, evidence, .. } = *subject;
    let partition_by = table.partition_columns().map(|field| field.id).collect();
    let mut encoding = Encoding { partition_by, ..Default::default() };
    if shaping.readers.favours(Reader::Duckdb) && !shaping.readers.favours(Reader::Spark) {
        encoding.map_groups.clone_from(&subject.encoding.map_groups);
        for sighting in &evidence.sightings {
            sighting.layout.bind(table, |bound| {
                if let Some(column) = bound.column.filter(|column| column.is_oddly_named_map())
                    && let Stored::Map { group } = &column.stored
                {
                    encoding.map_groups.entry(bound.field.id).or_insert_with(|| group.clone());
                }
            });
        }
    }
    encoding
}

pub(super) fn check(subject: &Subject<'_>, found: &mut Found) {
    let mut names = std::collections::HashMap::<_, usize>::new();
    subject.table.walk(|_, path| *names.entry(Field::dotted(path)).or_default() += 1);
    subject.table.walk(|field, path| {
        declaration(subject, field, path, found);
        if names[&Field::dotted(path)] > 1 {
            found.column(&rules::DOTTED_NAME, path, "is the path of two fields");
        } else if has_dot_for_filters(path) {
            found.column(&rules::DOT_IN_ICEBERG, path, "has a dot in its name");
        }
    });
    for sighting in &subject.evidence.sightings {
        let (file, has_ids) = (sighting.witness.as_str(), sighting.layout.has_ids());
        sighting.layout.bind(subject.table, |bound| {
            // Readers take a partition column from the manifest, whatever the file holds.
            if subject.encoding.partition_by.contains(&bound.field.id) {
                return;
            }
            if has_ids {
                identity(subject, &bound, file, found);
            }
            match bound.column {
                Some(column) => storage(subject, &bound, column, file, found),
                None if bound.field.quirks.contains(&Quirk::SparkDefault) => {
                    let what = "has a default for the files that lack it";
                    found.in_files(&rules::SPARK_DEFAULT, bound.path, what, &[file]);
                }
                None => {}
            }
        });
    }
    for (fact, file) in &subject.evidence.facts {
        let mut of = |rule, id: &i32, what| found.by_id(rule, (subject.table, *id), what, file);
        match fact {
            Fact::FarInt96(id) => of(&rules::FAR_INT96, id, "has INT96 values outside 1677-2262"),
            Fact::LargeUnsigned(id) => of(&rules::LARGE_UNSIGNED, id, "has values of 2^31 or more"),
            Fact::EmptyPartitionValue(_) if subject.table.binding != Binding::Name => {}
            Fact::EmptyPartitionValue(id) => {
                of(&rules::EMPTY_PARTITION_VALUE, id, "has an empty partition value");
            }
            Fact::PathHasHash | Fact::PathHasQuestionMark => {
                found.file(&rules::PATH_CHARACTER, file, "has ? or # in its path");
                if !file.starts_with("file:") {
                    found.file(&rules::REMOTE_PATH_CHARACTER, file, "has ? or # in its key");
                }
            }
            Fact::NullStructs(id) => {
                of(&rules::NULL_STRUCTS, id, "holds structs, and is null in some row")
            }
            Fact::NullOverRequired(id) => {
                of(&rules::NULL_OVER_REQUIRED, id, "is null in some row, and has a required field");
            }
            Fact::FinePartitionValue(id) => {
                of(&rules::FINE_PARTITION_VALUE, id, "has a partition value that no float equals");
            }
            Fact::ArrowViews => {
                found.file(&rules::ARROW_VIEWS, file, "asks for Arrow's view types")
            }
            Fact::LegacyCalendar(_)
            | Fact::OutsideMirror
            | Fact::OtherBucket
            | Fact::UnwritablePartitionValue(_) => {}
        }
    }
}

fn declaration(subject: &Subject<'_>, field: &Field, path: &[&Field], found: &mut Found) {
    let has_type = format!("has the type {}", field.kind);
    if field.needs_iceberg_v3() && subject.shaping.format_version < Some(3) {
        let what = if field.default.is_some() { "has a default" } else { &has_type };
        found.column(&rules::NEEDS_V3, path, what);
    }
    match field.kind {
        Kind::Geometry(_) => found.column(&rules::GEOMETRY, path, &has_type),
        Kind::Geography(_) => found.column(&rules::GEOGRAPHY, path, &has_type),
        Kind::Variant => found.column(&rules::VARIANT, path, &has_type),
        _ => {}
    }
    if subject.encoding.map_groups.contains_key(&field.id) {
        found.column(&rules::MAP_GROUP_MAPPED, path, "has an extra level in the name mapping");
    }
}

/// Rules for a file with field ids, which Iceberg's readers prefer to any name.
fn identity(subject: &Subject<'_>, bound: &Match<'_, '_>, file: &str, found: &mut Found) {
    let Match { field, path, column, siblings } = *bound;
    let by_id = siblings.iter().find(|sibling| sibling.id == Some(field.id));
    let differs = match bound.is_named() {
        true => {
            subject.table.binding == Binding::Name
                && by_id.map(|c| c.leaf) != column.map(|c| c.leaf)
        }
        false => column.is_some_and(|column| column.id.is_some_and(|id| id != field.id)),
    };
    if differs {
        let what = format!("has the id {}, which the file does not give it", field.id);
        found.in_files(&rules::FIELD_ID_MISMATCH, path, &what, &[file]);
    }
    let Some(column) = column else { return };
    if field.kind.is_collection() && column.children.iter().any(|child| child.id.is_none()) {
        partial_ids(field, path, file, found);
    }
    let under_two = path.windows(2).any(|pair| pair.iter().all(|f| f.kind.is_collection()));
    if bound.is_named() && under_two && column.name != field.name {
        let what = format!("is named {} in a file", column.name);
        found.in_files(&rules::NESTED_FIELD_RENAMED, path, &what, &[file]);
    }
}

/// A list or map with an id, whose element, key or value has none. Readers then ignore the name
/// mapping, and what follows depends on the shape of the whole column.
fn partial_ids(field: &Field, path: &[&Field], file: &str, found: &mut Found) {
    let (top, what) = (&path[..1], "has a field id, but not on its elements, keys or values");
    let rule = match top[0].kind {
        Kind::List => &rules::LIST_WITHOUT_IDS,
        _ => &rules::COLLECTION_WITHOUT_IDS,
    };
    found.in_files(rule, top, what, &[file]);
    let of_primitives = field.children.iter().all(|child| !child.kind.is_nested());
    let structs = path.iter().filter(|parent| parent.kind == Kind::Struct).count();
    if of_primitives && structs < 2 {
        found.in_files(&rules::PRIMITIVES_WITHOUT_IDS, top, what, &[file]);
    }
}

fn storage(
    subject: &Subject<'_>,
    bound: &Match<'_, '_>,
    column: &Column,
    file: &str,
    found: &mut Found,
) {
    let kind = &bound.field.kind;
    let mut raise = |rule, what: &str| found.in_files(rule, bound.path, what, &[file]);
    let is_nanos = matches!(column.stored, Stored::Int96 | Stored::Timestamp(TimeUnit::Nanos));
    if is_nanos && kind.is_timestamp() && subject.shaping.format_version >= Some(3) {
        raise(&rules::NANOSECONDS_IN_V3, "is stored as INT96 or nanoseconds");
    }
    let has_map = || column.has(&|inner| matches!(inner.stored, Stored::Map { .. }));
    if bound.path.len() == 1
        && column.id.is_none()
        && column.has(&Column::is_legacy_list)
        && has_map()
    {
        raise(&rules::LEGACY_LIST_WITH_MAP, "holds a map and a list in the legacy layout");
    }
    match &column.stored {
        Stored::Struct if *kind == Kind::Variant => {
            raise(&rules::UNMARKED_VARIANT, "is stored as a plain struct");
        }
        Stored::List { .. }
            if *kind == Kind::List && column.children.iter().any(is_two_level_list) =>
        {
            raise(&rules::NESTED_TWO_LEVEL_LIST, "holds lists in the two-level layout");
        }
        Stored::Date if *kind == Kind::LocalTimestamp => match subject.shaping.format_version {
            Some(3..) => raise(&rules::DATE_AS_TIMESTAMP, &mismatch(column, kind)),
            _ => raise(&rules::NEEDS_V3, &mismatch(column, kind)),
        },
        _ if !is_readable_as(column, kind) => {
            raise(&rules::INCOMPATIBLE_FILE_TYPE, &mismatch(column, kind));
        }
        Stored::Timestamp(TimeUnit::Millis) => {
            raise(&rules::MILLISECONDS, "is stored as milliseconds");
        }
        Stored::Timestamp(TimeUnit::Nanos) if kind.is_timestamp() => {
            raise(&rules::NANOSECONDS, "is stored as nanoseconds");
        }
        Stored::Decimal { precision: stored, .. }
            if matches!(kind, Kind::Decimal { precision, .. } if i32::from(*precision) > *stored)
                && bound.path.iter().all(|field| !field.kind.is_collection()) =>
        {
            raise(&rules::NARROW_DECIMAL, &mismatch(column, kind));
        }
        Stored::Unsigned { .. } => raise(&rules::UNSIGNED, "is stored unsigned"),
        Stored::Map { group }
            if column.is_oddly_named_map()
                && subject.encoding.map_groups.get(&bound.field.id) != Some(group) =>
        {
            raise(&rules::MAP_GROUP_NAME, &format!("has a repeated group named {group}"));
        }
        _ => {}
    }
}

fn is_two_level_list(column: &Column) -> bool {
    matches!((&column.stored, &column.children[..]), (Stored::List { group }, [element]) if *group == element.name)
}
