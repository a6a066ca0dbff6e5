//! The variables that the figures show, and the draws of each that they work from.

use rayon::prelude::*;

use super::batches::Batches;
use crate::diagnostics::{Extent, Options, summarize, worst_first};
use crate::draws::Draws;
use crate::experiment::{Experiment, Run};
use crate::record::{Record, Variable};
use crate::report::figure::{Interval, extent};
use crate::system::workers::vectorized;
use crate::text::count;

pub(super) const MAX_SHOWN: usize = 6;

/// Beyond this many values of the shown variables, the verdict's subset and sums stand in for the draws.
const MAX_VALUES: usize = 1 << 24;

/// The stretches that a trace is cut into.
pub(super) const BUCKETS: usize = 160;

/// The chains that are drawn one by one.
pub(super) const FEATURED: usize = 4;

/// The most draws that are ranked, the most chains that they come from, and the most draws whose
/// autocorrelation is computed here.
const SAMPLE: usize = 1 << 15;
const SAMPLE_CHAINS: usize = 64;
const LAGGED: usize = 1 << 16;

pub(super) struct Shown<'a> {
    pub variable: &'a Variable,
    /// Its place in the record.
    pub place: usize,
    /// The experiment that judged it, and its place in that model.
    pub model: Option<(&'a Experiment, usize)>,
    /// Evenly spaced draws of the first chains, chain after chain: all of them, if they are not too many.
    pub values: &'a [f64],
    /// Their importance weights, if they have any.
    pub weights: Option<&'a [f64]>,
    /// How many of those each chain has, and how many draws apart they are.
    pub length: usize,
    pub stride: usize,
    /// Whether `values` are all the draws.
    pub is_whole: bool,
    /// For each stretch of `values`, its middle and the least and greatest finite value of any chain.
    pub envelope: Vec<Interval>,
    /// The least and the greatest of all finite draws.
    pub range: [f64; 2],
    /// Sums over all draws, unless they are constant or not all finite.
    pub batches: Option<Batches>,
    /// The chains to draw one by one, each with its entry in the legend.
    pub featured: Vec<(usize, String)>,
    /// The chains of the sample, the featured ones first.
    pub sampled: Vec<usize>,
    /// Some finite draws in rising order, each with its chain's place in `sampled`.
    pub sample: Vec<(f64, u32)>,
}

/// The places of the worst variables: those that are not finite, then those far from their exact
/// answers, then the others by R-hat and ESS.
pub(super) fn order(record: &Record) -> Vec<usize> {
    const FAR: f64 = 4.0;
    let fault = |&place: &usize| {
        let Variable { summary, exact, .. } = &record.variables[place];
        let z = |pair: [Option<f64>; 3]| Some(((pair[0]? - pair[1]?) / pair[2]?).abs());
        let errors = exact.iter().flat_map(|exact| {
            [z([summary.mean, exact.mean, summary.mcse_mean]), z([summary.sd, exact.sd, summary.mcse_sd])]
        });
        let is_stuck = exact.is_some() && summary.sd == Some(0.0);
        if summary.mean.is_none() || is_stuck { f64::INFINITY } else { errors.flatten().fold(FAR, f64::max) }
    };
    let mut order = worst_first(record.variables.iter().map(|variable| &variable.summary));
    order.sort_by(|a, b| fault(b).total_cmp(&fault(a)));
    order.truncate(MAX_SHOWN);
    order
}

impl<'a> Shown<'a> {
    pub fn worst(run: &'a Run) -> Vec<Self> {
        order(&run.record).into_par_iter().filter_map(|place| Self::new(run, place)).collect()
    }

