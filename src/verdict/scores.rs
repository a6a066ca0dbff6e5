//! Means of bounded scores over a subset of the draws, with standard errors that hold whatever the
//! autocorrelation. Every score has mean 0 and variance 1 under the exact posterior.

use std::ops::Range;

use rayon::prelude::*;

use super::Marginal;
use super::finding::pairs;
use crate::diagnostics::mean_of_batches;
use crate::draws::Draws;
use crate::model::{Model, Posterior};
use crate::numeric::linalg::{dot, sum};
use crate::random::{Purpose, stream};
use crate::workers::vectorized;

/// With fewer chains than this, chains are cut into batches.
pub(super) const MIN_BATCHES: usize = 32;

/// With more chains than this, chains are pooled into batches.
const MAX_BATCHES: usize = 256;

/// Draws that are scored at a time.
const CHUNK: usize = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Score {
    /// A variable's own location (degree 1) or spread (degree 2).
    Marginal { variable: usize, degree: usize },
    /// A Legendre polynomial, of degree 1 to 4, of a variable's conditional CDF.
    Conditional { variable: usize, degree: usize },
    /// The product of two conditional CDFs, each centred.
    Product(usize, usize),
}

impl Score {
    /// How fast a normal's score moves with an error in its mean, sd or correlation.
    pub fn sensitivity(self) -> f64 {
        match self {
            Self::Marginal { degree: 2, .. } | Self::Conditional { degree: 2, .. } => 1.15,
            _ => 0.95,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    pub score: Score,
    pub mean: f64,
    pub error: f64,
    /// The effective sample size, unless the score never varied.
    pub ess: Option<f64>,
}

/// Into how many batches each chain is cut: a power of two.
pub(super) fn batches_per_chain(chains: usize) -> usize {
    MIN_BATCHES.div_ceil(chains).next_power_of_two()
}

/// The batches, as ranges of a variable's draws.
pub(super) fn batches(chains: usize, draws: usize) -> Vec<Range<usize>> {
    let per_chain = batches_per_chain(chains).min(draws);
    let count = (chains * per_chain).min(MAX_BATCHES);
    let start = |batch: usize| batch * chains * per_chain / count * draws / per_chain;
    (0..count).map(|batch| start(batch)..start(batch + 1)).collect()
}

/// Whether the posterior can map draws to independent uniforms.
pub(super) fn has_uniforms(posterior: &dyn Posterior, marginals: &[Marginal]) -> bool {
    let centre: Vec<f64> = marginals.iter().map(|marginal| marginal.centre).collect();
    posterior.uniforms(&centre, &mut stream(0, 0, Purpose::Verdict), &mut centre.clone())
}

/// Estimates the mean of every score. With `joint`, that includes the conditional ones.
pub(super) fn estimate(
    draws: &Draws,
    model: &dyn Model,
    marginals: &[Marginal],
    joint: bool,
    seed: u64,
) -> Vec<Estimate> {
    let variables = marginals.len();
    let pairs = if joint { pairs(variables) } else { Vec::new() };
    let batches = batches(draws.chains(), draws.draws());
    let batch_sums = |(index, batch): (usize, &Range<usize>)| {
        let mut sums = Vec::with_capacity(6 * variables + pairs.len());
        for (i, marginal) in marginals.iter().enumerate() {
            sums.extend(vectorized!(marginal.sums(&draws.variable(i)[batch.clone()])));
        }
        if joint {
            sums.resize(6 * variables + pairs.len(), [0.0; 2]);
            let mut rng = stream(seed, index, Purpose::Verdict);
            let chunk = CHUNK.min(batch.len());
            let mut centred = Vec::with_capacity(variables * chunk);
            for start in batch.clone().step_by(chunk) {
                let len = chunk.min(batch.end - start);
                centred.clear();
                (0..variables).for_each(|i| centred.extend_from_slice(&draws.variable(i)[start..][..len]));
                model.uniforms_of_many(&mut centred, len, &mut rng);
                // A draw outside the support may have no CDF; the test of the extremes reports it.
                centred.iter_mut().for_each(|u| *u = (2.0 * *u - 1.0).max(-1.0));
                vectorized!(add_joint(&centred, len, &pairs, &mut sums[2 * variables..]));
            }
        }
        sums
    };
    let grain = ((1 << 14) / (variables * batches[0].len())).max(1);
    let sums: Vec<_> = batches.par_iter().enumerate().with_min_len(grain).map(batch_sums).collect();

    let degrees =
        |top: usize| (0..variables).flat_map(move |variable| (1..=top).map(move |degree| (variable, degree)));
    let marginal = degrees(2).map(|(variable, degree)| Score::Marginal { variable, degree });
    let conditional =
        degrees(4).filter(|_| joint).map(|(variable, degree)| Score::Conditional { variable, degree });
    let scores = marginal.chain(conditional).chain(pairs.iter().map(|&(a, b)| Score::Product(a, b)));
    let count = (draws.chains() * draws.draws()) as f64;
    let estimate = |(k, score): (usize, Score)| {
        let (mean, variance) =
            mean_of_batches(batches.iter().zip(&sums).map(|(batch, sums)| (batch.len() as f64, sums[k][0])));
        let spread = sums.iter().map(|sums| sums[k][1]).sum::<f64>() / count - mean * mean;
        let ess = (spread > 1e-9).then(|| spread / variance);
        // A skewed score that has missed its rare values looks both shifted and precise, so its
        // variance is never taken to be below the known one.
        let variance = ess.map_or(1.0 / batches.len() as f64, |ess| variance.max(1.0 / ess));
        Estimate { score, mean, error: variance.sqrt(), ess }
    };
    let exists = |(_, score): &(usize, Score)| match *score {
        Score::Marginal { variable, degree } => marginals[variable].has_scores()[degree - 1],
        _ => true,
    };
    scores.enumerate().filter(exists).map(estimate).collect()
}

/// Adds the sums and squares of the conditional and product scores of `len` draws, given by variable
/// as uniforms on (-1, 1).
#[inline(always)]
fn add_joint(centred: &[f64], len: usize, pairs: &[(usize, usize)], sums: &mut [[f64; 2]]) {
    /// The coefficients of `1, v^2, v^4` in each polynomial, after a factor `v` in the odd ones.
    const LEGENDRE: [[f64; 3]; 4] =
        [[1.0, 0.0, 0.0], [-0.5, 1.5, 0.0], [-1.5, 2.5, 0.0], [0.375, -3.75, 4.375]];
    #[inline(always)]
    fn add(sums: &mut [f64; 2], scores: &[f64]) {
        *sums = [sums[0] + sum(scores), sums[1] + dot(scores, scores)];
    }
    let scores = &mut [0.0; CHUNK][..len];
    let (polynomials, products) = sums.split_at_mut(4 * centred.len() / len);
    for (values, sums) in centred.chunks_exact(len).zip(polynomials.chunks_exact_mut(4)) {
        for (k, [a, b, c]) in LEGENDRE.into_iter().enumerate() {
            let norm = (2.0 * k as f64 + 3.0).sqrt();
            for (score, &v) in scores.iter_mut().zip(values) {
                *score = norm * (a + v * v * (b + v * v * c)) * if k % 2 == 0 { v } else { 1.0 };
            }
            add(&mut sums[k], scores);
        }
    }
    for (&(a, b), sums) in pairs.iter().zip(products) {
        for (score, (a, b)) in scores.iter_mut().zip(centred[a * len..].iter().zip(&centred[b * len..])) {
            *score = 3.0 * a * b;
        }
        add(sums, scores);
    }
}
