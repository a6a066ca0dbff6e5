//! How far a Gaussian chain with a deterministic scan is from its posterior, and the burn-in that follows.

use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::meter::Meter;
use super::powers::Powers;
use crate::numeric::linalg::{Cholesky, Dense, Factored, add_scaled, multiply, sparse};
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
    moments: Moments,
    chains: usize,
}

enum Moments {
    /// The weighted offsets as columns, if they are fewer than the variables.
    Root(Dense),
    Whole(Dense),
}

impl Spread {
    pub fn new(target: &Gaussian, starts: &Starts, chains: usize) -> Self {
        let dim = target.mean.len();
        let period = starts.period().map_or(chains, |period| period.min(chains));
        let offsets = |range: Range<usize>| {
            let mut offsets = Dense::zeros(dim, range.len());
            let columns = offsets.as_mut_slice().par_chunks_mut(dim).zip(range);
            columns.with_min_len((1 << 13) / dim + 1).for_each(|(u, chain)| {
                starts.fill(chain, u);
                add_scaled(u, -1.0, &target.mean);
                target.factor.multiply_upper(u);
                let weight = ((chains - chain).div_ceil(period) as f64 / chains as f64).sqrt();
                u.iter_mut().for_each(|u| *u *= weight);
            });
            offsets
        };
        if period <= dim {
            return Self { moments: Moments::Root(offsets(0..period)), chains };
        }
        // The parts are fixed by the run and not by the threads, so the sum has a fixed order.
        const BLOCK: usize = 1024;
        let size = period.div_ceil(16).next_multiple_of(BLOCK);
        let part = |part: usize| {
            let firsts = (part * size..period.min((part + 1) * size)).step_by(BLOCK);
            let blocks = firsts.map(|first| offsets(first..period.min(first + BLOCK)));
            blocks.fold(Dense::zeros(dim, dim), |sum, u| sum + multiply(&u, &u.transpose()))
        };
        let parts: Vec<_> = (0..period.div_ceil(size)).into_par_iter().map(part).collect();
        let sum = parts.into_iter().fold(Dense::zeros(dim, dim), |sum, part| sum + part);
        Self { moments: Moments::Whole(sum), chains }
    }

    /// The part of the divergence that the mean causes, after the sweeps whose matrix is `w`.
    fn drift(&self, Factored { rest: w, .. }: &Factored) -> f64 {
        match &self.moments {
            Moments::Root(offsets) => multiply(w, offsets).norm_squared() / 2.0,
            Moments::Whole(moments) => multiply(w, moments).dot(w) / 2.0,
        }
    }

    /// Whether Pinsker's inequality puts the whole run within [`TOTAL_VARIATION`].
    fn has_arrived(&self, w: &Factored) -> bool {
        let allowed = 2.0 * TOTAL_VARIATION.powi(2) / self.chains as f64;
        let drift = self.drift(w);
        // A small missing spread is under the fourth power of the norm, which often settles it.
        drift <= allowed
            && (drift + w.rest.norm_squared().powi(2) <= allowed || drift + missing_spread(w) <= allowed)
    }

    /// The fewest sweeps, at least one, after which the run has arrived. The divergence never rises.
    pub fn burn_in(&self, sweep: &Powers, meter: Meter) -> Option<usize> {
        let top = (0..=MAX_LEVEL).find(|&level| self.has_arrived(sweep.square(level)))?;
        let stage = meter.stage(top);
        let Some(below) = top.checked_sub(1) else { return Some(1) };
        let (mut short, mut w) = (1 << below, sweep.square(below).clone());
        for level in (0..below).rev() {
            let further = w.times(sweep.square(level));
            if !self.has_arrived(&further) {
                (short, w) = (short + (1 << level), further);
            }
            stage.step();
        }
        Some(short + 1)
    }

    /// The distance up to `last` sweeps: at every sweep at first and then ever more thinly, or for a
    /// large target at powers of two only.
    pub fn curve(&self, sweep: &Powers, last: usize, meter: Meter) -> Vec<Distance> {
        let fineness = if sweep.square(0).rest.ncols() <= 16 { 5 } else { 0 };
        let next = |&t: &usize| (t < last).then(|| last.min(t + (1 << t.ilog2().saturating_sub(fineness))));
        let sweeps = Vec::from_iter(std::iter::successors(Some(1), next));
        let stage = meter.stage(sweeps.len());
        let distance = |t| {
            let w = sweep.power(t);
            let kl = self.drift(&w) + missing_spread(&w);
            stage.step();
            kl.is_finite().then_some(Distance { sweep: t, kl })
        };
        // Two at a time, since each takes several whole matrices and its Cholesky factor has one thread.
        let mut curve: Vec<_> = (0..2)
            .into_par_iter()
            .flat_map_iter(|first| sweeps.iter().copied().skip(first).step_by(2).filter_map(distance))
            .collect();
        curve.sort_by_key(|distance| distance.sweep);
        curve
    }
}

/// The part of the divergence that the covariance `I - G` causes, with `G = w w'`.
fn missing_spread(Factored { rest: w, .. }: &Factored) -> f64 {
    let g = multiply(w, &w.transpose());
    if g.norm() < 1e-5 {
        // The first term of the series, where the closed form would cancel.
        return g.norm_squared() / 4.0;
    }
    let covariance = Cholesky::new(&sparse(g.nrows(), |i, j| f64::from(i == j) - g[(j, i)]));
    covariance.map_or(f64::INFINITY, |covariance| -(g.trace() + covariance.log_determinant()) / 2.0)
}
