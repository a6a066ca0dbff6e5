//! What a set of summaries says is wrong, and what to try.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::ess;
use super::pareto::MAX_K;
use super::summary::Summary;
use crate::text::count;

/// The limits that Vehtari et al. (2021) recommend: an ESS of 100 for each of up to four chains.
const MAX_RHAT: f64 = 1.01;
const MIN_ESS_PER_CHAIN: usize = 100;
/// At least this many chains, of at most this many draws, are "many short chains".
const MANY_CHAINS: usize = 32;
const SHORT_CHAIN: usize = 1000;
/// Above this, half-chains hold fewer than about three effective draws, or are in different places.
/// Only nested R-hat can then clear them.
const MAX_SHORT_RHAT: f64 = 1.25;
/// The limit that Stan and ArviZ warn at.
pub(super) const MIN_E_BFMI: f64 = 0.3;
const NAMES_SHOWN: usize = 3;

/// A reason to distrust the draws. Its `Display` says what is wrong and what to try.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Warning {
    /// The chains are too short for an ESS.
    #[error(
        "ESS and MCSE need 12 draws a chain and R-hat needs 4, but there are only {draws}. Run longer chains to get them."
    )]
    TooFewDraws {
        /// The draws in each chain.
        draws: usize,
    },
    /// Some draws are NaN or infinite.
    #[error("Some draws of {0} are NaN, missing or infinite. Look for an overflow or a gap in the file.")]
    NonFinite(Affected),
    /// R-hat is infinite: the chains differ and do not move.
    #[error(
        "R-hat is infinite for {0}: the chains are stuck at different values. \
         Check that the sampler updates every variable."
    )]
    InfiniteRhat(Affected),
    /// R-hat is above 1.01.
    #[error(
        "R-hat is above {MAX_RHAT} for {0}: the chains have not mixed. \
         Run longer chains, drop a longer burn-in, or reparameterise. For many short chains, \
         use superchains and nested R-hat."
    )]
    HighRhat(Affected),
    /// R-hat is above 1.01 in many short chains, as it would be even if they had converged.
    #[error(
        "R-hat is above {MAX_RHAT} for {0}. With many short chains that is expected even after \
         convergence, and the estimated ESS runs low. Judge them by nested R-hat, which needs superchains."
    )]
    ShortChains(Affected),
    /// Nested R-hat is above its threshold.
    #[error(
        "Nested R-hat is above its threshold for {0}: the chains still remember their starts. \
         Drop a longer burn-in."
    )]
    HighNestedRhat(Affected),
    /// The bulk ESS, or one from batch means that is far lower, is below 100 a chain, or 400 in all.
    #[error("The bulk ESS is low for {0}, so means and medians are unreliable. Run longer chains.")]
    LowBulkEss(Affected),
    /// The tail ESS is below 100 a chain, or 400 in all.
    #[error("The tail ESS is low for {0}, so intervals are unreliable. Run longer chains.")]
    LowTailEss(Affected),
    /// The Pareto shape of a tail is above 0.7.
    #[error(
        "Pareto k is above {MAX_K} for {0}: a tail is so heavy that the mean, the sd and their MCSE \
         are unreliable. Report quantiles."
    )]
    HeavyTails(Affected),
    /// A few draws have too much of the importance weight.
    #[error(
        "{}: a few draws outweigh the rest, so the estimates and their ESS and MCSE are unreliable. \
         Use a proposal that is closer to the posterior, or has heavier tails.",
        unevenness(.ess, .pareto_k, .threshold)
    )]
    UnevenWeights {
        /// The ESS of the weights.
        ess: f64,
        /// Their Pareto shape, if it is above the threshold.
        pareto_k: Option<f64>,
        /// The greatest shape that is reliable.
        threshold: f64,
    },
    /// Many draws are copies of others far from them.
    #[error(
        "Only {} draws are different, and their copies lie far apart, where the usual ESS cannot see \
         them. If they were resampled, the ESS is at most {}. Give the draws from before the \
         resampling, with their weights.",
        count(*.distinct as f64), count(*.ess)
    )]
    Copies {
        /// How many different draws there are.
        distinct: usize,
        /// The most that they are worth.
        ess: f64,
    },
    /// NUTS stopped some trajectories at its limit.
    #[error(
        "{} of {} draws reached the maximum tree depth{}, which makes the sampler slow but not wrong. \
         Raise the limit, or reparameterise the model.",
        crate::text::count(*.count as f64), crate::text::count(*.total as f64),
        .limit.map_or(String::new(), |limit| format!(" of {limit}"))
    )]
    MaxTreeDepth {
        /// How many.
        count: usize,
        /// Of how many.
        total: usize,
        /// The limit on the depth, if it is known.
        limit: Option<usize>,
    },
    /// The E-BFMI of some chains is below 0.3.
    #[error(
        "E-BFMI is below {MIN_E_BFMI} in {chains} of the chains (at worst {worst:.3}): the sampler moves \
         slowly between energy levels, and may have missed the tails. Reparameterise the model."
    )]
    LowEBfmi {
        /// How many chains.
        chains: usize,
        /// The lowest.
        worst: f64,
    },
}

/// The variables that a warning is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Affected {
    /// How many there are.
    pub count: usize,
    /// The names of the worst few, worst first.
    pub names: Vec<String>,
    /// The statistic of the worst, if it is finite.
    pub worst: Option<f64>,
}

