//! Gibbs on a Gaussian, for chains in SIMD lanes.

use std::sync::OnceLock;

use fearless_simd::Simd;

use super::Scan;
use super::assignment::Assignment;
use super::formula::{Formula, Instruction, RUN, compile, shifted};
use super::kernel::{Failure, Group, Kernel, Start};
use super::pair::Pair;
use super::panel::Panel;
use crate::numeric::linalg::is_dense;
use crate::numeric::{Aligned, aligned_zeros};
use crate::random::{ChainRng, Noise};
use crate::system::workers::vectorized;
use crate::target::Gaussian;

pub(crate) struct LinearGibbs {
    mean: Vec<f64>,
    /// The variables, then scratch slots.
    slots: usize,
    scan: Scan,
    /// The slot that a sweep in a fixed order writes last.
    newest: usize,
    form: Form,
    /// A faster form of the shortest sweeps.
    pair: Option<Pair>,
}

/// The steps of each block that a sweep chooses among. A fixed order has one, which is the whole sweep.
type Blocks<S> = Vec<Vec<S>>;

enum Form {
    Assignments(Blocks<Assignment>),
    Panels(Panels),
}

/// A sweep, and its panels of each height that has been needed. Fewer lanes take taller ones.
#[derive(Default)]
struct Panels {
    sweep: Vec<Formula>,
    low: OnceLock<Blocks<Panel<4>>>,
    middling: OnceLock<Blocks<Panel<8>>>,
    tall: OnceLock<Blocks<Panel<16>>>,
}

impl LinearGibbs {
    /// `blocks` must be a partition.
    pub fn new(target: &Gaussian, blocks: &[Vec<usize>], scan: Scan, overrelaxation: f64) -> Self {
        let Gaussian { mean, precision, .. } = target;
        let blocks: Vec<_> = blocks.iter().map(|block| compile(precision, block, overrelaxation)).collect();
        let slots = blocks.iter().flatten().map(|formula| formula.target + 1).max().unwrap_or(0);
        let visits = Vec::from_iter(scan.order(blocks.len()).into_iter().flat_map(|block| &blocks[block]));
        let newest = visits[visits.len() - 1].target;
        let pair = Pair::new(&visits, mean).filter(|_| scan.is_deterministic());
        let form = if !scan.is_deterministic() {
            let assign =
                |block: Vec<_>| block.into_iter().map(|formula| Assignment::new(formula, None)).collect();
            Form::Assignments(blocks.into_iter().map(assign).collect())
        } else if is_dense(precision) {
            Form::Panels(Panels { sweep: visits.into_iter().cloned().collect(), ..Panels::default() })
        } else {
            let before = std::iter::once(newest).chain(visits.iter().map(|formula| formula.target));
            let assign =
                |(&formula, before): (&&Formula, usize)| Assignment::new(formula.clone(), Some(before));
            Form::Assignments(vec![visits.iter().zip(before).map(assign).collect()])
        };
        Self { mean: mean.clone(), slots, scan, newest, form, pair }
    }
}

impl Kernel for LinearGibbs {
    fn max_lanes(&self) -> usize {
        match self.slots {
            // Lanes that shared a random order would be coupled.
            _ if !self.scan.is_deterministic() => 1,
            _ if matches!(self.form, Form::Panels(_)) => 8,
            ..=128 => 32,
            // Fewer lanes keep a large state in cache.
            _ => 16,
        }
    }

