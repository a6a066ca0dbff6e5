//! The Metropolis rule, the tuning of its step, and its use on one conditional.

use libm::exp;
use rand::RngExt;
use rand_distr::Exp1;

use super::{Conditional, Effort};
use crate::random::{ChainRng, normal};

/// The size of a random-walk step, in sds of the target.
#[derive(Clone)]
pub(crate) struct StepSize {
    pub size: f64,
    target_rate: f64,
    tunings: f64,
}

impl StepSize {
    /// The best step for a Gaussian target, whose acceptance rate falls from 0.44 in one dimension
    /// to 0.234 in many (Gelman, Roberts and Gilks 1996).
    pub fn new(dimensions: usize) -> Self {
        let d = dimensions as f64;
        Self { size: 2.38 / d.sqrt(), target_rate: 0.234 + 0.206 / d, tunings: 0.0 }
    }

    /// Whether to accept a move with this log ratio of densities; never if it is NaN.
    ///
    /// While `adapting`, the size follows a Robbins-Monro recursion. Its gain starts low, since a
    /// step that follows the state closely pulls the chain away from its target.
    pub fn accepts(&mut self, log_ratio: f64, adapting: bool, rng: &mut ChainRng) -> bool {
        let accepted = log_ratio > -rng.sample::<f64, _>(Exp1);
        if adapting {
            self.tunings += 1.0;
            self.size *= exp(4.0 / (self.tunings + 100.0) * (f64::from(accepted) - self.target_rate));
        }
        accepted
    }
}

/// The next point on the conditional's line, or `None` to stay at `current`.
pub(super) fn update(
    conditional: &impl Conditional,
    current: f64,
    step: &mut StepSize,
    adapting: bool,
    effort: &mut Effort,
    rng: &mut ChainRng,
) -> Option<f64> {
    let [low, high] = conditional.bulk();
    let proposal = current + step.size * 0.5 * (high - low) * normal(rng);
    effort.proposals += 1;
    let log_ratio = effort.evaluate(conditional, proposal) - effort.evaluate(conditional, current);
    step.accepts(log_ratio, adapting, rng).then_some(proposal)
}
