//! What the driver asks of a sampler, and the small trait that is enough to be one.

use serde::{Deserialize, Serialize};

use crate::random::{ChainRng, Purpose, stream};

/// One chain's way of moving. Each chain gets its own clone.
///
/// Any `FnMut(&mut [f64], &mut ChainRng)` that is `Clone + Send + Sync` is one.
pub trait Sampler: Clone + Send + Sync {
    /// Moves `x` by one sweep, taking all randomness from `rng`.
    fn step(&mut self, x: &mut [f64], rng: &mut ChainRng);

    /// A sweep of the burn-in, in which the sampler may tune itself.
    fn adapt(&mut self, x: &mut [f64], rng: &mut ChainRng) {
        self.step(x, rng);
    }

    /// The same sweep as `adapt` or `step`, showing the state to `visit` after each update.
    #[doc(hidden)]
    fn trace(&mut self, x: &mut [f64], rng: &mut ChainRng, adapting: bool, mut visit: impl FnMut(&[f64])) {
        if adapting {
            self.adapt(x, rng)
        } else {
            self.step(x, rng)
        }
        visit(x);
    }

    /// The work done in [`Sampler::step`] so far, if the sampler counts it.
    fn effort(&self) -> Vec<Effort> {
        Vec::new()
    }
}

impl<F: FnMut(&mut [f64], &mut ChainRng) + Clone + Send + Sync> Sampler for F {
    fn step(&mut self, x: &mut [f64], rng: &mut ChainRng) {
        self(x, rng);
    }
}

/// The work of one kind of update, after the burn-in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effort {
    /// The variable that is updated, counted from 0; `None` for a move of all at once.
    pub variable: Option<usize>,
    /// How it is updated, such as "slice".
    pub method: String,
    /// How often it was updated.
    pub updates: u64,
    /// The points that were proposed.
    pub proposals: u64,
    /// The proposals that were accepted.
    pub accepted: u64,
    /// The evaluations of a density.
    pub evaluations: u64,
}

/// Starts chains, in groups that move together. A group's values are ordered by variable, then lane.
pub(crate) trait Kernel: Send + Sync {
    /// The most chains in a group. Groups are of a power of two, up to this.
    fn max_lanes(&self) -> usize;

    /// Starts the chains `first..first + lanes` at `starts`.
    fn start(&self, seed: u64, first: usize, lanes: usize, starts: &[f64]) -> Box<dyn Group + '_>;
}

/// Chains that move together. Their draws must not depend on how the sweeps are cut into calls.
pub(crate) trait Group {
    /// Makes sweeps that are not kept.
    fn burn_in(&mut self, sweeps: usize);

    /// Fills `out` with draws, one after another, making `thin` sweeps for each.
    fn sample(&mut self, thin: usize, out: &mut [f64]);

    /// Makes one sweep of a group of one chain, and returns its `watched` variables after each update.
    #[cfg(feature = "report")]
    fn trace(&mut self, is_burn_in: bool, watched: &[usize]) -> Vec<f64>;

    /// The work done since the burn-in.
    fn effort(&self) -> Vec<Effort> {
        Vec::new()
    }
}

/// A [`Sampler`] as a [`Kernel`], with one chain to a group.
pub(crate) struct OneByOne<S>(pub S);

impl<S: Sampler> Kernel for OneByOne<S> {
    fn max_lanes(&self) -> usize {
        1
    }

    fn start(&self, seed: u64, first: usize, _: usize, starts: &[f64]) -> Box<dyn Group + '_> {
        Box::new(Chain {
            sampler: self.0.clone(),
            x: starts.to_vec(),
            rng: stream(seed, first, Purpose::Step),
        })
    }
}

struct Chain<S> {
    sampler: S,
    x: Vec<f64>,
    rng: ChainRng,
}

impl<S: Sampler> Group for Chain<S> {
    fn burn_in(&mut self, sweeps: usize) {
        for _ in 0..sweeps {
            self.sampler.adapt(&mut self.x, &mut self.rng);
        }
    }

    fn sample(&mut self, thin: usize, out: &mut [f64]) {
        for draw in out.chunks_exact_mut(self.x.len()) {
            for _ in 0..thin {
                self.sampler.step(&mut self.x, &mut self.rng);
            }
            draw.copy_from_slice(&self.x);
        }
    }

    #[cfg(feature = "report")]
    fn trace(&mut self, is_burn_in: bool, watched: &[usize]) -> Vec<f64> {
        let mut rows = Vec::with_capacity(self.x.len() * watched.len());
        let visit = |x: &[f64]| rows.extend(watched.iter().map(|&i| x[i]));
        self.sampler.trace(&mut self.x, &mut self.rng, is_burn_in, visit);
        rows
    }

    fn effort(&self) -> Vec<Effort> {
        self.sampler.effort()
    }
}