    fn start<'a>(&'a self, start: Start<'a>) -> Result<Box<dyn Group + 'a>, Failure> {
        let lanes = start.x.len() / self.mean.len();
        macro_rules! group {
            ($lanes:literal, $blocks:expr) => {
                Ok(Box::new(Lanes::<_, $lanes>::new(self, $blocks, &start)))
            };
        }
        match &self.form {
            Form::Assignments(blocks) => match lanes {
                1 => group!(1, blocks),
                2 => group!(2, blocks),
                4 => group!(4, blocks),
                8 => group!(8, blocks),
                16 => group!(16, blocks),
                _ => group!(32, blocks),
            },
            Form::Panels(Panels { sweep, low, middling, tall }) => match lanes {
                1 => group!(1, tall.get_or_init(|| vec![Panel::cut(sweep, self.slots)])),
                2 => group!(2, tall.get_or_init(|| vec![Panel::cut(sweep, self.slots)])),
                4 => group!(4, middling.get_or_init(|| vec![Panel::cut(sweep, self.slots)])),
                _ => group!(8, low.get_or_init(|| vec![Panel::cut(sweep, self.slots)])),
            },
        }
    }
}

struct Lanes<'a, S, const L: usize> {
    gibbs: &'a LinearGibbs,
    blocks: &'a [Vec<S>],
    state: Aligned,
    noise: Noise<L>,
    order: Vec<usize>,
    rng: ChainRng,
}

impl<'a, S: Instruction, const L: usize> Lanes<'a, S, L> {
    fn new(gibbs: &'a LinearGibbs, blocks: &'a [Vec<S>], start: &Start) -> Self {
        let mut state = aligned_zeros(gibbs.slots.next_multiple_of(RUN) * L);
        for (index, x) in start.x.iter().enumerate() {
            state[index] = x - gibbs.mean[index / L];
        }
        let (order, rng) = (gibbs.scan.order(blocks.len()), start.rng());
        Self { gibbs, blocks, state, noise: Noise::new(start.run_seed, start.chain), order, rng }
    }

    /// [`Group::sample`], where `visit` sees the state after each update.
    #[inline(always)]
    fn advance(&mut self, simd: impl Simd, thin: usize, out: &mut [f64], mut visit: impl FnMut(&[[f64; L]])) {
        let Self { gibbs, blocks, state, noise, order, rng } = self;
        let x = state.as_chunks_mut::<L>().0;
        let (blocks, mean, mut rows) = (*blocks, &gibbs.mean[..], noise.unused());
        let mut last = x[gibbs.newest];
        for out in out.as_chunks_mut::<L>().0.chunks_exact_mut(mean.len()) {
            for _ in 0..thin {
                if L == 1 {
                    gibbs.scan.redraw(order, rng);
                }
                for &block in order.iter() {
                    for step in &blocks[block] {
                        if rows.len() < step.normals() {
                            let unused = rows.len();
                            rows = noise.refill(unused);
                        }
                        let (used, rest) = rows.split_at(step.normals());
                        step.apply(simd, x, used, &mut last, &mut visit);
                        rows = rest;
                    }
                }
            }
            for ((out, x), &mean) in out.iter_mut().zip(&*x).zip(mean) {
                *out = shifted(simd, *x, mean);
            }
        }
        let unused = rows.len();
        noise.leave(unused);
    }
}

