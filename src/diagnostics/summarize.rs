//! The summary of a variable, composed of splitting, folding and ranking its chains.

use std::borrow::Cow;

use rayon::prelude::*;

use super::lags::Centred;
use super::moments::{self, Extent, Map, Moments, Units};
use super::quantiles::quantiles;
use super::ranks::Workspace;
use super::rhat::{Nested, split_rhat};
use super::scores::Scores;
use super::summary::{Quantile, Statistic, Summary, Undefined, explain};
use super::{ess, geweke, ranks, rhat};
use crate::draws::Draws;
use crate::error::Result;

/// Variables are summarised side by side only up to this many values, so that memory does not grow
/// with the threads. Larger variables share the threads among their own parts.
const SIDE_BY_SIDE: usize = 1 << 22;
const DEFAULT_ALPHA: f64 = 0.001;

/// What to add to the standard summary. By default, nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    /// The last lag of [`Summary::acf`], or 0 for none. It stops at the end of a chain.
    pub lags: usize,
    /// The probabilities, from 0 to 1, of further quantiles.
    pub quantiles: Vec<f64>,
    /// The number of superchains for nested R-hat. Chain `i` is in superchain `i % superchains`.
    pub superchains: Option<usize>,
    /// The chance that any variable's nested R-hat passes its threshold by luck; by default 0.001.
    pub alpha: Option<f64>,
    /// Whether to compute [`Summary::geweke_z`].
    pub geweke: bool,
}

impl Options {
    /// One variable's share of the false-alarm rate of nested R-hat.
    pub(super) fn alpha_for_one_of(&self, variables: usize) -> f64 {
        self.alpha.unwrap_or(DEFAULT_ALPHA) / variables as f64
    }
}

/// Summarises every variable, in parallel.
pub fn summarize(draws: &Draws, options: &Options) -> Vec<Summary> {
    let (names, count) = (draws.names(), draws.chains() * draws.draws());
    let request = Request::new(options, draws.chains(), draws.draws(), names.len());
    let summary = |workspace: &mut Workspace, index: usize| Summary {
        name: names[index].clone(),
        ..Variable::new(draws.variable(index), draws.draws()).summary(&request, workspace)
    };
    if 2 * count > SIDE_BY_SIDE {
        let workspace = &mut Workspace::default();
        return (0..names.len()).map(|index| summary(workspace, index)).collect();
    }
    let indices: Vec<usize> = (0..names.len()).collect();
    let mut summaries = Vec::with_capacity(names.len());
    for group in indices.chunks(SIDE_BY_SIDE / count) {
        summaries.par_extend(group.par_iter().copied().map_init(Workspace::default, summary));
    }
    summaries
}

/// The standard summary of one variable, whose `values` are given chain after chain.
///
/// ```
/// let stuck_apart: Vec<f64> = (0..400).map(|i| f64::from(i % 7 + 10 * (i / 100))).collect();
/// let summary = gibbsbench::diagnostics::summarize_slice(&stuck_apart, 4)?;
/// assert!(summary.rhat.is_some_and(|rhat| rhat > 1.01));
/// # Ok::<(), gibbsbench::Error>(())
/// ```
///
/// # Errors
/// If there are no values, or they do not divide into `chains` chains.
pub fn summarize_slice(values: &[f64], chains: usize) -> Result<Summary> {
    let draws = crate::draws::draws_per_chain(1, chains, values.len())?;
    let options = Options::default();
    Ok(Variable::new(values, draws)
        .summary(&Request::new(&options, chains, draws, 1), &mut Workspace::default()))
}

/// An upper bound on the memory that [`summarize`] needs beside the draws. Heavy ties and slow mixing
/// come near it; most draws need a third as much.
pub(crate) fn scratch_bytes(chains: usize, draws: usize, variables: usize) -> f64 {
    const PER_VALUE: f64 = 36.0;
    const PER_CHAIN: f64 = 400.0;
    /// The Fourier transforms of half a chain, for the two series that run side by side.
    const PER_DRAW: f64 = 2.0 * 56.0;
    const PER_SUMMARY: f64 = 1024.0;
    let (chains, draws, variables) = (chains as f64, draws as f64, variables as f64);
    let at_once = (SIDE_BY_SIDE as f64 / (chains * draws)).floor().max(1.0).min(variables);
    at_once * (chains * (PER_VALUE * draws + PER_CHAIN) + PER_DRAW * draws) + variables * PER_SUMMARY
}

