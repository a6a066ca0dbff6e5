//! Replicates from a function that makes many at a time.

use super::stages::Order;
use crate::draws::Draws;
use crate::driver::{Reporter, chain_seed};
use crate::error::{Error, Result};
use crate::system::cancel::checkpoint;

/// The most sweeps in one call, so that progress shows and a cancelled check stops.
const SWEEPS_AT_ONCE: usize = 2048;

/// One replicate that [`Check::of_function`](super::Check::of_function) asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Replicate {
    /// The seed of all its randomness. It is below 2^31.
    pub seed: u32,
    /// The only update that its sweeps make, by its place among the check's; or `None` for all of them.
    pub update: Option<usize>,
    /// Its sweeps, or the draws of its fit.
    pub sweeps: usize,
}

/// The replicates of each part, which take turns as they do for a program.
pub(super) fn make(
    names: &[String],
    make: impl Fn(&[Replicate]) -> Result<Vec<f64>>,
    order: &Order,
) -> Result<Vec<Draws>> {
    let (sweeps, size) = (order.sweeps, (order.sweeps + 1) * names.len());
    let chains = order.chain(order.replicates.start, 0)..order.chain(order.replicates.end, 0);
    let (mut parts, at_once) = (vec![Vec::new(); order.parts()], SWEEPS_AT_ONCE.div_ceil(sweeps));
    for first in chains.clone().step_by(at_once) {
        checkpoint();
        let replicate = |chain| Replicate {
            seed: chain_seed(order.seed, chain),
            update: (chain % order.parts()).checked_sub(1),
            sweeps,
        };
        let asked = Vec::from_iter((first..chains.end.min(first + at_once)).map(replicate));
        let rows = make(&asked)?;
        if size == 0 || rows.len() != asked.len() * size {
            let (found, replicates, variables) = (rows.len(), asked.len(), names.len());
            return Err(Error::Program(format!(
                "the sampler returned {found} values for {replicates} replicates of {} rows of {variables} variables",
                sweeps + 1
            )));
        }
        (first..).zip(rows.chunks(size)).for_each(|(chain, rows)| parts[chain % order.parts()].extend(rows));
        Reporter::new(order.progress).add(asked.len() * sweeps);
    }
    parts.iter().map(|rows| Draws::from_rows(names.to_vec(), order.replicates.len(), rows)).collect()
}
