//! The standard normal distribution.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use statrs::distribution::{ContinuousCDF, Normal};

use crate::lanes::polynomial;
use crate::system::workers::vectorized;

/// The density.
pub(crate) fn density(z: f64) -> f64 {
    libm::exp(-0.5 * z * z) / TAU.sqrt()
}

/// The CDF, with full relative accuracy in the lower tail.
pub(crate) fn cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z * FRAC_1_SQRT_2)
}

/// The log of the CDF, for any `z`.
pub(crate) fn log_cdf(z: f64) -> f64 {
    if z > 0.0 {
        return libm::log1p(-cdf(-z));
    }
    if z > -35.0 {
        return libm::log(cdf(z));
    }
    // DLMF 7.12.1.
    let series = [11.0, 9.0, 7.0, 5.0, 3.0, 1.0].iter().fold(1.0, |rest, k| 1.0 - k * rest / (z * z));
    libm::log(series / (-z * TAU.sqrt())) - 0.5 * z * z
}

/// The quantile of a probability from 0 to 1. Its last bit depends on the platform, so no draw may rest on it.
pub(crate) fn quantile(p: f64) -> f64 {
    Normal::standard().inverse_cdf(p)
}

/// The inverse of [`log_cdf`], by Newton's method from Hastings's formula (Abramowitz and Stegun 26.2.23).
pub(crate) fn quantile_of_log(log_p: f64) -> f64 {
    let is_upper = log_p > -std::f64::consts::LN_2;
    let goal = if is_upper { libm::log(-libm::expm1(log_p)).max(-745.0) } else { log_p };
    let t = (-2.0 * goal).sqrt();
    let start = polynomial(t, [2.515_517, 0.802_853, 0.010_328])
        / polynomial(t, [1.0, 1.432_788, 0.189_269, 0.001_308])
        - t;
    let z = (0..3).fold(start, |z, _| {
        let reached = log_cdf(z);
        z + (goal - reached) * libm::exp(reached + 0.5 * z * z) * TAU.sqrt()
    });
    if is_upper { -z } else { z }
}

/// Replaces each value by its CDF, to within 1e-10, at a twentieth of the cost of [`cdf`].
pub(crate) fn cdf_in_place(values: &mut [f64]) {
    /// The tail beyond `z` is `(1 + z p(z))^-32 / 2`, a form due to Hastings (1955). This `p` is a minimax fit up to
    /// 9, weighted so that the tail is also good to 1e-4 of itself.
    const FIT: [f64; 12] = [
        0.02493389214793516,
        0.010258041783447048,
        0.0013860305026145811,
        -6.831705655767775e-05,
        7.538809463718474e-06,
        6.817015595754643e-06,
        -2.1664490479123153e-06,
        4.1659186278818086e-07,
        -5.08261273570285e-08,
        3.977881572160303e-09,
        -1.790551363673881e-10,
        3.573495781148655e-12,
    ];
    vectorized!(for value in values {
        let z = if value.abs() > 9.0 { 9.0 } else { value.abs() };
        let mut power = 1.0 + z * polynomial(z, FIT);
        for _ in 0..5 {
            power *= power;
        }
        *value = if *value < 0.0 { 0.5 / power } else { 1.0 - 0.5 / power };
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_of_the_cdf_is_inverted_far_into_the_tails() {
        for z in (-1500..300).map(|k| f64::from(k) / 10.0) {
            assert!((quantile_of_log(log_cdf(z)) - z).abs() < 1e-12 * (1.0 + z.abs()), "at {z}");
        }
    }

    #[test]
    fn the_fast_cdf_agrees_with_statrs() {
        let points: Vec<f64> = (-10_000..=10_000).map(|i| f64::from(i) * 0.001_01).collect();
        let mut fast = points.clone();
        cdf_in_place(&mut fast);
        for (z, u) in points.into_iter().zip(fast) {
            assert!((u - Normal::standard().cdf(z)).abs() < 2e-10, "at {z}");
            assert!(z < -9.0 || (u / cdf(z) - 1.0).abs() < 1e-4, "at {z}");
        }
    }
}
