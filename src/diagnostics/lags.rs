//! Sums of lagged products within chains, from which every autocovariance is made.

use std::ops::{AddAssign, Range};

use fearless_simd::{Simd, SimdBase, f64x4};
use rayon::prelude::*;

use super::TASK;
use super::fourier::{self, Fourier};
use super::moments::Map;
use crate::system::workers::vectorized;

/// Lags that are summed side by side.
pub(super) const STEP: usize = 16;
/// Values that are transformed at a time, and stay in the fastest cache while their lags are summed.
const TILE: usize = 1024;
/// About as many lags as cost the same directly as by Fourier transform.
const BREAK_EVEN: usize = 80;
/// Transforms run side by side only up to this many points, so that memory does not grow with the threads.
const FOURIER_POINTS: usize = 1 << 21;
/// A gap between the real and imaginary parts, which keeps them out of the same cache sets.
const SKEW: usize = 136;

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
        let mut sums = if last < BREAK_EVEN { self.direct(0..last + 1) } else { self.by_fourier(last) };
        sums.truncate(last + 1);
        sums
    }

    /// Lengthens `sums`, which starts at lag 0, in the cheapest way if about `more` lags will be needed.
    pub fn extend(&self, sums: &mut Vec<f64>, more: usize) {
        let known = sums.len();
        if known < 2 * BREAK_EVEN && more <= BREAK_EVEN {
            sums.extend(self.direct(known..known + more.max(STEP)));
        } else {
            *sums = self.by_fourier(2 * (known + more));
        }
    }

    /// The sums from lag 0 to `last` or beyond, at a cost that hardly depends on their number.
    fn by_fourier(&self, last: usize) -> Vec<f64> {
        let chains = (0..self.values.len() / self.length).filter(|&chain| self.moves(chain));
        let size = (8 * last).next_power_of_two();
        if self.length <= size {
            let whole = Vec::from_iter(chains.map(|chain| (chain, 0..self.length)));
            return self.within(&whole, self.length, last);
        }
        // Long chains are cut into pieces that overlap by `reach` draws. Pairs inside an overlap are
        // then counted twice.
        let (reach, stride) = (size / 8, size - size / 4);
        let starts = chains.flat_map(|chain| (0..self.length).step_by(stride).map(move |draw| (chain, draw)));
        let piece = |(chain, draw): (usize, usize), length| (chain, draw..self.length.min(draw + length));
        let pieces: Vec<_> = starts.clone().map(|start| piece(start, stride + reach)).collect();
        let overlaps: Vec<_> =
            starts.filter(|&(_, draw)| draw > 0).map(|start| piece(start, reach)).collect();
        let (all, twice) =
            (self.within(&pieces, stride + reach, reach), self.within(&overlaps, reach, reach));
        all.iter().zip(twice.into_iter().chain([0.0])).map(|(all, twice)| all - twice).collect()
    }

    /// The same for the pairs within `pieces`, each a chain and at most `longest` of its draws.
    fn within(&self, pieces: &[(usize, Range<usize>)], longest: usize, last: usize) -> Vec<f64> {
        let size = (longest + last.min(longest - 1)).next_power_of_two().max(fourier::MIN_SIZE);
        let fourier = Fourier::new(size);
        // Pieces go in pairs, as the real and imaginary part. The real part of the pair's autocovariance
        // is the sum of theirs, and the spectra of all pairs add up, so one inverse serves for all.
        let tasks = (FOURIER_POINTS / size).min(pieces.len() * longest / TASK).clamp(1, 64);
        let spectra =
            pieces.par_chunks(pieces.len().div_ceil(tasks).next_multiple_of(2).max(8)).map(|pieces| {
                let (mut buffer, mut power) = (vec![0.0; 2 * size + 2 * SKEW], vec![0.0; size]);
                let aligned = buffer.as_ptr().align_offset(64).min(SKEW);
                let (re, im) = buffer[aligned..].split_at_mut(size);
                let im = &mut im[SKEW..][..size];
                for pair in pieces.chunks(2) {
                    for (index, part) in [&mut *re, &mut *im].into_iter().enumerate() {
                        let (chain, draws) = pair.get(index).cloned().unwrap_or_default();
                        vectorized!(self.fill(chain, draws, part));
                    }
                    fourier.transform::<false>(re, im);
                    vectorized!(for ((power, re), im) in power.iter_mut().zip(&*re).zip(&*im) {
                        *power += re * re + im * im;
                    });
                }
                power
            });
        let mut sums = add_in_order(spectra.collect());
        sums.resize(size, 0.0);
        fourier.transform::<true>(&mut sums, &mut vec![0.0; size]);
        // Later lags have wrapped round.
        sums.truncate(longest.min(size - longest + 1));
        sums.iter_mut().for_each(|sum| *sum /= size as f64);
        sums
    }

    /// The sums for `lags`, and on to a whole number of steps, at a cost in proportion to their number.
    fn direct(&self, lags: Range<usize>) -> Vec<f64> {
        let steps = lags.len().div_ceil(STEP);
        let tasks = (0..self.values.len().div_ceil(TASK)).into_par_iter().map(|task| {
            let starts = task * TASK..self.values.len().min((task + 1) * TASK);
            vectorized!(simd => self.direct_part(simd, starts, lags.start, steps)).into_flattened()
        });
        add_in_order(tasks.collect())
    }

    #[inline(always)]
    fn direct_part<S: Simd>(
        &self,
        simd: S,
        mut starts: Range<usize>,
        first_lag: usize,
        steps: usize,
    ) -> Vec<[f64; STEP]> {
        let mut sums = vec![[0.0; STEP]; steps];
        let reach = first_lag + steps * STEP;
        let mut tile = vec![0.0; TILE.min(self.length) + reach];
        while !starts.is_empty() {
            let (chain, draw) = (starts.start / self.length, starts.start % self.length);
            let count = starts.len().min(TILE).min(self.length - draw);
            self.fill(chain, draw..self.length, &mut tile[..count + reach]);
            starts.start += count;
            if tile[..count].iter().any(|&value| value != 0.0) {
                for (step, sums) in sums.iter_mut().enumerate() {
                    let next = &self.values[starts.start..];
                    add_products(simd, sums, &tile[..count], &tile[first_lag + step * STEP..], next);
                }
            }
        }
        sums
    }

    /// Whether a chain ever leaves its centre. If not, it adds nothing.
    fn moves(&self, chain: usize) -> bool {
        let centre = (self.centre)(chain);
        self.values[chain * self.length..][..self.length].iter().any(|&value| (self.map)(value) != centre)
    }

    /// Writes as many of a chain's `draws` as fit, and then zeros.
    #[inline(always)]
    fn fill(&self, chain: usize, draws: Range<usize>, tile: &mut [f64]) {
        let values = &self.values[chain * self.length..][draws];
        let (filled, padding) = tile.split_at_mut(values.len().min(tile.len()));
        let (map, centre) = (self.map, (self.centre)(chain));
        for (slot, &value) in filled.iter_mut().zip(values) {
            *slot = map(value) - centre;
        }
        padding.fill(0.0);
    }
}

