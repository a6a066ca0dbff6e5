//! Standard normals for chains in SIMD lanes.
//!
//! A chain's words come in turn from eight xoshiro256++ generators (Blackman and Vigna 2021), which
//! its PCG stream seeds. Xoshiro needs no multiplication, so it vectorises at every level, and eight
//! of them fill a vector even for a single chain. Each word gives one normal, so a chain's noise
//! depends on neither the lanes nor the level.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, u64x8};
use rand::Rng;

use super::ziggurat::{ZIGGURAT, Ziggurat};
use super::{Purpose, stream};
use crate::numeric::{Aligned, aligned_zeros};
use crate::system::workers::vectorized;

const GENERATORS: usize = 8;

/// The most unused rows that a refill keeps.
pub(crate) const KEPT: usize = 16;

/// The four state words of eight generators.
type State = [[u64; 8]; 4];

/// The noise of `L` chains.
pub(crate) struct Noise<const L: usize> {
    /// Generator `g` of lane `l` is number `g L + l`, so their outputs are in the order of use.
    states: Box<[State]>,
    buffer: Aligned,
    used: usize,
}

impl<const L: usize> Noise<L> {
    /// Normals per lane and refill: enough to pay for loading the states, and few enough to stay in cache.
    const ROWS: usize = if L < 8 { 128 } else { 1024 / L };

    /// The noise of the chains from `first` on.
    pub fn new(seed: u64, first: usize) -> Self {
        let mut states = vec![State::default(); GENERATORS * L / 8].into_boxed_slice();
        for lane in 0..L {
            let mut seeds = stream(seed, first + lane, Purpose::Noise);
            for number in (lane..GENERATORS * L).step_by(L) {
                states[number / 8].iter_mut().for_each(|word| word[number % 8] = seeds.next_u64());
            }
        }
        Self { states, buffer: aligned_zeros((KEPT + Self::ROWS) * L), used: KEPT + Self::ROWS }
    }

    /// The rows that have been made and not yet used. A row has the next normal of each chain.
    #[inline(always)]
    pub fn unused(&self) -> &[[f64; L]] {
        &self.buffer.as_chunks().0[self.used..]
    }

    /// Notes how many of the rows are still unused.
    pub fn leave(&mut self, unused: usize) {
        self.used = KEPT + Self::ROWS - unused;
    }

    /// Keeps the last `unused` rows, and adds the next ones.
    #[cold]
    #[inline(never)]
    pub fn refill(&mut self, unused: usize) -> &[[f64; L]] {
        self.used = KEPT - unused;
        self.buffer.copy_within((self.used + Self::ROWS) * L.., self.used * L);
        refill(&mut self.states, &mut self.buffer[KEPT * L..]);
        self.unused()
    }

    /// Makes one row from each generator, once all rows are used. That is so little work that the processor
    /// does it while the sweeps of a few chains wait on each other.
    #[inline(always)]
    pub fn top_up(&mut self, simd: impl Simd) -> &[[f64; L]] {
        let rows = &mut self.buffer[(KEPT + Self::ROWS - GENERATORS) * L..][..GENERATORS * L];
        fill(simd, &mut self.states[..L], bytemuck::cast_slice_mut(rows).as_chunks_mut().0);
        rows.as_chunks().0
    }
}

fn refill(states: &mut [State], buffer: &mut [f64]) {
    let words = bytemuck::cast_slice_mut(buffer).as_chunks_mut().0;
    vectorized!(simd => fill(simd, states, words));
}

#[inline(always)]
fn fill<S: Simd>(simd: S, states: &mut [State], words: &mut [[u64; 8]]) {
    if S::f64s::LEN >= 8 && states.len() > 1 {
        generate::<S, 2>(simd, states, words);
    } else {
        generate::<S, 1>(simd, states, words);
    }
    to_normals(simd, &ZIGGURAT, words);
}

/// Fills `words` from `N` states abreast, since each step of one waits for the step before.
#[inline(always)]
fn generate<S: Simd, const N: usize>(simd: S, states: &mut [State], words: &mut [[u64; 8]]) {
    let (groups, words) = (states.as_chunks_mut::<N>().0, words.as_chunks_mut::<N>().0);
    let stride = groups.len();
    for (offset, group) in groups.iter_mut().enumerate() {
        let mut states = [[u64x8::splat(simd, 0); 4]; N];
        for (vector, words) in states.as_flattened_mut().iter_mut().zip(group.as_flattened()) {
            *vector = u64x8::from_slice(simd, words);
        }
        for round in words.chunks_exact_mut(stride) {
            for (state, words) in states.iter_mut().zip(&mut round[offset]) {
                xoshiro(state).store_slice(words);
            }
        }
        for (vector, words) in states.as_flattened().iter().zip(group.as_flattened_mut()) {
            vector.store_slice(words);
        }
    }
}

/// The next word of each of eight generators.
#[inline(always)]
fn xoshiro<S: Simd>([a, b, c, d]: &mut [u64x8<S>; 4]) -> u64x8<S> {
    #[inline(always)]
    fn rotate<S: Simd>(x: u64x8<S>, by: u32) -> u64x8<S> {
        x << by | x >> (64 - by)
    }
    let (word, shifted) = (rotate(*a + *d, 23) + *a, *b << 17);
    *c ^= *a;
    *d ^= *b;
    *b ^= *c;
    *a ^= *d;
    *c ^= shifted;
    *d = rotate(*d, 45);
    word
}

