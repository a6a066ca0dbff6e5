//! The one step of the Gaussian kernel: a slot of the state becomes a weighted sum of slots plus noise.
//!
//! The order of the sum is fixed when the assignment is made, so every lane count gives the same bits.

/// Consecutive slots that are summed as one dense run. The state is a whole number of runs long.
pub(super) const RUN: usize = 8;

/// A slot of the state, and its weight in a sum.
type Term = (usize, f64);

/// `x[target] = noise e + sum of weight x[slot]`, for a standard normal `e`.
#[derive(Clone)]
pub(super) struct Assignment {
    pub target: usize,
    /// Whether it completes the update of a block.
    pub is_last: bool,
    noise: f64,
    scattered: Vec<Term>,
    /// The runs that have few zeros: the number of each, and its weights.
    runs: Vec<(usize, [f64; RUN])>,
    /// The term whose slot the assignment before this one wrote, or one of weight 0.
    carried: Term,
}

impl Assignment {
    pub fn new(target: usize, noise: f64, mut terms: Vec<Term>) -> Self {
        terms.retain(|(_, weight)| *weight != 0.0);
        // The slots that were just written come last, so that most of the sum need not wait for them.
        terms.sort_by_key(|(slot, _)| (slot / RUN <= target / RUN, *slot));
        let (mut scattered, mut runs) = (Vec::new(), Vec::new());
        for run in terms.chunk_by(|a, b| a.0 / RUN == b.0 / RUN) {
            if run.len() + 2 < RUN {
                scattered.extend(run);
            } else {
                let mut weights = [0.0; RUN];
                run.iter().for_each(|&(slot, weight)| weights[slot % RUN] = weight);
                runs.push((run[0].0 / RUN, weights));
            }
        }
        Self { target, is_last: false, noise, scattered, runs, carried: (target, 0.0) }
    }

    /// Notes that the assignment before this one always writes `slot`.
    pub fn follow(&mut self, slot: usize) {
        if let Some(k) = self.scattered.iter().position(|term| term.0 == slot) {
            self.carried = self.scattered.remove(k);
        }
    }

    /// `last` holds the value that was last assigned. A few lanes wait on little but that value, and it
    /// comes sooner from a register than from memory.
    #[inline(always)]
    pub fn apply<const L: usize>(&self, x: &mut [[f64; L]], noise: &[f64; L], last: &mut [f64; L]) {
        #[inline(always)]
        fn add<const L: usize>(sum: &mut [f64; L], weight: f64, term: &[f64; L]) {
            for lane in 0..L {
                sum[lane] += weight * term[lane];
            }
        }
        let mut sum = [0.0; L];
        for lane in 0..L {
            sum[lane] = self.noise * noise[lane];
        }
        for &(slot, weight) in &self.scattered {
            add(&mut sum, weight, &x[slot]);
        }
        if !self.runs.is_empty() {
            add(&mut sum, 1.0, &self.sum_of_runs(x));
        }
        let (slot, weight) = self.carried;
        if L <= 8 {
            add(&mut sum, weight, last);
            *last = sum;
        } else {
            add(&mut sum, weight, &x[slot]);
        }
        x[self.target] = sum;
    }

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
