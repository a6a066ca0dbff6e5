//! The product of two matrices. Each entry is summed from left to right, however the work is cut.

use std::array::from_fn;
use std::ops::Range;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::Dense;
use crate::system::workers::vectorized;

/// The rows and columns of the product that are held in registers.
const HEIGHT: usize = 8;
const WIDTH: usize = 4;

/// The terms of a sum that are taken at a time, so that a strip's stay in the fastest cache.
const DEPTH: usize = 256;

/// The columns of the product for each pass over the left factor.
const TASK: usize = 64;

/// The product of matrices whose entries are of order one.
///
/// Entries below 1e-40 become zero, which keeps powers of a contraction banded and free of slow
/// subnormal numbers.
pub(crate) fn multiply(a: &Dense, b: &Dense) -> Dense {
    let (rows, inner) = a.shape();
    let mut product = Dense::zeros(rows, b.ncols());
    if a.is_empty() {
        return product;
    }
    let least = if rows * inner * b.ncols() < 1 << 22 { usize::MAX } else { 1 };
    let strips = (0..rows.div_ceil(HEIGHT)).into_par_iter().with_min_len(least.max(8));
    let strips: Vec<_> = strips.map(|strip| Strip::new(a, strip * HEIGHT)).collect();
    let task = |(out, b): (&mut [f64], &[f64])| {
        crate::system::cancel::checkpoint();
        vectorized!(simd => multiply_columns(simd, out, &strips, b, (rows, inner)))
    };
    let tasks = product.as_mut_slice().par_chunks_mut(TASK * rows);
    tasks.zip(b.as_slice().par_chunks(TASK * inner)).with_min_len(least).for_each(task);
    product
}

/// A few rows of the left factor, side by side in memory and padded with zeros.
struct Strip {
    columns: Vec<[f64; HEIGHT]>,
    band: Range<usize>,
}

impl Strip {
    fn new(a: &Dense, top: usize) -> Self {
        let columns = a.as_slice().chunks_exact(a.nrows()).map(|column| load(&column[top..]));
        let columns = Vec::from_iter(columns);
        Self { band: band(columns.len(), |&k| columns[k] != [0.0; HEIGHT]), columns }
    }
}

#[inline(always)]
fn load(values: &[f64]) -> [f64; HEIGHT] {
    match values.first_chunk() {
        Some(whole) => *whole,
        None => from_fn(|i| values.get(i).copied().unwrap_or(0.0)),
    }
}

/// From the first place that is used to the last.
#[inline(always)]
fn band(len: usize, is_used: impl Fn(&usize) -> bool) -> Range<usize> {
    (0..len).rfind(&is_used).map_or(0..0, |last| (0..last).find(&is_used).unwrap_or(last)..last + 1)
}

#[inline(always)]
fn multiply_columns<S: Simd>(
    simd: S,
    out: &mut [f64],
    a: &[Strip],
    b: &[f64],
    (rows, inner): (usize, usize),
) {
    // The last group repeats its last column, if it has too few.
    let groups = Vec::from_iter(b.chunks(WIDTH * inner).map(|group| {
        let columns: [_; WIDTH] = from_fn(|j| &group[(j * inner).min(group.len() - inner)..][..inner]);
        (columns, band(inner, |&k| columns.iter().any(|column| column[k] != 0.0)))
    }));
    for first in (0..inner).step_by(DEPTH) {
        for (strip, top) in a.iter().zip((0..rows).step_by(HEIGHT)) {
            for ((columns, band), out) in groups.iter().zip(out.chunks_mut(WIDTH * rows)) {
                let start = first.max(band.start).max(strip.band.start);
                let end = (first + DEPTH).min(band.end).min(strip.band.end);
                if start < end {
                    let b = columns.map(|column| &column[start..end]);
                    add_tile(simd, out, (top, rows), &strip.columns[start..end], b);
                }
            }
        }
    }
    out.iter_mut().for_each(|value| *value = if value.abs() < 1e-40 { 0.0 } else { *value });
}

/// Adds `a b` to the columns in `out`, from row `top` on.
#[inline(always)]
fn add_tile<S: Simd>(
    simd: S,
    out: &mut [f64],
    (top, rows): (usize, usize),
    a: &[[f64; HEIGHT]],
    b: [&[f64]; WIDTH],
) {
    let mut tile = [[0.0; HEIGHT]; WIDTH];
    for (sums, column) in tile.iter_mut().zip(out.chunks_exact(rows)) {
        *sums = load(&column[top..]);
    }
    let mut sums = [f64x8::splat(simd, 0.0); WIDTH];
    for j in 0..WIDTH {
        sums[j] = f64x8::from_slice(simd, &tile[j]);
    }
    for ((((a, &b0), &b1), &b2), &b3) in a.iter().zip(b[0]).zip(b[1]).zip(b[2]).zip(b[3]) {
        let a = f64x8::from_slice(simd, a);
        sums = [sums[0] + a * b0, sums[1] + a * b1, sums[2] + a * b2, sums[3] + a * b3];
    }
    for j in 0..WIDTH {
        sums[j].store_slice(&mut tile[j]);
    }
    for (sums, column) in tile.iter().zip(out.chunks_exact_mut(rows)) {
        match column[top..].first_chunk_mut() {
            Some(whole) => *whole = *sums,
            None => column[top..].copy_from_slice(&sums[..rows - top]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::workers::{Simd, Workers};

    #[test]
    fn multiplies_tall_banded_matrices() {
        let a = Dense::from_fn(600, 150, |i, j| f64::from(i.abs_diff(4 * j) < 70) * (i % 7 + j) as f64);
        let b = Dense::from_fn(150, 11, |i, j| (i * j % 5) as f64);
        assert_eq!(multiply(&a, &b), a * b);
    }

    #[test]
    fn has_the_bits_of_plain_sums_at_every_level() {
        for (rows, inner, columns) in
            [(1, 1, 1), (3, 0, 2), (0, 3, 2), (2, 3, 0), (9, 257, 5), (61, 530, 131)]
        {
            let entry = |i: usize, j: usize| libm::sin((i * 1009 + j * j) as f64);
            let (a, b) = (Dense::from_fn(rows, inner, entry), Dense::from_fn(inner, columns, entry));
            let plain = Dense::from_fn(rows, columns, |i, j| (0..inner).map(|k| a[(i, k)] * b[(k, j)]).sum());
            for (level, threads) in Simd::available().zip(1..) {
                let workers = Workers::new(Some(threads), Some(level)).unwrap();
                assert_eq!(workers.install(|| multiply(&a, &b)), plain);
            }
        }
    }
}
