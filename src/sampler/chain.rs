//! A sampler that moves one chain at a time, as a user writes it.

use super::kernel::{Failure, Group, Kernel, Start};
use crate::conditional::Effort;
use crate::random::ChainRng;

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
    /// The evaluations of the density.
    pub evaluations: u64,
    /// The evaluations of its gradient.
    pub gradients: u64,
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

/// A [`Chain`] whose sweep is a closure that can fail and report its work.
pub fn chain_from_fn(sweep: impl FnMut(&mut [f64], &mut ChainRng) -> Result<Step, Failure>) -> impl Chain {
    struct FromFn<F>(F);
    impl<F: FnMut(&mut [f64], &mut ChainRng) -> Result<Step, Failure>> Chain for FromFn<F> {
        fn step(&mut self, x: &mut [f64], rng: &mut ChainRng) -> Result<Step, Failure> {
            self.0(x, rng)
        }
    }
    FromFn(sweep)
}

/// A [`Sampler`] as a [`Kernel`], with the name of the method under which its work is counted.
pub(crate) struct OneByOne<S>(pub S, pub &'static str);

impl<S: Sampler> Kernel for OneByOne<S> {
    fn start<'a>(&'a self, start: Start<'a>) -> Result<Box<dyn Group + 'a>, Failure> {
        let (x, rng) = (start.x.clone(), start.rng());
        Ok(Box::new(Single { chain: self.0.init(start)?, x, rng, method: self.1, effort: None }))
    }
}

struct Single<C> {
    chain: C,
    x: Vec<f64>,
    rng: ChainRng,
    method: &'static str,
    /// There is none in the burn-in.
    effort: Option<Effort>,
}

impl<C: Chain> Group for Single<C> {
    fn sample(&mut self, thin: usize, out: &mut [f64]) -> Result<(), Failure> {
        let Self { chain, x, rng, effort, .. } = self;
        for draw in out.chunks_exact_mut(x.len()) {
            match effort {
                None => (0..thin).try_for_each(|_| chain.adapt(x, rng).map(drop))?,
                Some(effort) => {
                    let mut has_diverged = false;
                    for _ in 0..thin {
                        let Step { evaluations, gradients, accepted, diverged } = chain.step(x, rng)?;
                        effort.evaluations += evaluations;
                        effort.gradients += gradients;
                        effort.proposals += u64::from(accepted.is_some());
                        effort.accepted += u64::from(accepted == Some(true));
                        has_diverged |= diverged;
                    }
                    effort.updates += thin as u64;
                    effort.divergences += u64::from(has_diverged);
                }
            }
            draw.copy_from_slice(x);
        }
        Ok(())
    }

    fn end_burn_in(&mut self) {
        self.effort = Some(Effort { method: self.method.into(), ..Effort::default() });
    }

    fn effort(&self) -> Vec<Effort> {
        Vec::from_iter(
            self.effort
                .clone()
                .filter(|it| it.evaluations + it.gradients + it.proposals + it.divergences > 0),
        )
    }
}
