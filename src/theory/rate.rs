//! The rate of convergence: the spectral radius of a sweep.

use nalgebra::Schur;

use super::meter::Meter;
use super::sweep::Sweep;
use crate::numeric::linalg::{Dense, map_columns};
use crate::sampler::Scan;

/// The most variables for which a general eigenproblem is tried.
const MAX_GENERAL: usize = 300;

/// The rate, given the sweep's whitened matrix; or why it is not known.
pub(super) fn rate(sweep: &Sweep, whitened: &Dense) -> Result<f64, String> {
    // Every scan but the systematic one is reversible, and so has a symmetric matrix.
    if sweep.scan != Scan::Systematic {
        return Ok(symmetric_radius(whitened));
    }
    if is_consistently_ordered(sweep) {
        // Young (1954): an eigenvalue `mu` of Jacobi's method gives `(rate + w)^2 = rate (1 + w)^2 mu^2`.
        let w = sweep.overrelaxation;
        let half = (1.0 + w)
            * symmetric_radius(&sweep.whitened(Meter::default(), |x| sweep.all_at_once(1.0, x)))
            / 2.0;
        let radius = if half * half > w { (half + (half * half - w).sqrt()).powi(2) } else { w };
        return Ok(if sweep.blocks.len() == 1 { w } else { radius });
    }
    if sweep.dim() > MAX_GENERAL {
        return Err(format!("the eigenvalues of this scan are not reliable above {MAX_GENERAL} variables"));
    }
    // The matrix is far from normal, so its eigenvalues count only if they are the same in two bases.
    let plain = map_columns(Dense::identity(sweep.dim(), sweep.dim()), |column| sweep.in_order(column));
    match rayon::join(|| general_radius(whitened.clone()), || general_radius(plain)) {
        (Some(a), Some(b)) if (a - b).abs() < 1e-8 => Ok(a),
        _ => Err("the eigenvalues of this scan are too ill-conditioned to compute".into()),
    }
}

fn symmetric_radius(matrix: &Dense) -> f64 {
    ((matrix + matrix.transpose()) / 2.0).symmetric_eigenvalues().amax()
}

fn general_radius(matrix: Dense) -> Option<f64> {
    let iterations = 100 * matrix.nrows();
    let eigenvalues = Schur::try_new(matrix, 1e-15, iterations)?.complex_eigenvalues();
    Some(eigenvalues.iter().map(|value| libm::hypot(value.re, value.im)).fold(0.0, f64::max))
}

/// Whether the blocks can be given levels that rise by one along every link to a later block, as they
/// can in a chain or a lattice.
fn is_consistently_ordered(sweep: &Sweep) -> bool {
    let mut block_of = vec![0; sweep.dim()];
    for (b, block) in sweep.blocks.iter().enumerate() {
        block.iter().for_each(|&i| block_of[i] = b);
    }
    let mut levels = vec![None; sweep.blocks.len()];
    for root in 0..levels.len() {
        let mut pending = if levels[root].is_none() { vec![(root, 0)] } else { Vec::new() };
        while let Some((b, level)) = pending.pop() {
            match levels[b].replace(level) {
                Some(known) if known != level => return false,
                Some(_) => {}
                None => {
                    let rows = sweep.blocks[b].iter().flat_map(|&i| &sweep.target.precision[i]);
                    let linked = rows.map(|(j, _)| block_of[*j]);
                    pending.extend(linked.map(|other| (other, level + other.cmp(&b) as i64)));
                }
            }
        }
    }
    true
}
