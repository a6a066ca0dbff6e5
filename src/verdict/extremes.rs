//! Tests of single draws: that each is possible, that none is too far out, and that some go far enough.

use rayon::prelude::*;

use super::Evidence;
use super::finding::{Finding, Subject, share};
use crate::diagnostics::Overall;
use crate::text::{count, on_scale, significant};

/// Draws that no posterior gives. After these, no other test means anything.
pub(super) fn invalid(evidence: &Evidence) -> Vec<Finding> {
    let check = |i: usize| {
        let name = &evidence.names[i];
        let first_bad = || evidence.running.batches(i, 1).take_while(|chain| chain.squares < 1e290).count();
        let text = match (!evidence.running.total(i).squares.is_finite()).then(first_bad) {
            Some(chain) => {
                format!("{name}: chain {} has a draw that is NaN, infinite or too large to square", chain + 1)
            }
            None if evidence.posterior.is_discrete(i) => {
                format!(
                    "{name}: a draw is {}, but it takes whole numbers only",
                    evidence.subset.variable(i).iter().find(|x| x.fract() != 0.0)?
                )
            }
            None => return None,
        };
        Some(Finding::new(Subject::Invalid, i, 1.0, text))
    };
    (0..evidence.names.len()).filter_map(check).collect()
}

/// Tests each variable's least and greatest draw. `ess` is the least ESS, if it can be trusted.
pub(super) fn test(evidence: &Evidence, ess: Option<f64>) -> Vec<Finding> {
    let sides =
        (0..2 * evidence.names.len()).into_par_iter().with_min_len(if evidence.is_normal { 256 } else { 1 });
    sides.filter_map(|k| test_side(evidence, k / 2, k % 2 == 1, ess)).collect()
}

fn test_side(evidence: &Evidence, i: usize, is_upper: bool, ess: Option<f64>) -> Option<Finding> {
    let (marginal, name) = (&evidence.marginals[i], &evidence.names[i]);
    let Overall { least, greatest, .. } = evidence.running.overall(i);
    let level = evidence.alpha / (2 * evidence.names.len()) as f64;
    let extreme = if is_upper { greatest } else { least };
    // A draw printed to six digits may have been rounded outwards, even onto the edge of the support.
    let rounding = (5e-6 * extreme.abs()).min(0.01 * marginal.scale);
    let tail = match is_upper {
        true => evidence.posterior.survival(i, (extreme - rounding).next_down()),
        false => evidence.posterior.cdf(i, (extreme + rounding).next_up()),
    };
    let shown = on_scale(extreme, marginal.scale);

    // The union bound holds under any dependence.
    let bound = evidence.count() * tail;
    if bound < level * share::EXTREMES {
        let chance = if tail > 0.0 {
            format!("a chance of {} a draw", significant(tail, 1))
        } else {
            "no chance".into()
        };
        let text = format!(
            "{name}: a draw is {shown}, where the exact posterior, about {}, has {chance}",
            on_scale(marginal.centre, marginal.scale)
        );
        let mut firsts = evidence.subset.variable(i).iter().step_by(evidence.subset.draws());
        let is_early = firsts.any(|first| (first - marginal.centre) / (extreme - marginal.centre) > 0.8);
        return Some(Finding {
            is_early: is_early.then_some(true),
            ..Finding::new(Subject::Extreme, i, 1.0 / bound, text)
        });
    }

    // A chain on a normal target makes at least a quarter as many independent tries at a tail as it has
    // effective draws. With funnels and heavy tails it may make fewer, so there this only casts doubt.
    let tail = match is_upper {
        true => evidence.posterior.survival(i, extreme + rounding),
        false => evidence.posterior.cdf(i, (extreme - rounding).next_down()),
    };
    let excess = ess? / 4.0 * (tail - evidence.slack.sqrt()) / -libm::log(level * share::REACH);
    let side = if is_upper { "above" } else { "below" };
    (excess > 1.0).then(|| {
        let text = format!(
            "{name}: no draw is {side} {shown}, where about {} should be",
            count(evidence.count() * tail)
        );
        Finding::new(Subject::Reach, i, excess, text)
    })
}
