//! Draws and exact answers in, a judgement out.

mod chains;
mod extremes;
mod finding;
mod marginals;
mod outcome;
mod posterior;
mod scores;
mod transition;

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use finding::{Finding, Subject};
pub(crate) use marginals::{Marginal, marginals};
pub use outcome::{Cause, Detectable, Status, Verdict};
pub(crate) use transition::TESTED_LAGS;

use crate::diagnostics::Running;
use crate::draws::Draws;
use crate::driver::Pick;
use crate::error::{Result, ensure};
use crate::model::{Model, Posterior};
use crate::text::{count, significant};
use crate::theory::{Innovations, Theory};

/// The most findings that are spelt out.
const MAX_REASONS: usize = 6;

/// Values that a test can score in a few milliseconds.
const CHEAP: usize = 1 << 18;

/// How strict the verdict is.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct VerdictSettings {
    /// The false-alarm rate of the whole verdict.
    pub alpha: f64,
    /// To pass, the run must be able to detect an error this large.
    pub tolerance: f64,
}

impl Default for VerdictSettings {
    fn default() -> Self {
        Self { alpha: 0.001, tolerance: 0.1 }
    }
}

impl VerdictSettings {
    pub fn validate(&self) -> Result<()> {
        ensure!(
            (1e-12..1.0).contains(&self.alpha),
            "verdict.alpha",
            "must be at least 1e-12 and below 1, not {}",
            self.alpha
        );
        ensure!(self.tolerance > 0.0, "verdict.tolerance", "must be positive, not {}", self.tolerance);
        Ok(())
    }

    /// The draws that are scored: evenly spaced, and enough for the tolerance.
    pub fn subset(&self, chains: usize, draws: usize, variables: usize) -> Pick {
        // Stricter rates have larger critical values, and their square sets the draws that are needed.
        let strictness = (libm::log(1e-5 * self.alpha) / libm::log(1e-8)).max(1.0);
        let needed = 24_576.0 * strictness * (0.1 / self.tolerance).powi(2).max(1.0);
        let budget = (needed as usize).max(CHEAP / variables).min((1 << 26) / variables).max(64);
        let chains = chains.min(budget / draws.min(2));
        // An odd stride cannot fall in step with a chain that alternates.
        let stride = ((draws / budget.div_ceil(chains)).max(1) - 1) | 1;
        Pick { chains, draws: draws.div_ceil(stride), stride }
    }
}

/// The consecutive draws whose steps are tested.
pub(crate) fn window(chains: usize, draws: usize, variables: usize) -> Pick {
    let chains = chains.min((CHEAP / (16 * variables)).max(4));
    Pick { chains, draws: draws.min(CHEAP / (chains * variables)), stride: 1 }
}

/// All that a verdict rests on.
pub(crate) struct Case<'a> {
    pub model: &'a dyn Model,
    pub marginals: &'a [Marginal],
    /// What the declared sampler would do; unknown if none is declared.
    pub theory: &'a Theory,
    pub innovations: Option<&'a Innovations>,
    pub settings: VerdictSettings,
    pub seed: u64,
    pub burn_in_by_rule: bool,
    pub running: &'a Running,
    pub subset: &'a Draws,
    pub window: Option<&'a Draws>,
}

/// A case, with what every test derives from it.
struct Evidence<'a> {
    case: Case<'a>,
    posterior: &'a dyn Posterior,
    names: &'a [String],
    alpha: f64,
    is_normal: bool,
    is_joint: bool,
    /// The most that rounding draws to floats can move a score.
    slack: f64,
}

impl<'a> std::ops::Deref for Evidence<'a> {
    type Target = Case<'a>;

    fn deref(&self) -> &Case<'a> {
        &self.case
    }
}

impl Evidence<'_> {
    fn count(&self) -> f64 {
        self.running.layout.chains as f64 * self.running.layout.draws as f64
    }

    fn estimate(&self, draws: &Draws) -> Vec<scores::Estimate> {
        scores::estimate(draws, self.model, self.marginals, self.is_joint, self.seed)
    }

    /// The ESS of all of a variable's draws, from the batches that the tests use.
    fn batch_ess(&self, variable: usize) -> f64 {
        self.running.batch_ess(
            variable,
            scores::batches_per_chain(self.running.layout.chains).min(self.running.finest()),
        )
    }
}

