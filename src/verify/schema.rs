//! Compares the two sides' columns, and how each finds them in data files.

use std::collections::HashMap;

use super::{Aspect, Difference};
use crate::model::{Binding, Encoding, Field, Format, Kind, Role, Sighting, Table};

/// The source's table and the mirror's. A column has the same id in both, and one that they
/// disagree on is hidden in both, so that it is reported once.
pub struct Tables {
    pub source: Table,
    pub mirror: Table,
    /// The mirror's.
    pub format: Format,
}

impl Tables {
    pub fn pair(mut source: Table, mut mirror: Table, format: Format) -> (Self, Vec<Difference>) {
        let mut pairing = Pairing { format, differences: Vec::new() };
        if format == Format::Iceberg && mirror.binding != Binding::IdThenName {
            let message = "the mirror has lost its name mapping, schema.name-mapping.default";
            pairing.differences.push(Aspect::Mapping.differs(message));
        }
        pairing.fields(&mut source.fields, &mut mirror.fields, "");
        source.follow(None);
        (Self { source, mirror, format }, pairing.differences)
    }

    /// Where the mirror's readers would take a column from another place in these files than the source's.
    pub fn misbound(&self, sighting: &Sighting) -> Vec<Difference> {
        let Sighting { layout, constants, witness, .. } = sighting;
        let (mut sources, mut found) = (HashMap::new(), Vec::new());
        layout.bind(&self.source, |bound| sources.extend([(bound.field.id, bound.column)]));
        layout.bind(&self.mirror, |bound| {
            let is_partition =
                |table: &Table| table.partition_columns().any(|c| c.id == bound.field.id);
            let Some(theirs) = sources.get(&bound.field.id).filter(|_| !is_partition(&self.mirror))
            else {
                return;
            };
            let is_unmapped = self.format == Format::Iceberg
                && bound.field.stored.is_empty()
                && bound.column.is_some_and(|column| column.id.is_none());
            let what = match (theirs, bound.column) {
                _ if is_unmapped => "has no field id, and is not in the name mapping".to_owned(),
                (Some(_), None) => "is not found by the mirror's field id or name".to_owned(),
                (theirs, Some(ours)) if theirs.map(|c| c.leaf) != Some(ours.leaf) => {
                    format!("is read by the mirror from {}, which is another column", ours.name)
                }
                _ => return,
            };
            found.push(Aspect::Mapping.of_column(&Field::dotted(bound.path), &what));
        });
        if self.format == Format::Iceberg && found.is_empty() {
            let mut learned = self.mirror.clone();
            learned.absorb(layout, constants);
            let unknown = new_name(&self.mirror.fields, &learned.fields);
            found.extend(
                unknown.map(|name| Aspect::Mapping.of_column(name, "is not in the name mapping")),
            );
        }
        found.into_iter().map(|difference| difference.in_file(witness)).collect()
    }
}

/// A name that [`Table::absorb`] has added to some fields.
fn new_name<'a>(before: &[Field], after: &'a [Field]) -> Option<&'a String> {
    let inside = |(before, after): (&Field, &'a Field)| {
        after.spellings.first().or_else(|| new_name(&before.children, &after.children))
    };
    after
        .get(before.len())
        .map(|spare| &spare.name)
        .or_else(|| before.iter().zip(after).find_map(inside))
}

/// The choices that a table's own metadata shows. `is_mapped` says whether it is a Delta table
/// with column mapping.
pub fn encoding(table: &Table, is_mapped: bool) -> Encoding {
    let partition_by = table.partition_columns().map(|column| column.id).collect();
    let mut encoding = Encoding { partition_by, ..Encoding::default() };
    if is_mapped {
        encoding.mapping = Some(table.binding);
        table.walk(|field, _| {
            if field.stored_name() != field.name {
                encoding.physical_names.insert(field.id, field.stored_name().to_owned());
            }
        });
    }
    encoding
}

struct Pairing {
    format: Format,
    differences: Vec<Difference>,
}

impl Pairing {
    fn fields(&mut self, source: &mut [Field], mirror: &mut [Field], parent: &str) {
        let places: HashMap<_, _> = mirror
            .iter()
            .enumerate()
            .filter(|(_, f)| f.is_shown())
            .map(|(at, f)| (f.name.clone(), at))
            .collect();
        let (mut is_paired, mut last) = (vec![false; mirror.len()], None);
        for theirs in source.iter_mut().filter(|field| field.is_shown()) {
            let path = format!("{parent}{}", theirs.name);
            let Some(at) = places.get(&theirs.name).copied() else {
                self.differences
                    .push(Aspect::Schema.of_column(&path, "is missing from the mirror"));
                theirs.role = Role::Excluded;
                continue;
            };
            is_paired[at] = true;
            if last.replace(at) > Some(at) {
                self.differences
                    .push(Aspect::Schema.of_column(&path, "has another place in the mirror"));
            }
            self.field(theirs, &mut mirror[at], &path);
        }
        for (ours, _) in
            mirror.iter_mut().zip(is_paired).filter(|(f, paired)| f.is_shown() && !paired)
        {
            let path = format!("{parent}{}", ours.name);
            self.differences.push(Aspect::Schema.of_column(&path, "is not in the source"));
            ours.role = Role::Excluded;
        }
    }

    fn field(&mut self, theirs: &mut Field, ours: &mut Field, path: &str) {
        let kind = match (&theirs.kind, self.format) {
            (Kind::Uuid | Kind::Fixed(_), Format::Delta) => &Kind::Binary,
            (kind, _) => kind,
        };
        let (aspect, what) = if ours.kind != *kind {
            (
                Aspect::Schema,
                format!(
                    "has the type {} in the mirror, and {} in the source",
                    ours.kind, theirs.kind
                ),
            )
        } else if ours.id != theirs.id && ours.id != 0 && theirs.id != 0 {
            (
                Aspect::Mapping,
                format!("has the id {} in the mirror, and {} in the source", ours.id, theirs.id),
            )
        } else if ours.required && !theirs.required {
            (Aspect::Schema, "may be null in the source, and not in the mirror".to_owned())
        } else if ours.default != theirs.default && self.format == Format::Iceberg {
            (Aspect::Schema, "has another default in the mirror".to_owned())
        } else {
            theirs.id = theirs.id.max(ours.id);
            ours.id = theirs.id;
            return self.fields(&mut theirs.children, &mut ours.children, &format!("{path}."));
        };
        self.differences.push(aspect.of_column(path, &what));
        (theirs.role, ours.role) = (Role::Excluded, Role::Excluded);
    }
}
