//! The checksum of a run's draws. Stored results depend on it, so it cannot change.
//!
//! Hashing every draw would cost several sweeps for each. So each series of draws has a cheap checksum
//! that fits in a SIMD lane, and only those are hashed. Every step is a bijection, so a change to any
//! one draw changes the digest.

use rayon::prelude::*;
use sha2::{Digest, Sha256};

use crate::draws::Draws;
use crate::random::mix;

/// Adds the next draw to the checksum of one variable in one chain, which starts at 0.
#[inline(always)]
pub(super) fn add_draw(checksum: u64, draw: f64) -> u64 {
    (checksum ^ checksum >> 29).wrapping_add(draw.to_bits())
}

/// Adds the next variable's checksum to its chain's, which starts at 0.
pub(super) fn add_variable(checksum: u64, variable: u64) -> u64 {
    mix(checksum ^ variable)
}

/// The digest of chains with these checksums.
pub(super) fn of_chains(checksums: &[u64], draws: usize, variables: usize) -> String {
    let shape = [checksums.len(), draws, variables].map(|count| count as u64);
    let bytes: Vec<_> = shape.iter().chain(checksums).map(|word| word.to_le_bytes()).collect();
    format!("{:.32x}", Sha256::digest(bytes.as_flattened()))
}

/// The digest of stored draws: the same as that of the run that made them.
pub(crate) fn digest(draws: &Draws) -> String {
    /// Series that are summed side by side, since each step of one waits for the step before.
    const ABREAST: usize = 4;
    let (chains, length, variables) = (draws.chains(), draws.draws(), draws.names().len());
    let abreast = |group: usize| {
        let series: [_; ABREAST] = std::array::from_fn(|k| {
            let number = (ABREAST * group + k).min(chains * variables - 1);
            &draws.chain(number % variables, number / variables)[..length]
        });
        (0..length)
            .fold([0; ABREAST], |sums, draw| std::array::from_fn(|k| add_draw(sums[k], series[k][draw])))
    };
    let groups: Vec<_> = (0..(chains * variables).div_ceil(ABREAST)).into_par_iter().map(abreast).collect();
    let of_chain = |series: &[u64]| series.iter().copied().fold(0, add_variable);
    let checksums = groups.as_flattened().chunks(variables).take(chains).map(of_chain);
    of_chains(&checksums.collect::<Vec<_>>(), length, variables)
}
