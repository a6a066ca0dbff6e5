//! Linear algebra that skips zeros and gives the same bits on every CPU.

use std::ops::Range;

use nalgebra::DMatrix;
use rayon::prelude::*;

use crate::workers::vectorized;

pub(crate) type Dense = DMatrix<f64>;

/// A symmetric matrix, as the non-zero `(column, value)` pairs of each row.
pub(crate) type Sparse = Vec<Vec<(usize, f64)>>;

/// The non-zeros of the symmetric matrix with these entries.
pub(crate) fn sparse(size: usize, entry: impl Fn(usize, usize) -> f64) -> Sparse {
    (0..size)
        .map(|i| (0..size).map(|j| (j, entry(i, j))).filter(|(_, value)| *value != 0.0).collect())
        .collect()
}

/// Whether a matrix is better summed with its zeros, in vectors. That rounds differently, so the answer
/// is part of a seed's draws.
pub(crate) fn is_dense(matrix: &Sparse) -> bool {
    matrix.len() > SHORT && 3 * matrix.iter().map(Vec::len).sum::<usize>() > matrix.len().pow(2)
}

/// The rows and columns of `matrix` that `block` lists, in that order.
pub(crate) fn submatrix(matrix: &Sparse, block: &[usize]) -> Sparse {
    sparse(block.len(), |i, j| {
        let row = &matrix[block[i]];
        row.binary_search_by_key(&block[j], |(column, _)| *column).map_or(0.0, |found| row[found].1)
    })
}

/// The dot product, as eight interleaved sums so that it can be vectorised.
#[inline(always)]
pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    interleaved([a, b, b], |a, b, _| a * b)
}

/// Sums of up to this many terms gain nothing from vectors.
const SHORT: usize = 16;

/// The dot product of `weights` and `x - origin`. `x` may be longer than the others.
#[inline(always)]
pub(crate) fn dot_about(weights: &[f64], x: &[f64], origin: &[f64]) -> f64 {
    #[inline(always)]
    fn term(weight: f64, x: f64, origin: f64) -> f64 {
        weight * (x - origin)
    }
    #[inline(never)]
    fn long(weights: &[f64], x: &[f64], origin: &[f64]) -> f64 {
        vectorized!(interleaved([weights, &x[..weights.len()], origin], term))
    }
    if weights.len() > SHORT {
        return long(weights, x, origin);
    }
    weights.iter().zip(x).zip(origin).map(|((&weight, &x), &origin)| term(weight, x, origin)).sum()
}

#[inline(always)]
fn interleaved([a, b, c]: [&[f64]; 3], term: impl Fn(f64, f64, f64) -> f64) -> f64 {
    let ((a, a_rest), (b, b_rest), (c, c_rest)) =
        (a.as_chunks::<8>(), b.as_chunks::<8>(), c.as_chunks::<8>());
    let rest = a_rest.iter().zip(b_rest).zip(c_rest).map(|((&a, &b), &c)| term(a, b, c)).sum();
    if a.is_empty() {
        return rest;
    }
    let mut sums = [0.0; 8];
    for ((a, b), c) in a.iter().zip(b).zip(c) {
        for k in 0..8 {
            sums[k] += term(a[k], b[k], c[k]);
        }
    }
    sums.iter().sum::<f64>() + rest
}

/// The sum, taken as in [`dot`].
#[inline(always)]
pub(crate) fn sum(values: &[f64]) -> f64 {
    values.chunks(256).map(|values| dot(values, &[1.0; 256][..values.len()])).sum()
}

/// `y += factor x`.
#[inline(always)]
pub(crate) fn add_scaled(y: &mut [f64], factor: f64, x: &[f64]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y += factor * x);
}

/// The product of matrices whose entries are of order one.
///
/// Entries below 1e-40 become zero, which keeps powers of a contraction banded and free of slow
/// subnormal numbers.
pub(crate) fn multiply(a: &Dense, b: &Dense) -> Dense {
    /// Columns of the product per pass over `a`.
    const TILE: usize = 8;
    let (rows, inner) = a.shape();
    let mut product = Dense::zeros(rows, b.ncols());
    let bands: Vec<_> = a.as_slice().chunks_exact(4 * rows).map(|four| band(four, rows)).collect();
    let tile = |(out, b): (&mut [f64], &[f64])| vectorized!(multiply_tile(out, a, &bands, b));
    if rows * inner * b.ncols() < 1 << 21 {
        product.as_mut_slice().chunks_mut(TILE * rows).zip(b.as_slice().chunks(TILE * inner)).for_each(tile);
    } else {
        let tiles = product.as_mut_slice().par_chunks_mut(TILE * rows);
        tiles.zip(b.as_slice().par_chunks(TILE * inner)).for_each(tile);
    }
    product
}

/// The rows outside which some columns are all zero.
fn band(columns: &[f64], rows: usize) -> Range<usize> {
    let is_used = |row: &usize| columns[*row..].iter().step_by(rows).any(|value| *value != 0.0);
    (0..rows).find(is_used).unwrap_or(0)..(0..rows).rfind(is_used).map_or(0, |last| last + 1)
}

