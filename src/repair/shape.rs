//! One field as a copy stores it, and where its values come from.

use std::collections::HashMap;

use crate::check::{FormatRules, oddities, plain_type};
use crate::model::{
    DataType, Encoding, Field, FieldId, FileColumn, FileSchema, ParquetType, Schema, TimeUnit,
};

#[derive(Debug, Clone)]
pub struct Shape {
    pub id: FieldId,
    pub name: String,
    /// As the mirror declares it.
    pub data_type: DataType,
    /// The type whose values it has. That is another only after `--cast`.
    pub value_type: DataType,
    pub is_map_key: bool,
    pub origin: Origin,
    pub children: Vec<Shape>,
}

#[derive(Debug, Clone)]
pub enum Origin {
    /// The original's column, at this position among its siblings.
    Column { position: usize, column: FileColumn },
    /// The original lacks the field. Its values are the file's partition value, or else this
    /// default, or else null.
    Absent { default: Option<serde_json::Value> },
}

/// Builds the shapes of a table's columns for one file.
pub struct Shaper<'a> {
    rules: &'a dyn FormatRules,
    encoding: &'a Encoding,
    origins: HashMap<FieldId, Origin>,
}

impl<'a> Shaper<'a> {
    pub fn columns(
        rules: &'a dyn FormatRules,
        encoding: &'a Encoding,
        schema: &Schema,
        file: &FileSchema,
    ) -> Vec<Shape> {
        let mut origins = HashMap::new();
        file.match_columns(schema, |matched| {
            let Some(column) = matched.column else { return };
            let position = matched.siblings.iter().position(|other| std::ptr::eq(other, column));
            let position = position.unwrap_or_default();
            origins.insert(matched.field.id, Origin::Column { position, column: column.clone() });
        });
        let shaper = Self { rules, encoding, origins };
        schema.columns().filter_map(|column| shaper.shape(&mut vec![column])).collect()
    }

    /// `None` for a field that a copy leaves out, since it can only be null.
    fn shape(&self, path: &mut Vec<&Field>) -> Option<Shape> {
        let field = *path.last()?;
        let origin = self.origins.get(&field.id).cloned();
        if plain_type(&field.data_type).is_none()
            || (origin.is_none() && field.data_type == DataType::Variant)
        {
            return None;
        }
        let mut children = Vec::new();
        for child in field.visible_children() {
            path.push(child);
            children.extend(self.shape(path));
            path.pop();
        }
        let expected_children =
            if field.data_type.is_collection() { field.children.len() } else { 1 };
        if field.data_type.is_nested() && children.len() < expected_children {
            return None;
        }
        let parent = Field::parent(path);
        let is_map_key = parent.is_some_and(|parent| {
            parent.data_type == DataType::Map && parent.children[0].id == field.id
        });
        let name = match parent.map(|parent| &parent.data_type) {
            Some(DataType::List) => "element".to_owned(),
            Some(DataType::Map) => if is_map_key { "key" } else { "value" }.to_owned(),
            _ => self.rules.name_in_copy(self.encoding, path),
        };
        let data_type = self.rules.declared_type(&field.data_type);
        let value_type = field.cast_from.clone().filter(|_| data_type == DataType::Long);
        let value_type = value_type.filter(|original| plain_type(original).is_some());
        Some(Shape {
            id: field.id,
            name,
            value_type: value_type.unwrap_or_else(|| data_type.clone()),
            data_type,
            is_map_key,
            origin: origin.unwrap_or_else(|| Origin::Absent { default: field.default.clone() }),
            children,
        })
    }
}

impl Shape {
    pub fn column(&self) -> Option<&FileColumn> {
        match &self.origin {
            Origin::Column { column, .. } => Some(column),
            Origin::Absent { .. } => None,
        }
    }

    /// Its position among the original's columns. An absent one comes last.
    pub fn position(&self) -> usize {
        match self.origin {
            Origin::Column { position, .. } => position,
            Origin::Absent { .. } => usize::MAX,
        }
    }

    /// Whether it, or anything inside it, passes `test`.
    pub fn has(&self, test: &impl Fn(&Shape) -> bool) -> bool {
        test(self) || self.children.iter().any(|child| child.has(test))
    }

    /// The children that the original has, in its order.
    pub fn stored_children(&self) -> Vec<&Shape> {
        let mut stored: Vec<_> =
            self.children.iter().filter(|child| child.column().is_some()).collect();
        stored.sort_by_key(|child| child.position());
        stored
    }

