//! The summary of a variable, composed of splitting, folding and ranking its chains.

use rayon::prelude::*;

use super::batches::BatchMeans;
use super::design::Design;
use super::estimates::{Estimates, Mean};
use super::lags::Centred;
use super::moments::{Moments, Units};
use super::quantiles::quantiles;
use super::ranks::Workspace;
use super::rhat::split_rhat;
use super::scores::Scores;
use super::sorted::Sorted;
use super::split::{SplitChains, SplitMean};
use super::summary::{Interval, Quantile, Statistic, Summary, Undefined, explain, require};
use super::superchains::{alternating, nest};
use super::{ess, geweke, ranks, rhat};
use crate::draws::Draws;
use crate::error::{Error, Result};
use crate::system::cancel::checkpoint;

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
    /// Whether to compute [`Summary::pareto_k`], and the ESS and MCSE of the three standard quantiles.
    pub tails: bool,
    /// The share of the draws, between 0 and 1, in [`Summary::hdi`].
    pub hdi: Option<f64>,
}

impl Options {
    /// Checks the probabilities. [`summarize`] itself leaves the statistics of a bad one undefined.
    ///
    /// # Errors
    /// If one is out of range.
    pub fn validate(&self) -> Result<()> {
        if let Some(p) = self.quantiles.iter().find(|p| !(0.0..=1.0).contains(*p)) {
            return Err(Error::setting("quantiles", format!("a probability must be from 0 to 1, not {p}")));
        }
        if let Some(p) = self.hdi.filter(|p| !(*p > 0.0 && *p < 1.0)) {
            return Err(Error::setting("hdi", format!("a probability must be between 0 and 1, not {p}")));
        }
        Ok(())
    }

    /// The false-alarm rate of nested R-hat, over all variables.
    pub(crate) fn alpha(&self) -> f64 {
        self.alpha.unwrap_or(DEFAULT_ALPHA)
    }

    /// Whether these draws must be sorted, which takes up to twice the memory of [`scratch_bytes`] again.
    pub(crate) fn sorts(&self, draws: &Draws) -> bool {
        self.wants_tails() || draws.ensemble() > 1 || draws.weights().is_some()
    }

    fn wants_tails(&self) -> bool {
        self.tails || self.hdi.is_some() || !self.quantiles.is_empty()
    }
}

