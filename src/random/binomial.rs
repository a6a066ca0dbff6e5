//! Binomial variates.

use super::Streams;
use crate::lanes::{Mask, Real, compiled, exp, ln, ln_1p, ln_gamma, select};

/// The mean count below which inversion is the faster method.
const FEW: f64 = 30.0;

impl<R: Real> Streams<R> {
    /// The successes in `n` trials, each with chance `p`.
    #[inline(always)]
    pub fn binomial(&mut self, n: f64, p: R) -> R {
        compiled!(p, {
            let rarer = p.at_most(-p + 1.0);
            let (are_many, mut count) = ((rarer * n).ge(FEW), p);
            if !are_many.all() {
                count = invert(n, rarer, self.uniform_in(!are_many).only_if(!are_many, 0.0));
            }
            if are_many.any() {
                count = select(are_many, self.many(are_many, n, rarer.only_if(are_many, 0.5)), count);
            }
            select(p.gt(0.5), -count + n, count)
        })
    }

    /// Hörmann's (1993) transformed rejection with a squeeze, for `p` up to a half and a mean of 10 or more.
    #[inline(always)]
    fn many(&mut self, lanes: R::Mask, n: f64, p: R) -> R {
        let sd = (p * (-p + 1.0) * n).sqrt();
        let b = sd * 2.53 + 1.15;
        let (a, centre) = (b * 0.0248 + p * 0.01 - 0.0873, p * n + 0.5);
        let (height, squeeze) = ((b.recip() * 5.1 + 2.83) * sd, b.recip() * -4.2 + 0.92);
        let (mode, log_odds) = ((p * (n + 1.0)).floor(), ln(p / (-p + 1.0)));
        let at_mode = ln_gamma(mode + 1.0) + ln_gamma(-mode + (n + 1.0));
        self.first_accepted(
            lanes,
            #[inline(always)]
            |rng| {
                let (u, v) = (rng.uniform() - 0.5, rng.uniform());
                let edge = -u.abs() + 0.5;
                let (pull, is_sure) = (a / edge, edge.ge(0.07) & v.le(squeeze));
                let k = ((pull * 2.0 + b) * u + centre).floor();
                if is_sure.all() {
                    return (k, is_sure);
                }
                let kept = k.at_least(0.0).at_most(n);
                let log_ratio =
                    at_mode - ln_gamma(kept + 1.0) - ln_gamma(-kept + (n + 1.0)) + (k - mode) * log_odds;
                (k, is_sure | k.is(kept) & ln(v * height / (pull / edge + b)).le(log_ratio))
            },
        )
    }
}

/// The count at which the CDF passes `u`.
#[inline(always)]
fn invert<R: Real>(n: f64, p: R, mut u: R) -> R {
    let (mut mass, odds) = (exp(ln_1p(-p) * n), p / (-p + 1.0));
    let (mut count, mut k) = (p.like(0.0), 0.0);
    loop {
        // Rounding may leave a little of `u` when the mass has run out.
        let is_beyond = u.gt(mass) & mass.gt(1e-30);
        if !is_beyond.any() || k == n {
            return count;
        }
        count += p.like(1.0).only_if(is_beyond, 0.0);
        u -= mass;
        mass *= odds * ((n - k) / (k + 1.0));
        k += 1.0;
    }
}
