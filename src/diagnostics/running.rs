//! Statistics from sums alone, in memory that does not grow with the draws.

use std::ops::Range;

use rayon::prelude::*;

use super::design::MIXED;
use super::ess;
use super::moments::Moments;
use super::rhat::{Nested, split_rhat};
use super::summarize::Options;
use super::summary::{Summary, Undefined, explain, require};
use super::superchains::alternating;

/// Batches wanted over all chains. Their number sets the precision of the batch-means ESS.
const BATCHES: usize = 1024;

/// Sums of some draws, each less the variable's centre.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sums {
    pub count: f64,
    pub sum: f64,
    pub squares: f64,
}

impl Sums {
    pub fn merge(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            sum: self.sum + other.sum,
            squares: self.squares + other.squares,
        }
    }

    pub fn mean(self) -> f64 {
        self.sum / self.count
    }

    /// The variance, dividing by the count less one.
    pub fn variance(self) -> f64 {
        ((self.squares - self.sum * self.mean()) / (self.count - 1.0)).clamp(0.0, f64::INFINITY)
    }
}

/// The mean of a quantity and that mean's variance, from its `(count, sum)` in independent batches.
pub(crate) fn mean_of_batches(batches: impl Iterator<Item = (f64, f64)> + Clone) -> (f64, f64) {
    let (number, count, sum) =
        batches.clone().fold((0.0, 0.0, 0.0), |(b, n, s), (count, sum)| (b + 1.0, n + count, s + sum));
    let mean = sum / count;
    let spread: f64 = batches.map(|(count, sum)| (sum - count * mean).powi(2)).sum();
    (mean, spread / (count * count) * number / (number - 1.0))
}

/// Where each sum is in the cell that one chain keeps for one variable.
///
/// A chain is cut into segments: a power of two in each half, and the middle draw of an odd length.
/// A cell holds each segment's sum and sum of squares; the least and the greatest draw; and for each
/// lag, the sum of products, a first draw and a last draw.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub chains: usize,
    pub draws: usize,
    pub lags: usize,
    /// How many neighbouring chains depend on each other.
    pub ensemble: usize,
    /// The draw at which each segment ends.
    pub ends: Vec<usize>,
}

impl Layout {
    /// The fewer the ensembles, the more segments their chains need to give enough independent batches.
    pub fn new(chains: usize, draws: usize, lags: usize, ensemble: usize) -> Self {
        let half = draws / 2;
        // The verdict may want 32 batches of a chain; beyond that, they stay about as long as they are many.
        let most = half.min((BATCHES / 2).div_ceil(chains / ensemble)).min(draws.isqrt().max(16));
        let per_half = most.checked_ilog2().map_or(0, |log| 1 << log);
        let ends = |start: usize| (1..=per_half).map(move |k| start + k * half / per_half);
        let middle = (draws % 2 == 1).then_some(half + 1);
        let ends = ends(0).chain(middle).chain(ends(draws - half)).collect();
        Self { chains, draws, lags: lags.min(draws - 1), ensemble, ends }
    }

    /// The place of the least draw; the greatest follows it.
    pub fn extremes(&self) -> usize {
        2 * self.ends.len()
    }

    /// The place of the three values for lag `k`, from 1.
    pub fn lag(&self, k: usize) -> usize {
        self.extremes() + 2 + 3 * (k - 1)
    }

    pub fn cell_len(&self) -> usize {
        self.lag(self.lags + 1)
    }
}

/// The sums of every chain and variable.
pub(crate) struct Running {
    pub layout: Layout,
    /// What was taken from each variable's draws before they were summed.
    pub centre: Vec<f64>,
    /// The cells, by chain, then variable.
    cells: Vec<f64>,
    overall: Vec<Overall>,
}

/// One variable, over all chains.
#[derive(Clone, Copy)]
pub(crate) struct Overall {
    pub total: Sums,
    pub least: f64,
    pub greatest: f64,
    /// The first chain in which it never moves.
    pub frozen: Option<usize>,
}

impl Running {
    pub fn new(layout: Layout, centre: Vec<f64>, cells: Vec<f64>) -> Self {
        let mut running = Self { layout, centre, cells, overall: Vec::new() };
        let overall = |variable: usize| {
            let (mut total, mut least, mut greatest, mut frozen) =
                (Sums::default(), f64::INFINITY, f64::NEG_INFINITY, None);
            for (chain, (whole, (low, high))) in
                running.batches(variable, 1).zip(running.ranges(variable)).enumerate()
            {
                (total, least, greatest) = (total.merge(whole), least.min(low), greatest.max(high));
                frozen = frozen.or((low == high).then_some(chain));
            }
            Overall { total, least, greatest, frozen }
        };
        let grain = (1 << 14) / running.layout.chains + 1;
        running.overall =
            (0..running.centre.len()).into_par_iter().with_min_len(grain).map(overall).collect();
        running
    }

