//! Draws that are copies of others far from them, as resampling leaves. No autocorrelation shows those.

use rayon::prelude::*;

use super::quantiles::sample;
use super::summary::Summary;
use super::warnings::Warning;
use crate::draws::Draws;

/// With fewer values that come back, a variable may simply be discrete.
const MIN_RETURNING: usize = 20;

/// A warning, if so many draws are copies that they are worth under two thirds of what their summaries say.
///
/// A sample of one variable is looked at first, so other draws cost next to nothing.
pub fn copies<'a>(draws: &Draws, summaries: impl IntoIterator<Item = &'a Summary>) -> Option<Warning> {
    let columns: Vec<&[f64]> = (0..draws.names().len()).map(|index| draws.variable(index)).collect();
    let real: Vec<_> = columns.iter().filter(|values| sample(values, 16).any(|x| x.fract() != 0.0)).collect();
    let probe = real.get(real.len() / 2).filter(|_| 2 * real.len() > columns.len())?;
    if draws.weights().is_some() || !returns(probe) {
        return None;
    }
    let compare = |&a: &usize, &b: &usize| {
        let mut orders = columns.iter().map(|values| values[a].total_cmp(&values[b]));
        orders.find(|order| order.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
    };
    let mut rows: Vec<usize> = (0..probe.len()).collect();
    rows.par_sort_unstable_by(compare);
    // The copies of a draw are one draw with their number for its weight.
    let counts = rows.chunk_by(|a, b| compare(a, b).is_eq()).map(|equal| equal.len() as f64);
    let (distinct, ess) = (counts.clone().count(), super::weights::kish_ess(&Vec::from_iter(counts)));
    let usual = summaries.into_iter().filter_map(|summary| summary.ess_bulk).fold(f64::INFINITY, f64::min);
    (1.5 * ess < usual.min(probe.len() as f64)).then_some(Warning::Copies { distinct, ess })
}

/// Whether many values come back after others, and not because they are rounded.
fn returns(values: &[f64]) -> bool {
    // By the birthday problem, these hold about 50 equal pairs for each copy that a draw has.
    let step = (values.len().isqrt() / 10).max(1);
    let mut seen: Vec<f64> = values.iter().step_by(step).copied().collect();
    seen.dedup();
    seen.sort_unstable_by(f64::total_cmp);
    let returning = seen.chunk_by(|a, b| a == b).filter(|equal| equal.len() > 1).count();
    if returning < MIN_RETURNING {
        return false;
    }
    // Where rounding makes values equal, it makes twice as many that are one step apart.
    seen.dedup();
    let mut gaps: Vec<f64> = seen.windows(2).map(|pair| pair[1] - pair[0]).collect();
    gaps.sort_unstable_by(f64::total_cmp);
    let commonest = gaps.chunk_by(|a, b| b - a <= 1e-6 * a).map(<[f64]>::len).max().unwrap_or(0);
    returning > 3 * commonest
}
