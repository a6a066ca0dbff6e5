//! How far a Gaussian chain with a deterministic scan is from its posterior, and the burn-in that follows.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::powers::Powers;
use crate::numeric::linalg::{Cholesky, Dense, add_scaled, multiply, sparse};
use crate::target::{Gaussian, Starts};

/// The total variation within which the automatic burn-in brings a whole run to stationarity.
pub(super) const TOTAL_VARIATION: f64 = 1e-4;

/// The longest automatic burn-in, as a power of two.
pub(super) const MAX_LEVEL: usize = 40;

/// The distance from the posterior after some sweeps.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Distance {
    /// The sweeps made.
    pub sweep: usize,
    /// The Kullback-Leibler divergence from the posterior, averaged over the chains' starts.
    pub kl: f64,
}

/// The starts of all chains, as the mean of `u u'` over their whitened offsets `u`.
pub(super) struct Spread {
    moments: Dense,
    chains: usize,
}

impl Spread {
    pub fn new(target: &Gaussian, starts: &Starts, chains: usize) -> Self {
        let dim = target.mean.len();
        let period = starts.period().map_or(chains, |period| period.min(chains));
        // The parts are fixed by the run and not by the threads, so the sum has a fixed order.
        let size = period.div_ceil(16).max(1024);
        let part = |part: usize| {
            let (mut moments, mut u) = (Dense::zeros(dim, dim), vec![0.0; dim]);
            for chain in part * size..period.min((part + 1) * size) {
                starts.fill(chain, &mut u);
                add_scaled(&mut u, -1.0, &target.mean);
                target.factor.multiply_upper(&mut u);
                let weight = (chains - chain).div_ceil(period) as f64 / chains as f64;
                for (column, value) in moments.as_mut_slice().chunks_exact_mut(dim).zip(&u) {
                    add_scaled(column, weight * value, &u);
                }
            }
            moments
        };
        let parts: Vec<_> = (0..period.div_ceil(size)).into_par_iter().map(part).collect();
        Self { moments: parts.into_iter().fold(Dense::zeros(dim, dim), |sum, part| sum + part), chains }
    }

    /// The part of the divergence that the mean causes, after the sweeps whose matrix is `w`.
    fn drift(&self, w: &Dense) -> f64 {
        multiply(w, &self.moments).dot(w) / 2.0
    }

    /// Whether Pinsker's inequality puts the whole run within [`TOTAL_VARIATION`].
    fn has_arrived(&self, w: &Dense) -> bool {
        let allowed = 2.0 * TOTAL_VARIATION.powi(2) / self.chains as f64;
        let drift = self.drift(w);
        drift <= allowed && drift + missing_spread(w) <= allowed
    }

    /// The fewest sweeps, at least one, after which the run has arrived. The divergence never rises.
    pub fn burn_in(&self, sweep: &mut Powers) -> Option<usize> {
        let top = (0..=MAX_LEVEL).find(|&level| self.has_arrived(sweep.square(level)))?;
        let Some(below) = top.checked_sub(1) else { return Some(1) };
        let (mut short, mut w) = (1 << below, sweep.square(below).clone());
        for level in (0..below).rev() {
            let further = multiply(&w, sweep.square(level));
            if !self.has_arrived(&further) {
                (short, w) = (short + (1 << level), further);
            }
        }
        Some(short + 1)
    }

    /// The distance up to `last` sweeps: at every sweep at first and then ever more thinly, or for a
    /// large target at powers of two only.
    pub fn curve(&self, sweep: &mut Powers, last: usize) -> Vec<Distance> {
        let fineness = if self.moments.nrows() <= 16 { 5 } else { 0 };
        let next = |&t: &usize| (t < last).then(|| last.min(t + (1 << t.ilog2().saturating_sub(fineness))));
        let distance = |t| {
            let w = sweep.power(t);
            Some(Distance { sweep: t, kl: self.drift(&w) + missing_spread(&w) })
                .filter(|it| it.kl.is_finite())
        };
        std::iter::successors(Some(1), next).filter_map(distance).collect()
    }
}

/// The part of the divergence that the covariance `I - G` causes, with `G = w w'`.
fn missing_spread(w: &Dense) -> f64 {
    let g = multiply(w, &w.transpose());
    if g.norm() < 1e-5 {
        // The first term of the series, where the closed form would cancel.
        return g.norm_squared() / 4.0;
    }
    let covariance = Cholesky::new(&sparse(g.nrows(), |i, j| f64::from(i == j) - g[(j, i)]));
    covariance.map_or(f64::INFINITY, |covariance| -(g.trace() + covariance.log_determinant()) / 2.0)
}
