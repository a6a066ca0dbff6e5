//! Slice sampling by stepping out and shrinking (Neal 2003, figures 3 and 5).

use super::{Counter, Form};
use crate::lanes::{Mask, Real, select};
use crate::random::Streams;

/// The most widths that the interval may span.
const MAX_WIDTHS: f64 = 1024.0;

/// The most proposals. By then the interval has shrunk to the current point, to within rounding.
const MAX_PROPOSALS: usize = 200;

/// The next point on the conditional's line, and whether one was found. `bulk` is about two sds.
#[inline(always)]
pub(super) fn update<R: Real>(
    conditional: &impl Form<R>,
    current: R,
    bulk: R,
    counter: &mut Counter,
    rng: &mut Streams<R>,
) -> (R, R::Mask) {
    let (level, width) = (conditional.log_density(current) - rng.exponential(), bulk * 2.0);
    let mut left = current - width * rng.uniform();
    let mut right = left + width;
    let mut evaluations = counter.chains();

    // Splitting the limit at random keeps the update reversible when the limit is reached.
    let steps_left = (rng.uniform() * MAX_WIDTHS).floor();
    let (mut goes_left, mut goes_right) = (steps_left.gt(0.0), steps_left.lt(MAX_WIDTHS - 1.0));
    let mut steps = 0.0;
    while (goes_left | goes_right).any() {
        evaluations += counter.count(goes_left) + counter.count(goes_right);
        // One chain need not look at an end that has stopped.
        if R::LANES > 1 || goes_left.any() {
            goes_left = goes_left & conditional.log_density(left).gt(level);
        }
        if R::LANES > 1 || goes_right.any() {
            goes_right = goes_right & conditional.log_density(right).gt(level);
        }
        (left, right) = (select(goes_left, left - width, left), select(goes_right, right + width, right));
        steps += 1.0;
        goes_left = goes_left & steps_left.gt(steps);
        goes_right = goes_right & steps_left.lt(MAX_WIDTHS - 1.0 - steps);
    }

    let (mut next, mut is_pending, mut proposals) = (current, current.mask(true), 0);
    for _ in 0..MAX_PROPOSALS {
        let proposal = left + (right - left) * rng.uniform_in(is_pending);
        proposals += counter.count(is_pending);
        next = select(is_pending, proposal, next);
        is_pending = is_pending & !conditional.log_density(proposal).ge(level);
        if !is_pending.any() {
            break;
        }
        let is_below = proposal.lt(current);
        (left, right) = (select(is_below, proposal, left), select(is_below, right, proposal));
    }
    counter.proposals += proposals;
    counter.evaluations += evaluations + proposals;
    (next, !is_pending)
}
