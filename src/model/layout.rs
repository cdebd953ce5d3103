//! What a data file's footer says that it holds, and which field each of its columns is.

use super::schema::{Binding, Field, FieldId, Kind, Quirk, Role, Table};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum TimeUnit {
    Millis,
    Micros,
    Nanos,
}

/// How a column is stored.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Stored {
    Boolean,
    Int,
    Long,
    Unsigned {
        bits: u8,
    },
    Float,
    Double,
    Decimal {
        precision: i32,
        scale: i32,
    },
    Date,
    Timestamp(TimeUnit),
    Int96,
    Bytes,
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
pub struct Column {
    pub name: String,
    pub id: Option<FieldId>,
    pub stored: Stored,
    /// As for a [`Field`]: the repeated level of a list or map is left out.
    pub children: Vec<Column>,
    /// The position of its first leaf among the file's leaves.
    pub leaf: usize,
    /// The definition level at which it is null and its parent is not, unless it is required.
    pub null_level: Option<i16>,
}

impl Column {
    /// Whether it, or anything inside it, passes `test`.
    pub fn has(&self, test: &impl Fn(&Column) -> bool) -> bool {
        test(self) || self.children.iter().any(|child| child.has(test))
    }

    /// Whether it is a map without an id whose repeated level has a name that is not Parquet's.
    pub fn is_oddly_named_map(&self) -> bool {
        let usual = ["key_value", "map"];
        matches!(&self.stored, Stored::Map { group } if !usual.contains(&group.as_str()))
            && self.id.is_none()
    }

    /// Whether it is a list in one of the layouts from before Parquet's three named levels.
    pub fn is_legacy_list(&self) -> bool {
        matches!(&self.stored, Stored::List { group } if group != "list")
    }

    /// Whether a struct has a required primitive, directly or in a struct inside it.
    pub fn has_required_leaf(&self) -> bool {
        self.children.iter().any(|child| match child.stored {
            Stored::Struct => child.has_required_leaf(),
            _ => child.children.is_empty() && child.null_level.is_none(),
        })
    }

    fn to_spare(&self) -> Field {
        let kind = match self.stored {
            Stored::Struct | Stored::Variant => Kind::Struct,
            Stored::List { .. } => Kind::List,
            Stored::Map { .. } => Kind::Map,
            _ => Kind::Void,
        };
        let children = self.children.iter().map(Self::to_spare).collect();
        Field { children, ..Field::spare(&self.name, kind) }
    }
}

/// The schema of a data file.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Layout {
    pub columns: Vec<Column>,
}

/// A field that readers see, and what one file has for it.
pub struct Match<'a, 'p> {
    pub field: &'a Field,
    /// From the top-level column down to `field`.
    pub path: &'p [&'a Field],
    /// The column that the source's readers take it from.
    pub column: Option<&'a Column>,
    /// The columns among which it was sought.
    pub siblings: &'a [Column],
}

impl Match<'_, '_> {
    /// Whether it is a column or a struct's field, and not an element, key or value.
    pub fn is_named(&self) -> bool {
        self.path.iter().rev().nth(1).is_none_or(|parent| parent.kind == Kind::Struct)
    }
}

/// Finds struct fields among a file's columns as the source's readers do.
#[derive(Clone, Copy)]
enum Finder {
    Id,
    Name { ignore_case: bool },
    LogicalName,
}

impl Finder {
    fn find(self, field: &Field, columns: &[Column], likely: usize) -> Option<usize> {
        let is_it = |column: &Column| match self {
            Self::Id if field.role != Role::Spare => column.id == Some(field.id),
            Self::LogicalName => field.name == column.name,
            Self::Id | Self::Name { .. } => field.stored.contains(&column.name),
        };
        if columns.get(likely).is_some_and(is_it) {
            return Some(likely);
        }
        columns.iter().position(is_it).or_else(|| {
            let Self::Name { ignore_case: true } = self else { return None };
            let name = field.stored_name().to_lowercase();
            columns.iter().position(|column| column.name.to_lowercase() == name)
        })
    }

    /// The position of each field's column. Elements, keys and values go by position.
    fn pair(self, fields: &[Field], named: bool, columns: &[Column]) -> Vec<Option<usize>> {
        let mut likely = 0;
        let pair = |(position, field)| {
            let found = match named {
                true => self.find(field, columns, likely),
                false => (position < columns.len()).then_some(position),
            };
            likely = found.map_or(likely, |found| found + 1);
            found
        };
        fields.iter().enumerate().map(pair).collect()
    }
}

