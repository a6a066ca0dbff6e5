//! Random-walk Metropolis in all variables at once.

use std::sync::Arc;

use super::metropolis::Step;
use super::update::Tally;
use super::{Effort, Kernel, OneByOne, Sampler, Update};
use crate::random::{ChainRng, normal};

/// A density, with coordinates to walk in: unbounded, and each with a conditional sd of about 1.
pub(crate) trait Walk: Send + Sync + 'static {
    /// The log of the joint density, up to a constant; minus infinity outside the support.
    fn log_density(&self, x: &[f64]) -> f64;

    /// Moves `x` by `step` in those coordinates, and returns the log of the move's Jacobian.
    fn shift(&self, x: &mut [f64], step: &[f64]) -> f64;
}

/// The random-walk sampler for a target with this many variables.
pub(crate) fn random_walk(target: Arc<impl Walk>, variables: usize) -> Box<dyn Kernel> {
    Box::new(OneByOne(RandomWalk {
        target,
        step: Step::new(variables),
        height: None,
        noise: vec![0.0; variables],
        proposal: vec![0.0; variables],
        tally: Tally::default(),
    }))
}

#[derive(Clone)]
struct RandomWalk {
    target: Arc<dyn Walk>,
    step: Step,
    /// The log density where the chain is.
    height: Option<f64>,
    noise: Vec<f64>,
    proposal: Vec<f64>,
    tally: Tally,
}

impl RandomWalk {
    /// Makes one proposal, and returns whether it was accepted.
    fn try_move(&mut self, x: &mut [f64], adapting: bool, rng: &mut ChainRng) -> bool {
        let height = *self.height.get_or_insert_with(|| self.target.log_density(x));
        self.noise.fill_with(|| self.step.size * normal(rng));
        self.proposal.copy_from_slice(x);
        let log_jacobian = self.target.shift(&mut self.proposal, &self.noise);
        let proposed = self.target.log_density(&self.proposal);
        let accepted = self.step.accepts(proposed - height + log_jacobian, adapting, rng);
        if accepted {
            x.copy_from_slice(&self.proposal);
            self.height = Some(proposed);
        }
        accepted
    }
}

impl Sampler for RandomWalk {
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
