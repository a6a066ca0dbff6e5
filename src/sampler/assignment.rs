//! One formula at a time, for sweeps that are sparse or in a random order.

use fearless_simd::Simd;

use super::formula::{Formula, Instruction, RUN, Term};

/// A formula, with the order of its sum fixed.
pub(super) struct Assignment {
    target: usize,
    is_last: bool,
    noise: f64,
    scattered: Vec<Term>,
    /// The runs that have few zeros: the number of each, and its weights.
    runs: Vec<(usize, [f64; RUN])>,
    /// The term whose slot the assignment before this one wrote, or one of weight 0.
    carried: Term,
}

impl Assignment {
    /// `before` is the slot that the assignment before this one always writes, if there is one.
    pub fn new(Formula { target, noise, mut terms, is_last }: Formula, before: Option<usize>) -> Self {
        // The slots that were just written come last, so that most of the sum need not wait for them.
        terms.sort_by_key(|(slot, _)| (slot / RUN <= target / RUN, *slot));
        let (mut scattered, mut runs) = (Vec::<Term>::new(), Vec::new());
        for run in terms.chunk_by(|a, b| a.0 / RUN == b.0 / RUN) {
            if run.len() + 2 < RUN {
                scattered.extend(run);
            } else {
                let mut weights = [0.0; RUN];
                run.iter().for_each(|&(slot, weight)| weights[slot % RUN] = weight);
                runs.push((run[0].0 / RUN, weights));
            }
        }
        let carried = scattered.iter().position(|term| Some(term.0) == before);
        let carried = carried.map_or((target, 0.0), |k| scattered.remove(k));
        Self { target, is_last, noise, scattered, runs, carried }
    }

    /// A [`Panel`](super::panel::Panel) cannot stand in for this. It needs a fixed order of formulas, which a
    /// random scan lacks, and it adds terms one by one where this adds pairs, so a seed's draws would change.
    #[inline(always)]
    fn sum_of_runs<const L: usize>(&self, x: &[[f64; L]]) -> [f64; L] {
        let mut sum = [0.0; L];
        for &(run, w) in &self.runs {
            let x = &x.as_chunks::<RUN>().0[run];
            for lane in 0..L {
                let even = (w[0] * x[0][lane] + w[4] * x[4][lane]) + (w[2] * x[2][lane] + w[6] * x[6][lane]);
                let odd = (w[1] * x[1][lane] + w[5] * x[5][lane]) + (w[3] * x[3][lane] + w[7] * x[7][lane]);
                sum[lane] += even + odd;
            }
        }
        sum
    }
}

impl Instruction for Assignment {
    #[inline(always)]
    fn normals(&self) -> usize {
        1
    }

    #[inline(always)]
    fn apply<S: Simd, const L: usize>(
        &self,
        _: S,
        x: &mut [[f64; L]],
        noise: &[[f64; L]],
        last: &mut [f64; L],
        mut visit: impl FnMut(&[[f64; L]]),
    ) {
        #[inline(always)]
        fn add<const L: usize>(sum: &mut [f64; L], weight: f64, term: &[f64; L]) {
            for lane in 0..L {
                sum[lane] += weight * term[lane];
            }
        }
        let mut sum = [0.0; L];
        for lane in 0..L {
            sum[lane] = self.noise * noise[0][lane];
        }
        for &(slot, weight) in &self.scattered {
            add(&mut sum, weight, &x[slot]);
        }
        if !self.runs.is_empty() {
            add(&mut sum, 1.0, &self.sum_of_runs(x));
        }
        let (slot, weight) = self.carried;
        // A few lanes wait on little but the newest value, which comes sooner from a register.
        if L <= 8 {
            add(&mut sum, weight, last);
            *last = sum;
        } else {
            add(&mut sum, weight, &x[slot]);
        }
        x[self.target] = sum;
        if self.is_last {
            visit(x);
        }
    }
}
