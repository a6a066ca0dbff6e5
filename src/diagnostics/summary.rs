//! The statistics of one variable, and the reasons why some have no value.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The statistics of one variable. `None` is undefined, with the reason in [`Summary::undefined`].
///
/// With weights, the R-hats, Geweke's z and the autocorrelation are those of the unweighted chains.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// The name of the variable.
    pub name: String,
    /// The mean of all draws.
    pub mean: Option<f64>,
    /// Their standard deviation.
    pub sd: Option<f64>,
    /// The 5% quantile.
    pub q5: Option<f64>,
    /// The median.
    pub median: Option<f64>,
    /// The 95% quantile.
    pub q95: Option<f64>,
    /// The larger of the rank-normalised and the folded split R-hat. Infinite if every chain is stuck.
    pub rhat: Option<f64>,
    /// Split R-hat of the draws as they are.
    pub rhat_basic: Option<f64>,
    /// The effective sample size (ESS) of the rank-normalised draws.
    pub ess_bulk: Option<f64>,
    /// The smaller ESS of the 5% and 95% quantiles.
    pub ess_tail: Option<f64>,
    /// The ESS of the mean.
    pub ess_mean: Option<f64>,
    /// The ESS of the centred squares.
    pub ess_sd: Option<f64>,
    /// The Monte Carlo standard error of the mean.
    pub mcse_mean: Option<f64>,
    /// The Monte Carlo standard error of the standard deviation.
    pub mcse_sd: Option<f64>,
    /// The ESS of the mean by batch means, only if it is far from `ess_mean`. It is then the one to trust.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ess_batch: Option<f64>,
    /// The ESS of the 5% quantile, if tails were asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ess_q5: Option<f64>,
    /// The same of the median.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ess_median: Option<f64>,
    /// The same of the 95% quantile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ess_q95: Option<f64>,
    /// The Monte Carlo standard error of the 5% quantile, if tails were asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mcse_q5: Option<f64>,
    /// The same of the median.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mcse_median: Option<f64>,
    /// The same of the 95% quantile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mcse_q95: Option<f64>,
    /// The Pareto shape of the heavier tail, if tails were asked for. Only moments below 1 / k exist.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pareto_k: Option<f64>,
    /// The highest-density interval, if asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hdi: Option<Interval>,
    /// Geweke's z of the chain where it is furthest from zero, if asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub geweke_z: Option<f64>,
    /// Nested R-hat, if there are superchains.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rhat_nested: Option<f64>,
    /// The value that nested R-hat stays under when the chains have forgotten their starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rhat_nested_threshold: Option<f64>,
    /// The further quantiles asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub quantiles: Vec<Quantile>,
    /// The autocorrelation about the mean of all draws, from lag 0.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub acf: Vec<f64>,
    /// For each statistic that is undefined or infinite, the reason.
    #[serde(default)]
    pub undefined: BTreeMap<String, String>,
}

impl Summary {
    /// Whether rank-normalised R-hat is too far from plain R-hat to stand beside its exact value.
    pub(crate) fn ranking_changes_rhat(&self) -> bool {
        self.rhat.zip(self.rhat_basic).is_some_and(|(ranked, plain)| (ranked / plain - 1.0).abs() > 0.05)
    }
}

/// A quantile of the draws.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quantile {
    /// The share of draws below it, from 0 to 1.
    pub probability: f64,
    /// The quantile, if it is finite.
    pub value: Option<f64>,
    /// Its effective sample size.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ess: Option<f64>,
    /// Its Monte Carlo standard error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mcse: Option<f64>,
}

/// The shortest interval that holds a share of the draws.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    /// That share, between 0 and 1.
    pub probability: f64,
    /// The lower end.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

/// A number, or why there is none.
pub(crate) type Statistic<T = f64> = Result<T, Undefined>;

/// Why a statistic has no finite value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Undefined {
    #[error("a draw is NaN or missing")]
    Missing,
    #[error("a draw is infinite")]
    InfiniteDraw,
    #[error("too large for a 64-bit number")]
    Overflow,
    #[error("the draws are constant")]
    Constant,
    #[error("every draw is equally far from the mean")]
    ConstantSquares,
    #[error("no draw is above the 5% or the 95% quantile")]
    ConstantTail,
    #[error("no draw is above the quantile")]
    NoneAbove,
    #[error("too many draws in the tail are equal")]
    TiedTail,
    #[error("nearly all the weight is on one draw")]
    OneWeight,
    #[error("needs at least 25 weights")]
    TooFewWeights,
    #[error("not defined for weighted draws")]
    Weighted,
    #[error("needs independent chains")]
    Ensemble,
    #[error("infinite: the chains differ, and none of them moves")]
    Stuck,
    #[error("needs at least {0} draws in each chain")]
    TooFewDraws(usize),
    #[error("needs at least {0} chains")]
    TooFewChains(usize),
    #[error("ranks are limited to 2^31 draws of a variable")]
    TooManyDraws,
    #[error("needs at least 2 superchains of equal size")]
    Superchains,
    #[error("needs at least 2 chains in each superchain")]
    LoneChains,
    #[error("a probability is not from 0 to 1")]
    Probability,
    #[error("needs more batches of draws than variables")]
    TooFewBatches,
    #[error("a variable is constant within chains, or a linear function of the others")]
    Singular,
}

/// Nothing if a condition holds, and else the reason why a statistic needs it.
pub(super) fn require(holds: bool, reason: Undefined) -> Statistic<()> {
    if holds { Ok(()) } else { Err(reason) }
}

/// The value of `statistic` for a record. If it will be null there, the reason goes in `undefined`.
pub(crate) fn explain(
    undefined: &mut BTreeMap<String, String>,
    name: &str,
    statistic: Statistic,
) -> Option<f64> {
    let (value, reason) = match statistic {
        Ok(value) if value.is_finite() => return Some(value),
        Ok(_) => (None, Undefined::Overflow),
        Err(Undefined::Stuck) => (Some(f64::INFINITY), Undefined::Stuck),
        Err(reason) => (None, reason),
    };
    undefined.insert(name.to_owned(), reason.to_string());
    value
}
