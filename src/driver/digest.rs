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
    let variables = draws.names().len();
    let of_chain = |chain: usize| {
        let of_series = |variable: usize| {
            draws.chain(variable, chain).iter().fold(0, |checksum, &x| add_draw(checksum, x))
        };
        (0..variables).map(of_series).fold(0, add_variable)
    };
    of_chains(
        &(0..draws.chains()).into_par_iter().map(of_chain).collect::<Vec<_>>(),
        draws.draws(),
        variables,
    )
}
