//! Pólya-gamma variates (Polson, Scott and Windle 2013).

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, PI};

use super::Streams;
use crate::lanes::{Real, compiled, exp, select};

impl<R: Real> Streams<R> {
    /// A draw of `PG(1, tilt)`.
    ///
    /// Four times it is when a Brownian motion with drift `tilt / 2` first leaves -1 to 1. The proposal is when it
    /// first reaches 1, an inverse Gaussian (Michael, Schucany and Haas 1976), and at least half are accepted.
    #[inline(always)]
    pub fn polya_gamma(&mut self, tilt: R) -> R {
        compiled!(tilt, {
            let drift = tilt.abs() * 0.5;
            let time = self.first_accepted(
                tilt.mask(true),
                #[inline(always)]
                |rng| {
                    let y = rng.normal().square();
                    let early = (drift + (y + (y * (y + drift * 4.0)).sqrt()) * 0.5).recip();
                    let is_early = (rng.uniform() * (drift * early + 1.0)).lt(1.0);
                    let time = select(is_early, early, (drift.square() * early).recip());
                    (time, rng.uniform().lt(chance(time)))
                },
            );
            time * 0.25
        })
    }
}

/// The chance that the motion has not been at -1, when it first reaches 1 at this time. On each side of `2 / pi`,
/// three terms of one of the series in Devroye (2009) give it to rounding.
#[inline(always)]
fn chance<R: Real>(time: R) -> R {
    let (is_short, rate, scaled) = (time.lt(FRAC_2_PI), time.recip(), time * FRAC_PI_2);
    let q = exp(select(is_short, rate * -4.0, time * -(PI * PI)));
    let factor = scaled * scaled.sqrt() * exp(rate * 0.5 - time * (PI * PI / 8.0));
    (q * (q * q * 5.0 - 3.0) + 1.0) * factor.only_if(!is_short, 1.0)
}

#[cfg(test)]
mod tests {
    use crate::numeric::normal::{cdf, log_cdf};
    use crate::numeric::tails::Tails;
    use crate::random::tests::{assert_follows, variate};

    /// By the method of images, the CDF is an alternating sum of those of inverse Gaussians.
    #[test]
    fn is_exact_at_any_tilt() {
        variate!(PolyaGamma(tilt), |scale, rng| rng.polya_gamma(scale * tilt));
        for tilt in [0.0, 1e-9, -0.7, 3.0, 40.0, 1e6f64] {
            let (z, below) = (tilt.abs() / 2.0, |z: f64, x: f64, n: i32| {
                let level = f64::from(2 * n + 1);
                let image = (2.0 * z * f64::from(n + 1) + log_cdf(-(z * x + level) / x.sqrt())).exp();
                (-1f64).powi(n) * ((z * (1.0 - level)).exp() * cdf((z * x - level) / x.sqrt()) + image)
            });
            let tails =
                |x| Tails::at((1.0 + (-2.0 * z).exp()) * (0..40).map(|n| below(z, 4.0 * x, n)).sum::<f64>());
            assert_follows(&PolyaGamma { tilt }, tails, &format!("PG(1, {tilt})"));
        }
    }
}