impl<S: Instruction, const L: usize> Group for Lanes<'_, S, L> {
    fn sample(&mut self, thin: usize, out: &mut [f64]) -> Result<(), Failure> {
        match self.gibbs.pair {
            Some(pair) => vectorized!(simd => pair.sample(simd, &mut self.state, &mut self.noise, thin, out)),
            None => vectorized!(simd => self.advance(simd, thin, out, |_| {})),
        }
        Ok(())
    }

    #[cfg(feature = "report")]
    fn trace(&mut self, out: &mut [f64], watched: &[usize]) -> Vec<f64> {
        let mean = &self.gibbs.mean;
        let mut rows = Vec::with_capacity(mean.len() * watched.len());
        let visit = |x: &[[f64; L]]| rows.extend(watched.iter().map(|&i| x[i][0] + mean[i]));
        assert_eq!(L, 1);
        vectorized!(simd => self.advance(simd, 1, out, visit));
        rows
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use rand::RngExt;
    use rand::seq::SliceRandom;

    use super::*;
    use crate::numeric::linalg::sparse;
    use crate::random::{Purpose, stream};
    use crate::target::{Model, Target};

    /// The first chain's draws, from the formulas taken one at a time.
    fn plain(sweep: &[Formula], size: usize, draws: usize) -> Vec<f64> {
        let (mut x, mut noise, mut rows) = (vec![1.0; 2 * size], Noise::<1>::new(5, 0), Vec::new());
        let mut normals = std::iter::repeat_with(|| noise.refill(0).to_vec()).flatten();
        for _ in 0..draws {
            for (formula, [normal]) in sweep.iter().zip(&mut normals) {
                let sum: f64 = formula.terms.iter().map(|&(slot, weight)| weight * x[slot]).sum();
                x[formula.target] = formula.noise * normal + sum;
            }
            rows.extend_from_slice(&x[..size]);
        }
        rows
    }

    #[test]
    fn panels_of_every_height_follow_the_formulas_with_the_same_bits() {
        const DRAWS: usize = 20;
        let mut rng = stream(1, 0, Purpose::Data);
        for size in 17..60 {
            let hole = rng.random_range(5..size);
            let precision = sparse(size, |i, j| match i.abs_diff(j) {
                0 => size as f64,
                gap => f64::from(gap % hole != 0) * ((i * j) as f64).sin(),
            });
            let mut order = Vec::from_iter(0..size);
            if size % 4 < 2 {
                order.shuffle(&mut rng);
            }
            let blocks = Vec::from_iter(order.chunks(rng.random_range(1..4)).map(<[_]>::to_vec));
            let scan = [Scan::Systematic, Scan::Symmetric][size % 2];
            let target: Arc<dyn Target> =
                Gaussian::new("x", vec![0.0; size], precision, None).unwrap().into_target();
            let gibbs =
                LinearGibbs::new(target.as_gaussian().unwrap(), &blocks, scan, (size % 3) as f64 / 3.0);
            let Form::Panels(Panels { sweep, .. }) = &gibbs.form else { panic!("{size} is not dense") };

            let [one, others @ ..] = [1, 2, 4, 8].map(|lanes| {
                let mut out = vec![0.0; DRAWS * size * lanes];
                gibbs
                    .start(Start::new(&target, 5, 0, vec![1.0; size * lanes]))
                    .unwrap()
                    .sample(1, &mut out)
                    .unwrap();
                Vec::from_iter(out.into_iter().step_by(lanes))
            });
            assert!(others.iter().all(|draws| *draws == one), "{size}");
            assert!(one.iter().zip(plain(sweep, size, DRAWS)).all(|(a, b)| (a - b).abs() < 1e-12), "{size}");
        }
    }

    #[test]
    fn a_pair_has_the_bits_of_its_assignments() {
        for coupling in [-0.8, 0.3] {
            let precision = sparse(2, |i, j| if i == j { 1.0 + i as f64 } else { coupling });
            let target: Arc<dyn Target> =
                Gaussian::new("x", vec![3.0, -1.0], precision, None).unwrap().into_target();
            let gibbs = || {
                LinearGibbs::new(target.as_gaussian().unwrap(), &[vec![0], vec![1]], Scan::Systematic, 0.0)
            };
            assert!(gibbs().pair.is_some());
            for lanes in [1, 2, 4, 8, 16, 32] {
                let [fast, general] = [gibbs(), LinearGibbs { pair: None, ..gibbs() }].map(|gibbs| {
                    let x = Vec::from_iter((0..2 * lanes).map(|k| k as f64));
                    let mut group = gibbs.start(Start::new(&target, 5, 0, x)).unwrap();
                    let mut out = vec![0.0; 303 * 2 * lanes];
                    for (piece, thin) in out.chunks_mut(101 * 2 * lanes).zip([1, 3, 1]) {
                        group.sample(thin, piece).unwrap();
                    }
                    out
                });
                assert_eq!(fast, general, "{coupling}, {lanes}");
            }
        }
    }
}
