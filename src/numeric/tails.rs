//! Both tails of the normal, gamma, beta and Student-t distributions, each to full relative accuracy, for one
//! argument or, several times faster, for many.
//!
//! statrs gives one tail, takes time in proportion to the root of a gamma's shape, and is wrong
//! for beta shapes above 1e5.

use super::batch::Formula;
use super::normal;
use crate::lanes::{Mask, Real, exp, ln, ln_1p, ln_gamma, polynomial, select};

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
        Self::from(Normal::one([z]))
    }

    /// Of a gamma with rate 1.
    pub fn gamma(shape: f64, x: f64) -> Self {
        Self::from(Gamma::one([shape, x]))
    }

    /// Of a beta at `x`, where `y` is `1 - x` without its rounding error.
    pub fn beta(a: f64, b: f64, x: f64, y: f64) -> Self {
        Self::from(Beta::one([a, b, x, y]))
    }

    /// [`Tails::normal`] of each.
    pub fn normals(scores: &[f64]) -> Vec<Self> {
        Self::many::<Normal, _>(scores.as_chunks().0)
    }

    /// [`Tails::gamma`] of each.
    pub fn gammas(arguments: &[[f64; 2]]) -> Vec<Self> {
        Self::many::<Gamma, _>(arguments)
    }

    /// [`Tails::beta`] of each.
    pub fn betas(arguments: &[[f64; 4]]) -> Vec<Self> {
        Self::many::<Beta, _>(arguments)
    }

    fn many<F: Formula<N, 2>, const N: usize>(arguments: &[[f64; N]]) -> Vec<Self> {
        let mut results = vec![[0.0; 2]; arguments.len()];
        F::many(arguments, &mut results);
        results.into_iter().map(Self::from).collect()
    }

    /// Of Student's t.
    pub fn student(freedom: f64, t: f64) -> Self {
        let ratio = t * t / freedom;
        let both = Self::beta(freedom / 2.0, 0.5, 1.0 / (1.0 + ratio), 1.0 / (1.0 + 1.0 / ratio));
        let outer = Self::at(both.below / 2.0);
        if t < 0.0 { outer } else { outer.mirrored() }
    }
}

impl From<[f64; 2]> for Tails {
    fn from([below, above]: [f64; 2]) -> Self {
        Self { below, above }
    }
}

/// Both tails, from the lower where `is_lower` holds and from the upper elsewhere.
#[inline(always)]
fn both<R: Real>(is_lower: R::Mask, tail: R) -> [R; 2] {
    let (tail, other) = (tail.at_most(1.0), -tail.at_most(1.0) + 1.0);
    [select(is_lower, tail, other), select(is_lower, other, tail)]
}

/// The tails at or beyond an end of the support.
fn at_an_end(x: f64) -> [f64; 2] {
    if x > 0.0 { [1.0, 0.0] } else { [0.0, 1.0] }
}

struct Normal;

impl Formula<1, 2> for Normal {
    const IDLE: [f64; 1] = [0.0];

    #[inline(always)]
    fn usual<R: Real>([z]: [R; 1]) -> [R; 2] {
        /// Chebyshev's fit to the tail times `(z + 4) exp(z^2 / 2)` up to 39, in `(z - 4) / (z + 4)` as Shepherd
        /// and Laframboise (1981) advise.
        const FIT: [f64; 22] = [
            0.7552851304157515,
            -0.607896641971891,
            0.3871374007422045,
            -0.1865218579597736,
            0.06039657489137532,
            -0.00754018896310587,
            -0.003479692374410255,
            0.0016308184055919227,
            0.00013334436347723014,
            -0.00023109452349699203,
            -1.9084176255120743e-06,
            3.514272874233549e-05,
            7.166154819147747e-07,
            -5.914380081034766e-06,
            -6.277422341697653e-07,
            1.0109156422074605e-06,
            2.654359145965975e-07,
            -1.4350074067758307e-07,
            -7.548408794530701e-08,
            7.275819365679484e-09,
            1.1778492581634052e-08,
            2.1976330925973466e-09,
        ];
        let size = z.abs().at_most(39.0);
        let scale = (size + 4.0).recip();
        both(z.lt(0.0), polynomial((size - 4.0) * scale, FIT) * scale * exp(size * size * -0.5))
    }
}

