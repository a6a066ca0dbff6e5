//! What the driver asks of any sampler.

use std::sync::Arc;

use crate::conditional::Effort;
use crate::target::Target;

/// Why a sampler cannot go on: any error, or a message.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// What all the chains of a run share.
#[derive(Clone, Copy)]
pub(crate) struct Launch<'a> {
    pub seed: u64,
    pub target: &'a Arc<dyn Target>,
    /// The `[model]` table with its data, for a sampler that is not built in.
    pub model: &'a serde_json::Value,
}

/// Starts chains, in groups that move together. A group's values are ordered by variable, then lane.
pub(crate) trait Kernel: Send + Sync {
    /// The most chains in a group. Groups are of a power of two, up to this.
    fn max_lanes(&self) -> usize {
        1
    }

    /// Starts as many chains, from number `first`, as `starts` has lanes.
    fn start<'a>(
        &'a self,
        launch: Launch<'a>,
        first: usize,
        starts: &[f64],
    ) -> Result<Box<dyn Group + 'a>, Failure>;
}

/// Chains that move together. Their draws must not depend on how the sweeps are cut into calls.
pub(crate) trait Group {
    /// Makes sweeps that are not kept.
    fn burn_in(&mut self, sweeps: usize) -> Result<(), Failure>;

    /// Fills `out` with draws, one after another, making `thin` sweeps for each.
    fn sample(&mut self, thin: usize, out: &mut [f64]) -> Result<(), Failure>;

    /// Makes one sweep of a group of one chain, and returns its `watched` variables after each update.
    #[cfg(feature = "report")]
    fn trace(&mut self, is_burn_in: bool, watched: &[usize]) -> Vec<f64>;

    /// The work done since the burn-in.
    fn effort(&self) -> Vec<Effort> {
        Vec::new()
    }
}
