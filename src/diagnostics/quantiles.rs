//! Exact quantiles without a sort: a histogram finds the few draws that could be one.
//!
//! Three quantiles take under 2 ns a draw on one Zen 3 core, and no copy. `select_nth_unstable` takes 4 and a copy.

use fearless_simd::prelude::*;
use fearless_simd::u16x32;
use rayon::prelude::*;

use super::TASK;
use super::counting::{in_batches, into_starts};
use super::lags::add;
use crate::system::workers::vectorized;

const BINS: usize = 1024;
/// The extremes of so many draws lie near the 2% and 98% quantiles, however heavy the tails.
const SAMPLE: usize = 48;
/// Draws whose bins are worked out at a time.
const TILE: usize = 64;

/// Quantiles of Hyndman and Fan's type 7, for probabilities from 0 to 1 and values that are not NaN.
pub(super) fn quantiles(values: &[f64], probabilities: &[f64]) -> Vec<f64> {
    // Counted from 1 as R does, which decides whether a position rounds onto a draw.
    let positions: Vec<f64> = probabilities.iter().map(|p| 1.0 + (values.len() - 1) as f64 * p).collect();
    let ranks =
        positions.iter().flat_map(|position| [position.floor() as usize - 1, position.ceil() as usize - 1]);
    let neighbours = order_statistics(values, &ranks.collect::<Vec<_>>());
    let interpolate = |(&[low, high], position): (&[f64; 2], &f64)| match position.fract() {
        _ if low == high => low,
        0.5 => low.midpoint(high),
        weight => (1.0 - weight) * low + weight * high,
    };
    neighbours.as_chunks().0.iter().zip(&positions).map(interpolate).collect()
}

/// The values that a sort would put at `ranks`.
pub(super) fn order_statistics(values: &[f64], ranks: &[usize]) -> Vec<f64> {
    let sample: Vec<f64> = sample(values, SAMPLE).filter(|value| value.is_finite()).collect();
    let bins = QuantileBins::spanning(&sample);
    let (labels, counts): (Vec<_>, Vec<_>) =
        values.par_chunks(TASK).map(|part| vectorized!(bins.label(part))).unzip();
    let mut starts = counts.into_iter().reduce(add).unwrap_or_default();
    into_starts(&mut starts);
    let bin_of = |rank: usize| starts.partition_point(|&start| start <= rank) - 1;

    // Each rank is sought among the draws of its bin, which are gathered in a list.
    let mut places: Vec<_> =
        ranks.iter().enumerate().map(|(place, &rank)| (bin_of(rank), rank, place)).collect();
    places.sort_unstable();
    let groups: Vec<_> = places.chunk_by(|a, b| a.0 == b.0).collect();
    // A value that is common enough to be in the sample could fill its list, so it is only counted.
    let mut common = [f64::NAN; BINS];
    sample.iter().for_each(|&value| common[bins.of(value) as usize % BINS] = value);
    let keep = |(part, labels): (&[f64], Vec<u16>)| {
        let bins = groups.iter().map(|group| group[0].0);
        Vec::from_iter(
            bins.map(|bin| vectorized!(simd => keep(simd, part, &labels, bin as u16, common[bin]))),
        )
    };
    let parts: Vec<_> = values.par_chunks(TASK).zip(labels).map(keep).collect();

    let mut found = vec![0.0; ranks.len()];
    for (list, group) in groups.iter().enumerate() {
        let bin = group[0].0;
        let mut candidates = parts.iter().map(|part| &part[list][..]).collect::<Vec<_>>().concat();
        let left_out = starts.get(bin + 1).unwrap_or(&values.len()) - starts[bin] - candidates.len();
        let below = candidates.iter().filter(|&&value| value < common[bin]).count();
        candidates.extend((left_out > 0).then_some(common[bin]));
        let in_list = |rank: usize| rank - rank.saturating_sub(below).min(left_out.saturating_sub(1));
        let ranks: Vec<usize> = group.iter().map(|&(_, rank, _)| in_list(rank - starts[bin])).collect();
        let narrowed = (BINS / 2..=values.len() / 2).contains(&candidates.len());
        let answers =
            if narrowed { order_statistics(&candidates, &ranks) } else { select(&mut candidates, &ranks) };
        group.iter().zip(answers).for_each(|(&(_, _, place), answer)| found[place] = answer);
    }
    found
}

/// The same by partitioning, for `ranks` in rising order.
fn select(values: &mut [f64], ranks: &[usize]) -> Vec<f64> {
    let mut settled = 0;
    let next = |&rank: &usize| {
        let from = std::mem::replace(&mut settled, rank);
        *values[from..].select_nth_unstable_by(rank - from, f64::total_cmp).1
    };
    ranks.iter().map(next).collect()
}

/// Equal bins over the bulk of the draws. The first and last also hold all that lies beyond.
#[derive(Clone, Copy)]
struct QuantileBins {
    low: f64,
    per_unit: f64,
}

impl QuantileBins {
    fn spanning(sample: &[f64]) -> Self {
        let (low, high) =
            sample.iter().fold((f64::MAX, f64::MIN), |(low, high), &x| (low.min(x), high.max(x)));
        Self { low, per_unit: (BINS as f64 / (high - low)).clamp(f64::MIN_POSITIVE, f64::MAX) }
    }

    /// A value's bin, in the low bits.
    #[inline(always)]
    fn of(self, value: f64) -> u64 {
        /// Adding this leaves the nearest integer in the low bits, which vectorises as a cast does not.
        const ROUND: f64 = (1u64 << 52) as f64;
        (((value - self.low) * self.per_unit).clamp(0.0, (BINS - 1) as f64) + ROUND).to_bits()
    }

    /// The bin of each value, padded to whole tiles with one that does not exist, and the number in each bin.
    #[inline(always)]
    fn label(self, values: &[f64]) -> (Vec<u16>, Vec<usize>) {
        let mut labels = vec![u16::MAX; values.len().next_multiple_of(TILE)];
        let (mut counts, mut bins) = ([0; BINS], [0; TILE]);
        for (tile, labels) in values.chunks(TILE).zip(labels.chunks_mut(TILE)) {
            bins.iter_mut().zip(tile).for_each(|(bin, &value)| *bin = self.of(value));
            labels.iter_mut().zip(&bins[..tile.len()]).for_each(|(label, &bin)| *label = bin as u16);
            in_batches(&bins[..tile.len()], |_, bin| bin as usize % BINS, |bin| counts[bin] += 1);
        }
        (labels, counts.to_vec())
    }
}

/// The values in one bin, without the `common` one.
#[inline(always)]
fn keep(simd: impl Simd, values: &[f64], labels: &[u16], bin: u16, common: f64) -> Vec<f64> {
    let mut kept = Vec::new();
    for (tile, labels) in values.chunks(32).zip(labels.as_chunks::<32>().0) {
        let mut wanted = u16x32::from_slice(simd, labels).simd_eq(bin).to_bitmask();
        while wanted != 0 {
            let value = tile[wanted.trailing_zeros() as usize];
            if value != common {
                kept.push(value);
            }
            wanted &= wanted - 1;
        }
    }
    kept
}

/// `count` values at golden-ratio steps, which cannot fall in time with the length of a chain.
pub(super) fn sample(values: &[f64], count: usize) -> impl Iterator<Item = f64> {
    let fractions = (0..count as u64).map(|step| step.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    fractions.map(|fraction| values[((u128::from(fraction) * values.len() as u128) >> 64) as usize])
}
