//! Checks that the mirror's readers find each column where the source's readers find it in a file.

use std::collections::HashMap;

use super::schema::PairedSchemas;
use crate::model::{Field, FileColumn, FooterGroup};
use crate::report::{Aspect, Difference};

/// At most one difference for each column, with a file that shows it.
pub fn mapping_differences(schemas: &PairedSchemas, groups: &[FooterGroup]) -> Vec<Difference> {
    let mut differences = Vec::new();
    for group in groups {
        for difference in differences_in_group(schemas, group) {
            differences.push(difference.in_file(&group.example_file));
        }
    }
    differences.sort_by(|a, b| a.column.cmp(&b.column));
    differences.dedup_by(|a, b| a.column == b.column);
    differences
}

fn differences_in_group(schemas: &PairedSchemas, group: &FooterGroup) -> Vec<Difference> {
    let mut source_columns = HashMap::new();
    group.file_schema.match_columns(&schemas.source, |matched| {
        source_columns.insert(matched.field.id, matched.column);
    });
    let mut differences = Vec::new();
    group.file_schema.match_columns(&schemas.mirror, |matched| {
        let field = matched.field;
        // The values of a partition column are not read from the file.
        if schemas.mirror.partition_columns().any(|column| column.id == field.id) {
            return;
        }
        if let Some(&source_column) = source_columns.get(&field.id)
            && let Some(problem) = problem(schemas, field, source_column, matched.column)
        {
            differences.push(Aspect::Mapping.of_column(&Field::dotted(matched.path), &problem));
        }
    });
    if schemas.capabilities.has_name_mapping && differences.is_empty() {
        let mut learned = schemas.mirror.clone();
        learned.learn_from_file(&group.file_schema, &group.constants);
        if let Some(name) = first_learned_name(&schemas.mirror.fields, &learned.fields) {
            differences.push(Aspect::Mapping.of_column(name, "is not in the name mapping"));
        }
    }
    differences
}

/// Compares the file's columns that each side's readers take for one of the mirror's fields.
fn problem(
    schemas: &PairedSchemas,
    field: &Field,
    source_column: Option<&FileColumn>,
    mirror_column: Option<&FileColumn>,
) -> Option<String> {
    let Some(mirror_column) = mirror_column else {
        return source_column.map(|_| "is not found by the mirror's field id or name".to_owned());
    };
    let needs_name_mapping = schemas.capabilities.has_name_mapping && mirror_column.id.is_none();
    if needs_name_mapping && field.physical_names.is_empty() {
        return Some("has no field id, and is not in the name mapping".to_owned());
    }
    if source_column.is_none_or(|column| column.leaf != mirror_column.leaf) {
        let name = &mirror_column.name;
        return Some(format!("is read by the mirror from {name}, which is another column"));
    }
    None
}

/// A field or an alias that `Schema::learn_from_file` has added, which the name mapping must have
/// lacked.
fn first_learned_name<'a>(before: &[Field], after: &'a [Field]) -> Option<&'a String> {
    if let Some(added) = after.get(before.len()) {
        return Some(&added.name);
    }
    before.iter().zip(after).find_map(|(before, after)| {
        after.aliases.first().or_else(|| first_learned_name(&before.children, &after.children))
    })
}
