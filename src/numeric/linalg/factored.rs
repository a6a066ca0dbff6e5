//! Square matrices that are held as two thin factors, where that loses no more than rounding does.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::{Dense, add_scaled, dot, multiply};

/// The share of a matrix's Frobenius norm that may be dropped: a few times the rounding in one product.
const TOLERANCE: f64 = 2e-14;

/// Smaller matrices gain nothing from factors.
const LEAST_SIZE: usize = 128;

/// The largest rank that is sought, as a share of the size. At a half, factors save nothing.
const MOST_RANK: f64 = 0.4;

/// The directions that are sought at a time.
const PROBES: usize = 64;

/// The matrix `basis rest`, or `rest` alone.
#[derive(Clone)]
pub(crate) struct Factored {
    /// Orthonormal columns, so that norms and singular values are those of `rest`.
    pub basis: Option<Dense>,
    pub rest: Dense,
}

impl Factored {
    pub fn whole(matrix: Dense) -> Self {
        Self { basis: None, rest: matrix }
    }

    pub fn into_dense(self) -> Dense {
        self.basis.map(|basis| multiply(&basis, &self.rest)).unwrap_or(self.rest)
    }

    /// `rows` times this.
    pub fn after(&self, rows: &Dense) -> Dense {
        multiply(self.basis.as_ref().map(|basis| multiply(rows, basis)).as_ref().unwrap_or(rows), &self.rest)
    }

    /// This times `other`.
    pub fn times(&self, other: &Self) -> Self {
        Self { basis: self.basis.clone(), rest: other.after(&self.rest) }
    }

    /// Whether no entry is much above `size`.
    pub fn is_below(&self, size: f64) -> bool {
        self.rest.iter().all(|value| value.abs() < size)
    }

    /// The same matrix with fewer rows in `rest`, if its rank is low.
    pub fn compressed(self) -> Self {
        let Some((basis, rest)) = factorise(&self.rest) else { return self };
        Self { basis: Some(self.basis.map(|outer| multiply(&outer, &basis)).unwrap_or(basis)), rest }
    }
}

/// An orthonormal basis for a matrix's columns and their coordinates in it, if the rank is under about
/// [`MOST_RANK`] of its width.
///
/// Random combinations of the columns are taken out, a block at a time, until nothing is left (Martinsson and
/// Voronin 2016). What is left is measured, so chance can cost time but not accuracy.
fn factorise(matrix: &Dense) -> Option<(Dense, Dense)> {
    let (rows, columns) = matrix.shape();
    if columns < LEAST_SIZE {
        return None;
    }
    let (norm, mut left, mut rng) = (matrix.norm(), matrix.clone(), Pcg64Mcg::seed_from_u64(0));
    let (allowed, mut tried) = ((TOLERANCE * norm).max(1e-30), 0);
    let (mut basis, mut coordinates) = (Dense::zeros(rows, 0), Dense::zeros(columns, 0));
    loop {
        let remaining = left.norm();
        if remaining <= allowed {
            return Some((basis, coordinates.transpose()));
        }
        // Give up as soon as even singular values that fall ever faster would not get there in time.
        let spent = tried as f64 / (MOST_RANK * columns as f64);
        if !norm.is_finite() || (tried > 0 && remaining > norm * libm::pow(TOLERANCE, spent * spent * spent))
        {
            return None;
        }
        let probes = Dense::from_fn(columns, PROBES.min(rows), |_, _| rng.random_range(-2.0..2.0));
        let found = orthonormal(multiply(&left, &probes), allowed / 8.0);
        // Rounding has left a little of the earlier directions in these.
        let overlap = multiply(&found.transpose(), &basis).transpose();
        let found = orthonormal(found - multiply(&basis, &overlap), 0.5);
        let shares = multiply(&found.transpose(), &left);
        left -= multiply(&found, &shares);
        basis.extend(found.iter().copied());
        coordinates.extend(shares.transpose().iter().copied());
        tried += PROBES;
    }
}

/// Gram-Schmidt, twice over, up to the first column of which no more than `least` is left.
fn orthonormal(mut matrix: Dense, least: f64) -> Dense {
    let rows = matrix.nrows();
    for j in 0..matrix.ncols() {
        let (before, after) = matrix.as_mut_slice().split_at_mut(j * rows);
        let column = &mut after[..rows];
        for earlier in before.chunks_exact(rows).chain(before.chunks_exact(rows)) {
            add_scaled(column, -dot(earlier, column), earlier);
        }
        let length = dot(column, column).sqrt();
        if length <= least {
            return matrix.columns(0, j).into_owned();
        }
        column.iter_mut().for_each(|value| *value /= length);
    }
    matrix
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_a_matrix_to_rounding_and_finds_a_low_rank() {
        let (size, mut rng) = (330, Pcg64Mcg::seed_from_u64(1));
        for (rank, decay, most) in
            [(0, 1.0, 0), (1, 1.0, 4), (40, 1.0, 50), (size, 0.65, 90), (size, 1.0, size)]
        {
            let mut random = |decay: f64| {
                Dense::from_fn(size, rank, |_, j| libm::pow(decay, j as f64) * rng.random_range(-1.0..1.0))
            };
            let matrix = multiply(&random(decay), &random(1.0).transpose());
            let factored = Factored::whole(matrix.clone()).compressed();
            assert!(factored.rest.nrows() <= most, "{} for {rank}", factored.rest.nrows());
            assert!((factored.rest.norm() - matrix.norm()).abs() <= 1e-13 * matrix.norm());
            let square = factored.times(&factored).compressed().into_dense();
            assert!((square - multiply(&matrix, &matrix)).norm() <= 1e-13 * matrix.norm_squared());
            assert!((factored.into_dense() - &matrix).norm() <= 2.0 * TOLERANCE * matrix.norm());
        }
    }
}
