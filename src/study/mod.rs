//! A grid of runs, each replicated.
//!
//! ```
//! use gibbsbench::Config;
//! use gibbsbench::folder::Folder;
//! use gibbsbench::study::{Measure, Study};
//!
//! let study = Study::new(&Config::parse(
//!     "model.kind = 'gaussian'
//!      run = { chains = 4, draws = 500 }
//!      study = { replicates = 10, grid = { 'model.correlation' = [0.1, 0.9] } }",
//! )?)?;
//! let scratch = tempfile::tempdir()?;
//! let (record, _) = study.run(&Folder::new(scratch.path(), false, study.inputs()))?;
//! let ess = |cell: usize| record.cells[cell].rows[0].get(Measure::EssMean).unwrap().value;
//! assert!(ess(0) > 5.0 * ess(1));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cell;
mod entry;
mod grid;
mod journal;
mod measures;
mod overview;
mod plan;
mod record;
mod schedule;
mod shard;
mod slurm;
mod stored;
mod tables;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::Serialize;

use cell::{Cell, Maker};
use grid::Grid;
use journal::{Batch, Journal};
pub use plan::{Plan, PlannedCell};
pub use record::{Axis, CellRecord, Estimate, Measure, Row, StudyRecord, Truth, label};
use schedule::{Progress, Task, at_once};
pub use shard::Shard;
pub use slurm::{Slurm, Submission};
pub(crate) use tables::{CELLS, CHECKPOINTS, REPLICATES};

use crate::config::Config;
use crate::driver::Program;
use crate::error::{Error, Result};
use crate::experiment::Experiment;
use crate::folder::Folder;
use crate::text::count;

/// The most rows of the record: cells, times variables, times checkpoints.
const MAX_ROWS: usize = 200_000;

/// The memory that a row takes while the record is written or read, about.
const ROW_BYTES: f64 = 20_000.0;

/// A built-in run that took longer is not run again to check stored work.
const CHECK_SECONDS: f64 = 0.1;

/// A config with a `[study]`, of which every cell has been checked.
pub struct Study {
    grid: Grid,
    cells: Vec<Cell>,
    maker: Maker,
    progress: Progress,
}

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

impl Study {
    /// A study of the samplers that the config describes.
    ///
    /// # Errors
    /// If any cell is not valid; the message quotes the line at fault.
    pub fn new(config: &Config) -> Result<Self> {
        Self::with_program(config, None, false)
    }

    /// A study of an outside program, if there is one. For the claim, see [`Experiment::same_sampler`].
    ///
    /// # Errors
    /// As for [`Study::new`].
    pub fn with_program(config: &Config, program: Option<Program>, same_sampler: bool) -> Result<Self> {
        let maker = Maker { same_sampler: same_sampler && program.is_some(), program };
        let grid = Grid::new(config)?;
        let checkpoints = &grid.settings.checkpoints;
        let cell = |index| {
            let cell = grid.config(index).and_then(|config| Cell::new(index, &config, checkpoints, &maker));
            cell.map_err(|error| grid.blame(index, error))
        };
        // The first fault in the grid's order is reported, and ends the search soon.
        let (indexes, mut cells) = (Vec::from_iter(0..grid.cells()), Vec::new());
        for some in indexes.chunks(16 * rayon::current_num_threads()) {
            for checked in some.par_iter().copied().map(cell).collect::<Vec<_>>() {
                cells.push(checked?);
            }
        }

        let refuse = |key, cause: String| Err(config.locate(Error::setting(key, cause)));
        let draws = cells.iter().map(|cell| cell.draws).max().unwrap_or(0);
        if let Some(last) = checkpoints.last().filter(|&&last| last > draws) {
            return refuse(
                "study.checkpoints",
                format!("{last} is beyond the {draws} draws that a chain keeps"),
            );
        }
        let rows = cells.iter().map(|cell| cell.variables * cell.stages.len()).sum::<usize>() as f64;
        if rows > MAX_ROWS as f64 {
            let (rows, limit) = (count(rows), count(MAX_ROWS as f64));
            return refuse(
                "study",
                format!("cells x variables x checkpoints is {rows}; the limit is {limit}"),
            );
        }
        match crate::memory::check(rows * ROW_BYTES) {
            Ok(()) => Ok(Self { grid, cells, maker, progress: Progress::default() }),
            Err(cause) => refuse("study", format!("its record {cause}")),
        }
    }

    /// The config's name.
    pub fn name(&self) -> &str {
        self.grid.config.name()
    }

