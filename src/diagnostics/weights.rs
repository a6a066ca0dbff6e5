//! How far importance weights can be trusted.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::pareto;
use super::summary::{Statistic, Undefined, explain, require};
use super::warnings::Warning;
use crate::draws::Draws;

/// Weights that are worth fewer draws than this cannot give a spread.
pub(super) const MIN_ESS: f64 = 2.0;

/// The statistics of importance weights, pooled over all chains.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Weights {
    /// Kish's effective sample size: the square of their sum, over the sum of their squares.
    pub ess: f64,
    /// The Pareto shape of their upper tail. From 0.5 on, they have no variance.
    pub pareto_k: Option<f64>,
    /// The greatest shape at which this many draws give reliable estimates.
    pub pareto_k_threshold: f64,
    /// For each statistic that is undefined, the reason.
    #[serde(default)]
    pub undefined: BTreeMap<String, String>,
}

impl Weights {
    /// The statistics of the weights, if the draws have any.
    pub fn of(draws: &Draws) -> Option<Self> {
        let (weights, mut undefined) = (draws.weights()?, BTreeMap::new());
        Some(Self {
            ess: kish_ess(weights),
            pareto_k: explain(&mut undefined, "pareto_k", pareto_k(weights)),
            pareto_k_threshold: (1.0 - 1.0 / libm::log10(weights.len() as f64)).clamp(0.0, pareto::MAX_K),
            undefined,
        })
    }

    /// A warning, if a few draws have too much of the weight.
    pub fn warning(&self) -> Option<Warning> {
        let Self { ess, pareto_k, pareto_k_threshold: threshold, .. } = *self;
        let pareto_k = pareto_k.filter(|k| *k > threshold);
        (pareto_k.is_some() || ess < MIN_ESS).then_some(Warning::UnevenWeights { ess, pareto_k, threshold })
    }
}

pub(super) fn kish_ess(weights: &[f64]) -> f64 {
    weights.iter().sum::<f64>().powi(2) / weights.iter().map(|weight| weight * weight).sum::<f64>()
}

/// The Pareto shape of the upper tail of some weights, on any scale. There is none for fewer than 25
/// weights, or if a quarter of the tail is tied with its cutoff, as equal weights are.
fn pareto_k(weights: &[f64]) -> Statistic {
    require(weights.len() >= 25, Undefined::TooFewWeights)?;
    let (mut weights, cutoff) =
        (weights.to_vec(), weights.len() - 1 - pareto::tail_length(weights.len(), 1.0));
    weights.select_nth_unstable_by(cutoff, f64::total_cmp);
    weights[cutoff..].sort_unstable_by(f64::total_cmp);
    pareto::shape(&weights[cutoff..])
}
