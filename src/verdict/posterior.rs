//! The posterior test: are the location, spread, shape and dependence of the draws right?

use super::finding::{Finding, POWER, critical_t, share};
use super::outcome::Detectable;
use super::scores::{self, Estimate, Score};
use super::series::{MIN_BATCHES, MIN_ESS, batches};
use super::{Evidence, moments, reasons};
use crate::draws::Draws;

/// The most rejected scores, of single variables and of pairs, that are put into words.
pub(super) const MAX_DESCRIBED: usize = 64;

pub(super) struct Tested {
    pub findings: Vec<Finding>,
    /// What stands in the way of a pass, although no test can reject it.
    pub doubts: Vec<Finding>,
    /// `None` if no error would surely have been detected.
    pub detectable: Option<Detectable>,
    /// The least ESS of any variable or score.
    pub least_ess: f64,
    /// Whether the chains are many or quick enough for means of batches to be near normal and independent.
    pub is_mixed: bool,
    /// The size of the largest score that was rejected.
    pub worst_score: f64,
}

/// How far the means of a family of scores may stray.
pub(super) struct Bound {
    tests: usize,
    /// Minus the log of the chance for each side of each score.
    pub rarity: f64,
    /// The share of an estimated ESS that is trusted, given how few batches it rests on.
    pub trust: f64,
}

impl Bound {
    pub fn new(level: f64, tests: usize, batches: usize) -> Self {
        let level = level / tests.max(1) as f64;
        let rarity = -libm::log(level / 2.0);
        Self { tests, rarity, trust: 2.0 * rarity / critical_t(level, batches).powi(2) }
    }
}

pub(super) fn test(evidence: &Evidence) -> Tested {
    let (series, marginals) = (&evidence.series, evidence.marginals);
    let estimates = scores::estimate(evidence, &series.draws, &series.batches, evidence.is_joint);
    let least_ess = least_ess(evidence, &estimates);
    let products = estimates.iter().filter(|estimate| estimate.score.is_product()).count();
    let bounds = [(share::SCORES, estimates.len() - products), (share::PAIRS, products)]
        .map(|(share, tests)| Bound::new(evidence.alpha * share, tests, series.batches.len()));

    // For each variable, the detectable errors in its mean and sd; and the worst score of any pair.
    let (mut marginal, mut correlation) = (vec![[0.0; 2]; evidence.names.len()], None::<f64>);
    let mut rejected = [Vec::new(), Vec::new()];
    for (k, estimate) in estimates.iter().enumerate() {
        let Estimate { score, mean, .. } = *estimate;
        let (Some(law), family) = (score.law(marginals), usize::from(score.is_product())) else { continue };
        let (bound, mut ess) = (&bounds[family], usable_ess(evidence, estimate, least_ess));
        // The higher polynomials weigh the tails, so a chain that is slow to reach a neck makes them look quick.
        if let Score::Conditional { degree: degree @ 3.., .. } = score
            && !evidence.is_normal
        {
            let lower = estimates[k + 1 - degree..][..2].iter();
            ess = lower.map(|lower| usable_ess(evidence, lower, least_ess)).fold(ess, f64::min);
        }
        let slack = if score.is_marginal() { evidence.slack.marginal } else { evidence.slack.joint };
        let independent = series.independent as f64;
        let [below, above] = [false, true].map(|is_above| {
            let trusted = ess * bound.trust / skew_allowance(evidence, estimate, bound, is_above);
            law.critical(bound.rarity, trusted.max(independent), is_above) + slack
        });
        let margin = POWER / ess.max(independent).sqrt();
        match score {
            Score::Marginal { variable, degree } => {
                let errors = [-below - margin, above + margin].map(|mean| score.error_at(mean).abs());
                marginal[variable][degree - 1] = errors[0].max(errors[1]);
            }
            Score::Product(..) => {
                correlation = Some(correlation.unwrap_or(0.0).max(below.max(above) + margin))
            }
            Score::Conditional { .. } => {}
        }
        let excess = if mean > 0.0 { mean / above } else { -mean / below };
        if excess > 1.0 {
            rejected[family].push((excess, k));
        }
    }

    let worst_score = rejected.iter().flatten().map(|&(_, k)| estimates[k].mean.abs()).fold(0.0, f64::max);
    let (mut findings, mut late) = (Vec::new(), None);
    for mut rejected in rejected {
        rejected.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (excess, k) in rejected.into_iter().take(MAX_DESCRIBED) {
            let late = late.get_or_insert_with(|| late_estimates(evidence));
            // The halves must differ by more than chance, or a fault that is only just seen would often seem early.
            let Estimate { mean, ess, .. } = estimates[k];
            let is_early = |late: f64| {
                late / mean < 0.5 && (mean - late).abs() * ess.unwrap_or(f64::INFINITY).sqrt() > 3.0
            };
            let is_early = late.as_ref().map(|late| is_early(late[k].mean));
            findings.push(Finding { is_early, ..reasons::of_score(evidence, &estimates[k], excess) });
        }
    }

    let is_mixed = series.independent >= MIN_BATCHES || least_ess >= MIN_ESS;
    let (mut doubts, mut of_moments, mut lost_variance) = (Vec::new(), Vec::new(), 0.0f64);
    for (i, detectable) in marginal.iter_mut().enumerate() {
        for (k, moment) in moments::test(evidence, i, is_mixed).into_iter().enumerate() {
            let Some(moment) = moment else { continue };
            if evidence.is_normal && moment.is_calibrated {
                detectable[k] = detectable[k].min(moment.limit + POWER * moment.error);
            }
            let (size, is_calibrated) = (moment.deviation.abs(), moment.is_calibrated);
            if size > moment.limit && (is_calibrated || size > evidence.settings.tolerance / 2.0) {
                let list = if is_calibrated { &mut of_moments } else { &mut doubts };
                lost_variance =
                    lost_variance.max(if k == 1 && !is_calibrated { -moment.deviation } else { 0.0 });
                list.push(reasons::of_moment(evidence, i, k + 1, moment.deviation, size / moment.limit));
            }
        }
    }

    // Rare long excursions into a heavy tail hold a little of each score, and much of a variance. A right
    // run that has had too few of them cannot know it from its own spread.
    if worst_score < evidence.settings.tolerance.min(lost_variance / 3.0) {
        doubts.append(&mut findings);
    }
    findings.append(&mut of_moments);

    let worst = |k: usize| marginal.iter().map(|errors| errors[k]).fold(0.0, f64::max);
    let detectable = Detectable {
        mean: worst(0),
        sd: worst(1),
        correlation: correlation.map(|mean| Score::Product(0, 1).error_at(mean)),
        neighbours: correlation.and(scores::pair_reach(evidence.names.len())),
    };
    let detectable = Some(detectable).filter(|detectable| detectable.worst().is_finite());
    Tested { findings, doubts, detectable, least_ess, is_mixed, worst_score }
}

