//! A table's columns, and how each is found in a data file.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A column's identity across renames. Zero until [`Table::follow`] has given it one.
pub type FieldId = i32;

/// A type, without its children.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Date,
    Time,
    /// A reading of a wall clock, in microseconds.
    LocalTimestamp,
    /// An instant, in microseconds.
    Timestamp,
    LocalTimestampNanos,
    TimestampNanos,
    String,
    Binary,
    Fixed(u32),
    Uuid,
    Variant,
    /// Always null.
    Void,
    /// With its parameters as written, such as `(srid:4326)`.
    Geometry(String),
    Geography(String),
    /// A type that no mirror can hold, by its name in the source.
    Other(String),
    Struct,
    /// One child: the element.
    List,
    /// Two children: the key and the value.
    Map,
}

impl Kind {
    pub fn is_collection(&self) -> bool {
        matches!(self, Self::List | Self::Map)
    }

    pub fn is_nested(&self) -> bool {
        self.is_collection() || *self == Self::Struct
    }

    pub fn is_timestamp(&self) -> bool {
        matches!(self, Self::Timestamp | Self::LocalTimestamp)
    }

    /// Stands for a type that nests deeper than [`Table::MAX_DEPTH`].
    pub fn too_deep() -> Self {
        Self::Other(format!("of a value nested over {} levels deep", Table::MAX_DEPTH))
    }

    /// Parses `decimal(P, S)`, which both formats spell alike.
    pub fn parse_decimal(text: &str) -> Option<Self> {
        let (precision, scale) =
            text.strip_prefix("decimal(")?.strip_suffix(')')?.split_once(',')?;
        let (precision, scale) = (precision.trim().parse().ok()?, scale.trim().parse().ok()?);
        ((1..=38).contains(&precision) && scale <= precision)
            .then_some(Self::Decimal { precision, scale })
    }

    /// Whether every reader of either format reads a file of this type as `wide`.
    pub fn promotes_to(&self, wide: &Self) -> bool {
        match (self, wide) {
            (Self::Int, Self::Long) | (Self::Float, Self::Double) | (Self::Void, _) => true,
            (Self::Decimal { precision: p, scale: s }, Self::Decimal { precision, scale }) => {
                s == scale && p <= precision
            }
            _ => self == wide,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decimal { precision, scale } => write!(f, "decimal({precision},{scale})"),
            Self::LocalTimestamp => f.write_str("timestamp without time zone"),
            Self::LocalTimestampNanos | Self::TimestampNanos => f.write_str("nanosecond timestamp"),
            Self::Geometry(parameters) => write!(f, "geometry{parameters}"),
            Self::Geography(parameters) => write!(f, "geography{parameters}"),
            Self::Other(name) => f.write_str(name),
            plain => f.write_str(&format!("{plain:?}").to_lowercase()),
        }
    }
}

/// Why a field is in the tree. Readers see only `Column`s; the rest may still be in data files,
/// so a name mapping must know them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    #[default]
    Column,
    /// Left out by `--exclude-column`.
    Excluded,
    /// A column of an earlier version.
    Dropped,
    /// Held by data files, and never a column of the mirror.
    Spare,
}

/// Something about a field that its type does not say.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Quirk {
    /// A `char(n)`, which Spark's Delta reader pads.
    Padded,
    /// Has Spark's `EXISTS_DEFAULT`, which no other reader applies.
    SparkDefault,
    /// Required by the source, yet absent from a data file.
    SeenAbsent,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub id: FieldId,
    pub name: String,
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "is_default")]
    pub children: Vec<Field>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub required: bool,
    /// The names that the source's metadata gives it in data files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stored: Vec<String>,
    /// Further names under which footers have shown it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub spellings: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub role: Role,
    #[serde(default, skip_serializing_if = "is_default")]
    pub doc: Option<String>,
    /// Its value in files that lack it, as Iceberg writes a single value in JSON.
    #[serde(default, skip_serializing_if = "is_default")]
    pub default: Option<serde_json::Value>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub quirks: Vec<Quirk>,
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Field {
    pub fn new(name: &str, kind: Kind) -> Self {
        Self {
            id: 0,
            name: name.to_owned(),
            kind,
            children: Vec::new(),
            required: false,
            stored: Vec::new(),
            spellings: Vec::new(),
            role: Role::Column,
            doc: None,
            default: None,
            quirks: Vec::new(),
        }
    }

    /// A column that data files hold under `name` and that no reader should see.
    pub fn spare(name: &str, kind: Kind) -> Self {
        Self { role: Role::Spare, stored: vec![name.to_owned()], ..Self::new(name, kind) }
    }

    pub fn is_shown(&self) -> bool {
        self.role == Role::Column
    }

    pub fn stored_name(&self) -> &str {
        self.stored.first().unwrap_or(&self.name)
    }

    /// Whether a mirror may promise that it is never null where its parent is not.
    pub fn is_required(&self) -> bool {
        self.required && !self.quirks.contains(&Quirk::SeenAbsent)
    }

    pub fn needs_iceberg_v3(&self) -> bool {
        use Kind::*;
        self.default.is_some()
            || matches!(self.kind, Variant | Void | Geometry(_) | Geography(_))
            || matches!(self.kind, TimestampNanos | LocalTimestampNanos)
    }

    /// Whether it is a list of structs, or a map whose values are structs.
    pub fn holds_structs(&self) -> bool {
        self.kind.is_collection() && self.children.last().is_some_and(|c| c.kind == Kind::Struct)
    }

    pub fn shown_children(&self) -> impl Iterator<Item = &Field> {
        self.children.iter().filter(|field| field.is_shown())
    }

    /// `a.b.c`, for the fields from a top-level column down to one inside it.
    pub fn dotted(path: &[&Field]) -> String {
        path.iter().map(|field| field.name.as_str()).collect::<Vec<_>>().join(".")
    }
}