impl Layout {
    pub fn has_ids(&self) -> bool {
        self.columns.iter().any(|column| column.has(&|column| column.id.is_some()))
    }

    fn finder(&self, table: &Table) -> Finder {
        match (table.binding, self.has_ids()) {
            (Binding::Name, _) => Finder::Name { ignore_case: true },
            (_, true) => Finder::Id,
            (Binding::IdThenPosition, false) => Finder::LogicalName,
            (_, false) => Finder::Name { ignore_case: false },
        }
    }

    /// Visits each field that readers see, unless the file lacks its parent.
    pub fn bind<'a>(&'a self, table: &'a Table, mut visit: impl FnMut(Match<'a, '_>)) {
        fn descend<'a>(
            finder: Finder,
            (fields, siblings): (&'a [Field], &'a [Column]),
            path: &mut Vec<&'a Field>,
            visit: &mut impl FnMut(Match<'a, '_>),
        ) {
            let named = path.last().is_none_or(|parent| parent.kind == Kind::Struct);
            let pairs = fields.iter().zip(finder.pair(fields, named, siblings));
            for (field, found) in pairs.filter(|(field, _)| field.is_shown()) {
                let column = found.map(|found| &siblings[found]);
                path.push(field);
                visit(Match { field, path, column, siblings });
                if let Some(column) = column {
                    descend(finder, (&field.children, &column.children), path, visit);
                }
                path.pop();
            }
        }
        descend(self.finder(table), (&table.fields, &self.columns), &mut Vec::new(), &mut visit);
    }
}

impl Table {
    /// Learns what a mirror must know of a file: columns outside the schema, other spellings of
    /// those in it, and required ones that it lacks. `constants` are the fields whose value the
    /// metadata gives.
    pub fn absorb(&mut self, layout: &Layout, constants: &[FieldId]) {
        let mut learner = Learner { finder: layout.finder(self), constants, by_name: false };
        // Readers fall back on names as soon as one column lacks its id.
        learner.by_name = layout.columns.iter().any(|column| column.has(&|c| c.id.is_none()));
        learner.structs(&mut self.fields, &layout.columns);
        let known = Table::new(Vec::new(), self.binding);
        self.number(&known);
    }
}

struct Learner<'a> {
    finder: Finder,
    constants: &'a [FieldId],
    by_name: bool,
}

impl Learner<'_> {
    fn structs(&self, fields: &mut Vec<Field>, columns: &[Column]) {
        let pairs = self.finder.pair(fields, true, columns);
        for (field, found) in fields.iter_mut().zip(&pairs) {
            match found {
                Some(found) => {
                    self.spell(field, &columns[*found].name);
                    self.inside(field, &columns[*found]);
                }
                None if field.default.is_some() || self.constants.contains(&field.id) => {}
                None if field.is_shown() && field.is_required() => {
                    field.quirks.push(Quirk::SeenAbsent)
                }
                None => {}
            }
        }
        let extras = columns.iter().enumerate().filter(|(at, _)| !pairs.contains(&Some(*at)));
        for (_, extra) in extras.filter(|_| self.by_name) {
            let mut names =
                fields.iter().flat_map(|field| field.stored.iter().chain(&field.spellings));
            if !names.any(|name| *name == extra.name) {
                fields.push(extra.to_spare());
            }
        }
    }

    fn inside(&self, field: &mut Field, column: &Column) {
        match (&field.kind, &column.stored) {
            (Kind::Struct, Stored::Struct) => self.structs(&mut field.children, &column.children),
            // Readers that lack the type see a struct, whose fields the name mapping must cover.
            (Kind::Variant | Kind::Other(_), Stored::Struct | Stored::Variant)
                if !field.is_shown() =>
            {
                self.structs(&mut field.children, &column.children);
            }
            (Kind::List, Stored::List { .. }) | (Kind::Map, Stored::Map { .. }) => {
                for (child, inner) in field.children.iter_mut().zip(&column.children) {
                    if let Stored::List { group } = &column.stored
                        && !["list", "array", "bag"].contains(&group.as_str())
                    {
                        self.spell(child, group);
                    }
                    self.inside(child, inner);
                }
            }
            _ => {}
        }
    }

    fn spell(&self, field: &mut Field, name: &String) {
        let known = field.stored_name() == name || field.stored.contains(name);
        if self.by_name && !known && !field.spellings.contains(name) {
            field.spellings.push(name.clone());
        }
    }
}
