//! The posterior test: are the location, spread, shape and dependence of the draws right?

use super::Evidence;
use super::finding::{Finding, POWER, Subject, critical_t, critical_z, share};
use super::outcome::Detectable;
use super::scores::{self, Estimate, MIN_BATCHES, Score, batches_per_chain};
use crate::diagnostics::{Sums, mean_of_batches};
use crate::draws::Draws;
use crate::numeric::linalg::{dot, sum};
use crate::text::{on_scale, significant};

/// The ESS below which batches within a chain cannot be taken as independent.
const MIN_ESS: f64 = 400.0;

/// The ESS from which a mean of squares is near enough to normal for a t-test.
const MIN_ESS_OF_SQUARES: f64 = 16_000.0;

pub(super) struct Tested {
    pub findings: Vec<Finding>,
    /// What stands in the way of a pass, although no test can reject it.
    pub doubts: Vec<Finding>,
    /// `None` if the chains are too few and too slow for the standard errors to be trusted.
    pub detectable: Option<Detectable>,
    /// The least ESS of any variable or score.
    pub least_ess: f64,
}

pub(super) fn test(evidence: &Evidence) -> Tested {
    let estimates = evidence.estimate(evidence.subset);
    let least_ess = least_ess(evidence, &estimates);
    let is_trusted = evidence.subset.chains() >= MIN_BATCHES || least_ess >= MIN_ESS;
    let mut findings = Vec::new();
    // For each variable, the detectable errors in its mean and sd; and the worst in any correlation.
    let (mut marginal, mut correlation) = (vec![[0.0; 2]; evidence.names.len()], None::<f64>);

    if is_trusted {
        let batches = scores::batches(evidence.subset.chains(), evidence.subset.draws()).len();
        let critical = critical_t(evidence.alpha * share::SCORES / estimates.len().max(1) as f64, batches);
        let mut late = None;
        for (k, estimate) in estimates.iter().enumerate() {
            let detectable =
                ((critical + POWER) * estimate.error + evidence.slack) / estimate.score.sensitivity();
            match estimate.score {
                Score::Marginal { variable, degree } => marginal[variable][degree - 1] = detectable,
                Score::Product(..) => correlation = Some(correlation.unwrap_or(0.0).max(detectable)),
                Score::Conditional { .. } => {}
            }
            let excess = estimate.mean.abs() / (critical * estimate.error + evidence.slack);
            if excess > 1.0 {
                let late = late.get_or_insert_with(|| {
                    second_halves(evidence.subset).map(|late| evidence.estimate(&late))
                });
                let is_early = late.as_ref().map(|late| late[k].mean / estimate.mean < 0.5);
                findings.push(Finding { is_early, ..describe(evidence, estimate, excess) });
            }
        }
    }
    let mut doubts = Vec::new();
    for (i, detectable) in marginal.iter_mut().enumerate() {
        for (k, test) in moments(evidence, i, is_trusted).into_iter().enumerate() {
            let Some(Moment { deviation, error, critical, is_calibrated }) = test else { continue };
            if evidence.is_normal && is_calibrated {
                detectable[k] = detectable[k].min((critical + POWER) * error + evidence.slack);
            }
            let excess = deviation.abs() / (critical * error + evidence.slack);
            if excess > 1.0 && (is_calibrated || deviation.abs() > evidence.settings.tolerance / 2.0) {
                let list = if is_calibrated { &mut findings } else { &mut doubts };
                list.push(describe_marginal(evidence, i, k + 1, deviation, excess));
            }
        }
    }
    let worst = |k: usize| marginal.iter().map(|errors| errors[k]).fold(0.0, f64::max);
    Tested {
        findings,
        doubts,
        detectable: is_trusted.then(|| Detectable { mean: worst(0), sd: worst(1), correlation }),
        least_ess,
    }
}

/// Scores count too, since a heavy-tailed variable can hide slow mixing near zero.
fn least_ess(evidence: &Evidence, estimates: &[Estimate]) -> f64 {
    let of_variable = |i: usize| match evidence.batch_ess(i) {
        ess if !ess.is_nan() => ess,
        _ if evidence.posterior.is_discrete(i) => f64::INFINITY,
        _ => 0.0,
    };
    let is_low_degree =
        |estimate: &&Estimate| !matches!(estimate.score, Score::Conditional { degree: 3.., .. });
    let of_scores = estimates.iter().filter(is_low_degree).filter_map(|estimate| estimate.ess);
    (0..evidence.names.len()).map(of_variable).chain(of_scores).fold(evidence.count(), f64::min)
}

/// A test of a mean, in sds, or of an sd, as a fraction.
struct Moment {
    deviation: f64,
    error: f64,
    critical: f64,
    /// Whether the test keeps its false-alarm rate. If not, it can only cast doubt.
    is_calibrated: bool,
}

