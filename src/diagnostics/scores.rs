//! Normal scores: the values that ranks would have if the draws were normal.

use std::f64::consts::TAU;
use std::sync::LazyLock;

use statrs::distribution::{ContinuousCDF, Normal};

use super::TASK;
use super::moments::{self, Moments};
use super::ranker::Ranks;
use super::ranks::{self, Workspace};
use crate::system::workers::vectorized;

/// Each doubling of the probability has `1 << KNOT_BITS` knots, so a float's top bits name its knot.
const KNOT_BITS: u32 = 8;
const SHIFT: u32 = f64::MANTISSA_DIGITS - 1 - KNOT_BITS;
/// Below the probability of the lowest of 2^31 ranks.
const SMALLEST: f64 = 1.0 / (1u64 << 32) as f64;
const FIRST_KNOT: u64 = SMALLEST.to_bits() >> SHIFT;
const KNOTS: usize = 32 << KNOT_BITS;

/// Taylor series of the normal quantile function about each knot, which are good to 1e-11.
static SERIES: LazyLock<Vec<[f64; 4]>> = LazyLock::new(|| {
    let series = |index: u64| {
        let z = Normal::standard().inverse_cdf(knot(f64::from_bits((FIRST_KNOT + index) << SHIFT)));
        let slope = TAU.sqrt() * libm::exp(z * z / 2.0);
        [z, slope, slope * slope * z / 2.0, slope * slope * slope * (1.0 + 2.0 * z * z) / 6.0]
    };
    (0..KNOTS as u64).map(series).collect()
});

/// The middle of the interval that holds `p`.
#[inline(always)]
fn knot(p: f64) -> f64 {
    f64::from_bits((p.to_bits() >> SHIFT << SHIFT) | 1 << (SHIFT - 1))
}

/// The scores for a number of draws (Vehtari et al. 2021, equation 14).
pub(super) struct Scores {
    count: usize,
    /// The score of every doubled rank, if they are used often enough and stay in cache.
    table: Option<Vec<f64>>,
}

impl Scores {
    pub fn new(count: usize, variables: usize) -> Self {
        let table = (variables > 1 && count <= TASK).then(|| {
            let (ranks, mut table) = (Vec::from_iter(0..=2 * count as u64), vec![0.0; 2 * count + 1]);
            vectorized!(by_series(&ranks, &mut table, count, |rank| rank as u32));
            table
        });
        Self { count, table }
    }

    /// The score of each value, and for each run of `length` values, the moments of the scores of their
    /// distances from `centre`.
    pub fn normalize<'a>(
        &self,
        values: &[f64],
        length: usize,
        centre: f64,
        workspace: &'a mut Workspace,
    ) -> (&'a [f64], Vec<Moments>) {
        let score = |ranks: &[u64], scores: &mut [f64]| {
            self.fill(ranks, scores, |slot| Ranks::unpack(slot).folded);
            let folded = moments::of_part(scores, length, |z| z);
            self.fill(ranks, scores, |slot| Ranks::unpack(slot).plain);
            folded
        };
        let (scores, folded) = ranks::by_parts(values, moments::span(length), centre, workspace, score);
        (scores, moments::join(folded, length))
    }

    /// Writes the score of each slot's doubled `rank`.
    fn fill(&self, slots: &[u64], scores: &mut [f64], rank: impl Fn(u64) -> u32) {
        match &self.table {
            Some(table) => {
                scores.iter_mut().zip(slots).for_each(|(score, &slot)| *score = table[rank(slot) as usize])
            }
            None => vectorized!(by_series(slots, scores, self.count, rank)),
        }
    }
}

/// [`Scores::fill`], in passes that each vectorise or are short.
#[inline(always)]
fn by_series(slots: &[u64], scores: &mut [f64], count: usize, rank: impl Fn(u64) -> u32) {
    const TILE: usize = 128;
    /// A whole number in the low bits of this float is added to it, which vectorises as a cast does not.
    const WHOLE: f64 = (1u64 << 52) as f64;
    let (series, middle, step) = (&SERIES[..KNOTS], count as f64 + 1.0, 0.5 / (count as f64 + 0.25));
    let (mut tails, mut terms) = ([0.0; TILE], [[0.0; 4]; TILE]);
    for (slots, scores) in slots.chunks(TILE).zip(scores.chunks_mut(TILE)) {
        for (tail, &slot) in tails.iter_mut().zip(slots) {
            let offset = f64::from_bits(WHOLE.to_bits() | u64::from(rank(slot))) - (WHOLE + middle);
            *tail = ((middle - 0.75 - offset.abs()) * step).copysign(offset);
        }
        for (terms, tail) in terms.iter_mut().zip(&tails) {
            *terms = series[(tail.to_bits() >> SHIFT).wrapping_sub(FIRST_KNOT) as usize % KNOTS];
        }
        for ((score, &tail), [a, b, c, d]) in scores.iter_mut().zip(&tails).zip(&terms) {
            let h = tail.abs() - knot(tail.abs());
            *score = (a + h * (b + h * (c + h * d))).copysign(tail);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn series_agree_with_the_quantile_function() {
        for count in [4, 1001, 6_400_000, ranks::MAX_DRAWS] {
            let score = |rank: u32| {
                let mut score = [0.0];
                by_series(&[rank.into()], &mut score, count, |rank| rank as u32);
                score[0]
            };
            for rank in
                (0..=5000).map(|i| (2.0 * libm::pow(count as f64 / 2.0, f64::from(i) / 5000.0)) as u32)
            {
                let p = (f64::from(rank) / 2.0 - 0.375) / (count as f64 + 0.25);
                assert!((score(rank) - Normal::standard().inverse_cdf(p)).abs() < 1e-11, "{rank} of {count}");
                assert_eq!(score(rank), -score((2 * count + 2 - rank as usize) as u32));
            }
        }
    }
}
