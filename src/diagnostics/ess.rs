//! Effective sample size: estimated from autocorrelations, and realised about a known mean.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ChiSquared, ContinuousCDF};

use super::indicator::Indicator;
use super::lags::Centred;
use super::moments::{Map, Moments};
use super::rhat::Variances;
use super::summary::{Statistic, Undefined, require};
use crate::system::cancel::checkpoint;

/// With fewer draws in a chain, Geyer's sum has no terms.
pub(crate) const MIN_DRAWS: usize = 12;

/// How near to the end of a half-chain Geyer's sum may come.
#[derive(Clone, Copy)]
pub(super) enum Horizon {
    Posterior = 5,
    Arviz = 4,
}

/// The ESS of `map` over the half-chains in `values`, whose moments are `halves`.
pub(super) fn of_mean(values: &[f64], map: impl Map, halves: &[Moments], horizon: Horizon) -> Statistic {
    let length = values.len() / halves.len().max(1);
    let centred = Centred { values, length, map, centre: |half: usize| halves[half].mean };
    ess(halves, horizon, |sums, more| centred.extend(sums, more))
}

/// The ESS of `value <= quantile` over half-chains of `length`.
pub(super) fn of_quantile(values: &[f64], length: usize, quantile: f64, horizon: Horizon) -> Statistic {
    check_length(length)?;
    let indicator = Indicator::new(values, length, quantile);
    ess(&indicator.chains, horizon, |sums, more| indicator.extend(sums, more))
        .map_err(|_| Undefined::ConstantTail)
}

pub(super) fn check_length(half: usize) -> Statistic<()> {
    require(2 * half >= MIN_DRAWS, Undefined::TooFewDraws(MIN_DRAWS))
}

/// The most that `count` draws are taken to be worth.
pub(super) fn cap(count: f64) -> f64 {
    count * libm::log10(count).max(1.0)
}

/// Vehtari et al. (2021), section 3.2. Lags are asked of `extend` only until Geyer's rule stops.
fn ess(halves: &[Moments], horizon: Horizon, extend: impl Fn(&mut Vec<f64>, usize)) -> Statistic {
    let length = halves.first().map_or(0, |half| half.count as usize);
    check_length(length)?;
    let Variances { within, total } = Variances::of(halves)?;
    let count = (length * halves.len()) as f64;
    // Where chains differ by more than they vary, no autocorrelation can fall to zero, so every lag is needed.
    let (mut sums, mut more) = (Vec::new(), if total > 2.0 * within { length } else { 0 });
    let (floor, scale) = (1.0 - within / total, 1.0 / (count * total));
    loop {
        checkpoint();
        extend(&mut sums, more);
        let mut rho: Vec<f64> = sums.iter().map(|sum| floor + sum * scale).collect();
        rho[0] = 1.0;
        match autocorrelation_time(&rho, length - horizon as usize) {
            Some(time) => return Ok(count / time.max(1.0 / libm::log10(count))),
            None => more = lags_to_come(&rho, count).min(length - rho.len()),
        }
    }
}

/// A guess at how many more lags will pass before `rho` sinks into its noise, from its recent decay.
fn lags_to_come(rho: &[f64], count: f64) -> usize {
    let pairs = rho.as_chunks().0;
    let Some(&[even, odd]) = pairs.last() else { return 0 };
    let (earlier, latest) = (pairs[pairs.len() / 2 - 1].iter().sum::<f64>(), even + odd);
    let noise = 4.0 * (rho.len() as f64 / count).sqrt();
    if latest <= noise {
        return 0;
    }
    let decay = libm::log(earlier / latest).max(0.0) / (rho.len() / 2) as f64;
    (libm::log(latest / noise) / decay) as usize
}

/// Geyer's (1992) initial monotone sequence estimate, or `None` if it needs more lags than `rho` has.
/// It ends by the first pair that starts at lag `end` or beyond.
fn autocorrelation_time(rho: &[f64], end: usize) -> Option<f64> {
    let (mut sum, mut smallest) = (0.0, f64::INFINITY);
    for (index, &[even, odd]) in rho.as_chunks().0.iter().enumerate() {
        let pair = even + odd;
        if 2 * index >= end || pair <= 0.0 {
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
/// Where chains come in ensembles, give the means of the ensembles.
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
