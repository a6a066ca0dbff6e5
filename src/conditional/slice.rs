//! Slice sampling by stepping out and shrinking (Neal 2003, figures 3 and 5).

use rand::RngExt;
use rand_distr::Exp1;

use super::{Conditional, Effort};
use crate::random::{ChainRng, uniform};

/// The most widths that the interval may span.
const MAX_WIDTHS: u32 = 1024;

/// The most proposals. By then the interval has shrunk to the current point, to within rounding.
const MAX_PROPOSALS: usize = 200;

/// The next point on the conditional's line, or `None` to stay at `current`.
pub(super) fn update(
    conditional: &impl Conditional,
    current: f64,
    effort: &mut Effort,
    rng: &mut ChainRng,
) -> Option<f64> {
    let level = effort.evaluate(conditional, current) - rng.sample::<f64, _>(Exp1);
    let [low, high] = conditional.bulk();
    let width = 2.0 * (high - low);

    let mut left = current - width * uniform(rng);
    let mut right = left + width;
    // Splitting the limit at random keeps the update reversible when the limit is reached.
    let steps_left = rng.random_range(0..MAX_WIDTHS);
    for (end, step, steps) in
        [(&mut left, -width, steps_left), (&mut right, width, MAX_WIDTHS - 1 - steps_left)]
    {
        for _ in 0..steps {
            if effort.evaluate(conditional, *end) > level { *end += step } else { break }
        }
    }

    for _ in 0..MAX_PROPOSALS {
        let proposal = left + (right - left) * uniform(rng);
        effort.proposals += 1;
        if effort.evaluate(conditional, proposal) >= level {
            return Some(proposal);
        }
        if proposal < current { left = proposal } else { right = proposal }
    }
    None
}
