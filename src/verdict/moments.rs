//! Tests of a variable's mean and variance on every draw. They are far sharper than the scores in a long
//! run, and see rare draws that bounded scores do not.

use super::Evidence;
use super::finding::{critical_t, critical_z, share};
use super::series::{MIN_ESS, running_batches};
use crate::diagnostics::{Sums, mean_of_batches};

/// The ESS from which a mean of squares is near enough to normal for a t-test.
const MIN_ESS_OF_SQUARES: f64 = 16_000.0;

/// A test of a mean, in sds, or of an sd, as a fraction.
pub(super) struct Moment {
    pub deviation: f64,
    pub error: f64,
    /// The deviation beyond which it rejects.
    pub limit: f64,
    /// Whether the test keeps its false-alarm rate. If not, it can only cast doubt.
    pub is_calibrated: bool,
}

/// The tests of variable `i`'s mean and sd, where they can be made.
pub(super) fn test(evidence: &Evidence, i: usize, is_mixed: bool) -> [Option<Moment>; 2] {
    let Some((mean, sd)) =
        evidence.posterior.mean(i).zip(evidence.posterior.sd(i)).filter(|(_, sd)| *sd > 0.0)
    else {
        return [None, None];
    };
    let (running, offset) = (evidence.running, (mean - evidence.running.centre[i]) / sd);
    let level = evidence.alpha * share::MOMENTS / (2 * evidence.names.len()) as f64;
    let (ess, is_plain) = (evidence.series.ess[i].unwrap_or(0.0), !evidence.series.is_resampled);
    let moment = |deviation: f64, error: f64, critical: f64, is_calibrated: bool| {
        // Antithetic chains can make a mean exact, but for its rounding.
        let error = error.max(evidence.count().recip());
        Moment { deviation, error, limit: critical * error + evidence.slack.marginal, is_calibrated }
    };
    let t_test = |of: &dyn Fn(Sums) -> f64, holds: &dyn Fn(f64) -> bool| {
        let (per_chain, count) = running_batches(running, evidence.series.ensemble);
        let batches = running.pooled(i, per_chain, evidence.series.ensemble);
        let (deviation, variance) = mean_of_batches(batches.map(|batch| (batch.count, of(batch))));
        let is_calibrated = is_plain && ess >= MIN_ESS_OF_SQUARES && (evidence.is_normal || holds(deviation));
        moment(deviation, variance.sqrt(), critical_t(level, count), is_calibrated)
    };
    let is_testable = is_mixed && ess >= MIN_ESS;
    let has_theory = evidence.theory.is_gaussian() && evidence.follows_one_sampler();
    let location = match evidence.theory.variables[i].ess_mean.filter(|_| has_theory) {
        Some(ess) => Some(moment(running.total(i).mean() / sd, ess.sqrt().recip(), critical_z(level), true)),
        None => is_testable.then(|| t_test(&|batch| batch.sum / sd - batch.count * offset, &|_| false)),
    };
    // A heavy tail makes squares look precisely too small, when a run has missed it, but never too large.
    let squares = |batch: Sums| {
        (batch.squares / (sd * sd) - 2.0 * offset * batch.sum / sd + batch.count * (offset * offset - 1.0))
            / 2.0
    };
    [location, is_testable.then(|| t_test(&squares, &|deviation| deviation > 0.0))]
}
