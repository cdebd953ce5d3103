//! Rules for Delta mirrors.

use std::collections::HashSet;

use super::common::{has_dot_for_filters, is_readable_as, mismatch};
use super::delta_encoding::{follows_mapped_column, usage};
use super::{Found, Subject, rules};
use crate::model::{Binding, Fact, Field, Kind, Match, Stored, TimeUnit};

pub(super) fn check(subject: &Subject<'_>, found: &mut Found) {
    let Subject { table, encoding, evidence, .. } = *subject;
    let (usage, mut names) = (usage(subject), HashSet::new());
    table.walk(|field, path| {
        declaration(field, path, found);
        let parent = path.iter().rev().nth(1).map(|parent| parent.id);
        if !names.insert((parent, field.name.to_lowercase())) {
            found.column(
                &rules::NAMES_DIFFER_IN_CASE,
                path,
                "has the name of another, but for case",
            );
        }
        if encoding.partition_by.contains(&field.id) {
            if follows_mapped_column(table, encoding, field) {
                let what =
                    "is a partition column that follows a column with another name in the files";
                found.column(&rules::PARTITION_AFTER_MAPPED, path, what);
            }
            return;
        }
        let (physical, spellings) = (encoding.physical_name(field), usage.spellings(field));
        if let Some(other) = spellings.iter().find(|spelling| spelling.name != physical) {
            // The finding ends when either kind of file is gone, or those that hold its name.
            let own =
                spellings.iter().find(|spelling| spelling.name == physical).map(|own| own.witness);
            let files: Vec<_> = [Some(other.witness), own.or(usage.rival(field, other.name))]
                .into_iter()
                .flatten()
                .collect();
            let rule = match encoding.mapping {
                Some(Binding::Id) => &rules::COLUMN_NAME_DIFFERS,
                _ => &rules::AMBIGUOUS_COLUMN_NAME,
            };
            let what = format!(
                "has no one name of its own in the live files: one calls it {}",
                other.name
            );
            found.in_files(rule, path, &what, &files);
        }
    });
    for sighting in &evidence.sightings {
        sighting.layout.bind(table, |bound| {
            if !encoding.partition_by.contains(&bound.field.id) {
                storage(&bound, &sighting.witness, found);
            }
        });
    }
    for (fact, file) in &evidence.facts {
        match fact {
            Fact::OutsideMirror => {
                found.file(&rules::ABSOLUTE_PATH, file, "lies outside the mirror's directory")
            }
            Fact::EmptyPartitionValue(id) | Fact::UnwritablePartitionValue(id)
                if encoding.partition_by.contains(id) =>
            {
                let what =
                    "has a partition value that Delta's log cannot hold, and files that lack it";
                found.by_id(&rules::VALUE_ONLY_IN_METADATA, (table, *id), what, file);
            }
            _ => {}
        }
    }
    if encoding.shredded {
        found.push(rules::SHREDDED_VARIANT.finding("files have held shredded variants"));
    }
}

fn declaration(field: &Field, path: &[&Field], found: &mut Found) {
    use Kind::*;
    if has_dot_for_filters(path) {
        found.column(&rules::DOT_IN_DELTA, path, "has a dot in its name");
    }
    let rule = match field.kind {
        Time | TimestampNanos | LocalTimestampNanos | Geometry(_) | Geography(_) => {
            &rules::UNSUPPORTED_TYPE
        }
        Uuid | Fixed(_) => &rules::AS_BINARY,
        _ => return,
    };
    found.column(rule, path, &format!("has the type {}, which Delta lacks", field.kind));
}

fn storage(bound: &Match<'_, '_>, file: &str, found: &mut Found) {
    let kind = &bound.field.kind;
    let mut raise = |rule, what: &str| found.in_files(rule, bound.path, what, &[file]);
    let Some(column) = bound.column else {
        if let Some(default) = &bound.field.default {
            raise(
                &rules::DEFAULT_IN_OLD_FILES,
                &format!("takes its default {default} in files that lack it"),
            );
        }
        return;
    };
    match column.stored {
        _ if !is_readable_as(column, kind) => {
            raise(&rules::INCOMPATIBLE_FILE_TYPE, &mismatch(column, kind))
        }
        Stored::Struct if *kind == Kind::Struct => {
            let is_held = |field: &&Field| {
                column.children.iter().any(|c| {
                    c.id.map_or(field.stored.contains(&c.name) || field.name == c.name, |id| {
                        id == field.id
                    })
                })
            };
            let (shown, held) = (bound.field.shown_children().count(), column.children.len());
            let common = bound.field.shown_children().filter(is_held).count();
            let in_map = bound.path.iter().any(|parent| parent.kind == Kind::Map);
            let what = "has other fields in a file than in the schema";
            if in_map && shown == held && common < shown {
                raise(&rules::MAP_STRUCT_SHIFTED, what);
            } else if common == 0 || (in_map && shown != held) {
                raise(&rules::STRUCT_FIELDS_DIFFER, what);
            }
        }
        Stored::Float if *kind == Kind::Double => {
            raise(&rules::FLOAT_AS_DOUBLE, &mismatch(column, kind))
        }
        Stored::Timestamp(TimeUnit::Nanos) if kind.is_timestamp() => {
            raise(&rules::NANOSECONDS_IN_DELTA, "is stored as nanoseconds");
        }
        _ => {}
    }
}
