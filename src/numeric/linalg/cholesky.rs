//! The Cholesky factor of a banded matrix, with its products and solutions.

use super::{Dense, Sparse, add_scaled, dot, map_columns};
use crate::system::workers::vectorized;

/// `L` in `A = L L'`. Each row is kept from its first non-zero, so a banded matrix costs only its band.
pub(crate) struct Cholesky {
    /// Row `i` ends on the diagonal.
    rows: Vec<Vec<f64>>,
}

impl Cholesky {
    /// Fails with the first row at which the matrix is not positive definite, to working precision.
    pub fn new(matrix: &Sparse) -> Result<Self, usize> {
        let mut rows: Vec<Vec<f64>> = Vec::with_capacity(matrix.len());
        for (i, entries) in matrix.iter().enumerate() {
            let first = entries.first().map_or(i, |(j, _)| i.min(*j));
            let mut row = vec![0.0; i + 1 - first];
            entries.iter().take_while(|(j, _)| *j <= i).for_each(|(j, value)| row[j - first] = *value);
            vectorized!(for (k, above) in rows[first..].iter().enumerate() {
                let shared = k.min(above.len() - 1);
                let (before, diagonal) = above.split_at(above.len() - 1);
                row[k] = (row[k] - dot(&row[k - shared..k], &before[before.len() - shared..])) / diagonal[0];
            });
            let (diagonal, before) = row.split_last_mut().expect("a row has a diagonal");
            let pivot = *diagonal - dot(before, before);
            if !(pivot.is_finite() && pivot > 1e-14 * *diagonal) {
                return Err(i);
            }
            *diagonal = pivot.sqrt();
            rows.push(row);
        }
        Ok(Self { rows })
    }

    /// The column of row `i`'s first entry, its entries left of the diagonal, and the diagonal.
    #[inline]
    pub fn row(&self, i: usize) -> (usize, &[f64], f64) {
        let (before, diagonal) = self.rows[i].split_at(self.rows[i].len() - 1);
        (i - before.len(), before, diagonal[0])
    }

    /// `x <- L x`.
    pub fn multiply_lower(&self, x: &mut [f64]) {
        for i in (0..x.len()).rev() {
            let (first, before, diagonal) = self.row(i);
            x[i] = x[i] * diagonal + dot(before, &x[first..i]);
        }
    }

    /// `x <- L' x`.
    pub fn multiply_upper(&self, x: &mut [f64]) {
        for i in 0..x.len() {
            let ((first, before, diagonal), value) = (self.row(i), x[i]);
            add_scaled(&mut x[first..i], value, before);
            x[i] = value * diagonal;
        }
    }

    /// `X <- L' X`, for a matrix of `width` columns that is stored row by row.
    #[inline(always)]
    pub fn multiply_upper_by_rows(&self, x: &mut [f64], width: usize) {
        for i in 0..self.rows.len() {
            let ((first, before, diagonal), (above, rest)) = (self.row(i), x.split_at_mut(i * width));
            for (row, &weight) in above[first * width..].chunks_exact_mut(width).zip(before) {
                if weight != 0.0 {
                    add_scaled(row, weight, &rest[..width]);
                }
            }
            rest[..width].iter_mut().for_each(|value| *value *= diagonal);
        }
    }

    /// `X <- inv(L) X`, for a matrix of `width` columns that is stored row by row.
    pub fn solve_lower_by_rows(&self, x: &mut [f64], width: usize) {
        for i in 0..self.rows.len() {
            let ((first, before, diagonal), (above, rest)) = (self.row(i), x.split_at_mut(i * width));
            for (row, &weight) in above[first * width..].chunks_exact(width).zip(before) {
                add_scaled(&mut rest[..width], -weight, row);
            }
            rest[..width].iter_mut().for_each(|value| *value /= diagonal);
        }
    }

    /// `x <- inv(L) x`.
    pub fn solve_lower(&self, x: &mut [f64]) {
        let zeros = x.iter().take_while(|value| **value == 0.0).count();
        for i in zeros..x.len() {
            let (first, before, diagonal) = self.row(i);
            let skipped = zeros.saturating_sub(first);
            x[i] = (x[i] - dot(&before[skipped..], &x[first + skipped..i])) / diagonal;
        }
    }

    /// `x <- inv(L') x`.
    #[inline(always)]
    pub fn solve_upper(&self, x: &mut [f64]) {
        for i in (0..x.len()).rev() {
            let (first, before, diagonal) = self.row(i);
            let value = x[i] / diagonal;
            x[i] = value;
            add_scaled(&mut x[first..i], -value, before);
        }
    }

    /// `x <- inv(A) x`.
    pub fn solve(&self, x: &mut [f64]) {
        self.solve_lower(x);
        self.solve_upper(x);
    }

    /// `L'`.
    pub fn upper(&self) -> Dense {
        let mut upper = Dense::zeros(self.rows.len(), self.rows.len());
        for (i, (column, row)) in
            upper.as_mut_slice().chunks_exact_mut(self.rows.len()).zip(&self.rows).enumerate()
        {
            column[i + 1 - row.len()..=i].copy_from_slice(row);
        }
        upper
    }

    /// `inv(L')`.
    pub fn upper_inverse(&self) -> Dense {
        map_columns(Dense::identity(self.rows.len(), self.rows.len()), |column| {
            let used = column.iter().position(|value| *value != 0.0).map_or(0, |diagonal| diagonal + 1);
            vectorized!(self.solve_upper(&mut column[..used]));
        })
    }

    /// `inv(A)`, exactly symmetric.
    pub fn inverse(&self) -> Dense {
        let size = self.rows.len();
        let mut inverse = map_columns(Dense::identity(size, size), |column| self.solve(column));
        inverse.fill_upper_triangle_with_lower_triangle();
        inverse
    }

    /// The log of the determinant of `A`.
    pub fn log_determinant(&self) -> f64 {
        (0..self.rows.len()).map(|i| 2.0 * libm::log(self.row(i).2)).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::linalg::sparse;

    #[test]
    fn refuses_a_singular_matrix() {
        assert_eq!(Cholesky::new(&sparse(3, |_, _| 0.1)).err(), Some(1));
    }
}