/// Summarises every variable, in parallel, allowing for the draws' weights and ensembles.
pub fn summarize(draws: &Draws, options: &Options) -> Vec<Summary> {
    let (names, count) = (draws.names(), draws.chains() * draws.draws());
    let request = Request {
        design: Design::of(draws),
        ..Request::new(options, draws.chains(), draws.draws(), names.len())
    };
    let summary = |workspace: &mut Workspace, index: usize| Summary {
        name: names[index].clone(),
        ..SplitChains::new(draws.variable(index), draws.draws()).summary(&request, workspace)
    };
    let mut summaries = Vec::with_capacity(names.len());
    if 2 * count > SIDE_BY_SIDE {
        let workspace = &mut Workspace::default();
        summaries.extend((0..names.len()).map(|index| summary(workspace, index)));
    } else {
        for group in Vec::from_iter(0..names.len()).chunks(SIDE_BY_SIDE / count) {
            summaries.par_extend(group.par_iter().copied().map_init(Workspace::default, summary));
        }
    }
    if let Some(superchains) = options.superchains {
        nest(draws, &mut summaries, &[alternating(draws.chains(), superchains)], options.alpha());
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
    Ok(SplitChains::new(values, draws)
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
    /// Those of the standard quantiles and the further ones, with 0.5 for any that is not valid.
    probabilities: Vec<f64>,
    scores: Scores,
    design: Option<Design<'a>>,
}

impl<'a> Request<'a> {
    fn new(options: &'a Options, chains: usize, draws: usize, variables: usize) -> Self {
        let further = options.quantiles.iter().map(|&p| check_probability(p).unwrap_or(0.5));
        let probabilities = [0.05, 0.5, 0.95].into_iter().chain(further).collect();
        let scores = Scores::new(chains * (draws - draws % 2), variables);
        Self { options, probabilities, scores, design: None }
    }
}

fn check_probability(p: f64) -> Statistic {
    if (0.0..=1.0).contains(&p) { Ok(p) } else { Err(Undefined::Probability) }
}

impl SplitChains<'_> {
    fn summary(&self, request: &Request, workspace: &mut Workspace) -> Summary {
        checkpoint();
        let mut summary = Summary::default();
        let (mut estimates, rhat) = self.plain(request, workspace, &mut summary);
        if request.options.wants_tails() || request.design.is_some() {
            let design = request.design.map(|design| design.given(rhat));
            let sorted = Sorted::new(self.values, design.and_then(|design| design.weights));
            let sorted = sorted.as_ref().map_err(|reason| *reason);
            if let Some(design) = design {
                estimates = design.estimates(self.values, sorted, &request.probabilities, estimates);
            }
            self.add_tails(&mut summary, request, design, sorted, &estimates);
        }
        estimates.record(&mut summary);
        summary
    }

    /// The estimates for independent, unweighted chains, and their R-hat. What else describes the chains
    /// as they ran goes straight into `summary`.
    fn plain(
        &self,
        Request { options, probabilities, scores, design, .. }: &Request,
        workspace: &mut Workspace,
        summary: &mut Summary,
    ) -> (Estimates, Statistic) {
        let (batches, extent) = BatchMeans::with_extent(self.values);
        let quantiles = extent.map(|_| quantiles(self.values, probabilities));
        let quantile = |index: usize| quantiles.as_ref().map(|found| found[index]).map_err(|reason| *reason);
        let units = extent.and_then(|extent| extent.units(quantile(1)?));

        let by_moments = || {
            let raw = units.map(|units| self.mixing(move |x| units.apply(x)));
            let squares = raw.and_then(|raw| {
                let (units, mean) = (raw.ess.and(units)?, raw.all.mean);
                let SplitMean { all, ess, .. } =
                    self.mixing(move |x| (units.apply(x) - mean) * (units.apply(x) - mean));
                Ok(Mean { value: all.mean, variance: Ok(all.squares / all.count), ess })
            });
            (raw, squares, quantile(2).and_then(|q95| Ok(self.ess_at(q95)?.min(self.ess_at(quantile(0)?)?))))
        };
        let by_ranks = || quantile(1).map(|median| self.ranked(median, scores, workspace));
        let (ranked, (raw, squares, ess_tail)) = rayon::join(by_ranks, by_moments);

        let mut note = |name, statistic| explain(&mut summary.undefined, name, statistic);
        let [rhat, ess_bulk] = ranked.unwrap_or_else(|reason| [Err(reason); 2]);
        summary.rhat = note("rhat", rhat);
        summary.rhat_basic = note("rhat_basic", raw.and_then(|raw| raw.rhat));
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
        if let (None, Ok(units), Ok(SplitMean { all, ess: Ok(usual), .. })) = (design, units, raw) {
            summary.ess_batch = batches.far_ess(units, all, self.values.len() / self.draws, usual);
        }
        let raw = raw.map(|SplitMean { all, ess, .. }| {
            let variance = if all.count > 1.0 { Ok(all.variance()) } else { Err(Undefined::TooFewDraws(2)) };
            Mean { value: all.mean, variance, ess }
        });
        (Estimates { units, raw, squares, quantiles, ess_bulk, ess_tail }, rhat)
    }

    /// Adds whatever was asked for that needs the draws in order.
    fn add_tails(
        &self,
        summary: &mut Summary,
        Request { options, probabilities, .. }: &Request,
        design: Option<Design>,
        sorted: Statistic<&Sorted>,
        estimates: &Estimates,
    ) {
        let mut note = |name, statistic| explain(&mut summary.undefined, name, statistic);
        let accuracy = |index: usize, quantile: Statistic| {
            let ess_at = |at| design.map_or_else(|| self.ess_at(at), |design| design.ess_at(self.values, at));
            let ess = quantile.and_then(ess_at);
            let ess = if ess == Err(Undefined::ConstantTail) { Err(Undefined::NoneAbove) } else { ess };
            (ess, ess.and_then(|ess| sorted?.quantile_error(probabilities[index], ess)))
        };
        if options.tails {
            let [q5, median, q95] = [0, 1, 2].map(|index| accuracy(index, estimates.quantile(index)));
            (summary.ess_q5, summary.mcse_q5) = (note("ess_q5", q5.0), note("mcse_q5", q5.1));
            (summary.ess_median, summary.mcse_median) =
                (note("ess_median", median.0), note("mcse_median", median.1));
            (summary.ess_q95, summary.mcse_q95) = (note("ess_q95", q95.0), note("mcse_q95", q95.1));
            summary.pareto_k =
                note("pareto_k", sorted.and_then(|sorted| sorted.pareto_k(estimates.ess_tail)));
        }
        for (index, &probability) in (3..).zip(&options.quantiles) {
            let value = check_probability(probability).and(estimates.quantile(index));
            let (ess, mcse) = accuracy(index, value);
            let (ess, mcse) = (note("quantiles.ess", ess), note("quantiles.mcse", mcse));
            summary.quantiles.push(Quantile { probability, value: note("quantiles", value), ess, mcse });
        }
        if let Some(probability) = options.hdi {
            match check_probability(probability).and_then(|p| sorted?.shortest_interval(p)) {
                Ok([low, high]) => summary.hdi = Some(Interval { probability, low, high }),
                Err(reason) => _ = note("hdi", Err(reason)),
            }
        }
    }

    /// Rank-normalised R-hat, the worse of bulk and folded, and the bulk ESS.
    pub(super) fn ranked(&self, median: f64, scores: &Scores, workspace: &mut Workspace) -> [Statistic; 2] {
        if self.draws < rhat::MIN_DRAWS {
            return [rhat::MIN_DRAWS, ess::MIN_DRAWS].map(|least| Err(Undefined::TooFewDraws(least)));
        }
        if self.split.len() > ranks::MAX_DRAWS {
            return [Err(Undefined::TooManyDraws); 2];
        }
        let centre = if median.is_finite() { median } else { 0.0 };
        let (scores, folded) = scores.normalize(&self.split, self.draws / 2, centre, workspace);
        let bulk = self.halves(scores, |z| z);
        let rhat = split_rhat(&bulk).and_then(|bulk| match split_rhat(&folded) {
            _ if !median.is_finite() => Ok(bulk),
            Err(Undefined::Constant) => Ok(bulk),
            folded => Ok(bulk.max(folded?)),
        });
        [rhat, ess::of_mean(scores, |z| z, &bulk, self.horizon)]
    }

    /// Each lag's mean product about the mean of all draws, over that of lag 0.
    fn acf(&self, units: Units, all: Moments, lags: usize) -> Statistic<Vec<f64>> {
        require(all.squares != 0.0, Undefined::Constant)?;
        let (values, length) = (self.values, self.draws);
        let centred = Centred { values, length, map: move |x| units.apply(x), centre: |_| all.mean };
        let products = centred.products(lags.min(length - 1));
        let mean = |lag: usize| products[lag] / (length - lag) as f64;
        Ok((0..products.len()).map(|lag| mean(lag) / mean(0)).collect())
    }
}