pub(crate) fn judge(case: Case) -> Verdict {
    let (posterior, VerdictSettings { alpha, tolerance }) = (case.model.posterior(), case.settings);
    let evidence = Evidence {
        posterior,
        names: case.subset.names(),
        alpha,
        is_normal: case.model.as_gaussian().is_some(),
        is_joint: scores::has_uniforms(posterior, case.marginals),
        slack: case.marginals.iter().map(|marginal| marginal.coarseness.powi(2) / 4.0).fold(0.0, f64::max),
        case,
    };
    let mut verdict = Verdict {
        status: Status::Pass,
        reasons: Vec::new(),
        cause: None,
        alpha,
        tolerance,
        detectable: None,
        more_draws: None,
        tested_dependence: evidence.is_joint,
        tested_transitions: false,
    };
    let invalid = extremes::invalid(&evidence);
    if !invalid.is_empty() {
        return verdict.because(Status::Fail, Cause::WrongCode, spell_out(invalid));
    }

    let (tested, steps) = rayon::join(|| posterior::test(&evidence), || transition::test(&evidence));
    let (frozen, stuck) = (chains::frozen(&evidence), chains::stuck_apart(&evidence));
    let steps_are_right = evidence.innovations.is_some() && steps.as_ref().is_some_and(Vec::is_empty);
    (verdict.detectable, verdict.tested_transitions) = (tested.detectable, steps.is_some());
    let mut findings = tested.findings;
    let mut doubts = tested.doubts;
    for finding in extremes::test(&evidence, tested.detectable.map(|_| tested.least_ess)) {
        if finding.subject == Subject::Reach && !evidence.is_normal {
            doubts.push(finding)
        } else {
            findings.push(finding)
        }
    }
    findings.extend(chains::copies(&evidence).into_iter().chain(steps.into_iter().flatten()));
    let mut signs_of_sticking = Vec::from_iter(stuck);
    match frozen {
        Some((finding, true)) => findings.push(finding),
        Some((finding, false)) => signs_of_sticking.push(finding.text),
        None => {}
    }

    if !findings.is_empty() {
        // Chains that are each worth about one draw may need far more than a rule's burn-in.
        let layout = &evidence.running.layout;
        let is_slow =
            evidence.burn_in_by_rule && layout.draws >= 10 && tested.least_ess < 3.0 * layout.chains as f64;
        let cause = likely_cause(&findings, !signs_of_sticking.is_empty(), steps_are_right || is_slow);
        findings.extend(doubts);
        return verdict.because(
            Status::Fail,
            cause,
            signs_of_sticking.into_iter().chain(spell_out(findings)).collect(),
        );
    }
    if !signs_of_sticking.is_empty() {
        return verdict.because(Status::Inconclusive, Cause::StuckChains, signs_of_sticking);
    }
    if !doubts.is_empty() {
        return verdict.because(Status::Inconclusive, Cause::MissedRegion, spell_out(doubts));
    }
    let (error, shortfall) = match tested.detectable {
        Some(detectable) if detectable.worst() <= tolerance => return verdict,
        Some(detectable) => (
            detectable.worst(),
            format!("only an error of {detectable} would be detected, against a tolerance of {tolerance}"),
        ),
        None => {
            let ess = tested.least_ess.min(evidence.theory.least_ess()).max(1.0);
            (
                8.0 / ess.sqrt(),
                format!("about {} effective draws in so few chains are too few to test", count(ess)),
            )
        }
    };
    let factor = (error / tolerance).powi(2).max(1.0) * 1.5;
    let draws = count((factor * evidence.running.layout.draws as f64).ceil());
    verdict.more_draws = Some(factor);
    let advice = format!(
        "{shortfall}; about {} times as many draws ({draws} a chain) or chains should do",
        significant(factor, 2)
    );
    verdict.because(Status::Inconclusive, Cause::TooShort, vec![advice])
}

fn likely_cause(findings: &[Finding], is_stuck: bool, code_is_cleared: bool) -> Cause {
    let any = |subjects: &[Subject]| findings.iter().any(|finding| subjects.contains(&finding.subject));
    let votes = |is_early: bool| findings.iter().filter(|finding| finding.is_early == Some(is_early)).count();
    if any(&[Subject::Copy, Subject::SharedNoise]) {
        Cause::SharedSeeds
    } else if is_stuck || any(&[Subject::Frozen]) {
        Cause::StuckChains
    } else if !any(&[Subject::Step]) && (code_is_cleared || votes(true) > votes(false)) {
        Cause::UnfinishedBurnIn
    } else {
        Cause::WrongCode
    }
}

/// The worst finding of each subject and variable, with each subject heard before any is repeated.
fn spell_out(mut findings: Vec<Finding>) -> Vec<String> {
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
    let more = ranked.len().saturating_sub(MAX_REASONS);
    let mut reasons: Vec<_> = ranked.into_iter().take(MAX_REASONS).map(|(_, text)| text).collect();
    if let Some(last) = reasons.last_mut().filter(|_| more > 0) {
        *last += &format!("; {more} more tests reject");
    }
    reasons
}

impl Verdict {
    /// Keeps back a pass, because something that was asked could not be tested.
    pub(crate) fn withhold(&mut self, reason: String) {
        if self.status == Status::Pass {
            (self.status, self.cause) = (Status::Inconclusive, Some(Cause::Untested));
            self.reasons.push(reason);
        }
    }

    fn because(self, status: Status, cause: Cause, facts: Vec<String>) -> Self {
        let reasons = facts.into_iter().map(|fact| format!("{fact} (likely cause: {cause})")).collect();
        Self { status, cause: Some(cause), reasons, ..self }
    }
}
