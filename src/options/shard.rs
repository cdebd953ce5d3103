//! Splitting a lake's tables among processes.

use std::str::FromStr;

/// One of several parts into which tables are split. Parsed from `I/N`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    index: u64,
    count: u64,
}

impl Shard {
    /// Every process and release must agree on this, so the hash never changes.
    pub(crate) fn holds(self, source: &str) -> bool {
        twox_hash::XxHash3_64::oneshot(source.as_bytes()) % self.count == self.index
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text
            .split_once('/')
            .and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        let shard = numbers
            .map(|(index, count)| Self { index, count })
            .filter(|shard| shard.index < shard.count);
        shard.ok_or("expected I/N, with I from 0 to N-1")
    }
}
