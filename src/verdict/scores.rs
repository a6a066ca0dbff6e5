//! Means of bounded scores, each of which has mean 0 and variance 1 under the exact posterior.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_6, SQRT_2};
use std::ops::Range;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::law::{Law, legendre_sums};
use super::{Case, Marginal};
use crate::diagnostics::mean_of_batches;
use crate::draws::Draws;
use crate::numeric::normal;
use crate::random::{Purpose, stream};
use crate::system::cancel::checkpoint;
use crate::system::workers::vectorized;
use crate::target::Posterior;

/// Draws that are scored at a time.
const CHUNK: usize = 120;

/// The most variables of which every pair is tested. Beyond, about as many pairs are.
const ALL_PAIRS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Score {
    /// A variable's own location (degree 1) or spread (degree 2).
    Marginal { variable: usize, degree: usize },
    /// A Legendre polynomial, of degree 1 to 4, of a variable's conditional CDF.
    Conditional { variable: usize, degree: usize },
    /// The product of two conditional CDFs, each centred.
    Product(usize, usize),
}

impl Score {
    pub fn is_marginal(self) -> bool {
        matches!(self, Self::Marginal { .. })
    }

    pub fn is_product(self) -> bool {
        matches!(self, Self::Product(..))
    }

    /// Its exact distribution, unless it is constant.
    pub fn law(self, marginals: &[Marginal]) -> Option<&Law> {
        match self {
            Self::Marginal { variable, degree } => marginals[variable].laws[degree - 1].as_ref(),
            Self::Conditional { degree, .. } => Some(Law::of_polynomial(degree)),
            Self::Product(..) => Some(Law::of_product()),
        }
    }

