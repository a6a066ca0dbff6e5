//! The standard normal distribution.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};
use std::sync::LazyLock;

use statrs::distribution::{ContinuousCDF, Normal};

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

/// The quantile of a probability from 0 to 1.
pub(crate) fn quantile(p: f64) -> f64 {
    Normal::standard().inverse_cdf(p)
}

/// Replaces each value by its CDF, to within 1e-9, at a fifth of the cost of [`cdf`].
pub(crate) fn cdf_in_place(values: &mut [f64]) {
    const LIMIT: f64 = 8.0;
    const STEPS: usize = 1024;
    const STEP: f64 = 2.0 * LIMIT / STEPS as f64;
    /// The cubic Taylor polynomial about each grid point.
    static TABLE: LazyLock<Vec<[f64; 4]>> = LazyLock::new(|| {
        let taylor = |z: f64| [cdf(z), density(z), -z * density(z) / 2.0, (z * z - 1.0) * density(z) / 6.0];
        (0..=STEPS).map(|i| taylor(i as f64 * STEP - LIMIT)).collect()
    });
    let table = &*TABLE;
    for value in values {
        let position = value.clamp(-LIMIT, LIMIT) + LIMIT;
        let nearest = (position / STEP + 0.5) as u32;
        let ([a, b, c, d], t) = (table[nearest as usize], position - f64::from(nearest) * STEP);
        *value = a + t * (b + t * (c + t * d));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_cdf_agrees_with_statrs() {
        let points: Vec<f64> = (-10_000..=10_000).map(|i| f64::from(i) * 0.001_01).collect();
        let mut fast = points.clone();
        cdf_in_place(&mut fast);
        for (z, u) in points.into_iter().zip(fast) {
            assert!((u - Normal::standard().cdf(z)).abs() < 1e-9, "at {z}");
        }
    }
}
