//! Powers of a contraction, and their sums, by repeated squaring.
//!
//! A high power keeps only the slow directions, so that its rank is often low and products with it are cheap.

use std::sync::OnceLock;

use super::meter::Stage;
use crate::numeric::linalg::{Dense, Factored, add_scaled};
use crate::system::workers::{cached, vectorized};

/// A term with no entry above this adds nothing to a sum.
const NEGLIGIBLE: f64 = 1e-19;

/// A sum that has not converged after two to this power of terms is taken to diverge.
pub(super) const MAX_DOUBLINGS: usize = 50;

/// The squares `W`, `W^2`, `W^4` and so on, made as they are needed.
pub(super) struct Powers(Vec<OnceLock<Factored>>);

/// With `r_k = a' W^k a` for each of some rows `a'`: `1 + 2 sum (1 - k / n) r_k`, over `0 < k < n`.
pub(super) struct Times {
    /// For each length `n`, of each row.
    pub finite: Vec<Vec<f64>>,
    /// The limit for each row, if the sum was carried far enough.
    pub limit: Vec<f64>,
}

impl Powers {
    pub fn new(matrix: Dense) -> Self {
        let later = (0..usize::BITS).map(|_| OnceLock::new());
        Self([OnceLock::from(Factored::whole(matrix))].into_iter().chain(later).collect())
    }

    /// `W^(2^level)`.
    pub fn square(&self, level: usize) -> &Factored {
        cached(&self.0[level], || {
            let root = self.square(level - 1);
            root.times(root).compressed()
        })
    }

    /// `W^n`, for `n >= 1`.
    pub fn power(&self, n: usize) -> Factored {
        let top = n.ilog2() as usize;
        let levels = (0..top).rev().filter(|level| n >> level & 1 == 1);
        levels.fold(self.square(top).clone(), |power, level| power.times(self.square(level)))
    }

    /// The level from which the terms of a sum add nothing, if there is one.
    pub fn convergence(&self, stage: &Stage) -> Option<usize> {
        (0..=MAX_DOUBLINGS).inspect(|_| stage.step()).find(|&level| self.square(level).is_below(NEGLIGIBLE))
    }

    /// The autocorrelation times along unit `rows`, at `lengths` of at least 1, with at least `doublings` for
    /// the limit.
    ///
    /// Doubling the sums of `W^k` and `(n - k) W^k` has none of the cancellation that their closed forms
    /// suffer when `W` is near `I`.
    pub fn times(&self, rows: &Dense, lengths: &[usize], doublings: usize) -> Times {
        let bits = lengths.iter().max().map_or(0, |longest| longest.ilog2() as usize + 1);
        let (mut plain, mut weighted) = (rows.clone(), rows.clone());
        let mut totals = vec![rows * 0.0; lengths.len()];
        for level in 0..bits.max(doublings) {
            let power = self.square(level);
            if level < bits {
                let span = 1usize << level;
                let before = |later: &Dense, length: usize| {
                    let mut sum = power.after(later) + &weighted;
                    add_scaled(sum.as_mut_slice(), length as f64, plain.as_slice());
                    sum
                };
                for (total, length) in
                    totals.iter_mut().zip(lengths).filter(|(_, length)| *length & span != 0)
                {
                    *total = before(total, length % span);
                }
                weighted = before(&weighted, span);
            }
            plain += power.after(&plain);
        }
        let time = |sum: &Dense, n: usize| {
            Vec::from_iter(row_dots(rows, sum).into_iter().map(|sum| 2.0 * sum / n as f64 - 1.0))
        };
        Times {
            finite: totals.iter().zip(lengths).map(|(sum, &n)| time(sum, n)).collect(),
            limit: time(&plain, 1),
        }
    }
}

/// The dot product of each row of `a` with the same row of `b`.
pub(super) fn row_dots(a: &Dense, b: &Dense) -> Vec<f64> {
    let mut dots = vec![0.0; a.nrows()];
    vectorized!({
        for (a, b) in a.as_slice().chunks_exact(dots.len()).zip(b.as_slice().chunks_exact(dots.len())) {
            dots.iter_mut().zip(a).zip(b).for_each(|((dot, a), b)| *dot += a * b);
        }
    });
    dots
}
