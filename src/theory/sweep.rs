//! What one Gibbs sweep does to a Gaussian chain on average.
//!
//! Updating block `b` multiplies `x - m` by `P_b = I - (1 + w) E_b inv(Q_bb) Q_b` (Roberts and Sahu
//! 1997, with Adler's overrelaxation). The sampler's order of blocks and the precision are shared with it; its
//! formulas are not.

use std::sync::OnceLock;

use rayon::prelude::*;

use super::meter::Meter;
use super::powers::{Powers, row_dots};
use crate::numeric::linalg::{Cholesky, Dense, add_scaled, map_columns, multiply, submatrix};
use crate::sampler::{SamplerSettings, Scan};
use crate::system::cancel::checkpoint;
use crate::system::workers::cached;
use crate::target::{Gaussian, Target};

/// The most entries in the table of subsets behind the permutation scan.
const MAX_SUBSET_ENTRIES: usize = 1 << 23;

/// Vectors that are swept together, so that each row of the precision is fetched once for them all.
const TOGETHER: usize = 16;

pub(super) struct Sweep<'a> {
    pub target: &'a Gaussian,
    pub scan: Scan,
    pub overrelaxation: f64,
    pub blocks: Vec<Vec<usize>>,
    factors: Vec<Cholesky>,
    /// The mean, on the centred scale that sweeps work on.
    zeros: Vec<f64>,
    root: OnceLock<Dense>,
}

impl<'a> Sweep<'a> {
    /// `None` unless the target is Gaussian, and every update is an exact draw from its conditional.
    pub fn new(target: &'a dyn Target, sampler: &SamplerSettings) -> Option<Self> {
        let target = target.as_gaussian().filter(|_| sampler.has_exact_updates())?;
        let blocks = sampler.partition(target.mean.len());
        let factors = blocks.iter().map(|block| Cholesky::new(&submatrix(&target.precision, block)).ok());
        let factors = factors.collect::<Option<_>>()?;
        let SamplerSettings { scan, overrelaxation, .. } = *sampler;
        let (zeros, root) = (vec![0.0; target.mean.len()], OnceLock::new());
        Some(Self { target, scan, overrelaxation, blocks, factors, zeros, root })
    }

    pub fn dim(&self) -> usize {
        self.target.mean.len()
    }

    /// `y += factor E_b inv(Q_bb) Q_b x`, with `y` standing for `x` too unless that is given.
    fn add_step(&self, b: usize, factor: f64, x: Option<&[f64]>, y: &mut [f64], scratch: &mut Vec<f64>) {
        let x = x.unwrap_or(y);
        scratch.clear();
        scratch.extend(self.blocks[b].iter().map(|&i| self.target.precision_row(i, x, &self.zeros)));
        self.factors[b].solve(scratch);
        self.blocks[b].iter().zip(&*scratch).for_each(|(&i, step)| y[i] += factor * step);
    }

    /// `x <- P_b x`.
    fn update(&self, b: usize, x: &mut [f64], scratch: &mut Vec<f64>) {
        if self.blocks.len() == 1 {
            // The conditional mean is zero, and rounding must not make it otherwise.
            return x.iter_mut().for_each(|x| *x *= -self.overrelaxation);
        }
        self.add_step(b, -1.0 - self.overrelaxation, None, x, scratch);
    }

    /// `x <- B x` for each of some `vectors`, for a deterministic scan.
    pub fn in_order(&self, vectors: &mut [f64]) {
        let mut scratch = Vec::new();
        for b in self.scan.order(self.blocks.len()) {
            vectors.chunks_exact_mut(self.dim()).for_each(|x| self.update(b, x, &mut scratch));
        }
    }

    /// `x <- (I - factor inv(D) Q) x` for each of some `vectors`, where `D` is the block diagonal of `Q`.
    pub fn all_at_once(&self, factor: f64, vectors: &mut [f64]) {
        let (before, mut scratch) = (vectors.to_vec(), Vec::new());
        for b in 0..self.blocks.len() {
            let pairs = before.chunks_exact(self.dim()).zip(vectors.chunks_exact_mut(self.dim()));
            pairs.for_each(|(before, x)| self.add_step(b, -factor, Some(before), x, &mut scratch));
        }
    }

    /// `A = inv(L')`, for which `x - m = A z` with `z` standard normal.
    fn root(&self) -> &Dense {
        cached(&self.root, || self.target.factor.upper_inverse())
    }

    /// For each variable, a unit row whose product with the whitened coordinates standardises it.
    pub fn directions(&self) -> Dense {
        let lengths = Vec::from_iter(row_dots(self.root(), self.root()).into_iter().map(f64::sqrt));
        map_columns(self.root().clone(), |column| {
            column.iter_mut().zip(&lengths).for_each(|(x, by)| *x /= by)
        })
    }

    /// `inv(A) F A` for a linear map `F` of several vectors: the same map, on whitened coordinates.
    pub fn whitened(&self, meter: Meter, map: impl Fn(&mut [f64]) + Sync) -> Dense {
        let (mut mapped, stage) = (self.root().clone(), meter.stage(self.dim().div_ceil(TOGETHER)));
        mapped.as_mut_slice().par_chunks_mut(TOGETHER * self.dim()).for_each(|vectors| {
            checkpoint();
            map(vectors);
            stage.step();
        });
        multiply(&self.target.factor.upper(), &mapped)
    }

    /// `B` on whitened coordinates, where it is a contraction; or why it is not known.
    pub fn matrix(&self, meter: Meter) -> Result<Dense, String> {
        let count = self.blocks.len();
        match self.scan {
            Scan::Systematic | Scan::Symmetric => Ok(self.whitened(meter, |x| self.in_order(x))),
            Scan::Random => {
                let factor = (1.0 + self.overrelaxation) / count as f64;
                Ok(Powers::new(self.whitened(meter, |x| self.all_at_once(factor, x)))
                    .power(count)
                    .into_dense())
            }
            Scan::Permutation if count < 20 && self.dim().pow(2) << count <= MAX_SUBSET_ENTRIES => Ok(self
                .whitened(meter, |all| {
                    all.chunks_exact_mut(self.dim()).for_each(|x| self.over_all_orders(x))
                })),
            Scan::Permutation => {
                Err(format!("the mean over all orders of {count} blocks is too costly to compute"))
            }
        }
    }

    /// The mean over the orders of a set of blocks is the mean, over its last block, of that block's
    /// update after the mean over the orders of the rest.
    fn over_all_orders(&self, x: &mut [f64]) {
        let (dim, count) = (x.len(), self.blocks.len());
        let (mut means, mut scratch) = (vec![0.0; dim << count], Vec::new());
        means[..dim].copy_from_slice(x);
        for set in 1..1usize << count {
            for last in (0..count).filter(|b| set >> b & 1 == 1) {
                x.copy_from_slice(&means[(set ^ 1 << last) * dim..][..dim]);
                self.update(last, x, &mut scratch);
                add_scaled(&mut means[set * dim..][..dim], 1.0 / f64::from(set.count_ones()), x);
            }
        }
        x.copy_from_slice(&means[means.len() - dim..]);
    }
}