/// What all variables share.
struct Request<'a> {
    options: &'a Options,
    /// One variable's share of the false-alarm rate.
    alpha: f64,
    scores: Scores,
}

impl<'a> Request<'a> {
    fn new(options: &'a Options, chains: usize, draws: usize, variables: usize) -> Self {
        let alpha = options.alpha_for_one_of(variables);
        Self { options, alpha, scores: Scores::new(chains * (draws - draws % 2), variables) }
    }
}

/// The draws of one variable.
struct Variable<'a> {
    values: &'a [f64],
    /// Draws in each chain.
    draws: usize,
    /// The halves of every chain, which leave out the middle draw of an odd length.
    split: Cow<'a, [f64]>,
    middles: Vec<f64>,
}

/// What is known of the mean of a transform of the draws.
#[derive(Clone, Copy)]
struct Mixing {
    all: Moments,
    rhat: Statistic,
    ess: Statistic,
}

impl<'a> Variable<'a> {
    fn new(values: &'a [f64], draws: usize) -> Self {
        if draws.is_multiple_of(2) {
            return Self { values, draws, split: values.into(), middles: Vec::new() };
        }
        let (half, mut split) = (draws / 2, Vec::with_capacity(values.len()));
        for chain in values.chunks_exact(draws) {
            split.extend_from_slice(&chain[..half]);
            split.extend_from_slice(&chain[half + 1..]);
        }
        Self {
            values,
            draws,
            split: split.into(),
            middles: values[half..].iter().step_by(draws).copied().collect(),
        }
    }

    fn summary(&self, Request { options, alpha, scores }: &Request, workspace: &mut Workspace) -> Summary {
        let extent = Extent::of(self.values);
        let valid = |p: &f64| (0.0..=1.0).contains(p);
        let extra = options.quantiles.iter().map(|p| if valid(p) { *p } else { 0.5 });
        let probabilities: Vec<f64> = [0.05, 0.5, 0.95].into_iter().chain(extra).collect();
        let found = extent.map(|_| quantiles(self.values, &probabilities));
        let quantile = |index: usize| found.as_ref().map(|found| found[index]).map_err(|reason| *reason);
        let units = extent.and_then(|extent| extent.units(quantile(1)?));

        let by_moments = || {
            let raw = units.map(|units| self.mixing(move |x| units.apply(x)));
            let squares = units.and_then(|units| Ok(self.squares(units, raw?.all.mean)));
            (raw, squares, quantile(0).and_then(|q5| self.tail_ess(q5, quantile(2)?)))
        };
        let by_ranks = || quantile(1).and_then(|median| self.ranked(median, scores, workspace));
        let (ranked, (raw, squares, ess_tail)) = rayon::join(by_ranks, by_moments);

        let ess_mean = raw.and_then(|raw| raw.ess);
        let ess_sd = ess_mean.and(squares).and_then(|squares| squares.ess);
        let sd = raw.and_then(|raw| match self.values.len() {
            1 => Err(Undefined::TooFewDraws(2)),
            _ => Ok(units?.distance(raw.all.variance().sqrt())),
        });
        // The delta method, from the variance of the centred squares (Kenney and Keeping 1951).
        let mcse_sd = ess_sd.and_then(|ess| {
            let Moments { count, mean, squares } = squares?.all;
            Ok(units?.distance((squares / count / ess / (4.0 * mean)).sqrt()))
        });
        let finite = |index| {
            quantile(index).and_then(|q| if q.is_finite() { Ok(q) } else { Err(Undefined::InfiniteDraw) })
        };

        let mut summary = Summary::default();
        let mut note = |name, statistic| explain(&mut summary.undefined, name, statistic);
        summary.mean = note("mean", raw.and_then(|raw| Ok(units?.position(raw.all.mean))));
        summary.sd = note("sd", sd);
        summary.q5 = note("q5", finite(0));
        summary.median = note("median", finite(1));
        summary.q95 = note("q95", finite(2));
        summary.rhat = note("rhat", ranked.and_then(|(rhat, _)| rhat));
        summary.rhat_basic = note("rhat_basic", raw.and_then(|raw| raw.rhat));
        summary.ess_bulk = note("ess_bulk", ranked.and_then(|(_, ess)| ess));
        summary.ess_tail = note("ess_tail", ess_tail);
        summary.ess_mean = note("ess_mean", ess_mean);
        summary.ess_sd = note("ess_sd", ess_sd);
        summary.mcse_mean = note("mcse_mean", ess_mean.and_then(|ess| Ok(sd? / ess.sqrt())));
        summary.mcse_sd = note("mcse_sd", mcse_sd);
        for (index, &probability) in options.quantiles.iter().enumerate() {
            let value = if valid(&probability) { finite(3 + index) } else { Err(Undefined::Probability) };
            summary.quantiles.push(Quantile { probability, value: note("quantiles", value) });
        }
        if options.geweke {
            let z =
                units.and_then(|units| geweke::largest_z(self.values, self.draws, move |x| units.apply(x)));
            summary.geweke_z = note("geweke_z", z);
        }
        if options.lags > 0 {
            match units.and_then(|units| self.acf(units, raw?.all, options.lags)) {
                Ok(acf) => summary.acf = acf,
                Err(reason) => _ = note("acf", Err(reason)),
            }
        }
        if let Some(superchains) = options.superchains {
            let chains =
                units.map(|units| moments::of_chains(self.values, self.draws, move |x| units.apply(x)));
            summary.set_nested(chains.and_then(|chains| Nested::of(&chains, superchains)), *alpha);
        }
        summary
    }

