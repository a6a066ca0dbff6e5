//! Both tails of the gamma, beta and Student-t distributions, each to full relative accuracy.
//!
//! statrs gives one tail, takes time in proportion to the root of a gamma's shape, and is wrong
//! for beta shapes above 1e5.

use libm::{exp, lgamma, log, log1p};

use super::normal;

/// The probabilities of being at most a value, and of being above it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Tails {
    pub below: f64,
    pub above: f64,
}

impl Tails {
    /// The tails at the `p` quantile.
    pub fn at(p: f64) -> Self {
        Self { below: p, above: 1.0 - p }
    }

    /// The tails of the negated variable.
    pub fn mirrored(self) -> Self {
        Self { below: self.above, above: self.below }
    }

    /// Of a standard normal.
    pub fn normal(z: f64) -> Self {
        let outer = Self::at(normal::cdf(-z.abs()));
        if z < 0.0 { outer } else { outer.mirrored() }
    }

    /// Of a gamma with rate 1.
    pub fn gamma(shape: f64, x: f64) -> Self {
        if !(x > 0.0 && x.is_finite() && shape > 0.0) {
            return Self::at(f64::from(x > 0.0));
        }
        if shape > 500.0 {
            return Self::large_gamma(shape, x);
        }
        let factor = exp(shape * log(x) - x - lgamma(shape));
        if x < shape + 4.0 {
            // DLMF 8.7.1. The terms fall faster than a geometric series.
            let (mut term, mut sum, mut k) = (1.0, 1.0, shape);
            while term > TOLERANCE * sum {
                k += 1.0;
                term *= x / k;
                sum += term;
            }
            return Self::at((factor * sum / shape).min(1.0));
        }
        // Legendre's continued fraction.
        let fraction = continued_fraction(x + 1.0 - shape, |k| (k * (shape - k), x + 1.0 - shape + 2.0 * k));
        Self::at(factor / fraction).mirrored()
    }

    /// Two terms of Temme's uniform expansion (DLMF 8.12), good to 2e-10 from a shape of 500.
    fn large_gamma(shape: f64, x: f64) -> Self {
        let d = (x - shape) / shape;
        let eta = (2.0 * (d - log1p(d))).max(0.0).sqrt().copysign(d);
        let (c0, c1) = if eta.abs() < 0.01 {
            (-1.0 / 3.0 + eta * (1.0 / 12.0 - eta * 2.0 / 135.0), -1.0 / 540.0 - eta / 288.0)
        } else {
            (1.0 / d - 1.0 / eta, 1.0 / (eta * eta * eta) - (1.0 / (d * d) + 1.0 / d + 1.0 / 12.0) / d)
        };
        let z = eta * shape.sqrt();
        let (tails, rest) = (Self::normal(z), normal::density(z) * (c0 + c1 / shape) / shape.sqrt());
        Self { below: (tails.below - rest).max(0.0), above: (tails.above + rest).max(0.0) }
    }

    /// Of a beta at `x`, where `y` is `1 - x` without its rounding error.
    pub fn beta(a: f64, b: f64, x: f64, y: f64) -> Self {
        if !(x > 0.0 && y > 0.0) {
            return Self::at(f64::from(x > 0.0));
        }
        let (ln_x, ln_y) = if x < y { (log(x), log1p(-x)) } else { (log1p(-y), log(y)) };
        let factor = exp(a * ln_x + b * ln_y - ln_beta(a, b));
        // DLMF 8.17.22, on the side where it converges quickly.
        let below = |a: f64, b: f64, x: f64| {
            let fraction = continued_fraction(1.0, |k| {
                let m = (k / 2.0).floor();
                let top = if k == 2.0 * m { m * (b - m) } else { -(a + m) * (a + b + m) };
                (top * x / ((a + k - 1.0) * (a + k)), 1.0)
            });
            Self::at((factor / (a * fraction)).min(1.0))
        };
        if x * (b + 1.0) < y * (a + 1.0) { below(a, b, x) } else { below(b, a, y).mirrored() }
    }