    pub fn overall(&self, variable: usize) -> Overall {
        self.overall[variable]
    }

    #[inline]
    fn cell(&self, variable: usize, chain: usize) -> &[f64] {
        let len = self.layout.cell_len();
        &self.cells[(chain * self.centre.len() + variable) * len..][..len]
    }

    #[inline]
    fn segments(&self, variable: usize, chain: usize, range: Range<usize>) -> Sums {
        let (cell, ends) = (self.cell(variable, chain).as_chunks::<2>().0, &self.layout.ends);
        let count = ends[range.end - 1] - range.start.checked_sub(1).map_or(0, |before| ends[before]);
        let [sum, squares] =
            cell[range].iter().fold([0.0; 2], |[a, b], [sum, squares]| [a + sum, b + squares]);
        Sums { count: count as f64, sum, squares }
    }

    /// The most batches that a chain can be cut into.
    pub fn finest(&self) -> usize {
        (self.layout.ends.len() / 2 * 2).max(1)
    }

    /// Each chain in turn, cut into `per_chain` batches: a power of two, up to [`Running::finest`].
    pub fn batches(&self, variable: usize, per_chain: usize) -> impl Iterator<Item = Sums> + Clone {
        self.pooled(variable, per_chain, 1)
    }

    /// The same for so many neighbouring `chains` taken together. Whole ensembles are independent.
    pub fn pooled(
        &self,
        variable: usize,
        per_chain: usize,
        chains: usize,
    ) -> impl Iterator<Item = Sums> + Clone {
        let (segments, size) = (self.layout.ends.len(), self.finest() / per_chain);
        // The middle draw joins the batch after it.
        let start =
            move |b: usize| if 2 * b > per_chain { segments - (per_chain - b) * size } else { b * size };
        let shift = per_chain.ilog2();
        (0..(self.layout.chains / chains) << shift).map(move |batch| {
            let (first, b) = ((batch >> shift) * chains, batch & (per_chain - 1));
            let of_chain = |chain| self.segments(variable, chain, start(b)..start(b + 1));
            (first + 1..first + chains).map(of_chain).fold(of_chain(first), Sums::merge)
        })
    }

    /// All draws of a variable.
    pub fn total(&self, variable: usize) -> Sums {
        self.overall[variable].total
    }

    /// Each chain's least and greatest draw.
    pub fn ranges(&self, variable: usize) -> impl Iterator<Item = (f64, f64)> + Clone {
        let place = self.layout.extremes();
        (0..self.layout.chains)
            .map(move |chain| (self.cell(variable, chain)[place], self.cell(variable, chain)[place + 1]))
    }

    /// The ESS from the spread of `per_chain` batch means in each ensemble of so many chains; NaN if there is
    /// no telling.
    pub fn batch_ess(&self, variable: usize, per_chain: usize, ensemble: usize) -> f64 {
        let Overall { total, least, greatest, .. } = self.overall[variable];
        let batches = self.pooled(variable, per_chain, ensemble).map(|batch| (batch.count, batch.sum));
        if least < greatest { total.variance() / mean_of_batches(batches).1 } else { f64::NAN }
    }

    /// The batch-means ESS. Short batches overstate it, so they are merged until each is worth 50
    /// draws of each of its chains, or a chain is one batch.
    fn ess(&self, variable: usize) -> f64 {
        let Layout { chains, draws, ensemble, .. } = self.layout;
        let mut per_chain = if chains / ensemble >= BATCHES { 1 } else { self.finest() };
        loop {
            let (ess, batches) =
                (self.batch_ess(variable, per_chain, ensemble), chains / ensemble * per_chain);
            if per_chain == 1 || batches < 32 || ess >= 50.0 * (chains * per_chain) as f64 {
                return if ess.is_nan() { ess } else { ess.min(ess::cap((chains * draws) as f64)) };
            }
            per_chain /= 2;
        }
    }

    fn acf(&self, variable: usize, total: Sums) -> Vec<f64> {
        let Layout { chains, draws, lags, .. } = self.layout;
        let mean = total.mean();
        let variance = total.squares / total.count - mean * mean;
        // At lag k, the first k draws of a chain are in no pair as the later, nor its last k as the earlier.
        let mut paired = 2.0 * total.sum;
        let lagged = (1..=lags).map(|k| {
            let mut products = 0.0;
            for chain in 0..chains {
                let values = &self.cell(variable, chain)[self.layout.lag(k)..];
                products += values[0];
                paired -= values[1] + values[2];
            }
            ((products - mean * paired) / (chains * (draws - k)) as f64 + mean * mean) / variance
        });
        std::iter::once(1.0).chain(lagged).collect()
    }

