//! From what the tests found to a status, its likely cause, and what to do next.

use super::extremes::Gap;
use super::finding::{Finding, Subject};
use super::outcome::{Cause, Detectable, Status, Verdict};
use super::posterior::{self, Tested};
use super::reasons::spell_out;
use super::{Evidence, chains, extremes, impossible, transition};
use crate::text::{count, significant};

/// The Pareto k of importance weights from which their means converge too slowly to be tested.
const MAX_PARETO_K: f64 = 0.5;

/// A verdict whose reasons are still bare facts.
pub(crate) struct Judgement {
    verdict: Verdict,
    /// Whether it is a fail that neither the starts nor the burn-in could explain.
    is_beyond_starts: bool,
    /// Whether it is a fail that a tail which the chains keep out of accounts for.
    has_gap: bool,
}

impl Judgement {
    /// Whether it is a fail that a right sampler could get from poor starts or too short a burn-in.
    pub fn may_be_of_the_starts(&self) -> bool {
        self.verdict.status == Status::Fail && !self.is_beyond_starts
    }

    /// Withdraws a fail that the same sampler does not get from many exact starts.
    ///
    /// `burn_in` is the one that was used, unless the run's own starts were exact. If the user chose
    /// the starts, and they are in modes that the chains cannot leave, the fail stands.
    pub fn in_view_of(self, control: &Self, burn_in: Option<usize>, starts_are_given: bool) -> Self {
        let is_stuck = control.verdict.cause == Some(Cause::StuckChains);
        if control.verdict.status == Status::Fail {
            return self;
        }
        if is_stuck && starts_are_given {
            return Self { verdict: Verdict { cause: Some(Cause::StuckChains), ..self.verdict }, ..self };
        }
        let (cause, advice) = match burn_in {
            _ if is_stuck && !self.has_gap => {
                (Cause::StuckChains, "its chains stay near their starts; it needs better moves".into())
            }
            _ if self.has_gap => (
                self.verdict.cause.unwrap_or(Cause::MissedRegion),
                "its moves seem valid, but do not reach the whole posterior; try other steps, or another \
                 parameterisation"
                    .into(),
            ),
            Some(sweeps) => (
                Cause::UnfinishedBurnIn,
                format!(
                    "a burn-in of {} sweeps seems too short; raise run.burn_in, or set run.init = \"stationary\"",
                    count(sweeps as f64)
                ),
            ),
            None => {
                (Cause::MissedRegion, "these chains have not covered the posterior; run more of them".into())
            }
        };
        let excuse = format!("the same sampler is not rejected from many exact starts, so {advice}");
        let facts = std::iter::once(excuse).chain(self.verdict.reasons.iter().take(2).cloned()).collect();
        self.verdict.because(Status::Inconclusive, cause, facts)
    }

    /// The verdict. It is no pass if something that was asked is `untested`, for that reason.
    pub fn into_verdict(self, untested: Option<String>) -> Verdict {
        if let Some(reason) = untested.filter(|_| self.verdict.status == Status::Pass) {
            return self.verdict.because(Status::Inconclusive, Cause::Untested, vec![reason]).verdict;
        }
        self.verdict.naming_its_cause()
    }
}

impl Detectable {
    /// That it falls short of a tolerance.
    pub(crate) fn beside(&self, tolerance: f64) -> String {
        format!("an error of {self} is ruled out, but the tolerance is {tolerance}")
    }

    /// The tolerance that it meets.
    pub(crate) fn as_it_is(&self) -> String {
        let step = libm::exp10(libm::log10(self.worst()).floor() - 1.0);
        let enough = significant((self.worst() / step).ceil() * step, 2);
        format!("as it is, it passes with verdict.tolerance = {enough}")
    }
}

impl From<Verdict> for Judgement {
    fn from(verdict: Verdict) -> Self {
        Self { verdict, is_beyond_starts: false, has_gap: false }
    }
}