    /// `results/<name>`.
    pub fn default_path(&self) -> PathBuf {
        Path::new("results").join(self.name())
    }

    /// The files that were read: the config and the data of every cell.
    pub fn inputs(&self) -> Vec<PathBuf> {
        self.grid
            .config
            .path
            .iter()
            .chain(self.files().into_values().map(|file| &file.path))
            .cloned()
            .collect()
    }

    /// The updates of a variable made so far, and those to make, for another thread to watch.
    pub fn progress(&self) -> (u64, u64) {
        self.progress.updates()
    }

    /// Runs whatever the folder lacks, and writes the tables and the record.
    ///
    /// # Errors
    /// If the folder holds something else or cannot be written to, or a run fails. Finished runs are kept.
    pub fn run(&self, folder: &Folder) -> Result<(StudyRecord, Work)> {
        let (journal, work) = self.complete(folder, Shard::WHOLE)?;
        let record = self.record(Some(self.tabulate(&journal, folder)?));
        self.save(&record, folder)?;
        Ok((record, work))
    }

    /// Runs whatever the folder lacks of one share. Other shards may be writing to it meanwhile.
    ///
    /// # Errors
    /// As for [`Study::run`].
    pub fn run_shard(&self, folder: &Folder, shard: Shard) -> Result<Work> {
        self.complete(folder, shard).map(|(_, work)| work)
    }

    fn complete(&self, folder: &Folder, shard: Shard) -> Result<(Journal, Work)> {
        let shares = self.shares(shard);
        let mut journal = Journal::open(self.claim(folder)?.path(), &shares)?;
        let missing = |journal: &Journal| -> Vec<Task> {
            let gaps = shares.iter().map(|(cell, share)| (*cell, journal.missing(cell, share.clone())));
            gaps.flat_map(|(cell, gaps)| gaps.into_iter().map(move |gap| (cell, gap))).collect()
        };
        let runs = |tasks: &[Task]| tasks.iter().map(|(_, range)| range.len()).sum::<usize>();
        let stored = runs(&shares) - runs(&missing(&journal));
        if !self.still_gives(&journal, &shares)? {
            journal.set_aside()?;
        }
        let tasks = missing(&journal);
        let (ran, reused) = (runs(&tasks), runs(&shares) - runs(&tasks));
        self.execute(tasks, &mut journal)?;
        Ok((journal, Work { ran, reused, stale: stored - reused }))
    }

    /// Whether the sampler gives again one stored replicate from each file of work. An outside program,
    /// which could have changed for some settings only, must also give one of each cell.
    fn still_gives(&self, journal: &Journal, shares: &[Task]) -> Result<bool> {
        let (is_outside, mut files, mut checks) = (self.maker.program.is_some(), HashSet::new(), Vec::new());
        for (cell, share) in shares {
            for (k, mut batch) in journal.stored(cell, share.clone()).into_iter().enumerate() {
                if files.insert(batch.file) || (is_outside && k == 0) {
                    batch.replicates.end = batch.replicates.start + 1;
                    checks.push((*cell, batch));
                }
            }
        }
        let check = |(cell, batch): &(&Cell, Batch)| -> Result<bool> {
            let (stored, replicate) = (journal.read(cell, batch)?.remove(0), batch.replicates.start);
            if !is_outside && stored.seconds() > CHECK_SECONDS {
                return Ok(true);
            }
            let experiment = self.experiment(cell)?.replicate(cell.seed(replicate));
            Ok(self.entry(cell, &experiment, replicate)?.matches(&stored))
        };
        let largest = checks.iter().map(|(cell, _)| *cell).max_by(|a, b| a.memory.total_cmp(&b.memory));
        for some in checks.chunks(largest.map_or(1, at_once)) {
            if some.par_iter().map(check).collect::<Result<Vec<_>>>()?.contains(&false) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A shard's replicates of each cell. Cells that come to the same settings are run once.
    fn shares(&self, shard: Shard) -> Vec<Task<'_>> {
        let mut seen = HashSet::new();
        let distinct = self.cells.iter().filter(|cell| seen.insert(cell.id));
        distinct.enumerate().map(|(k, cell)| (cell, shard.share(k, self.replicates()))).collect()
    }

    fn replicates(&self) -> usize {
        self.grid.settings.replicates
    }

    fn experiment(&self, cell: &Cell) -> Result<Experiment> {
        cell.experiment(&self.grid.config(cell.index)?, &self.maker)
    }
}

impl std::fmt::Debug for Study {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Study").field("settings", &self.grid.settings).finish_non_exhaustive()
    }
}
