//! The verdict against reference draws, which have a Monte Carlo error of their own.
//!
//! Both sides are scored by their pooled ranks. The difference of two means of a score is then held to the
//! bound of one mean, with the ESS that the sides have together and Welch's (1947) degrees of freedom.

use super::conclusion::Judgement;
use super::finding::{Finding, POWER, Subject};
use super::outcome::{Cause, Detectable, Status, Verdict};
use super::posterior::{Bound, MAX_DESCRIBED, least_ess, usable_ess};
use super::reasons::{SHAPES, correlation, moment, spell_out, subject};
use super::scores::{self, Estimate, Score};
use super::{Case, Evidence, chains, impossible};
use crate::text::{count, on_scale, significant};

/// The shares of `alpha` of the scores for location, spread, shape and dependence.
const SHARES: [f64; 4] = [0.4, 0.2, 0.1, 0.3];

/// What R-hat and the like say against a reference.
pub(crate) struct Flaw {
    pub text: String,
    /// Whether it is so far from converged that a difference says nothing of the other draws.
    pub is_grave: bool,
}

/// One side's scores.
struct ScoredSide<'a> {
    evidence: Evidence<'a>,
    estimates: Vec<Estimate>,
    least_ess: f64,
}

impl<'a> ScoredSide<'a> {
    fn new(case: Case<'a>) -> Self {
        let evidence = Evidence::new(case);
        let estimates = scores::estimate(&evidence, &evidence.series.draws, &evidence.series.batches, true);
        Self { least_ess: least_ess(&evidence, &estimates), evidence, estimates }
    }

    /// The variance of the mean of score `k`, and its degrees of freedom.
    fn variance(&self, k: usize) -> (f64, f64) {
        let (mut estimate, series) = (self.estimates[k], &self.evidence.series);
        let mut least = series.independent as f64;
        // The product of two dependent ranks has a variance of its own, of up to 1.8.
        if estimate.score.is_product() {
            (estimate.ess, least) = (Some(estimate.variance.recip()), least / 1.8);
        }
        (
            usable_ess(&self.evidence, &estimate, self.least_ess).max(least).recip(),
            series.batches.len() as f64 - 1.0,
        )
    }
}

/// The place in [`SHARES`] of a score that is tested. Bins suit whole numbers, and polynomials the rest.
fn family(evidence: &Evidence, score: Score) -> Option<usize> {
    match score {
        Score::Marginal { variable, degree } => {
            evidence.posterior.is_discrete(variable).then_some(degree - 1)
        }
        Score::Conditional { variable, degree: degree @ ..=2 } => {
            (!evidence.posterior.is_discrete(variable)).then_some(degree - 1)
        }
        Score::Conditional { .. } => Some(2),
        Score::Product(..) => Some(3),
    }
}

/// Judges the first case against the second. Both are of one pooled posterior.
pub(crate) fn compare(cases: [Case; 2], flaw: Option<Flaw>) -> Judgement {
    let [ours, theirs] = cases;
    let sides: [ScoredSide; 2] = rayon::join(|| ScoredSide::new(ours), || ScoredSide::new(theirs)).into();
    let (evidence, estimates) = (&sides[0].evidence, &sides[0].estimates);
    let mut verdict = Verdict::passing(evidence);
    let mut invalid = impossible::test(evidence);
    invalid.extend((0..evidence.names.len()).filter_map(|i| other_constant(&sides, i)));
    if !invalid.is_empty() {
        return verdict.because(Status::Fail, Cause::WrongCode, spell_out(invalid));
    }

    let tested =
        Vec::from_iter((0..estimates.len()).filter_map(|k| Some((k, family(evidence, estimates[k].score)?))));
    let tests = [0, 1, 2, 3].map(|family| tested.iter().filter(|(_, of)| *of == family).count());
    let slack: f64 =
        sides.iter().map(|side| side.evidence.slack.marginal.max(side.evidence.slack.joint)).sum();
    // The worst detectable error in each family, and each side's variance in the worst of all.
    let (mut errors, mut limiting, mut rejected) = ([0.0f64; 4], (0.0, [1.0; 2]), Vec::new());
    let mut bounds = std::collections::HashMap::new();
    for (k, family) in tested {
        let (score, [(a, a_freedom), (b, b_freedom)]) =
            (estimates[k].score, sides.each_ref().map(|side| side.variance(k)));
        let freedom = ((a + b).powi(2) / (a * a / a_freedom + b * b / b_freedom)) as usize;
        let new_bound = || Bound::new(evidence.alpha * SHARES[family], tests[family], freedom + 1);
        let bound = bounds.entry((family, freedom)).or_insert_with(new_bound);
        // Independent chains need no estimate of their ESS.
        let sure = 1.0 / sides.iter().map(|side| 1.8 / side.evidence.series.independent as f64).sum::<f64>();
        let (Some(law), n) = (score.law(evidence.marginals), (bound.trust / (a + b)).max(sure)) else {
            continue;
        };
        let limit = law.critical(bound.rarity, n, true).max(law.critical(bound.rarity, n, false)) + slack;
        let error = score.error_at(limit + POWER * (a + b).sqrt());
        errors[family] = errors[family].max(error);
        if family != 2 && error > limiting.0 {
            limiting = (error, [a, b]);
        }
        let difference = estimates[k].mean - sides[1].estimates[k].mean;
        if difference.abs() > limit {
            rejected.push((difference.abs() / limit, score, difference));
        }
    }
    let correlation = (tests[3] > 0).then_some(errors[3]);
    let neighbours = scores::pair_reach(evidence.names.len());
    verdict.detectable = Some(Detectable { mean: errors[0], sd: errors[1], correlation, neighbours })
        .filter(|it| it.worst().is_finite());

    rejected.sort_by(|a, b| b.0.total_cmp(&a.0));
    let describe = |(excess, score, difference)| describe(&sides, score, difference, excess);
    let findings = spell_out(rejected.into_iter().take(MAX_DESCRIBED).map(describe).collect());
    let sticking = |side: &ScoredSide| {
        chains::frozen(&side.evidence)
            .map(|(finding, _)| finding.text)
            .or_else(|| chains::stuck_apart(&side.evidence))
    };
    let flaw = sticking(&sides[1]).map(|text| Flaw { text, is_grave: true }).or(flaw);
    let (status, cause, facts) = match (flaw, sticking(&sides[0])) {
        (Some(Flaw { text, is_grave }), _) if is_grave || findings.is_empty() => {
            let fact = format!("the reference has not converged, and needs more draws: {text}");
            (Status::Inconclusive, Cause::PoorReference, [vec![fact], findings].concat())
        }
        (_, Some(stuck)) if findings.is_empty() => (Status::Inconclusive, Cause::StuckChains, vec![stuck]),
        (_, Some(stuck)) => (Status::Fail, Cause::StuckChains, [vec![stuck], findings].concat()),
        _ if !findings.is_empty() => (Status::Fail, Cause::WrongCode, findings),
        _ if limiting.0 <= verdict.tolerance => return verdict.into(),
        _ => (Status::Inconclusive, Cause::TooShort, shortfall(&mut verdict, &sides, limiting)),
    };
    verdict.because(status, cause, facts)
}

