//! Dividing a study among processes.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use crate::error::{Error, Result};

const MAX_SHARDS: usize = 1_000_000;

/// One of some equal shares of a study, written `I/N` with `I` counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// All of a study.
    pub const WHOLE: Self = Self { index: 1, count: 1 };

    /// Share `index` of `count`.
    ///
    /// # Errors
    /// Unless `1 <= index <= count <= 1,000,000`.
    pub fn new(index: usize, count: usize) -> Result<Self> {
        match count {
            1..=MAX_SHARDS if (1..=count).contains(&index) => Ok(Self { index, count }),
            1..=MAX_SHARDS => Err(Error::Input(format!("the shard must be from 1 to {count}, not {index}"))),
            _ => Err(Error::Input(format!("there must be from 1 to {MAX_SHARDS} shards, not {count}"))),
        }
    }

    /// Its replicates of a cell. Every shard has a part of every cell, since cells differ in cost, and the
    /// parts rotate from cell to cell, since they differ in size.
    pub(super) fn share(self, cell: usize, replicates: usize) -> Range<usize> {
        let turn = (self.index - 1 + cell) % self.count;
        let edge = |turn: usize| (replicates as u64 * turn as u64 / self.count as u64) as usize;
        edge(turn)..edge(turn + 1)
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once('/').map(|(index, count)| (index.trim().parse(), count.trim().parse())) {
            Some((Ok(index), Ok(count))) => Self::new(index, count),
            _ => Err(Error::Input("expected I/N, such as 1/4".into())),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_cover_each_replicate_once_and_share_evenly() {
        for (count, replicates) in
            (1..12).flat_map(|count| (1..30).map(move |replicates| (count, replicates)))
        {
            let shards = || (1..=count).map(|index| Shard { index, count });
            for cell in 0..count {
                let mut all: Vec<_> = shards().flat_map(|shard| shard.share(cell, replicates)).collect();
                all.sort_unstable();
                assert_eq!(all, Vec::from_iter(0..replicates));
            }
            let runs =
                |shard: Shard| (0..count).map(|cell| shard.share(cell, replicates).len()).sum::<usize>();
            assert!(shards().all(|shard| runs(shard) == replicates));
        }
    }
}