struct Gamma;

impl Formula<2, 2> for Gamma {
    const IDLE: [f64; 2] = [1.0, 1e-20];

    #[inline(always)]
    fn special([shape, x]: [f64; 2]) -> Option<[f64; 2]> {
        let is_inside = x > 0.0 && x.is_finite() && shape > 0.0;
        if is_inside { (shape > 500.0).then(|| large_gamma(shape, x)) } else { Some(at_an_end(x)) }
    }

    #[inline(always)]
    fn usual<R: Real>([shape, x]: [R; 2]) -> [R; 2] {
        let (factor, is_low) = (exp(shape * ln(x) - x - ln_gamma(shape)), x.lt(shape + 4.0));
        // DLMF 8.7.1. The terms fall faster than a geometric series.
        let (mut term, mut sum, mut k, mut is_live) = (x.like(1.0), x.like(1.0), shape, is_low);
        while is_live.any() {
            k = k + 1.0;
            term = (term * (x / k)).only_if(is_live, 0.0);
            sum += term;
            is_live = term.gt(sum * TOLERANCE);
        }
        // Legendre's continued fraction.
        let first = x + 1.0 - shape;
        let fraction = continued_fraction(
            !is_low,
            first,
            #[inline(always)]
            |k| ((shape - k) * k, first + 2.0 * k),
        );
        both(is_low, factor * select(is_low, sum / shape, fraction.recip()))
    }
}

/// Two terms of Temme's uniform expansion (DLMF 8.12), good to 2e-10 from a shape of 500.
fn large_gamma(shape: f64, x: f64) -> [f64; 2] {
    let d = (x - shape) / shape;
    let eta = (2.0 * (d - libm::log1p(d))).max(0.0).sqrt().copysign(d);
    let (c0, c1) = if eta.abs() < 0.01 {
        (-1.0 / 3.0 + eta * (1.0 / 12.0 - eta * 2.0 / 135.0), -1.0 / 540.0 - eta / 288.0)
    } else {
        (1.0 / d - 1.0 / eta, 1.0 / (eta * eta * eta) - (1.0 / (d * d) + 1.0 / d + 1.0 / 12.0) / d)
    };
    let z = eta * shape.sqrt();
    let (tails, rest) = (Tails::normal(z), normal::density(z) * (c0 + c1 / shape) / shape.sqrt());
    [(tails.below - rest).max(0.0), (tails.above + rest).max(0.0)]
}

struct Beta;

impl Formula<4, 2> for Beta {
    const IDLE: [f64; 4] = [1.0, 1.0, 1e-20, 1.0];

    #[inline(always)]
    fn special([_, _, x, y]: [f64; 4]) -> Option<[f64; 2]> {
        if x > 0.0 && y > 0.0 { None } else { Some(at_an_end(x)) }
    }

    #[inline(always)]
    fn usual<R: Real>([a, b, x, y]: [R; 4]) -> [R; 2] {
        let (is_near_zero, small) = (x.lt(y), x.at_most(y));
        let powers = select(is_near_zero, a, b) * ln(small) + select(is_near_zero, b, a) * ln_1p(-small);
        let factor = exp(powers - ln_beta(a, b));
        // DLMF 8.17.22, on the side where it converges quickly.
        let is_low = (x * (b + 1.0)).lt(y * (a + 1.0));
        let (a, b, x) = (select(is_low, a, b), select(is_low, b, a), select(is_low, x, y));
        let fraction = continued_fraction(
            x.mask(true),
            x.like(1.0),
            #[inline(always)]
            |k| {
                let m = f64::from(k as u32 / 2);
                let top = if k == 2.0 * m { (b - m) * m } else { -(a + m) * (a + b + m) };
                (top * x / ((a + (k - 1.0)) * (a + k)), x.like(1.0))
            },
        );
        both(is_low, factor / (a * fraction))
    }
}