impl Warning {
    /// Whether the draws may be at fault. If not, the warning only explains a statistic.
    pub fn is_problem(&self) -> bool {
        match *self {
            Self::ShortChains(_) | Self::HeavyTails(_) | Self::MaxTreeDepth { .. } => false,
            Self::Copies { ess, .. } => ess < (4 * MIN_ESS_PER_CHAIN) as f64,
            _ => true,
        }
    }

    /// Whether it comes from the statistics of single variables, as those of [`warnings`] do.
    pub(crate) fn is_of_variables(&self) -> bool {
        use Warning::{Copies, LowEBfmi, MaxTreeDepth, UnevenWeights};
        !matches!(self, UnevenWeights { .. } | Copies { .. } | MaxTreeDepth { .. } | LowEBfmi { .. })
    }
}

/// At most one warning of each kind, for summaries of `chains` chains of `draws` draws.
pub fn warnings<'a>(
    summaries: impl IntoIterator<Item = &'a Summary>,
    chains: usize,
    draws: usize,
) -> Vec<Warning> {
    let summaries: Vec<_> = summaries.into_iter().collect();
    let affected = |sign: f64, statistic: &dyn Fn(&Summary) -> Option<f64>| {
        let mut found: Vec<_> = summaries.iter().filter_map(|s| Some((statistic(s)?, &s.name))).collect();
        found.sort_by(|a, b| (sign * b.0).total_cmp(&(sign * a.0)));
        let worst = Some(found.first()?.0).filter(|worst| worst.is_finite());
        let names = found.iter().take(NAMES_SHOWN).map(|&(_, name)| name.clone()).collect();
        Some(Affected { count: found.len(), names, worst })
    };
    let explained = |s: &&Summary| match s.rhat_nested.zip(s.rhat_nested_threshold) {
        Some((nested, threshold)) => nested <= threshold,
        None => rhat(s).is_none_or(|rhat| rhat <= MAX_SHORT_RHAT),
    };
    let short = chains >= MANY_CHAINS && draws <= SHORT_CHAIN && summaries.iter().all(explained);
    let low = |ess: &f64| *ess < (MIN_ESS_PER_CHAIN * chains.min(4)) as f64;
    let nested =
        |s: &Summary| s.rhat_nested.filter(|rhat| s.rhat_nested_threshold.is_some_and(|limit| *rhat > limit));
    let found = [
        (draws < ess::MIN_DRAWS).then_some(Warning::TooFewDraws { draws }),
        affected(1.0, &|s| s.mean.is_none().then_some(f64::INFINITY)).map(Warning::NonFinite),
        affected(1.0, &|s| rhat(s).filter(|rhat| rhat.is_infinite())).map(Warning::InfiniteRhat),
        affected(1.0, &|s| rhat(s).filter(|&rhat| rhat.is_finite() && rhat > MAX_RHAT))
            .map(|high| if short { Warning::ShortChains(high) } else { Warning::HighRhat(high) }),
        affected(1.0, &nested).map(Warning::HighNestedRhat),
        affected(-1.0, &|s| bulk_ess(s).filter(low)).map(Warning::LowBulkEss),
        affected(-1.0, &|s| s.ess_tail.filter(low)).map(Warning::LowTailEss),
        affected(1.0, &|s| s.pareto_k.filter(|k| *k > MAX_K)).map(Warning::HeavyTails),
    ];
    found.into_iter().flatten().collect()
}

/// The positions of the summaries, worst first: draws that are not finite, then R-hat above 1.01 from
/// the highest, then ESS from the lowest, and constants last.
pub fn worst_first<'a>(summaries: impl IntoIterator<Item = &'a Summary>) -> Vec<usize> {
    let key = |summary: &Summary| {
        let ess = [bulk_ess(summary), summary.ess_tail].into_iter().flatten().fold(f64::INFINITY, f64::min);
        (summary.mean.is_some(), rhat(summary).map_or(0.0, |rhat| rhat.max(MAX_RHAT)), ess)
    };
    let mut order: Vec<_> = summaries.into_iter().map(key).zip(0..).collect();
    order.sort_by(|(a, _), (b, _)| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)).then(a.2.total_cmp(&b.2)));
    order.into_iter().map(|(_, index)| index).collect()
}

/// Draws that were not stored have no ranks, so the basic statistics stand in.
fn rhat(summary: &Summary) -> Option<f64> {
    summary.rhat.or(summary.rhat_basic)
}

/// The safer of the usual ESS and that from batch means.
fn bulk_ess(summary: &Summary) -> Option<f64> {
    summary.ess_bulk.or(summary.ess_mean).map(|ess| ess.min(summary.ess_batch.unwrap_or(ess)))
}

impl fmt::Display for Affected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.names.join(", "))?;
        if self.count > self.names.len() {
            write!(f, " and {} more", self.count - self.names.len())?;
        }
        match self.worst {
            Some(worst) if worst >= 10.0 => write!(f, " (at worst {worst:.0})"),
            Some(worst) => write!(f, " (at worst {worst:.3})"),
            None => Ok(()),
        }
    }
}

fn unevenness(ess: &f64, pareto_k: &Option<f64>, threshold: &f64) -> String {
    match pareto_k {
        Some(k) => format!("Pareto k of the weights is {k:.2}, above {threshold:.2}"),
        None => format!("The ESS of the weights is only {ess:.1}"),
    }
}
