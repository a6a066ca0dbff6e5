//! Safe burn-ins for a chain whose exact distance is unknown or too costly.
//!
//! Two Gaussian chains that share their noise approach each other as the noiseless sweep contracts.
//! Their rule waits until the squared whitened gaps to stationary partners, summed over the run, are
//! below 1e-8.

use rayon::prelude::*;

use super::distance::TOTAL_VARIATION;
use super::sweep::Sweep;
use crate::numeric::linalg::{add_scaled, dot, submatrix};
use crate::random::{Purpose, stream};
use crate::target::{Posterior, Starts};

/// The fewest chains whose gaps stand for all.
const PROBES: usize = 4;

/// Sweeps after which the decay of a gap is extrapolated.
const MAX_PROBED: usize = 1 << 14;

/// A burn-in in sweeps, which may be too large to run.
pub(super) fn burn_in(sweep: &Sweep, starts: &Starts, chains: usize) -> f64 {
    let gap = |chain: usize| {
        let (mut gap, mut partner) = (vec![0.0; sweep.dim()], vec![0.0; sweep.dim()]);
        starts.fill(chain, &mut gap);
        sweep.target.draw(&mut stream(0, chain, Purpose::Pilot), &mut partner);
        add_scaled(&mut gap, -1.0, &partner);
        gap
    };
    let gaps = (0..starts.period().unwrap_or(0).min(chains).max(PROBES)).into_par_iter().map(gap);
    let allowed = TOTAL_VARIATION.powi(2) / chains as f64;
    let sweeps = if sweep.scan.is_deterministic() {
        gaps.map(|gap| follow(sweep, gap, allowed)).reduce(|| 0.0, f64::max)
    } else {
        // A random update keeps all but `(1 - w^2) / K` times the spectral gap of a squared distance.
        let widest = gaps.map(|gap| energy(sweep, &gap)).reduce(|| 0.0, f64::max);
        libm::log(widest / allowed) / ((1.0 - sweep.overrelaxation.powi(2)) * spectral_gap(sweep))
    };
    (1.2 * sweeps).ceil().max(1.0)
}

/// The sweeps after which autocorrelations that decay at these rates, summed over the run, are negligible.
pub(super) fn by_decay(decays: &[Option<f64>], chains: usize) -> f64 {
    let slowest = decays.iter().flatten().fold(0.0, |slowest, decay| decay.abs().max(slowest));
    (libm::log(chains as f64 / TOTAL_VARIATION) / libm::log(slowest).abs()).ceil()
}

/// The squared length of a whitened gap.
fn energy(sweep: &Sweep, gap: &[f64]) -> f64 {
    let mut whitened = gap.to_vec();
    sweep.target.factor.multiply_upper(&mut whitened);
    dot(&whitened, &whitened)
}

/// The sweeps that bring a gap's energy down to `allowed`.
fn follow(sweep: &Sweep, mut gap: Vec<f64>, allowed: f64) -> f64 {
    let (mut sweeps, mut before) = (0, energy(sweep, &gap));
    loop {
        let more = sweeps / 8 + 1;
        crate::system::cancel::checkpoint();
        (0..more).for_each(|_| sweep.in_order(&mut gap));
        sweeps += more;
        let after = energy(sweep, &gap);
        if after <= allowed {
            return sweeps as f64;
        }
        if sweeps >= MAX_PROBED {
            // The decay may still be slowing, so the rest is doubled.
            return sweeps as f64
                + 2.0 * more as f64 * libm::log(after / allowed) / libm::log(before / after).abs();
        }
        before = after;
    }
}

/// The least eigenvalue of `inv(D) Q`, where `D` is the block diagonal of `Q`, by inverse iteration.
fn spectral_gap(sweep: &Sweep) -> f64 {
    let diagonal: Vec<_> =
        sweep.blocks.iter().map(|block| submatrix(&sweep.target.precision, block)).collect();
    let mut rng = stream(0, 0, Purpose::Pilot);
    let mut x = Vec::from_iter((0..sweep.dim()).map(|_| crate::random::normal(&mut rng)));
    sweep.target.factor.solve_upper(&mut x);
    let mut gap = 1.0;
    for _ in 0..50 {
        let mut next = vec![0.0; x.len()];
        for (block, rows) in sweep.blocks.iter().zip(&diagonal) {
            for (&i, row) in block.iter().zip(rows) {
                next[i] = row.iter().map(|&(k, value)| value * x[block[k]]).sum();
            }
        }
        gap = energy(sweep, &x) / dot(&x, &next);
        sweep.target.factor.solve(&mut next);
        x = next.into_iter().map(|value| value * gap).collect();
    }
    gap
}
