//! The scored draws, arranged so that whatever is dependent lies together, and cut into batches.
//!
//! An ensemble becomes one chain, and copies of a resampled draw become neighbours. Any dependence is
//! then autocorrelation, which batches allow for.

use std::collections::HashMap;
use std::ops::Range;

use super::Case;
use super::rounding::Rounding;
use crate::diagnostics::Running;
use crate::draws::Draws;
use crate::random::mix;

/// With fewer independent chains than this, chains are cut into batches.
pub(super) const MIN_BATCHES: usize = 32;

/// With more than this, chains are pooled into batches.
const MAX_BATCHES: usize = 256;

/// The ESS from which batches within a chain can be taken as independent.
pub(super) const MIN_ESS: f64 = 400.0;

/// The ESS from which there are twice as many batches. They are still long, and their spread is surer.
const AMPLE_ESS: f64 = 2000.0;

pub(super) struct Series {
    pub draws: Draws,
    /// Ranges of a variable's draws.
    pub batches: Vec<Range<usize>>,
    /// How many independent draws it is worth, however slowly it mixes.
    pub independent: usize,
    /// Whether a batch may depend on the one before.
    pub is_cut: bool,
    /// How many neighbouring chains were joined into one.
    pub ensemble: usize,
    /// Whether it was resampled from weighted draws, here or by the sampler.
    pub is_resampled: bool,
    /// The ESS of all of each variable's draws, if there are batches enough to tell; NaN if it never moves.
    pub ess: Vec<Option<f64>>,
}

impl Series {
    pub fn new(case: &Case, precision: &Rounding) -> Self {
        let (subset, steps) = (case.subset, case.subset.draws());
        let (chains, declared) = (case.running.layout.chains, case.running.layout.ensemble);
        let may_be_pairs = declared == 1 && chains.is_multiple_of(2) && subset.chains().is_multiple_of(2);
        let ensemble = if may_be_pairs && are_antithetic(case.window) { 2 } else { declared };
        let units = subset.chains() / ensemble;
        let joined = match ensemble {
            1 => subset.clone(),
            _ => subset.select(&subset.order_by_step(ensemble), units),
        };
        let mass = |i: usize, row: usize| precision.mass(case.posterior, i, joined.variable(i)[row]);
        let gathered =
            gather_copies(&joined, |row| (0..joined.names().len().min(3)).map(|i| mass(i, row)).product());
        let is_resampled = case.weights.is_some() || gathered.is_some();
        // Resampling moves draws across the ends of chains, so they count as one.
        let (independent, steps) = if is_resampled { (1, units * steps) } else { (units, steps) };
        let (per_chain, count) = running_batches(case.running, ensemble);
        let ess = |i| (2 * count >= MIN_BATCHES).then(|| case.running.batch_ess(i, per_chain, ensemble));
        let ess = Vec::from_iter((0..subset.names().len()).map(ess));
        let is_ample = independent < MIN_BATCHES && ess.iter().flatten().all(|ess| *ess >= AMPLE_ESS);
        let fewest = if is_ample { 2 * MIN_BATCHES } else { MIN_BATCHES };
        Self {
            draws: gathered.unwrap_or(joined),
            batches: (batches(independent, steps, fewest).into_iter())
                .map(|batch| batch.start * ensemble..batch.end * ensemble)
                .collect(),
            independent,
            is_cut: independent < MIN_BATCHES && steps > 1,
            ensemble,
            is_resampled,
            ess,
        }
    }
}

/// Into how many batches the running sums of each ensemble are cut, and how many that makes in all.
pub(super) fn running_batches(running: &Running, ensemble: usize) -> (usize, usize) {
    let units = running.layout.chains / ensemble;
    let per_chain = MIN_BATCHES.div_ceil(units).next_power_of_two().min(running.finest());
    (per_chain, units * per_chain)
}

/// The batches of independent chains, as ranges of a variable's draws: `fewest` or more, if there are draws enough.
pub(super) fn batches(chains: usize, draws: usize, fewest: usize) -> Vec<Range<usize>> {
    let per_chain = fewest.div_ceil(chains).next_power_of_two().min(draws);
    let count = (chains * per_chain).min(MAX_BATCHES);
    let start = |batch: usize| batch * chains * per_chain / count * draws / per_chain;
    (0..count).map(|batch| start(batch)..start(batch + 1)).collect()
}

/// Whether each second chain nearly always moves against the one before it.
fn are_antithetic(window: &Draws) -> bool {
    let (mut against, mut moves) = (0, 0);
    for pair in 0..(window.chains() / 2).min(16) {
        let [a, b] = [0, 1].map(|k| window.chain(0, 2 * pair + k).windows(2).take(256));
        for product in a.zip(b).map(|(a, b)| (a[1] - a[0]) * (b[1] - b[0])).filter(|product| *product != 0.0)
        {
            (against, moves) = (against + usize::from(product < 0.0), moves + 1);
        }
    }
    moves >= 100 && 5 * against >= 4 * moves
}

/// If draws recur far apart, as after multinomial resampling: the same draws as one chain, with all
/// copies of a draw at the place of a random one of them. `chance_of_tie` is about the chance that an
/// independent draw would be written just as a given one is.
fn gather_copies(draws: &Draws, chance_of_tie: impl Fn(usize) -> f64) -> Option<Draws> {
    let count = draws.chains() * draws.draws();
    let key =
        |row: usize| (0..draws.names().len()).fold(0, |key, i| mix(key ^ draws.variable(i)[row].to_bits()));

    // So few draws already hold about 128 ties for each further copy that a typical draw has.
    let (mut seen, mut ties, mut previous) = (HashMap::new(), Vec::new(), None);
    let probes = (0..count).step_by(count.isqrt().div_ceil(16));
    let pairs = (probes.len() as f64).powi(2) / 2.0;
    for row in probes {
        let key = key(row);
        if previous.replace(key) != Some(key) && seen.insert(key, row).is_some() {
            ties.push(row);
        }
    }
    let rate = ties.len() as f64 / pairs;
    // Resampling repeats many different draws; clipping repeats a few.
    ties.sort_unstable_by_key(|&row| key(row));
    ties.dedup_by_key(|row| key(*row));
    let unexplained = ties.iter().take(9).filter(|&&row| chance_of_tie(row) < rate / 4.0);
    if rate * (count as f64) < 0.1 || unexplained.count() < 7 {
        return None;
    }

    let mut rows: Vec<(u64, usize)> = (0..count).map(|row| (key(row), row)).collect();
    rows.sort_unstable();
    let mut groups: Vec<_> = rows.chunk_by(|a, b| a.0 == b.0).collect();
    groups.sort_unstable_by_key(|group| group[mix(group[0].0) as usize % group.len()].1);
    let order: Vec<usize> = groups.into_iter().flatten().map(|&(_, row)| row).collect();
    Some(draws.select(&order, 1))
}
