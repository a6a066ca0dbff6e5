//! What the driver asks of any sampler.

use std::sync::Arc;

use rand::Rng;

use crate::conditional::Effort;
use crate::random::{ChainRng, Purpose, stream};
use crate::target::Target;

/// Why a sampler cannot go on: any error, or a message.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// What a chain is told when it starts.
#[derive(Clone)]
#[non_exhaustive]
pub struct Start<'a> {
    /// Its number, counted from 0.
    pub chain: usize,
    /// A seed of its own, for a sampler that cannot use a [`ChainRng`].
    pub seed: u64,
    /// Where it starts.
    pub x: Vec<f64>,
    /// What it samples.
    pub target: &'a Arc<dyn Target>,
    /// The sweeps that it may tune itself in.
    pub burn_in: usize,
    /// The config's `[model]` table, with its defaults and its data.
    pub model: &'a serde_json::Value,
    pub(crate) run_seed: u64,
    /// The chains in the group. `x` has a lane for each, and more up to a power of two.
    pub(crate) chains: usize,
}

impl<'a> Start<'a> {
    /// The start of a chain or, if `x` has several lanes, of the group that begins with it.
    pub(crate) fn new(target: &'a Arc<dyn Target>, run_seed: u64, chain: usize, x: Vec<f64>) -> Self {
        let seed = stream(run_seed, chain, Purpose::Sampler).next_u64();
        Self { chain, seed, x, target, model: &serde_json::Value::Null, run_seed, chains: 1, burn_in: 0 }
    }

    pub(super) fn lanes(&self) -> usize {
        self.chains.next_power_of_two()
    }

    /// The chain's own generator.
    pub(super) fn rng(&self) -> ChainRng {
        stream(self.run_seed, self.chain, Purpose::Step)
    }
}

/// Starts chains, in groups that move together. A group's values are ordered by variable, then lane.
pub(crate) trait Kernel: Send + Sync {
    /// The most chains in a group. Groups are of a power of two, up to this.
    fn max_lanes(&self) -> usize {
        1
    }

    /// Starts as many chains as `start.x` has lanes, in their burn-in.
    fn start<'a>(&'a self, start: Start<'a>) -> Result<Box<dyn Group + 'a>, Failure>;
}

/// Chains that move together. Their draws must not depend on how the sweeps are cut into calls.
pub(crate) trait Group {
    /// Fills `out` with draws, one after another, making `thin` sweeps for each.
    fn sample(&mut self, thin: usize, out: &mut [f64]) -> Result<(), Failure>;

    /// Stops tuning, and starts counting the work.
    fn end_burn_in(&mut self) {}

    /// Makes one draw of a group of one chain, and returns its `watched` variables after each update.
    #[cfg(feature = "report")]
    fn trace(&mut self, out: &mut [f64], watched: &[usize]) -> Vec<f64> {
        self.sample(1, out).map(|()| watched.iter().map(|&i| out[i]).collect()).unwrap_or_default()
    }

    /// The work done since the burn-in.
    fn effort(&self) -> Vec<Effort> {
        Vec::new()
    }
}
