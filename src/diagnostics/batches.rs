//! A check of the usual ESS against the means of long batches.
//!
//! Geyer's sum stops at the first pair of autocorrelations that is not positive, which is right for a
//! reversible chain. It misses what comes later: the positive correlation of interleaved walkers, or the
//! negative one of an overrelaxed chain. Batch means miss neither, but are noisy.

use rayon::prelude::*;

use super::moments::{Extent, Moments, Units};
use super::split::SplitChains;
use super::summary::Statistic;
use super::{TASK, ess};
use crate::system::workers::vectorized;

/// The fewest batches. They give a variance to 18%.
const BATCHES: usize = 64;
/// Partial sums kept side by side. A batch is a whole number of rows of them.
const LANES: usize = 8;
/// The ratios of the two estimates that are far. Chi-square on 63 degrees of freedom passes them about
/// once in 10^9 and once in 10^7.
const FAR_BELOW: f64 = 1.0 / 2.5;
const FAR_ABOVE: f64 = 3.0;
/// Batches or chains that are worth fewer draws than this are too short to vouch for a higher ESS.
const MIN_WORTH: f64 = 10.0;

/// The sums of equal batches of all chains, end to end, less the first draw.
pub(super) struct BatchMeans {
    length: usize,
    sums: Vec<f64>,
}

impl BatchMeans {
    /// Finds the extent of the draws too, so that they are fetched from memory once for both.
    pub fn with_extent(values: &[f64]) -> (Self, Statistic<Extent>) {
        let (length, origin) = ((values.len() / (BATCHES * LANES)).max(1) * LANES, values[0]);
        let task = |(task, part): (usize, &[f64])| {
            let (head, rest) = part.split_at(part.len().min(length - task * TASK % length));
            let mut sums = Vec::with_capacity(rest.len() / length + 2);
            let extent = vectorized!(Extent::of_part(part));
            vectorized!(for piece in std::iter::once(head).chain(rest.chunks(length)) {
                sums.push(sum(piece, origin));
            });
            (extent, sums)
        };
        let parts: Vec<_> = values.par_chunks(TASK).enumerate().map(task).collect();
        let mut sums = vec![0.0; values.len() / length];
        for (task, (_, pieces)) in parts.iter().enumerate() {
            sums.iter_mut().skip(task * TASK / length).zip(pieces).for_each(|(sum, piece)| *sum += piece);
        }
        (Self { length, sums }, Extent::of_parts(parts.into_iter().map(|(extent, _)| extent)))
    }

    /// The ESS by batch means, if it is far from the `usual` one of draws whose moments are `all`.
    pub fn far_ess(&self, units: Units, all: Moments, chains: usize, usual: f64) -> Option<f64> {
        let (batches, length) = (self.sums.len(), self.length as f64);
        let spread = Moments::of(&self.sums, |sum| units.scale(sum)).variance();
        if batches < BATCHES || !self.sums.iter().all(|sum| sum.is_finite()) {
            return None;
        }
        // Only batch means that are all equal, as those of a cycle are, come near this bound.
        let ess = (all.count * length * all.variance() / spread).min(all.count * all.count);
        if ess < FAR_BELOW * usual {
            // The correlation may outlast a batch, too.
            let worth = SplitChains::new(&self.sums, batches).mixing(move |sum| units.scale(sum)).ess;
            return Some(ess * worth.map_or(1.0, |worth| (worth / batches as f64).min(1.0)));
        }
        // A usual ESS at its cap is not in error.
        (ess.min(ess::cap(all.count)) > FAR_ABOVE * usual && usual >= MIN_WORTH * batches.max(chains) as f64)
            .then_some(ess)
    }
}

/// The sum of the whole rows of `values`, each less `origin`.
#[inline(always)]
fn sum(values: &[f64], origin: f64) -> f64 {
    let mut lanes = [0.0; LANES];
    for row in values.as_chunks::<LANES>().0 {
        lanes = std::array::from_fn(|lane| lanes[lane] + (row[lane] - origin));
    }
    ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) + ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]))
}
