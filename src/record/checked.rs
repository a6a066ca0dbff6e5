//! What a check adds to a record.

use serde::{Deserialize, Serialize};

/// How a sampler was checked on its own model, and what it does to each variable. The record's chains are the
/// replicates, of each update if there are named ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Checked {
    /// Whether the draws are of fits that never saw the truth.
    pub refit: bool,
    /// The sweeps, or draws of a fit, in each replicate.
    pub sweeps: usize,
    /// The seed.
    pub seed: u64,
    /// Whether the check chose the number of replicates.
    pub staged: bool,
    /// The updates that were also tested alone.
    pub updates: Vec<String>,
    /// For the whole sweep and then each update, every variable that it moves.
    pub effects: Vec<Effect>,
    /// For fits, the limits within which every variable's ECDF stays at once.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub band: Vec<Band>,
}

/// What a sampler, or one of its updates, does to a variable.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Effect {
    /// The update, unless it is the whole sweep.
    pub update: Option<String>,
    /// The variable.
    pub variable: String,
    /// The share of replicates in which it moved.
    pub moved: f64,
    /// The error in its mean, in sds.
    pub mean: Option<Deviation>,
    /// The error in its sd, as a fraction.
    pub sd: Option<Deviation>,
    /// What is most clearly wrong with it, in a few words.
    pub finding: Option<String>,
    /// How many draws of a fit were left by thinning, on average.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept_draws: Option<f64>,
    /// For fits, the share of the truth's ranks below each rank of the band.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ecdf: Vec<f64>,
}

/// A rough estimate of an error, which is exact only for small errors in normal draws.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deviation {
    /// The estimate.
    pub error: f64,
    /// How far from 0 it must be for its test to reject.
    pub limit: f64,
}

impl Deviation {
    /// JSON has only finite numbers.
    pub(crate) fn new(error: f64, limit: f64) -> Option<Self> {
        (error.is_finite() && limit.is_finite()).then_some(Self { error, limit })
    }
}

/// The limits on an ECDF at one rank.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Band {
    /// The rank, as a share of the draws.
    pub rank: f64,
    /// The least share of ranks below it that is not rejected.
    pub low: f64,
    /// The greatest.
    pub high: f64,
}
