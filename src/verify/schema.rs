//! Compares the two sides' columns, and how each finds them in data files.

use crate::format::Capabilities;
use std::collections::HashMap;

use super::{Aspect, Difference};
use crate::model::{
    ColumnResolution, DataType, Field, FooterGroup, MirrorSchema, Role, Schema, SourceSchema,
};

/// The source's table and the mirror's. A column has the same id in both, and one that they
/// disagree on is hidden in both, so that it is reported once.
pub struct Tables {
    pub source: MirrorSchema,
    pub mirror: Schema,
    /// The mirror's.
    pub capabilities: Capabilities,
}

impl Tables {
    pub fn pair(
        mut source: Schema,
        mut mirror: Schema,
        capabilities: Capabilities,
    ) -> (Self, Vec<Difference>) {
        let mut pairing = Pairing { capabilities, differences: Vec::new() };
        if capabilities.has_name_mapping && mirror.resolution != ColumnResolution::IdThenName {
            let message = "the mirror has lost its name mapping, schema.name-mapping.default";
            pairing.differences.push(Aspect::Mapping.differs(message));
        }
        pairing.fields(&mut source.fields, &mut mirror.fields, "");
        let source = MirrorSchema::first(SourceSchema(source));
        (Self { source, mirror, capabilities }, pairing.differences)
    }

    /// Where the mirror's readers would take a column from another place in these files than the source's.
    pub fn misbound(&self, footer_group: &FooterGroup) -> Vec<Difference> {
        let FooterGroup { file_schema, constants, example_file, .. } = footer_group;
        let (mut sources, mut found) = (HashMap::new(), Vec::new());
        file_schema
            .match_columns(&self.source, |bound| sources.extend([(bound.field.id, bound.column)]));
        file_schema.match_columns(&self.mirror, |bound| {
            let is_partition =
                |schema: &Schema| schema.partition_columns().any(|c| c.id == bound.field.id);
            let Some(theirs) = sources.get(&bound.field.id).filter(|_| !is_partition(&self.mirror))
            else {
                return;
            };
            let is_unmapped = self.capabilities.has_name_mapping
                && bound.field.physical_names.is_empty()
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
        if self.capabilities.has_name_mapping && found.is_empty() {
            let mut learned = self.mirror.clone();
            learned.learn_from_file(file_schema, constants);
            let unknown = new_name(&self.mirror.fields, &learned.fields);
            found.extend(
                unknown.map(|name| Aspect::Mapping.of_column(name, "is not in the name mapping")),
            );
        }
        found.into_iter().map(|difference| difference.in_file(example_file)).collect()
    }
}

/// A name that [`Schema::learn_from_file`] has added to some fields.
fn new_name<'a>(before: &[Field], after: &'a [Field]) -> Option<&'a String> {
    let inside = |(before, after): (&Field, &'a Field)| {
        after.aliases.first().or_else(|| new_name(&before.children, &after.children))
    };
    after
        .get(before.len())
        .map(|unmapped| &unmapped.name)
        .or_else(|| before.iter().zip(after).find_map(inside))
}

struct Pairing {
    capabilities: Capabilities,
    differences: Vec<Difference>,
}

impl Pairing {
    fn fields(&mut self, source: &mut [Field], mirror: &mut [Field], parent: &str) {
        let places: HashMap<_, _> = mirror
            .iter()
            .enumerate()
            .filter(|(_, f)| f.is_visible())
            .map(|(at, f)| (f.name.clone(), at))
            .collect();
        let (mut is_paired, mut last) = (vec![false; mirror.len()], None);
        for theirs in source.iter_mut().filter(|field| field.is_visible()) {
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
            mirror.iter_mut().zip(is_paired).filter(|(f, paired)| f.is_visible() && !paired)
        {
            let path = format!("{parent}{}", ours.name);
            self.differences.push(Aspect::Schema.of_column(&path, "is not in the source"));
            ours.role = Role::Excluded;
        }
    }

    fn field(&mut self, theirs: &mut Field, ours: &mut Field, path: &str) {
        let data_type = match &theirs.data_type {
            DataType::Uuid | DataType::Fixed(_) if !self.capabilities.has_fixed_types => {
                &DataType::Binary
            }
            data_type => data_type,
        };
        let (aspect, what) = if ours.data_type != *data_type {
            (
                Aspect::Schema,
                format!(
                    "has the type {} in the mirror, and {} in the source",
                    ours.data_type, theirs.data_type
                ),
            )
        } else if ours.id != theirs.id && ours.id.is_assigned() && theirs.id.is_assigned() {
            (
                Aspect::Mapping,
                format!("has the id {} in the mirror, and {} in the source", ours.id, theirs.id),
            )
        } else if ours.required && !theirs.required {
            (Aspect::Schema, "may be null in the source, and not in the mirror".to_owned())
        } else if ours.default != theirs.default && self.capabilities.has_initial_defaults {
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