/// A variable that has one value in every chain of a side, and another in every chain of the other.
fn other_constant(sides: &[ScoredSide; 2], i: usize) -> Option<Finding> {
    let constant = |side: &ScoredSide| {
        let (overall, draws) = (side.evidence.running.overall(i), side.evidence.running.layout.draws);
        (overall.least == overall.greatest && draws >= chains::LONG).then_some(overall.least)
    };
    let text = format!(
        "{}: always {}, reference always {}",
        sides[0].evidence.names[i],
        constant(&sides[0])?,
        constant(&sides[1])?
    );
    Some(Finding::new(Subject::Invalid, i, 1.0, text))
}

/// Says which side needs more draws. `variances` are theirs in the score with the largest detectable `error`.
fn shortfall(
    verdict: &mut Verdict,
    sides: &[ScoredSide; 2],
    (error, variances): (f64, [f64; 2]),
) -> Vec<String> {
    // Where nothing can be detected, the usual seven standard errors are a guide.
    let total = variances[0] + variances[1];
    let allowed = total * (verdict.tolerance / error.min(7.0 * total.sqrt())).min(1.0).powi(2) / 1.5;
    // Each side gets half of the variance that is allowed, and any that the other does not use.
    let factors = [0, 1].map(|k| variances[k] / (allowed - variances[1 - k].min(allowed / 2.0)));
    verdict.more_draws = Some(factors[0]).filter(|factor| *factor > 1.0);
    let needs = (0..2).filter(|&k| factors[k] > 1.0).map(|k| {
        let draws = count((factors[k] * sides[k].evidence.running.layout.draws as f64).ceil());
        let side = ["the draws need", "the reference needs"][k];
        format!("{side} about {} times as many ({draws} a chain)", significant(factors[k], 2))
    });
    let advice = needs.collect::<Vec<_>>().join(", and ");
    match verdict.detectable {
        Some(detectable) => {
            vec![detectable.beside(verdict.tolerance), format!("{advice}; {}", detectable.as_it_is())]
        }
        None => vec!["too few effective draws rule out only the grossest differences".into(), advice],
    }
}

fn describe(sides: &[ScoredSide; 2], score: Score, difference: f64, excess: f64) -> Finding {
    let (evidence, names) = (&sides[0].evidence, sides[0].evidence.names);
    let (i, degree) = match score {
        Score::Marginal { variable, degree } | Score::Conditional { variable, degree } => (variable, degree),
        Score::Product(a, b) => {
            let of = |side: &ScoredSide| {
                correlation(side.evidence.subset.variable(a), side.evidence.subset.variable(b))
            };
            let [ours, theirs] = sides.each_ref().map(of);
            let text = match (ours - theirs) / difference > 0.5 {
                true => format!("correlation {ours:.3}, reference {theirs:.3}"),
                false => format!("the mean product of their ranks differs by {difference:.3}"),
            };
            return Finding::new(
                Subject::Correlation(b),
                a,
                excess,
                format!("{} and {}: {text}", names[a], names[b]),
            );
        }
    };
    let ([ours, theirs], scale) =
        (sides.each_ref().map(|side| moment(&side.evidence, i, degree).0), evidence.marginals[i].scale);
    let text = match degree {
        1 | 2 if (ours - theirs) / scale / difference > 0.3 => {
            let [ours, theirs] =
                [ours, theirs].map(|value| on_scale(value, scale.min((ours - theirs).abs() * 10.0)));
            format!("{} {ours}, reference {theirs}", ["mean", "sd"][degree - 1])
        }
        _ => format!(
            "it is {} for the reference (scores {} apart)",
            SHAPES[degree - 1][usize::from(difference > 0.0)],
            significant(difference.abs(), 2)
        ),
    };
    Finding::new(
        if degree <= 2 { subject(degree) } else { Subject::Shape },
        i,
        excess,
        format!("{}: {text}", names[i]),
    )
}