/// How the source's readers find a field in a data file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Binding {
    /// By stored name, ignoring case and ids.
    Name,
    /// By id. Every file must have ids.
    Id,
    /// By id; in a file without any, by stored name.
    IdThenName,
    /// By id; in a file without any, by position.
    IdThenPosition,
}

/// The shape of one version of a table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Table {
    pub fields: Vec<Field>,
    pub binding: Binding,
    /// The top-level columns, by name, whose value the metadata gives for every live file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub partition_by: Vec<String>,
    /// Whether its history (a rename, a promotion, ...) means that files may differ from it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub doubtful: bool,
    /// What the source has that changes no row and is not mirrored, such as "sort order".
    #[serde(default, skip_serializing_if = "is_default")]
    pub omitted: Vec<String>,
    /// How long the source keeps the files of a past version, if it says.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retention_ms: Option<i64>,
    /// The highest id that a column has ever had.
    pub last_id: FieldId,
}

impl Table {
    /// How deep types may nest. Walks over a schema recurse, and its JSON must stay within the
    /// 128 levels that the parser takes.
    pub const MAX_DEPTH: usize = 32;

    pub fn new(fields: Vec<Field>, binding: Binding) -> Self {
        let (partition_by, omitted) = (Vec::new(), Vec::new());
        Self {
            fields,
            binding,
            partition_by,
            doubtful: false,
            omitted,
            retention_ms: None,
            last_id: 0,
        }
    }

    pub fn columns(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| field.is_shown())
    }

    /// The partition columns that readers see.
    pub fn partition_columns(&self) -> impl Iterator<Item = &Field> {
        self.partition_by.iter().filter_map(|name| self.columns().find(|f| f.name == *name))
    }

    /// Visits each field that readers see, after its parents, with the path from the top to it.
    pub fn walk<'a>(&'a self, mut visit: impl FnMut(&'a Field, &[&'a Field])) {
        fn descend<'a>(
            fields: &'a [Field],
            path: &mut Vec<&'a Field>,
            visit: &mut impl FnMut(&'a Field, &[&'a Field]),
        ) {
            for field in fields.iter().filter(|field| field.is_shown()) {
                path.push(field);
                visit(field, path);
                descend(&field.children, path, visit);
                path.pop();
            }
        }
        descend(&self.fields, &mut Vec::new(), &mut visit);
    }

    /// Whether any field that readers see passes `test`.
    pub fn has(&self, test: impl Fn(&Field) -> bool) -> bool {
        let mut found = false;
        self.walk(|field, _| found |= test(field));
        found
    }

    /// Hides the column or struct field at a dotted path. False if there is none to hide, or if
    /// its struct would be left with nothing.
    pub fn exclude(&mut self, path: &str) -> bool {
        fn hide(fields: &mut [Field], path: &str, in_struct: bool) -> bool {
            let shown = fields.iter().filter(|field| field.is_shown()).count();
            let is_live = |field: &&mut Field| matches!(field.role, Role::Column | Role::Excluded);
            fields.iter_mut().filter(is_live).any(|field| match path.strip_prefix(&field.name) {
                Some("") if in_struct && (shown > 1 || !field.is_shown()) => {
                    field.role = Role::Excluded;
                    true
                }
                Some(rest) => rest.strip_prefix('.').is_some_and(|rest| {
                    hide(&mut field.children, rest, field.kind == Kind::Struct)
                }),
                None => false,
            })
        }
        hide(&mut self.fields, path, true)
    }
}

/// Calls `visit` on every field of a tree, whatever its role, parents first.
pub(super) fn each_mut(fields: &mut [Field], visit: &mut impl FnMut(&mut Field)) {
    for field in fields {
        visit(field);
        each_mut(&mut field.children, visit);
    }
}
