//! Tests of single draws: that none is too far out, and that some go far enough.

use rayon::prelude::*;

use super::Evidence;
use super::finding::{Finding, Subject, share};
use crate::diagnostics::Overall;
use crate::draws::Draws;
use crate::numeric::normal;
use crate::text::{count, on_scale, significant};

/// The chance of a draw that is written as `x`, or is further out.
fn tail(evidence: &Evidence, i: usize, x: f64, is_upper: bool) -> f64 {
    let rounding = evidence.precision.spacing(x) / 2.0;
    match is_upper {
        true => evidence.posterior.survival(i, (x - rounding).next_down()),
        false => evidence.posterior.cdf(i, (x + rounding).next_up()),
    }
}

/// Tests each variable's least and greatest draw. `ess` is the least ESS, if it can be trusted.
pub(super) fn test(evidence: &Evidence, ess: Option<f64>) -> Vec<Finding> {
    let variables =
        (0..evidence.names.len()).into_par_iter().with_min_len(if evidence.is_normal { 128 } else { 1 });
    let test_variable = |i: usize| {
        let extremes = [false, true].map(|is_upper| too_far(evidence, i, is_upper));
        [extremes, [false, true].map(|is_upper| not_far_enough(evidence, i, is_upper, ess?))]
    };
    variables.map(test_variable).collect::<Vec<_>>().into_iter().flatten().flatten().flatten().collect()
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
fn not_far_enough(evidence: &Evidence, i: usize, is_upper: bool, ess: f64) -> Option<Finding> {
    let (extreme, level) = extreme(evidence, i, is_upper);
    let missed = beyond(evidence, i, extreme, is_upper) - evidence.marginals[i].coarseness / 2.0;
    let excess = ess / 4.0 * missed / -libm::log(level * share::REACH);
    (excess > 1.0).then(|| Finding::new(Subject::Reach, i, excess, never_reached(evidence, i, is_upper)))
}

/// The share of the posterior that is further out than any draw which is written as `x`.
fn beyond(evidence: &Evidence, i: usize, x: f64, is_upper: bool) -> f64 {
    // Draws that underflow are kept at a floor, which stands for all below it.
    let x = if !is_upper && (0.0..=1e-299).contains(&x) { 0.0 } else { x };
    1.0 - tail(evidence, i, x, !is_upper)
}

/// The name of a tail, and of the side that it lies on.
const SIDES: [(&str, &str); 2] = [("lower", "below"), ("upper", "above")];

fn never_reached(evidence: &Evidence, i: usize, is_upper: bool) -> String {
    let ((extreme, _), (part, side)) = (extreme(evidence, i, is_upper), SIDES[usize::from(is_upper)]);
    let missed = beyond(evidence, i, extreme, is_upper);
    format!(
        "{}: the {part} {}% of the posterior was never reached: no draw is {side} {}, where about {} should be",
        evidence.names[i],
        significant(100.0 * missed, 2),
        on_scale(extreme, evidence.marginals[i].scale),
        count(evidence.count() * missed)
    )
}

/// A tail that the chains keep out of, as valid ones do from a funnel's neck. It explains findings, and is none itself.
pub(super) struct Gap {
    /// The share of the posterior that a typical chain misses, and the share that all do.
    pub share: f64,
    pub missed_by_all: f64,
    pub text: String,
}

/// The largest gap: one tail of a variable is missed, while the other is reached and is not crowded.
/// A wrong spread would miss both, and a wrong location would crowd the other.
pub(super) fn gap(evidence: &Evidence) -> Option<Gap> {
    /// The draws from which each chain has a reach of its own, as when it has tuned its own steps.
    const LONG: usize = 1000;
    let is_long = evidence.running.layout.draws >= LONG;
    let candidate = |i: usize| {
        let typical = [false, true].map(|is_upper| {
            let mut ends =
                Vec::from_iter(evidence.running.ranges(i).map(|it| if is_upper { -it.1 } else { it.0 }));
            let rank = if is_long { (ends.len() - 1) / 2 } else { 0 };
            let end =
                *ends.select_nth_unstable_by(rank, f64::total_cmp).1 * if is_upper { -1.0 } else { 1.0 };
            (beyond(evidence, i, end, is_upper) - evidence.marginals[i].coarseness / 2.0, end)
        });
        let is_upper = typical[1].0 > typical[0].0;
        let ((share, end), (other, _)) = (typical[usize::from(is_upper)], typical[usize::from(!is_upper)]);
        (share > 3.0 * other && evidence.count() * share > 50.0).then_some((share, end, i, is_upper))
    };
    let (share, end, i, is_upper) =
        (0..evidence.names.len()).filter_map(candidate).max_by(|a, b| a.0.total_cmp(&b.0))?;

    let cut = evidence.posterior.quantile(i, if is_upper { 0.1 } else { 0.9 });
    let values = evidence.subset.variable(i);
    let far_side = values.iter().filter(|x| if is_upper { **x <= cut } else { **x >= cut }).count();
    let is_crowded =
        far_side as f64 * (1.0 - share) > 1.7 * tail(evidence, i, cut, !is_upper) * values.len() as f64;

    let missed_by_all = beyond(evidence, i, extreme(evidence, i, is_upper).0, is_upper);
    let text = if 2.0 * missed_by_all > share {
        never_reached(evidence, i, is_upper)
    } else {
        let (part, side) = SIDES[usize::from(is_upper)];
        format!(
            "{}: the {part} {}% of the posterior was never reached by most chains, which have no draw {side} {}",
            evidence.names[i],
            significant(100.0 * share, 2),
            on_scale(end, evidence.marginals[i].scale)
        )
    };
    (!is_crowded).then_some(Gap { share, missed_by_all, text })
}

/// Whether a variable's sd is too small by no more than heavy tails make it in a right run of this ESS.
///
/// Such a run need not get beyond the quantiles that have three effective draws outside them. A rare mode is not
/// excused, since the tails before it are light.
pub(super) fn tails_explain_sd(evidence: &Evidence, i: usize, ess: f64) -> bool {
    const STEPS: i32 = 100;
    let (marginal, rare) = (&evidence.marginals[i], (3.0 / ess).min(0.05));
    let reach = [rare, 1.0 - rare].map(|p| evidence.posterior.quantile(i, p) - marginal.centre);
    let is_heavy = reach[1].max(-reach[0]) > 1.3 * marginal.scale * -normal::quantile(rare);
    // The mean square of the variable, once it is clipped there, by the midpoint rule in a cube root of the distance.
    let side = |reach: f64| {
        let term = |k: i32| {
            let t = (f64::from(k) + 0.5) / f64::from(STEPS);
            6.0 * t.powi(5) * tail(evidence, i, marginal.centre + reach * t.powi(3), reach > 0.0)
        };
        reach * reach * (0..STEPS).map(term).sum::<f64>() / f64::from(STEPS)
    };
    let total = evidence.running.total(i);
    let seen = total.variance() + (evidence.running.centre[i] + total.mean() - marginal.centre).powi(2);
    is_heavy
        && evidence.posterior.sd(i).is_some_and(|sd| total.variance() < sd * sd)
        && seen > (1.0 - evidence.settings.tolerance) * (side(reach[0]) + side(reach[1]))
}