    fn halves(&self, split: &[f64], map: impl Map) -> Vec<Moments> {
        moments::of_chains(split, (self.draws / 2).max(1), map)
    }

    fn mixing(&self, map: impl Map) -> Mixing {
        let halves = self.halves(&self.split, map);
        let all = Moments::pool(&halves).merge(Moments::of(&self.middles, map));
        Mixing { all, rhat: split_rhat(&halves), ess: ess::of_mean(&self.split, map, &halves) }
    }

    fn squares(&self, units: Units, mean: f64) -> Mixing {
        let squares = self.mixing(move |x| (units.apply(x) - mean) * (units.apply(x) - mean));
        // Two equally common values have equal squares, but for the rounding of their mean.
        let equal = squares.all.variance().sqrt() <= 16.0 * f64::EPSILON * squares.all.mean;
        if equal { Mixing { ess: Err(Undefined::ConstantSquares), ..squares } } else { squares }
    }

    /// Rank-normalised R-hat, the worse of bulk and folded, and the bulk ESS.
    fn ranked(
        &self,
        median: f64,
        scores: &Scores,
        workspace: &mut Workspace,
    ) -> Statistic<(Statistic, Statistic)> {
        if self.draws < rhat::MIN_DRAWS {
            return Ok((
                Err(Undefined::TooFewDraws(rhat::MIN_DRAWS)),
                Err(Undefined::TooFewDraws(ess::MIN_DRAWS)),
            ));
        }
        if self.split.len() > ranks::MAX_DRAWS {
            return Err(Undefined::TooManyDraws);
        }
        let centre = if median.is_finite() { median } else { 0.0 };
        let (scores, folded) = scores.normalize(&self.split, self.draws / 2, centre, workspace);
        let bulk = self.halves(scores, |z| z);
        let rhat = split_rhat(&bulk).and_then(|bulk| match split_rhat(&folded) {
            _ if !median.is_finite() => Ok(bulk),
            Err(Undefined::Constant) => Ok(bulk),
            folded => Ok(bulk.max(folded?)),
        });
        Ok((rhat, ess::of_mean(scores, |z| z, &bulk)))
    }

    fn tail_ess(&self, q5: f64, q95: f64) -> Statistic {
        let ess = |quantile| ess::of_quantile(&self.split, self.draws / 2, quantile);
        Ok(ess(q95)?.min(ess(q5)?))
    }

    /// Each lag's mean product about the mean of all draws, over that of lag 0.
    fn acf(&self, units: Units, all: Moments, lags: usize) -> Statistic<Vec<f64>> {
        if all.squares == 0.0 {
            return Err(Undefined::Constant);
        }
        let (values, length) = (self.values, self.draws);
        let centred = Centred { values, length, map: move |x| units.apply(x), centre: |_| all.mean };
        let products = centred.products(lags.min(length - 1));
        let mean = |lag: usize| products[lag] / (length - lag) as f64;
        Ok((0..products.len()).map(|lag| mean(lag) / mean(0)).collect())
    }
}
