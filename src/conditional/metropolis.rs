//! The Metropolis rule, and the tuning of its step.

use libm::exp;
use rand::RngExt;
use rand_distr::Exp1;

use crate::random::ChainRng;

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
