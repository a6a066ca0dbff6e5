//! The one bound behind the test of every score.
//!
//! The mean of a score over `n` independent draws is above `(r / n + K(l)) / l` with a chance of at most
//! `exp(-r)`, for any `l > 0`, where `K` is the score's cumulant generating function (Chernoff 1952). By
//! Jensen's inequality the same holds for `n` independent stationary chains, however slowly they mix.

use std::sync::{LazyLock, OnceLock};

use crate::numeric::batch::exp_in_place;

/// The values of `l` that are tried are `LEAST_TILT * RATIO^k`, for `k` below `TILTS`.
const LEAST_TILT: f64 = 1e-3;
const RATIO: f64 = 1.2;
const TILTS: usize = 96;

/// The exact distribution of a bounded score with mean 0 and variance 1.
pub(crate) struct Law {
    pub values: Vec<f64>,
    probabilities: Vec<f64>,
    /// Minus the log of the least chance that it can speak of. A grid knows nothing of what is finer.
    resolution: f64,
    /// `K(-l)` and `K(l)` for each `l`, once they are asked for.
    cumulants: [Vec<OnceLock<f64>>; 2],
}

impl Law {
    /// The law of `values` once they are standardised; `None` if they hardly vary.
    pub fn standardised(values: impl Iterator<Item = f64>, probabilities: &[f64]) -> Option<Self> {
        let mut values: Vec<f64> = values.collect();
        let expect = |values: &[f64], power| {
            values.iter().zip(probabilities).map(|(value, p)| p * value.powi(power)).sum::<f64>()
        };
        let mean = expect(&values, 1);
        values.iter_mut().for_each(|value| *value -= mean);
        let sd = Some(expect(&values, 2)).filter(|variance| *variance > 1e-9)?.sqrt();
        values.iter_mut().for_each(|value| *value /= sd);
        let cumulants = [(); 2].map(|()| vec![OnceLock::new(); TILTS]);
        Some(Self { values, probabilities: probabilities.to_vec(), resolution: f64::INFINITY, cumulants })
    }

    /// That of [`legendre`] of a uniform.
    pub fn of_polynomial(degree: usize) -> &'static Self {
        static LAWS: LazyLock<[Law; 4]> = LazyLock::new(|| {
            [1, 2, 3, 4].map(|degree| Law::on_grid(512, |k| legendre(degree, midpoint(k, 512))))
        });
        &LAWS[degree - 1]
    }

    /// That of three times the product of two uniforms on (-1, 1).
    pub fn of_product() -> &'static Self {
        static LAW: LazyLock<Law> =
            LazyLock::new(|| Law::on_grid(1024, |k| midpoint(k / 32, 32) * midpoint(k % 32, 32)));
        &LAW
    }

    fn on_grid(points: usize, value: impl Fn(usize) -> f64) -> Self {
        let law = Self::standardised((0..points).map(value), &vec![1.0 / points as f64; points]);
        Self { resolution: libm::log(points as f64 / 8.0), ..law.expect("a polynomial varies") }
    }

    /// How far above 0, or below it, the mean of `n` draws goes with a chance of at most `exp(-rarity)`.
    pub fn critical(&self, rarity: f64, n: f64, is_above: bool) -> f64 {
        if rarity / n > self.resolution {
            return f64::INFINITY;
        }
        let bound = |k: usize| {
            let tilt = LEAST_TILT * RATIO.powi(k as i32);
            let signed = if is_above { tilt } else { -tilt };
            (rarity / n + self.cumulants[usize::from(is_above)][k].get_or_init(|| self.cumulant(signed)))
                / tilt
        };
        // The bound has one minimum, which for a normal score would be here.
        let normal_tilt = (2.0 * rarity / n).sqrt();
        let mut k = ((libm::log(normal_tilt / LEAST_TILT) / libm::log(RATIO)) as usize).min(TILTS - 1);
        while k + 1 < TILTS && bound(k + 1) < bound(k) {
            k += 1;
        }
        while k > 0 && bound(k - 1) < bound(k) {
            k -= 1;
        }
        bound(k)
    }

    fn cumulant(&self, tilt: f64) -> f64 {
        let terms = || self.values.iter().zip(&self.probabilities).filter(|(_, p)| **p > 0.0);
        let peak = terms().map(|(value, _)| tilt * value).fold(0.0, f64::max);
        let mut factors = Vec::from_iter(terms().map(|(value, _)| tilt * value - peak));
        exp_in_place(&mut factors);
        peak + libm::log(terms().zip(factors).map(|((_, p), factor)| p * factor).sum())
    }
}

