//! Deciding which stored work can be trusted, and doing the rest.

use std::collections::HashSet;

use rayon::prelude::*;
use serde::Serialize;

use super::cell::Cell;
use super::journal::{Batch, Journal, Task, WORK};
use super::schedule::{at_once, count_runs};
use super::{Shard, Study};
use crate::error::Result;
use crate::folder::Folder;

/// A built-in run that took longer is not run again to check stored work.
const CHECK_SECONDS: f64 = 0.1;

/// What one call did with the runs that were its share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Work {
    /// The runs that it made.
    pub ran: usize,
    /// The runs that were stored already.
    pub reused: usize,
    /// The stored runs that were set aside, because the sampler no longer gives them.
    pub stale: usize,
}

impl Study<'_> {
    /// Runs whatever a claimed folder lacks of a shard, and returns a journal that has all of it.
    pub(super) fn complete(&self, folder: &Folder, shard: Shard) -> Result<(Journal, Work)> {
        let shares = self.shares(shard);
        let mut journal = Journal::open(folder.inner(WORK)?.path(), &shares)?;
        let (total, mut tasks) = (count_runs(&shares), journal.missing(&shares));
        let stored = total - count_runs(&tasks);
        if !self.still_gives(&journal, &shares)? {
            journal.set_aside()?;
            tasks = journal.missing(&shares);
        }
        let (ran, reused) = (count_runs(&tasks), total - count_runs(&tasks));
        self.execute(tasks, &mut journal)?;
        Ok((journal, Work { ran, reused, stale: stored - reused }))
    }

    /// Whether the sampler gives again one stored replicate from each file of work. The user's own code,
    /// which could have changed for some settings only, must also give one of each cell.
    fn still_gives(&self, journal: &Journal, shares: &[Task]) -> Result<bool> {
        let is_outside = self.source.is_program() || self.code.is_some();
        let (mut files, mut checks) = (HashSet::new(), Vec::new());
        for (cell, share) in shares {
            for (k, batch) in journal.stored(cell, share.clone()).into_iter().enumerate() {
                if files.insert(batch.file) || (is_outside && k == 0) {
                    checks.push((*cell, batch));
                }
            }
        }
        let check = |(cell, batch): &(&Cell, Batch)| -> Result<bool> {
            let stored = match journal.first(cell, batch) {
                // Another shard has found it stale.
                Err(_) if journal.has_lost(batch) => return Ok(false),
                read => read?,
            };
            if !is_outside && stored.seconds() > CHECK_SECONDS {
                return Ok(true);
            }
            let experiment = self.experiment(cell)?.replicate(cell.seed(batch.replicates.start));
            Ok(self.replicate(cell, &experiment)?.matches(&stored))
        };
        let largest = checks.iter().map(|(cell, _)| *cell).max_by(|a, b| a.memory.total_cmp(&b.memory));
        for some in checks.chunks(largest.map_or(1, at_once)) {
            if some.par_iter().map(check).collect::<Result<Vec<_>>>()?.contains(&false) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
