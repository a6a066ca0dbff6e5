//! The exact autocorrelation and effective sample sizes of a stationary chain.

use std::f64::consts::TAU;
use std::num::NonZero;
use std::sync::LazyLock;

use gauss_quad::GaussLegendre;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::powers::Powers;
use crate::numeric::linalg::{Dense, dot, multiply};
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

/// The mixing of variables whose autocorrelation after `k` sweeps is `a' W^k a`, for each unit column
/// `a` of `directions`.
///
/// `gaussian_terms` is 0 unless the whole chain is Gaussian. It is then how many autocorrelations may
/// be summed for the ESS of the sd and the tails.
pub(super) fn mixing(
    sweep: &mut Powers,
    directions: &Dense,
    shape: Shape,
    gaussian_terms: usize,
) -> Vec<Mixing> {
    let mut step = Powers::new(sweep.power(shape.thin));
    let (n, half) = (shape.draws as f64, shape.draws / 2);
    let count = shape.chains as f64 * n;
    let along = |matrix: &Dense| column_dots(directions, &multiply(matrix, directions));
    let ([whole, halves], limit) = step.sums([shape.draws, half.max(1)]);
    let (finite, split, asymptotic) = (along(&whole.weighted), along(&halves.weighted), along(&limit.plain));

    let wanted = (shape.draws - 1).min(gaussian_terms / directions.ncols());
    let (lagged, has_died) = autocorrelations(&mut step, directions, shape.lags, wanted);
    let is_whole = gaussian_terms > 0 && (has_died || lagged.len() >= shape.draws);

    let variable = |i: usize| {
        let ess = |of: fn(f64) -> f64| {
            let terms = lagged.iter().take(shape.draws).enumerate().skip(1);
            count / (1.0 + 2.0 * terms.map(|(k, r)| (1.0 - k as f64 / n) * of(r[i])).sum::<f64>())
        };
        let h = half as f64;
        Mixing {
            acf: Some(lagged[..=shape.lags].iter().map(|r| r[i]).collect()),
            autocorrelation_time: limit.have_converged().then(|| 2.0 * asymptotic[i] - 1.0),
            ess_mean: Some(count / (2.0 * finite[i] / n - 1.0)),
            ess_sd: is_whole.then(|| ess(|r| r * r)),
            ess_tail: is_whole.then(|| ess(tail_correlation)),
            rhat_basic: Some(((h - 1.0) / (h + 1.0 - 2.0 * split[i] / h)).sqrt())
                .filter(|r| half > 1 && r.is_finite()),
        }
    };
    (0..directions.ncols()).into_par_iter().map(variable).collect()
}

/// Each variable's autocorrelation at lags 0 to `needed`, and on to `wanted` until they have died out;
/// and whether they have. With `W^(16 j + i) = (W^16)^j W^i`, sixteen lags cost one matrix product.
fn autocorrelations(
    step: &mut Powers,
    directions: &Dense,
    needed: usize,
    wanted: usize,
) -> (Vec<Vec<f64>>, bool) {
    const LEVEL: usize = 4;
    let next = |near: &Dense| Some(multiply(step.square(0), near));
    let near: Vec<_> = std::iter::successors(Some(directions.clone()), next)
        .take(needed.max(wanted).min((1 << LEVEL) - 1) + 1)
        .collect();
    let leap = step.square(LEVEL).transpose();
    let (mut far, mut lagged) = (directions.clone(), Vec::new());
    loop {
        lagged.extend(near.iter().map(|near| column_dots(&far, near)));
        far = multiply(&leap, &far);
        let has_died = near.len() == 1 << LEVEL && far.amax() < 1e-12;
        if lagged.len() > needed && (has_died || lagged.len() > wanted) {
            lagged[0].fill(1.0);
            return (lagged, has_died);
        }
    }
}

fn column_dots(a: &Dense, b: &Dense) -> Vec<f64> {
    a.as_slice().chunks(a.nrows()).zip(b.as_slice().chunks(a.nrows())).map(|(a, b)| dot(a, b)).collect()
}

/// The correlation of two indicators of the 5% tail, for normals with correlation `r`.
///
/// Their covariance is the integral of the bivariate density over the correlation (Plackett 1954),
/// which is smooth in the angle whose sine that is.
fn tail_correlation(r: f64) -> f64 {
    static RULES: LazyLock<[GaussLegendre; 2]> =
        LazyLock::new(|| [4, 24].map(|nodes| GaussLegendre::new(NonZero::new(nodes).expect("not zero"))));
    let q = normal::quantile(0.05);
    let density = |angle: f64| libm::exp(-q * q / (1.0 + libm::sin(angle))) / TAU;
    RULES[usize::from(r.abs() > 0.1)].integrate(0.0, libm::asin(r.clamp(-1.0, 1.0)), density) / (0.05 * 0.95)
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
    }
}
