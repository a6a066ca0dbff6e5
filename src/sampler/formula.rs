//! Gibbs updates on a Gaussian, as formulas of one form.
//!
//! Every update, blocked or overrelaxed or not, makes slots of the state weighted sums of slots plus
//! scaled noise. The slots are the variables less their means, so that a posterior far from zero keeps
//! its precision, and then some scratch.

use std::collections::BTreeMap;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use crate::numeric::linalg::{Cholesky, Sparse, submatrix};

/// Consecutive slots that are summed as one dense run. The state is a whole number of runs long.
pub(super) const RUN: usize = 8;

/// A slot of the state, and its weight in a sum.
pub(super) type Term = (usize, f64);

/// `x[target] = noise e + sum of weight x[slot]`, for a standard normal `e`.
#[derive(Clone)]
pub(super) struct Formula {
    pub target: usize,
    pub noise: f64,
    pub terms: Vec<Term>,
    /// Whether it completes the update of a block.
    pub is_last: bool,
}

impl Formula {
    fn new(target: usize, noise: f64, mut terms: Vec<Term>) -> Self {
        terms.retain(|(_, weight)| *weight != 0.0);
        Self { target, noise, terms, is_last: false }
    }
}

/// One or more formulas, laid out for speed. Every number of lanes gives the same bits.
pub(super) trait Instruction: Send + Sync {
    /// The normals that it takes from each chain: one for each formula.
    fn normals(&self) -> usize;

    /// Applies the formulas to `L` chains, and shows `x` to `visit` after each block's update.
    ///
    /// `last` is for handing the newest value to the next step.
    fn apply<S: Simd, const L: usize>(
        &self,
        simd: S,
        x: &mut [[f64; L]],
        noise: &[[f64; L]],
        last: &mut [f64; L],
        visit: impl FnMut(&[[f64; L]]),
    );
}

/// A slot with its mean put back.
///
/// The vectors are spelt out. Left to itself with AVX-512, the compiler runs them across the variables, by
/// gathers and scatters.
#[inline(always)]
pub(super) fn shifted<const L: usize>(simd: impl Simd, mut x: [f64; L], mean: f64) -> [f64; L] {
    let (vectors, rest) = x.as_chunks_mut::<8>();
    for vector in vectors {
        *vector = (f64x8::from_slice(simd, vector) + mean).into();
    }
    for value in rest {
        *value += mean;
    }
    x
}

/// Adler's (1981) update of one block: `x <- (1 + w) y - w x`, where `y` is the conditional mean plus
/// `sqrt((1 - w) / (1 + w))` times the conditional noise.
pub(super) fn compile(precision: &Sparse, block: &[usize], w: f64) -> Vec<Formula> {
    let size = precision.len();
    // With `Q_bb = L L'`, `y` solves `L' y = e - inv(L) Q_b,rest x_rest`, from its last member up.
    let factor =
        Cholesky::new(&submatrix(precision, block)).expect("a block of a positive definite matrix is one");
    let mut outside = BTreeMap::<usize, Vec<f64>>::new();
    let mut members = block.to_vec();
    members.sort_unstable();
    for (k, &i) in block.iter().enumerate() {
        for &(j, value) in precision[i].iter().filter(|(j, _)| members.binary_search(j).is_err()) {
            outside.entry(j).or_insert_with(|| vec![0.0; block.len()])[k] = value;
        }
    }
    let mut pulls = vec![Vec::new(); block.len()];
    for (j, mut column) in outside {
        factor.solve_lower(&mut column);
        pulls.iter_mut().zip(column).for_each(|(pull, value)| pull.push((j, value)));
    }
    // Overrelaxing a larger block needs its old values until `y` is whole, so `y` goes to scratch.
    let in_place = w == 0.0 || block.len() == 1;
    let slot = |k: usize| if in_place { block[k] } else { size + k };
    for k in 0..block.len() {
        let (first, before, _) = factor.row(k);
        pulls[first..k].iter_mut().zip(before).for_each(|(pull, &value)| pull.push((slot(k), value)));
    }

    let gain = if in_place { 1.0 + w } else { 1.0 };
    let mut formulas = Vec::new();
    for (k, pull) in pulls.into_iter().enumerate().rev() {
        let scale = gain / factor.row(k).2;
        let mut terms: Vec<_> = pull.into_iter().map(|(j, value)| (j, -scale * value)).collect();
        if in_place {
            terms.push((block[k], -w));
        }
        formulas.push(Formula::new(slot(k), scale * ((1.0 - w) / (1.0 + w)).sqrt(), terms));
    }
    if !in_place {
        let relax = |(k, &i)| Formula::new(i, 0.0, vec![(slot(k), 1.0 + w), (i, -w)]);
        formulas.extend(block.iter().enumerate().map(relax));
    }
    if let Some(last) = formulas.last_mut() {
        last.is_last = true;
    }
    formulas
}
