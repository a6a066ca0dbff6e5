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
//!
//! [`Study::with`] takes any other [`DrawSource`], and [`Study::with_target`] a target of your own too:
//!
//! ```
//! # use gibbsbench::{ChainRng, Config, DrawSource, folder::Folder, study::{Measure, Study}};
//! # use rand::RngExt;
//! let config = Config::parse("model.kind = 'gaussian'\nrun.draws = 100\nstudy.replicates = 5")?;
//! let uniform = |x: &mut [f64], rng: &mut ChainRng| x.fill_with(|| rng.random());
//! let study = Study::with(&config, DrawSource::sampler(uniform))?;
//! # let scratch = tempfile::tempdir()?;
//! let (record, _) = study.run(&Folder::new(scratch.path(), false, study.inputs()))?;
//! assert_eq!(record.cells[0].rows[0].get(Measure::FailRate).unwrap().value, 1.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cell;
mod forecast;
mod grid;
mod journal;
mod measures;
mod outcome;
mod overview;
mod record;
mod replicate;
mod resume;
mod schedule;
mod shard;
mod stored;
mod tables;
mod truth;

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use cell::Cell;
pub use forecast::{CellForecast, Forecast};
use grid::Grid;
use journal::Task;
#[cfg(feature = "report")]
pub(crate) use record::label;
pub use record::{Axis, CellRecord, Measure, Measured, Row, StudyRecord, Truth};
pub use resume::Work;
use schedule::Counts;
pub use shard::Shard;
pub(crate) use tables::column_outcome;

use crate::config::Config;
use crate::error::{Error, Result};
use crate::experiment::DrawSource;
use crate::folder::{Folder, Lock};
use crate::record::{CONFIG, Source};
use crate::target::Target;
use crate::text::count;

/// The most rows of the record: cells, times variables, times checkpoints.
const MAX_ROWS: usize = 200_000;

/// The memory that a row takes while the record is written or read, about.
const ROW_BYTES: f64 = 20_000.0;

/// A config with a `[study]`, of which every cell has been checked.
pub struct Study<'a> {
    grid: Grid,
    source: DrawSource<'a>,
    own_target: Option<Arc<dyn Target>>,
    /// What stands for the user's Rust code and draws, which no setting describes.
    code: Option<String>,
    cells: Vec<Cell>,
    counts: Mutex<Counts>,
}

impl<'a> Study<'a> {
    /// A study of the samplers that the config describes.
    ///
    /// # Errors
    /// If any cell is not valid; the message quotes the line at fault.
    pub fn new(config: &Config) -> Result<Self> {
        Self::with(config, DrawSource::default())
    }

    /// A study of any source. Draws that are already made are judged in each cell.
    ///
    /// # Errors
    /// As for [`Study::new`], or if draws that are already made are to have more than one replicate.
    pub fn with(config: &Config, source: DrawSource<'a>) -> Result<Self> {
        Self::on(None, config, source)
    }

    /// The same on a target of your own. With no exact posterior, it has only the measures that need none.
    ///
    /// # Errors
    /// As for [`Study::with`].
    pub fn with_target(target: impl Target, config: &Config, source: DrawSource<'a>) -> Result<Self> {
        Self::on(Some(Arc::new(target)), config, source)
    }

    fn on(own_target: Option<Arc<dyn Target>>, config: &Config, source: DrawSource<'a>) -> Result<Self> {
        let (grid, counts) = (Grid::new(config)?, Mutex::default());
        let is_described = matches!(source.describe(), Source::BuiltIn | Source::Program { .. });
        let code =
            (own_target.is_some() || !is_described).then(|| RandomState::new().hash_one(()).to_string());
        let study = Self { grid, source, own_target, code, cells: Vec::new(), counts };
        Ok(Self { cells: study.check_cells()?, ..study })
    }

    /// Names the version of your Rust sampler or target, so that stored work under that name is reused.
    ///
    /// Code cannot be hashed, so without this a study reuses only what this very value ran. Shards in
    /// several processes need it. Give a new name whenever the code, or any data that it holds, changes.
    pub fn code_version(mut self, version: &str) -> Self {
        self.cells.iter_mut().for_each(|cell| cell.id = cell::id(&cell.identity, Some(version)));
        Self { code: Some(version.into()), ..self }
    }

    fn check_cells(&self) -> Result<Vec<Cell>> {
        let (grid, checkpoints) = (&self.grid, &self.grid.settings.checkpoints);
        let cell = |index| self.cell(index).map_err(|error| grid.blame(index, error));
        let refuse = |key, cause: String| Err(grid.config.locate(Error::setting(key, cause)));
        if self.source.made().is_some() && self.replicates() > 1 {
            let cause = format!("must be 1 for draws that are already made, not {}", self.replicates());
            return refuse("study.replicates", cause);
        }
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

        let draws = cells.iter().map(|cell| cell.shape.draws).max().unwrap_or(0);
        if let Some(last) = checkpoints.last().filter(|&&last| last > draws) {
            let cause = format!("{last} is beyond the {draws} draws that a chain keeps");
            return refuse("study.checkpoints", cause);
        }
        match crate::system::memory::check(rows as f64 * ROW_BYTES) {
            Ok(()) => Ok(cells),
            Err(cause) => refuse("study", format!("its record {cause}")),
        }
    }

    /// The config's name.
    pub fn name(&self) -> &str {
        self.grid.config.name()
    }

    /// The files that were read: the config and the data of every cell.
    pub fn inputs(&self) -> Vec<PathBuf> {
        let data = self.files().into_values().map(|file| &file.path);
        self.grid.config.path.iter().chain(data).cloned().collect()
    }

    /// Makes the folder, and keeps out all but this study and its shards. Running does so too, so this is for
    /// writing more afterwards.
    ///
    /// # Errors
    /// If another job is writing to the folder, or it cannot be written to.
    pub fn lock(&self, folder: &Folder) -> Result<Lock> {
        let job = serde_json::json!([self.config_text(), self.source.describe(), self.code]);
        folder.clone().for_job(job.to_string()).lock()
    }

    /// Runs whatever the folder lacks, and writes the tables and the record.
    ///
    /// # Errors
    /// If the folder holds something else or cannot be written to, or a run fails. Finished runs are kept,
    /// as they are when it is [cancelled](crate::Cancel).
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
}

impl std::fmt::Debug for Study<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Study").field("settings", &self.grid.settings).finish_non_exhaustive()
    }
}
