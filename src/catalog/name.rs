//! A table's name in a catalog.

use std::fmt;

use crate::error::{Error, Result};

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
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.namespace.join("."), self.table)
    }
}
