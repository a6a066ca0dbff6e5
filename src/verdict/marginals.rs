//! Bounded scores of each variable on its own, whose means and variances are known exactly.
//!
//! A variable is cut into bins, and each bin scores the average, over its share of the CDF, of a
//! Legendre polynomial. That needs the CDF at a few points only, and suits discrete variables and
//! ones without moments.

use rayon::prelude::*;

use super::law::Law;
use crate::random::{Purpose, stream};
use crate::target::{Gaussian, Posterior};
use crate::text::{on_scale, significant};

const BINS: usize = 16;

/// Exact draws whose order statistics are the cuts, where quantiles are costly. Any cuts are valid.
const CUT_DRAWS: usize = 256;

pub(crate) struct Marginal {
    cuts: Vec<f64>,
    /// The CDF at each cut.
    below: Vec<f64>,
    /// The scores for location and spread, with a value for each bin; `None` if all are equal.
    pub(super) laws: [Option<Law>; 2],
    /// A typical value.
    pub centre: f64,
    /// A typical distance from it: the sd, if the variable is normal.
    pub scale: f64,
    /// The spacing of floats near the centre, over the least distance that matters.
    pub(super) coarseness: f64,
}

/// The marginal of each variable.
pub(crate) fn marginals(posterior: &dyn Posterior, gaussian: Option<&Gaussian>) -> Vec<Marginal> {
    let variables = posterior.names().len();
    let mut exact_draws = vec![0.0; if gaussian.is_some() { 0 } else { CUT_DRAWS * variables }];
    (exact_draws.par_chunks_mut(variables).enumerate())
        .for_each(|(k, x)| posterior.draw(&mut stream(0, k, Purpose::Verdict), x));

    let marginal = |i: usize| {
        crate::system::cancel::checkpoint();
        let mut values: Vec<f64> = exact_draws.iter().skip(i).step_by(variables).copied().collect();
        values.sort_by(f64::total_cmp);
        let cut = |k: usize| {
            values
                .get(k * CUT_DRAWS / BINS)
                .copied()
                .unwrap_or_else(|| posterior.quantile(i, k as f64 / BINS as f64))
        };
        Marginal::new(
            posterior,
            i,
            (1..BINS).map(cut).collect(),
            gaussian.map(|target| target.conditional_sds[i]),
        )
    };
    (0..variables).into_par_iter().map(marginal).collect()
}

impl Marginal {
    fn new(posterior: &dyn Posterior, i: usize, mut cuts: Vec<f64>, conditional_sd: Option<f64>) -> Self {
        let median = cuts[BINS / 2 - 1];
        let robust_scale = (cuts[BINS - 2] - cuts[0]) / 3.07;
        let scale =
            if conditional_sd.is_some() { posterior.sd(i).unwrap_or(robust_scale) } else { robust_scale };
        let spacing = median.abs().next_up() - median.abs();
        let coarseness =
            if posterior.is_discrete(i) { 0.0 } else { (spacing / conditional_sd.unwrap_or(scale)).min(1.0) };

        // A share that was found as 1 less the others has no digits below this.
        const LEAST_SHARE: f64 = 1e-12;
        if (f64::MIN_POSITIVE..LEAST_SHARE).contains(&cuts[0]) {
            let is_share = posterior.cdf(i, 0.0) == 0.0 && posterior.survival(i, 1.0) == 0.0;
            if is_share && posterior.survival(i, LEAST_SHARE) > 1e-3 {
                cuts.iter_mut().for_each(|cut| *cut = cut.max(LEAST_SHARE));
            }
        }
        cuts.dedup();
        // Mass may pile up on the last floats before an edge of the support, where no cut is clean.
        if !posterior.is_discrete(i) && spacing <= 1e-9 * scale && conditional_sd.is_none() {
            let is_piled_up =
                |cut: f64| posterior.cdf(i, cut.next_up()) - posterior.cdf(i, cut.next_down()) > 1e-5;
            if is_piled_up(cuts[cuts.len() - 1]) || is_piled_up(cuts[0]) {
                cuts.retain(|&cut| !is_piled_up(cut));
            }
        }

        // A draw is rounded to the nearest float, so it is at most a cut up to half a spacing beyond it.
        let cdf = |&cut: &f64| match spacing > 1e-9 * scale && !posterior.is_discrete(i) {
            true => posterior.cdf(i, cut).midpoint(posterior.cdf(i, cut.next_up())),
            false => posterior.cdf(i, cut),
        };
        let below: Vec<f64> = cuts.iter().map(cdf).collect();
        let edges = Vec::from_iter([&[0.0], &below[..], &[1.0]].concat().iter().map(|p| 2.0 * p - 1.0));
        let masses = Vec::from_iter(edges.windows(2).map(|bin| (bin[1] - bin[0]) / 2.0));
        let law = |average: fn(f64, f64) -> f64| {
            Law::standardised(edges.windows(2).map(|bin| average(bin[0], bin[1])), &masses)
        };
        let laws = [law(|a, b| a + b), law(|a, b| a * a + a * b + b * b)];
        let centre = posterior.mean(i).filter(|mean| (mean - median).abs() <= scale).unwrap_or(median);
        Self { cuts, below, laws, centre, scale, coarseness }
    }

    /// The share of `values` that is furthest from its exact one, in words: below a cut for a score of
    /// degree 1, and between two for degree 2.
    pub(super) fn worst_share(&self, values: &[f64], degree: usize) -> String {
        let share =
            |cut: &f64| values.iter().filter(|value| *value <= cut).count() as f64 / values.len() as f64;
        let seen: Vec<f64> = self.cuts.iter().map(share).collect();
        let shown = |k: usize| on_scale(self.cuts[k], self.scale);
        let shares = (0..seen.len()).map(|k| match seen.len() - 1 - k {
            last if degree == 2 && k < last => (
                seen[last] - seen[k],
                self.below[last] - self.below[k],
                format!("above {} and at most {}", shown(k), shown(last)),
            ),
            _ => (seen[k], self.below[k], format!("at most {}", shown(k))),
        });
        let worst = shares.max_by(|a, b| (a.0 - a.1).abs().total_cmp(&(b.0 - b.1).abs()));
        let (seen, exact, range) = worst.unwrap_or_default();
        let [seen, exact] = [seen, exact].map(|share| significant(100.0 * share, 3));
        format!("{seen}% of draws are {range}, exact {exact}%")
    }

    /// The sum and the sum of squares of each score, over `values`.
    #[inline(always)]
    pub(super) fn sums(&self, values: &[f64]) -> [[f64; 2]; 2] {
        let (mut sums, mut below) = ([[0.0; 2]; 2], 0);
        for bin in 0..=self.cuts.len() {
            let mut up_to = 0;
            let cut = self.cuts.get(bin).copied().unwrap_or(f64::INFINITY);
            for &value in values {
                up_to += usize::from(value <= cut);
            }
            let count = (up_to - below) as f64;
            for (sums, law) in sums.iter_mut().zip(&self.laws) {
                let score = law.as_ref().map_or(0.0, |law| law.values[bin]);
                *sums = [sums[0] + count * score, sums[1] + count * score * score];
            }
            below = up_to;
        }
        sums
    }
}
