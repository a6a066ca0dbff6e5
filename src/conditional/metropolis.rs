//! The Metropolis rule, and the tuning of its step.

use crate::lanes::Real;
use crate::random::Streams;

/// The size of a random-walk step, in sds of the target.
#[derive(Clone)]
pub(crate) struct StepSize<R> {
    pub size: R,
    target_rate: f64,
    tunings: f64,
}

impl<R: Real> StepSize<R> {
    /// The best step for a Gaussian target, whose acceptance rate falls from 0.44 in one dimension
    /// to 0.234 in many (Gelman, Roberts and Gilks 1996).
    pub fn new(zero: R, dimensions: usize) -> Self {
        let d = dimensions as f64;
        Self { size: zero.like(2.38 / d.sqrt()), target_rate: 0.234 + 0.206 / d, tunings: 0.0 }
    }

    /// Whether to accept a move with this log ratio of densities; never if it is NaN.
    ///
    /// While it `is_adapting`, the size follows a Robbins-Monro recursion. Its gain starts low, since a
    /// step that follows the state closely pulls the chain away from its target.
    #[inline(always)]
    pub fn accepts(&mut self, log_ratio: R, is_adapting: bool, rng: &mut Streams<R>) -> R::Mask {
        let is_accepted = rng.happens(log_ratio);
        if is_adapting {
            self.tunings += 1.0;
            let surprise = log_ratio.like(1.0).only_if(is_accepted, 0.0) - self.target_rate;
            self.size *= surprise * (4.0 / (self.tunings + 100.0)) + 1.0;
        }
        is_accepted
    }
}
