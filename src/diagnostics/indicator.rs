//! The series `draw <= quantile`, held as bits, and its lagged products.

use std::ops::Range;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::TASK;
use super::lags::{Centred, STEP, add_in_order};
use super::moments::Moments;
use crate::system::workers::vectorized;

const WORD: usize = u64::BITS as usize;
/// Lags up to this one are counted a word at a time.
const COUNTED: usize = WORD;
/// Pairs of crossings that cost about as much as one value of a Fourier transform.
const PAIRS_PER_VALUE: f64 = 1.0;

/// Whether each draw, in chains of equal length, is at or below a limit.
pub(super) struct Indicator<'a> {
    values: &'a [f64],
    length: usize,
    limit: f64,
    /// The bits of each chain, followed by a word or more of zeros.
    words: Vec<u64>,
    stride: usize,
    pub chains: Vec<Moments>,
}

impl<'a> Indicator<'a> {
    pub fn new(values: &'a [f64], length: usize, limit: f64) -> Self {
        let stride = length.div_ceil(WORD) + 1;
        let mut words = vec![0; values.len() / length * stride];
        let pack = |(words, values): (&mut [u64], &[f64])| {
            vectorized!(simd => for (word, values) in words.iter_mut().zip(values.chunks(WORD)) {
                *word = at_most(simd, values, limit);
            });
        };
        let chain = |(words, values): (&mut [u64], &[f64])| {
            if length > TASK {
                words.par_chunks_mut(TASK / WORD).zip(values.par_chunks(TASK)).for_each(pack);
            } else {
                pack((words, values));
            }
            let (count, ones) =
                (length as f64, f64::from(words.iter().map(|word| word.count_ones()).sum::<u32>()));
            Moments { count, mean: ones / count, squares: ones * (count - ones) / count }
        };
        let pairs = words.par_chunks_mut(stride).zip(values.par_chunks(length));
        let chains = pairs.with_min_len(TASK.div_ceil(length)).map(chain).collect();
        Self { values, length, limit, words, stride, chains }
    }

    /// As [`Centred::extend`], with each chain centred on its own mean.
    pub fn extend(&self, sums: &mut Vec<f64>, more: usize) {
        let known = sums.len();
        if known + more < COUNTED {
            let lags = known..(known + STEP).min(self.length);
            return sums.extend(self.over_chains(lags.len(), |words, chain, sums| {
                if chain.squares > 0.0 {
                    vectorized!(self.count(words, chain, lags.clone(), sums));
                }
            }));
        }
        let lags = (3 * (known + more)).min(self.length);
        let crossings = |words| f64::from(changes(words).map(u64::count_ones).sum::<u32>());
        let pairs: f64 =
            self.words.chunks(self.stride).map(|words| crossings(words) * crossings(words)).sum();
        if pairs * (lags as f64 / self.length as f64).min(0.5) <= PAIRS_PER_VALUE * self.values.len() as f64 {
            *sums = self.by_crossings(lags);
        } else {
            let (values, length, limit) = (self.values, self.length, self.limit);
            let map = move |x| if x <= limit { 1.0 } else { 0.0 };
            Centred { values, length, map, centre: |chain: usize| self.chains[chain].mean }
                .extend(sums, more);
        }
    }

    /// Totals what `add` makes of each chain's words and moments, in at most 16 tasks.
    fn over_chains(&self, size: usize, add: impl Fn(&[u64], Moments, &mut [f64]) + Sync) -> Vec<f64> {
        let share = TASK.div_ceil(self.length).max(self.chains.len().div_ceil(16));
        let task = |(words, chains): (&[u64], &[Moments])| {
            let mut sums = vec![0.0; size];
            words.chunks(self.stride).zip(chains).for_each(|(words, &chain)| add(words, chain, &mut sums));
            sums
        };
        add_in_order(
            self.words.par_chunks(share * self.stride).zip(self.chains.par_chunks(share)).map(task).collect(),
        )
    }

    /// Adds one chain's centred products, from the bits that it shares with itself shifted.
    #[inline(always)]
    fn count(&self, words: &[u64], chain: Moments, lags: Range<usize>, sums: &mut [f64]) {
        let Moments { count, mean, .. } = chain;
        let bit = |draw: usize| (words[draw / WORD] >> (draw % WORD) & 1) as u32;
        // The ones that have no partner `lag` draws earlier, plus those with none `lag` draws later.
        let mut unpaired: u32 = (0..lags.start).map(|draw| bit(draw) + bit(self.length - 1 - draw)).sum();
        for (lag, sum) in lags.zip(sums) {
            let shifted = |pair: &[u64]| pair[0] >> lag | pair[1] << 1 << (WORD - 1 - lag);
            let both: u64 =
                words.windows(2).map(|pair| u64::from((pair[0] & shifted(pair)).count_ones())).sum();
            *sum += both as f64 + mean * (f64::from(unpaired) - mean * (count + lag as f64));
            unpaired += bit(lag) + bit(self.length - 1 - lag);
        }
    }

    /// The first `lags` sums, for chains that seldom cross the limit. Their second difference is minus
    /// the lagged products of the series' own differences, which are zero except at a crossing or an end.
    fn by_crossings(&self, lags: usize) -> Vec<f64> {
        let mut sums = self.over_chains(lags, |words, chain, curvature| {
            let (mut jumps, mut sign) = (vec![(0, -chain.mean)], 1.0);
            for (index, mut change) in changes(words).enumerate() {
                while change != 0 {
                    jumps.push((index * WORD + change.trailing_zeros() as usize, sign));
                    (change, sign) = (change & (change - 1), -sign);
                }
            }
            jumps.push((self.length, chain.mean));
            for (index, &(time, jump)) in jumps.iter().enumerate() {
                curvature[0] += jump * jump / 2.0;
                for &(later, other) in jumps[index + 1..].iter().take_while(|(later, _)| later - time < lags)
                {
                    curvature[later - time] += jump * other;
                }
            }
        });
        let (mut level, mut slope) = (self.chains.iter().map(|chain| chain.squares).sum::<f64>(), 0.0);
        for sum in &mut sums {
            slope -= std::mem::replace(sum, level);
            level += slope;
        }
        sums
    }
}

/// A bit for each of up to 64 values.
#[inline(always)]
fn at_most(simd: impl Simd, values: &[f64], limit: f64) -> u64 {
    let (eights, rest) = values.as_chunks::<8>();
    let mut word = 0;
    for (index, eight) in eights.iter().enumerate() {
        word |= f64x8::from_slice(simd, eight).simd_le(limit).to_bitmask() << (8 * index);
    }
    for (index, &x) in rest.iter().enumerate() {
        word |= u64::from(x <= limit) << (8 * eights.len() + index);
    }
    word
}

/// The bits that differ from the one before.
fn changes(words: &[u64]) -> impl Iterator<Item = u64> {
    words
        .iter()
        .scan(0, |before, &word| Some(word ^ (word << 1 | std::mem::replace(before, word) >> (WORD - 1))))
}