/// Replaces each word by the bits of its normal.
#[inline(always)]
fn to_normals<S: Simd>(simd: S, ziggurat: &Ziggurat, words: &mut [[u64; 8]]) {
    for eight in words {
        let mut widths = [0.0; 8];
        for k in 0..8 {
            widths[k] = ziggurat.width(eight[k]);
        }
        // A float from 2 to 4 with the word's top bits as its mantissa, moved to lie from -1 to 1.
        let position = (u64x8::from_slice(simd, eight) >> 12 | 2f64.to_bits()).bitcast::<f64x8<S>>() - 3.0;
        let normals = position * f64x8::from_slice(simd, &widths);
        if normals.is_nan().any_true() {
            let (mut missing, mut normals) = (normals.is_nan().to_bitmask(), <[f64; 8]>::from(normals));
            while missing != 0 {
                let k = missing.trailing_zeros() as usize % 8;
                normals[k] = ziggurat.leftover(eight[k]);
                missing &= missing - 1;
            }
            *eight = bytemuck::cast(normals);
        } else {
            normals.bitcast::<u64x8<S>>().store_slice(eight);
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::Xoshiro256PlusPlus;
    use statrs::distribution::{ChiSquared, ContinuousCDF, Normal};

    use super::*;
    use crate::system::workers::{self, Workers};

    /// One chain's noise, a word at a time from rand's own generator.
    fn plain(seed: u64, chain: usize, count: usize) -> Vec<f64> {
        let mut seeds = stream(seed, chain, Purpose::Noise);
        let mut generators: [_; GENERATORS] =
            std::array::from_fn(|_| Xoshiro256PlusPlus::from_rng(&mut seeds));
        let normal = |word: u64| match ZIGGURAT.width(word) {
            width if width.is_nan() => ZIGGURAT.leftover(word),
            width => width * ((word >> 12) as f64 / (1u64 << 51) as f64 - 1.0),
        };
        (0..count).map(|i| normal(generators[i % GENERATORS].next_u64())).collect()
    }

    fn assert_lanes_are_plain<const L: usize>() {
        let mut noise = Noise::<L>::new(7, 3);
        let rows: Vec<[f64; L]> =
            (0..3072 / Noise::<L>::ROWS).flat_map(|_| noise.refill(0).to_vec()).collect();
        for lane in 0..L {
            assert!(rows.iter().map(|row| row[lane]).eq(plain(7, 3 + lane, 3072)), "lane {lane} of {L}");
        }
    }

    #[test]
    fn lanes_match_rands_xoshiro_at_every_level() {
        for level in workers::Simd::available() {
            Workers::new(Some(1), Some(level)).unwrap().install(|| {
                assert_lanes_are_plain::<1>();
                assert_lanes_are_plain::<4>();
                assert_lanes_are_plain::<32>();
            });
        }
    }

    /// Only AVX-512 runs two states abreast, and few machines have it.
    #[test]
    fn states_abreast_give_the_same_words() {
        let (mut alone, mut abreast) = (Noise::<8>::new(7, 3).states, Noise::<8>::new(7, 3).states);
        let (mut expected, mut words) = ([[0; 8]; 64], [[0; 8]; 64]);
        vectorized!(simd => {
            generate::<_, 1>(simd, &mut alone, &mut expected);
            generate::<_, 2>(simd, &mut abreast, &mut words);
        });
        assert_eq!((words, abreast), (expected, alone));
    }

    /// Pearson's test on bins of width 1/256 out to 4 and of 1/4 beyond, at a false-alarm rate of 1e-4.
    #[test]
    fn the_noise_is_normal_into_the_tails() {
        const ROWS: usize = 3_000_000;
        let mut counts = vec![0.0; 2 * 5 * 256];
        let mut noise = Noise::<32>::new(1, 0);
        for _ in 0..ROWS / Noise::<32>::ROWS {
            noise
                .refill(0)
                .as_flattened()
                .iter()
                .for_each(|z| counts[((z.clamp(-4.999, 4.999) + 5.0) * 256.0) as usize] += 1.0);
        }
        let edges: Vec<usize> =
            (0..=counts.len()).filter(|i| i % 64 == 0 || (256..9 * 256).contains(i)).collect();
        let cdf = |i: usize| match i {
            0 => 0.0,
            2560 => 1.0,
            _ => Normal::standard().cdf(i as f64 / 256.0 - 5.0),
        };
        let residuals: Vec<f64> = (edges.windows(2))
            .map(|bin| {
                let expected = 32.0 * ROWS as f64 * (cdf(bin[1]) - cdf(bin[0]));
                (counts[bin[0]..bin[1]].iter().sum::<f64>() - expected) / expected.sqrt()
            })
            .collect();
        let pearson = ChiSquared::new(residuals.len() as f64 - 1.0).unwrap();
        assert!(pearson.sf(residuals.iter().map(|r| r * r).sum()) > 5e-5);
        assert!(residuals.iter().all(|r| r.abs() < 5.6), "one bin is far out");
    }

    #[test]
    fn neighbouring_chains_seeds_and_draws_are_uncorrelated() {
        const COUNT: usize = 200_000;
        let base = plain(1, 0, COUNT + 16);
        let shifted = (1..=16).map(|lag| base[lag..].to_vec());
        for other in shifted.chain([plain(1, 1, COUNT), plain(2, 0, COUNT), plain(0, 1, COUNT)]) {
            let z =
                base.iter().zip(&other).take(COUNT).map(|(a, b)| a * b).sum::<f64>() / (COUNT as f64).sqrt();
            assert!(z.abs() < 4.5, "z = {z}");
        }
    }
}
