//! Diagnostics of all variables together: their correlations, and one R-hat and ESS.

use std::collections::BTreeMap;

use fearless_simd::{Simd, SimdBase, f64x8};
use nalgebra::{DMatrix, SymmetricEigen};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::TASK;
use super::lags::add_in_order;
use super::moments::{self, Extent, Moments, Units};
use super::summary::{Statistic, Undefined, explain, require};
use crate::draws::Draws;
use crate::system::cancel::checkpoint;
use crate::system::workers::vectorized;

/// Draws of each variable that are centred at a time, and stay in cache while all pairs are multiplied.
const TILE: usize = 512;

/// Statistics of all variables together. Those that are constant or not finite are left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Multivariate {
    /// The R-hat of the worst linear combination (Brooks and Gelman 1998), as coda's `mpsrf`. It is
    /// that of the unweighted chains.
    pub rhat: Option<f64>,
    /// The effective sample size of the vector of means (Vats, Flegal and Jones 2019).
    pub ess: Option<f64>,
    /// The draws in each of the batches behind `ess`.
    pub batch_size: usize,
    /// The correlation of each pair of variables, over all draws, with their weights.
    pub correlation: Vec<Vec<Option<f64>>>,
    /// For each statistic that is undefined, the reason.
    #[serde(default)]
    pub undefined: BTreeMap<String, String>,
}

/// Computes the statistics whose cost grows with the square of the number of variables.
pub fn multivariate(draws: &Draws) -> Multivariate {
    let (chains, length) = (draws.chains(), draws.draws());
    // About the square root of all draws, stretched so that whole batches nearly fill a chain.
    let batch_size = length / (length / (chains * length).isqrt()).max(1);
    let variables = (0..draws.names().len()).into_par_iter();
    let all: Vec<_> =
        variables.map(|index| ScaledColumn::new(draws.variable(index), length, batch_size)).collect();
    let (kept, columns): (Vec<usize>, Vec<&ScaledColumn>) =
        all.iter().enumerate().filter_map(|(index, column)| Some((index, column.as_ref().ok()?))).unzip();

    let count = (chains * length) as f64;
    let scatter_of = |start: usize, rows| {
        scatter(columns.len(), rows, |i, first, tile| {
            tile.copy_from_slice(&columns[i].offsets[start + first..][..tile.len()])
        })
    };
    let within = scatter(
        columns.len(),
        chains * length,
        #[inline(always)]
        |i, first, tile| columns[i].fill(length, first, tile),
    );
    let between = scatter_of(0, chains) * length as f64;
    let total = &within + &between;
    let weighted = draws.weights().map(|weights| weighted_scatter(&columns, weights));
    let products = weighted.as_ref().unwrap_or(&total);

    let (mut correlation, mut undefined) = (vec![vec![None; all.len()]; all.len()], BTreeMap::new());
    for (i, &row) in kept.iter().enumerate() {
        for (j, &column) in kept.iter().enumerate() {
            let value = products[(i, j)] / (products[(i, i)] * products[(j, j)]).sqrt();
            correlation[row][column] = value.is_finite().then(|| value.clamp(-1.0, 1.0));
        }
    }
    let left_out = all.iter().find_map(|column| column.as_ref().err().copied());
    if let Some(reason) = left_out {
        explain(&mut undefined, "correlation", Err(reason));
    }
    let usable = left_out.filter(|_| kept.is_empty()).map_or(Ok(()), Err);
    let rhat = usable.and_then(|()| brooks_gelman(within, &between, chains, length));
    let ess = usable.and_then(|()| {
        require(draws.weights().is_none(), Undefined::Weighted)?;
        require(draws.ensemble() <= 1, Undefined::Ensemble)?;
        let batch_count = chains * (length / batch_size);
        require(batch_count > kept.len(), Undefined::TooFewBatches)?;
        let asymptotic = scatter_of(chains, batch_count) * (batch_size as f64 / (batch_count - 1) as f64);
        let log_ratio = log_determinant(total / (count - 1.0))? - log_determinant(asymptotic)?;
        Ok(count * libm::exp(log_ratio / kept.len() as f64))
    });
    let (rhat, ess) = (explain(&mut undefined, "rhat", rhat), explain(&mut undefined, "ess", ess));
    Multivariate { rhat, ess, batch_size, correlation, undefined }
}

/// A variable that is finite and not constant.
struct ScaledColumn<'a> {
    values: &'a [f64],
    units: Units,
    mean: f64,
    /// How far the mean of each chain, and then of each batch, is from `mean`.
    offsets: Vec<f64>,
}

impl<'a> ScaledColumn<'a> {
    fn new(values: &'a [f64], length: usize, batch_size: usize) -> Statistic<Self> {
        let units = Extent::of(values)?.units(values[values.len() / 2])?;
        let map = move |x| units.apply(x);
        let of_chain = |chain: &[f64]| {
            let (batched, rest) = chain.split_at(length - length % batch_size);
            let batches = moments::of_chains(batched, batch_size, map);
            (Moments::pool(&batches).merge(Moments::of(rest, map)), batches)
        };
        let (chains, batches) = if batch_size == length {
            let chains = moments::of_chains(values, length, map);
            (chains.clone(), chains)
        } else {
            let (chains, batches): (Vec<_>, Vec<_>) = values.par_chunks(length).map(of_chain).unzip();
            (chains, batches.concat())
        };
        let Moments { mean, squares, .. } = Moments::pool(&chains);
        require(squares != 0.0, Undefined::Constant)?;
        let offsets = chains.iter().chain(&batches).map(|part| part.mean - mean).collect();
        Ok(Self { values, units, mean, offsets })
    }

