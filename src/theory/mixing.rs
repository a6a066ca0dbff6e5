//! The exact autocorrelation and effective sample sizes of a stationary chain.

use std::f64::consts::TAU;
use std::num::NonZero;
use std::sync::LazyLock;

use gauss_quad::GaussLegendre;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::lags::{DEAD, Lags};
use super::meter::Meter;
use super::powers::{MAX_DOUBLINGS, Powers, Times};
use crate::numeric::linalg::Dense;
use crate::numeric::normal;

/// How one variable mixes. Each value is exact, or `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mixing {
    /// The autocorrelation of the kept draws, from lag 0.
    pub acf: Option<Vec<f64>>,
    /// One plus twice the sum of all autocorrelations.
    pub autocorrelation_time: Option<f64>,
    /// The ESS of the mean, for a run of this length.
    pub ess_mean: Option<f64>,
    /// The ESS of the centred squares.
    pub ess_sd: Option<f64>,
    /// The ESS of the indicators of the 5% tails.
    pub ess_tail: Option<f64>,
    /// The typical split R-hat of chains of this length.
    pub rhat_basic: Option<f64>,
}

/// The size of a run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub chains: usize,
    pub draws: usize,
    pub thin: usize,
    pub lags: usize,
}

/// Variables that are worked out together: few enough for their sums to stay in cache.
const PANEL: usize = 32;

/// The mixing of variables whose autocorrelation after `k` sweeps is `a' W^k a`, for each unit row `a'` of
/// `directions`.
///
/// `gaussian_terms` is 0 unless the whole chain is Gaussian. It is then how many autocorrelations may
/// be summed for the ESS of the sd and the tails.
pub(super) fn mixing(
    sweep: &Powers,
    directions: &Dense,
    shape: Shape,
    gaussian_terms: usize,
    meter: Meter,
) -> Vec<Mixing> {
    let thinned = (shape.thin > 1).then(|| Powers::new(sweep.power(shape.thin).into_dense()));
    let (step, variables) = (thinned.as_ref().unwrap_or(sweep), directions.nrows());
    let convergence = step.convergence(&meter.stage(MAX_DOUBLINGS / 3));
    let doublings = convergence.unwrap_or(MAX_DOUBLINGS);
    // The panels would each make a square that they found missing.
    step.square(shape.draws.ilog2() as usize);

    let allowed = (shape.draws - 1).min(gaussian_terms / variables);
    let reach = (allowed.max(shape.lags) + 1).next_multiple_of(16);
    let dies_in_reach = || step.power(reach).after(directions).amax() < DEAD;
    let is_whole = gaussian_terms > 0 && (reach >= shape.draws || reach >> doublings > 0 || dies_in_reach());
    let (needed, wanted) = (shape.lags + 1, if is_whole { shape.draws } else { 0 });
    let lags = Lags::new(step, wanted.min(1 << doublings >> 1).max(needed));

    let (half, count) = (shape.draws / 2, shape.chains as f64 * shape.draws as f64);
    let (lengths, stage) = ([shape.draws, half.max(1)], meter.stage(variables.div_ceil(PANEL)));
    let panel = |panel: usize| {
        let rows = directions.rows(panel * PANEL, PANEL.min(variables - panel * PANEL)).into_owned();
        let (lagged, has_died) = lags.along(&rows, needed, wanted);
        let of_lags = |n: f64| Vec::from_iter(lagged.iter().map(|lags| time(lags, n, |r| r)));
        let Times { finite, limit } = match has_died {
            true => {
                Times { finite: lengths.map(|n| of_lags(n as f64)).into(), limit: of_lags(f64::INFINITY) }
            }
            false => step.times(&rows, &lengths, doublings),
        };
        let (n, h) = (shape.draws as f64, half as f64);
        let variable = |(i, lags): (usize, &Vec<f64>)| Mixing {
            acf: Some(lags[..=shape.lags].to_vec()),
            autocorrelation_time: convergence.map(|_| limit[i]),
            ess_mean: Some(count / finite[0][i]),
            ess_sd: is_whole.then(|| count / time(lags, n, |r| r * r)),
            ess_tail: is_whole.then(|| count / time(lags, n, tail_correlation)),
            rhat_basic: Some(((h - 1.0) / (h - finite[1][i])).sqrt()).filter(|r| half > 1 && r.is_finite()),
        };
        let mixing = Vec::from_iter(lagged.iter().enumerate().map(variable));
        stage.step();
        mixing
    };
    (0..variables.div_ceil(PANEL)).into_par_iter().flat_map_iter(panel).collect()
}

/// The autocorrelation time, in a chain of length `n`, of a series whose autocorrelations are a function `of` these.
fn time(lags: &[f64], n: f64, of: impl Fn(f64) -> f64) -> f64 {
    let terms = lags.iter().enumerate().take(n as usize).skip(1);
    1.0 + 2.0 * terms.map(|(k, &r)| (1.0 - k as f64 / n) * of(r)).sum::<f64>()
}

/// The correlation of two indicators of the 5% tail, for normals with correlation `r`.
///
/// Their covariance is the integral of the bivariate density over the correlation (Plackett 1954),
/// which is smooth in the angle whose sine that is. For small `r` its power series is quicker (Pearson 1900).
fn tail_correlation(r: f64) -> f64 {
    const VARIANCE: f64 = 0.05 * 0.95;
    const TERMS: usize = 54;
    static RULE: LazyLock<GaussLegendre> =
        LazyLock::new(|| GaussLegendre::new(NonZero::new(24).expect("not zero")));
    static SERIES: LazyLock<[f64; TERMS]> = LazyLock::new(|| {
        // Normalised Hermite polynomials, times the density.
        let q = normal::quantile(0.05);
        let (mut before, mut now) = (0.0, normal::density(q));
        std::array::from_fn(|k| {
            let (k, term) = (k as f64, now * now);
            (before, now) = (now, (q * now - k.sqrt() * before) / (k + 1.0).sqrt());
            term / (k + 1.0) / VARIANCE
        })
    });
    if r.abs() < 0.5 {
        let halvings = libm::ilogb(r).unsigned_abs() as usize - 1;
        return SERIES[..TERMS.div_ceil(halvings)].iter().rfold(0.0, |sum, term| (sum + term) * r);
    }
    let q = normal::quantile(0.05);
    let density = |angle: f64| libm::exp(-q * q / (1.0 + libm::sin(angle))) / TAU;
    RULE.integrate(0.0, libm::asin(r.clamp(-1.0, 1.0)), density) / VARIANCE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tail_indicators_meet_their_limits() {
        assert!((tail_correlation(1.0) - 1.0).abs() < 1e-10);
        assert!((tail_correlation(-1.0) + 0.05 / 0.95).abs() < 1e-10);
        // SciPy's bivariate normal CDF at (q, q) for r = 0.5.
        assert!((tail_correlation(0.5) - (0.012_189_428_767 - 0.0025) / 0.0475).abs() < 1e-8);
        assert_eq!(tail_correlation(0.0), 0.0);
        for r in [-0.5f64, 0.5] {
            assert!((tail_correlation(r * (1.0 - 1e-15)) - tail_correlation(r)).abs() < 1e-14, "at {r}");
        }
    }
}
