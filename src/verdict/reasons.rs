//! What was rejected, in words.

use std::collections::HashMap;

use super::Evidence;
use super::finding::{Finding, Subject};
use super::scores::{Estimate, Score};
use crate::numeric::linalg::{dot, sum};
use crate::text::{on_scale, significant};

/// The most findings that are spelt out.
const MAX_REASONS: usize = 6;

/// What a polynomial of each degree says when it is too low, and when it is too high.
pub(super) const SHAPES: [[&str; 2]; 4] = [
    ["too low", "too high"],
    ["too narrow", "too wide"],
    ["skewed too far to the left", "skewed too far to the right"],
    ["too light in the tails", "too heavy in the tails"],
];

pub(super) fn of_score(evidence: &Evidence, estimate: &Estimate, excess: f64) -> Finding {
    let (names, size) = (evidence.names, estimate.score.error_at(estimate.mean));
    match estimate.score {
        Score::Marginal { variable: i, degree } => {
            // The mean or sd is the plainest thing to show, but only if it is as wrong as the score.
            let (seen, exact) = moment(evidence, i, degree);
            let gap = exact.zip(evidence.posterior.sd(i)).map(|(exact, sd)| (seen - exact) / sd);
            if gap.is_some_and(|gap| gap / size.clamp(-0.9, 2.0) > 0.5) {
                return of_moment(evidence, i, degree, size, excess);
            }
            let text = evidence.marginals[i].worst_share(evidence.series.draws.variable(i), degree);
            Finding::new(subject(degree), i, excess, format!("{}: {text}", names[i]))
        }
        Score::Conditional { variable, degree } => {
            let fault = SHAPES[degree - 1][usize::from(estimate.mean > 0.0)];
            let (name, mean) = (&names[variable], significant(estimate.mean, 2));
            let limit = significant(estimate.mean.abs() / excess, 2);
            let text =
                format!("{name}: given other variables, it is {fault} (score {mean}, exact 0 +- {limit})");
            let subject = if degree <= 2 { Subject::Conditional } else { Subject::Shape };
            Finding::new(subject, variable, excess, text)
        }
        Score::Product(a, b) => {
            let seen = correlation(evidence.subset.variable(a), evidence.subset.variable(b));
            let text = match evidence.posterior.correlation(a, b).filter(|exact| (seen - exact).abs() > 0.005)
            {
                Some(exact) => format!("correlation {seen:.3}, exact {exact:.3}"),
                None => format!("correlation {:.3} once whitened, exact 0", size.clamp(-1.0, 1.0)),
            };
            Finding::new(Subject::Correlation(b), a, excess, format!("{} and {}: {text}", names[a], names[b]))
        }
    }
}

/// A mean (degree 1) or an sd that is off by about `size` sds.
pub(super) fn of_moment(evidence: &Evidence, i: usize, degree: usize, size: f64, excess: f64) -> Finding {
    let (seen, exact) = moment(evidence, i, degree);
    let scale = evidence.marginals[i].scale * size.abs().min(0.1) * 10.0;
    let scale = if degree == 2 && seen > 0.0 { scale.min(10.0 * seen) } else { scale };
    let [seen, exact] = [seen, exact.unwrap_or(f64::NAN)].map(|value| on_scale(value, scale));
    let text = format!("{}: {} {seen}, exact {exact}", evidence.names[i], ["mean", "sd"][degree - 1]);
    Finding::new(subject(degree), i, excess, text)
}

pub(super) fn subject(degree: usize) -> Subject {
    if degree == 1 { Subject::Mean } else { Subject::Sd }
}

/// The mean or sd of all the draws, and its exact value.
pub(super) fn moment(evidence: &Evidence, i: usize, degree: usize) -> (f64, Option<f64>) {
    let total = evidence.running.total(i);
    match degree {
        1 => (evidence.running.centre[i] + total.mean(), evidence.posterior.mean(i)),
        _ => (total.variance().sqrt(), evidence.posterior.sd(i)),
    }
}

pub(super) fn correlation(a: &[f64], b: &[f64]) -> f64 {
    let [a, b] = [a, b].map(|values| {
        let mean = sum(values) / values.len() as f64;
        values.iter().map(|value| value - mean).collect::<Vec<_>>()
    });
    dot(&a, &b) / (dot(&a, &a).sqrt() * dot(&b, &b).sqrt())
}

/// The worst finding of each subject and variable, with each subject heard before any is repeated.
pub(crate) fn spell_out(mut findings: Vec<Finding>) -> Vec<String> {
    findings.sort_by(|a, b| {
        (a.subject, a.variable).cmp(&(b.subject, b.variable)).then(b.excess.total_cmp(&a.excess))
    });
    findings.dedup_by_key(|finding| (finding.subject, finding.variable));
    // A wrong mean or sd distorts every finer score of its variable, which then says nothing new.
    let mut coarsest = HashMap::new();
    findings.retain(|finding| {
        finding
            .subject
            .fineness()
            .is_none_or(|fineness| fineness == *coarsest.entry(finding.variable).or_insert(fineness))
    });
    let mut ranked = Vec::new();
    for kind in
        findings.chunk_by_mut(|a, b| std::mem::discriminant(&a.subject) == std::mem::discriminant(&b.subject))
    {
        kind.sort_by(|a, b| b.excess.total_cmp(&a.excess));
        ranked.extend(kind.iter_mut().map(|finding| std::mem::take(&mut finding.text)).enumerate());
    }
    ranked.sort_by_key(|(rank, _)| rank / 2);
    let has_more = ranked.len() > MAX_REASONS;
    let mut reasons: Vec<_> = ranked.into_iter().take(MAX_REASONS).map(|(_, text)| text).collect();
    if let Some(last) = reasons.last_mut().filter(|_| has_more) {
        *last += "; more tests reject";
    }
    reasons
}
