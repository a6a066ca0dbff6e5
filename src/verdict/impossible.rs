//! Draws that no posterior gives.

use std::ops::Range;

use rayon::prelude::*;

use super::Evidence;
use super::finding::{Finding, Subject};
use crate::diagnostics::Overall;
use crate::target::Support;
use crate::text::{on_scale, significant};

/// How far arithmetic may leave a draw off a simplex or outside the positive definite matrices: in 64-bit numbers,
/// and where they may have had 32 bits.
const DRIFT: [f64; 2] = [1e-7, 1e-5];

/// After any of these, no other test means anything.
pub(super) fn test(evidence: &Evidence) -> Vec<Finding> {
    let space = evidence.target.space();
    let check = |i: usize| {
        let (name, values) = (&evidence.names[i], evidence.subset.variable(i));
        let first_bad = || evidence.running.batches(i, 1).take_while(|chain| chain.squares < 1e290).count();
        let text = match (!evidence.running.total(i).squares.is_finite()).then(first_bad) {
            Some(chain) => {
                format!("{name}: chain {} has a draw that is NaN, infinite or too large to square", chain + 1)
            }
            None if evidence.posterior.is_discrete(i) && values.iter().any(|x| x.fract() != 0.0) => {
                format!(
                    "{name}: a draw is {}, but it takes whole numbers only",
                    values.iter().find(|x| x.fract() != 0.0)?
                )
            }
            None => outside_support(evidence, i, space.support(i).bounds())?,
        };
        Some(Finding::new(Subject::Invalid, i, 1.0, text))
    };
    let findings: Vec<Finding> = (0..evidence.names.len()).filter_map(check).collect();
    if !findings.is_empty() {
        return findings;
    }
    let joint = space.parts.iter().filter(|(_, variables, _)| variables.len() > 1);
    joint
        .filter_map(|(support, variables, _)| jointly_outside(evidence, *support, variables.clone()))
        .collect()
}

/// Says so if some of the scored draws are off a simplex, or are not positive definite, by more than their rounding.
fn jointly_outside(evidence: &Evidence, support: Support, variables: Range<usize>) -> Option<Finding> {
    let (draws, drift) = (evidence.subset, DRIFT[usize::from(!evidence.precision.is_full())]);
    let total = draws.chains() * draws.draws();
    let read = |x: &mut Vec<f64>, row: usize| {
        x.clear();
        x.extend(variables.clone().map(|i| draws.variable(i)[row]));
    };
    let is_outside = |x: &mut Vec<f64>, row: usize| {
        read(x, row);
        let is_outside = !is_near(support, x, drift, |_| 0.0) && {
            read(x, row);
            !is_near(support, x, drift, |x| evidence.precision.error(x))
        };
        is_outside.then_some(row)
    };
    let rows = (0..total).into_par_iter().with_min_len((1 << 14) / variables.len() + 1);
    let outside: Vec<usize> = rows.map_init(Vec::new, is_outside).flatten().collect();
    let row = *outside.first()?;
    let fault = match support {
        Support::Simplex(_) => {
            let sum: f64 = variables.clone().map(|i| draws.variable(i)[row]).sum();
            format!("sums to {}, not 1", on_scale(sum, (sum - 1.0).abs()))
        }
        _ => "is not a positive definite matrix".into(),
    };
    let text = format!(
        "{} to {}: {}% of the draws are impossible, such as one in chain {} that {fault}",
        evidence.names[variables.start],
        evidence.names[variables.end - 1],
        significant(100.0 * outside.len() as f64 / total as f64, 2),
        row / draws.draws() + 1
    );
    Some(Finding::new(Subject::Invalid, variables.start, 1.0, text))
}

/// Whether values that are each within their bounds could be in a support, were each off by its `error` and the
/// whole by `drift`. They are overwritten.
fn is_near(support: Support, x: &mut [f64], drift: f64, error: impl Fn(f64) -> f64) -> bool {
    let errors = x.iter().map(|x| error(*x));
    let Support::Correlation(size) = support else {
        return (x.iter().sum::<f64>() - 1.0).abs() <= drift + errors.sum::<f64>();
    };
    // The errors move no eigenvalue by more than this. With it added, elimination must find positive pivots.
    let shift = drift + (2.0 * errors.map(|error| error * error).sum::<f64>()).sqrt();
    let (mut pivots, mut rest) = (vec![1.0 + shift; size], x);
    for k in 0..size - 1 {
        let row;
        (row, rest) = rest.split_at_mut(size - 1 - k);
        let mut below = rest.iter_mut();
        for (i, entry) in row.iter().enumerate() {
            let factor = entry / pivots[k];
            pivots[k + 1 + i] -= factor * entry;
            row[i + 1..].iter().zip(&mut below).for_each(|(above, x)| *x -= factor * above);
        }
    }
    pivots.iter().all(|pivot| *pivot > 0.0)
}

/// Says so if some of a variable's draws are outside its support, by more than their rounding.
fn outside_support(evidence: &Evidence, i: usize, (low, high): (f64, f64)) -> Option<String> {
    let is_outside =
        |&x: &f64| !(low..=high).contains(&x) && (low - x).max(x - high) > evidence.precision.spacing(x);
    let (Overall { least, greatest, .. }, values) =
        (evidence.running.overall(i), evidence.subset.variable(i));
    let example = [least, greatest].into_iter().find(is_outside)?;
    let share = match 100.0 * values.iter().filter(|x| is_outside(x)).count() as f64 / values.len() as f64 {
        0.0 => "some".to_owned(),
        share => format!("{}% of the", significant(share, 2)),
    };
    Some(format!("{}: {share} draws are impossible, such as {}", evidence.names[i], significant(example, 4)))
}
