//! What a Hamiltonian sampler's own statistics say of it.

use serde::{Deserialize, Serialize};

use super::moments::Moments;
use super::warnings::{MIN_E_BFMI, Warning};

/// The statistics of a Hamiltonian sampler's trajectories.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Trajectories {
    /// Each chain's [`e_bfmi`], if the energy was recorded.
    pub e_bfmi: Vec<Option<f64>>,
    /// The limit on the depth of NUTS's tree, if it is known.
    pub max_tree_depth: Option<usize>,
    /// How many draws reached the limit, if that is known.
    pub at_max_tree_depth: Option<usize>,
}

impl Trajectories {
    /// The warnings on trees that were cut short and on a low E-BFMI, for this many draws in all.
    pub fn warnings(&self, total: usize) -> Vec<Warning> {
        let limit = self.max_tree_depth;
        let depth = self.at_max_tree_depth.filter(|count| *count > 0);
        let low = || self.e_bfmi.iter().flatten().copied().filter(|fraction| *fraction < MIN_E_BFMI);
        let depth = depth.map(|count| Warning::MaxTreeDepth { count, total, limit });
        let energy = low().reduce(f64::min).map(|worst| Warning::LowEBfmi { chains: low().count(), worst });
        depth.into_iter().chain(energy).collect()
    }
}

/// The energy Bayesian fraction of missing information of one chain (Betancourt 2016): the mean squared
/// change in its energy, over that energy's variance. There is none if it is constant or not finite.
pub fn e_bfmi(energy: &[f64]) -> Option<f64> {
    let changes: f64 = energy.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).sum();
    Some(changes / Moments::of(energy, |x| x).squares).filter(|fraction| fraction.is_finite())
}
