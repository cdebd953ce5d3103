//! Splitting a lake's tables among processes.

use std::str::FromStr;

/// One of several parts into which tables are split. Parsed from `I/N`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    index: u64,
    count: u64,
}

impl Shard {
    /// Whether `source` belongs to this shard. All processes and releases must agree on that, so
    /// the hash function must never change.
    pub(crate) fn holds(self, source: &str) -> bool {
        twox_hash::XxHash3_64::oneshot(source.as_bytes()) % self.count == self.index
    }
}

impl std::fmt::Display for Shard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected I/N, with I from 0 to N-1";
        let (index, count) = text.split_once('/').ok_or(EXPECTED)?;
        match (index.parse(), count.parse()) {
            (Ok(index), Ok(count)) if index < count => Ok(Self { index, count }),
            _ => Err(EXPECTED),
        }
    }
}
