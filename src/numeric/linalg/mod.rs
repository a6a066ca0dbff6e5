//! Linear algebra that skips zeros and gives the same bits on every CPU.

mod cholesky;
mod factored;
mod product;

use nalgebra::DMatrix;
use rayon::prelude::*;

pub(crate) use cholesky::Cholesky;
pub(crate) use factored::Factored;
pub(crate) use product::multiply;

use crate::lanes::{Real, compiled};
use crate::system::workers::vectorized;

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
    interleaved(
        0.0,
        a,
        b,
        b,
        #[inline(always)]
        |a, b, _| a * b,
    )
}

/// Sums of up to this many terms gain nothing from vectors.
const SHORT: usize = 16;

/// The dot product of `weights` and `x - origin`. `x` may be longer than the others, but not empty.
#[inline(always)]
pub(crate) fn dot_about<R: Real>(weights: &[f64], x: &[R], origin: &[f64]) -> R {
    #[inline(always)]
    fn term<R: Real>(weight: f64, x: R, origin: f64) -> R {
        (x - origin) * weight
    }
    #[inline(never)]
    fn long<R: Real>(weights: &[f64], x: &[R], origin: &[f64]) -> R {
        match R::plain(x) {
            Some(plain) => x[0].like(vectorized!(interleaved(0.0, weights, plain, origin, term))),
            None => compiled!(
                x[0],
                interleaved(
                    x[0],
                    weights,
                    x,
                    origin,
                    #[inline(always)]
                    |w, x, at| term(w, x, at)
                )
            ),
        }
    }
    if weights.len() > SHORT {
        return long(weights, &x[..weights.len()], origin);
    }
    let mut sum = x[0].like(-0.0);
    for ((&weight, &x), &origin) in weights.iter().zip(x).zip(origin) {
        sum += term(weight, x, origin);
    }
    sum
}

#[inline(always)]
fn interleaved<R: Real>(zero: R, a: &[f64], b: &[R], c: &[f64], term: impl Fn(f64, R, f64) -> R) -> R {
    let ((a, a_rest), (b, b_rest), (c, c_rest)) =
        (a.as_chunks::<8>(), b.as_chunks::<8>(), c.as_chunks::<8>());
    let mut rest = zero.like(-0.0);
    for ((&a, &b), &c) in a_rest.iter().zip(b_rest).zip(c_rest) {
        rest += term(a, b, c);
    }
    if a.is_empty() {
        return rest;
    }
    let mut sums = [zero.like(0.0); 8];
    // Eight sums of several lanes would not fit in the registers.
    let abreast = if R::LANES == 1 { 8 } else { 4 };
    for pass in 0..8 / abreast {
        for ((a, b), c) in a.iter().zip(b).zip(c) {
            for k in pass * abreast..(pass + 1) * abreast {
                sums[k] += term(a[k], b[k], c[k]);
            }
        }
    }
    sums[0] + sums[1] + sums[2] + sums[3] + sums[4] + sums[5] + sums[6] + sums[7] + rest
}

/// The sum, taken as in [`dot`].
#[inline(always)]
pub(crate) fn sum(values: &[f64]) -> f64 {
    values.chunks(256).map(|values| dot(values, &[1.0; 256][..values.len()])).sum()
}

/// `y += factor x`.
#[inline(always)]
pub(crate) fn add_scaled<R: Real>(y: &mut [R], factor: R, x: &[f64]) {
    for (y, &x) in y.iter_mut().zip(x) {
        *y += factor * x;
    }
}

/// Applies `change` to each column, in parallel if there is enough to do.
pub(crate) fn map_columns(mut matrix: Dense, change: impl Fn(&mut [f64]) + Send + Sync) -> Dense {
    let rows = matrix.nrows();
    matrix.as_mut_slice().par_chunks_mut(rows).with_min_len((1 << 13) / rows + 1).for_each(change);
    matrix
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
            let upper = map_columns(Dense::identity(size, size), |column| ours.multiply_upper(column));
            assert_eq!(upper, ours.upper());
            assert!((&upper * ours.upper_inverse() - Dense::identity(size, size)).amax() < 1e-12);
            assert!((upper - theirs.l().transpose()).amax() < 1e-12);
        }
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
}
