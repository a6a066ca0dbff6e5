//! Cholesky factors of small dense matrices, for a matrix in each lane.

use crate::lanes::Real;

/// `L` in `A = L L'`, by rows, in room that it borrows. Unless `A` is positive definite, it has NaNs.
pub(crate) struct Factor<'a, R> {
    size: usize,
    rows: &'a [R],
}

impl<'a, R: Real> Factor<'a, R> {
    /// Overwrites the lower triangle of a square matrix that is stored by rows.
    #[inline(always)]
    pub fn new(size: usize, rows: &'a mut [R]) -> Self {
        for i in 0..size {
            for j in 0..=i {
                let mut rest = rows[i * size + j];
                for k in 0..j {
                    rest -= rows[i * size + k] * rows[j * size + k];
                }
                rows[i * size + j] = if i == j { rest.sqrt() } else { rest / rows[j * size + j] };
            }
        }
        Self { size, rows }
    }

    #[inline(always)]
    pub fn at(&self, i: usize, j: usize) -> R {
        self.rows[i * self.size + j]
    }

    /// `x <- inv(L) x`, where `x` is zero before its entry `first`.
    #[inline(always)]
    pub fn solve_lower(&self, x: &mut [R], first: usize) {
        for i in first..self.size {
            let mut rest = x[i];
            for (k, &earlier) in x[..i].iter().enumerate().skip(first) {
                rest -= self.at(i, k) * earlier;
            }
            x[i] = rest / self.at(i, i);
        }
    }

    /// `x <- inv(L') x`.
    #[inline(always)]
    pub fn solve_upper(&self, x: &mut [R]) {
        for i in (0..self.size).rev() {
            let value = x[i] / self.at(i, i);
            x[i] = value;
            for (k, earlier) in x[..i].iter_mut().enumerate() {
                *earlier -= self.at(i, k) * value;
            }
        }
    }
}

/// The dot product, over the shorter of two lists that are not empty.
#[inline(always)]
pub(crate) fn dot<R: Real>(a: &[R], b: &[R]) -> R {
    let mut sum = a[0].like(0.0);
    for (&a, &b) in a.iter().zip(b) {
        sum += a * b;
    }
    sum
}
