//! The statistics as ArviZ defines them, for a backend that must give its numbers.
//!
//! It differs from `posterior` in where Geyer's sum ends, in the median about which R-hat folds, and in how a
//! quantile is rounded, which decides on which side of it tied draws fall.

use std::cell::OnceCell;

use rayon::prelude::*;

use super::ess::{Horizon, MIN_DRAWS};
use super::moments::{Extent, Units};
use super::quantiles::{order_statistics, quantiles};
use super::ranks::Workspace;
use super::scores::Scores;
use super::sorted::Sorted;
use super::split::{SplitChains, SplitMean};
use crate::draws::Draws;
use crate::system::cancel::checkpoint;

/// ArviZ takes draws, or their squares, for constant if they differ by under 1e-15. Beyond this range they cannot.
const RANGES: std::ops::Range<f64> = 1e-6..1e60;

/// Where ArviZ gets its quantiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantiles {
    /// From `scipy.stats.mstats.mquantiles`, before version 1.
    Scipy,
    /// From `numpy.quantile`.
    Numpy,
}

/// One of ArviZ's statistics.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Statistic {
    /// The mean.
    Mean,
    /// The standard deviation.
    Sd,
    /// The quantile at a probability.
    Quantile(f64),
    /// The lower end of the shortest interval that holds this share of the draws.
    HdiLow(f64),
    /// Its upper end.
    HdiHigh(f64),
    /// Rank-normalised R-hat, folded about the median of the split chains.
    Rhat,
    /// The same about the median of all draws, as in the summary before version 1.
    RhatOfSummary,
    /// Split R-hat of the draws as they are.
    RhatSplit,
    /// The bulk ESS.
    EssBulk,
    /// The ESS of the mean.
    EssMean,
    /// The ESS of the centred squares.
    EssSd,
    /// The ESS of a quantile.
    EssQuantile(f64),
    /// The Monte Carlo standard error of the mean.
    McseMean,
    /// The same of the standard deviation.
    McseSd,
    /// The same of a quantile.
    McseQuantile(f64),
}

/// The statistics of each variable in turn. Weights and ensembles are ignored, as ArviZ has none.
///
/// A value is `None` where ArviZ has a special rule, such as for draws that are very few, constant or not finite.
pub fn evaluate(draws: &Draws, statistics: &[Statistic], quantiles: Quantiles) -> Vec<Option<f64>> {
    let (length, variables) = (draws.draws(), draws.names().len());
    let scores = Scores::new(draws.chains() * (length - length % 2), variables);
    let of_variable = |workspace: &mut Workspace, index: usize| {
        checkpoint();
        let variable = Variable::new(draws.variable(index), length, quantiles, &scores);
        let value = |&statistic| variable.as_ref()?.get(statistic, workspace).filter(|x| x.is_finite());
        Vec::from_iter(statistics.iter().map(value))
    };
    (0..variables).into_par_iter().map_init(Workspace::default, of_variable).flatten_iter().collect()
}

/// One variable's draws, and what several statistics share.
struct Variable<'a> {
    chains: SplitChains<'a>,
    units: Units,
    quantiles: Quantiles,
    scores: &'a Scores,
    raw: OnceCell<SplitMean>,
    ess_bulk: OnceCell<Option<f64>>,
    /// With its probability.
    interval: OnceCell<(f64, Option<[f64; 2]>)>,
}

impl<'a> Variable<'a> {
    fn new(values: &'a [f64], draws: usize, quantiles: Quantiles, scores: &'a Scores) -> Option<Self> {
        let extent = Extent::of(values).ok().filter(|it| RANGES.contains(&(it.high - it.low)))?;
        let units = extent.units(values[0]).ok().filter(|_| draws >= MIN_DRAWS)?;
        let (mut chains, (raw, ess_bulk, interval)) = (SplitChains::new(values, draws), Default::default());
        chains.horizon = Horizon::Arviz;
        Some(Self { chains, units, quantiles, scores, raw, ess_bulk, interval })
    }

