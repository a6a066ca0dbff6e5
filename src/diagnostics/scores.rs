//! Normal scores: the values that ranks would have if the draws were normal.

use std::f64::consts::TAU;
use std::sync::LazyLock;

use rayon::prelude::*;
use statrs::distribution::{ContinuousCDF, Normal};

use super::TASK;
use super::moments::{self, Moments};
use super::ranks::{self, Ranks, Workspace};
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
    /// The bits of the score of every doubled rank, if they are used often enough and stay in cache.
    table: Option<Vec<u64>>,
}

impl Scores {
    pub fn new(count: usize, variables: usize) -> Self {
        let table = (variables > 1 && count <= TASK).then(|| {
            let mut table: Vec<u64> = (0..=2 * count as u64).collect();
            vectorized!(by_series(&mut table, count, |rank| rank as u32));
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
        let slots = ranks::of(values, centre, workspace);
        let folded = moments::by_parts(slots, length, |part, moments| {
            let mut scores = part.to_vec();
            self.replace(&mut scores, |slot| Ranks::unpack(slot).folded);
            moments::of_runs(bytemuck::cast_slice(&scores), |z| z, moments);
        });
        slots.par_chunks_mut(TASK).for_each(|part| self.replace(part, |slot| Ranks::unpack(slot).plain));
        (bytemuck::cast_slice(slots), folded)
    }

    /// Replaces each slot by the bits of the score of its doubled `rank`.
    fn replace(&self, slots: &mut [u64], rank: impl Fn(u64) -> u32) {
        match &self.table {
            Some(table) => slots.iter_mut().for_each(|slot| *slot = table[rank(*slot) as usize]),
            None => vectorized!(by_series(slots, self.count, rank)),
        }
    }
}

/// [`Scores::replace`], in passes that each vectorise or are short.
#[inline(always)]
fn by_series(slots: &mut [u64], count: usize, rank: impl Fn(u64) -> u32) {
    const TILE: usize = 128;
    let (series, middle, step) = (&SERIES[..KNOTS], count as f64 + 1.0, 0.5 / (count as f64 + 0.25));
    let (mut tails, mut terms) = ([0.0; TILE], [[0.0; 4]; TILE]);
    for slots in slots.chunks_mut(TILE) {
        for (tail, &slot) in tails.iter_mut().zip(&*slots) {
            let offset = f64::from(rank(slot)) - middle;
            *tail = ((middle - 0.75 - offset.abs()) * step).copysign(offset);
        }
        for (terms, tail) in terms.iter_mut().zip(&tails) {
            *terms = series[(tail.to_bits() >> SHIFT).wrapping_sub(FIRST_KNOT) as usize % KNOTS];
        }
        for ((slot, &tail), [a, b, c, d]) in slots.iter_mut().zip(&tails).zip(&terms) {
            let h = tail.abs() - knot(tail.abs());
            *slot = (a + h * (b + h * (c + h * d))).copysign(tail).to_bits();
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
                let mut slot = [rank.into()];
                by_series(&mut slot, count, |rank| rank as u32);
                f64::from_bits(slot[0])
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
