//! The product of two matrices, in a fixed order of sums.

use std::ops::Range;

use rayon::prelude::*;

use super::{Dense, add_scaled};
use crate::system::workers::vectorized;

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
    let tile = |(out, b): (&mut [f64], &[f64])| {
        crate::system::cancel::checkpoint();
        vectorized!(multiply_tile(out, a, &bands, b))
    };
    let least = if rows * inner * b.ncols() < 1 << 21 { usize::MAX } else { 1 };
    let tiles = product.as_mut_slice().par_chunks_mut(TILE * rows);
    tiles.zip(b.as_slice().par_chunks(TILE * inner)).with_min_len(least).for_each(tile);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn multiplies_tall_banded_matrices() {
        let a = Dense::from_fn(600, 150, |i, j| f64::from(i.abs_diff(4 * j) < 70) * (i % 7 + j) as f64);
        let b = Dense::from_fn(150, 11, |i, j| (i * j % 5) as f64);
        assert_eq!(multiply(&a, &b), a * b);
    }
}
