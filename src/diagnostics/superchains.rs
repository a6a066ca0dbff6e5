//! Nested R-hat of stored draws, for any grouping of their chains.

use rayon::prelude::*;

use super::moments::{self, Extent};
use super::rhat::Nested;
use super::summary::{Statistic, Summary};
use crate::draws::Draws;

/// Sets each summary's nested R-hat, by whichever of `groupings` makes some variable look worst, and gives
/// that grouping's position. A grouping has each chain's superchain, numbered from 0. They and the
/// variables share the false-alarm rate `alpha`.
pub(crate) fn nest<'a>(
    draws: &Draws,
    summaries: impl IntoIterator<Item = &'a mut Summary>,
    groupings: &[Vec<usize>],
    alpha: f64,
) -> usize {
    let alpha = alpha / (groupings.len() * draws.names().len()) as f64;
    let summaries = Vec::from_iter(summaries);
    let of_variable = |index: usize| -> Vec<Statistic<Nested>> {
        let values = draws.variable(index);
        let units =
            Extent::of(values).and_then(|extent| extent.units(summaries[index].median.unwrap_or(0.0)));
        let chains = units.map(|units| moments::of_chains(values, draws.draws(), move |x| units.apply(x)));
        let nested = |groups: &Vec<usize>| Nested::of(chains.as_ref().map_err(|reason| *reason)?, groups);
        groupings.iter().map(nested).collect()
    };
    let found: Vec<_> = (0..draws.names().len()).into_par_iter().map(of_variable).collect();
    let worst = |grouping: usize| {
        found.iter().filter_map(|variable| variable[grouping].ok()).map(Nested::excess).fold(0.0, f64::max)
    };
    let chosen = (0..groupings.len()).rev().max_by(|&a, &b| worst(a).total_cmp(&worst(b))).unwrap_or(0);
    let pairs = summaries.into_par_iter().zip(&found);
    pairs.for_each(|(summary, found)| summary.set_nested(found[chosen], alpha, draws.ensemble()));
    chosen
}

/// The grouping in which chain `i` is in superchain `i % superchains`.
pub(crate) fn alternating(chains: usize, superchains: usize) -> Vec<usize> {
    let is_whole = superchains > 0 && chains.is_multiple_of(superchains);
    (0..chains).map(|chain| if is_whole { chain % superchains } else { 0 }).collect()
}