    /// The statistics that sums can give, with a reason for each of the others.
    pub fn summary(&self, variable: usize, name: &str, options: &Options) -> Summary {
        let Overall { total, least, greatest, .. } = self.overall[variable];
        let finite = require(total.squares.is_finite(), Undefined::Missing);
        let moving = finite.and(require(least < greatest, Undefined::Constant));
        let at_least = |least| require(self.layout.draws >= least, Undefined::TooFewDraws(least));
        let several = if total.count > 1.0 { Ok(()) } else { at_least(2) };

        // Rounding must not give a chain that never moves a variance.
        let moments = |(sums, (least, greatest)): (Sums, (f64, f64))| {
            let squares =
                if least < greatest { (sums.squares - sums.sum * sums.mean()).max(0.0) } else { 0.0 };
            Moments { count: sums.count, mean: sums.mean(), squares }
        };
        let halves = || -> Vec<Moments> {
            let (segments, half) = (self.layout.ends.len(), self.finest() / 2);
            let of_chain = |(chain, range)| {
                [0..half, segments - half..segments].map(|half| (self.segments(variable, chain, half), range))
            };
            self.ranges(variable).enumerate().flat_map(of_chain).map(moments).collect()
        };
        let sd = finite.and(several).map(|()| moments((total, (least, greatest))).variance().sqrt());
        let rhat = moving.and(at_least(4)).and_then(|()| split_rhat(&halves()));
        let Layout { chains, ensemble, .. } = self.layout;
        let ess = moving.and(if chains > ensemble { Ok(()) } else { at_least(2) }).map(|()| {
            if ensemble == 1 || rhat.is_ok_and(|rhat| rhat <= MIXED) {
                return self.ess(variable);
            }
            // Chains that are stuck apart have a steady mean, yet are worth no more than independent ones.
            self.ess(variable).min(self.batch_ess(variable, 1, 1))
        });

        let mut summary = Summary { name: name.to_owned(), ..Summary::default() };
        let undefined = &mut summary.undefined;
        summary.mean = explain(undefined, "mean", finite.map(|()| self.centre[variable] + total.mean()));
        summary.sd = explain(undefined, "sd", sd);
        summary.rhat_basic = explain(undefined, "rhat_basic", rhat);
        summary.ess_mean = explain(undefined, "ess_mean", ess);
        summary.mcse_mean = explain(undefined, "mcse_mean", ess.and_then(|ess| Ok(sd? / ess.sqrt())));
        for key in ["q5", "median", "q95", "rhat", "ess_bulk", "ess_tail", "ess_sd", "mcse_sd"] {
            undefined.insert(key.to_owned(), "needs stored draws".to_owned());
        }
        if self.layout.lags > 0 && moving.is_ok() {
            summary.acf = self.acf(variable, total);
        }
        if let Some(superchains) = options.superchains {
            let grouping = alternating(chains, superchains);
            let chains: Vec<_> = self.batches(variable, 1).zip(self.ranges(variable)).map(moments).collect();
            let nested = moving.and_then(|()| Nested::of(&chains, &grouping));
            summary.set_nested(nested, options.alpha() / self.centre.len() as f64, ensemble);
        }
        summary
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_distr::StandardNormal;
    use rand_pcg::Pcg64Mcg;

    use super::*;

    /// The ESS of 32 chains of 4,096 draws in one ensemble, from each chain's number and two normal draws:
    /// one that all chains share at that step, and one of its own.
    fn ess_of(draw: impl Fn(usize, f64, f64) -> f64) -> f64 {
        let (layout, rng) = (Layout::new(32, 4096, 0, 32), &mut Pcg64Mcg::seed_from_u64(1));
        let shared: Vec<f64> = (0..4096).map(|_| rng.sample(StandardNormal)).collect();
        let mut cells = Vec::new();
        for chain in 0..32 {
            let values: Vec<f64> =
                shared.iter().map(|&z| draw(chain, z, rng.sample(StandardNormal))).collect();
            for segment in values.chunks(layout.ends[0]) {
                cells.extend([segment.iter().sum::<f64>(), segment.iter().map(|x| x * x).sum()]);
            }
            cells.extend([-100.0, 100.0]);
        }
        Running::new(layout, vec![0.0], cells).summary(0, "x", &Options::default()).ess_mean.unwrap()
    }

    #[test]
    fn the_ess_allows_for_ensembles() {
        // A correlation of a half between all chains; there are at least 16 batches.
        let exact = 32.0 * 4096.0 / (1.0 + 31.0 / 2.0);
        assert!((ess_of(|_, shared, own| shared + own) / exact).ln().abs() < 3.0 * (2.0_f64 / 15.0).sqrt());
        assert!(ess_of(|chain, _, own| own + 20.0 * (chain % 2) as f64) < 33.0);
    }
}