/// Tests a variable's mean and variance on every draw. That is far sharper than the subset in a long
/// run, and sees rare draws that bounded scores do not.
fn moments(evidence: &Evidence, i: usize, is_trusted: bool) -> [Option<Moment>; 2] {
    let Some((mean, sd)) =
        evidence.posterior.mean(i).zip(evidence.posterior.sd(i)).filter(|(_, sd)| *sd > 0.0)
    else {
        return [None, None];
    };
    let (running, offset) = (evidence.running, (mean - evidence.running.centre[i]) / sd);
    let level = evidence.alpha * share::MOMENTS / (2 * evidence.names.len()) as f64;
    let per_chain = batches_per_chain(running.layout.chains).min(running.finest());
    let ess = evidence.batch_ess(i);
    let t_test = |of: &dyn Fn(Sums) -> f64, holds: &dyn Fn(f64) -> bool| {
        let (deviation, variance) =
            mean_of_batches(running.batches(i, per_chain).map(|batch| (batch.count, of(batch))));
        let is_calibrated = ess >= MIN_ESS_OF_SQUARES && (evidence.is_normal || holds(deviation));
        Moment {
            deviation,
            error: variance.sqrt(),
            critical: critical_t(level, running.layout.chains * per_chain),
            is_calibrated,
        }
    };
    let is_testable = is_trusted && ess >= MIN_ESS;
    let location = match evidence.theory.variables[i].ess_mean.filter(|_| evidence.theory.is_gaussian()) {
        Some(ess) => Some(Moment {
            deviation: running.total(i).mean() / sd,
            error: ess.sqrt().recip(),
            critical: critical_z(level),
            is_calibrated: true,
        }),
        None => is_testable.then(|| t_test(&|batch| batch.sum / sd - batch.count * offset, &|_| false)),
    };
    // A heavy tail makes squares look precisely too small, when a run has missed it, but never too large.
    let squares = |batch: Sums| {
        (batch.squares / (sd * sd) - 2.0 * offset * batch.sum / sd + batch.count * (offset * offset - 1.0))
            / 2.0
    };
    [location, is_testable.then(|| t_test(&squares, &|deviation| deviation > 0.0))]
}

fn second_halves(draws: &Draws) -> Option<Draws> {
    let late = |i: usize| {
        draws.variable(i).chunks(draws.draws()).flat_map(|chain| &chain[chain.len().div_ceil(2)..])
    };
    Draws::new(
        draws.names().to_vec(),
        draws.chains(),
        (0..draws.names().len()).flat_map(late).copied().collect(),
    )
    .ok()
}

fn describe(evidence: &Evidence, estimate: &Estimate, excess: f64) -> Finding {
    let (names, size) = (evidence.names, estimate.mean / estimate.score.sensitivity());
    match estimate.score {
        Score::Marginal { variable, degree } => describe_marginal(evidence, variable, degree, size, excess),
        Score::Conditional { variable, degree } => {
            let fault = [
                ["too low", "too high"],
                ["too narrow", "too wide"],
                ["skewed too far to the left", "skewed too far to the right"],
                ["too light in the tails", "too heavy in the tails"],
            ][degree - 1][usize::from(size > 0.0)];
            let (name, mean, error) =
                (&names[variable], significant(estimate.mean, 2), significant(estimate.error, 1));
            let text =
                format!("{name}: given other variables, it is {fault} (score {mean} +- {error}, exact 0)");
            Finding::new(
                if degree <= 2 { Subject::Conditional } else { Subject::Shape },
                variable,
                excess,
                text,
            )
        }
        Score::Product(a, b) => {
            let seen = correlation(evidence.subset.variable(a), evidence.subset.variable(b));
            let text = match evidence.posterior.correlation(a, b).filter(|exact| (seen - exact).abs() > 0.005)
            {
                Some(exact) => format!("correlation {seen:.3}, exact {exact:.3}"),
                None => format!("correlation {size:.3} once whitened, exact 0"),
            };
            Finding::new(Subject::Correlation(b), a, excess, format!("{} and {}: {text}", names[a], names[b]))
        }
    }
}

fn describe_marginal(evidence: &Evidence, i: usize, degree: usize, size: f64, excess: f64) -> Finding {
    let (total, scale) = (evidence.running.total(i), evidence.marginals[i].scale);
    let (subject, word, seen, exact, faults) = match degree {
        1 => (
            Subject::Mean,
            "mean",
            evidence.running.centre[i] + total.mean(),
            evidence.posterior.mean(i),
            ["low", "high"],
        ),
        _ => (Subject::Sd, "sd", total.variance().sqrt(), evidence.posterior.sd(i), ["narrow", "wide"]),
    };
    let shown = |value: f64| on_scale(value, scale * size.abs().clamp(0.01, 0.1) * 10.0);
    let text = match exact.filter(|exact| (seen - exact) * size > 0.0) {
        Some(exact) => format!("{word} {}, exact {}", shown(seen), shown(exact)),
        None => format!(
            "most draws are too {} (score {}, exact 0)",
            faults[usize::from(size > 0.0)],
            significant(size, 2)
        ),
    };
    Finding::new(subject, i, excess, format!("{}: {text}", evidence.names[i]))
}

fn correlation(a: &[f64], b: &[f64]) -> f64 {
    let [a, b] = [a, b].map(|values| {
        let mean = sum(values) / values.len() as f64;
        values.iter().map(|value| value - mean).collect::<Vec<_>>()
    });
    dot(&a, &b) / (dot(&a, &a).sqrt() * dot(&b, &b).sqrt())
}
