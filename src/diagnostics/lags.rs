//! Sums of lagged products within chains, from which every autocovariance is made.

use std::ops::Range;

use rayon::prelude::*;

use super::TASK;
use super::moments::Map;
use crate::workers::vectorized;

/// Lags that are summed side by side.
pub(super) const STEP: usize = 16;
/// Values that are transformed at a time, and stay in the fastest cache while their lags are summed.
const TILE: usize = 1024;

/// Chains of equal length, read through `map` and then less the `centre` of their chain.
pub(super) struct Centred<'a, M, C> {
    pub values: &'a [f64],
    pub length: usize,
    pub map: M,
    pub centre: C,
}

impl<M: Map, C: Fn(usize) -> f64 + Sync> Centred<'_, M, C> {
    /// For each lag from 0 to `last`, the sum of `x[t] * x[t + lag]` over all chains.
    pub fn products(&self, last: usize) -> Vec<f64> {
        let mut sums = self.direct(0..last + 1);
        sums.truncate(last + 1);
        sums
    }

    /// The sums for `lags`, and on to a whole number of steps, at a cost in proportion to their number.
    pub fn direct(&self, lags: Range<usize>) -> Vec<f64> {
        let steps = lags.len().div_ceil(STEP);
        let tasks = (0..self.values.len().div_ceil(TASK)).into_par_iter().map(|task| {
            let starts = task * TASK..self.values.len().min((task + 1) * TASK);
            vectorized!(self.direct_part(starts, lags.start, steps)).into_flattened()
        });
        add_in_order(tasks.collect())
    }

    #[inline(always)]
    fn direct_part(&self, mut starts: Range<usize>, first_lag: usize, steps: usize) -> Vec<[f64; STEP]> {
        let mut sums = vec![[0.0; STEP]; steps];
        let reach = first_lag + steps * STEP;
        let mut tile = vec![0.0; TILE.min(self.length) + reach];
        while !starts.is_empty() {
            let (chain, draw) = (starts.start / self.length, starts.start % self.length);
            let count = starts.len().min(TILE).min(self.length - draw);
            self.fill(chain, draw, &mut tile[..count + reach]);
            for (step, sums) in sums.iter_mut().enumerate() {
                add_products(sums, &tile[..count], &tile[first_lag + step * STEP..]);
            }
            starts.start += count;
        }
        sums
    }

    /// Writes a chain from `draw` on, and zeros after its end.
    #[inline(always)]
    fn fill(&self, chain: usize, draw: usize, tile: &mut [f64]) {
        let values = &self.values[chain * self.length..][draw..self.length];
        let (filled, padding) = tile.split_at_mut(values.len().min(tile.len()));
        let (map, centre) = (self.map, (self.centre)(chain));
        for (slot, &value) in filled.iter_mut().zip(values) {
            *slot = map(value) - centre;
        }
        padding.fill(0.0);
    }
}

/// Adds `early[t] * late[t + lag]` to `sums[lag]`, for every `t`.
#[inline(always)]
fn add_products(sums: &mut [f64; STEP], early: &[f64], late: &[f64]) {
    let mut local = *sums;
    for (&x, window) in early.iter().zip(late.windows(STEP)) {
        for lag in 0..STEP {
            local[lag] += x * window[lag];
        }
    }
    *sums = local;
}

/// The element-wise sum of the results of parallel tasks.
pub(super) fn add_in_order(parts: Vec<Vec<f64>>) -> Vec<f64> {
    let add = |mut total: Vec<f64>, part: Vec<f64>| {
        total.iter_mut().zip(part).for_each(|(total, part)| *total += part);
        total
    };
    parts.into_iter().reduce(add).unwrap_or_default()
}
