//! Tests of single draws: that each is possible, that none is too far out, and that some go far enough.

use rayon::prelude::*;

use super::Evidence;
use super::finding::{Finding, Subject, share};
use crate::diagnostics::Overall;
use crate::draws::Draws;
use crate::text::{count, on_scale, significant};

/// Draws that no posterior gives. After these, no other test means anything.
pub(super) fn invalid(evidence: &Evidence) -> Vec<Finding> {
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
    (0..evidence.names.len()).filter_map(check).collect()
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

/// The chance of a draw that is written as `x`, or is further out.
fn tail(evidence: &Evidence, i: usize, x: f64, is_upper: bool) -> f64 {
    let rounding = evidence.precision.spacing(x) / 2.0;
    match is_upper {
        true => evidence.posterior.survival(i, (x - rounding).next_down()),
        false => evidence.posterior.cdf(i, (x + rounding).next_up()),
    }
}

pub(super) struct TailFindings {
    pub findings: Vec<Finding>,
    /// The largest share of a variable that was never reached, among those whose other tail was.
    pub missed_on_one_side: f64,
}

/// Tests each variable's least and greatest draw. `ess` is the least ESS, if it can be trusted.
pub(super) fn test(evidence: &Evidence, ess: Option<f64>) -> TailFindings {
    let variables =
        (0..evidence.names.len()).into_par_iter().with_min_len(if evidence.is_normal { 128 } else { 1 });
    let test_variable = |i: usize| {
        let extremes = [false, true].map(|is_upper| too_far(evidence, i, is_upper));
        (extremes, [false, true].map(|is_upper| not_far_enough(evidence, i, is_upper, ess?)))
    };
    let mut tails = TailFindings { findings: Vec::new(), missed_on_one_side: 0.0 };
    for (extremes, missed) in variables.map(test_variable).collect::<Vec<_>>() {
        if let [Some((_, share)), None] | [None, Some((_, share))] = &missed {
            tails.missed_on_one_side = tails.missed_on_one_side.max(*share);
        }
        let missed = missed.into_iter().flatten().map(|(finding, _)| finding);
        tails.findings.extend(extremes.into_iter().flatten().chain(missed));
    }
    tails
}

/// The least or greatest draw, and the level of a test of it.
fn extreme(evidence: &Evidence, i: usize, is_upper: bool) -> (f64, f64) {
    let Overall { least, greatest, .. } = evidence.running.overall(i);
    (if is_upper { greatest } else { least }, evidence.alpha / (2 * evidence.names.len()) as f64)
}

/// By the union bound, which holds under any dependence.
fn too_far(evidence: &Evidence, i: usize, is_upper: bool) -> Option<Finding> {
    let (marginal, (extreme, level)) = (&evidence.marginals[i], extreme(evidence, i, is_upper));
    let tail = tail(evidence, i, extreme, is_upper);
    let bound = Some(evidence.count() * tail).filter(|bound| *bound < level * share::EXTREMES)?;
    let chance =
        if tail > 0.0 { format!("a chance of {} a draw", significant(tail, 1)) } else { "no chance".into() };
    let [shown, centre] = [extreme, marginal.centre].map(|x| on_scale(x, marginal.scale));
    let text = format!(
        "{}: a draw is {shown}, where the exact posterior, about {centre}, has {chance}",
        evidence.names[i]
    );
    // It is early if a chain starts that far out, and none ends so.
    let any_is_far = |draws: &Draws, k: usize| {
        let mut at_k = draws.variable(i)[k..].iter().step_by(draws.draws());
        at_k.any(|x| (x - marginal.centre) / (extreme - marginal.centre) > 0.8)
    };
    let is_early =
        any_is_far(evidence.window, 0).then(|| !any_is_far(evidence.subset, evidence.subset.draws() - 1));
    Some(Finding { is_early, ..Finding::new(Subject::Extreme, i, 1.0 / bound, text) })
}

/// A tail that no draw reaches, and its share of the posterior.
///
/// A chain on a normal target makes at least a quarter as many independent tries at a tail as it has
/// effective draws. With funnels and heavy tails it may make fewer, so there this only casts doubt.
fn not_far_enough(evidence: &Evidence, i: usize, is_upper: bool, ess: f64) -> Option<(Finding, f64)> {
    let (marginal, (extreme, level)) = (&evidence.marginals[i], extreme(evidence, i, is_upper));
    let missed = 1.0 - tail(evidence, i, extreme, !is_upper);
    let excess = ess / 4.0 * (missed - marginal.coarseness / 2.0) / -libm::log(level * share::REACH);
    let (side, part) = if is_upper { ("above", "upper") } else { ("below", "lower") };
    (excess > 1.0).then(|| {
        let text = format!(
            "{}: the {part} {}% of the posterior was never reached: no draw is {side} {}, where about {} should be",
            evidence.names[i],
            significant(100.0 * missed, 2),
            on_scale(extreme, marginal.scale),
            count(evidence.count() * missed)
        );
        (Finding::new(Subject::Reach, i, excess, text), missed)
    })
}