/// Scores count too, since a heavy-tailed variable can hide slow mixing near zero.
pub(super) fn least_ess(evidence: &Evidence, estimates: &[Estimate]) -> f64 {
    let of_variable = |i: usize| match evidence.series.ess[i] {
        Some(ess) if !ess.is_nan() => ess,
        Some(_) if !evidence.posterior.is_discrete(i) => 0.0,
        _ => f64::INFINITY,
    };
    let is_low_degree = |estimate: &&Estimate| {
        !matches!(estimate.score, Score::Conditional { degree: 3.., .. } | Score::Product(..))
    };
    let of_scores = estimates.iter().filter(is_low_degree).filter_map(|estimate| estimate.ess);
    (0..evidence.names.len()).map(of_variable).chain(of_scores).fold(evidence.count(), f64::min)
}

/// A score's ESS, less what may be an illusion.
///
/// A chain that is cut into `B` batches seems worth `B` draws even if it has hardly moved. And while any
/// one quantity is nearly that slow, others that seem quick may rest on it.
pub(super) fn usable_ess(evidence: &Evidence, estimate: &Estimate, least_ess: f64) -> f64 {
    let is_discrete = matches!(estimate.score, Score::Marginal { variable, .. } if evidence.posterior.is_discrete(variable));
    // A discrete score may not vary because a rare value is slow to come.
    let ess = estimate.ess.unwrap_or(if is_discrete { 0.0 } else { least_ess });
    let batches = evidence.series.batches.len() as f64;
    match evidence.series.is_cut {
        true => ess.min(least_ess * least_ess / batches) * (1.0 - batches / least_ess).max(0.0),
        false => ess,
    }
}

/// The factor on the variance that allows for skewed batch means, as rare long excursions make them.
///
/// A run with fewer excursions than usual looks both shifted and precise. The first term of the Edgeworth
/// series of a t-statistic (Johnson 1978) says by how much, on the side away from the excursions.
fn skew_allowance(evidence: &Evidence, estimate: &Estimate, bound: &Bound, is_above: bool) -> f64 {
    let batches = evidence.series.batches.len() as f64;
    let away = if is_above { -estimate.skewness } else { estimate.skewness };
    // Each further score is a further chance of a skewness that is only luck.
    let by_luck = (2.0 * libm::log(10.0 * bound.tests as f64) * 6.0 / batches).sqrt();
    let beyond_chance = if evidence.is_normal { 0.0 } else { (away - by_luck).max(0.0) };
    (1.0 + 2.0 * beyond_chance * (2.0 * bound.rarity / batches).sqrt()).powi(2)
}

/// The scores of the second half of each chain.
fn late_estimates(evidence: &Evidence) -> Option<Vec<Estimate>> {
    let (chains, draws) = (evidence.subset.chains(), evidence.subset.draws());
    let rows = Vec::from_iter((0..chains * draws).filter(|row| row % draws >= draws.div_ceil(2)));
    let late: Draws = (draws > 1).then(|| evidence.subset.select(&rows, chains))?;
    let batches = batches(late.chains(), late.draws(), MIN_BATCHES);
    Some(scores::estimate(evidence, &late, &batches, evidence.is_joint))
}