    fn new(run: &'a Run, place: usize) -> Option<Self> {
        let (record, variable) = (&run.record, run.record.variables.get(place)?);
        let judged = run.judged.as_deref().and_then(|retained| {
            Some((retained, retained.in_record.iter().position(|&judged| judged == place)?))
        });
        let total = record.chains * record.draws;
        let is_large = total * record.variables.len().min(MAX_SHOWN) > MAX_VALUES;
        let reduced = judged.filter(|_| (is_large && record.weights.is_none()) || run.draws.is_none());
        let (draws, column, stride) = match reduced {
            Some((retained, column)) => (&retained.subset, column, retained.stride),
            None => (run.draws.as_ref()?, place, 1),
        };
        let (values, length) = (draws.variable(column), draws.draws());
        let envelope = envelope(values, length);
        let all = reduced.map(|(retained, column)| retained.running.overall(column));
        let beyond = all.into_iter().flat_map(|all| [all.least, all.greatest]);
        let range = extent(envelope.iter().flat_map(|&[_, low, high]| [low, high]).chain(beyond));

        let moments = variable.summary.mean.zip(variable.summary.sd).filter(|(_, sd)| *sd > 0.0);
        let batches = moments.filter(|_| record.draws > 1).map(|(mean, sd)| match reduced {
            Some((retained, column)) if values.len() < total => {
                Batches::of_running(&retained.running, column)
            }
            _ => Batches::of_draws(values, length, mean, sd),
        });
        let featured = featured(draws.chains(), batches.as_ref());
        let mut sampled: Vec<_> = featured.iter().map(|(chain, _)| *chain).collect();
        let others =
            (0..draws.chains()).filter(|chain| featured.iter().all(|(featured, _)| featured != chain));
        sampled.extend(others.take(SAMPLE_CHAINS - featured.len()));
        // An odd step cannot fall in with a chain that alternates.
        let step = (length * sampled.len()).div_ceil(SAMPLE) | 1;
        let of_chain = |(&chain, k)| draws.chain(column, chain).iter().step_by(step).map(move |&x| (x, k));
        let mut sample: Vec<_> =
            sampled.iter().zip(0..).flat_map(of_chain).filter(|(x, _)| x.is_finite()).collect();
        sample.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));

        let model = judged.map(|(retained, column)| (&retained.experiment, retained.in_target[column]));
        let is_whole = values.len() == total;
        Some(Self {
            variable,
            place,
            model,
            values,
            weights: draws.weights(),
            length,
            stride,
            is_whole,
            envelope,
            range,
            batches,
            featured,
            sampled,
            sample,
        })
    }

    pub fn name(&self) -> &str {
        &self.variable.summary.name
    }

    pub fn chain(&self, chain: usize) -> &[f64] {
        &self.values[chain * self.length..][..self.length]
    }

    pub fn is_discrete(&self) -> bool {
        match self.model {
            Some((experiment, i)) => experiment.posterior().is_discrete(i),
            None => self.sample.iter().all(|(x, _)| x.fract() == 0.0 && x.abs() < 1e9),
        }
    }

    /// The record's autocorrelation or, if it has none, that of the first draws.
    pub fn autocorrelation(&self) -> Vec<f64> {
        let known = &self.variable.summary.acf;
        if known.len() > 2 || self.stride > 1 || self.batches.is_none() {
            return known.clone();
        }
        let chains = (self.values.len() / self.length).min((LAGGED / self.length).max(FEATURED));
        let values = (0..chains).flat_map(|chain| self.chain(chain).iter().take(LAGGED / chains)).copied();
        let options = Options { lags: 50.min(self.length / 2), ..Options::default() };
        Draws::new(vec![String::new()], chains, values.collect())
            .map_or(Vec::new(), |draws| summarize(&draws, &options).remove(0).acf)
    }

    /// Which chains are the featured ones, where the legend cannot say.
    pub fn featured_note(&self) -> String {
        let numbers: Vec<_> = self.featured.iter().map(|(chain, _)| count(*chain as f64 + 1.0)).collect();
        let is_plain = self.featured.iter().all(|(chain, label)| *label == format!("chain {}", chain + 1));
        if is_plain { String::new() } else { format!("chains {}", numbers.join(", ")) }
    }
}

/// Why a variable's draws give no statistics.
pub(super) fn excuse(variable: &Variable) -> String {
    let reason =
        ["mean", "rhat_basic", "ess_mean"].iter().find_map(|key| variable.summary.undefined.get(*key));
    format!("undefined: {}", reason.map_or("too few draws", String::as_str))
}

/// The first chain and the ones most likely to be at fault, or simply the first few.
fn featured(chains: usize, batches: Option<&Batches>) -> Vec<(usize, String)> {
    let Some(batches) = batches.filter(|_| chains > FEATURED) else {
        return (0..chains.min(FEATURED)).map(|chain| (chain, format!("chain {}", chain + 1))).collect();
    };
    let totals = batches.merged(batches.per_chain, 1);
    let keys: [(&str, &dyn Fn(usize) -> f64); 3] = [
        ("lowest mean", &|chain| totals[chain].mean()),
        ("highest mean", &|chain| -totals[chain].mean()),
        ("least spread", &|chain| totals[chain].variance()),
    ];
    let mut featured = vec![(0, "chain 1".to_owned())];
    for (label, key) in keys {
        let others =
            (0..chains.min(totals.len())).filter(|chain| featured.iter().all(|(taken, _)| taken != chain));
        featured
            .extend(others.min_by(|&a, &b| key(a).total_cmp(&key(b))).map(|chain| (chain, label.to_owned())));
    }
    featured
}

fn envelope(values: &[f64], length: usize) -> Vec<Interval> {
    let bucket = length.div_ceil(BUCKETS);
    let mut ranges = vec![extent([]); length.div_ceil(bucket)];
    vectorized!(for chain in values.chunks_exact(length) {
        for (range, stretch) in ranges.iter_mut().zip(chain.chunks(bucket)) {
            let [low, high] = extent_of(stretch);
            *range = [range[0].min(low), range[1].max(high)];
        }
    });
    let middle = |k: usize| (k * bucket + length.min((k + 1) * bucket) - 1) as f64 / 2.0;
    ranges.into_iter().enumerate().map(|(k, [low, high])| [middle(k), low, high]).collect()
}

/// The [`extent`] of many draws, which is found sooner if all are finite.
#[inline(always)]
pub(super) fn extent_of(draws: &[f64]) -> [f64; 2] {
    match Extent::of_part(draws) {
        Some(Extent { low, high }) if low.is_finite() && high.is_finite() => [low, high],
        _ => extent(draws.iter().copied()),
    }
}
