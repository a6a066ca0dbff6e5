//! Whole arrays at a time: a sampler that makes every chain in one call, and exact draws.

use rayon::prelude::*;

use super::Experiment;
use crate::driver::{Recorded, Recording, Schedule, chain_seed};
use crate::error::{Error, Result};
use crate::random::{Purpose, stream};
use crate::system::cancel::checkpoint;
use crate::system::memory;
use crate::text::count;

/// What is asked of a [batch sampler](super::DrawSource::batch).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Batch {
    /// The run that it is part of, which has the target.
    pub experiment: Experiment,
    /// Each chain's start, one after another.
    pub starts: Vec<f64>,
    /// The sweeps of each chain.
    pub sweeps: usize,
    /// The seed of all its randomness. It is below 2^31.
    pub seed: u32,
}

pub(super) type BatchSampler<'a> = dyn Fn(Batch) -> Result<Vec<f64>> + Send + Sync + 'a;

impl Experiment {
    /// Makes so many exact draws, one after another. Each depends only on the seed and its place.
    ///
    /// # Errors
    /// If the target has no exact posterior, or the draws would not fit in memory.
    pub fn exact_draws(&self, draws: usize, seed: u64) -> Result<Vec<f64>> {
        let none = || Error::Input("this target has no exact posterior".into());
        let (posterior, variables) = (self.target().posterior().ok_or_else(none)?, self.names().len());
        memory::check(8.0 * draws as f64 * variables as f64)
            .map_err(|cause| Error::Input(format!("making {} draws {cause}", count(draws as f64))))?;
        let mut rows = vec![0.0; draws * variables];
        // Each task of a cancelled job has to unwind, so they must not be too many.
        rows.par_chunks_mut(variables).enumerate().with_min_len(draws / 256).for_each(|(k, x)| {
            checkpoint();
            posterior.draw(&mut stream(seed, k, Purpose::Start), x);
        });
        Ok(rows)
    }

    pub(super) fn draw_batch(
        &self,
        sampler: &BatchSampler,
        schedule: &Schedule,
        recording: Recording,
    ) -> Result<Recorded> {
        let (chains, variables) = (recording.layout.chains, recording.names.len());
        let sweeps = schedule.sweeps(recording.layout.draws);
        // The sampler's own array is likely to be copied on its way here.
        memory::check(recording.bytes() + 16.0 * chains as f64 * sweeps as f64 * variables as f64).map_err(
            |cause| {
                Error::Input(format!("holding all {} sweeps of each chain {cause}", count(sweeps as f64)))
            },
        )?;
        let mut starts = vec![0.0; chains * variables];
        starts.par_chunks_mut(variables).enumerate().for_each(|(chain, x)| schedule.starts.fill(chain, x));
        let seed = chain_seed(schedule.starts.seed, 0);
        let rows = sampler(Batch { experiment: self.clone(), starts, sweeps, seed })?;
        if rows.len() != chains * sweeps * variables {
            return Err(Error::Program(format!(
                "the sampler returned {} values for {chains} chains of {sweeps} sweeps of {variables} variables",
                rows.len()
            )));
        }
        Ok(schedule.record_rows(&rows, recording))
    }
}