/// Adds `early[t] * late[t + lag]` to `sums[lag]`, for every `t`.
///
/// Meanwhile it reads a value from each cache line of as many `next` ones, so that they need not be waited for.
#[inline(always)]
fn add_products<S: Simd>(simd: S, sums: &mut [f64; STEP], early: &[f64], late: &[f64], next: &[f64]) {
    let (next, mut fetched) = (next.as_chunks::<STEP>().0, 0);
    let mut totals = [f64x4::splat(simd, 0.0); 4];
    let (blocks, rest) = early.as_chunks::<STEP>();
    for (index, early) in blocks.iter().enumerate() {
        fetched ^= next.get(index).map_or(0, |next| next[0].to_bits() ^ next[STEP / 2].to_bits());
        // Draws four apart share most of their vectors of later draws, which halves the loads.
        let late = &late[index * STEP..][..2 * STEP - 1];
        for phase in 0..4 {
            for (k, total) in totals.iter_mut().enumerate() {
                let t = phase + 4 * k;
                *total += (product(simd, early[phase], late, t)
                    + product(simd, early[phase + 4], late, t + 4))
                    + (product(simd, early[phase + 8], late, t + 8)
                        + product(simd, early[phase + 12], late, t + 12));
            }
        }
    }
    std::hint::black_box(fetched);
    for (&x, late) in rest.iter().zip(late[blocks.len() * STEP..].windows(STEP)) {
        for (k, total) in totals.iter_mut().enumerate() {
            *total += product(simd, x, late, 4 * k);
        }
    }
    for (sums, total) in sums.as_chunks_mut::<4>().0.iter_mut().zip(totals) {
        *sums = (f64x4::from_slice(simd, sums) + total).into();
    }
}

#[inline(always)]
fn product<S: Simd>(simd: S, x: f64, late: &[f64], start: usize) -> f64x4<S> {
    f64x4::from_slice(simd, &late[start..start + 4]) * x
}

/// The element-wise sum of the results of parallel tasks.
pub(super) fn add_in_order(parts: Vec<Vec<f64>>) -> Vec<f64> {
    parts.into_iter().reduce(add).unwrap_or_default()
}

pub(super) fn add<T: AddAssign>(mut total: Vec<T>, part: Vec<T>) -> Vec<T> {
    total.iter_mut().zip(part).for_each(|(total, part)| *total += part);
    total
}
