//! The exact side of a result.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::theory::{Distance, Mixing};

/// The exact answers for a config, without sampling.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Answers {
    /// The version of this format.
    pub format: u32,
    /// The chains of the run that the answers are for.
    pub chains: usize,
    /// The draws that each keeps.
    pub draws: usize,
    /// The sweeps for each kept draw.
    pub thin: usize,
    /// The burn-in, if the config or theory gives it.
    pub burn_in: Option<usize>,
    /// The wanted Monte Carlo standard error of a mean, in posterior sds.
    pub precision: f64,
    /// The answers about the whole run.
    pub exact: ExactRun,
    /// The answers about each variable.
    pub variables: Vec<Answer>,
}

/// The exact answers for one variable, without sampling.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Answer {
    /// Its name.
    pub name: String,
    /// Its posterior and mixing.
    pub exact: ExactVariable,
    /// The draws a chain that reach the wanted precision, by the long-run autocorrelation time.
    pub draws_for_precision: Option<f64>,
}

/// What is known exactly about a whole run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ExactRun {
    /// The factor by which one sweep shrinks the distance from the posterior, in the long run.
    pub rate: Option<f64>,
    /// The fewest sweeps that bring the whole run within 1e-4, in total variation, of a stationary one.
    pub burn_in: Option<usize>,
    /// The distance from the posterior during that burn-in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub distance: Vec<Distance>,
    /// The correlation of each pair of variables.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub correlation: Vec<Vec<Option<f64>>>,
    /// For each value that is not known, the reason.
    pub undefined: BTreeMap<String, String>,
}

/// What is known exactly about one variable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ExactVariable {
    /// The posterior mean.
    pub mean: Option<f64>,
    /// The posterior standard deviation.
    pub sd: Option<f64>,
    /// The 5% quantile.
    pub q5: Option<f64>,
    /// The median.
    pub median: Option<f64>,
    /// The 95% quantile.
    pub q95: Option<f64>,
    /// How the sampler mixes in this variable.
    #[serde(flatten)]
    pub mixing: Mixing,
    /// For each value that is not known or does not exist, the reason.
    pub undefined: BTreeMap<String, String>,
}
