//! A variable's draws in order, with their weights: quantiles, their errors, and shortest intervals.

use rayon::prelude::*;

use super::pareto;
use super::summary::{Statistic, Undefined, require};
use crate::numeric::tails::Tails;
use crate::numeric::{normal, root};

/// The draws that have any weight, from the least.
pub(super) struct Sorted {
    values: Vec<f64>,
    /// Where each was among all draws.
    places: Vec<usize>,
    /// The weight of the draws before each, and lastly of all.
    before: Vec<f64>,
    is_weighted: bool,
}

impl Sorted {
    pub fn new(values: &[f64], weights: Option<&[f64]>) -> Statistic<Self> {
        let weight = |place: usize| weights.map_or(1.0, |weights| weights[place]);
        let mut draws: Vec<(f64, usize)> =
            values.iter().copied().zip(0..).filter(|&(_, place)| weight(place) > 0.0).collect();
        require(draws.iter().all(|(value, _)| !value.is_nan()), Undefined::Missing)?;
        draws.par_sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        let (values, places): (Vec<f64>, Vec<usize>) = draws.into_iter().unzip();
        let mut before = vec![0.0];
        places.iter().for_each(|&place| before.push(before[before.len() - 1] + weight(place)));
        Ok(Self { values, places, before, is_weighted: weights.is_some() })
    }

    fn total(&self) -> f64 {
        self.before[self.values.len()]
    }

    /// The least draw at or below which lies that share of the weight: Hyndman and Fan's type 1.
    pub fn quantile(&self, probability: f64) -> f64 {
        self.reaching(probability * self.total())
    }

    fn reaching(&self, weight: f64) -> f64 {
        self.values[self.before[1..self.values.len()].partition_point(|&total| total < weight)]
    }

    /// The normal score of each of `count` draws, by the weight below it. It is 0 for a draw of no weight.
    pub fn scores(&self, count: usize) -> Vec<f64> {
        let (mut scores, mut start) = (vec![0.0; count], 0);
        for tie in self.values.chunk_by(|a, b| a == b) {
            let end = start + tie.len();
            let middle = self.before[start].midpoint(self.before[end]);
            let score = normal::quantile((middle + 0.125) / (self.total() + 0.25));
            self.places[start..end].iter().for_each(|&place| scores[place] = score);
            start = end;
        }
        scores
    }

    /// The Monte Carlo error of a quantile whose indicator has this `ess`: half the distance between the
    /// draws at one standard error to either side in probability (Vehtari et al. 2021, section 4.4).
    pub fn quantile_error(&self, probability: f64, ess: f64) -> Statistic {
        /// The normal CDF at -1, to the digits that posterior has.
        const TAIL: f64 = 0.158_655_3;
        let (a, b) = (ess * probability + 1.0, ess * (1.0 - probability) + 1.0);
        let (mean, sd) = (a / (a + b), (a * b / (a + b + 1.0)).sqrt() / (a + b));
        let [low, high] = [TAIL, 1.0 - TAIL]
            .map(|p| self.total() * root::quantile(|x| Tails::beta(a, b, x, 1.0 - x), p, mean, sd));
        let low = if self.is_weighted { low } else { low.floor() };
        let [low, high] = finite([self.reaching(low), self.reaching(high)])?;
        Ok(high / 2.0 - low / 2.0)
    }

    /// The shortest interval from one draw to another that holds more than this share of the weight
    /// (Chen and Shao 1999).
    pub fn shortest_interval(&self, probability: f64) -> Statistic<[f64; 2]> {
        let (count, wanted) = (self.values.len(), probability * self.total());
        let (mut shortest, mut end) = ([self.values[0], self.values[count - 1]], 0);
        let width = |[low, high]: [f64; 2]| high / 2.0 - low / 2.0;
        for start in 0..count {
            while end <= count && self.before[end] - self.before[start] <= wanted {
                end += 1;
            }
            let Some(&high) = self.values.get(end - 1) else { break };
            if width([self.values[start], high]) < width(shortest) {
                shortest = [self.values[start], high];
            }
        }
        finite(shortest)
    }

    /// The Pareto shape of the heavier tail. Tails are longer where their ESS is lower.
    pub fn pareto_k(&self, ess_tail: Statistic) -> Statistic {
        require(!self.is_weighted, Undefined::Weighted)?;
        let count = self.values.len();
        finite([self.values[0], self.values[count - 1]])?;
        let length = pareto::tail_length(count, ess_tail? / count as f64).min(count / 2);
        let lower: Vec<f64> = self.values[..=length].iter().rev().map(|x| -x).collect();
        match [pareto::shape(&lower), pareto::shape(&self.values[count - length - 1..])] {
            [Ok(lower), Ok(upper)] => Ok(lower.max(upper)),
            [lower, upper] => lower.or(upper),
        }
    }
}

fn finite(ends: [f64; 2]) -> Statistic<[f64; 2]> {
    if ends.iter().all(|end| end.is_finite()) { Ok(ends) } else { Err(Undefined::InfiniteDraw) }
}