    /// Of Student's t.
    pub fn student(freedom: f64, t: f64) -> Self {
        let ratio = t * t / freedom;
        let both = Self::beta(freedom / 2.0, 0.5, 1.0 / (1.0 + ratio), 1.0 / (1.0 + 1.0 / ratio));
        let outer = Self::at(both.below / 2.0);
        if t < 0.0 { outer } else { outer.mirrored() }
    }
}

/// Where series and fractions are cut off.
const TOLERANCE: f64 = 1e-15;

/// `first + a1 / (b1 + a2 / (b2 + ...))`, where `term(k)` is `(ak, bk)`, by Lentz's method.
fn continued_fraction(first: f64, term: impl Fn(f64) -> (f64, f64)) -> f64 {
    let (mut value, mut c, mut d, mut settled) = (first, first, 0.0, false);
    for k in 1..100_000 {
        let (a, b) = term(f64::from(k));
        (c, d) = (b + a / c, 1.0 / (b + a * d));
        value *= c * d;
        // The beta's even terms can be negligible long before its odd ones are.
        let still = (c * d - 1.0).abs() < TOLERANCE || !value.is_finite();
        if still && settled {
            break;
        }
        settled = still;
    }
    value
}

/// The log of the beta function, accurate when one argument is far larger than the other.
pub(crate) fn ln_beta(a: f64, b: f64) -> f64 {
    let (small, large) = (a.min(b), a.max(b));
    let sum = small + large;
    if large < 100.0 {
        return lgamma(small) + lgamma(large) - lgamma(sum);
    }
    // The difference of two Stirling series (DLMF 5.11.1).
    let rest = |x: f64| (1.0 / 12.0 - 1.0 / (360.0 * x * x)) / x;
    lgamma(small) - (large - 0.5) * log1p(small / large) - small * (log(sum) - 1.0) + rest(large) - rest(sum)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values are from mpmath.
    #[test]
    fn agrees_with_high_precision_values() {
        let cases = [
            (Tails::gamma(0.01, 1e-200).below, 1.00570652850e-02),
            (Tails::gamma(0.7, 45.0).above, 6.99304856956e-21),
            (Tails::gamma(5.5, 4.0).below, 2.86696170370e-01),
            (Tails::gamma(499.0, 700.0).above, 4.98877991824e-16),
            (Tails::gamma(501.0, 350.0).below, 2.01023369011e-14),
            (Tails::gamma(501.0, 503.0).above, 4.58535952916e-01),
            (Tails::gamma(1e6, 1.008e6).above, 7.37027857961e-16),
            (Tails::beta(0.5, 0.2, 0.999, 0.001).below, 7.99630335948e-01),
            (Tails::beta(30.0, 4.0, 0.2, 0.8).below, 3.07317794931e-18),
            (Tails::beta(1e6, 3e6, 0.2499, 0.7501).below, 3.22137907423e-01),
            (Tails::student(1.0, 1e9).above, 3.18309886184e-10),
            (Tails::student(9.0, 2.0).above, 3.82764118854e-02),
            (Tails::student(1e7, 1.5).above, 6.68072170538e-02),
            (Tails::student(1e7, 8.0).above, 6.22161740140e-16),
        ];
        for (i, (found, expected)) in cases.into_iter().enumerate() {
            assert!((found / expected - 1.0f64).abs() < 1e-8, "case {i}: {found:e} for {expected:e}");
        }
    }

    #[test]
    fn takes_any_argument() {
        for (x, p) in [(f64::NEG_INFINITY, 0.0), (-f64::MAX, 0.0), (f64::MAX, 1.0), (f64::INFINITY, 1.0)] {
            for tails in [
                Tails::gamma(2.0, x),
                Tails::gamma(1e9, x),
                Tails::beta(2.0, 3.0, x, 1.0 - x),
                Tails::student(3.0, x),
            ] {
                assert_eq!(tails, Tails::at(p), "at {x}");
            }
        }
        assert_eq!(Tails::student(3.0, 0.0), Tails::at(0.5));
    }
}
