//! Gamma and beta variates (Marsaglia and Tsang 2000).

use super::Streams;
use super::streams::MAX_PROPOSALS;
use crate::lanes::{Mask, Real, compiled, exp, ln, ln_of_normal, select};

impl<R: Real> Streams<R> {
    /// A gamma draw with rate 1. The shape must be positive.
    #[inline(always)]
    pub fn gamma(&mut self, shape: R) -> R {
        let (draw, log_factor) = self.split_gamma(shape);
        if shape.lt(1.0).any() { draw * exp(log_factor) } else { draw }
    }

    /// The log of a gamma draw, which stays finite where the draw would underflow.
    #[inline(always)]
    pub fn log_gamma(&mut self, shape: R) -> R {
        let (draw, log_factor) = self.split_gamma(shape);
        ln(draw) + log_factor
    }

    /// A beta draw and 1 less it, of which the smaller has full precision.
    #[inline(always)]
    pub fn beta(&mut self, a: R, b: R) -> (R, R) {
        compiled!(a, {
            let ((mut x, log_x), (mut y, log_y)) = (self.split_gamma(a), self.split_gamma(b));
            if a.at_most(b).lt(1.0).any() {
                let (is_less, factor) = (log_x.lt(log_y), exp(-(log_x - log_y).abs()));
                (x, y) = (x * factor.only_if(is_less, 1.0), y * factor.only_if(!is_less, 1.0));
            }
            let smaller = x.at_most(y) / (x + y);
            (select(x.lt(y), smaller, -smaller + 1.0), select(x.lt(y), -smaller + 1.0, smaller))
        })
    }

    /// A gamma draw as `g e^s`. From a shape of 1, `s` is 0. Below that the draw is `G(a + 1) U^(1/a)`.
    #[inline(always)]
    fn split_gamma(&mut self, shape: R) -> (R, R) {
        compiled!(shape, {
            let is_small = shape.lt(1.0);
            let d = select(is_small, shape + 1.0, shape) - 1.0 / 3.0;
            let (method, z, u) = (Cubed { d, c: (d * 9.0).sqrt().recip() }, self.normal(), self.uniform());
            let (proposal, is_sure) = method.propose(z, u);
            let draw = if is_sure.all() {
                proposal
            } else {
                Cubed { d: d.detached(), c: method.c.detached() }
                    .settle(z.detached(), u.detached(), self)
                    .detached()
            };
            if !is_small.any() {
                return (draw, shape.like(0.0));
            }
            (draw, (-self.exponential_in(is_small) / shape).only_if(is_small, 0.0))
        })
    }
}

/// The proposal `d (1 + c z)^3`, for a normal `z`.
#[derive(Clone, Copy)]
struct Cubed<R> {
    d: R,
    c: R,
}

impl<R: Real> Cubed<R> {
    /// The proposal, and whether the uniform `u` is sure to accept it.
    ///
    /// With `t = c z`, the log of the chance of acceptance is `-3 d` times the integral of `s^3 / (1 + s)` from 0 to
    /// `t`. So the chance of refusal is below `z^4 / (108 d min(1, 1 + t))`, and only just: logs are seldom needed.
    #[inline(always)]
    fn propose(self, z: R, u: R) -> (R, R::Mask) {
        let root = z * self.c + 1.0;
        (self.d * root * root.square(), (z * z).square().lt(u * self.d * 108.0 * root.at_most(1.0)))
    }

    /// Tests a proposal in full, and makes others where it is refused.
    #[cold]
    #[inline(never)]
    fn settle(self, mut z: R, mut u: R, rng: &mut Streams<R>) -> R {
        compiled!(z, {
            for _ in 0..MAX_PROPOSALS {
                let (draw, is_sure) = self.propose(z, u);
                if is_sure.all() {
                    return draw;
                }
                let log_chance = z * z * 0.5 + self.d * (ln_of_normal(draw.abs() / self.d) + 1.0) - draw;
                // A shape that is not a number refuses nothing, and gives NaN.
                let is_refused = !is_sure & (draw.le(0.0) | ln_of_normal(-u + 1.0).ge(log_chance));
                if !is_refused.any() {
                    return draw;
                }
                let fresh = rng.only(
                    is_refused,
                    #[inline(always)]
                    |rng| (rng.normal(), rng.uniform()),
                );
                (z, u) = (select(is_refused, fresh.0, z), select(is_refused, fresh.1, u));
            }
            self.propose(z, u).0
        })
    }
}