    /// The plain type, if the original's bytes are also those of that type. Otherwise the closest to
    /// it that they are.
    pub fn relabelled_type(&self) -> Option<ParquetType> {
        use ParquetType::*;
        let stored = &self.column()?.parquet_type;
        let plain = plain_type(&self.data_type)?;
        let holds_same_values = match (stored, &plain) {
            (SmallInt | Unsigned { bits: 8 | 16 }, Int | Long) => return Some(Int),
            (Uuid, Bytes) => return Some(Fixed(16)),
            (Timestamp { unit, .. }, Timestamp { is_utc, .. }) => {
                return Some(Timestamp { unit: *unit, is_utc: *is_utc });
            }
            (Time(TimeUnit::Micros), Long) => true,
            (Timestamp { unit: TimeUnit::Nanos, .. }, Long) => true,
            (Long, Time(_)) | (Fixed(16), Uuid) | (Struct, Variant) => true,
            (Bytes | Enum | Json, String) | (String | Geospatial, Bytes) => true,
            (List { .. }, List { .. }) | (Map { .. }, Map { .. }) => true,
            (
                Decimal { precision, scale, storage },
                Decimal { precision: declared, scale: declared_scale, storage: plain_storage },
            ) => scale == declared_scale && storage == plain_storage && precision <= declared,
            _ => false,
        };
        Some(if holds_same_values { plain } else { stored.clone() })
    }

    /// Whether a copy can have the original's chunks of it, under a new footer.
    pub fn can_be_kept(&self) -> bool {
        let (Some(column), Some(parquet_type)) = (self.column(), self.relabelled_type()) else {
            return false;
        };
        let stored_children = self.stored_children();
        let has_its_parts = match self.data_type {
            DataType::Struct => !stored_children.is_empty(),
            DataType::List | DataType::Map => stored_children.len() == self.children.len(),
            _ => true,
        };
        has_its_parts
            && parquet_type != ParquetType::Null
            && !column.is_two_level_list()
            && oddities(&FileColumn { parquet_type, ..column.clone() }, &self.data_type).is_some()
            && stored_children.iter().all(|child| child.can_be_kept())
    }

    /// Whether the original's values of it can be written again in the plain form, exactly.
    pub fn can_be_rewritten(&self) -> bool {
        let is_convertible = self.column().is_none_or(|column| {
            let has_its_parts = self.data_type != DataType::Map || column.children.len() == 2;
            has_its_parts
                && (oddities(column, &self.value_type).is_some()
                    || oddities(column, &self.data_type).is_some()
                    || is_widened(&column.parquet_type, &self.value_type))
        });
        let is_geospatial =
            matches!(self.data_type, DataType::Geometry(_) | DataType::Geography(_));
        // Only the original's own annotation has the coordinate system.
        let lacks_annotation = is_geospatial && self.column().is_none();
        is_convertible && !lacks_annotation && self.children.iter().all(Self::can_be_rewritten)
    }
}

/// Whether a source's readers convert this storage to that type, though a mirror's do not.
fn is_widened(stored: &ParquetType, data_type: &DataType) -> bool {
    use {DataType as Declared, ParquetType as Stored};
    let whole_digits = match *stored {
        Stored::SmallInt => Some(5),
        Stored::Int => Some(10),
        Stored::Long => Some(19),
        Stored::Decimal { precision, scale, .. } => Some(precision - scale),
        _ => None,
    };
    match (stored, data_type) {
        (_, &Declared::Decimal { precision, scale }) => {
            let loses_scale =
                matches!(stored, Stored::Decimal { scale: s, .. } if *s > scale.into());
            !loses_scale && whole_digits.is_some_and(|digits| digits <= (precision - scale).into())
        }
        (Stored::SmallInt | Stored::Int, Declared::Double)
        | (Stored::Date, Declared::TimestampNtz | Declared::TimestampNtzNanos)
        | (Stored::Time(_) | Stored::Long, Declared::Time)
        | (Stored::Timestamp { .. }, Declared::TimestampNanos | Declared::TimestampNtzNanos)
        | (Stored::Fixed(_), Declared::String)
        | (Stored::Geospatial, Declared::Binary)
        | (Stored::Bytes, Declared::Fixed(_) | Declared::Uuid) => true,
        _ => false,
    }
}
