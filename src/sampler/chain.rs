//! A sampler that moves one chain at a time, as a user writes it.

use std::sync::Arc;

use rand::Rng;

use super::kernel::{Failure, Group, Kernel, Launch};
use crate::conditional::Effort;
use crate::random::{ChainRng, Purpose, stream};
use crate::target::Target;

/// An algorithm, which starts chains.
///
/// Any `FnMut(&mut [f64], &mut ChainRng)` that is `Clone + Send + Sync` is one: each chain gets a clone,
/// and a call is a sweep. Implement the trait for chains that tune themselves, can fail or count their work.
pub trait Sampler: Send + Sync {
    /// Sets up one chain, which then stays on this thread.
    ///
    /// # Errors
    /// Whatever keeps it from starting. That ends the run.
    fn init<'a>(&'a self, start: Start<'a>) -> Result<impl Chain + 'a, Failure>;
}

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
    /// The config's `[model]` table, with its defaults and its data.
    pub model: &'a serde_json::Value,
}

/// One chain's state, beside its position.
pub trait Chain {
    /// Moves `x` by one sweep.
    ///
    /// # Errors
    /// Whatever keeps it from going on. That ends the run.
    fn step(&mut self, x: &mut [f64], rng: &mut ChainRng) -> Result<Step, Failure>;

    /// A sweep of the burn-in, in which the chain may tune itself.
    ///
    /// # Errors
    /// As for [`Chain::step`].
    fn adapt(&mut self, x: &mut [f64], rng: &mut ChainRng) -> Result<Step, Failure> {
        self.step(x, rng)
    }
}

/// What a sweep reports. By default, nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Step {
    /// The evaluations of the density, with or without its gradient.
    pub evaluations: u64,
    /// Whether its proposal was accepted, if it made one.
    pub accepted: Option<bool>,
    /// Whether its trajectory diverged.
    pub diverged: bool,
}

impl<F: FnMut(&mut [f64], &mut ChainRng) + Clone + Send + Sync> Sampler for F {
    fn init<'a>(&'a self, _: Start<'a>) -> Result<impl Chain + 'a, Failure> {
        Ok(self.clone())
    }
}

impl<F: FnMut(&mut [f64], &mut ChainRng)> Chain for F {
    fn step(&mut self, x: &mut [f64], rng: &mut ChainRng) -> Result<Step, Failure> {
        self(x, rng);
        Ok(Step::default())
    }
}

/// A [`Sampler`] as a [`Kernel`], with the name of the method under which its work is counted.
pub(crate) struct OneByOne<S>(pub S, pub &'static str);

impl<S: Sampler> Kernel for OneByOne<S> {
    fn start<'a>(
        &'a self,
        launch: Launch<'a>,
        first: usize,
        starts: &[f64],
    ) -> Result<Box<dyn Group + 'a>, Failure> {
        let (Launch { target, model, .. }, x) = (launch, starts.to_vec());
        let seed = stream(launch.seed, first, Purpose::Sampler).next_u64();
        Ok(Box::new(Single {
            chain: self.0.init(Start { chain: first, seed, x: x.clone(), target, model })?,
            x,
            rng: stream(launch.seed, first, Purpose::Step),
            effort: Effort { method: self.1.into(), ..Effort::default() },
        }))
    }
}

struct Single<C> {
    chain: C,
    x: Vec<f64>,
    rng: ChainRng,
    effort: Effort,
}

impl<C: Chain> Group for Single<C> {
    fn burn_in(&mut self, sweeps: usize) -> Result<(), Failure> {
        (0..sweeps).try_for_each(|_| self.chain.adapt(&mut self.x, &mut self.rng).map(drop))
    }

    fn sample(&mut self, thin: usize, out: &mut [f64]) -> Result<(), Failure> {
        self.effort.updates += (out.len() / self.x.len() * thin) as u64;
        for draw in out.chunks_exact_mut(self.x.len()) {
            for _ in 0..thin {
                let Step { evaluations, accepted, diverged } = self.chain.step(&mut self.x, &mut self.rng)?;
                self.effort.evaluations += evaluations;
                self.effort.proposals += u64::from(accepted.is_some());
                self.effort.accepted += u64::from(accepted == Some(true));
                self.effort.divergences += u64::from(diverged);
            }
            draw.copy_from_slice(&self.x);
        }
        Ok(())
    }

    #[cfg(feature = "report")]
    fn trace(&mut self, is_burn_in: bool, watched: &[usize]) -> Vec<f64> {
        // Only built-in chains are traced, and they do not fail.
        let _ = if is_burn_in { self.burn_in(1) } else { self.sample(1, &mut self.x.clone()) };
        watched.iter().map(|&i| self.x[i]).collect()
    }

    fn effort(&self) -> Vec<Effort> {
        let Effort { evaluations, proposals, divergences, .. } = self.effort;
        Vec::from_iter((evaluations + proposals + divergences > 0).then(|| self.effort.clone()))
    }
}
