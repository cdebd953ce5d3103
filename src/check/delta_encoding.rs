//! Chooses a Delta mirror's column mapping, physical names and partition columns.
//!
//! DuckDB finds columns by name whatever the mapping mode, and some readers take no mapping at all.
//! So a physical name is the name in the files, and there is a mapping only if one differs from
//! its column's name.

use std::collections::{HashMap, HashSet};

use super::Subject;
use crate::model::{Binding, Column, Encoding, Fact, Field, FieldId, Kind, Table};

/// One name under which files hold a field.
pub(super) struct Spelling<'a> {
    pub name: &'a str,
    pub witness: &'a str,
    rows: u64,
}

/// What the sighted files call each struct field, and what else they have beside it.
#[derive(Default)]
pub(super) struct Usage<'a> {
    /// The one with the most rows first.
    spellings: HashMap<FieldId, Vec<Spelling<'a>>>,
    /// For each layout, the columns among which a field was sought, the one it is, and a file.
    places: HashMap<FieldId, Vec<Place<'a>>>,
}

type Place<'a> = (&'a [Column], Option<&'a Column>, &'a str);

pub(super) fn usage<'a>(subject: &Subject<'a>) -> Usage<'a> {
    let mut usage = Usage::default();
    for sighting in &subject.evidence.sightings {
        let witness = sighting.witness.as_str();
        sighting.layout.bind(subject.table, |bound| {
            if !bound.is_named() {
                return;
            }
            usage.places.entry(bound.field.id).or_default().push((
                bound.siblings,
                bound.column,
                witness,
            ));
            let Some(Column { name, .. }) = bound.column else { return };
            let spellings = usage.spellings.entry(bound.field.id).or_default();
            match spellings.iter_mut().find(|spelling| spelling.name == name) {
                Some(known) => known.rows = known.rows.saturating_add(sighting.rows),
                None => spellings.push(Spelling { name, witness, rows: sighting.rows }),
            }
        });
    }
    usage.spellings.values_mut().for_each(|all| all.sort_by_key(|s| std::cmp::Reverse(s.rows)));
    usage
}

impl<'a> Usage<'a> {
    pub fn spellings(&self, field: &Field) -> &[Spelling<'a>] {
        self.spellings.get(&field.id).map_or(&[], Vec::as_slice)
    }

    /// A file in which a reader that looks for `field` by `name` would find another column.
    pub fn rival(&self, field: &Field, name: &str) -> Option<&'a str> {
        let is_same = |other: &str| match other.is_ascii() && name.is_ascii() {
            true => other.eq_ignore_ascii_case(name),
            false => other.to_lowercase() == name.to_lowercase(),
        };
        let has_rival = |(columns, own, _): &&Place<'a>| {
            columns.iter().any(|other| {
                is_same(&other.name) && !own.is_some_and(|own| std::ptr::eq(own, other))
            })
        };
        self.places.get(&field.id)?.iter().find(has_rival).map(|(_, _, file)| *file)
    }
}

pub(super) fn encoding(subject: &Subject<'_>) -> Encoding {
    let Subject { table, encoding: held, evidence, .. } = *subject;
    let mut chooser = Chooser { subject, usage: usage(subject), encoding: Encoding::default() };
    chooser.name_fields(&table.fields);
    chooser.partition();
    let Chooser { mut encoding, usage, .. } = chooser;
    let has_several_names = usage.spellings.values().any(|spellings| spellings.len() > 1);
    let is_misnamed = table
        .has(|f| usage.spellings(f).first().is_some_and(|s| s.name != encoding.physical_name(f)));
    let may_still_be = held.mapping.is_some() && !evidence.is_whole;
    if !encoding.physical_names.is_empty() || has_several_names || is_misnamed || may_still_be {
        let was_by_name = held.mapping == Some(Binding::Name) && !evidence.is_whole;
        let lacks_ids = evidence.sightings.iter().any(|sighting| !sighting.layout.has_ids());
        encoding.mapping = Some(if was_by_name || lacks_ids { Binding::Name } else { Binding::Id });
    }
    // A protocol keeps its features, so this stays.
    encoding.shredded = held.shredded;
    for sighting in &evidence.sightings {
        sighting.layout.bind(table, |bound| {
            let is_shredded =
                |column: &Column| column.children.iter().any(|part| part.name == "typed_value");
            encoding.shredded |=
                bound.field.kind == Kind::Variant && bound.column.is_some_and(is_shredded);
        });
    }
    encoding
}

