//! A table's name in a catalog.

use std::fmt;

use crate::error::{Error, Result};

pub const DEFAULT_NAMESPACE: &str = "default";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct TableName {
    /// From the outermost level in.
    pub namespace: Vec<String>,
    pub table: String,
}

impl TableName {
    /// Parses `NS.TABLE` or `A.B.TABLE`. A table of `*` stands for `own_name`.
    pub fn parse(text: &str, own_name: &str) -> Result<Self> {
        let mut namespace: Vec<_> = text.split('.').map(str::to_owned).collect();
        let is_complete = namespace.len() > 1 && namespace.iter().all(|part| !part.is_empty());
        match namespace.pop().filter(|_| is_complete) {
            Some(table) if table == "*" => Ok(Self { namespace, table: own_name.to_owned() }),
            Some(table) => Ok(Self { namespace, table }),
            None => Err(Error::Usage(format!("{text} is no table name. Give NS.TABLE or NS.*"))),
        }
    }

    /// Parses the value of `--name`, for a table whose own name has these levels. `NS.**` stands for
    /// all of them below `NS`, and `**` for all of them alone.
    pub fn choose(text: &str, own: &Self) -> Result<Self> {
        if text == "**" && own.namespace.is_empty() {
            return Ok(Self { namespace: vec![DEFAULT_NAMESPACE.into()], ..own.clone() });
        }
        if text == "**" {
            return Ok(own.clone());
        }
        let mut name = Self::parse(text, &own.table)?;
        if text.ends_with(".**") {
            name.namespace.extend(own.namespace.iter().cloned());
            name.table.clone_from(&own.table);
        }
        Ok(name)
    }

    /// Whether a value of `--name` gives each table a name of its own.
    pub fn is_pattern(text: &str) -> bool {
        text == "**" || text.ends_with(".*") || text.ends_with(".**")
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.namespace.join("."), self.table)
    }
}