/// Where series and fractions are cut off.
const TOLERANCE: f64 = 1e-15;

/// `first + a1 / (b1 + a2 / (b2 + ...))`, where `term(k)` is `(ak, bk)`, by Lentz's method, in the live lanes.
#[inline(always)]
fn continued_fraction<R: Real>(mut is_live: R::Mask, first: R, term: impl Fn(f64) -> (R, R)) -> R {
    let (mut value, mut c, mut d, mut was_still) = (first, first, first.like(0.0), first.mask(false));
    for k in 1..100_000 {
        if !is_live.any() {
            break;
        }
        let (a, b) = term(f64::from(k));
        (c, d) = (b + a / c, (b + a * d).recip());
        value *= (c * d).only_if(is_live, 1.0);
        // The beta's even terms can be negligible long before its odd ones are.
        let is_still = (c * d - 1.0).abs().lt(TOLERANCE) | !value.finite();
        (is_live, was_still) = (is_live & !(is_still & was_still), is_still);
    }
    value
}

/// The log of the beta function, accurate when one argument is far larger than the other.
#[inline(always)]
pub(crate) fn ln_beta<R: Real>(a: R, b: R) -> R {
    let (small, large) = (a.at_most(b), a.at_least(b));
    let (sum, is_moderate) = (small + large, large.lt(100.0));
    let mut ratio = a.like(0.0);
    if !is_moderate.all() {
        // The difference of two Stirling series (DLMF 5.11.1).
        ratio = stirling_rest(large)
            - stirling_rest(sum)
            - (large - 0.5) * ln_1p(small / large)
            - small * (ln(sum) - 1.0);
    }
    if is_moderate.any() {
        ratio = select(is_moderate, ln_gamma(large) - ln_gamma(sum), ratio);
    }
    ln_gamma(small) + ratio
}

#[inline(always)]
fn stirling_rest<R: Real>(x: R) -> R {
    ((x * x * -360.0).recip() + 1.0 / 12.0) / x
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_pcg::Pcg64Mcg;

    use super::*;
    use crate::system::workers::{Simd, Workers};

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
    fn the_normal_agrees_with_libm_far_into_the_tail() {
        for z in (-3700..=3700).map(|k| f64::from(k) * 0.0101) {
            let (Tails { below, above }, allowed) = (Tails::normal(z), 1e-15 * (2.0 + z * z));
            let errors = [below / normal::cdf(z), above / normal::cdf(-z)].map(|ratio| (ratio - 1.0).abs());
            assert!(errors.iter().all(|error| *error < allowed), "at {z}: {errors:?}");
        }
        assert_eq!(Tails::normal(f64::INFINITY), Tails::at(1.0));
    }

    #[test]
    fn many_at_once_have_the_bits_of_each_alone_at_every_level() {
        let mut rng = Pcg64Mcg::seed_from_u64(1);
        let mut arguments = |_| {
            let [a, b] = [(); 2].map(|()| libm::exp(rng.random_range(-5.0..8.0)));
            (a, b, rng.random_range(-0.05..1.05f64))
        };
        let cases = Vec::from_iter((0..501).map(&mut arguments));
        let scores = Vec::from_iter(cases.iter().map(|(a, _, x)| a * (x - 0.5)));
        let gammas = Vec::from_iter(cases.iter().map(|&(a, _, x)| [a, 2.0 * x * (a + 4.0)]));
        let betas = Vec::from_iter(cases.iter().map(|&(a, b, x)| [a, b, x, 1.0 - x]));
        let alone = [
            Vec::from_iter(scores.iter().map(|&z| Tails::normal(z))),
            Vec::from_iter(gammas.iter().map(|&[shape, x]| Tails::gamma(shape, x))),
            Vec::from_iter(betas.iter().map(|&[a, b, x, y]| Tails::beta(a, b, x, y))),
        ];
        for level in Simd::available() {
            let many = || [Tails::normals(&scores), Tails::gammas(&gammas), Tails::betas(&betas)];
            assert!(Workers::new(Some(1), Some(level)).unwrap().install(many) == alone, "at {level}");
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