/// `bands` has the [`band`] of each four columns of `a`.
#[inline(always)]
fn multiply_tile(out: &mut [f64], a: &Dense, bands: &[Range<usize>], b: &[f64]) {
    /// Rows per pass, which stay in the fastest cache.
    const HEIGHT: usize = 256;
    let ((rows, inner), a, whole) = (a.shape(), a.as_slice(), 4 * bands.len());
    for top in (0..rows).step_by(HEIGHT) {
        for ((k, four), band) in (0..whole).step_by(4).zip(a.chunks_exact(4 * rows)).zip(bands) {
            let (start, end) = (band.start.max(top), band.end.min(top + HEIGHT));
            if start >= end {
                continue;
            }
            let [a0, a1, a2, a3] = [0, 1, 2, 3].map(|j| &four[j * rows..][start..end]);
            for (out, b) in out.chunks_exact_mut(rows).zip(b.chunks_exact(inner)) {
                let (out, w) = (&mut out[start..end], [b[k], b[k + 1], b[k + 2], b[k + 3]]);
                if w != [0.0; 4] {
                    for i in 0..end - start {
                        out[i] += (w[0] * a0[i] + w[1] * a1[i]) + (w[2] * a2[i] + w[3] * a3[i]);
                    }
                }
            }
        }
    }
    for (out, b) in out.chunks_exact_mut(rows).zip(b.chunks_exact(inner)) {
        for k in whole..inner {
            add_scaled(out, b[k], &a[k * rows..][..rows]);
        }
        out.iter_mut().for_each(|value| *value = if value.abs() < 1e-40 { 0.0 } else { *value });
    }
}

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

    /// `inv(A)`, exactly symmetric.
    pub fn inverse(&self) -> Dense {
        let mut inverse = Dense::identity(self.rows.len(), self.rows.len());
        for_each_column(&mut inverse, |column| self.solve(column));
        inverse.fill_upper_triangle_with_lower_triangle();
        inverse
    }

    /// The log of the determinant of `A`.
    pub fn log_determinant(&self) -> f64 {
        (0..self.rows.len()).map(|i| 2.0 * libm::log(self.row(i).2)).sum()
    }
}

/// Applies `change` to each column, in parallel if there is enough to do.
pub(crate) fn for_each_column(matrix: &mut Dense, change: impl Fn(&mut [f64]) + Send + Sync) {
    let rows = matrix.nrows();
    matrix.as_mut_slice().par_chunks_mut(rows).with_min_len((1 << 13) / rows + 1).for_each(change);
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::random::{Purpose, normal, stream};

    #[test]
    fn agrees_with_nalgebra_on_matrices_with_ragged_bands() {
        let mut rng = stream(1, 0, Purpose::Data);
        for size in 1..40 {
            let density = rng.random::<f64>();
            let root = Dense::from_fn(size, size, |_, _| {
                if rng.random_bool(density / 2.0) { normal(&mut rng) } else { 0.0 }
            });
            let banded = Dense::from_fn(size, size, |i, j| f64::from(i.abs_diff(j) < 4) * root[(i, j)]);
            assert!([&root, &banded].iter().all(|&a| (multiply(a, &root) - a * &root).amax() < 1e-12));

            let matrix = &root * root.transpose() + Dense::identity(size, size);
            let ours = Cholesky::new(&sparse(size, |i, j| matrix[(i, j)])).unwrap();
            let theirs = matrix.cholesky().unwrap();
            assert!((ours.inverse() - theirs.inverse()).amax() < 1e-12);
            assert!((ours.log_determinant() - theirs.ln_determinant()).abs() < 1e-10);
            let mut upper = Dense::identity(size, size);
            for_each_column(&mut upper, |column| ours.multiply_upper(column));
            assert!((upper - theirs.l().transpose()).amax() < 1e-12);
        }
    }

    #[test]
    fn multiplies_tall_banded_matrices() {
        let a = Dense::from_fn(600, 150, |i, j| f64::from(i.abs_diff(4 * j) < 70) * (i % 7 + j) as f64);
        let b = Dense::from_fn(150, 11, |i, j| (i * j % 5) as f64);
        assert_eq!(multiply(&a, &b), a * b);
    }

    #[test]
    fn a_dot_product_about_an_origin_is_exact_for_whole_numbers() {
        for len in 0..70 {
            let values = |scale: usize| Vec::from_iter((1..=len).map(|k| (scale * k) as f64));
            let x = [values(5), vec![f64::NAN]].concat();
            let squares = len * (len + 1) * (2 * len + 1) / 6;
            assert_eq!(dot_about(&values(1), &x, &values(3)), 2.0 * squares as f64);
        }
    }

    #[test]
    fn refuses_a_singular_matrix() {
        assert_eq!(Cholesky::new(&sparse(3, |_, _| 0.1)).err(), Some(1));
    }
}