    fn get(&self, statistic: Statistic, workspace: &mut Workspace) -> Option<f64> {
        let (chains, units) = (&self.chains, self.units);
        let raw = || *self.raw.get_or_init(|| chains.mixing(move |x| units.apply(x)));
        let sd = || units.distance(raw().all.variance().sqrt());
        let squares = || {
            let mean = raw().all.mean;
            let squares = chains.mixing(move |x| (units.apply(x) - mean) * (units.apply(x) - mean));
            // The squares of two equally common values differ only by rounding.
            Some(squares).filter(|it| it.all.variance().sqrt() > 1e-3 * it.all.mean)
        };
        let mut rank_about_median_of = |values: &[f64]| {
            let [rhat, ess] = chains.ranked(quantiles(values, &[0.5])[0], self.scores, workspace);
            self.ess_bulk.get_or_init(|| ess.ok());
            rhat.ok()
        };
        match statistic {
            Statistic::Mean => Some(units.position(raw().all.mean)),
            Statistic::Sd => Some(sd()),
            Statistic::Quantile(p) => self.quantile(p),
            Statistic::HdiLow(p) => Some(self.interval(p)?[0]),
            Statistic::HdiHigh(p) => Some(self.interval(p)?[1]),
            Statistic::Rhat | Statistic::RhatOfSummary | Statistic::RhatSplit
                if chains.values.len() == chains.draws =>
            {
                None
            }
            Statistic::Rhat => rank_about_median_of(&chains.split),
            Statistic::RhatOfSummary => rank_about_median_of(chains.values),
            Statistic::RhatSplit => raw().rhat.ok(),
            Statistic::EssBulk => {
                if self.ess_bulk.get().is_none() {
                    rank_about_median_of(&chains.values[..1]);
                }
                *self.ess_bulk.get()?
            }
            Statistic::EssMean => raw().ess.ok(),
            Statistic::EssSd => squares()?.ess.ok(),
            Statistic::EssQuantile(p) => chains.ess_at(self.quantile(p)?).ok(),
            Statistic::McseMean => Some(sd() / raw().ess.ok()?.sqrt()),
            Statistic::McseSd => {
                let SplitMean { all, ess, .. } = squares()?;
                Some(units.distance((all.squares / all.count / ess.ok()? / (4.0 * all.mean)).sqrt()))
            }
            Statistic::McseQuantile(p) => {
                let ess = chains.ess_at(self.quantile(p)?).ok()?;
                Sorted::new(chains.values, None).ok()?.quantile_error(p, ess).ok()
            }
        }
    }

    /// Hyndman and Fan's type 7, with every rounding as in ArviZ.
    fn quantile(&self, p: f64) -> Option<f64> {
        let (values, count) = (self.chains.values, self.chains.values.len() as f64);
        let neighbours = |rank: f64| {
            let found = order_statistics(values, &[rank as usize, rank as usize + 1]);
            (found[0], found[1])
        };
        (0.0..=1.0).contains(&p).then(|| match self.quantiles {
            Quantiles::Scipy => {
                let position = count * p + (1.0 - p);
                let place = position.clamp(1.0, count - 1.0).floor();
                let ((low, high), weight) = (neighbours(place - 1.0), (position - place).clamp(0.0, 1.0));
                (1.0 - weight) * low + weight * high
            }
            Quantiles::Numpy => {
                let position = (count - 1.0) * p;
                let rank = position.floor().min(count - 2.0);
                let ((low, high), weight) = (neighbours(rank), position - rank);
                if weight < 0.5 { low + (high - low) * weight } else { high - (high - low) * (1.0 - weight) }
            }
        })
    }

    fn interval(&self, p: f64) -> Option<[f64; 2]> {
        match *self.interval.get_or_init(|| (p, shortest_interval(self.chains.values, p))) {
            (known, interval) if known == p => interval,
            _ => shortest_interval(self.chains.values, p),
        }
    }
}

/// The first of the shortest intervals that span `floor(p n)` gaps between draws. Only the tails are sorted.
fn shortest_interval(values: &[f64], p: f64) -> Option<[f64; 2]> {
    let gaps = Some((p * values.len() as f64) as usize).filter(|&gaps| p > 0.0 && gaps < values.len())?;
    let (mut values, candidates) = (values.to_vec(), values.len() - gaps);
    values.select_nth_unstable_by(candidates - 1, f64::total_cmp);
    let mut lows = values[..candidates].to_vec();
    values.select_nth_unstable_by(gaps, f64::total_cmp);
    let highs = &mut values[gaps..];
    lows.sort_unstable_by(f64::total_cmp);
    highs.sort_unstable_by(f64::total_cmp);
    let intervals = lows.iter().zip(&*highs).map(|(&low, &high)| [low, high]);
    intervals.min_by(|a, b| (a[1] - a[0]).total_cmp(&(b[1] - b[0])))
}
