//! Pairs the source's columns with the mirror's by name, and compares each pair.

use std::collections::HashMap;

use crate::format::Capabilities;
use crate::model::{ColumnResolution, DataType, Field, MirrorSchema, Role, Schema, SourceSchema};
use crate::report::{Aspect, Difference, Verification};

/// The source's schema and the mirror's. A column has the same id in both. One that they disagree
/// on is hidden in both, so that it is reported once and not again for each file.
pub struct PairedSchemas {
    pub source: MirrorSchema,
    pub mirror: Schema,
    /// Those of the mirror's format.
    pub capabilities: Capabilities,
}

impl PairedSchemas {
    /// Adds to `found` where the schemas differ.
    pub fn new(
        mut source: Schema,
        mut mirror: Schema,
        capabilities: Capabilities,
        found: &mut Verification,
    ) -> Self {
        if capabilities.has_name_mapping && mirror.resolution != ColumnResolution::IdThenName {
            let message = "the mirror has lost its name mapping, schema.name-mapping.default";
            found.add(Aspect::Mapping.differs(message));
        }
        Pairing { capabilities, found }.pair_fields(&mut source.fields, &mut mirror.fields, "");
        Self { source: MirrorSchema::first(SourceSchema(source)), mirror, capabilities }
    }
}

struct Pairing<'a> {
    capabilities: Capabilities,
    found: &'a mut Verification,
}

impl Pairing<'_> {
    /// `prefix` is the dotted path of the fields' parent, with a dot at its end.
    fn pair_fields(&mut self, source: &mut [Field], mirror: &mut [Field], prefix: &str) {
        let mut mirror_positions = HashMap::new();
        for (position, field) in mirror.iter().enumerate().filter(|(_, field)| field.is_visible()) {
            mirror_positions.insert(field.name.clone(), position);
        }
        let mut is_paired = vec![false; mirror.len()];
        let mut previous_position = 0;
        for field in source.iter_mut().filter(|field| field.is_visible()) {
            let path = format!("{prefix}{}", field.name);
            let Some(&position) = mirror_positions.get(&field.name) else {
                self.found.add(Aspect::Schema.of_column(&path, "is missing from the mirror"));
                field.role = Role::Excluded;
                continue;
            };
            if position < previous_position {
                self.found.add(Aspect::Schema.of_column(&path, "is out of order in the mirror"));
            }
            previous_position = position;
            is_paired[position] = true;
            self.pair_field(field, &mut mirror[position], &path);
        }
        for (field, is_paired) in mirror.iter_mut().zip(is_paired) {
            if field.is_visible() && !is_paired {
                let path = format!("{prefix}{}", field.name);
                self.found.add(Aspect::Schema.of_column(&path, "is not in the source"));
                field.role = Role::Excluded;
            }
        }
    }

    fn pair_field(&mut self, source: &mut Field, mirror: &mut Field, path: &str) {
        if let Some(difference) = self.difference(source, mirror, path) {
            self.found.add(difference);
            source.role = Role::Excluded;
            mirror.role = Role::Excluded;
            return;
        }
        // The ids are equal, or one side has none.
        source.id = source.id.max(mirror.id);
        mirror.id = source.id;
        self.pair_fields(&mut source.children, &mut mirror.children, &format!("{path}."));
    }

    fn difference(&self, source: &Field, mirror: &Field, path: &str) -> Option<Difference> {
        let expected_type = match &source.data_type {
            DataType::Uuid | DataType::Fixed(_) if !self.capabilities.has_fixed_types => {
                &DataType::Binary
            }
            data_type => data_type,
        };
        if mirror.data_type != *expected_type {
            let problem = format!(
                "has the type {} in the mirror, and {} in the source",
                mirror.data_type, source.data_type
            );
            return Some(Aspect::Schema.of_column(path, &problem));
        }
        if mirror.id != source.id && mirror.id.is_assigned() && source.id.is_assigned() {
            let problem =
                format!("has the id {} in the mirror, and {} in the source", mirror.id, source.id);
            return Some(Aspect::Mapping.of_column(path, &problem));
        }
        if mirror.required && !source.required {
            let problem = "may be null in the source, and not in the mirror";
            return Some(Aspect::Schema.of_column(path, problem));
        }
        if mirror.default != source.default && self.capabilities.has_initial_defaults {
            return Some(Aspect::Schema.of_column(path, "has a different default in the mirror"));
        }
        None
    }
}
