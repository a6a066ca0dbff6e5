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
mod resume;
mod schedule;
mod shard;
mod slurm;
mod stored;
mod tables;
mod truth;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use cell::{Cell, Maker};
use grid::Grid;
#[doc(hidden)]
pub use plan::{Plan, PlannedCell};
#[cfg(feature = "report")]
pub(crate) use record::label;
pub use record::{Axis, CellRecord, Estimate, Measure, Row, StudyRecord, Truth};
pub use resume::Work;
use schedule::{Progress, Task};
pub use shard::Shard;
#[doc(hidden)]
pub use slurm::{Slurm, Submission};

use crate::config::Config;
use crate::driver::Program;
use crate::error::{Error, Result};
use crate::experiment::Experiment;
use crate::folder::{Folder, Lock};
use crate::record::CONFIG;
use crate::text::count;

/// The most rows of the record: cells, times variables, times checkpoints.
const MAX_ROWS: usize = 200_000;

/// The memory that a row takes while the record is written or read, about.
const ROW_BYTES: f64 = 20_000.0;

/// A config with a `[study]`, of which every cell has been checked.
pub struct Study {
    grid: Grid,
    cells: Vec<Cell>,
    maker: Maker,
    progress: Progress,
}

impl Study {
    /// A study of the samplers that the config describes.
    ///
    /// # Errors
    /// If any cell is not valid; the message quotes the line at fault.
    pub fn new(config: &Config) -> Result<Self> {
        Self::with_program(config, None, false)
    }

    /// A study of an outside program, if there is one. For the claim, see [`DrawSource::same_sampler`](crate::DrawSource::same_sampler).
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
        let refuse = |key, cause: String| Err(config.locate(Error::setting(key, cause)));
        // The first fault in the grid's order is reported, and ends the search soon.
        let (indexes, mut cells, mut rows) = (Vec::from_iter(0..grid.cells()), Vec::new(), 0);
        for some in indexes.chunks(16 * rayon::current_num_threads()) {
            for checked in some.par_iter().copied().map(cell).collect::<Vec<_>>() {
                let cell = checked?;
                rows += cell.variables * cell.stages.len();
                cells.push(cell);
            }
            if rows > MAX_ROWS {
                let [rows, seen, limit] = [rows, cells.len(), MAX_ROWS].map(|number| count(number as f64));
                let cause = format!("cells x variables x checkpoints is {rows} by cell {seen}");
                return refuse("study", format!("{cause}; the limit is {limit}"));
            }
        }

        let draws = cells.iter().map(|cell| cell.draws).max().unwrap_or(0);
        if let Some(last) = checkpoints.last().filter(|&&last| last > draws) {
            return refuse(
                "study.checkpoints",
                format!("{last} is beyond the {draws} draws that a chain keeps"),
            );
        }
        match crate::system::memory::check(rows as f64 * ROW_BYTES) {
            Ok(()) => Ok(Self { grid, cells, maker, progress: Progress::default() }),
            Err(cause) => refuse("study", format!("its record {cause}")),
        }
    }

    /// The config's name.
    pub fn name(&self) -> &str {
        self.grid.config.name()
    }

    /// `results/<name>`.
    #[doc(hidden)]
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
    #[doc(hidden)]
    pub fn progress(&self) -> (u64, u64) {
        self.progress.updates()
    }

    /// Makes the folder, and keeps out all but this study and its shards. Running does so too, so this is for
    /// writing more afterwards.
    ///
    /// # Errors
    /// If another job is writing to the folder, or it cannot be written to.
    pub fn lock(&self, folder: &Folder) -> Result<Lock> {
        folder
            .clone()
            .for_job(serde_json::json!([self.config_text(), self.maker.source()]).to_string())
            .lock()
    }

    /// Runs whatever the folder lacks, and writes the tables and the record.
    ///
    /// # Errors
    /// If the folder holds something else or cannot be written to, or a run fails. Finished runs are kept.
    pub fn run(&self, folder: &Folder) -> Result<(StudyRecord, Work)> {
        let _lock = self.claim(folder)?;
        let (journal, work) = self.complete(folder, Shard::WHOLE)?;
        // The user may have edited it while the study ran.
        folder.check_copy(CONFIG, self.config_text().as_bytes())?;
        folder.discard_report()?;
        let record = self.record(Some(self.tabulate(&journal, folder)?));
        self.save(&record, folder)?;
        Ok((record, work))
    }

    /// Runs whatever the folder lacks of one share. Other shards may be writing to it meanwhile.
    ///
    /// # Errors
    /// As for [`Study::run`].
    pub fn run_shard(&self, folder: &Folder, shard: Shard) -> Result<Work> {
        let _lock = self.claim(folder)?;
        self.complete(folder, shard).map(|(_, work)| work)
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