impl Verdict {
    /// Adds the likely cause to the reasons.
    pub(crate) fn naming_its_cause(mut self) -> Self {
        // Each reason for a fail can stand alone; the others go on from the first.
        let named = if self.status == Status::Fail { usize::MAX } else { 1 };
        if let Some(cause) = self.cause {
            let reasons = self.reasons.iter_mut().take(named);
            reasons.for_each(|reason| *reason += &format!(" (likely cause: {cause})"));
        }
        self
    }

    /// A pass, until something is found.
    pub(super) fn passing(evidence: &Evidence) -> Self {
        Self {
            status: Status::Pass,
            reasons: Vec::new(),
            cause: None,
            alpha: evidence.alpha,
            tolerance: evidence.settings.tolerance,
            detectable: None,
            more_draws: None,
            tested_dependence: evidence.is_joint,
            tested_transitions: false,
        }
    }

    pub(super) fn because(self, status: Status, cause: Cause, reasons: Vec<String>) -> Judgement {
        Self { status, cause: Some(cause), reasons, ..self }.into()
    }
}

pub(super) fn conclude(evidence: &Evidence) -> Judgement {
    let mut verdict = Verdict::passing(evidence);
    let invalid = impossible::test(evidence);
    if !invalid.is_empty() {
        let judgement = verdict.because(Status::Fail, Cause::WrongCode, spell_out(invalid));
        return Judgement { is_beyond_starts: true, ..judgement };
    }
    if let Some(fact) = chains::swapped_axes(evidence) {
        return verdict.because(Status::Inconclusive, Cause::SwappedAxes, vec![fact]);
    }

    let (mut tested, steps) = rayon::join(|| posterior::test(evidence), || transition::test(evidence));
    let steps_are_right = evidence.innovations.is_some() && steps.as_ref().is_some_and(Vec::is_empty);
    (verdict.detectable, verdict.tested_transitions) = (tested.detectable, steps.is_some());
    let (mut findings, mut doubts) =
        (std::mem::take(&mut tested.findings), std::mem::take(&mut tested.doubts));
    if let Some(k) = evidence.weights.filter(|k| *k > MAX_PARETO_K && !findings.is_empty()) {
        let fact =
            format!("the weights are too uneven to test by: their Pareto k is {k:.2}; widen the proposal");
        let facts = std::iter::once(fact).chain(spell_out(findings)).collect();
        return verdict.because(Status::Inconclusive, Cause::MissedRegion, facts);
    }
    let tails = extremes::test(evidence, tested.is_mixed.then_some(tested.least_ess));
    let reach_is_sure = evidence.is_normal && !evidence.series.is_resampled;
    for finding in tails {
        let is_doubt = finding.subject == Subject::Reach && !reach_is_sure;
        if is_doubt { &mut doubts } else { &mut findings }.push(finding);
    }
    findings.extend(chains::copies(evidence).into_iter().chain(steps.into_iter().flatten()));
    let mut signs_of_sticking = Vec::new();
    match chains::frozen(evidence) {
        Some((finding, true)) => findings.push(finding),
        Some((finding, false)) => signs_of_sticking.push(finding.text),
        None => signs_of_sticking.extend(chains::stuck_apart(evidence)),
    }

    let gap = || (!reach_is_sure).then(|| extremes::gap(evidence)).flatten();
    // A gap comes first, since it accounts for the rest.
    let told = |gap: Option<Gap>, findings: Vec<Finding>| {
        let is_new = |finding: &Finding| gap.as_ref().is_none_or(|gap| gap.text != finding.text);
        let facts = spell_out(findings.into_iter().filter(is_new).collect());
        gap.map(|gap| gap.text).into_iter().chain(facts).collect::<Vec<_>>()
    };
    let with_divergences = |facts: Vec<String>| {
        let diverged = format!("{} draws diverged", count(evidence.divergences as f64));
        facts.into_iter().chain((evidence.divergences > 0).then_some(diverged)).collect()
    };
    if !findings.is_empty() {
        let any = |subjects: &[Subject]| findings.iter().any(|finding| subjects.contains(&finding.subject));
        let votes = |is_early| findings.iter().filter(|finding| finding.is_early == Some(is_early)).count();
        // A missing share of the posterior moves a score by a few times that share.
        let gap = gap().filter(|gap| tested.worst_score < 8.0 * gap.share && !any(&[Subject::Extreme]));
        let cause = match () {
            () if any(&[Subject::Copy, Subject::SharedNoise]) => Cause::SharedSeeds,
            () if !signs_of_sticking.is_empty() || any(&[Subject::Frozen]) => Cause::StuckChains,
            () if any(&[Subject::Step]) => Cause::WrongCode,
            () if steps_are_right || votes(true) > votes(false) => Cause::UnfinishedBurnIn,
            () if gap.is_some() => Cause::MissedRegion,
            () => Cause::WrongCode,
        };
        let is_beyond_starts =
            cause == Cause::SharedSeeds || (any(&[Subject::Step]) && evidence.innovations.is_some());
        findings.extend(doubts);
        let gap = gap.filter(|_| matches!(cause, Cause::MissedRegion | Cause::StuckChains));
        let has_gap = gap.is_some();
        let facts = [signs_of_sticking, told(gap, findings)].concat();
        return Judgement {
            is_beyond_starts,
            has_gap,
            ..verdict.because(Status::Fail, cause, with_divergences(facts))
        };
    }
    let is_expected = |doubt: &Finding| {
        doubt.subject == Subject::Sd && extremes::tails_explain_sd(evidence, doubt.variable, tested.least_ess)
    };
    let (cause, facts) = if !signs_of_sticking.is_empty() {
        (Cause::StuckChains, [signs_of_sticking, told(gap(), Vec::new())].concat())
    } else if !doubts.iter().all(is_expected) {
        (Cause::MissedRegion, told(gap(), doubts))
    } else if tested.detectable.is_some_and(|detectable| detectable.worst() <= verdict.tolerance) {
        return verdict.into();
    } else if evidence.slack.marginal.max(evidence.slack.joint) > verdict.tolerance / 2.0 {
        let fact = "the draws are rounded too coarsely for so narrow a posterior; save more digits, or rescale the model";
        (Cause::Untested, vec![fact.into()])
    } else {
        let (factor, facts) = shortfall(evidence, &tested);
        verdict.more_draws = Some(factor);
        // More draws would hardly enter a tail that so many effective ones have kept out of.
        let chance =
            |gap: &Gap| evidence.names.len() as f64 * libm::exp(-tested.least_ess * gap.missed_by_all);
        match gap().filter(|gap| chance(gap) < 0.03) {
            Some(gap) => (Cause::MissedRegion, [vec![gap.text], facts].concat()),
            None => (Cause::TooShort, facts),
        }
    };
    verdict.because(Status::Inconclusive, cause, with_divergences(facts))
}

/// How many times as many draws would settle a run that is too short, and what to tell its user.
fn shortfall(evidence: &Evidence, tested: &Tested) -> (f64, Vec<String>) {
    let (series, tolerance) = (&evidence.series, evidence.settings.tolerance);
    let illusion = if series.is_cut { series.batches.len() as f64 } else { 0.0 };
    let ess = (tested.least_ess - illusion).min(evidence.theory.least_ess()).max(series.independent as f64);
    // Few effective draws are held against a run, and that cost goes as it grows.
    let detected = tested.detectable.filter(|_| tested.is_mixed);
    let error = detected.map_or(8.0 / ess.sqrt(), |detectable| detectable.worst());
    let factor = (error / tolerance).powi(2).max(1.0) * 1.5;
    let draws = count((factor * evidence.running.layout.draws as f64).ceil());
    let advice = format!(
        "about {} times as many draws ({draws} a chain) or chains would settle it",
        significant(factor, 2)
    );
    let facts = match tested.detectable {
        Some(detectable) => {
            vec![detectable.beside(tolerance), format!("{advice}; {}", detectable.as_it_is())]
        }
        None => {
            vec![format!("about {} effective draws rule out only the grossest errors", count(ess)), advice]
        }
    };
    (factor, facts)
}
