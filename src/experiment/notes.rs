//! Sentences that explain numbers which would otherwise mislead.

use super::Claim;
use crate::record::Variable;
use crate::text::count;
use crate::theory::Shape;
use crate::verdict::{Cause, Status, Verdict};

/// The notes on a verdict.
pub(super) fn explain(verdict: &Verdict, variables: &[Variable], shape: Shape, claim: Claim) -> Vec<String> {
    let judged = &Vec::from_iter(variables.iter().filter(|variable| variable.exact.is_some()));
    let mut notes = Vec::new();
    if verdict.status != Status::Fail {
        notes.extend(high_rhat(judged, shape.draws, verdict.status));
        notes.extend(misleading_ess(judged).filter(|_| shape.chains >= 32));
        if claim == Claim::SameSampler && !verdict.tested_transitions && verdict.status == Status::Pass {
            notes.push(
                "The claim of the same sampler was not tested: the chains mix too slowly, or have too heavy tails."
                    .to_owned(),
            );
        }
    }
    notes.extend(poor_mixing(judged).filter(|_| verdict.cause == Some(Cause::TooShort) && shape.chains < 32));
    notes.extend(nested_rhat(judged));
    if !verdict.tested_dependence && judged.len() > 1 {
        notes.push("The dependence between the variables was not tested.".to_owned());
    }
    notes
}

/// A high R-hat or a low tail ESS, which a run that is too short may owe to more than its length.
fn poor_mixing(variables: &[&Variable]) -> Option<String> {
    let rhat = worst(variables, |variable| variable.summary.rhat).filter(|(_, rhat)| *rhat > 1.01);
    let tail = worst(variables, |variable| Some(-variable.summary.ess_tail?)).filter(|(_, ess)| -ess < 400.0);
    let clauses = [
        rhat.map(|(variable, rhat)| format!("R-hat is {rhat:.3} for {}", variable.summary.name)),
        tail.map(|(variable, ess)| format!("the tail ESS is {} for {}", count(-ess), variable.summary.name)),
    ];
    let signs = clauses.into_iter().flatten().collect::<Vec<_>>().join(" and ");
    (!signs.is_empty()).then(|| {
        format!("The chains have not shown that they converge, so a longer run may yet fail: {signs}.")
    })
}

/// The variable with the greatest `measure`, and that measure.
fn worst<'a>(
    variables: &[&'a Variable],
    measure: impl Fn(&Variable) -> Option<f64>,
) -> Option<(&'a Variable, f64)> {
    variables
        .iter()
        .filter_map(|&variable| Some((variable, measure(variable)?)))
        .max_by(|a, b| a.1.total_cmp(&b.1))
}

fn high_rhat(variables: &[&Variable], draws: usize, status: Status) -> Option<String> {
    let (variable, rhat) = worst(variables, |variable| variable.summary.rhat.or(variable.summary.rhat_basic))
        .filter(|(_, rhat)| *rhat > 1.01)?;
    let explanation = match variable.exact.as_ref()?.mixing.rhat_basic {
        Some(typical) => {
            let scale = if variable.summary.ranking_changes_rhat() { " before ranking" } else { "" };
            format!("Converged chains of {draws} draws typically give {typical:.3}{scale}")
        }
        None if status == Status::Pass => "Short chains give that even when they have converged".to_owned(),
        None => return None,
    };
    Some(format!(
        "R-hat is {rhat:.3} for {}, above the usual 1.01. {explanation}, since each holds few effective \
         draws. The verdict does not rest on it.",
        variable.summary.name
    ))
}

fn misleading_ess(variables: &[&Variable]) -> Option<String> {
    let ratio = |variable: &Variable| {
        let (estimate, realised) = (variable.summary.ess_mean?, variable.realised_ess?);
        // Without theory, only a gap well outside the interval is more than the luck of many variables.
        let truth = variable
            .exact
            .as_ref()?
            .mixing
            .ess_mean
            .unwrap_or(realised.low * realised.low / realised.estimate);
        variable.summary.ess_bulk.filter(|_| variable.summary.ess_batch.is_none()).and(Some(truth / estimate))
    };
    let (variable, _) = worst(variables, ratio).filter(|(_, ratio)| *ratio > 1.15)?;
    let realised = variable.realised_ess?;
    Some(format!(
        "The usual ESS of {}, {}, is too low, as it is for short chains. The spread of the chain means \
         about the exact mean gives a realised ESS of {} (95% interval {} to {}).",
        variable.summary.name,
        count(variable.summary.ess_mean?),
        count(realised.estimate),
        count(realised.low),
        count(realised.high)
    ))
}

fn nested_rhat(variables: &[&Variable]) -> Option<String> {
    let (variable, excess) = worst(variables, |variable| {
        Some(variable.summary.rhat_nested? - variable.summary.rhat_nested_threshold?)
    })?;
    let (name, rhat, threshold) =
        (&variable.summary.name, variable.summary.rhat_nested?, variable.summary.rhat_nested_threshold?);
    let (side, meaning) =
        if excess > 0.0 { ("above", "still remember") } else { ("within", "have forgotten") };
    Some(format!(
        "Nested R-hat is at worst {rhat:.4}, for {name}, {side} its threshold of {threshold:.4}: the \
         chains {meaning} their starts."
    ))
}
