//! The names under which data files hold each struct field, according to their footers.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::check::ProposedMirror;
use crate::model::{Field, FieldId, FileColumn, Location};

#[derive(Default)]
pub struct NamesInFiles<'a> {
    /// For each field, its names. The one that covers the most rows comes first.
    names: HashMap<FieldId, Vec<NameInFiles<'a>>>,
    lookups: HashMap<FieldId, Vec<Lookup<'a>>>,
}

pub struct NameInFiles<'a> {
    pub name: &'a str,
    pub example_file: &'a Location,
    rows: u64,
}

/// Where a field was looked for in one group of files.
struct Lookup<'a> {
    siblings: &'a [FileColumn],
    /// The one of `siblings` that holds the field, if any does.
    column: Option<&'a FileColumn>,
    example_file: &'a Location,
}

impl<'a> NamesInFiles<'a> {
    pub fn collect(proposed: &ProposedMirror<'a>) -> Self {
        let mut all = Self::default();
        for group in &proposed.evidence.footer_groups {
            let example_file = &group.example_file;
            group.file_schema.match_columns(proposed.schema, |matched| {
                if !matched.is_struct_field() {
                    return;
                }
                let lookup =
                    Lookup { siblings: matched.siblings, column: matched.column, example_file };
                all.lookups.entry(matched.field.id).or_default().push(lookup);
                let Some(FileColumn { name, .. }) = matched.column else { return };
                let names = all.names.entry(matched.field.id).or_default();
                match names.iter_mut().find(|known| known.name == name) {
                    Some(known) => known.rows = known.rows.saturating_add(group.rows),
                    None => names.push(NameInFiles { name, example_file, rows: group.rows }),
                }
            });
        }
        for names in all.names.values_mut() {
            names.sort_by_key(|name| Reverse(name.rows));
        }
        all
    }

    /// The names of one field. The one that covers the most rows comes first.
    pub fn of(&self, field: &Field) -> &[NameInFiles<'a>] {
        self.names.get(&field.id).map_or(&[], Vec::as_slice)
    }

    pub fn any_field_has_several(&self) -> bool {
        self.names.values().any(|names| names.len() > 1)
    }

    /// A file in which a reader that looks for `field` by `name` would find another column.
    pub fn file_with_clash(&self, field: &Field, name: &str) -> Option<&'a Location> {
        for lookup in self.lookups.get(&field.id)? {
            let is_own = |other| lookup.column.is_some_and(|own| std::ptr::eq(own, other));
            let clashes =
                |other: &FileColumn| equals_in_any_case(&other.name, name) && !is_own(other);
            if lookup.siblings.iter().any(clashes) {
                return Some(lookup.example_file);
            }
        }
        None
    }
}

fn equals_in_any_case(a: &str, b: &str) -> bool {
    if a.is_ascii() && b.is_ascii() {
        return a.eq_ignore_ascii_case(b);
    }
    a.to_lowercase() == b.to_lowercase()
}
