//! Exact quantiles without a sort: a histogram finds the few draws that could be one.

use rayon::prelude::*;

use super::TASK;
use crate::workers::vectorized;

const BINS: usize = 1024;
/// Draws whose bins are worked out at a time.
const TILE: usize = 256;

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
fn order_statistics(values: &[f64], ranks: &[usize]) -> Vec<f64> {
    let bins = Bins::fitted_to(values);
    let counts = values.par_chunks(TASK).map(|part| vectorized!(bins.count(part))).reduce_with(|mut a, b| {
        a.iter_mut().zip(b).for_each(|(a, b)| *a += b);
        a
    });
    let mut ends = counts.unwrap_or_default();
    let mut total = 0;
    for end in &mut ends {
        total += *end;
        *end = total;
    }
    let start = |bin: usize| if bin == 0 { 0 } else { ends[bin - 1] };
    let mut wanted = [false; BINS];
    let mut places: Vec<_> = ranks
        .iter()
        .enumerate()
        .map(|(slot, &rank)| (rank, ends.partition_point(|&end| end <= rank), slot))
        .collect();
    places.sort_unstable();
    places.iter().for_each(|&(_, bin, _)| wanted[bin] = true);

    let parts: Vec<_> = values.par_chunks(TASK).map(|part| vectorized!(bins.keep(part, &wanted))).collect();
    let mut candidates = parts.concat();
    let mut found = vec![0.0; ranks.len()];
    let mut offset = 0;
    for bin in places.chunk_by(|a, b| a.1 == b.1) {
        let (first, size) = (start(bin[0].1), ends[bin[0].1] - start(bin[0].1));
        let mut settled = 0;
        if offset + size < candidates.len() {
            candidates[offset..].select_nth_unstable_by(size, f64::total_cmp);
        }
        for &(rank, _, slot) in bin {
            let rest = &mut candidates[offset + settled..offset + size];
            found[slot] = *rest.select_nth_unstable_by(rank - first - settled, f64::total_cmp).1;
            settled = rank - first;
        }
        offset += size;
    }
    found
}

/// Equal bins over the bulk of the draws. The first and last also hold all that lies beyond.
#[derive(Clone, Copy)]
struct Bins {
    low: f64,
    per_unit: f64,
}

impl Bins {
    fn fitted_to(values: &[f64]) -> Self {
        // The extremes of a small sample lie near the 2% and 98% quantiles, however heavy the tails.
        let sample = sample(values, 48).filter(|value| value.is_finite());
        let (low, high) = sample.fold((f64::MAX, f64::MIN), |(low, high), x| (low.min(x), high.max(x)));
        Self { low, per_unit: (BINS as f64 / (high - low)).clamp(f64::MIN_POSITIVE, f64::MAX) }
    }

    /// Calls `visit` with each value and its bin.
    #[inline(always)]
    fn for_each(self, values: &[f64], mut visit: impl FnMut(f64, usize)) {
        /// Adding this leaves the nearest integer in the low bits, which vectorises as a cast does not.
        const ROUND: f64 = (1u64 << 52) as f64;
        let mut bins = [0; TILE];
        for tile in values.chunks(TILE) {
            for (bin, value) in bins.iter_mut().zip(tile) {
                *bin = (((value - self.low) * self.per_unit).clamp(0.0, (BINS - 1) as f64) + ROUND).to_bits();
            }
            for (&value, &bin) in tile.iter().zip(&bins) {
                visit(value, bin as usize % BINS);
            }
        }
    }

    #[inline(always)]
    fn count(self, values: &[f64]) -> Vec<usize> {
        let mut counts = [0; BINS];
        self.for_each(values, |_, bin| counts[bin] += 1);
        counts.to_vec()
    }

    #[inline(always)]
    fn keep(self, values: &[f64], wanted: &[bool; BINS]) -> Vec<f64> {
        let mut kept = Vec::with_capacity(TILE);
        self.for_each(values, |value, bin| {
            if wanted[bin] {
                kept.push(value);
            }
        });
        kept
    }
}

/// `count` values at golden-ratio steps, which cannot fall in time with the length of a chain.
pub(super) fn sample(values: &[f64], count: usize) -> impl Iterator<Item = f64> {
    let fractions = (0..count as u64).map(|step| step.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    fractions.map(|fraction| values[((u128::from(fraction) * values.len() as u128) >> 64) as usize])
}
