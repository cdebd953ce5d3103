//! The schema in a data file's footer, and which of its columns belongs to which field.

use super::schema::{ColumnResolution, DataType, Field, FieldId, Quirk, Role, Schema};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum TimeUnit {
    Millis,
    Micros,
    Nanos,
}

/// The physical type that holds a decimal's digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum DecimalStorage {
    Int32,
    Int64,
    /// Bytes of this length.
    Fixed(u32),
    Bytes,
}

/// How a file stores a column: its physical type together with its annotation.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum ParquetType {
    Boolean,
    Int,
    /// An INT32 that is annotated as having 8 or 16 bits.
    SmallInt,
    Long,
    Unsigned {
        bits: u8,
    },
    Float,
    Double,
    Decimal {
        precision: i32,
        scale: i32,
        storage: DecimalStorage,
    },
    Date,
    Time(TimeUnit),
    Timestamp {
        unit: TimeUnit,
        /// Parquet's `isAdjustedToUTC`.
        is_utc: bool,
    },
    Int96,
    /// Bytes that are annotated as text.
    String,
    Enum,
    Json,
    Bytes,
    /// Bytes of this length.
    Fixed(u32),
    Uuid,
    /// Bytes that are annotated as a geometry or a geography.
    Geospatial,
    /// Any other annotation, by its name.
    Other(String),
    Null,
    Struct,
    /// A struct that is annotated as a variant.
    Variant,
    /// `group` is the name of the repeated level.
    List {
        group: String,
    },
    Map {
        group: String,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct FileColumn {
    pub name: String,
    pub id: Option<FieldId>,
    pub parquet_type: ParquetType,
    /// The repeated level of a list or map is left out, as it is in a [`Field`].
    pub children: Vec<FileColumn>,
    /// The position of its first leaf among the file's leaves.
    pub leaf: usize,
    /// The definition level at which it is null and its parent is not. `None` if it is required.
    pub null_level: Option<i16>,
}

impl FileColumn {
    /// Whether it, or anything inside it, passes `test`.
    pub fn has(&self, test: &impl Fn(&FileColumn) -> bool) -> bool {
        test(self) || self.children.iter().any(|child| child.has(test))
    }

    /// The name of its repeated level, if it is a map without a field id and that name is not
    /// `key_value`. delta-rs calls the level `entries`, and old writers `map`.
    pub fn unusual_map_group(&self) -> Option<&String> {
        let ParquetType::Map { group } = &self.parquet_type else { return None };
        let is_unusual = self.id.is_none() && group != "key_value";
        is_unusual.then_some(group)
    }

    /// Whether it is a list in one of the layouts from before Parquet's three named levels.
    pub fn is_legacy_list(&self) -> bool {
        matches!(&self.parquet_type, ParquetType::List { group } if group != "list")
    }

    /// Whether it is a list whose repeated level is itself the element.
    pub fn is_two_level_list(&self) -> bool {
        match (&self.parquet_type, &self.children[..]) {
            (ParquetType::List { group }, [element]) => *group == element.name,
            _ => false,
        }
    }

    /// The positions of its leaves among the file's.
    pub fn leaves(&self) -> Vec<usize> {
        let is_group = matches!(self.parquet_type, ParquetType::Struct | ParquetType::Variant);
        if self.children.is_empty() && !is_group {
            return vec![self.leaf];
        }
        self.children.iter().flat_map(Self::leaves).collect()
    }

    /// Whether it is a variant that stores some of its values in typed columns.
    pub fn is_shredded(&self) -> bool {
        self.children.iter().any(|part| part.name == "typed_value")
    }

    /// Whether a struct has a required primitive, directly or in a struct inside it.
    pub fn has_required_leaf(&self) -> bool {
        self.children.iter().any(|child| match child.parquet_type {
            ParquetType::Struct => child.has_required_leaf(),
            _ => child.children.is_empty() && child.null_level.is_none(),
        })
    }

    fn to_unmapped_field(&self) -> Field {
        let data_type = match self.parquet_type {
            ParquetType::Struct | ParquetType::Variant => DataType::Struct,
            ParquetType::List { .. } => DataType::List,
            ParquetType::Map { .. } => DataType::Map,
            _ => DataType::Void,
        };
        let children = self.children.iter().map(Self::to_unmapped_field).collect();
        Field { children, ..Field::unmapped(&self.name, data_type) }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct FileSchema {
    pub columns: Vec<FileColumn>,
    /// Whether the file is a copy, whose field ids are the mirror's whatever the source goes by.
    pub is_copy: bool,
}

/// A visible field, and the column that one file has for it.
pub struct ColumnMatch<'a, 'p> {
    pub field: &'a Field,
    /// The fields from the top-level column down to `field`.
    pub path: &'p [&'a Field],
    /// The column from which the source's readers take it. `None` if the file lacks it.
    pub column: Option<&'a FileColumn>,
    /// The columns among which it was looked for.
    pub siblings: &'a [FileColumn],
}

impl ColumnMatch<'_, '_> {
    /// Whether it is a top-level column or a struct's field, and not an element, key or value.
    pub fn is_struct_field(&self) -> bool {
        is_struct(Field::parent(self.path))
    }
}

/// The top level, which has no parent, counts as a struct.
fn is_struct(parent: Option<&Field>) -> bool {
    parent.is_none_or(|parent| parent.data_type == DataType::Struct)
}

/// How the source's readers find a struct's fields among the columns of one file.
#[derive(Clone, Copy, PartialEq)]
enum Lookup {
    Id,
    PhysicalName,
    PhysicalNameInAnyCase,
    LogicalName,
}

impl Lookup {
    /// `expected` is the position to try first, since files usually keep the schema's order.
    fn find(self, field: &Field, columns: &[FileColumn], expected: usize) -> Option<usize> {
        let matches = |column: &FileColumn| match self {
            Self::Id if field.role != Role::Unmapped => column.id == Some(field.id),
            Self::LogicalName => field.name == column.name,
            _ => field.physical_names.contains(&column.name),
        };
        if columns.get(expected).is_some_and(matches) {
            return Some(expected);
        }
        let exact = columns.iter().position(matches);
        if exact.is_some() || self != Self::PhysicalNameInAnyCase {
            return exact;
        }
        let name = field.physical_name().to_lowercase();
        columns.iter().position(|column| column.name.to_lowercase() == name)
    }

    /// The position of the column for each field of a struct.
    fn positions(self, fields: &[Field], columns: &[FileColumn]) -> Vec<Option<usize>> {
        let mut positions = Vec::with_capacity(fields.len());
        let mut expected = 0;
        for field in fields {
            let found = self.find(field, columns, expected);
            if let Some(found) = found {
                expected = found + 1;
            }
            positions.push(found);
        }
        positions
    }

    fn visit<'a>(
        self,
        fields: &'a [Field],
        siblings: &'a [FileColumn],
        path: &mut Vec<&'a Field>,
        visit: &mut impl FnMut(ColumnMatch<'a, '_>),
    ) {
        let positions = if is_struct(path.last().copied()) {
            self.positions(fields, siblings)
        } else {
            // Elements, keys and values go by position.
            (0..fields.len()).map(Some).collect()
        };
        for (field, position) in fields.iter().zip(positions) {
            if !field.is_visible() {
                continue;
            }
            let column = position.and_then(|position| siblings.get(position));
            path.push(field);
            visit(ColumnMatch { field, path, column, siblings });
            if let Some(column) = column {
                self.visit(&field.children, &column.children, path, visit);
            }
            path.pop();
        }
    }
}

impl FileSchema {
    /// Whether any column has a field id.
    pub fn has_ids(&self) -> bool {
        self.columns.iter().any(|column| column.has(&|column| column.id.is_some()))
    }

    fn lookup(&self, schema: &Schema) -> Lookup {
        match schema.resolution {
            _ if self.is_copy => Lookup::Id,
            ColumnResolution::Name => Lookup::PhysicalNameInAnyCase,
            _ if self.has_ids() => Lookup::Id,
            ColumnResolution::IdThenPosition => Lookup::LogicalName,
            ColumnResolution::Id | ColumnResolution::IdThenName => Lookup::PhysicalName,
        }
    }

    /// Visits each visible field of `schema` with its column, unless the file lacks its parent.
    pub fn match_columns<'a>(
        &'a self,
        schema: &'a Schema,
        mut visit: impl FnMut(ColumnMatch<'a, '_>),
    ) {
        self.lookup(schema).visit(&schema.fields, &self.columns, &mut Vec::new(), &mut visit);
    }
}

