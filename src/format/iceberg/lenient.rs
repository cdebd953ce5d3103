//! Parts of a metadata file that may be malformed without making the table unreadable.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

/// A part that is an error only if something uses it, such as a schema that no snapshot has.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Lenient<T> {
    Valid(T),
    /// This is written back as it was read.
    Malformed(Value),
}

impl<T> Lenient<T> {
    pub fn valid(&self) -> Option<&T> {
        match self {
            Self::Valid(part) => Some(part),
            Self::Malformed(_) => None,
        }
    }
}

/// An absent part counts as malformed.
impl<T> Default for Lenient<T> {
    fn default() -> Self {
        Self::Malformed(Value::Null)
    }
}

/// For `deserialize_with`: treats a member of the wrong type as if it were absent.
pub fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: DeserializeOwned + Default,
{
    Ok(serde_json::from_value(Value::deserialize(deserializer)?).unwrap_or_default())
}