    /// Writes the draws from `first` on, less the means of their chains.
    #[inline(always)]
    fn fill(&self, length: usize, first: usize, tile: &mut [f64]) {
        let (mut done, mut chain) = (0, first / length);
        while done < tile.len() {
            let end = tile.len().min((chain + 1) * length - first);
            let (units, centre) = (self.units, self.mean + self.offsets[chain]);
            for (slot, &value) in tile[done..end].iter_mut().zip(&self.values[first + done..]) {
                *slot = units.apply(value) - centre;
            }
            (done, chain) = (end, chain + 1);
        }
    }
}

/// The weighted sums of products of all pairs of columns, about their weighted means.
fn weighted_scatter(columns: &[&ScaledColumn], weights: &[f64]) -> DMatrix<f64> {
    let value = |i: usize, draw: usize| columns[i].units.apply(columns[i].values[draw]);
    let sum = |i| weights.iter().enumerate().map(|(draw, weight)| weight * value(i, draw)).sum::<f64>();
    let means: Vec<f64> = (0..columns.len()).into_par_iter().map(|i| sum(i) / weights.len() as f64).collect();
    scatter(columns.len(), weights.len(), |i, first, tile| {
        for (slot, draw) in tile.iter_mut().zip(first..) {
            *slot = weights[draw].sqrt() * (value(i, draw) - means[i]);
        }
    })
}

/// The sums of products of all pairs of columns. `fill(column, first_row, tile)` supplies the values.
fn scatter(columns: usize, rows: usize, fill: impl Fn(usize, usize, &mut [f64]) + Sync) -> DMatrix<f64> {
    // Enough rows that the tasks' results are small beside their input.
    let task_rows = (TASK / columns.max(1)).max(64 * columns).next_multiple_of(TILE);
    let blocks = columns.div_ceil(2);
    let task = |task: usize| {
        checkpoint();
        let (mut sums, mut tiles) = (vec![0.0; 4 * blocks * blocks], vec![[[0.0; TILE]; 2]; blocks]);
        vectorized!(simd => for first in (task * task_rows..rows.min((task + 1) * task_rows)).step_by(TILE) {
            for (column, tile) in tiles.as_flattened_mut()[..columns].iter_mut().enumerate() {
                let (filled, padding) = tile.split_at_mut(TILE.min(rows - first));
                fill(column, first, filled);
                padding.fill(0.0);
            }
            for i in 0..blocks {
                for j in 0..=i {
                    add_products(simd, &mut sums.as_chunks_mut().0[i * blocks + j], &tiles[i], &tiles[j]);
                }
            }
        });
        sums
    };
    let sums = add_in_order((0..rows.div_ceil(task_rows)).into_par_iter().map(task).collect());
    let lower = |i: usize, j: usize| sums[4 * (i / 2 * blocks + j / 2) + 2 * (i % 2) + j % 2];
    DMatrix::from_fn(columns, columns, |i, j| lower(i.max(j), i.min(j)))
}

/// Adds the dot products of two columns with two others, which takes half the loads of doing each alone.
#[inline(always)]
fn add_products<S: Simd>(simd: S, sums: &mut [f64; 4], a: &[[f64; TILE]; 2], b: &[[f64; TILE]; 2]) {
    let mut totals = [f64x8::splat(simd, 0.0); 4];
    for start in (0..TILE).step_by(8) {
        for (k, total) in totals.iter_mut().enumerate() {
            let (a, b) = (&a[k / 2][start..start + 8], &b[k % 2][start..start + 8]);
            *total += f64x8::from_slice(simd, a) * f64x8::from_slice(simd, b);
        }
    }
    for (sum, total) in sums.iter_mut().zip(totals) {
        *sum += total.as_slice().iter().sum::<f64>();
    }
}

/// From the sums of products within and between chains. Where Brooks and Gelman's lemma 2 has the
/// number of chains, coda has the number of variables; we follow coda, so that results can be compared.
fn brooks_gelman(within: DMatrix<f64>, between: &DMatrix<f64>, chains: usize, length: usize) -> Statistic {
    const MAX_ITERATIONS: usize = 100_000;
    require(chains >= 2, Undefined::TooFewChains(2))?;
    require(length >= 2, Undefined::TooFewDraws(2))?;
    let (variables, chains, length) = (within.nrows() as f64, chains as f64, length as f64);
    let root = cholesky(within / (chains * (length - 1.0)))?;
    let half = root.solve_lower_triangular_unchecked(&(between / (chains - 1.0)));
    let ratio = root.solve_lower_triangular_unchecked(&half.transpose());
    let eigen = SymmetricEigen::try_new(ratio, f64::EPSILON, MAX_ITERATIONS).ok_or(Undefined::Singular)?;
    Ok((1.0 - 1.0 / length + (1.0 + 1.0 / variables) * eigen.eigenvalues.max() / length).sqrt())
}

fn log_determinant(covariance: DMatrix<f64>) -> Statistic {
    Ok(cholesky(covariance)?.diagonal().iter().map(|&root| 2.0 * libm::log(root)).sum())
}

/// The lower factor, unless the others explain all of a variable's variance but for rounding.
fn cholesky(covariance: DMatrix<f64>) -> Statistic<DMatrix<f64>> {
    const UNEXPLAINED: f64 = 1e-12;
    let variances = covariance.diagonal();
    let root = covariance.cholesky().ok_or(Undefined::Singular)?.unpack();
    let regular =
        root.diagonal().iter().zip(&variances).all(|(root, variance)| root * root > UNEXPLAINED * variance);
    if regular { Ok(root) } else { Err(Undefined::Singular) }
}
