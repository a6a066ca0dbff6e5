//! Truncated normal variates, however far out or narrow (Robert 1995).

use super::Streams;
use crate::lanes::{Real, compiled, exp_m1, ln_1p, select};

impl<R: Real> Streams<R> {
    /// A standard normal draw between two bounds, either of which may be infinite.
    ///
    /// Where they hold most of the normal, that is the proposal. Elsewhere it is an exponential between them.
    /// Each is accepted more often than not.
    #[inline(always)]
    pub fn truncated_normal(&mut self, lower: R, upper: R) -> R {
        compiled!(lower, {
            let is_mirrored = upper.lt(-lower);
            let (low, high) = (select(is_mirrored, -upper, lower), select(is_mirrored, -lower, upper));
            let is_central = low.lt(-0.1) & (high - low).gt(2.5);
            let best_rate = (low + (low.square() + 4.0).sqrt()) * 0.5;
            let rate = best_rate.at_most((low + high) * 0.5).at_least(1e-9).only_if(!is_central, 1.0);
            let share = exp_m1((rate * (low - high)).at_least(-700.0));
            let draw = self.first_accepted(
                low.mask(true),
                #[inline(always)]
                |rng| {
                    let (normal, far) = (rng.normal(), low - ln_1p(rng.uniform() * share) / rate);
                    let is_inside = normal.gt(low) & normal.lt(high);
                    let is_near = (far - rate).square().lt(rng.exponential() * 2.0);
                    (select(is_central, normal, far), is_central & is_inside | !is_central & is_near)
                },
            );
            select(is_mirrored, -draw, draw)
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::numeric::normal::log_cdf;
    use crate::numeric::tails::Tails;
    use crate::random::tests::{assert_follows, variate};

    #[test]
    fn is_exact_in_the_middle_and_far_out() {
        variate!(Between(low, high), |scale, rng| rng.truncated_normal(scale * low, scale * high));
        const ANY: f64 = f64::INFINITY;
        let one_sided = [(-ANY, ANY), (-0.11, ANY), (-0.09, ANY), (8.0, ANY), (-ANY, -1e4), (-ANY, 3.0)];
        for (low, high) in
            one_sided.into_iter().chain([(-1.2, 1.2), (-2.0, 0.6), (0.5, 0.501), (-40.1, -40.0)])
        {
            let lower_tails = |low: f64, high: f64, x: f64| {
                let between =
                    |a: f64, b: f64| (log_cdf(b) - log_cdf(high)).exp() * -(log_cdf(a) - log_cdf(b)).exp_m1();
                Tails {
                    below: between(low, x) / between(low, high),
                    above: between(x, high) / between(low, high),
                }
            };
            let tails = |x: f64| match low > 0.0 {
                true => lower_tails(-high, -low, -x).mirrored(),
                false => lower_tails(low, high, x),
            };
            assert_follows(&Between { low, high }, tails, &format!("normal from {low} to {high}"));
        }
    }
}
