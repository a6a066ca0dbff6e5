//! Random-walk Metropolis in all variables at once.

use std::sync::Arc;

use super::metropolis::Step;
use super::update::Tally;
use super::{Effort, Kernel, OneByOne, Sampler, Update};
use crate::random::{ChainRng, normal};

/// The random-walk sampler for a target with this many variables.
///
/// `shift` moves a point by a step and returns the log of the move's Jacobian. It works in
/// coordinates of the target's choice: unbounded, and each with a conditional sd of about 1.
pub(crate) fn random_walk<T: Send + Sync + 'static>(
    target: Arc<T>,
    variables: usize,
    log_density: fn(&T, &[f64]) -> f64,
    shift: fn(&T, &mut [f64], &[f64]) -> f64,
) -> Box<dyn Kernel> {
    let shifted = Arc::clone(&target);
    Box::new(OneByOne(RandomWalk {
        log_density: move |x: &[f64]| log_density(&target, x),
        shift: move |x: &mut [f64], step: &[f64]| shift(&shifted, x, step),
        step: Step::new(variables),
        height: None,
        noise: vec![0.0; variables],
        proposal: vec![0.0; variables],
        tally: Tally::default(),
    }))
}

#[derive(Clone)]
struct RandomWalk<D, S> {
    log_density: D,
    shift: S,
    step: Step,
    /// The log density where the chain is.
    height: Option<f64>,
    noise: Vec<f64>,
    proposal: Vec<f64>,
    tally: Tally,
}

impl<D: Fn(&[f64]) -> f64, S: Fn(&mut [f64], &[f64]) -> f64> RandomWalk<D, S> {
    /// Makes one proposal, and returns whether it was accepted.
    fn try_move(&mut self, x: &mut [f64], adapting: bool, rng: &mut ChainRng) -> bool {
        let height = *self.height.get_or_insert_with(|| (self.log_density)(x));
        self.noise.fill_with(|| self.step.size * normal(rng));
        self.proposal.copy_from_slice(x);
        let log_jacobian = (self.shift)(&mut self.proposal, &self.noise);
        let proposed = (self.log_density)(&self.proposal);
        let accepted = self.step.accepts(proposed - height + log_jacobian, adapting, rng);
        if accepted {
            x.copy_from_slice(&self.proposal);
            self.height = Some(proposed);
        }
        accepted
    }
}

impl<D, S> Sampler for RandomWalk<D, S>
where
    D: Fn(&[f64]) -> f64 + Clone + Send + Sync,
    S: Fn(&mut [f64], &[f64]) -> f64 + Clone + Send + Sync,
{
    fn step(&mut self, x: &mut [f64], rng: &mut ChainRng) {
        self.tally.accepted += u64::from(self.try_move(x, false, rng));
        self.tally.updates += 1;
    }

    fn adapt(&mut self, x: &mut [f64], rng: &mut ChainRng) {
        self.try_move(x, true, rng);
    }

    fn effort(&self) -> Vec<Effort> {
        let updates = self.tally.updates;
        vec![
            Tally { proposals: updates, evaluations: updates, ..self.tally }.effort(None, Update::Metropolis),
        ]
    }
}