struct Chooser<'a> {
    subject: &'a Subject<'a>,
    usage: Usage<'a>,
    encoding: Encoding,
}

impl Chooser<'_> {
    fn name_fields(&mut self, fields: &[Field]) {
        let held = self.subject.encoding;
        let mut shown: Vec<_> = fields.iter().filter(|field| field.is_shown()).collect();
        // A field that has a name in the files comes before a new one that wants the same.
        shown.sort_by_key(|field| {
            !held.physical_names.contains_key(&field.id) && self.usage.spellings(field).is_empty()
        });
        let mut taken = HashSet::new();
        for field in shown {
            let spellings = self.usage.spellings(field);
            let is_free = |name: &&str| {
                !taken.contains(&name.to_lowercase()) && self.usage.rival(field, name).is_none()
            };
            // Only all the live files can show that another name would suit every reader.
            let suits_all = |name: &&str| {
                !self.subject.evidence.is_whole || spellings.iter().all(|s| s.name == *name)
            };
            let is_settled = held.mapping.is_some() || !self.subject.evidence.is_whole;
            let held_name = is_settled.then(|| held.physical_name(field));
            let candidates = held_name.into_iter().chain(spellings.iter().map(|s| s.name));
            let mut free = candidates.chain([field.name.as_str()]).filter(is_free);
            let name = free.clone().find(suits_all).or_else(|| free.next()).map(str::to_owned);
            let name = name.unwrap_or_else(|| format!("lakemirror-column-{}", field.id));
            taken.insert(name.to_lowercase());
            if name != field.name {
                self.encoding.physical_names.insert(field.id, name);
            }
            self.name_inside(field);
        }
    }

    fn name_inside(&mut self, field: &Field) {
        match field.kind {
            Kind::Struct => self.name_fields(&field.children),
            _ => field.children.iter().for_each(|child| self.name_inside(child)),
        }
    }

    /// An identity column that the files hold may as well be an ordinary one, which every reader
    /// gets right. It becomes one wherever a partition column would be misread.
    fn partition(&mut self) {
        let Subject { table, encoding: held, evidence, .. } = *self.subject;
        let encoding = &mut self.encoding;
        encoding.partition_by = table.partition_columns().map(|column| column.id).collect();
        for column in table.columns().filter(|column| table.partition_by.contains(&column.name)) {
            let id = column.id;
            let facts = [Fact::EmptyPartitionValue(id), Fact::UnwritablePartitionValue(id)];
            let is_awkward = facts.iter().any(|fact| evidence.facts.contains_key(fact))
                || matches!(column.kind, Kind::Binary | Kind::Fixed(_) | Kind::Uuid)
                || follows_mapped_column(table, encoding, column)
                || encoding.partition_by.len() == table.columns().count();
            let is_needed =
                evidence.sightings.iter().any(|sighting| sighting.constants.contains(&id));
            let is_ordinary = match evidence.is_whole {
                true => is_awkward,
                false => {
                    held.unpartitioned.contains(&id)
                        || (is_awkward && !held.partition_by.contains(&id))
                        || facts.iter().any(|fact| evidence.facts.contains_key(fact))
                }
            };
            if is_ordinary && !is_needed {
                encoding.partition_by.retain(|other| *other != id);
                encoding.unpartitioned.push(id);
            }
        }
    }
}

/// Whether the nearest ordinary column before a partition column has a physical name of its own,
/// which makes DuckDB lose the partition values.
pub(super) fn follows_mapped_column(table: &Table, encoding: &Encoding, column: &Field) -> bool {
    let before = table.columns().take_while(|other| other.id != column.id);
    let nearest = before.filter(|other| !encoding.partition_by.contains(&other.id)).last();
    nearest.is_some_and(|other| encoding.physical_names.contains_key(&other.id))
}
