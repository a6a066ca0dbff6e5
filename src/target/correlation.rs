//! Correlation matrices from partial correlations (Lewandowski, Kurowicka and Joe 2009).
//!
//! Row `j` of the Cholesky factor has unit length. Its entry `i` takes the share `tanh z[i, j]` of the length
//! that the entries before it have left.

use crate::lanes::{Real, compiled, exp, ln, select};

/// The pairs above the diagonal, by rows.
fn pairs(size: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..size).flat_map(move |i| (i + 1..size).map(move |j| (i, j)))
}

/// The Cholesky factor, by rows, and the log of the Jacobian.
#[inline(always)]
fn factor<R: Real>(size: usize, z: &[R]) -> (Vec<R>, R) {
    compiled!(z[0], {
        let (mut factor, mut log_jacobian) = (vec![z[0].like(1.0); size * size], z[0].like(0.0));
        for ((i, j), &z) in pairs(size).zip(z) {
            let small = exp(-z.abs());
            let (tanh, sech) =
                ((-small.square() + 1.0) / (small.square() + 1.0), small * 2.0 / (small.square() + 1.0));
            factor[j * size + i] = factor[j * size + j] * select(z.lt(0.0), -tanh, tanh);
            factor[j * size + j] *= sech;
            log_jacobian += ln(sech) * (size - i) as f64;
        }
        (factor, log_jacobian)
    })
}

/// Writes the correlations, and returns the log of the Jacobian.
#[inline(always)]
pub(super) fn place<R: Real>(size: usize, z: &[R], x: &mut [R]) -> R {
    let (factor, log_jacobian) = factor(size, z);
    for ((i, j), x) in pairs(size).zip(x) {
        *x = x.like(0.0);
        for m in 0..=i {
            *x += factor[i * size + m] * factor[j * size + m];
        }
    }
    log_jacobian
}

/// Writes the gradient in the coordinates, with the Jacobian's, from the `slopes` along the correlations.
#[inline(always)]
pub(super) fn pull_back<R: Real>(size: usize, z: &[R], slopes: &[R], gradient: &mut [R]) {
    let (factor, mut along) = (factor(size, z).0, vec![z[0].like(0.0); size * size]);
    for ((i, j), &slope) in pairs(size).zip(slopes) {
        for m in 0..=i {
            along[i * size + m] += slope * factor[j * size + m];
            along[j * size + m] += slope * factor[i * size + m];
        }
    }
    for j in 1..size {
        let (row, along) = (&factor[j * size..], &along[j * size..]);
        // A coordinate that lengthens its own entry shortens all the later ones in proportion.
        let (mut left, mut later) = (row[j].square(), row[j] * along[j]);
        for i in (0..j).rev() {
            let (place, whole) = (i * size - i * (i + 1) / 2 + j - i - 1, left + row[i].square());
            gradient[place] = (along[i] * left - row[i] * (later + (size - i) as f64)) / whole.sqrt();
            (left, later) = (whole, later + row[i] * along[i]);
        }
    }
}

/// The coordinates of these correlations. Unless the matrix is positive definite, some are not finite.
pub(super) fn coordinates(size: usize, x: &[f64]) -> Vec<f64> {
    let (mut factor, mut unexplained) = (vec![Vec::new(); size], vec![1.0f64; size]);
    let coordinate = |((i, j), x): ((usize, usize), &f64)| {
        let known: f64 = factor[i].iter().zip(&factor[j]).map(|(a, b): (&f64, &f64)| a * b).sum();
        let partial = (x - known) / (unexplained[i] * unexplained[j]).sqrt();
        factor[j].push(partial * unexplained[j].sqrt());
        unexplained[j] *= 1.0 - partial * partial;
        libm::atanh(partial)
    };
    pairs(size).zip(x).map(coordinate).collect()
}