    /// The error in a normal's mean, sd or correlation that gives the score this mean; infinite if none does.
    pub fn error_at(self, mean: f64) -> f64 {
        // Bins lose a little of what the polynomials themselves would see.
        let error = match self {
            Self::Marginal { degree: 2, .. } | Self::Conditional { degree: 2, .. } => {
                let mean_square = (1.0 + 2.0 * mean / (0.93 * 5f64.sqrt())) / 3.0;
                let share = libm::sin(FRAC_PI_2 * mean_square.min(1.0));
                (share / (1.0 - share)).sqrt() - 1.0
            }
            Self::Product(..) => {
                Some(2.0 * libm::sin(FRAC_PI_6 * mean)).filter(|_| mean.abs() < 1.0).unwrap_or(f64::NAN)
            }
            _ => SQRT_2 * normal::quantile((0.5 + mean / (0.97 * 12f64.sqrt())).clamp(0.0, 1.0)),
        };
        if error.is_nan() { f64::INFINITY.copysign(mean) } else { error }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    pub score: Score,
    pub mean: f64,
    /// The variance of that mean.
    pub variance: f64,
    /// The effective sample size, from the spread of the batch means, unless the score never varied.
    pub ess: Option<f64>,
    /// The skewness of the batch means.
    pub skewness: f64,
}

/// Whether the posterior can map draws to independent uniforms.
pub(super) fn has_uniforms(posterior: &dyn Posterior, marginals: &[Marginal]) -> bool {
    let centre: Vec<f64> = marginals.iter().map(|marginal| marginal.centre).collect();
    posterior.uniforms(&centre, &mut stream(0, 0, Purpose::Verdict), &mut centre.clone())
}

/// How far apart two variables may be for their product to be tested, if there is a limit.
pub(crate) fn pair_reach(variables: usize) -> Option<usize> {
    (variables > ALL_PAIRS).then(|| ALL_PAIRS * ALL_PAIRS / 2 / variables)
}

/// The pairs of variables whose products are tested.
pub(crate) fn pairs(variables: usize) -> Vec<(usize, usize)> {
    let reach = pair_reach(variables).unwrap_or(variables);
    (0..variables).flat_map(|b| (b.saturating_sub(reach)..b).map(move |a| (a, b))).collect()
}

/// Estimates the mean of every score. With `joint`, that includes the conditional ones.
pub(super) fn estimate(case: &Case, draws: &Draws, batches: &[Range<usize>], joint: bool) -> Vec<Estimate> {
    let variables = case.marginals.len();
    let pairs = if joint { pairs(variables) } else { Vec::new() };
    let batch_sums = |(index, batch): (usize, &Range<usize>)| {
        checkpoint();
        let (mut sums, mut products) = (Vec::with_capacity(6 * variables), vec![0.0; pairs.len()]);
        for (i, marginal) in case.marginals.iter().enumerate() {
            sums.extend(vectorized!(marginal.sums(&draws.variable(i)[batch.clone()])));
        }
        if joint {
            sums.resize(6 * variables, [0.0; 2]);
            let mut rng = stream(case.seed, index, Purpose::Verdict);
            let chunk = CHUNK.min(batch.len());
            let mut centred = Vec::with_capacity(variables * chunk);
            for start in batch.clone().step_by(chunk) {
                let len = chunk.min(batch.end - start);
                centred.clear();
                (0..variables).for_each(|i| centred.extend_from_slice(&draws.variable(i)[start..][..len]));
                case.posterior.uniforms_of_many(&mut centred, len, &mut rng);
                // A draw outside the support may have no CDF; the test of the extremes reports it.
                vectorized!(simd => {
                    centred.iter_mut().for_each(|u| *u = (2.0 * *u - 1.0).max(-1.0));
                    add_polynomials(simd, &centred, len, &mut sums[2 * variables..]);
                    add_products(simd, &centred, len, &pairs, &mut products);
                });
            }
        }
        (sums, products)
    };
    let grain = ((1 << 14) / (variables * batches[0].len())).max(1);
    let sums: Vec<_> = batches.par_iter().enumerate().with_min_len(grain).map(batch_sums).collect();

    let count = (draws.chains() * draws.draws()) as f64;
    let estimate = |score: Score, mean_square: f64, sum_in: &dyn Fn(usize) -> f64| {
        let totals: Vec<_> =
            batches.iter().enumerate().map(|(b, batch)| (batch.len() as f64, sum_in(b))).collect();
        let (mean, variance) = mean_of_batches(totals.iter().copied());
        let cubes: f64 = totals.iter().map(|(len, sum)| ((sum - len * mean) / count).powi(3)).sum();
        let spread = mean_square - mean * mean;
        let skewness = cubes * (batches.len() as f64 / variance.powi(3)).sqrt();
        Estimate {
            score,
            mean,
            variance,
            // Antithetic chains can make a mean exact.
            ess: (spread > 1e-9 && batches.len() > 1).then(|| (spread / variance).min(count * count)),
            skewness: if skewness.is_finite() { skewness } else { 0.0 },
        }
    };
    let degrees =
        |top: usize| (0..variables).flat_map(move |variable| (1..=top).map(move |degree| (variable, degree)));
    let marginal = degrees(2).map(|(variable, degree)| Score::Marginal { variable, degree });
    let conditional =
        degrees(4).filter(|_| joint).map(|(variable, degree)| Score::Conditional { variable, degree });
    let singles =
        marginal.chain(conditional).enumerate().filter(|(_, score)| score.law(case.marginals).is_some());
    let mut estimates = Vec::from_iter(singles.map(|(k, score)| {
        let squares: f64 = sums.iter().map(|(sums, _)| sums[k][1]).sum();
        estimate(score, squares / count, &|batch| sums[batch].0[k][0])
    }));
    let product = |(k, &(a, b)): (usize, &(usize, usize))| {
        estimate(Score::Product(a, b), 1.0, &|batch| sums[batch].1[k])
    };
    estimates.par_extend(pairs.par_iter().enumerate().with_min_len(256).map(product));
    estimates
}

/// Adds the sums and squares of the conditional scores of `len` draws, given by variable as uniforms on (-1, 1).
#[inline(always)]
fn add_polynomials<S: Simd>(simd: S, centred: &[f64], len: usize, sums: &mut [[f64; 2]]) {
    for (values, sums) in centred.chunks_exact(len).zip(sums.chunks_exact_mut(4)) {
        let mut powers = [f64x8::splat(simd, 0.0); 6];
        for k in 0..len.div_ceil(8) {
            let v = eight(simd, values, k);
            let (square, fourth) = (v * v, (v * v) * (v * v));
            let terms = [v, square, square * v, fourth, fourth * square, fourth * fourth];
            for j in 0..6 {
                powers[j] += terms[j];
            }
        }
        let mut totals = [len as f64; 7];
        for j in 0..6 {
            totals[j + 1] = total(powers[j]);
        }
        for (degree, sums) in (1..=4).zip(sums) {
            let [sum, squares] = legendre_sums(degree, totals);
            *sums = [sums[0] + sum, sums[1] + squares];
        }
    }
}

/// Four pairs at a time, since one sum alone would leave the CPU waiting.
#[inline(always)]
fn add_products<S: Simd>(simd: S, centred: &[f64], len: usize, pairs: &[(usize, usize)], sums: &mut [f64]) {
    let mut done = 0;
    for four in pairs.chunk_by(|one, next| one.1 == next.1).flat_map(|run| run.chunks(4)) {
        let of = |variable: usize| &centred[variable * len..][..len];
        let (later, earlier) = (of(four[0].1), [0, 1, 2, 3].map(|j| of(four[j.min(four.len() - 1)].0)));
        let mut products = [f64x8::splat(simd, 0.0); 4];
        for k in 0..len.div_ceil(8) {
            let v = eight(simd, later, k);
            for j in 0..4 {
                products[j] += v * eight(simd, earlier[j], k);
            }
        }
        for (sum, product) in sums[done..][..four.len()].iter_mut().zip(products) {
            *sum += 3.0 * total(product);
        }
        done += four.len();
    }
}

/// The `k`th eight of some values, padded with zeros.
#[inline(always)]
fn eight<S: Simd>(simd: S, values: &[f64], k: usize) -> f64x8<S> {
    let (whole, rest) = values.as_chunks::<8>();
    match whole.get(k) {
        Some(whole) => f64x8::from_slice(simd, whole),
        None => {
            f64x8::from_slice(simd, &std::array::from_fn::<_, 8, _>(|i| rest.get(i).copied().unwrap_or(0.0)))
        }
    }
}

#[inline(always)]
fn total<S: Simd>(sums: f64x8<S>) -> f64 {
    let s = sums.as_slice();
    ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verdict::law::legendre;

    #[test]
    fn sums_in_vectors_agree_with_plain_ones() {
        for (variables, len) in [(1, 1), (2, 8), (7, 21), (11, CHUNK)] {
            let centred = Vec::from_iter((0..variables * len).map(|k| libm::sin((k * k + 1) as f64)));
            let (pairs, of) = (pairs(variables), |i: usize| centred[i * len..][..len].iter());
            let (mut sums, mut products) = (vec![[0.0; 2]; 4 * variables], vec![0.0; pairs.len()]);
            vectorized!(simd => {
                add_polynomials(simd, &centred, len, &mut sums);
                add_products(simd, &centred, len, &pairs, &mut products);
            });
            for (k, power) in (0..sums.len()).flat_map(|k| [(k, 1), (k, 2)]) {
                let plain: f64 = of(k / 4).map(|&v| legendre(k % 4 + 1, v).powi(power)).sum();
                assert!((sums[k][power as usize - 1] - plain).abs() < 1e-11, "score {k}");
            }
            for (&(a, b), product) in pairs.iter().zip(products) {
                assert!((product - of(a).zip(of(b)).map(|(a, b)| 3.0 * a * b).sum::<f64>()).abs() < 1e-12);
            }
        }
    }
}
