//! Effective sample size: estimated from autocorrelations, and realised about a known mean.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ChiSquared, ContinuousCDF};

use super::lags::{Centred, STEP};
use super::moments::{Map, Moments};
use super::rhat::Variances;
use super::summary::{Statistic, Undefined};

/// With fewer draws in a chain, Geyer's sum has no terms.
pub(crate) const MIN_DRAWS: usize = 12;

/// The ESS of `map` over the half-chains in `values`, whose moments are `halves`
/// (Vehtari et al. 2021, section 3.2).
pub(super) fn ess(values: &[f64], map: impl Map, halves: &[Moments]) -> Statistic {
    if halves.first().is_none_or(|half| (half.count as usize) < MIN_DRAWS / 2) {
        return Err(Undefined::TooFewDraws(MIN_DRAWS));
    }
    let Variances { within, total } = Variances::of(halves)?;
    let (count, length) = (values.len() as f64, values.len() / halves.len());
    let centred = Centred { values, length, map, centre: |half: usize| halves[half].mean };
    let correlation = |products: f64| 1.0 - (within - products / count) / total;
    let mut rho = Vec::new();
    loop {
        rho.extend(centred.direct(rho.len()..rho.len() + STEP).into_iter().map(correlation));
        rho[0] = 1.0;
        if let Some(time) = autocorrelation_time(&rho, length) {
            return Ok(count / time.max(1.0 / libm::log10(count)));
        }
    }
}

/// Geyer's (1992) initial monotone sequence estimate, or `None` if it needs more lags than `rho` has.
fn autocorrelation_time(rho: &[f64], length: usize) -> Option<f64> {
    let (mut sum, mut smallest) = (0.0, f64::INFINITY);
    for (index, &[even, odd]) in rho.as_chunks().0.iter().enumerate() {
        let pair = even + odd;
        if 2 * index + 5 >= length || pair <= 0.0 {
            let last = if even < 0.0 && pair < 0.0 { 0.0 } else { even };
            return Some(2.0 * sum - 1.0 + last);
        }
        smallest = smallest.min(pair);
        sum += smallest;
    }
    None
}

/// The effective sample size that a run achieved, over all its chains.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RealisedEss {
    /// The number of independent draws whose mean would be as accurate.
    pub estimate: f64,
    /// The lower end of a 95% interval.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

/// Measures the ESS from the spread of independent chains' means about the true mean.
///
/// It uses no autocorrelations, so short chains do not bias it. The interval takes chain means to be
/// normal. All three numbers are infinite if every mean is exact, and NaN if there are no chains.
pub fn realised_ess(chain_means: &[f64], true_mean: f64, true_sd: f64) -> RealisedEss {
    let chains = chain_means.len() as f64;
    let errors = chain_means.iter().map(|mean| (mean - true_mean) / true_sd);
    // This sum, times the ESS of one chain, is chi-square with a degree of freedom for each chain.
    let squares: f64 = errors.map(|error| error * error).sum();
    let bound = |p| ChiSquared::new(chains).map_or(f64::NAN, |law| chains * law.inverse_cdf(p) / squares);
    RealisedEss { estimate: chains * chains / squares, low: bound(0.025), high: bound(0.975) }
}
