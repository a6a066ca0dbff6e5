//! Gibbs on a Gaussian, for chains in SIMD lanes.
//!
//! Every update, blocked or overrelaxed or not, is compiled to assignments of one form: a slot of the
//! state becomes a weighted sum of slots plus scaled noise. The state is centred on the mean, so a
//! posterior far from zero keeps its precision.

use std::collections::BTreeMap;

use super::assignment::{Assignment, RUN};
use super::{Group, Kernel, Scan};
use crate::numeric::aligned::Aligned;
use crate::numeric::linalg::{Cholesky, Sparse, submatrix};
use crate::random::{ChainRng, Noise, Purpose, stream};
use crate::workers::vectorized;

pub(crate) struct LinearGibbs {
    mean: Vec<f64>,
    /// The variables, then scratch slots.
    slots: usize,
    /// What a sweep chooses among. A deterministic scan has one, which is the whole sweep.
    blocks: Vec<Vec<Assignment>>,
    scan: Scan,
}

impl LinearGibbs {
    /// `precision` must be positive definite, and `blocks` a partition.
    pub fn new(
        mean: &[f64],
        precision: &Sparse,
        blocks: &[Vec<usize>],
        scan: Scan,
        overrelaxation: f64,
    ) -> Self {
        let mut blocks: Vec<_> =
            blocks.iter().map(|block| compile(precision, block, overrelaxation)).collect();
        let slots = blocks.iter().flatten().map(|assignment| assignment.target + 1).max().unwrap_or(0);
        if scan.is_deterministic() {
            let mut sweep: Vec<_> =
                scan.order(blocks.len()).into_iter().flat_map(|block| blocks[block].clone()).collect();
            for k in 0..sweep.len() {
                let before = sweep[(k + sweep.len() - 1) % sweep.len()].target;
                sweep[k].follow(before);
            }
            blocks = vec![sweep];
        }
        Self { mean: mean.to_vec(), slots, blocks, scan }
    }
}

/// Adler's (1981) update of one block: `x <- (1 + w) y - w x`, where `y` is the conditional mean plus
/// `sqrt((1 - w) / (1 + w))` times the conditional noise.
fn compile(precision: &Sparse, block: &[usize], w: f64) -> Vec<Assignment> {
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
    let mut assignments = Vec::new();
    for (k, pull) in pulls.into_iter().enumerate().rev() {
        let scale = gain / factor.row(k).2;
        let mut terms: Vec<_> = pull.into_iter().map(|(j, value)| (j, -scale * value)).collect();
        if in_place {
            terms.push((block[k], -w));
        }
        assignments.push(Assignment::new(slot(k), scale * ((1.0 - w) / (1.0 + w)).sqrt(), terms));
    }
    if !in_place {
        let relax = |(k, &i)| Assignment::new(i, 0.0, vec![(slot(k), 1.0 + w), (i, -w)]);
        assignments.extend(block.iter().enumerate().map(relax));
    }
    if let Some(last) = assignments.last_mut() {
        last.is_last = true;
    }
    assignments
}

impl Kernel for LinearGibbs {
    fn max_lanes(&self) -> usize {
        match self.slots {
            // Lanes that shared a random order would be coupled.
            _ if !self.scan.is_deterministic() => 1,
            ..=128 => 32,
            // Fewer lanes keep a large state in cache.
            _ => 16,
        }
    }

    fn start(&self, seed: u64, first: usize, lanes: usize, starts: &[f64]) -> Box<dyn Group + '_> {
        match lanes {
            1 => Box::new(Lanes::<1>::new(self, seed, first, starts)),
            2 => Box::new(Lanes::<2>::new(self, seed, first, starts)),
            4 => Box::new(Lanes::<4>::new(self, seed, first, starts)),
            8 => Box::new(Lanes::<8>::new(self, seed, first, starts)),
            16 => Box::new(Lanes::<16>::new(self, seed, first, starts)),
            _ => Box::new(Lanes::<32>::new(self, seed, first, starts)),
        }
    }
}

struct Lanes<'a, const L: usize> {
    gibbs: &'a LinearGibbs,
    state: Aligned,
    noise: Noise<L>,
    order: Vec<usize>,
    rng: ChainRng,
}

impl<'a, const L: usize> Lanes<'a, L> {
    fn new(gibbs: &'a LinearGibbs, seed: u64, first: usize, starts: &[f64]) -> Self {
        let mut state = Aligned::zeros(gibbs.slots.next_multiple_of(RUN) * L);
        for (index, start) in starts.iter().enumerate() {
            state[index] = start - gibbs.mean[index / L];
        }
        let order = gibbs.scan.order(gibbs.blocks.len());
        Self { gibbs, state, noise: Noise::new(seed, first), order, rng: stream(seed, first, Purpose::Step) }
    }

    /// Makes `thin` sweeps for each of `draws` draws, and writes as many of them as `out` holds.
    /// `visit` sees the state after each update.
    #[inline(always)]
    fn advance(&mut self, draws: usize, thin: usize, out: &mut [f64], mut visit: impl FnMut(&[[f64; L]])) {
        let Self { gibbs, state, noise, order, rng } = self;
        let x = state.as_chunks_mut::<L>().0;
        let mut out = out.as_chunks_mut::<L>().0.chunks_exact_mut(gibbs.mean.len());
        let (blocks, mean, mut rows) = (&gibbs.blocks[..], &gibbs.mean[..], noise.unused().iter());
        let mut last = blocks[0].last().map_or([0.0; L], |assignment| x[assignment.target]);
        for _ in 0..draws {
            for _ in 0..thin {
                if L == 1 {
                    gibbs.scan.redraw(order, rng);
                }
                for &block in order.iter() {
                    for assignment in &blocks[block] {
                        let row = loop {
                            match rows.next() {
                                Some(row) => break row,
                                None => rows = noise.refill().iter(),
                            }
                        };
                        assignment.apply(x, row, &mut last);
                        if assignment.is_last {
                            visit(x);
                        }
                    }
                }
            }
            for ((out, x), &mean) in out.next().unwrap_or_default().iter_mut().zip(&*x).zip(mean) {
                let mut draw = *x;
                for value in &mut draw {
                    *value += mean;
                }
                *out = draw;
            }
        }
        let unused = rows.len();
        noise.leave(unused);
    }
}

impl<const L: usize> Group for Lanes<'_, L> {
    fn burn_in(&mut self, sweeps: usize) {
        advance(self, 1, sweeps, &mut []);
    }

    fn sample(&mut self, thin: usize, out: &mut [f64]) {
        advance(self, out.len() / (L * self.gibbs.mean.len()), thin, out);
    }

    #[cfg(feature = "report")]
    fn trace(&mut self, _: bool, watched: &[usize]) -> Vec<f64> {
        let mean = &self.gibbs.mean;
        let mut rows = Vec::with_capacity(mean.len() * watched.len());
        self.advance(1, 1, &mut [], |x| rows.extend(watched.iter().map(|&i| x[i][0] + mean[i])));
        rows
    }
}

fn advance<const L: usize>(lanes: &mut Lanes<L>, draws: usize, thin: usize, out: &mut [f64]) {
    vectorized!(lanes.advance(draws, thin, out, |_| {}));
}
