//! What a study would do, and about what it would cost.

use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::Value;

use super::cell::Cell;
use super::journal::{Journal, WORK};
use super::replicate::Replicate;
use super::schedule::{at_once, count_runs};
use super::{Shard, Study};
use crate::config::BurnIn;
use crate::error::Result;
use crate::folder::Folder;
use crate::system::workers::Workers;

/// The updates of a trial run.
const TRIAL: f64 = 5e5;

/// The time after which no more cells are tried.
const TRIAL_TIME: Duration = Duration::from_secs(3);

/// The bytes of a row of `replicates.csv`, about.
const ROW: usize = 400;

/// What a study has left to do.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Forecast {
    /// The keys that vary.
    pub keys: Vec<String>,
    /// The runs of each cell.
    pub replicates: usize,
    /// The runs that are not stored yet.
    pub runs: usize,
    /// The threads that the estimates are for.
    pub threads: usize,
    /// The time that those runs take, roughly. An outside program is not started, so this needs stored runs.
    pub seconds: Option<f64>,
    /// The most memory that runs take at once, in bytes.
    pub memory_bytes: f64,
    /// The size of the finished folder, roughly, in bytes.
    pub disk_bytes: f64,
    /// Each cell.
    pub cells: Vec<CellForecast>,
}

/// What a cell has left to do.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CellForecast {
    /// The value of each key.
    pub values: Vec<Value>,
    /// The chains of each run.
    pub chains: usize,
    /// The draws that each chain keeps.
    pub draws: usize,
    /// The model's variables.
    pub variables: usize,
    /// The runs that are not stored yet.
    pub runs: usize,
    /// The time of one run on one thread, roughly.
    pub seconds_per_run: Option<f64>,
    /// The memory of one run, in bytes.
    pub memory_bytes: f64,
}

impl Study<'_> {
    /// Counts the work that the folder lacks, and times short trial runs. Nothing is written.
    ///
    /// # Errors
    /// If the folder holds something else.
    pub fn forecast(&self, folder: &Folder, shard: Shard) -> Result<Forecast> {
        self.check(folder)?;
        let journal = Journal::open(&folder.path().join(WORK), &self.shares(Shard::WHOLE))?;
        let mut runs = vec![0; self.cells.len()];
        for (cell, share) in self.shares(shard) {
            runs[cell.index] = count_runs(&journal.missing(&[(cell, share)]));
        }
        let (threads, costs) = (rayon::current_num_threads(), self.costs(&journal)?);
        let planned = |cell: &Cell| CellForecast {
            values: self.grid.values(cell.index),
            chains: cell.shape.chains,
            draws: cell.shape.draws,
            variables: cell.variables,
            runs: runs[cell.index],
            seconds_per_run: costs[cell.index],
            memory_bytes: cell.memory,
        };
        let (cells, total) = (Vec::from_iter(self.cells.iter().map(planned)), runs.iter().sum());
        let seconds: Option<f64> = cells.iter().map(|it| Some(it.seconds_per_run? * it.runs as f64)).sum();
        let memory = |cell: &Cell| cell.memory * at_once(cell).min(total) as f64;
        let disk =
            |cell: &Cell| (Replicate::size(cell) + ROW * cell.variables) as f64 * self.replicates() as f64;
        Ok(Forecast {
            keys: self.grid.names(),
            replicates: self.replicates(),
            runs: total,
            threads,
            seconds: seconds.map(|seconds| seconds / threads as f64),
            memory_bytes: self.cells.iter().map(memory).fold(0.0, f64::max),
            disk_bytes: self.cells.iter().map(disk).sum(),
            cells,
        })
    }

    /// The seconds of one run of each cell. Cells that are not timed are taken to cost the same for each
    /// update as those that are.
    fn costs(&self, journal: &Journal) -> Result<Vec<Option<f64>>> {
        let (alone, clock) = (Workers::new(Some(1), None)?, Instant::now());
        let (mut costs, mut order) = (vec![None; self.cells.len()], Vec::from_iter(&self.cells));
        // Seeds are hashes, so the cells that are tried are spread over the grid.
        order.sort_by_key(|cell| cell.seed);
        let (mut seconds, mut updates) = (0.0, 0.0);
        for cell in order {
            let cost = if self.source.is_program() || self.source.made().is_some() {
                let Some(batch) = journal.stored(cell, 0..self.replicates()).pop() else { continue };
                journal.first(cell, &batch)?.seconds()
            } else if updates == 0.0 || clock.elapsed() < TRIAL_TIME {
                alone.install(|| self.trial(cell))?
            } else {
                break;
            };
            (seconds, updates) = (seconds + cost, updates + cell.updates());
            costs[cell.index] = Some(cost);
        }
        let guess = |cell: &Cell| (updates > 0.0).then(|| cell.updates() * seconds / updates);
        Ok(self.cells.iter().map(|cell| costs[cell.index].or(guess(cell))).collect())
    }

    /// Times a small run without burn-in, and scales it up.
    fn trial(&self, cell: &Cell) -> Result<f64> {
        let (whole, series) = (cell.shape, (TRIAL / cell.variables as f64) as usize);
        let chains = whole.chains.min((series / whole.draws).max(16));
        let draws = whole.draws.min((series / chains).max(8));
        let small = self.experiment(cell)?.replicate(cell.seed).adjusted(|settings| {
            let run = &mut settings.run;
            (run.chains, run.draws, run.thin, run.burn_in) = (chains, draws, 1, BurnIn::Sweeps(0));
            (run.superchains, run.ensemble) = (None, None);
        })?;
        let scaled = |&stage: &usize| (stage as f64 / whole.draws as f64 * draws as f64).ceil() as usize;
        let stages = Vec::from_iter(cell.stages.iter().map(scaled));
        // The first run also works out the theory, which later ones share.
        Replicate::run(&small, &self.source, &stages)?;
        let timed = Replicate::run(&small, &self.source, &stages)?;
        let (sampling, sweeps) =
            (timed.whole().sampling_seconds, (cell.burn_in + whole.draws * whole.thin) as f64);
        let seconds = sampling * sweeps + (timed.seconds() - sampling) * whole.draws as f64;
        Ok(seconds * whole.chains as f64 / (chains * draws) as f64)
    }
}