/// The middle of part `k` of (-1, 1), cut into so many.
fn midpoint(k: usize, parts: usize) -> f64 {
    (2 * k + 1) as f64 / parts as f64 - 1.0
}

/// The coefficients of `1, v^2, v^4` in a Legendre polynomial, after a factor `v` if its degree is odd, when it is
/// scaled to variance 1 on (-1, 1).
#[inline(always)]
fn coefficients(degree: usize) -> [f64; 3] {
    const PLAIN: [[f64; 3]; 4] = [[1.0, 0.0, 0.0], [-0.5, 1.5, 0.0], [-1.5, 2.5, 0.0], [0.375, -3.75, 4.375]];
    let ([a, b, c], scale) = (PLAIN[degree - 1], (2.0 * degree as f64 + 1.0).sqrt());
    [a * scale, b * scale, c * scale]
}

/// That polynomial, of a degree from 1 to 4.
#[inline(always)]
pub(crate) fn legendre(degree: usize, v: f64) -> f64 {
    let [a, b, c] = coefficients(degree);
    (a + v * v * (b + v * v * c)) * if degree % 2 == 1 { v } else { 1.0 }
}

/// The sum of [`legendre`] and of its square, from the sums of `v` to the powers 0, 1, 2, 3, 4, 6 and 8.
#[inline(always)]
pub(super) fn legendre_sums(degree: usize, [v0, v1, v2, v3, v4, v6, v8]: [f64; 7]) -> [f64; 2] {
    let [a, b, c] = coefficients(degree);
    match degree % 2 {
        1 => [a * v1 + b * v3, a * a * v2 + 2.0 * a * b * v4 + b * b * v6],
        _ => [
            a * v0 + b * v2 + c * v4,
            a * a * v0 + 2.0 * a * b * v2 + (b * b + 2.0 * a * c) * v4 + 2.0 * b * c * v6 + c * c * v8,
        ],
    }
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{Binomial, DiscreteCDF};

    use super::*;

    #[test]
    fn the_bound_holds_for_a_rare_event_and_is_not_far_from_its_exact_tail() {
        for (p, n) in [(0.5, 100), (0.01, 300), (0.001, 50_000)] {
            let law = Law::standardised([0.0, 1.0].into_iter(), &[1.0 - p, p]).unwrap();
            let most = n as f64 * (p + law.critical(10.0, n as f64, true) * (p * (1.0 - p)).sqrt());
            let tail = Binomial::new(p, n).unwrap().sf(most as u64) / (-10.0f64).exp();
            assert!((0.01..1.0).contains(&tail), "{tail} of the bound, for {n} draws at {p}");
        }
    }

    #[test]
    fn one_draw_is_never_beyond_the_bound() {
        for (degree, k) in (1..=4).flat_map(|degree| (-2000..=2000).map(move |k| (degree, k))) {
            let (law, score) = (Law::of_polynomial(degree), legendre(degree, f64::from(k) / 2000.0));
            assert!(score.abs() < law.critical(10.0, 1.0, score > 0.0));
        }
    }

    #[test]
    fn many_draws_give_the_normal_bound() {
        for law in (1..=4).map(Law::of_polynomial).chain([Law::of_product()]) {
            for is_above in [false, true] {
                let z = law.critical(12.5, 1e6, is_above) * 1e3;
                assert!((z - 5.0).abs() < 0.05, "{z}");
            }
        }
    }
}
