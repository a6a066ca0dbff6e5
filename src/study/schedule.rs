//! Running the missing replicates on all threads, within memory.
//!
//! Each thread takes a cell of its own, so that a model is built once, and helps with another's when none
//! is left. A small run stays on its thread, where it fills the SIMD lanes and starts an outside program
//! only once. A large run, or one of the last few, is open to every idle thread.

use std::collections::{BTreeMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::Study;
use super::cell::Cell;
use super::journal::{Journal, Task};
use super::replicate::Replicate;
use crate::error::{Error, Result};
use crate::experiment::Experiment;
use crate::system::workers::Workers;
use crate::system::{cancel, memory};

/// A batch doubles until it takes this long, which bounds what a kill can lose.
const BATCH_TIME: Duration = Duration::from_millis(50);
const BATCH_BYTES: usize = 1 << 20;

/// The updates from which dividing a run among threads costs next to nothing.
const LARGE: f64 = 1e7;

pub(super) fn count_runs(tasks: &[Task]) -> usize {
    tasks.iter().map(|(_, range)| range.len()).sum()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// How far a study has come.
#[derive(Default)]
pub(super) struct Counts {
    done: f64,
    total: f64,
    /// Each thread's run, if it is one that may take long, and its updates.
    running: BTreeMap<usize, (Experiment, f64)>,
}

/// How many runs of a cell fit in memory at once, up to one for each thread.
pub(super) fn at_once(cell: &Cell) -> usize {
    let halved = std::iter::successors(Some(rayon::current_num_threads()), |runs| Some(runs / 2));
    let fits = |runs: &usize| memory::check(1.25 * cell.memory * *runs as f64).is_ok();
    halved.take_while(|&runs| runs > 1).find(fits).unwrap_or(1)
}

#[derive(Default)]
struct Queue<'a> {
    waiting: VecDeque<Task<'a>>,
    /// What is left of the task that each thread has begun.
    begun: BTreeMap<usize, Task<'a>>,
    runs: usize,
    /// The threads that may take work, as memory allows.
    at_once: usize,
}

impl<'a> Queue<'a> {
    /// A thread's next batch, of at most `most` runs of its cell, and whether other threads would be idle.
    fn take(&mut self, thread: usize, most: impl FnOnce(&Cell) -> usize) -> Option<(Task<'a>, bool)> {
        if thread >= self.at_once {
            return None;
        }
        let threads = rayon::current_num_threads();
        let own = self.begun.remove(&thread).or_else(|| self.waiting.pop_front());
        let (owner, (cell, mut range)) = own.map(|task| (thread, task)).or_else(|| {
            let (&busiest, _) = self.begun.iter().max_by_key(|(_, (_, range))| range.len())?;
            self.begun.remove_entry(&busiest)
        })?;
        let size = most(cell).min(BATCH_BYTES / Replicate::size(cell)).min(self.runs / (2 * threads)).max(1);
        if size < range.len() {
            self.begun.insert(owner, (cell, range.start + size..range.end));
            range.end = range.start + size;
        }
        self.runs -= range.len();
        Some(((cell, range), self.at_once.min(self.runs + 1) < threads))
    }
}

impl Study<'_> {
    /// The updates of a variable made so far, and those to make, for another thread to watch.
    pub fn progress(&self) -> (u64, u64) {
        let counts = lock(&self.counts);
        let part = |(experiment, updates): &(Experiment, f64)| {
            let (done, total) = experiment.progress().sweeps();
            updates * done as f64 / total.max(1) as f64
        };
        let done = counts.done + counts.running.values().map(part).sum::<f64>();
        (done.min(counts.total) as u64, counts.total as u64)
    }

    /// Runs the tasks, and stores each batch as it ends.
    pub(super) fn execute(&self, tasks: Vec<Task>, journal: &mut Journal) -> Result<()> {
        let total = tasks.iter().map(|(cell, range)| cell.updates() * range.len() as f64).sum();
        *lock(&self.counts) = Counts { total, ..Counts::default() };
        let mut phases = BTreeMap::<usize, Vec<Task>>::new();
        for same_cell in tasks.chunk_by(|a, b| a.0.index == b.0.index) {
            phases.entry(at_once(same_cell[0].0)).or_default().extend(same_cell.iter().cloned());
        }
        let journal = Mutex::new(journal);
        for (at_once, waiting) in phases.into_iter().rev() {
            let runs = count_runs(&waiting);
            let queue = Mutex::new(Queue { waiting: waiting.into(), begun: BTreeMap::new(), runs, at_once });
            let stop = |_: &Error| *lock(&queue) = Queue::default();
            let work =
                |at: rayon::BroadcastContext| self.work(at.index(), &queue, &journal).inspect_err(stop);
            rayon::broadcast(work).into_iter().collect::<Result<()>>()?;
        }
        Ok(())
    }

    fn work(&self, thread: usize, queue: &Mutex<Queue>, journal: &Mutex<&mut Journal>) -> Result<()> {
        let (threads, alone) = (rayon::current_num_threads(), Workers::new(Some(1), None)?);
        let (mut built, mut size) = (None::<(usize, Experiment)>, 1);
        loop {
            let is_built = |cell: &Cell| built.as_ref().is_some_and(|(index, _)| *index == cell.index);
            let next = lock(queue).take(thread, |cell| if is_built(cell) { size } else { 1 });
            let Some(((cell, replicates), has_idle)) = next else { return Ok(()) };
            let experiment = match built.take().filter(|(index, _)| *index == cell.index) {
                Some((_, experiment)) => experiment,
                None => self.experiment(cell)?,
            };
            let (clock, mut entries) = (Instant::now(), Vec::new());
            let mut run = || {
                replicates.clone().try_for_each(|replicate| {
                    let experiment = experiment.replicate(cell.seed(replicate));
                    if replicates.len() == 1 {
                        lock(&self.counts).running.insert(thread, (experiment.clone(), cell.updates()));
                    }
                    self.replicate(cell, &experiment).map(|entry| entry.write(&mut entries))
                })
            };
            let is_large = !self.source.is_program() && cell.updates() >= LARGE;
            let is_open = threads == 1 || has_idle || is_large;
            // A cancelled job unwinds, and the runs that it finished are to be stored too.
            let outcome = catch_unwind(AssertUnwindSafe(|| if is_open { run() } else { alone.install(run) }));
            if !entries.is_empty() {
                lock(journal).append(cell, replicates.start, &entries)?;
            }
            outcome.unwrap_or_else(|payload| resume_unwind(payload))?;
            size = if clock.elapsed() < BATCH_TIME { 2 * replicates.len() } else { replicates.len() };
            built = Some((cell.index, experiment));
            let mut counts = lock(&self.counts);
            counts.running.remove(&thread);
            counts.done += cell.updates() * replicates.len() as f64;
        }
    }

    /// Runs the replicate whose seed `experiment` has.
    pub(super) fn replicate(&self, cell: &Cell, experiment: &Experiment) -> Result<Replicate> {
        cancel::checkpoint();
        let seed = experiment.starts().seed;
        let place = || format!("in replicate {}, with seed {seed}", seed - cell.seed);
        let placed = |error| match error {
            Error::Program(text) => Error::Program(format!("{}\n{}", text.trim_end(), place())),
            other => other,
        };
        Replicate::run(experiment, &self.source, &cell.stages)
            .map_err(|error| self.grid.blame(cell.index, placed(error)))
    }
}
