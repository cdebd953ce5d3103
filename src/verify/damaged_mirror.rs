//! Tells a damaged mirror from one that cannot be reached.

use crate::error::{Error, Result};
use crate::report::{Aspect, Verification};

/// Records a missing or corrupt file of the mirror as a difference, once, and returns `None`. Any
/// other error is passed on, since it says nothing about the mirror.
pub fn record_damage<T>(outcome: Result<T>, found: &mut Verification) -> Result<Option<T>> {
    let difference = match outcome {
        Err(Error::Missing(file)) => Aspect::Metadata.of_file(&file, "is missing from the mirror"),
        Err(error) if error.is_damage() => Aspect::Metadata.differs(error.to_string()),
        other => return other.map(Some),
    };
    if found.differences.iter().all(|known| known.message != difference.message) {
        found.add(difference);
    }
    Ok(None)
}
