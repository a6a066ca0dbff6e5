//! Geweke's (1992) comparison of the first tenth of a chain with its last half, as R's coda makes it.

use rayon::prelude::*;

use super::lags::Centred;
use super::moments::{Map, Moments};
use super::summary::{Statistic, Undefined, require};

/// With fewer draws, the first tenth is too short to say anything of its own variance.
const MIN_DRAWS: usize = 20;

/// The z furthest from zero among chains of `draws` values. Chains that never move have none.
pub(super) fn largest_z(values: &[f64], draws: usize, map: impl Map) -> Statistic {
    require(draws >= MIN_DRAWS, Undefined::TooFewDraws(MIN_DRAWS))?;
    let z = |chain: &[f64]| {
        let windows = [&chain[..=(draws - 1).div_ceil(10)], &chain[(draws - 1) / 2..]];
        let [(early, early_error), (late, late_error)] =
            windows.map(|window| mean_and_squared_error(window, map));
        (early - late) / (early_error + late_error).sqrt()
    };
    let scores = values.par_chunks(draws).map(z).filter(|z| !z.is_nan());
    scores.max_by(|a, b| a.abs().total_cmp(&b.abs()).then(a.total_cmp(b))).ok_or(Undefined::Constant)
}

fn mean_and_squared_error(values: &[f64], map: impl Map) -> (f64, f64) {
    let Moments { count, mean, squares } = Moments::of(values, map);
    if squares == 0.0 {
        return (mean, 0.0);
    }
    let max_order = ((10.0 * libm::log10(count)) as usize).min(values.len() - 1);
    let products = Centred { values, length: values.len(), map, centre: |_| mean }.products(max_order);
    (mean, spectrum_at_zero(&products, count) / count)
}

/// Fits autoregressions of every order by the Levinson-Durbin recursion, and takes the spectral density
/// of the one with the lowest AIC.
fn spectrum_at_zero(products: &[f64], count: f64) -> f64 {
    let (mut weights, mut residual) = (Vec::<f64>::new(), products[0]);
    let (mut lowest, mut density) = (count * libm::log(residual), residual / (count - 1.0));
    for order in 1..products.len() {
        let predicted: f64 = weights.iter().zip(products[..order].iter().rev()).map(|(w, p)| w * p).sum();
        let partial = (products[order] - predicted) / residual;
        let mirrored = weights.iter().zip(weights.iter().rev());
        weights = mirrored.map(|(weight, mirror)| weight - partial * mirror).chain([partial]).collect();
        residual *= 1.0 - partial * partial;
        let aic = count * libm::log(residual) + 2.0 * order as f64;
        if aic < lowest {
            let gain = 1.0 - weights.iter().sum::<f64>();
            (lowest, density) = (aic, residual / (count - order as f64 - 1.0) / (gain * gain));
        }
    }
    density
}
