//! How a copy is made from its original, and what its footer will then say.

use std::fmt::Write;
use std::sync::Arc;

use super::shape::{Origin, Shape};
use crate::check::plain_type;
use crate::model::{DataType, Fact, FieldId, FileColumn, FileSchema, FooterGroup, ParquetType};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Treatment {
    /// The original's chunks, under the copy's names, ids and annotations.
    Keep,
    /// Decoded, and written in the plain form. A column that the original lacks is added.
    Rewrite,
    Omit,
}

#[derive(Clone)]
pub struct Recipe {
    /// The table's columns, in the original's order.
    pub columns: Vec<(Shape, Treatment)>,
    /// Whether some of the original's bytes must stay out of the copy, or are not Parquet.
    pub needs_new_file: bool,
}

impl Recipe {
    /// The columns that the copy has.
    pub fn stored(&self) -> impl Iterator<Item = &(Shape, Treatment)> {
        self.columns.iter().filter(|(_, treatment)| *treatment != Treatment::Omit)
    }

    /// Whether the copy is the whole original, followed by a second footer.
    pub fn is_new_footer(&self) -> bool {
        !self.needs_new_file && self.stored().all(|(_, treatment)| *treatment == Treatment::Keep)
    }

    /// Tells it from any recipe that gives other bytes. Copies' names hold this, so a change to it
    /// has every file copied again.
    pub fn hash(&self) -> u64 {
        let mut text = format!("{}", self.is_new_footer());
        for (shape, treatment) in self.stored() {
            describe(shape, *treatment, &mut text);
        }
        twox_hash::XxHash3_64::oneshot(text.as_bytes())
    }

    /// The copies of these files, as the rules would see them. `stays_true` says whether a fact about
    /// a path holds in the mirror's directory too.
    pub fn outcome(
        &self,
        original: &FooterGroup,
        stays_true: impl Fn(Fact) -> bool,
    ) -> FooterGroup {
        let mut next_leaf = 0;
        let columns = self.stored().map(|(shape, how)| file_column(shape, *how, &mut next_leaf));
        let file_schema = FileSchema { columns: columns.collect(), is_copy: true };
        let mut facts = original.facts.clone();
        facts.retain(|fact| self.leaves_true(*fact).unwrap_or_else(|| stays_true(*fact)));
        for (shape, _) in self.stored().filter(|(_, how)| *how == Treatment::Rewrite) {
            add_facts_of_nulls(shape, &mut facts);
        }
        let mut constants = original.constants.clone();
        constants.retain(|id| self.stored().all(|(shape, _)| shape.id != *id));
        FooterGroup { file_schema: Arc::new(file_schema), facts, constants, ..original.clone() }
    }

    fn keeps(&self, test: impl Fn(&Shape) -> bool) -> bool {
        self.stored().any(|(shape, how)| *how == Treatment::Keep && shape.has(&test))
    }

    /// Whether a fact about an original holds for its copy. `None` for a fact about its path.
    fn leaves_true(&self, fact: Fact) -> Option<bool> {
        let keeps_field = |id: FieldId| self.keeps(|shape| shape.id == id);
        Some(match fact {
            Fact::PathHasHash | Fact::PathHasQuestionMark => return None,
            Fact::NotParquet
            | Fact::OutsideMirror
            | Fact::AboveMirror
            | Fact::OtherBucket
            | Fact::ArrowHint(_)
            | Fact::TimeColumn => false,
            Fact::LegacyCalendar(id)
            | Fact::Int96OutOfRange(id)
            | Fact::LargeUnsigned(id)
            | Fact::OtherPartitionValue(id)
            | Fact::NullStructWithRequiredField(id) => keeps_field(id),
            Fact::RleBooleans => self.keeps(|shape| shape.data_type == DataType::Boolean),
            Fact::SplitFloats
            | Fact::SplitOtherValues
            | Fact::EncodedFixedValues
            | Fact::Codec(_) => self.keeps(|_| true),
            Fact::EmptyPartitionValue(_)
            | Fact::UnwritablePartitionValue(_)
            | Fact::DoublePartitionValue(_)
            | Fact::NanPartitionValue(_)
            | Fact::NullCollectionOfStructs(_)
            | Fact::NullNestedValue(_)
            | Fact::Microseconds(_)
            | Fact::DeletedRows
            | Fact::AddedAndRemoved => true,
        })
    }
}

/// The children that a copy has of a shape, in the copy's order.
pub fn children(shape: &Shape, treatment: Treatment) -> Vec<&Shape> {
    if treatment == Treatment::Keep {
        shape.stored_children()
    } else {
        shape.children.iter().collect()
    }
}

fn describe(shape: &Shape, treatment: Treatment, text: &mut String) {
    let Shape { id, name, data_type, origin, .. } = shape;
    let _ = match (origin, treatment) {
        // A later widening of the column's type leaves its kept bytes as they are.
        (Origin::Column { column, .. }, Treatment::Keep) => {
            write!(text, "({id} {name:?} kept {} {:?}", column.leaf, shape.relabelled_type())
        }
        (Origin::Column { column, .. }, _) => {
            write!(text, "({id} {name:?} {} {data_type}", column.leaf)
        }
        (Origin::Absent { default }, _) => {
            write!(text, "({id} {name:?} {data_type} {}", serde_json::json!(default))
        }
    };
    for child in children(shape, treatment) {
        describe(child, treatment, text);
    }
    text.push(')');
}

fn file_column(shape: &Shape, treatment: Treatment, next_leaf: &mut usize) -> FileColumn {
    let leaf = *next_leaf;
    *next_leaf += 1;
    let kept = shape.column().filter(|_| treatment == Treatment::Keep);
    let parquet_type =
        kept.map_or_else(|| plain_type(&shape.data_type), |_| shape.relabelled_type());
    let mut inner: Vec<_> = children(shape, treatment)
        .iter()
        .map(|child| file_column(child, treatment, next_leaf))
        .collect();
    if let (DataType::Variant, Some(column)) = (&shape.data_type, shape.column()) {
        inner.clone_from(&column.children);
    }
    FileColumn {
        name: shape.name.clone(),
        id: Some(shape.id),
        parquet_type: parquet_type.unwrap_or(ParquetType::Null),
        children: inner,
        leaf,
        null_level: kept.map_or((!shape.is_map_key).then_some(0), |column| column.null_level),
    }
}

/// A struct, list or map that is added has only nulls, which some readers misread.
fn add_facts_of_nulls(shape: &Shape, facts: &mut Vec<Fact>) {
    if shape.column().is_some() {
        shape.children.iter().for_each(|child| add_facts_of_nulls(child, facts));
    } else if shape.data_type.is_nested() {
        facts.push(Fact::NullNestedValue(shape.id));
        let holds_structs =
            shape.children.last().is_some_and(|it| it.data_type == DataType::Struct);
        if shape.data_type.is_collection() && holds_structs {
            facts.push(Fact::NullCollectionOfStructs(shape.id));
        }
    }
}