impl Schema {
    /// Records what a mirror must know about a file: columns that the schema lacks, other names for
    /// those that it has, and required columns that the file lacks. `constants` are the fields for
    /// which the file has a partition value.
    pub fn learn_from_file(&mut self, file: &FileSchema, constants: &[FieldId]) {
        let lacks_an_id = |column: &FileColumn| column.has(&|inner| inner.id.is_none());
        let learner = Learner {
            lookup: file.lookup(self),
            constants,
            needs_name_mapping: file.columns.iter().any(lacks_an_id),
        };
        learner.struct_fields(&mut self.fields, &file.columns);
        self.assign_ids(None);
    }
}

struct Learner<'a> {
    lookup: Lookup,
    constants: &'a [FieldId],
    /// Readers fall back on the name mapping as soon as one column of a file lacks its id.
    needs_name_mapping: bool,
}

impl Learner<'_> {
    fn struct_fields(&self, fields: &mut Vec<Field>, columns: &[FileColumn]) {
        let positions = self.lookup.positions(fields, columns);
        for (field, position) in fields.iter_mut().zip(&positions) {
            if let Some(position) = position {
                self.add_alias(field, &columns[*position].name);
                self.children(field, &columns[*position]);
                continue;
            }
            let has_value = field.default.is_some() || self.constants.contains(&field.id);
            if !has_value && field.is_visible() && field.is_required() {
                field.quirks.push(Quirk::AbsentFromFile);
            }
        }
        if !self.needs_name_mapping {
            return;
        }
        for (position, column) in columns.iter().enumerate() {
            let has_its_name = |field: &Field| {
                field.physical_names.contains(&column.name) || field.aliases.contains(&column.name)
            };
            if !positions.contains(&Some(position)) && !fields.iter().any(has_its_name) {
                fields.push(column.to_unmapped_field());
            }
        }
    }

    fn children(&self, field: &mut Field, column: &FileColumn) {
        match (&field.data_type, &column.parquet_type) {
            (DataType::Struct, ParquetType::Struct) => {
                self.struct_fields(&mut field.children, &column.children);
            }
            // A reader that lacks the type sees a struct, whose fields the name mapping must cover.
            (
                DataType::Variant | DataType::Other(_),
                ParquetType::Struct | ParquetType::Variant,
            ) if !field.is_visible() => self.struct_fields(&mut field.children, &column.children),
            (DataType::List, ParquetType::List { .. })
            | (DataType::Map, ParquetType::Map { .. }) => {
                for (child, inner) in field.children.iter_mut().zip(&column.children) {
                    if let ParquetType::List { group } = &column.parquet_type
                        && !["list", "array", "bag"].contains(&group.as_str())
                    {
                        self.add_alias(child, group);
                    }
                    self.children(child, inner);
                }
            }
            _ => {}
        }
    }

    fn add_alias(&self, field: &mut Field, name: &String) {
        let is_known = field.physical_name() == name
            || field.physical_names.contains(name)
            || field.aliases.contains(name);
        if self.needs_name_mapping && !is_known {
            field.aliases.push(name.clone());
        }
    }
}
