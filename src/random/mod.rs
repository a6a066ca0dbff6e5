//! Random numbers: every stream is a function of the seed, a chain and a purpose.

mod binomial;
mod dice;
mod gamma;
mod noise;
mod polya_gamma;
mod streams;
#[cfg(test)]
pub(crate) mod tests;
mod truncated_normal;
mod ziggurat;

pub(crate) use dice::Dice;
pub(crate) use noise::{KEPT, Noise};
use rand::RngExt;
use rand_pcg::Pcg64Mcg;
pub(crate) use streams::Streams;

/// The generator that each chain is given.
pub type ChainRng = Pcg64Mcg;

/// What a stream is for. The numbers are part of every seed's draws.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    /// A chain's own generator.
    Step = 1,
    /// A chain's start.
    Start = 2,
    /// The noise of a chain in a SIMD lane.
    Noise = 3,
    /// Simulated data.
    Data = 4,
    /// Randomised scores in the verdict.
    Verdict = 5,
    /// The pilot run behind a burn-in rule.
    Pilot = 6,
    /// The seeds of an outside program's chains.
    Program = 7,
    /// A random config.
    Config = 8,
    /// The seed of a control run.
    Control = 9,
    /// The seed that a user's sampler gives each chain.
    Sampler = 10,
    /// The [`Streams`] of a chain.
    Lane = 11,
    /// The path lengths that all chains of HMC share.
    Lengths = 12,
}

/// A bijection in which every input bit affects every output bit: SplitMix64's finaliser
/// (Steele, Lea and Flood 2014).
#[inline(always)]
pub(crate) fn mix(word: u64) -> u64 {
    let word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}

/// The stream for one chain and purpose.
///
/// All 128 bits of the state are hashed: states that are near, or a power of two apart, give
/// correlated streams.
#[inline]
pub(crate) fn stream(seed: u64, chain: usize, purpose: Purpose) -> ChainRng {
    let half = |salt: u64| mix(mix(mix(salt + 2 * purpose as u64) ^ seed) ^ mix(chain as u64 ^ salt << 62));
    Pcg64Mcg::new(u128::from(half(1)) << 64 | u128::from(half(2)))
}

/// A uniform draw that is never 0 or 1.
#[inline]
pub(crate) fn uniform(rng: &mut ChainRng) -> f64 {
    rng.sample(rand::distr::Open01)
}

/// rand_distr's standard normal, on whose bits Gaussian starts and simulated data rest. Its far tail depends
/// on the platform's `ln`, which that of [`Streams::normal`] does not.
#[inline]
pub(crate) fn normal(rng: &mut ChainRng) -> f64 {
    rng.sample(rand_distr::StandardNormal)
}
