//! The only sampling loop: threads, burn-in and thinning.

mod accumulator;
mod digest;
mod program;
mod progress;
mod rows;
mod sink;

use std::ops::Range;

use rayon::prelude::*;

pub(crate) use digest::digest;
pub use program::Program;
pub(crate) use program::chain_seed;
pub use progress::Progress;
pub(crate) use progress::Reporter;
pub(crate) use rows::{Expected, read_rows};
pub(crate) use sink::{Recorded, Recording, Subsample};
use sink::{Recorder, Share, Sink};

use crate::conditional::{Effort, add_effort};
use crate::draws::Draws;
use crate::error::{Error, Result};
use crate::numeric::aligned_zeros;
use crate::sampler::{Failure, Kernel, Start};
use crate::system::cancel::checkpoint;
use crate::target::Starts;

/// Values per block: enough to pay for a call, and few enough to stay in cache.
const BLOCK: usize = 16_384;

/// The most sweeps in a block of several draws, so that a heavily thinned run still reports and stops soon.
const LONGEST_BLOCK: usize = 1 << 16;

/// Sweeps of the burn-in between reports of progress.
const BURN_IN_PIECE: usize = 1024;

/// How to run the chains.
#[derive(Clone, Copy)]
pub(crate) struct Schedule<'a> {
    /// The `[model]` table with its data, for a sampler that is not built in.
    pub model: &'a serde_json::Value,
    pub starts: Starts<'a>,
    pub burn_in: usize,
    pub thin: usize,
    pub progress: &'a Progress,
}

impl Schedule<'_> {
    /// The sweeps of one chain.
    pub fn sweeps(&self, draws: usize) -> usize {
        self.burn_in + draws * self.thin
    }
}

/// Runs the chains on all threads.
pub(crate) fn sample(kernel: &dyn Kernel, schedule: &Schedule, recording: Recording) -> Result<Recorded> {
    let chains = recording.layout.chains;
    let sweeps = (chains as u64).saturating_mul(schedule.sweeps(recording.layout.draws) as u64);
    schedule.progress.start(sweeps);
    let lanes = kernel.max_lanes();
    let is_cheap = lanes > 1 && schedule.starts.target.as_gaussian().is_some();
    let is_tiny = is_cheap && sweeps.saturating_mul(recording.names.len() as u64) < 50_000;
    let threads = if is_tiny { 1 } else { rayon::current_num_threads() };
    // Threads take full groups as they come free or, if those are too few to even out, equal shares.
    let are_many = lanes == 1 || chains >= 4 * lanes * threads;
    let size =
        if are_many { lanes * chains.div_ceil(lanes * threads * 32) } else { chains.div_ceil(threads) };
    let (mut sink, lanes) = (Sink::new(recording), lanes.min(size.next_power_of_two()));
    let shares = sink.shares(size);
    let efforts =
        shares.into_par_iter().with_max_len(1).map(|share| sample_share(kernel, schedule, lanes, share));
    let effort = efforts.try_reduce(Vec::new, |total, more| Ok(add_effort(total, more)))?;
    Ok(sink.finish(effort))
}

/// Cuts chains into groups, each of which fills at least three quarters of a power of two of lanes.
fn groups(Range { mut start, end }: Range<usize>, most_lanes: usize) -> impl Iterator<Item = (usize, usize)> {
    std::iter::from_fn(move || {
        let (first, left) = (start, (end - start).min(most_lanes));
        let lanes = left.next_power_of_two();
        start += if 4 * left >= 3 * lanes { left } else { lanes / 2 };
        (left > 0).then_some((first, start - first))
    })
}

fn sample_share(
    kernel: &dyn Kernel,
    schedule: &Schedule,
    most_lanes: usize,
    mut share: Share,
) -> Result<Vec<Effort>> {
    let (variables, draws) = (share.recording.names.len(), share.recording.layout.draws);
    let block_rows = block_rows(variables * most_lanes, draws).min(LONGEST_BLOCK.div_ceil(schedule.thin));
    let mut block = aligned_zeros(block_rows * variables * most_lanes);
    let mut reporter = Reporter::new(schedule.progress);
    let mut effort = Vec::new();
    let Schedule { model, starts, burn_in, .. } = *schedule;
    for (first, chains) in groups(share.chains.clone(), most_lanes) {
        let lanes = chains.next_power_of_two();
        let width = variables * lanes;
        let (mut x, one) = (vec![0.0; width], &mut block[..variables]);
        for lane in 0..lanes {
            starts.fill(first + lane, one);
            set_column(&mut x, lane, lanes, one);
        }
        let start = Start { model, chains, burn_in, ..Start::new(starts.target, starts.seed, first, x) };
        let failed =
            |cause: Failure| Error::Program(format!("the sampler failed in chain {}: {cause}", first + 1));
        let mut group = kernel.start(start).map_err(failed)?;
        for sweeps in pieces(burn_in, BURN_IN_PIECE) {
            checkpoint();
            group.sample(sweeps, &mut block[..width]).map_err(failed)?;
            reporter.add(chains * sweeps);
        }
        group.end_burn_in();
        let mut recorder = Recorder::new(share.recording, first, lanes);
        for rows in pieces(draws, block_rows) {
            checkpoint();
            group.sample(schedule.thin, &mut block[..rows * width]).map_err(failed)?;
            recorder.record(&mut share, &block[..rows * width]);
            reporter.add(chains * rows * schedule.thin);
        }
        effort = add_effort(effort, group.effort());
    }
    Ok(effort)
}

/// Passes the variables at `places`, of draws that were made elsewhere, through the same sums and picks.
pub(crate) fn replay(draws: &Draws, places: &[usize], recording: Recording) -> Recorded {
    let variables = places.len();
    let block_rows = block_rows(variables, draws.draws());
    let mut sink = Sink::new(recording);
    sink.shares(draws.chains().div_ceil(32 * rayon::current_num_threads())).into_par_iter().for_each(
        |mut share| {
            let mut block = vec![0.0; block_rows * variables];
            for chain in share.chains.clone() {
                let mut recorder = Recorder::new(share.recording, chain, 1);
                for (index, rows) in pieces(draws.draws(), block_rows).enumerate() {
                    for (variable, &place) in places.iter().enumerate() {
                        let values = &draws.chain(place, chain)[index * block_rows..][..rows];
                        set_column(&mut block, variable, variables, values);
                    }
                    recorder.record(&mut share, &block[..rows * variables]);
                }
            }
        },
    );
    sink.finish(Vec::new())
}

/// Writes `values` down one of the `width` columns of `rows`.
fn set_column(rows: &mut [f64], column: usize, width: usize, values: &[f64]) {
    rows[column..].iter_mut().step_by(width).zip(values).for_each(|(slot, value)| *slot = *value);
}

/// The rows in a block, of `draws` rows that each hold `width` values.
fn block_rows(width: usize, draws: usize) -> usize {
    (BLOCK / width).max(8).min(draws)
}

/// `total`, cut into pieces of at most `size`.
fn pieces(total: usize, size: usize) -> impl Iterator<Item = usize> {
    (0..total).step_by(size).map(move |done| size.min(total - done))
}
